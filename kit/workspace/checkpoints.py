"""Reading the checkpoint of an unfinished training: tensors, and a state in JSON among the file's metadata."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from kit.core.failures import InputError


@contextmanager
def opened_checkpoint(path: Path, framework: str = "np") -> Iterator[tuple[Any, dict[str, Any]]]:
    """The open file and its state. A tensor that is missing or does not fit, inside the block, also means damage."""
    try:
        with safe_open(path, framework) as file:
            yield file, json.loads(file.metadata()["state"])
    except (SafetensorError, RuntimeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}); delete it, and the same command starts afresh") from None
