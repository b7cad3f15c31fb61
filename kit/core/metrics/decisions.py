"""From scores to the labels that suit a metric."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np

from kit.core.task import Target

if TYPE_CHECKING:
    from kit.core.metrics.metric import Metric, Truth

_BALANCING_POWERS = (0, 0.25, 0.5, 0.75, 1)
# A search by a function's calls starts with so many cuts, and ends this near to the best, as a share of all.
_FIRST_CUTS, _FINEST_STEP = 9, 0.001
_PASSES = 2


@dataclass(frozen=True)
class Decision:
    """A `threshold` is for two labels, `offsets` are added to the logits of classes, and `cut_points` part `grades`."""

    threshold: float = 0.5
    offsets: list[float] | None = None
    cut_points: list[float] | None = None
    grades: list[float] | None = None

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "Decision":
        return cls(record["threshold"], None, record.get("cut_points"), record.get("grades"))

    def as_data(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}

    def decide(self, target: Target, scores: np.ndarray) -> np.ndarray:
        if self.cut_points:
            return np.array(self.grades)[np.searchsorted(self.cut_points, scores, "right")]
        return target.decide(target.logits(scores) + self.offsets if self.offsets else scores, self.threshold)


def best_offsets(metric: "Metric", truth: "Truth", scores: np.ndarray) -> list[float]:
    """Rare classes are favoured as far as the metric gains."""
    rarity = -np.log((np.bincount(truth.labels, minlength=truth.target.outputs) + 1) / len(scores))

    def gain(offsets: list[float]) -> float:
        return metric.gain(metric.tried(truth, Decision(offsets=offsets).decide(truth.target, scores)))

    return max(((power * rarity).tolist() for power in _BALANCING_POWERS), key=gain)


def best_threshold(metric: "Metric", truth: "Truth", scores: np.ndarray) -> Decision:
    return Decision(_best_cut(metric, truth, scores, 0.5, np.zeros(len(scores), int), np.ones(len(scores), int)))


def best_cut_points(metric: "Metric", truth: "Truth", scores: np.ndarray) -> Decision:
    """They start where each grade gets its share of the rows, and each in turn moves to its best place."""
    grades, counts = np.unique(truth.labels.astype(np.int64), return_counts=True)
    cuts = np.concatenate([[-np.inf], np.quantile(scores, counts.cumsum()[:-1] / len(scores)), [np.inf]])
    for upper in [*range(1, len(grades))] * _PASSES:
        places = np.searchsorted(cuts[1:-1], scores, "right")
        is_near = (places == upper) | (places == upper - 1)
        below, above = (grades[np.where(is_near, place, places)] for place in (upper - 1, upper))
        cuts[upper] = np.clip(
            _best_cut(metric, truth, scores, cuts[upper], below, above), *cuts[[upper - 1, upper + 1]]
        )
    return Decision(cut_points=cuts[1:-1].tolist(), grades=grades.tolist())


def _best_cut(
    metric: "Metric", truth: "Truth", scores: np.ndarray, usual: float, below: np.ndarray, above: np.ndarray
) -> float:
    """Where rows should turn from the labels `below` to those `above`: midway between two, or `usual` if as good."""
    values, places = np.unique(scores, return_inverse=True)
    cuts = np.concatenate([[usual, values[0] - abs(values[0]) / 2], (values[1:] + values[:-1]) / 2])
    if metric.is_slow or not metric.terms:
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
    """Each cut costs a call of the function, so a coarse grid is tried, and then ever nearer ones around its best."""

    @cache
    def gain(place: int) -> float:
        return metric.gain(metric.tried(truth, np.where(scores >= cuts[place], above, below)))

    near = np.searchsorted(cuts[1:], scores[below != above]).clip(1, len(cuts) - 1)
    low, high = near.min(initial=len(cuts) - 1), near.max(initial=1)
    best, step = max(np.linspace(low, high, _FIRST_CUTS).astype(int).tolist(), key=gain), (high - low) / _FIRST_CUTS
    while step > max(1, _FINEST_STEP * len(cuts)):
        step = ceil(step / 2)
        best = max(best, max(best - step, low), min(best + step, high), key=gain)
    return float(cuts[max(0, best, key=gain)])
