"""`bundle`: a folder to upload as a Kaggle dataset, for notebooks whose internet is off."""

import base64
import hashlib
import re
import shlex
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import kit
from kit.core.console import log
from kit.core.failures import InputError, KitError
from kit.core.files import staged, write_json
from kit.core.results import FileResult
from kit.models.pretrained.checkpoint_folders import copy_checkpoint, locate_checkpoint
from kit.models.pretrained.encoders import LANGUAGES, encoders_for, language_of
from kit.workspace.layout import Workspace, as_name
from kit.workspace.prepared_files import is_prepared, load_prepared

_DISTRIBUTION = "pair_competition_kit"
# What Kaggle's image may lack. Its torch, transformers and the rest of the scientific stack are never touched.
SMALL_DEPENDENCIES = (
    *("accelerate", "evaluate", "multiprocess", "dill", "xxhash", "filelock", "rapidfuzz", "lightgbm", "loky"),
    *("gensim", "smart_open", "wrapt", "optuna", "colorlog", "alembic", "mako", "openpyxl", "et_xmlfile"),
    *("cloudpickle", "sentencepiece", "protobuf", "psutil", "h5py"),
    *("chardet", "ftfy", "wcwidth", "xopen", "backports_zstd"),
)
_PLAN = re.compile(rf"auto(?:-({'|'.join(LANGUAGES)}))?(-gpu)?")
_PLATFORMS = ("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux_2_24_x86_64", "manylinux2014_x86_64")
_INSTALLER = '''"""Installs the kit afresh, and the other wheels only where this Python lacks them."""

import subprocess
import sys
from importlib import invalidate_caches, metadata
from importlib.util import find_spec
from pathlib import Path

# Kaggle may or may not keep the names of a dataset's folders.
wheels = {wheel.name.split("-")[0].lower(): wheel for wheel in sorted(Path(__file__).parent.rglob("*.whl"))}
kit_wheel = wheels.pop("pair_competition_kit")
lacking = [name for name in wheels if not find_spec(name) and not any(metadata.distributions(name=name))]
if "chardet" in wheels and "chardet" not in lacking:  # Kaggle's own is too old.
    lacking.append("chardet")
pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--force-reinstall"]
subprocess.run([*pip, "--find-links", str(kit_wheel.parent), str(kit_wheel), *lacking], check=True)
# A notebook that has imported an earlier kit would go on using it.
for module in [name for name in sys.modules if name.partition(".")[0] in ("kit", "chardet")]:
    del sys.modules[module]
invalidate_caches()
'''


def write_kit_wheel(folder: Path) -> None:
    """From the package's own files, so that it works alike from a checkout and from an installed kit."""
    package, stem = Path(kit.__file__).parent, f"{_DISTRIBUTION}-{kit.__version__}"
    sources = (file for file in sorted(package.rglob("*")) if file.is_file() and "__pycache__" not in file.parts)
    files = {file.relative_to(package.parent).as_posix(): file.read_bytes() for file in sources}
    # It declares no requirements, so that no way of installing it can replace Kaggle's torch.
    files[f"{stem}.dist-info/METADATA"] = (
        f"Metadata-Version: 2.1\nName: {_DISTRIBUTION}\nVersion: {kit.__version__}\n".encode()
    )
    files[f"{stem}.dist-info/WHEEL"] = b"Wheel-Version: 1.0\nGenerator: kit\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    digests = {
        name: base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        for name, content in files.items()
    }
    lines = [f"{name},sha256={digests[name]},{len(content)}" for name, content in files.items()]
    files[f"{stem}.dist-info/RECORD"] = "\n".join([*lines, f"{stem}.dist-info/RECORD,,"]).encode()
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)


def _download_wheels(folder: Path, python: str) -> None:
    installed = {
        distribution.name.lower().replace("-", "_"): distribution.version for distribution in metadata.distributions()
    }
    wanted = [f"{name}=={installed[name]}" if name in installed else name for name in SMALL_DEPENDENCIES]
    target = ["--python-version", python, *(f"--platform={platform}" for platform in _PLATFORMS)]
    pip = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
        "--dest",
        str(folder),
    ]
    log.info(f"fetching wheels for Python {python}")
    done = subprocess.run([*pip, *target, *wanted], capture_output=True, text=True)
    if done.returncode:
        raise KitError(f"pip could not fetch the wheels for Python {python}:\n{done.stderr[-600:]}")


def _checkpoints_of(word: str, workspace: Workspace, notes: list[str]) -> list[str]:
    """A plan's word stands for what `auto` may choose. Like `auto`, it does without a checkpoint that cannot be had."""
    if not (match := _PLAN.fullmatch(word)):
        return [word]
    languages = [match[1]] if match[1] else list(LANGUAGES)
    if not match[1] and is_prepared(workspace) and not (prepared := load_prepared(workspace)).manifest.sample:
        languages = [language_of((prepared.train + prepared.test).questions())]
    encoders = [encoder for language in languages for encoder in encoders_for(language, gpu=bool(match[2]))]
    found, device = [], "a GPU" if match[2] else f"a CPU; {word}-gpu adds those for a GPU"
    for checkpoint in dict.fromkeys(encoder.checkpoint for encoder in encoders):
        try:
            locate_checkpoint(checkpoint)
            found.append(checkpoint)
        except InputError as error:
            log.warning(f"left out of the bundle: {error}")
    if not found:
        raise InputError(f"none of the checkpoints for --checkpoint {word} could be fetched")
    notes.append(f"{word} holds the checkpoints for {', '.join(languages)} texts on {device}.")
    return found


def bundle(
    workspace: Workspace, out: Path, checkpoints: Sequence[str], pythons: Sequence[str], owner: str
) -> FileResult:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not empty; delete it, or choose another --out")
    notes: list[str] = []
    checkpoints = [name for word in checkpoints for name in _checkpoints_of(word, workspace, notes)]
    folders = {as_name(Path(checkpoint).name): checkpoint for checkpoint in checkpoints}
    if len(folders) < len(set(checkpoints)):
        raise InputError("two checkpoints have the same last name; copy one to a folder with another")
    with staged(out) as draft:
        (draft / "wheels").mkdir(parents=True)
        for name, checkpoint in folders.items():
            copy_checkpoint(checkpoint, draft / "checkpoints" / name)
        write_kit_wheel(draft / "wheels")
        for python in pythons:
            _download_wheels(draft / "wheels", python)
        (draft / "install_kit.py").write_text(_INSTALLER)
        write_json(
            draft / "dataset-metadata.json",
            {"title": "pair-kit", "id": f"{owner}/pair-kit", "licenses": [{"name": "other"}]},
        )
    size = sum(file.stat().st_size for file in out.rglob("*"))
    rows = [{"checkpoint": source, "folder": f"checkpoints/{name}"} for name, source in folders.items()]
    return FileResult(rows, [*notes, f"Wrote {out}: {size >> 20:,} MiB.", *_upload_steps(out, owner)], path=out)


def _upload_steps(out: Path, owner: str) -> list[str]:
    place = f"-p {shlex.quote(str(out))} --dir-mode zip"
    unnamed = [f"Put your Kaggle user name in {out / 'dataset-metadata.json'}, or build it again with --owner."]
    return [
        *(unnamed if owner == "YOUR_KAGGLE_NAME" else []),
        f"The first time, upload it with: kaggle datasets create {place}",
        "That command keeps the old files of a dataset that exists, and still exits with 0. To replace them:",
        f"Next: kaggle datasets version {place} -m 'kit {kit.__version__}'",
    ]
