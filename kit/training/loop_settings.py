"""The settings of the training loop."""

from dataclasses import dataclass
from typing import Literal

from kit.core.settings import Count, Fraction, NonNegative, Positive, setting


@dataclass(frozen=True, kw_only=True)
class LoopSettings:
    epochs: Count = setting(8, "passes over the training pairs")
    batch_size: Count = setting(64, "pairs in a step, per device and before accumulation")
    gradient_accumulation: Count = setting(1, "steps whose gradients make one update")
    learning_rate: Positive = setting(3e-3, "the highest learning rate")
    schedule: Literal["linear", "hold", "constant"] = setting(
        "linear", "linear: warm up, then fall to 0; hold: keep the highest rate until halfway, then fall"
    )
    warmup: Fraction = setting(0.1, "the share of the training in which the rate rises")
    optimizer: Literal["adamw", "adam", "adagrad"] = setting(
        "adamw", "adam and adagrad take weight_decay as an L2 penalty"
    )
    weight_decay: NonNegative = setting(0.01, "how strongly weights are drawn towards 0")
    epsilon: Positive = setting(1e-8, "added to Adam's denominator")
    clip_norm: NonNegative = setting(0.0, "the longest gradient; 0 does not clip")
    average: Fraction = setting(0.0, "end with the mean of the weights over this last share of the training")

    def rate_at(self, progress: float) -> float:
        """The learning rate when the share `progress` of the training is done."""
        if self.schedule == "constant":
            return self.learning_rate
        rising = progress / self.warmup if self.warmup else 1.0
        falls_from = max(self.warmup, 0.5) if self.schedule == "hold" else self.warmup
        return self.learning_rate * min(rising, 1, (1 - progress) / (1 - falls_from))
