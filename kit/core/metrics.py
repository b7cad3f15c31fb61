"""The metrics of every kind of target.

The arrays tell the kind, as they do in scikit-learn: grades are floats, and classes have a column each.
`probabilities` are what a model gives, which for grades is the grade itself. `predictions` are decided labels.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf, isnan, nan
from typing import Any

import numpy as np

from kit.core.task import Binary, Classes, Graded, Target

DECIMALS = 6
# Kaggle clips so before it takes a logarithm.
_LEAST_PROBABILITY = 1e-15


def kind_of(labels: np.ndarray, probabilities: np.ndarray) -> str:
    if probabilities.ndim == 2:
        return Classes.kind
    return Graded.kind if labels.dtype.kind == "f" else Binary.kind


def decide(probabilities: np.ndarray, threshold: float = 0.5) -> np.ndarray:
    """Labels from probabilities. Where they may be grades, ask `Target.decide`."""
    return probabilities.argmax(1) if probabilities.ndim == 2 else (probabilities >= threshold).astype(np.int64)


def decide_for(target: Target, probabilities: np.ndarray, threshold: float) -> np.ndarray:
    """As `Target.decide`, with a threshold for binary labels."""
    return decide(probabilities, threshold) if isinstance(target, Binary) else target.decide(probabilities)


def rounded(probabilities: np.ndarray) -> np.ndarray:
    """The values as they are stored, so that a score never differs from that of its file."""
    return np.round(np.asarray(probabilities, dtype=np.float64), DECIMALS)


def logit(probabilities: np.ndarray) -> np.ndarray:
    return Binary().logits(probabilities)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return Binary().link(logits)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each value, the share of the others that lie below it. A tie counts half."""
    ordered = np.sort(others)
    below = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return below / max(2 * len(others), 1)


# Each metric is a formula over column means. So one definition gives the score, and that of a thousand resamples.


