"""Metrics of how each query's candidates are ranked. `NAME@K` counts only the first K.

Candidates with equal scores may come in any order, so each metric is its mean over those orders (McSherry and Najork
2008). The order of the rows never counts.
"""

from collections.abc import Callable
from math import inf

import numpy as np

from kit.core.metrics.metric import Metric, Truth, terms_by_group
from kit.core.task import Binary, Graded


class Ranking:
    """The rows by query, best first. Each array has an entry for each place."""

    def __init__(self, truth: Truth, scores: np.ndarray) -> None:
        self.order = np.lexsort((truth.labels, -scores, truth.queries))
        self.query, self.gain = truth.queries[self.order], truth.labels[self.order].clip(min=0)
        starts = np.diff(self.query, prepend=-1) != 0
        self.tie = np.cumsum(starts | (np.diff(scores[self.order], prepend=np.nan) != 0)) - 1
        self.rank, self.rank_in_tie = (np.arange(len(scores)) + 1 - _first(of) for of in (self.query, self.tie))
        self.tied, self.gain_in_tie = (np.bincount(self.tie, of)[self.tie] for of in (None, self.gain))
        before = np.cumsum(self.gain) - self.gain
        self.gain_above_tie = before[_first(self.tie)] - before[_first(self.query)]
        self.ideal_gain = self.gain[np.lexsort((-self.gain, self.query))]

    def total(self, values: np.ndarray, top: float = inf) -> np.ndarray:
        """For each query, the sum over its first places."""
        return np.bincount(self.query, values * (self.rank <= top))


def _first(ascending: np.ndarray) -> np.ndarray:
    return np.searchsorted(ascending, ascending)


def _where_answered(values: np.ndarray, divisors: np.ndarray) -> np.ndarray:
    return values / np.where(divisors > 0, divisors, np.nan)


def _average_precision(ranking: Ranking, top: float) -> np.ndarray:
    right, tied = ranking.gain_in_tie, ranking.tied
    found = ranking.gain_above_tie + 1 + (ranking.rank_in_tie - 1) * (right - 1) / np.maximum(tied - 1, 1)
    precisions = ranking.total(right / tied * found / ranking.rank, top)
    return _where_answered(precisions, np.minimum(ranking.total(ranking.gain), top))


def _reciprocal_rank(ranking: Ranking, top: float) -> np.ndarray:
    from scipy.special import gammaln

    def log_choices(of: np.ndarray, taken: np.ndarray) -> np.ndarray:
        return gammaln(of + 1) - gammaln(taken + 1) - gammaln(of - taken + 1)

    right, below = ranking.gain_in_tie, ranking.tied - ranking.rank_in_tie
    can = (ranking.gain_above_tie == 0) & (right > 0) & (below >= right - 1)
    is_first = np.zeros(len(can))
    is_first[can] = np.exp(log_choices(below[can], right[can] - 1) - log_choices(ranking.tied[can], right[can]))
    return _where_answered(ranking.total(is_first / ranking.rank, top), ranking.total(ranking.gain) > 0)


def _ndcg(ranking: Ranking, top: float) -> np.ndarray:
    """As scikit-learn's `ndcg_score`, which takes only queries of one size: one without any gain scores 0."""
    discount = np.log2(ranking.rank + 1)
    gained = ranking.total(ranking.gain_in_tie / ranking.tied / discount, top)
    return np.nan_to_num(_where_answered(gained, ranking.total(ranking.ideal_gain / discount, top)))


def _family(name: str, by_query: Callable[[Ranking, float], np.ndarray], *kinds: str, top: float = inf) -> Metric:
    return Metric(
        name if top == inf else f"{name}@{top}",
        None,
        kinds,
        needs="scores",
        per_group=True,
        terms=terms_by_group(lambda truth, scores: by_query(Ranking(truth, scores), top)),
        fraction_from=0,
        at=(lambda first: _family(name, by_query, *kinds, top=first)) if top == inf else None,
    )


METRICS = (
    _family("map", _average_precision, Binary.kind),
    _family("mrr", _reciprocal_rank, Binary.kind),
    _family("ndcg", _ndcg, Binary.kind, Graded.kind),
)
