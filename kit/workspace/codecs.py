"""The cells of a submission: each kind of target spells, parses and checks its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kit.core.metrics import DECIMALS
from kit.core.task import Binary, Classes, Graded, Target
from kit.data.reading.labels import label_key
from kit.data.tables import Column, Table, columns

ZERO_AND_ONE = ("0", "1")
_MOST_ROUNDING = 0.05


def says_no(label: str | None) -> bool:
    return label is not None and columns.LABEL.accepts(label) and columns.parse_label(label) == 0


def decimals(values: np.ndarray) -> list[str]:
    return [f"{value:.{DECIMALS}f}" for value in values.tolist()]


def parse_prediction(cell: str) -> float:
    try:
        return columns.parse_probability(cell)
    except ValueError:
        return columns.parse_label(cell)


def class_shares(table: Table, cells_by_title: Mapping[str, Sequence[str]]) -> np.ndarray:
    """From a column for each class."""
    shares = np.empty((len(table), len(cells_by_title)))
    for label, (title, cells) in enumerate(cells_by_title.items()):
        for row, cell in enumerate(cells):
            try:
                shares[row, label] = parse_prediction(cell)
            except ValueError:
                raise table.error(row, f'{title} is "{cell[:80]}"; expected a probability from 0 to 1') from None
    sums = shares.sum(axis=1, keepdims=True)
    if len(wrong := np.flatnonzero(np.abs(sums - 1) > _MOST_ROUNDING)):
        raise table.error(wrong[0], f"the classes' probabilities add up to {sums[wrong[0], 0]:g}; expected 1")
    return shares / sums


@dataclass(frozen=True)
class Codec:
    """That of classes. `labels` spells each of the kit's labels. `needs_scores` is the metric's."""

    target: Target
    labels: tuple[str, ...]
    needs_scores: bool

    @staticmethod
    def value_columns(target: Target) -> list[Column]:
        """Those of a file of predictions."""
        return [replace(columns.PROBABILITY, role=title, names=(title,), title=title) for title in target.titles]

    @property
    def holds_probabilities(self) -> bool:
        return self.needs_scores

    @property
    def positive(self) -> str | None:
        """The label whose probability a prediction is."""
        return None

    @property
    def is_inverted(self) -> bool:
        """Whether the kit's positive label is the competition's 0, so that its probabilities are of the other one."""
        return says_no(self.positive)

    @property
    def class_titles(self) -> Sequence[str]:
        """Those of a file that has a column for each class, though the sample has not."""
        return self.labels

    @property
    def meaning(self) -> str:
        """What the one column beside the id holds, in words."""
        return " or ".join(sorted(self.labels))

    def spell(self, labels: np.ndarray) -> list[str]:
        return [self.labels[label] for label in labels.astype(int).tolist()]

    def parse(self, cell: str) -> float:
        return list(map(label_key, self.labels)).index(label_key(cell))

    def values(self, table: Table) -> np.ndarray:
        """The predictions in the column `label`. A label reads as a sure prediction."""
        values = self.target.as_predictions(np.array(table.parse("label"), dtype=self.target.label_type))
        self.target.check_unit(values, table.place)
        return values

    def to_shares(self, predictions: np.ndarray) -> np.ndarray:
        """A column for each label."""
        return predictions


class _BinaryCodec(Codec):
    @staticmethod
    def value_columns(target: Target) -> list[Column]:
        return [columns.PROBABILITY]

    @property
    def positive(self) -> str:
        return self.labels[1]

    @property
    def class_titles(self) -> Sequence[str]:
        return ()

    @property
    def meaning(self) -> str:
        return f"the probability of {self.labels[not self.is_inverted]}" if self.needs_scores else super().meaning

    def parse(self, cell: str) -> float:
        """The task's own word for a label is NaN here, and `values` gives it its meaning."""
        is_word = label_key(cell) in map(label_key, self.labels) and not columns.LABEL.accepts(cell)
        return float("nan") if is_word else parse_prediction(cell)

    def values(self, table: Table) -> np.ndarray:
        values, cells = np.array(table.parse("label"), dtype=np.float64), table["label"]
        own = {label_key(label): value for value, label in enumerate(self.labels)}
        meant = {cell: own.get(label_key(cell)) for cell in set(cells)}
        if None not in meant.values():
            return np.array([meant[cell] for cell in cells], dtype=np.float64)
        # With labels such as 1 and 2, a file of 0 and 1 could mean either.
        is_ambiguous = not self.needs_scores and len(own.keys() & set(ZERO_AND_ONE)) == 1
        if np.isnan(values).any() or (np.isin(values, (0, 1)).all() and is_ambiguous):
            row = next(row for row, cell in enumerate(cells) if meant[cell] is None)
            raise table.error(row, f'{table.title("label")} is "{cells[row]}"; expected {" or ".join(self.labels)}')
        return 1 - values if self.is_inverted else values

    def to_shares(self, predictions: np.ndarray) -> np.ndarray:
        return np.column_stack([1 - predictions, predictions])


class _GradeCodec(Codec):
    @staticmethod
    def value_columns(target: Target) -> list[Column]:
        return [Column(title, (title,), columns.parse_number, "a number") for title in target.titles]

    @property
    def holds_probabilities(self) -> bool:
        return False

    @property
    def meaning(self) -> str:
        return self.target.label_meaning + ("" if self.needs_scores else ", as a whole number")

    def spell(self, labels: np.ndarray) -> list[str]:
        return decimals(labels) if self.needs_scores else [str(round(grade)) for grade in labels.tolist()]

    def parse(self, cell: str) -> float:
        if (grade := columns.parse_number(cell)) % 1 and not self.needs_scores:
            raise ValueError(cell)
        return grade


_CODECS: dict[str, type[Codec]] = {Binary.kind: _BinaryCodec, Classes.kind: Codec, Graded.kind: _GradeCodec}


def value_columns(target: Target) -> list[Column]:
    return _CODECS[target.kind].value_columns(target)


def codec_of(target: Target, labels: tuple[str, ...], needs_scores: bool) -> Codec:
    return _CODECS[target.kind](target, labels, needs_scores)
