"""Intervals and paired differences, from resamples of groups of related pairs instead of rows."""

from typing import Any

import numpy as np

from kit.core.metrics import Metric, Truth, scores_by, usual_metrics
from kit.core.metrics.labels import PRECISION, RECALL

_RESAMPLES = 1000
# For a metric without terms, whose function is called for each resample.
_SLOW_RESAMPLES = 200
_MOST_BLOCKS = 2000


class Bootstrap:
    """One fixed set of resamples of the groups, so that differences between predictions are paired."""

    def __init__(self, metric: Metric, truth: Truth, groups: np.ndarray) -> None:
        self.metric, self.truth = metric, truth
        random = np.random.default_rng(0)
        distinct, group_of = np.unique(groups, return_inverse=True)
        # Whole groups are pooled at random into blocks: the variance is the same and the cost stays flat.
        self._size = min(len(distinct), _MOST_BLOCKS)
        self._block = random.permutation(len(distinct))[group_of] % self._size
        self._draws = random.multinomial(self._size, np.full(self._size, 1 / self._size), _RESAMPLES)

    def _resampled(self, metric: Metric, scores: np.ndarray, decided: np.ndarray | None) -> np.ndarray:
        truth, submitted = self.truth, metric.submitted(self.truth.target, scores, decided)
        if not metric.terms:
            taken = (np.repeat(np.arange(len(scores)), draw[self._block]) for draw in self._draws[:_SLOW_RESAMPLES])
            return np.array([metric.of_submitted(truth.take(rows), submitted[rows]) for rows in taken])
        weights = np.ones(len(scores)) if truth.weights is None else truth.weights
        columns = [weights, *(metric.terms.of_rows(truth, submitted).T * weights)]
        sums = self._draws @ np.column_stack([np.bincount(self._block, column, self._size) for column in columns])
        return metric.terms.of_means(sums[:, 1:] / sums[:, :1])

    def describe(self, scores: np.ndarray, decided: np.ndarray | None = None) -> dict[str, Any]:
        """The metric and the usual others, with their 95% intervals."""
        metrics = usual_metrics(self.truth.target, self.metric)
        values = scores_by(metrics, self.truth, scores, decided)
        return values | {
            f"{metric}_interval": np.nanquantile(self._resampled(metric, scores, decided), [0.025, 0.975]).tolist()
            for metric in metrics
            if values[metric.name] is not None and metric not in (PRECISION, RECALL)
        }

    def difference(
        self, first: np.ndarray, second: np.ndarray, decided: tuple[np.ndarray, np.ndarray] | None = None
    ) -> tuple[float, float]:
        """The metric of the `first` scores minus that of the `second`, and the paired standard error."""
        sides = list(zip((first, second), decided or (None, None), strict=True))
        values = [self.metric.score(self.truth, *side) for side in sides]
        resampled = [self._resampled(self.metric, *side) for side in sides]
        return values[0] - values[1], float(np.std(resampled[0] - resampled[1]))


def format_interval(metrics: dict[str, Any], metric: Metric | str) -> str:
    interval = metrics.get(f"{metric}_interval")
    return f"{interval[0]:.4f}-{interval[1]:.4f}" if interval else "-"


def describe_difference(first: str, second: str, gap: float, error: float) -> str:
    verdict = "more than noise" if abs(gap) > 1.96 * error else "within noise"
    return f"{first} minus {second}: {gap:+.4f} (paired standard error {error:.4f}), {verdict}"
