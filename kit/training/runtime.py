"""How a fit runs, as opposed to what it learns. None of this is part of a recipe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kit.core.failures import KitError, unknown
from kit.data.pairs import Pairs
from kit.training.clock import Allowance, Reading
from kit.workspace.layout import Workspace

Predictor = Callable[[Pairs], np.ndarray]
PRECISIONS = ("auto", "fp32", "fp16", "bf16")
CAPTURES = ("auto", "on", "off")


class CaptureFailed(KitError):
    """CUDA's state may be unusable afterwards, so the run must go on in a new process."""


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """A command makes one, and the fold loop adds each run's own fields."""

    workspace: Workspace = field(default_factory=lambda: Workspace(Path()))
    # Where else to look for a saved run's pretrained encoder.
    checkpoint_folders: tuple[Path, ...] = ()
    precision: str = "fp32"
    # "auto" means "off" until capture has matched eager training on a real GPU: `python -m benchmarks.gpu` checks it.
    capture: str = "auto"
    # By `time.monotonic`, which all processes of a machine share.
    deadline: float | None = None
    # With an allowance, a network's schedule is hurried to end in time. `clock` repeats a run that was hurried.
    allowance: Allowance | None = None
    clock: Sequence[Reading] = ()
    # Accelerate's names of the trackers that get a network's learning curves.
    log_with: Sequence[str] = ()
    quiet: bool = False
    title: str = ""
    # Is told the title and the share of the training that is done. Without it, the loop draws a bar of its own.
    on_progress: Callable[[str, float], None] | None = None
    checkpoint: Path | None = None
    # The longest time between two checkpoints.
    checkpoint_seconds: float = 300
    # Scores the held-out pairs after an epoch. Their labels stay with the caller.
    monitor: Callable[[int, Predictor], dict[str, float]] | None = None

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise unknown("precision", self.precision, PRECISIONS)
        if self.capture not in CAPTURES:
            raise unknown("capture", self.capture, CAPTURES)

    @property
    def draws_own_bars(self) -> bool:
        return not (self.quiet or self.on_progress)


@dataclass(frozen=True, kw_only=True)
class TrainingLog:
    """What a fit reports about itself. `history` has a row for each epoch."""

    history: list[dict[str, float]] = field(default_factory=list)
    clock: list[Reading] = field(default_factory=list)
    device: str = "cpu"
    threads: int | None = None
