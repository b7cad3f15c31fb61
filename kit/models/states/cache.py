"""The workspace's cache of word states, which folds, seeds and processes share.

One file holds all states, in parts whose places follow from the questions' word counts. A part counts only while its
receipt matches its bytes, the cache's key and the projection, so nothing half written, damaged or foreign is used.
"""

import hashlib
import shutil
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from filelock import BaseFileLock, Timeout

from kit.core.console import log, progress
from kit.core.failures import KitError, TimeLimitReached
from kit.core.files import hash_files, hash_values, remove, write_bytes
from kit.models.pretrained.checkpoint_folders import hash_weights, small_files
from kit.models.states.reader import VIEWS, Projection, WordReader, release_encoders
from kit.models.states.store import WORDS_IN_A_PART, StateFile, StateStore, split_into_parts
from kit.training.runtime import Runtime

# Part of the key: raise it when the same inputs would give other states or another layout.
_VERSION = 1
_STATES, _PROJECTION = "states.bin", "projection.safetensors"


class StateCache:
    def __init__(self, reader: WordReader, size: int, questions: list[str], runtime: Runtime) -> None:
        self.reader, self.size, self.runtime = reader, size, runtime
        self.questions = sorted(set(questions))
        self.counts = reader.count_words(self.questions)
        self._file: StateFile | None = None

    @cached_property
    def key(self) -> str:
        reader = self.reader
        checkpoint = [hash_weights(reader.folder), hash_files(*small_files(reader.folder))]
        settings = [reader.layers, reader.max_words, reader.max_length, reader.precision, self.size]
        return hash_values([_VERSION, checkpoint, settings, self.questions])

    @property
    def folder(self) -> Path:
        return self.runtime.workspace / "cache" / "states" / self.key[:16]

    @cached_property
    def parts(self) -> list[np.ndarray]:
        """The first is an even sample, to fit the projection to. The others hold questions of like length."""
        rows = np.arange(len(self.questions))
        is_sampled = rows % -(-int(self.counts.sum()) // WORDS_IN_A_PART) == 0
        rest = np.array(sorted(rows[~is_sampled].tolist(), key=lambda row: len(self.questions[row])), dtype=np.int64)
        return [rows[is_sampled], *(split_into_parts(rest, self.counts) if len(rest) else [])]

    @cached_property
    def _first_rows(self) -> list[int]:
        return np.cumsum([0, *(self.counts[part].sum() for part in self.parts)]).tolist()

    def open(self) -> StateStore:
        """Encode what is missing. Parts that another process holds are passed over at first, and then waited for."""
        left = list(range(len(self.parts)))
        try:
            with progress("encoding questions", len(left)) as bar:
                for timeout in (0, -1):
                    for part in list(left):
                        with suppress(Timeout), self._lock(part).acquire(timeout):
                            self._complete(part)
                            left.remove(part)
                            bar.update()
        finally:
            release_encoders()
        order = np.concatenate(self.parts)
        ends = self.counts[order].cumsum()
        starts = dict(zip((self.questions[row] for row in order), (ends - self.counts[order]).tolist(), strict=True))
        file = self._wait_for_file()
        return StateStore(self.reader, file.projection, file, starts, int(ends[-1]))

    def _lock(self, part: int) -> BaseFileLock:
        return self.runtime.workspace.lock(f"states.{self.key[:16]}.{part}")

    def _complete(self, part: int) -> None:
        file, receipt = self._open_file(), self.folder / f"part{part}.receipt"
        if file and _read(receipt) == self._part_receipt(file, part):
            return
        if self.runtime.deadline is not None and time.monotonic() >= self.runtime.deadline:
            raise TimeLimitReached(f"{self.runtime.title} was stopped by the time limit while encoding questions")
        if part == 0:
            self._check_room()
            log.info(f"encoding {len(self.questions):,} questions, once for all folds and seeds, into {self.folder}")
        states = self.reader.read([self.questions[row] for row in self.parts[part]])
        if part == 0 and not file:
            self._store_projection(Projection.learn(states, self.size))
        file = self._wait_for_file()
        file.write(self._first_rows[part], states)
        write_bytes(receipt, self._part_receipt(file, part))

    def _receipt(self, *contents: bytes) -> bytes:
        return hash_values([self.key, *(hashlib.sha256(content).hexdigest() for content in contents)]).encode()

    def _part_receipt(self, file: StateFile, part: int) -> bytes:
        first, end = self._first_rows[part : part + 2]
        return self._receipt(file.projection.content, str(part).encode(), file.read_bytes(first, end - first))

    def _store_projection(self, projection: Projection) -> None:
        # Another process may still read the states of an earlier projection, so they are unlinked, not overwritten.
        remove(self.folder / _STATES)
        write_bytes(self.folder / _PROJECTION, projection.content)
        write_bytes(self.folder / "projection.receipt", self._receipt(projection.content))

    def _open_file(self) -> StateFile | None:
        """None until there is a sound projection."""
        if self._file is None:
            content = _read(self.folder / _PROJECTION)
            if _read(self.folder / "projection.receipt") == self._receipt(content):
                (self.folder / _STATES).touch()
                self._file = StateFile((self.folder / _STATES).open("r+b", 0), self.reader, Projection(content))
        return self._file

    def _wait_for_file(self) -> StateFile:
        """Whoever holds the first part fits the projection. If that process has died, this one takes over."""
        while not (file := self._open_file()):
            with self._lock(0):
                self._complete(0)
        return file

    def _check_room(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        needed = self._first_rows[-1] * VIEWS * self.size * np.dtype(self.reader.stored_type).itemsize
        room = shutil.disk_usage(self.folder).free + sum(file.stat().st_size for file in self.folder.glob(_STATES))
        if needed > room:
            raise KitError(
                f"the word states need {needed >> 20:,} MiB in {self.folder}, and the disk has {room >> 20:,} left. "
                "Make room (all of cache/ is safe to delete), or lower the setting state_size"
            )


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
