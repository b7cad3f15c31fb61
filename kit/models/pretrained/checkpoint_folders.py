"""Where a pretrained checkpoint lies: in a folder, in the hub's cache, among a notebook's inputs, or on the hub."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from kit.core.failures import InputError
from kit.core.files import copy_writable, hash_files, read_json, write_json
from kit.data.reading.locate import kaggle_input

_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_SMALL_FILES = ("*.json", "vocab.txt", "merges.txt", "*.model")
_VOCABULARIES = (
    *("tokenizer.json", "vocab.txt", "vocab.json"),
    *("sentencepiece.bpe.model", "sentencepiece.model", "spiece.model", "spm.model", "tokenizer.model"),
)
_TOKENIZER_EXTRAS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt")
# A copy made for a bundle says in this file which hub name it stands for.
_HUB_NAME = "hub-name.json"
_DEEPEST_SEARCH = 9
_PLAIN_VARIATIONS = ("default", "main", "model", "v1")


def weight_files(folder: Path) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in _WEIGHTS)), [])


def checkpoint_files(folder: Path) -> list[Path]:
    return weight_files(folder) + small_files(folder)


def small_files(folder: Path) -> list[Path]:
    """The configuration and the tokenizer."""
    return sorted(file for pattern in _SMALL_FILES for file in folder.glob(pattern) if file.name != _HUB_NAME)


def hash_weights(folder: Path) -> str:
    files = tuple(weight_files(folder))
    return _hash_once(files, tuple(file.stat().st_mtime_ns for file in files))


@cache
def _hash_once(files: tuple[Path, ...], _modified: tuple[int, ...]) -> str:
    return hash_files(*files)


def locate_checkpoint(checkpoint: str, *, download: bool = True) -> Path:
    """The folder of a checkpoint that is named by its path or by its name on the hub."""
    if not checkpoint:
        raise InputError("this model needs a checkpoint: --set checkpoint=NAME, a hub name or a folder")
    folder = Path(checkpoint).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or checkpoint.startswith(".") or len(folder.parts) > 2:
            raise InputError(f"the checkpoint {checkpoint} is not a folder")
        folder = _by_hub_name(checkpoint, download)
    if not (folder / "config.json").exists() or not weight_files(folder):
        raise InputError(f"the checkpoint {checkpoint} lacks config.json or its weights; write it with save_pretrained")
    return folder


def copy_checkpoint(checkpoint: str, target: Path) -> None:
    """Among a Kaggle notebook's inputs, the copy is found by the checkpoint's hub name."""
    for file in checkpoint_files(locate_checkpoint(checkpoint)):
        copy_writable(file, target / file.name)
    if not Path(checkpoint).expanduser().is_dir():
        write_json(target / _HUB_NAME, checkpoint)


def checkpoints_under(root: Path) -> Iterator[Path]:
    for place, folders, files in os.walk(root, followlinks=True):
        folder = Path(place)
        folders[:] = sorted(folders) if len(folder.parts) - len(root.parts) < _DEEPEST_SEARCH else []
        if "config.json" in files and weight_files(folder):
            yield folder


def cached_checkpoints() -> Iterator[Path]:
    from huggingface_hub import constants

    return checkpoints_under(Path(constants.HF_HUB_CACHE))


def _by_hub_name(name: str, download: bool) -> Path:
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
        if attached := _attached(name):
            return attached
        if not download:
            raise FileNotFoundError("it has not been downloaded")
        return _download(name)
    except Exception as error:  # The hub's client has no common base class for its failures.
        raise InputError(_explain_failure(name, error)) from None


def _attached(name: str) -> Path | None:
    """A copy that records this hub name, or else one that records none and is called like the name's last part."""
    namesakes = []
    for folder in checkpoints_under(kaggle_input()):
        if (folder / _HUB_NAME).exists():
            with suppress(OSError, ValueError):
                if read_json(folder / _HUB_NAME).casefold() == name.casefold():
                    return folder
        elif _slug(name.rpartition("/")[2]) in _names_of(folder):
            namesakes.append(folder)
    return max(namesakes, key=_version, default=None)


def _slug(name: str) -> str:
    """Kaggle writes names in lower case, and puts hyphens for other signs."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())


def _version(folder: Path) -> int:
    return int(folder.name) if folder.name.isdecimal() else 0


def _names_of(folder: Path) -> set[str]:
    """A Kaggle Model lies in MODEL/FRAMEWORK/VARIATION/VERSION. Either name may say what it is, or both together."""
    if not _version(folder) or len(folder.parts) < 4:
        return {_slug(folder.name)}
    model, _, variation, _ = map(_slug, folder.parts[-4:])
    # Another variation, such as `large`, is not the checkpoint that the model's name alone stands for.
    return {variation, f"{model}-{variation}"} | ({model} if variation in _PLAIN_VARIATIONS else set())


def _shard_names(index: Path) -> set[str]:
    return set(read_json(index)["weight_map"].values())


def _is_whole(folder: Path) -> bool:
    """The cache holds only the files that some program asked for, and a download may have been cut short."""
    weights = weight_files(folder)
    if weights and "-of-" in weights[0].stem and len(weights) < int(weights[0].stem.rpartition("-of-")[2]):
        return False
    return bool(weights) and any((folder / name).exists() for name in _VOCABULARIES)


def _status(error: BaseException | None) -> int | None:
    """The HTTP status behind a failure."""
    if error is None:
        return None
    return getattr(getattr(error, "response", None), "status_code", None) or _status(error.__cause__)


def _download(name: str) -> Path:
    """File by file, since a mirror may serve no listing. The weights come last, so they mark a finished download."""
    from huggingface_hub import hf_hub_download

    def fetch_if_there(file: str) -> Path | None:
        try:
            return Path(hf_hub_download(name, file))
        except Exception as error:
            if _status(error) == 404:
                return None
            raise

    folder = Path(hf_hub_download(name, "config.json")).parent
    for file in (*_TOKENIZER_EXTRAS, *_VOCABULARIES):
        fetch_if_there(file)
    for file in ("model.safetensors", "pytorch_model.bin"):
        if fetch_if_there(file):
            break
        if index := fetch_if_there(f"{file}.index.json"):
            for shard in sorted(_shard_names(index)):
                hf_hub_download(name, shard)
            break
    return folder


def _explain_failure(name: str, error: Exception) -> str:
    from huggingface_hub.errors import GatedRepoError

    if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
        return (
            f"the checkpoint {name} is gated. Accept its terms at https://huggingface.co/{name}, "
            "and log in with `hf auth login` or by setting HF_TOKEN"
        )
    status = _status(error)
    reason = f"HTTP status {status}" if status else str(error).strip().partition("\n")[0]
    login = " If it is private, log in with `hf auth login`." if status in (401, 403) else ""
    return (
        f"the checkpoint {name} is no folder, and the hub did not give it ({reason}). "
        f"Check the name.{login} Without internet, give a folder: --set checkpoint=DIR"
    )
