"""The metrics of grades."""

from collections.abc import Callable
from math import nan

import numpy as np

from kit.core.metrics.metric import Metric, Terms, Truth, from_sklearn, share, share_below
from kit.core.task import Graded

_GRADES = (Graded.kind,)


def _moments(*sides: np.ndarray) -> np.ndarray:
    x, y = ((values - values.mean()) / (np.ptp(values) or nan) for values in sides)
    return np.column_stack([x, y, x * x, y * y, x * y])


def _moments_of_ranks(truth: Truth, grades: np.ndarray) -> np.ndarray:
    """A resample keeps the ranks of the whole set."""
    return _moments(share_below(truth.labels, truth.labels), share_below(grades, grades))


def _correlation(name: str, moments: Callable[[Truth, np.ndarray], np.ndarray]) -> Metric:
    def of_means(means: np.ndarray) -> np.ndarray:
        x, y, xx, yy, xy = means.T
        return share(xy - x * y, np.sqrt(np.maximum((xx - x * x) * (yy - y * y), 0))).clip(-1, 1)

    terms = Terms(moments, of_means)
    return Metric(name, None, _GRADES, needs="scores", terms=terms, fraction_from=-1, needs_both_labels=True)


PEARSON = _correlation("pearson", lambda truth, grades: _moments(truth.labels, grades))
SPEARMAN = _correlation("spearman", _moments_of_ranks)
RMSE = Metric(
    "rmse",
    from_sklearn("root_mean_squared_error"),
    _GRADES,
    higher_is_better=False,
    needs="scores",
    terms=Terms(lambda truth, grades: np.square(truth.labels - grades)[:, None], lambda means: np.sqrt(means[..., 0])),
    rewards_calibration=True,
)
METRICS = (PEARSON, SPEARMAN, RMSE)
