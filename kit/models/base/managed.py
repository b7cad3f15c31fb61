"""What the kit asks of a model beyond the public contract. A user's model sees none of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from kit.core.files import hash_values
from kit.core.task import Task
from kit.data.pairs import Pairs
from kit.models.base.contract import Context, Model
from kit.training.runtime import Runtime, TrainingLog


def context_texts(pairs: Pairs, task: Task) -> list[str]:
    """Each pair's context columns as one text. The list is empty where the task has none."""
    columns = (pairs.columns[name] for name in task.context)
    return [" ".join(filter(None, map(str, cells))) for cells in zip(*columns, strict=True)]


class ManagedModel(Model):
    # Whether it trains through the Accelerate loop, and so can use GPUs and several processes.
    is_network: ClassVar[bool] = False
    # Whether it runs a transformer, whose products are large enough to gain from 16 bits.
    gains_from_16_bits: ClassVar[bool] = False
    # The papers' models ask whether two texts mean the same, and train on either order. The others serve any task.
    asks_if_same: ClassVar[bool] = False
    # Whether it keeps the word states of the context's questions on disk.
    caches_states: ClassVar[bool] = False
    # Whether reading a text costs more than predicting it, so that a large test set is read once for all folds.
    shares_test_pass: ClassVar[bool] = False
    # The settings whose defaults follow the data, through `defaults_for`.
    fitted_settings: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, settings: Any, runtime: Runtime | None = None) -> None:
        super().__init__(settings)
        self.runtime, self.log = runtime or Runtime(), TrainingLog()
        self.task = Task()  # `fit` and `load` take the real one from their context.

    def _contexts(self, pairs: Pairs) -> list[str]:
        return context_texts(pairs, self.task)

    @classmethod
    def serves(cls, task: Task) -> bool:
        return not cls.asks_if_same or (super().serves(task) and not task.ordered)

    @property
    def precision(self) -> str:
        """The one that it computes in, given the one that was asked for."""
        if not (self.is_network or self.gains_from_16_bits):
            return "fp32"
        from kit.training.devices import choose_precision

        return choose_precision(self.runtime.precision, large_network=self.gains_from_16_bits)

    @property
    def capture(self) -> str:
        """Whether its step is captured, `on` or `off`, given what was asked for."""
        return "on" if self.runtime.capture == "on" and not self.obstacle_to_capture() else "off"

    @classmethod
    def defaults_for(cls, settings: Any, sample: Pairs, training_pairs: int, task: Task) -> dict[str, object]:
        """Better defaults for pairs like `sample`, of which a run learns from so many."""
        return {}

    def checkpoints(self, questions: list[str]) -> list[str]:
        """The transformers that it reads with, at its settings `max_length` and, if it has it, `layers`."""
        return [self.settings.checkpoint] if hasattr(self.settings, "checkpoint") else []

    def fetch_pretrained(self, questions: list[str]) -> dict[str, str]:
        """Download or pretrain the files that the settings name, check them, and give their hash by setting."""
        if not (names := self.checkpoints(questions)):
            return {}
        from kit.models.pretrained.loading import check_checkpoint

        layers = getattr(self.settings, "layers", 0)
        hashes = [check_checkpoint(name, questions, self.settings.max_length, layers) for name in names]
        return {"checkpoint": hashes[0] if len(hashes) == 1 else hash_values(hashes)}

    def obstacle_to_capture(self) -> str | None:
        """Why its step cannot be captured. That takes a few fixed `widths` of batch, and no wait for the device."""
        return "only a transformer's batches have a few fixed shapes"

    def count_cut(self, pairs: Pairs) -> int:
        """How many of the pairs are too long to be read whole."""
        return 0

    @classmethod
    def predict_together(cls, models: Sequence[Self], pairs: Pairs) -> list[np.ndarray]:
        """What the runs of one name say of a part of a long file. They may read it once for all."""
        return [model.predict(pairs) for model in models]

    def forget(self) -> None:
        """Drop what it has kept of such a part."""

    @classmethod
    def run_name(cls, settings: Any) -> str | None:
        """What to call its runs, if not after the model."""
        return None


class UsersModel(ManagedModel):
    """Lets the kit treat a model that keeps to the public contract like one of its own."""

    def __init__(self, kind: type[Model], settings: Any, runtime: Runtime) -> None:
        super().__init__(settings, runtime)
        self.model = kind(settings)

    def checkpoints(self, questions: list[str]) -> list[str]:
        return []

    def fit(self, pairs: Pairs, context: Context) -> None:
        self.model.fit(pairs, context)

    def predict(self, pairs: Pairs) -> np.ndarray:
        return self.model.predict(pairs)

    def save(self, folder: Path) -> None:
        self.model.save(folder)

    def load(self, folder: Path, context: Context) -> None:
        self.model.load(folder, context)
