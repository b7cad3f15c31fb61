"""Files of probabilities and submissions. Rows are always joined by id."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kit.data.tables import ReadOptions, columns, read_table
from kit.errors import KitError
from kit.files import csv_bytes, write_csv

DECIMALS = 6


def rounded(probabilities: np.ndarray) -> np.ndarray:
    """The values as they are stored, so that a score never differs from that of its file."""
    return np.round(np.asarray(probabilities, dtype=np.float64), DECIMALS)


def write_probabilities(
    path: Path, ids: Sequence[object], probabilities: np.ndarray, predictions: np.ndarray | None = None
) -> None:
    header, values = ["id", "probability"], [ids, [f"{value:.{DECIMALS}f}" for value in probabilities.tolist()]]
    if predictions is not None:
        header, values = [*header, "prediction"], [*values, predictions.tolist()]
    write_csv(path, header, zip(*values, strict=True))


def read_probabilities(
    path: Path, ids: Sequence[str], described: str, options: ReadOptions | None = None
) -> np.ndarray:
    table = read_table(path, (columns.ID, columns.PROBABILITY), options)
    return np.array(table.parse("probability"))[table.order_of(ids, described)]


def read_submission(path: Path, ids: Sequence[str], options: ReadOptions | None = None) -> np.ndarray:
    table = read_table(path, (columns.ID, columns.PREDICTION), options)
    return np.array(table.parse("label"))[table.order_of(ids, "test pairs")]


def submission_bytes(header: Sequence[str], id_position: int, ids: Sequence[str], labels: np.ndarray) -> bytes:
    """A submission's content, once it is known to hold one 0 or 1 for each test id."""
    if labels.shape != (len(ids),) or len(set(ids)) != len(ids) or not np.isin(labels, (0, 1)).all():
        raise KitError(f"the blend did not give one 0 or 1 for each of the {len(ids):,} test ids; nothing was written")
    cells = [ids, labels.astype(int).tolist()]
    return csv_bytes(header, zip(*(reversed(cells) if id_position else cells), strict=True))
