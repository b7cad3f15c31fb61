"""Files of predictions. Rows are always joined by id."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kit.core.files import write_csv
from kit.core.task import Binary, Target
from kit.data.tables import ReadOptions, columns, read_table
from kit.workspace.codecs import decimals, value_columns

_BINARY = Binary()


def titled_predictions(values: np.ndarray, target: Target) -> dict[str, np.ndarray]:
    """By their title in files and frames: `probability`, `grade`, or `probability_NAME` for each class."""
    return dict(zip(target.titles, values.reshape(len(values), target.outputs).T, strict=True))


def write_probabilities(
    path: Path,
    ids: Sequence[object],
    values: np.ndarray,
    decided: np.ndarray | None = None,
    target: Target = _BINARY,
) -> None:
    cells: dict[str, Sequence[object]] = {"id": ids}
    for title, column in titled_predictions(values, target).items():
        cells[title] = decimals(column)
    if decided is not None:
        cells["prediction"] = decided.tolist()
    write_csv(path, list(cells), zip(*cells.values(), strict=True))


def _as_written(path: Path, ids: Sequence[str], wanted: list[columns.Column]) -> np.ndarray | None:
    """A file that is still as the kit wrote it, read several times faster than a table of unknown form."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            (_, *found), *others = zip(*csv.reader(file), strict=True)
        values = np.array([column[1:] for column in others], dtype=np.float64)
        is_whole = [column[0] for column in others] == [column.role for column in wanted] and found == list(ids)
        extremes = [str(value) for value in (values.min(), values.max())]
    except (OSError, ValueError, csv.Error):
        return None
    return values if is_whole and all(map(wanted[0].accepts, extremes)) else None


def read_probabilities(
    path: Path, ids: Sequence[str], described: str, options: ReadOptions | None = None, target: Target = _BINARY
) -> np.ndarray:
    wanted = value_columns(target)
    if options is not None or (values := _as_written(path, ids, wanted)) is None:
        table = read_table(path, (columns.ID, *wanted), options)
        values = np.array([table.parse(column.role) for column in wanted])[:, table.order_of(ids, described)]
    return values.T.reshape(target.shape(len(ids)))
