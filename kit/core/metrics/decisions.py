"""From scores to the labels that suit a metric."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kit.core.task import Target

if TYPE_CHECKING:
    from kit.core.metrics.metric import Metric, Truth

_BALANCING_POWERS = (0, 0.25, 0.5, 0.75, 1)
_CUTS_AT_ONCE = 12


@dataclass(frozen=True)
class Decision:
    """A `threshold` is for two labels, and `offsets` are added to the logits of classes."""

    threshold: float = 0.5
    offsets: list[float] | None = None

    def decide(self, target: Target, scores: np.ndarray) -> np.ndarray:
        return target.decide(target.logits(scores) + self.offsets if self.offsets else scores, self.threshold)


def best_offsets(metric: "Metric", truth: "Truth", scores: np.ndarray) -> list[float]:
    """Rare classes are favoured as far as the metric gains."""
    rarity = -np.log((np.bincount(truth.labels, minlength=truth.target.outputs) + 1) / len(scores))

    def gain(offsets: list[float]) -> float:
        return metric.gain(metric.score(truth, scores, Decision(offsets=offsets).decide(truth.target, scores)))

    return max(((power * rarity).tolist() for power in _BALANCING_POWERS), key=gain)


def best_cut(
    metric: "Metric", truth: "Truth", scores: np.ndarray, usual: float, below: np.ndarray, above: np.ndarray
) -> float:
    """Where rows should turn from the labels `below` to those `above`: midway between two, or `usual` if as good."""
    values, places = np.unique(scores, return_inverse=True)
    cuts = np.concatenate([[usual, values[0] - abs(values[0]) / 2], (values[1:] + values[:-1]) / 2])
    if not metric.terms:
        return _searched_cut(metric, truth, scores, cuts, below, above)
    weights = np.ones(len(scores)) if truth.weights is None else truth.weights
    low, high = (metric.terms.of_rows(truth, labels) * weights[:, None] for labels in (below, above))
    changes = np.column_stack([np.bincount(places + 1, column) for column in (low - high).T]).cumsum(0)
    sums = high.sum(0) + changes[np.concatenate([[np.searchsorted(values, usual)], np.arange(len(values))])]
    gains = metric.terms.of_means(sums / weights.sum()) * metric.gain(1)
    return float(cuts[gains.round(12).argmax()])


def _searched_cut(
    metric: "Metric", truth: "Truth", scores: np.ndarray, cuts: np.ndarray, below: np.ndarray, above: np.ndarray
) -> float:
    """Each cut costs a call of the function, so a coarse grid is tried, and then finer ones around its best."""
    gains: dict[int, float] = {}
    low, high = 1, len(cuts) - 1
    while True:
        grid = np.unique(np.linspace(low, high, _CUTS_AT_ONCE).astype(int)).tolist()
        for place in (place for place in (0, *grid) if place not in gains):
            gains[place] = metric.gain(metric.score(truth, scores, np.where(scores >= cuts[place], above, below)))
        if high - low < _CUTS_AT_ONCE:
            return float(cuts[max(gains, key=gains.__getitem__)])
        best = int(np.argmax([gains[place] for place in grid]))
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
