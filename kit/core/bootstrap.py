"""Intervals and paired differences, from resamples of groups of related pairs instead of rows."""

from typing import Any

import numpy as np

from kit.core.metrics import METRICS, Metric, all_scores, score

_RESAMPLES = 1000
_MOST_BLOCKS = 2000


class Bootstrap:
    """One fixed set of resamples of the groups, so that differences between predictions are paired.

    `weights` make the rows stand for a test set that is composed otherwise.
    """

    def __init__(self, labels: np.ndarray, groups: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.labels, self.weights = labels, weights
        random = np.random.default_rng(0)
        distinct, group_of = np.unique(groups, return_inverse=True)
        # Whole groups are pooled at random into blocks: the variance is the same and the cost stays flat.
        self._size = min(len(distinct), _MOST_BLOCKS)
        self._block = random.permutation(len(distinct))[group_of] % self._size
        self._draws = random.multinomial(self._size, np.full(self._size, 1 / self._size), _RESAMPLES).astype(float)

    def _resampled(self, metric: Metric, probabilities: np.ndarray, predictions: np.ndarray | None) -> np.ndarray:
        weights = np.ones(len(self.labels)) if self.weights is None else self.weights
        columns = [weights, *(metric.row_terms(self.labels, probabilities, predictions).T * weights)]
        sums = self._draws @ np.column_stack([np.bincount(self._block, column, self._size) for column in columns])
        return metric.of_means(sums[:, 1:] / sums[:, :1])

    def describe(self, predictions: np.ndarray, probabilities: np.ndarray | None = None) -> dict[str, Any]:
        """The scores with their 95% intervals. Binary predictions may come without `probabilities`."""
        if probabilities is None:
            scores, probabilities = score(self.labels, predictions, self.weights), predictions
        else:
            scores = all_scores(self.labels, probabilities, predictions, self.weights)
        defined = [metric for name, metric in METRICS.items() if scores.get(name) is not None]
        resampled = {metric.name: self._resampled(metric, probabilities, predictions) for metric in defined}
        return scores | {f"{name}_interval": np.quantile(of, [0.025, 0.975]).tolist() for name, of in resampled.items()}

    def difference(
        self,
        first: np.ndarray,
        second: np.ndarray,
        metric: str,
        predictions: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> tuple[float, float]:
        """The score of the `first` probabilities minus that of the `second`, and the paired standard error."""
        sides = list(zip((first, second), predictions or (None, None), strict=True))
        scores = [METRICS[metric].score(self.labels, *side, self.weights) for side in sides]
        resampled = [self._resampled(METRICS[metric], *side) for side in sides]
        return scores[0] - scores[1], float(np.std(resampled[0] - resampled[1]))


def format_interval(metrics: dict[str, Any], metric: str) -> str:
    interval = metrics.get(f"{metric}_interval")
    return f"{interval[0]:.4f}-{interval[1]:.4f}" if interval else "-"


def describe_difference(first: str, second: str, gap: float, error: float) -> str:
    verdict = "more than noise" if abs(gap) > 1.96 * error else "within noise"
    return f"{first} minus {second}: {gap:+.4f} (paired standard error {error:.4f}), {verdict}"
