"""Pairs of questions, as every layer passes them around."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from kit.core.console import in_progress


@dataclass(frozen=True)
class Pairs:
    """Row i compares `first[i]` with `second[i]`.

    `labels` are as the task's target describes them, or empty when they are unknown. `columns` holds the task's
    context, group and feature columns by name, with a value for each row.
    """

    first: list[str]
    second: list[str]
    labels: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.first)

    def __add__(self, other: "Pairs") -> "Pairs":
        both_labelled = len(self.labels) + len(other.labels) == len(self) + len(other)
        labels = np.concatenate([self.labels, other.labels]) if both_labelled else self.labels[:0]
        columns = {
            name: np.concatenate([self._column(name, like), other._column(name, like)])
            for name, like in {**other.columns, **self.columns}.items()
        }
        return Pairs(self.first + other.first, self.second + other.second, labels, columns)

    def _column(self, name: str, like: np.ndarray) -> np.ndarray:
        """Pairs from elsewhere, such as extra ones, may lack a column: their numbers are NaN and their texts empty."""
        if name in self.columns:
            return self.columns[name]
        return np.full(len(self), np.nan) if like.dtype.kind in "fiu" else np.full(len(self), "", dtype=object)

    def take(self, rows: Iterable[int]) -> "Pairs":
        chosen = list(rows)
        labels = self.labels[chosen] if len(self.labels) else self.labels
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return Pairs([self.first[row] for row in chosen], [self.second[row] for row in chosen], labels, columns)

    def in_parts(self, size: int, doing: str) -> Iterator["Pairs"]:
        """`doing` labels the progress bar."""
        for start in in_progress(doing, range(0, len(self), size)):
            yield self.take(range(start, min(start + size, len(self))))

    def without_labels(self) -> "Pairs":
        return replace(self, labels=self.labels[:0].copy())

    def questions(self) -> list[str]:
        """The distinct questions, in order of first appearance."""
        return list(dict.fromkeys(self.first + self.second))

    def map_text(self, change: Callable[[str], str]) -> "Pairs":
        changed = {question: change(question) for question in in_progress("preparing texts", self.questions())}
        first, second = ([changed[text] for text in side] for side in (self.first, self.second))
        return replace(self, first=first, second=second)

    def numbered(self) -> tuple[list[str], np.ndarray]:
        """The distinct questions, and for each pair the positions of its two questions among them."""
        questions = self.questions()
        position = {question: index for index, question in enumerate(questions)}
        ends = np.array([position[question] for question in self.first + self.second], dtype=np.int64)
        return questions, ends.reshape(2, -1).T


def labelled_pairs(rows: Iterable[tuple[str, str, int]]) -> Pairs:
    listed = list(rows)
    labels = np.array([row[2] for row in listed], dtype=np.int64)
    return Pairs([row[0] for row in listed], [row[1] for row in listed], labels)


def rows_of(pairs: Pairs) -> list[tuple[str, str, int]]:
    return list(zip(pairs.first, pairs.second, pairs.labels.tolist(), strict=True))
