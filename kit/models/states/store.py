"""Word states on disk. Each question is encoded once, and only the words of one batch are in memory at a time."""

import tempfile
import weakref
from functools import lru_cache
from typing import IO

import numpy as np

from kit.core.console import progress
from kit.models.states.reader import VIEWS, Projection, WordReader

# How many words are encoded before they are projected and written.
WORDS_IN_A_PART = 6000
_MOST_TEMPORARY_BYTES = 1 << 29


class StateFile:
    """Rows of (VIEWS, size) values in an open file, which it closes when it is dropped."""

    def __init__(self, file: IO[bytes], reader: WordReader, projection: Projection) -> None:
        self.file, self.reader, self.projection = file, reader, projection
        self.row_type = np.dtype((reader.stored_type, (VIEWS, projection.size)))
        weakref.finalize(self, file.close)

    def write(self, first_row: int, states: np.ndarray) -> None:
        """Takes the encoder's own states. A plain write, since a mapped one meets a full disk with a crash."""
        content = memoryview(self.projection(states).astype(self.reader.stored_type).tobytes())
        self.file.seek(first_row * self.row_type.itemsize)
        while content:
            content = content[self.file.write(content) :]

    def read_bytes(self, first_row: int, rows: int) -> bytes:
        self.file.seek(first_row * self.row_type.itemsize)
        return self.file.read(rows * self.row_type.itemsize)

    def take(self, rows: np.ndarray) -> np.ndarray:
        # A map that lasted would count every page that it ever touched as the process's memory.
        return np.memmap(self.file, self.row_type, "r", shape=int(rows.max()) + 1)[rows]


class StateStore:
    """Knows where each question's states begin. Questions that `cached` lacks go into a temporary file."""

    def __init__(
        self,
        reader: WordReader,
        projection: Projection,
        cached: StateFile | None = None,
        starts: dict[str, int] | None = None,
        cached_rows: int = 0,
    ) -> None:
        self.reader, self.projection, self._starts = reader, projection, starts or {}
        self._cached, self._cached_rows, self._rows = cached, cached_rows, cached_rows
        self._further: StateFile | None = None

    def starts(self, questions: list[str]) -> np.ndarray:
        """The row of each question's first word. Its other words follow."""
        if new := [question for question in dict.fromkeys(questions) if question not in self._starts]:
            self._add(new)
        return np.array([self._starts[question] for question in questions], dtype=np.int64)

    def _add(self, questions: list[str]) -> None:
        if self._further is None:
            self._further = StateFile(tempfile.TemporaryFile(buffering=0), self.reader, self.projection)  # noqa: SIM115
        counts = self.reader.count_words(questions)
        with progress("encoding questions", len(questions)) as bar:
            for rows in split_into_parts(np.argsort(counts, kind="stable"), counts):
                part = [questions[row] for row in rows]
                self._further.write(self._rows - self._cached_rows, self.reader.read(part))
                ends = self._rows + counts[rows].cumsum()
                self._starts.update(zip(part, (ends - counts[rows]).tolist(), strict=True))
                self._rows = int(ends[-1])
                bar.update(len(part))

    def limit_temporary_file(self) -> None:
        """Empty it once it is large. Until then, a blend's other members on this encoder find their questions there."""
        if self._further and (self._rows - self._cached_rows) * self._further.row_type.itemsize > _MOST_TEMPORARY_BYTES:
            self._starts = {question: row for question, row in self._starts.items() if row < self._cached_rows}
            self._further, self._rows = None, self._cached_rows

    def padded(self, starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The states of some questions as (questions, words, VIEWS, size), and the mask of the real words."""
        mask = np.arange(counts.max()) < counts[:, None]
        return self.take(starts[:, None] + np.arange(mask.shape[1]) * mask), mask

    def take(self, rows: np.ndarray) -> np.ndarray:
        """(*rows.shape, VIEWS, size)"""
        states = np.empty((*rows.shape, VIEWS, self.projection.size), self.reader.stored_type)
        is_cached = rows < self._cached_rows
        for file, chosen, first in ((self._cached, is_cached, 0), (self._further, ~is_cached, self._cached_rows)):
            if file and chosen.any():
                states[chosen] = file.take(rows[chosen] - first)
        return states


def split_into_parts(order: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    """Stretches of `order` whose questions have about WORDS_IN_A_PART words together."""
    part = (counts[order].cumsum() - 1) // WORDS_IN_A_PART
    return np.split(order, np.flatnonzero(np.diff(part)) + 1)


@lru_cache(maxsize=4)
def shared_store(reader: WordReader, projection: Projection) -> StateStore:
    """For saved runs, whose folds and seeds have one projection and so share what has been encoded."""
    return StateStore(reader, projection)
