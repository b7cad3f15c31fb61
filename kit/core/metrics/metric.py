"""What a metric is.

`scores` are what a model gives: a probability, a row of them, or a grade. `decided` are the labels chosen from those.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, isnan, nan
from typing import Any, Literal

import numpy as np

from kit.core.metrics.decisions import Decision, best_cut_points, best_offsets, best_threshold
from kit.core.task import TARGETS, Graded, Target


@dataclass(frozen=True)
class Truth:
    """What predictions are scored against. `groups` number each row's query, for a metric that is `per_group`.

    `weights` make the rows stand for a test set that is composed otherwise.
    """

    target: Target
    labels: np.ndarray
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None

    @cached_property
    def queries(self) -> np.ndarray:
        """The groups, numbered from 0."""
        assert self.groups is not None
        return np.unique(self.groups, return_inverse=True)[1]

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


def terms_by_group(by_group: Callable[[Truth, np.ndarray], np.ndarray]) -> Terms:
    """Of the mean of the groups' scores. A group whose score is NaN does not count."""

    def of_rows(truth: Truth, submitted: np.ndarray) -> np.ndarray:
        values = by_group(truth, submitted)
        counts = np.isfinite(values)
        terms = np.column_stack([np.where(counts, values, 0), counts]) / np.bincount(truth.queries)[:, None]
        return terms[truth.queries]

    return Terms(of_rows, lambda means: means[..., 0] / np.where(means[..., 1] > 0, means[..., 1], nan))


@dataclass(frozen=True)
class Metric:
    """`function(labels, predictions)` gives the score. If it is `per_group`, it is called for each query.

    `needs` says whether the predictions are decided labels or the model's scores. A submission holds the same.
    With `auto`, `prepare` goes by the sample submission.
    """

    name: str
    function: Callable[..., float] | None
    kinds: tuple[str, ...] = tuple(TARGETS)
    higher_is_better: bool = True
    needs: Literal["auto", "labels", "scores"] = "auto"
    per_group: bool = False

    terms: Terms | None = field(default=None, kw_only=True)
    # Gives `NAME@K`.
    at: Callable[[int], "Metric"] | None = field(default=None, kw_only=True)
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

    @property
    def can_score(self) -> bool:
        return bool(self.function or self.terms)

    @property
    def is_slow(self) -> bool:
        """Whether each cut that is tried costs a call of the function."""
        return self.per_group or not self.terms

    @cached_property
    def formula(self) -> Terms | None:
        return self.terms or (terms_by_group(self._called_by_group) if self.per_group else None)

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
        if not self.formula or (self.function and not self.per_group):
            return self.called(truth, submitted)
        return float(self.formula.of_means(np.average(self.formula.of_rows(truth, submitted), 0, truth.weights)))

    def tried(self, truth: Truth, submitted: np.ndarray) -> float:
        """For a resample or a trial cut, where a failure only means that it has no score."""
        return self.of_submitted(truth, submitted)

    def called(self, truth: Truth, submitted: np.ndarray) -> float:
        """A function that takes no `sample_weight` gets rows repeated and left out by their weights."""
        assert self.function
        if truth.weights is None:
            return float(self.function(truth.labels, submitted))
        if "sample_weight" in inspect.signature(self.function).parameters:
            return float(self.function(truth.labels, submitted, sample_weight=truth.weights))
        order, count = np.argsort(truth.labels, kind="stable"), len(submitted)
        rows = order[np.searchsorted(truth.weights[order].cumsum(), (np.arange(count) + 0.5) * truth.weights.mean())]
        return float(self.function(truth.labels[rows], submitted[rows]))

    def _called_by_group(self, truth: Truth, submitted: np.ndarray) -> np.ndarray:
        # Shuffled, so that a function which keeps tied candidates in order cannot gain from a sorted file.
        order = np.lexsort((np.random.RandomState(0).random(len(submitted)), truth.queries))
        parts = np.split(order, np.bincount(truth.queries).cumsum()[:-1])
        return np.array([self.called(Truth(truth.target, truth.labels[rows]), submitted[rows]) for rows in parts])

    def by_group(self, truth: Truth, scores: np.ndarray, decided: np.ndarray) -> np.ndarray:
        """Each query's score, or NaN where it does not count."""
        assert self.formula
        terms = self.formula.of_rows(truth, self.submitted(truth.target, scores, decided))
        return self.formula.of_means(terms[np.unique(truth.queries, return_index=True)[1]])

    def fit_cuts(self, truth: Truth, scores: np.ndarray) -> Decision:
        """The best threshold for these rows, or the best cut points between grades. Classes have neither."""
        if not (self.fits_decision and self.can_score) or truth.target.outputs > 1 or len(np.unique(truth.labels)) < 2:
            return Decision()
        return (best_cut_points if isinstance(truth.target, Graded) else best_threshold)(self, truth, scores)

    def fit_decision(self, truth: Truth, scores: np.ndarray) -> Decision:
        """As `fit_cuts`, with offsets for classes."""
        if self.fits_decision and truth.target.outputs > 1:
            return Decision(offsets=best_offsets(self, truth, scores))
        return self.fit_cuts(truth, scores)


def from_sklearn(name: str, **options: Any) -> Callable[..., float]:
    """A function of `sklearn.metrics`, imported at its first call so that `--help` and `leaderboard` start at once."""

    def function(labels: np.ndarray, predictions: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        from sklearn import metrics

        return getattr(metrics, name)(labels, predictions, sample_weight=sample_weight, **options)

    return function


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)


def share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each value, the share of the others that lie below it. A tie counts half."""
    ordered = np.sort(others)
    below = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return below / max(2 * len(others), 1)
