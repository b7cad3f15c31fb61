"""The metrics of grades."""

from collections.abc import Callable
from math import nan

import numpy as np

from kit.core.metrics.metric import Metric, Terms, Truth, from_sklearn, share, share_below
from kit.core.task import Binary, Graded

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


def _kappa(labels: np.ndarray, decided: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """scikit-learn measures a miss in places, so it is told of the grades between that nobody gave."""
    from sklearn.metrics import cohen_kappa_score

    both = np.stack([labels, decided]).astype(np.int64)
    places = (both - both.min()) // np.gcd.reduce(both - both.min(), axis=None)
    return cohen_kappa_score(*places, labels=range(places.max() + 1), weights="quadratic", sample_weight=sample_weight)


def _kappa_terms(truth: Truth, decided: np.ndarray) -> np.ndarray:
    return np.column_stack([truth.labels, decided, truth.labels**2 + decided**2, truth.labels * decided])


def _kappa_of_means(means: np.ndarray) -> np.ndarray:
    x, y, squares, xy = means.T
    return share(2 * (xy - x * y), squares - 2 * x * y)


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
MAE = Metric(
    "mae",
    from_sklearn("mean_absolute_error"),
    _GRADES,
    higher_is_better=False,
    needs="scores",
    terms=Terms(lambda truth, grades: np.abs(truth.labels - grades)[:, None]),
    rewards_calibration=True,
)
KAPPA = Metric(
    "kappa",
    _kappa,
    (Binary.kind, Graded.kind),
    needs="labels",
    terms=Terms(_kappa_terms, _kappa_of_means),
    fraction_from=-1,
    needs_both_labels=True,
    treats_labels_alike=True,
)
METRICS = (PEARSON, SPEARMAN, RMSE, MAE, KAPPA)
