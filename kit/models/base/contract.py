"""What every model offers, so that one fold loop serves them all."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from kit.core.settings import setting
from kit.core.task import Binary, Task
from kit.data.pairs import Pairs


@dataclass(frozen=True, kw_only=True)
class Settings:
    preprocess: str = setting("clean", "the steps that prepare the text, separated by commas")
    augment: str = setting("none", "ways to make more training pairs; those that do not suit the task are left out")


@dataclass(frozen=True)
class Range:
    """A span of a setting's values for `tune`. Whole-number bounds give whole numbers."""

    low: float
    high: float
    log: bool = False


@dataclass
class Context:
    """`questions` is every distinct question, test set included, without labels."""

    seed: int = 0
    questions: list[str] = field(default_factory=list)
    task: Task = field(default_factory=Task)


class Model(ABC):
    """A fresh instance is made for every run. Its pairs arrive preprocessed, and augmented when they are for `fit`."""

    settings_type: ClassVar[type[Settings]] = Settings
    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {}
    search_space: ClassVar[Mapping[str, Range | Sequence[object]]] = {}

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @classmethod
    def serves(cls, task: Task) -> bool:
        """Whether the model can learn this task. One that takes classes or grades says so here."""
        return isinstance(task.target, Binary)

    @abstractmethod
    def fit(self, pairs: Pairs, context: Context) -> None:
        """Learn from labelled pairs, drawing all randomness from `context.seed`."""

    @abstractmethod
    def predict(self, pairs: Pairs) -> np.ndarray:
        """Each pair's prediction, whatever other pairs come with it.

        That is the probability of label 1, a grade, or a row of class probabilities, as the task's target says.
        """

    def save(self, folder: Path) -> None:  # noqa: B027
        """Write what `load` needs into the existing `folder`. Without it, `kit.predict` cannot use the runs."""

    def load(self, folder: Path, context: Context) -> None:
        raise NotImplementedError(f"{type(self).__name__} does not define load")
