"""Files of probabilities and submissions. Rows are always joined by id."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kit.core.files import write_csv
from kit.core.metrics import DECIMALS
from kit.data.tables import ReadOptions, columns, read_table

_WRITTEN_ROW = re.compile(rf"^([\w.-]+),(0\.\d{{{DECIMALS}}}|1\.0{{{DECIMALS}}})$", re.MULTILINE | re.ASCII)


def write_probabilities(
    path: Path, ids: Sequence[object], probabilities: np.ndarray, predictions: np.ndarray | None = None
) -> None:
    header, values = ["id", "probability"], [ids, [f"{value:.{DECIMALS}f}" for value in probabilities.tolist()]]
    if predictions is not None:
        header, values = [*header, "prediction"], [*values, predictions.tolist()]
    write_csv(path, header, zip(*values, strict=True))


def _as_written(path: Path, ids: Sequence[str]) -> np.ndarray | None:
    """A file that is still as the kit wrote it, read several times faster than a table of unknown form."""
    try:
        if path.stat().st_size != len("id,probability\n") + sum(map(len, ids)) + len(ids) * (DECIMALS + 4):
            return None
        header, _, body = path.read_text(encoding="ascii").partition("\n")
    except (OSError, UnicodeDecodeError):
        return None
    rows = _WRITTEN_ROW.findall(body)
    if header != "id,probability" or not rows or [row[0] for row in rows] != list(ids):
        return None
    return np.array([float(row[1]) for row in rows])


def read_probabilities(
    path: Path, ids: Sequence[str], described: str, options: ReadOptions | None = None
) -> np.ndarray:
    if options is None and (written := _as_written(path, ids)) is not None:
        return written
    table = read_table(path, (columns.ID, columns.PROBABILITY), options)
    return np.array(table.parse("probability"))[table.order_of(ids, described)]
