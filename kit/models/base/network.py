"""What the neural models share: they encode pairs and build a network, and the one loop does the rest."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from kit.core.task import Binary, Target
from kit.data.pairs import Pairs
from kit.models.base.contract import Context, Settings
from kit.models.base.managed import ManagedModel
from kit.training.batching import Batch, Examples
from kit.training.checkpoints import save_tensors
from kit.training.loop import predict_rows, train_network
from kit.training.loop_settings import LoopSettings
from kit.training.losses import loss_for

_BINARY = Binary()


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings, LoopSettings):
    pass


class PairNetwork(nn.Module):
    """A network that gives each pair one logit, or one for each class. Calling it gives the batch's loss."""

    def __init__(self, label_smoothing: float = 0.0, positive_weight: float = 1.0, target: Target = _BINARY) -> None:
        super().__init__()
        self.loss = loss_for(target, label_smoothing, positive_weight)

    def logits(self, batch: Batch) -> torch.Tensor:
        """In the shape of the target's predictions: (pairs,) or (pairs, classes)."""
        raise NotImplementedError

    def probabilities(self, batch: Batch) -> torch.Tensor:
        return self.loss.probabilities(self.logits(batch).float())

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.loss(self.logits(batch).float(), batch["labels"])


def label_batch(labels: np.ndarray, rows: np.ndarray) -> Batch:
    return {"labels": torch.from_numpy(labels[rows]).float()} if len(labels) else {}


class NetworkModel(ManagedModel):
    is_network = True
    # Whether one run fills a GPU.
    is_large: ClassVar[bool] = False
    network: PairNetwork

    @abstractmethod
    def _begin(self, pairs: Pairs, context: Context) -> Examples:
        """Fix the vocabulary, build `self.network`, and encode the training pairs."""

    @abstractmethod
    def _encode(self, pairs: Pairs) -> Examples: ...

    def fit(self, pairs: Pairs, context: Context) -> None:
        self.task = context.task
        torch.manual_seed(context.seed)
        examples, monitor = self._begin(pairs, context), self.runtime.monitor
        score_epoch = (lambda epoch: monitor(epoch, self.predict)) if monitor else None
        runtime = replace(self.runtime, precision=self.precision, capture=self.capture)
        self.log = train_network(self.network, examples, self.settings, context.seed, runtime, score_epoch)

    def predict(self, pairs: Pairs) -> np.ndarray:
        return self._predict_encoded(self._encode(pairs))

    def _predict_encoded(self, examples: Examples) -> np.ndarray:
        with_bar = self.runtime.draws_own_bars
        shares = predict_rows(self.network, self.network.probabilities, examples, self.precision, with_bar=with_bar)
        return self.task.target.unscaled(shares)

    def _encodes_like(self, other: Self) -> bool:
        """Whether `other`, another fold or seed of the same recipe, would make the same examples of any pairs."""
        return False

    @classmethod
    def predict_together(cls, models: Sequence[Any], pairs: Pairs) -> list[np.ndarray]:
        has_own_predict = cls.predict is not NetworkModel.predict
        if has_own_predict or not all(map(models[0]._encodes_like, models)):
            return [model.predict(pairs) for model in models]
        examples = models[0]._encode(pairs)
        return [model._predict_encoded(examples) for model in models]

    def _save_network(self, folder: Path) -> None:
        save_tensors(self.network.state_dict(), folder / "network.safetensors")

    def _load_network(self, folder: Path) -> None:
        self.network.load_state_dict(load_file(folder / "network.safetensors"))
