"""The loss for each kind of target. None of them waits for the device, so a CUDA graph can capture them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch.nn import functional

from kit.core.task import Binary, Classes, Graded, Target


@dataclass(frozen=True)
class Loss(ABC):
    """Logits are (pairs,), or (pairs, classes). Labels are (pairs,) floats, as the task has them."""

    target: Target
    label_smoothing: float = 0.0
    positive_weight: float = 1.0

    @abstractmethod
    def __call__(self, logits: torch.Tensor, labels: torch.Tensor, reduction: str = "mean") -> torch.Tensor:
        """The mean loss, or with the reduction "none" one for each pair."""

    def probabilities(self, logits: torch.Tensor) -> torch.Tensor:
        """The target's link, before a grade gets its unit back."""
        return logits.sigmoid()


class BinaryLoss(Loss):
    def __call__(self, logits: torch.Tensor, labels: torch.Tensor, reduction: str = "mean") -> torch.Tensor:
        smoothed = labels * (1 - self.label_smoothing) + self.label_smoothing / 2
        weights = 1 + (self.positive_weight - 1) * labels
        return functional.binary_cross_entropy_with_logits(logits, smoothed, weights, reduction=reduction)


class GradeLoss(Loss):
    """A grade is a soft label. Smoothing would only pull every prediction towards the middle, so there is none."""

    def __call__(self, logits: torch.Tensor, labels: torch.Tensor, reduction: str = "mean") -> torch.Tensor:
        shares = self.target.scaled(labels).clamp(0, 1)  # type: ignore[arg-type, attr-defined]
        return functional.binary_cross_entropy_with_logits(logits, shares, reduction=reduction)


class ClassLoss(Loss):
    def __call__(self, logits: torch.Tensor, labels: torch.Tensor, reduction: str = "mean") -> torch.Tensor:
        classes = self.target.outputs
        is_label = labels[:, None] == torch.arange(classes, device=labels.device)
        smoothed = is_label * (1 - self.label_smoothing) + self.label_smoothing / classes
        return functional.cross_entropy(logits, smoothed, reduction=reduction)

    def probabilities(self, logits: torch.Tensor) -> torch.Tensor:
        return logits.softmax(-1)


_LOSSES: dict[str, type[Loss]] = {Binary.kind: BinaryLoss, Graded.kind: GradeLoss, Classes.kind: ClassLoss}


def loss_for(target: Target, label_smoothing: float = 0.0, positive_weight: float = 1.0) -> Loss:
    return _LOSSES[target.kind](target, label_smoothing, positive_weight)
