"""The extra pairs that runs were trained on, kept under their hash so that a run's record can repeat it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from kit.core.failures import InputError
from kit.core.files import hash_values, read_json, write_json
from kit.data.pairs import Pairs, rows_of
from kit.workspace.layout import FORMAT, Workspace


def _columns(pairs: Pairs) -> dict[str, list[Any]]:
    return {name: values.tolist() for name, values in pairs.columns.items()}


def _hash(pairs: Pairs) -> str:
    return hash_values(
        [pairs.first, pairs.second, pairs.labels.tolist(), *([_columns(pairs)] if pairs.columns else [])]
    )


def describe_extra(pairs: Pairs) -> dict[str, Any]:
    return {"pairs": len(pairs), "sha256": _hash(pairs)}


def _place(workspace: Workspace, sha256: str) -> Path:
    return workspace / f"extras/{sha256[:16]}.json"


def _stored(workspace: Workspace, sha256: str) -> Pairs | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        stored = read_json(_place(workspace, sha256))
        first, second, labels = map(list, zip(*stored["pairs"], strict=True))
        columns = {name: np.array(values, dtype=object) for name, values in stored.get("columns", {}).items()}
        pairs = Pairs(first, second, np.array(labels), columns)
        if _hash(pairs) == sha256:
            return pairs
    return None


def keep_extra(workspace: Workspace, pairs: Pairs) -> None:
    if _stored(workspace, sha256 := _hash(pairs)) is None:
        columns = {"columns": _columns(pairs)} if pairs.columns else {}
        write_json(_place(workspace, sha256), {"format": FORMAT, "pairs": rows_of(pairs)} | columns)


def load_extra(workspaces: Sequence[Workspace], sha256: str) -> Pairs:
    for workspace in workspaces:
        if pairs := _stored(workspace, sha256):
            return pairs
    raise InputError(
        f"the recipe has extra pairs, but {_place(workspaces[0], sha256)} is missing or damaged; "
        "give them again with --extra"
    )
