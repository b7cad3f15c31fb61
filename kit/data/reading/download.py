"""The pinned NSURL-2019 Task 8 files."""

import hashlib
import http.client
import os
import urllib.request
from pathlib import Path

from kit.core.console import log
from kit.core.failures import InputError, KitError
from kit.core.files import hash_files, write_bytes

SOURCE = (
    "https://raw.githubusercontent.com/AliOsm/semantic-question-similarity/"
    "0b3ccb240971a11f763ea5a42ca8e48354612628/data_dir"
)
PINNED = {
    "train.csv": "f4fd9875da954d2991ff241ca92227c118e60d2be640c2f760c2db5eb6c9e703",
    "test.csv": "fab2b163ab67f13dfca888e750a89c96363cf4f4a917802d70c69a0c5f84c7a6",
    "sampleSubmission.csv": "c36d3cbc1df899ba86c8c16364d77a45e47a28af87c61d9b3e83c3c6a180232e",
}
LICENCE = (
    "NSURL-2019 Task 8 was labelled by Mawdoo3's annotation team (Seelawi et al., 2019). "
    "Licence: CC BY-NC-SA 4.0, as the Masader catalogue lists it: non-commercial use only, with credit, shared alike."
)
_MOST_BYTES = 16 << 20


def download_nsurl(folder: Path) -> None:
    """Fetch what is missing from `folder`. Nothing is written unless every file matches its sha256."""
    log.info(LICENCE)
    for name, pinned in PINNED.items():
        if (folder / name).exists() and hash_files(folder / name) != pinned:
            raise InputError(f"{folder / name} exists and is not the pinned file; move it away, or drop --download")
    fetched = {name: _fetch(name) for name in PINNED if not (folder / name).exists()}
    for name, content in fetched.items():
        write_bytes(folder / name, content)


def _fetch(name: str) -> bytes:
    url = f"{os.environ.get('KIT_DOWNLOAD_URL', SOURCE).rstrip('/')}/{name}"
    log.info(f"downloading {url}")
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            content = response.read(_MOST_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise KitError(f"cannot download {url} ({error}); get the files from Kaggle and give --data") from None
    if hashlib.sha256(content).hexdigest() != PINNED[name]:
        raise KitError(f"{url} does not have the pinned sha256, so nothing was kept; get the files from Kaggle")
    return content
