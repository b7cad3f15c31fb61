"""What a fit is given besides its training pairs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kit.data.pairs import Pairs

Predictor = Callable[[Pairs], np.ndarray]
PRECISIONS = ("auto", "fp32", "fp16", "bf16")


@dataclass
class Context:
    """`seed` and `questions` (every distinct question, test set included, without labels) are public.

    The other fields serve the kit's own loop.
    """

    seed: int = 0
    questions: list[str] = field(default_factory=list)
    title: str = ""
    quiet: bool = False
    precision: str = "fp32"
    device: str = "cpu"
    threads: int | None = None
    embeddings_folder: Path = Path("embeddings")
    checkpoint: Path | None = None
    deadline: float | None = None
    # Scores the held-out pairs after an epoch. Their labels stay with the caller.
    monitor: Callable[[int, Predictor], dict[str, float]] | None = None
    history: list[dict[str, float]] = field(default_factory=list)
