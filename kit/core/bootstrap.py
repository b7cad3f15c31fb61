"""Intervals and paired differences, from resamples of what related pairs share instead of rows."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from kit.core.metrics import Metric, Truth, scores_by, usual_metrics
from kit.core.metrics.labels import PRECISION, RECALL

# In place of a unit: what every resample has once.
FIXED = -1
_RESAMPLES = 1000
# For a metric without terms, whose function is called for each resample.
_SLOW_RESAMPLES = 120
_MOST_BLOCKS = 2000


class _Resamples(NamedTuple):
    """Row `i` occurs `counts[r, block[i]]` times in resample `r`."""

    counts: np.ndarray
    block: np.ndarray


@lru_cache(maxsize=3)
def _draws(units: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole units are pooled at random into blocks: the variance is the same and the cost stays flat."""
    random, size = np.random.default_rng(0), min(units, _MOST_BLOCKS)
    blocks = np.append(random.permutation(units) % size, size)
    counts = random.multinomial(size, np.full(size, 1 / size), _RESAMPLES)
    return np.column_stack([counts, np.ones(_RESAMPLES)]), blocks


def _resamples(units: np.ndarray) -> list[_Resamples]:
    """For each column that has any units. A unit is drawn alike in both."""
    distinct = np.unique(units[units != FIXED])
    if not len(distinct):
        return []
    counts, blocks = _draws(len(distinct))
    places = np.where(units == FIXED, len(distinct), np.searchsorted(distinct, units))
    return [_Resamples(counts, blocks[column]) for column in places.T if column.min() < len(distinct)]


# How far each resample's score lies from that of the rows as they are.
_Deviations = Callable[[_Resamples], np.ndarray]


class Bootstrap:
    """One fixed set of resamples, so that differences between predictions are paired.

    `units` holds each row's group, or two units for each row. Rows that share one are not independent.
    """

    def __init__(self, metric: Metric, truth: Truth, units: np.ndarray) -> None:
        self.metric, self.truth, self._units = metric, truth, units.reshape(len(units), units.size // (len(units) or 1))
        self._known: dict[int, dict[int, np.ndarray]] = defaultdict(dict)  # by predictions and resamples

    @cached_property
    def _plans(self) -> list[list[_Resamples]]:
        """Of the units, of the rows that have two, and of all rows."""
        rows = np.arange(len(self._units))[:, None]
        twice = np.where((self._units != FIXED).sum(1, keepdims=True) > 1, rows, FIXED)
        return [_resamples(units) for units in (self._units, twice, rows)]

    def _deviations(self, metric: Metric, scores: np.ndarray, decided: np.ndarray | None) -> _Deviations:
        truth, submitted = self.truth, metric.submitted(self.truth.target, scores, decided)
        if not (terms := metric.formula):
            whole, known = metric.of_submitted(truth, submitted), self._known[hash((metric.name, submitted.tobytes()))]

            def by_function(resamples: _Resamples) -> np.ndarray:
                if (key := hash(resamples.block.tobytes())) not in known:
                    counts = resamples.counts[:_SLOW_RESAMPLES].astype(np.int64)
                    taken = (np.repeat(np.arange(len(scores)), count[resamples.block]) for count in counts)
                    known[key] = np.array([metric.tried(truth.take(rows), submitted[rows]) for rows in taken]) - whole
                return known[key]

            return by_function
        weights = np.ones(len(scores)) if truth.weights is None else truth.weights
        columns = [weights, *(terms.of_rows(truth, submitted).T * weights)]

        def by_terms(resamples: _Resamples) -> np.ndarray:
            size = resamples.counts.shape[1]
            blocks = np.column_stack([np.bincount(resamples.block, column, size) for column in columns])
            sums = np.vstack([resamples.counts @ blocks, blocks.sum(0)])
            values = terms.of_means(sums[:, 1:] / np.where(sums[:, :1] > 0, sums[:, :1], np.nan))
            return values[:-1] - values[-1]

        return by_terms

    def _errors(self, deviations: _Deviations) -> np.ndarray:
        """Deviations that spread as a new sample's would.

        A row with two units is counted by both, so its own variance is taken off once (Cameron, Gelbach and Miller
        2011). The spread is never under that of independent rows. What the units add to it is known only as well as
        their number allows, so it is widened as by Student's t, with Satterthwaite's degrees of freedom.
        """
        from scipy.special import stdtrit

        sums = (np.atleast_1d(sum(map(deviations, plan))) for plan in self._plans)
        of_units, twice, of_rows = (values[np.isfinite(values)] for values in sums)
        if not (len(of_units) and len(twice) and len(of_rows)):
            return np.zeros(1)
        if (added := of_units.var() - twice.var() - of_rows.var()) <= 0:
            return of_rows
        sizes = np.bincount(self._units[self._units != FIXED])
        count = max(2, sizes.sum() ** 2 / np.square(sizes).sum())
        variance = (added + of_rows.var()) * count / (count - 1)
        widening = stdtrit((count - 1) * (1 + of_rows.var() / added) ** 2, 0.975) / 1.96
        return of_units * widening * (variance / of_units.var()) ** 0.5

    def _interval(self, metric: Metric, value: float, scores: np.ndarray, decided: np.ndarray | None) -> list[float]:
        ends = value + np.quantile(self._errors(self._deviations(metric, scores, decided)), [0.025, 0.975])
        return (ends if metric.fraction_from is None else ends.clip(metric.fraction_from, 1)).tolist()

    def describe(self, scores: np.ndarray, decided: np.ndarray | None = None) -> dict[str, Any]:
        """The metric and the usual others, with their 95% intervals."""
        metrics = usual_metrics(self.truth.target, self.metric)
        values = scores_by(metrics, self.truth, scores, decided)
        return values | {
            f"{metric}_interval": self._interval(metric, value, scores, decided)
            for metric in metrics
            if (value := values[metric.name]) is not None and metric not in (PRECISION, RECALL)
        }

    def difference(
        self, first: np.ndarray, second: np.ndarray, decided: tuple[np.ndarray, np.ndarray] | None = None
    ) -> tuple[float, float]:
        """The metric of the `first` scores minus that of the `second`, and the paired standard error."""
        sides = list(zip((first, second), decided or (None, None), strict=True))
        values = [self.metric.score(self.truth, *side) for side in sides]
        one, other = (self._deviations(self.metric, *side) for side in sides)
        return values[0] - values[1], float(self._errors(lambda resamples: one(resamples) - other(resamples)).std())


def format_interval(metrics: dict[str, Any], metric: Metric | str) -> str:
    interval = metrics.get(f"{metric}_interval")
    return f"{interval[0]:.4f}-{interval[1]:.4f}" if interval else "-"


def describe_difference(first: str, second: str, gap: float, error: float) -> str:
    verdict = "more than noise" if abs(gap) > 1.96 * error else "within noise"
    return f"{first} minus {second}: {gap:+.4f} (paired standard error {error:.4f}), {verdict}"