def _hits(labels: np.ndarray, probabilities: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return (labels == predictions)[:, None]


def _class_counts(labels: np.ndarray, probabilities: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """For each class: whether the row was found in it, belongs to it, and was put in it."""
    classes = np.arange(probabilities.shape[1] if probabilities.ndim == 2 else 2)
    true, said = labels[:, None] == classes, predictions[:, None] == classes
    return np.hstack([true & said, true, said])


def _f1_by_class(means: np.ndarray) -> np.ndarray:
    found, true, said = np.split(means, 3, axis=-1)
    return _share(2 * found, true + said)


def _losses(labels: np.ndarray, probabilities: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    by_class = np.column_stack([1 - probabilities, probabilities]) if probabilities.ndim == 1 else probabilities
    of_label = by_class[np.arange(len(labels)), labels.astype(np.int64)] / by_class.sum(1)
    return -np.log(of_label.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))[:, None]


def _placements(labels: np.ndarray, probabilities: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Where each row ranks among the other label's. A resample's AUC follows to first order (DeLong et al. 1988)."""
    positive = labels == 1
    wins = _share_below(probabilities, probabilities[~positive])
    losses = _share_below(probabilities, probabilities[positive])
    whole = np.full(len(labels), wins[positive].mean() if 0 < positive.sum() < len(labels) else nan)
    return np.column_stack([(wins - whole) * positive, positive, (1 - losses - whole) * ~positive, ~positive, whole])


def _auc(means: np.ndarray) -> np.ndarray:
    above, positives, below, negatives, whole = means.T
    return (whole + _share(above, positives) + _share(below, negatives)).clip(0, 1)


def _moments(labels: np.ndarray, grades: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    x, y = ((values - values.mean()) / (np.ptp(values) or nan) for values in (labels, grades))
    return np.column_stack([x, y, x * x, y * y, x * y])


def _moments_of_ranks(labels: np.ndarray, grades: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """A resample keeps the ranks of the whole set."""
    return _moments(_share_below(labels, labels), _share_below(grades, grades), predictions)


def _correlation(means: np.ndarray) -> np.ndarray:
    x, y, xx, yy, xy = means.T
    return _share(xy - x * y, np.sqrt(np.maximum((xx - x * x) * (yy - y * y), 0))).clip(-1, 1)


def _squared_errors(labels: np.ndarray, grades: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return np.square(labels - grades)[:, None]


def _first(means: np.ndarray) -> np.ndarray:
    return means[..., 0]


@dataclass(frozen=True)
class Metric:
    """`terms` gives some numbers for each row, and `of_means` the score from their means over the rows."""

    name: str
    kinds: tuple[str, ...]
    terms: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    of_means: Callable[[np.ndarray], np.ndarray] = _first
    low: float = 0.0
    high: float = 1.0
    higher_is_better: bool = True
    needs_probabilities: bool = False
    # Whether a leaderboard may show it in percent.
    is_fraction: bool = True
    needs_both_labels: bool = False
    # Whether another cut than 0.5 can be best, even for calibrated probabilities.
    rewards_threshold: bool = False
    rewards_calibration: bool = False

    def serves(self, target: Target) -> bool:
        return target.kind in self.kinds

    def row_terms(self, labels: np.ndarray, probabilities: np.ndarray, predictions: np.ndarray | None) -> np.ndarray:
        probabilities = np.asarray(probabilities, dtype=np.float64)
        predictions = decide(probabilities) if predictions is None else np.asarray(predictions)
        return self.terms(np.asarray(labels), probabilities, predictions).astype(np.float64)

    def score(
        self,
        labels: np.ndarray,
        probabilities: np.ndarray,
        predictions: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> float:
        """`predictions` default to the most likely labels. The score is NaN where it is undefined."""
        if not len(labels):
            return nan
        return float(self.of_means(np.average(self.row_terms(labels, probabilities, predictions), 0, weights)))

    def gain(self, value: float | None) -> float:
        """The score turned so that larger is better. A missing one is the worst."""
        if value is None or isnan(value):
            return -inf
        return value if self.higher_is_better else -value


_BINARY, _LABELS, _GRADES = (Binary.kind,), (Binary.kind, Classes.kind), (Graded.kind,)
METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", _LABELS, _hits),
        Metric("f1", _BINARY, _class_counts, lambda means: _f1_by_class(means)[..., 1], rewards_threshold=True),
        Metric("macro_f1", _LABELS, _class_counts, lambda means: _f1_by_class(means).mean(-1), rewards_threshold=True),
        Metric(
            "logloss",
            _LABELS,
            _losses,
            high=inf,
            higher_is_better=False,
            needs_probabilities=True,
            is_fraction=False,
            rewards_calibration=True,
        ),
        Metric("auc", _BINARY, _placements, _auc, needs_probabilities=True, needs_both_labels=True),
        Metric("pearson", _GRADES, _moments, _correlation, low=-1.0, needs_both_labels=True),
        Metric("spearman", _GRADES, _moments_of_ranks, _correlation, low=-1.0, needs_both_labels=True),
        Metric(
            "rmse",
            _GRADES,
            _squared_errors,
            lambda means: np.sqrt(_first(means)),
            high=inf,
            higher_is_better=False,
            is_fraction=False,
            rewards_calibration=True,
        ),
    )
}
# What tables show beside the competition's own metric. The first is assumed where nothing names one.
_HEADLINE: Mapping[str, tuple[str, ...]] = {
    Binary.kind: ("accuracy", "f1"),
    Classes.kind: ("accuracy", "macro_f1"),
    Graded.kind: ("pearson", "spearman"),
}


def metrics_for(target: Target) -> list[str]:
    return [name for name, metric in METRICS.items() if metric.serves(target)]


def default_metric(target: Target) -> str:
    return _HEADLINE[target.kind][0]


def shown_metrics(target: Target, metric: str) -> list[str]:
    """The columns of a table of scores."""
    return list(dict.fromkeys([*_HEADLINE[target.kind], metric]))


def _scores_of_counts(counts: np.ndarray) -> dict[str, np.ndarray]:
    """The scores of many binary confusion matrices at once. The last axis holds tn, fp, fn and tp."""
    tn, fp, fn, tp = np.moveaxis(counts, -1, 0)
    f1 = _share(2 * tp, 2 * tp + fp + fn)
    return {
        "accuracy": _share(tp + tn, tp + tn + fp + fn),
        "f1": f1,
        "macro_f1": (f1 + _share(2 * tn, 2 * tn + fp + fn)) / 2,
        "precision": _share(tp, tp + fp),
        "recall": _share(tp, tp + fn),
    }


def score(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None = None) -> dict[str, float]:
    """The scores of binary predictions that need no probabilities."""
    cells = 2 * np.asarray(labels, dtype=np.int64) + np.asarray(predictions, dtype=np.int64)
    return {name: float(value) for name, value in _scores_of_counts(np.bincount(cells, weights, 4)).items()}


def all_scores(
    labels: np.ndarray,
    probabilities: np.ndarray,
    predictions: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> dict[str, Any]:
    """Every metric of their kind, and for binary labels the precision and recall of 1. An undefined one is None."""
    kind = kind_of(labels, probabilities)
    metrics = [metric for metric in METRICS.values() if kind in metric.kinds]
    scores = {metric.name: metric.score(labels, probabilities, predictions, weights) for metric in metrics}
    if kind == Binary.kind:
        scores |= score(labels, decide(probabilities) if predictions is None else predictions, weights)
    return {name: None if isnan(value) else value for name, value in scores.items()}


def best_threshold(
    labels: np.ndarray, probabilities: np.ndarray, metric: str, weights: np.ndarray | None = None
) -> float:
    """The best cut on these rows, midway between two of them, or 0.5 if that is as good or there is no cut to make."""
    if not METRICS[metric].rewards_threshold or probabilities.ndim == 2 or len(np.unique(labels)) < 2:
        return 0.5
    values, places = np.unique(probabilities, return_inverse=True)
    counts = np.bincount(2 * places + labels, weights, 2 * len(values)).reshape(-1, 2)
    # Row i counts each label's rows below values[i].
    below = np.vstack([[0, 0], counts.cumsum(0)])
    cuts = np.concatenate([[0.5, values[0] / 2], (values[1:] + values[:-1]) / 2])
    missed = below[np.concatenate([[np.searchsorted(values, 0.5)], np.arange(len(values))])]
    found = below[-1] - missed
    scores = _scores_of_counts(np.column_stack([missed[:, 0], found[:, 0], missed[:, 1], found[:, 1]]))[metric]
    return float(cuts[scores.argmax()])


def one_against_rest(target: Target, labels: np.ndarray, values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Binary labels with their scores, so that any target has an AUC: each class, or the grades above the mean."""
    truth = target.as_predictions(labels).reshape(len(labels), -1)
    sides = zip((truth > truth.mean(0)).astype(np.int64).T, values.reshape(len(labels), -1).T, strict=True)
    return [(side, scores) for side, scores in sides if side.any()]


def chance_error_of_auc(labels: np.ndarray) -> float:
    """The standard error of the AUC of random scores, for binary labels of which both occur."""
    positives = int(labels.sum())
    return ((len(labels) + 1) / (12 * positives * (len(labels) - positives))) ** 0.5
