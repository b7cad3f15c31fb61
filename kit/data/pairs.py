"""Pairs of questions, as every layer passes them around."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Pairs:
    """Row i compares `first[i]` with `second[i]`. `labels` holds 0 and 1, or is empty when they are unknown."""

    first: list[str]
    second: list[str]
    labels: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.first)

    def __add__(self, other: "Pairs") -> "Pairs":
        both_labelled = len(self.labels) + len(other.labels) == len(self) + len(other)
        labels = np.concatenate([self.labels, other.labels]) if both_labelled else self.labels[:0]
        return Pairs(self.first + other.first, self.second + other.second, labels)

    def take(self, rows: Iterable[int]) -> "Pairs":
        chosen = list(rows)
        labels = self.labels[chosen] if len(self.labels) else self.labels
        return Pairs([self.first[row] for row in chosen], [self.second[row] for row in chosen], labels)

    def without_labels(self) -> "Pairs":
        return Pairs(self.first, self.second)

    def questions(self) -> list[str]:
        """The distinct questions, in order of first appearance."""
        return list(dict.fromkeys(self.first + self.second))

    def map_text(self, change: Callable[[str], str]) -> "Pairs":
        changed = {question: change(question) for question in self.questions()}
        return Pairs([changed[text] for text in self.first], [changed[text] for text in self.second], self.labels)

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
