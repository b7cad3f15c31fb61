"""Pretraining that goes on after a kill: its folder of unfinished work, and checkpoints for word2vec and Sent2vec."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from kit.core.console import log, progress
from kit.core.failures import TimeLimitReached
from kit.core.files import remove
from kit.training.checkpoints import save_tensors
from kit.training.runtime import Runtime
from kit.workspace.checkpoints import opened_checkpoint

CHECKPOINT_SECONDS = 60
Piece = TypeVar("Piece", list, np.ndarray)


def checkpoint_in(work: Path, fingerprint: str) -> Path:
    """The fingerprint is of the settings, the seed and the text, so only the same pretraining resumes it."""
    return work / f"checkpoint-{fingerprint[:16]}.safetensors"


@contextmanager
def unfinished(folder: Path) -> Iterator[Path]:
    """Where `folder` is made, by whoever holds its lock. Only checkpoints stay there, and only until it exists."""
    work = folder.with_name(f"{folder.name}.unfinished")

    def tidy() -> None:
        kept = [] if folder.exists() else list(work.glob(checkpoint_in(work, "*").name))
        for path in list(work.iterdir()) if kept else [work]:
            if path not in kept:
                remove(path)

    tidy()
    try:
        work.mkdir(parents=True, exist_ok=True)
        yield work
    finally:
        tidy()


@dataclass
class Passes:
    """Epochs over a corpus in pieces. `tables` and `random` are all that a piece may change."""

    tables: Mapping[str, np.ndarray]
    random: np.random.BitGenerator
    runtime: Runtime

    def over(self, pieces: Callable[[], Iterable[Piece]], epochs: int, sentences: int) -> Iterator[tuple[int, Piece]]:
        """Each piece that is still to be learned, after the number of sentences that came before it."""
        first_epoch, finished, done = self._load()
        saved_at, deadline = time.monotonic(), self.runtime.deadline
        with progress(self.runtime.title, epochs * sentences, done=done) as bar:
            for epoch in range(first_epoch, epochs):
                for piece in islice(pieces(), finished, None):
                    yield done, piece
                    finished, done = finished + 1, done + len(piece)
                    bar.update(len(piece))
                    stop = deadline is not None and time.monotonic() >= deadline
                    if stop or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                        saved_at = self._save(epoch, finished, done)
                    if stop:
                        raise TimeLimitReached(f"the pretraining of {self.runtime.title} was stopped by the time limit")
                finished, saved_at = 0, self._save(epoch + 1, 0, done)

    def _save(self, *position: int) -> float:
        if self.runtime.checkpoint:
            state = json.dumps({"position": position, "random": self.random.state}, default=np.ndarray.tolist)
            tensors = {name: torch.from_numpy(table) for name, table in self.tables.items()}
            save_tensors(tensors, self.runtime.checkpoint, {"state": state})
        return time.monotonic()

    def _load(self) -> tuple[int, int, int]:
        path = self.runtime.checkpoint
        if not path or not path.exists():
            return 0, 0, 0
        with opened_checkpoint(path) as (file, state):
            for name, table in self.tables.items():
                table[:] = file.get_tensor(name)
            self.random.state, (epoch, pieces, sentences) = state["random"], state["position"]
        log.info(f"{self.runtime.title}: resuming in epoch {epoch + 1}")
        return epoch, pieces, sentences
