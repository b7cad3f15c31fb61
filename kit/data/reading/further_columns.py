"""Columns beside the two texts and the label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kit.core.console import some
from kit.core.failures import InputError
from kit.data.reading.labels import is_blank
from kit.data.tables import Column, Table, columns

CONTEXT_TITLES = ("context", "prompt")
# A few pairs may well share a value, as those of a code competition's visible test file do.
_FEWEST_TO_VARY, _FEWEST_TO_FILL = 10, 2.5


@dataclass(frozen=True)
class FurtherColumns:
    """The titles to read as text and as numbers. A file may lack any of them, and `require` says which it may not."""

    texts: Sequence[str] = ()
    numbers: Sequence[str] = ()

    @property
    def wanted(self) -> list[Column]:
        return [columns.titled(title) for title in dict.fromkeys([*self.texts, *self.numbers])]

    def values(self, table: Table) -> dict[str, np.ndarray]:
        found = {title: cells for title in (*self.texts, *self.numbers) if (cells := table.titled(title)) is not None}
        return {
            title: _numbers(table, title, cells) if title in self.numbers else np.array(cells, dtype=object)
            for title, cells in found.items()
        }


def _numbers(table: Table, title: str, cells: list[str]) -> np.ndarray:
    numbers = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        try:
            numbers[row] = columns.parse_number(cell)
        except ValueError:
            if cell.strip().casefold() in ("true", "false"):
                numbers[row] = columns.parse_label(cell)
            elif not is_blank(cell):
                raise table.error(row, f'the feature {title} is "{cell[:80]}"; expected a number or nothing') from None
    return numbers


def require(source: object, found: Sequence[str], role: str, titles: Sequence[str]) -> None:
    if missing := [title for title in titles if title not in found]:
        raise InputError(
            f"{source} has no column {some(missing)}. A {role} column must be in the training file and in every "
            f"file to predict; add it there, or name another with `prepare --{role}-column`"
        )


def unlike_training(train: np.ndarray, test: np.ndarray, source: object, title: str) -> str:
    """What is wrong, if the pairs of `source` leave a column empty or constant that varies in training."""
    trained, tested = _value_counts(train), _value_counts(test)
    value, count = tested.most_common(1)[0]
    expected = (1 - trained[value] / len(train)) * len(test)  # so many other values, if the files were alike
    if len(test) - count >= expected / 10 or expected < (_FEWEST_TO_VARY if value else _FEWEST_TO_FILL):
        return ""
    state = "constant" if value else "empty"
    return f"{source} leaves the column {title!r} {state}, so what a model learns from it in training would not hold"


def _value_counts(values: np.ndarray) -> Counter[str]:
    counts: Counter[str] = Counter()
    for value, count in Counter(map(str, values.tolist())).items():
        counts["" if is_blank(value) else value] += count
    return counts
