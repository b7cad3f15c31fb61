"""What a metric is.

`scores` are what a model gives: a probability, a row of them, or a grade. `decided` are the labels chosen from those.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf, isnan, nan
from typing import Any, Literal

import numpy as np

from kit.core.metrics.decisions import Decision, best_cut, best_offsets
from kit.core.task import TARGETS, Target


@dataclass(frozen=True)
class Truth:
    """What predictions are scored against. `groups` number each row's query, for a metric that is `per_group`.

    `weights` make the rows stand for a test set that is composed otherwise.
    """

    target: Target
    labels: np.ndarray
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray | slice) -> "Truth":
        parts = {name: getattr(self, name) for name in ("labels", "groups", "weights")}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})

    def weighted(self, weights: np.ndarray | None) -> "Truth":
        return replace(self, weights=weights)


@dataclass(frozen=True)
class Terms:
    """A metric as a formula over column means, which scores a thousand resamples or thresholds at once."""

    of_rows: Callable[[Truth, np.ndarray], np.ndarray]
    of_means: Callable[[np.ndarray], np.ndarray] = lambda means: means[..., 0]


@dataclass(frozen=True)
class Metric:
    """`function(labels, predictions)` gives the score. It also gets `sample_weight` where rows have weights.

    `needs` says whether the predictions are decided labels or the model's scores. A submission holds the same.
    """

    name: str
    function: Callable[..., float] | None
    kinds: tuple[str, ...] = tuple(TARGETS)
    higher_is_better: bool = True
    needs: Literal["labels", "scores"] = "labels"
    per_group: bool = False

    terms: Terms | None = field(default=None, kw_only=True)
    # The least score of a metric whose best is 1. A leaderboard may show such a score in percent.
    fraction_from: float | None = field(default=None, kw_only=True)
    needs_both_labels: bool = field(default=False, kw_only=True)
    treats_labels_alike: bool = field(default=False, kw_only=True)
    # Whether the most likely label is the best one, so that neither a decision nor a blend is fitted to this metric.
    follows_likelihood: bool = field(default=False, kw_only=True)
    rewards_calibration: bool = field(default=False, kw_only=True)

    def __str__(self) -> str:
        return self.name

    @property
    def needs_scores(self) -> bool:
        return self.needs == "scores"

    @property
    def fits_decision(self) -> bool:
        return not (self.needs_scores or self.follows_likelihood)

    def serves(self, target: Target) -> bool:
        return target.kind in self.kinds

    def gain(self, value: float | None) -> float:
        """The score turned so that larger is better. A missing one is the worst."""
        if value is None or isnan(value):
            return -inf
        return value if self.higher_is_better else -value

    def submitted(self, target: Target, scores: np.ndarray, decided: np.ndarray | None = None) -> np.ndarray:
        """What this metric reads. `decided` default to the most likely labels."""
        if self.needs_scores:
            return np.asarray(scores, dtype=np.float64)
        return np.rint(target.decide(scores) if decided is None else decided).astype(np.int64)

    def score(self, truth: Truth, scores: np.ndarray, decided: np.ndarray | None = None) -> float:
        """NaN where it is undefined."""
        if not len(truth.labels) or np.isnan(scores).any() or (self.needs_both_labels and not np.ptp(truth.labels)):
            return nan
        return self.of_submitted(truth, self.submitted(truth.target, scores, decided))

    def of_submitted(self, truth: Truth, submitted: np.ndarray) -> float:
        if self.function:
            weights = {} if truth.weights is None else {"sample_weight": truth.weights}
            return float(self.function(truth.labels, submitted, **weights))
        assert self.terms
        return float(self.terms.of_means(np.average(self.terms.of_rows(truth, submitted), 0, truth.weights)))

    def fit_cuts(self, truth: Truth, scores: np.ndarray) -> Decision:
        """The best threshold for these rows. Classes have none."""
        if not self.fits_decision or truth.target.outputs > 1 or len(np.unique(truth.labels)) < 2:
            return Decision()
        return Decision(best_cut(self, truth, scores, 0.5, np.zeros(len(scores), int), np.ones(len(scores), int)))

    def fit_decision(self, truth: Truth, scores: np.ndarray) -> Decision:
        """As `fit_cuts`, with offsets for classes."""
        if self.fits_decision and truth.target.outputs > 1:
            return Decision(offsets=best_offsets(self, truth, scores))
        return self.fit_cuts(truth, scores)


def from_sklearn(name: str, **options: Any) -> Callable[..., float]:
    """A function of `sklearn.metrics`, imported at its first call so that `--help` and `leaderboard` start at once."""

    def function(labels: np.ndarray, predictions: np.ndarray, **weights: np.ndarray) -> float:
        from sklearn import metrics

        return getattr(metrics, name)(labels, predictions, **options, **weights)

    return function


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)


def share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each value, the share of the others that lie below it. A tie counts half."""
    ordered = np.sort(others)
    below = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return below / max(2 * len(others), 1)
