"""Logistic regression for every kind of target, kept as plain arrays."""

import warnings
from typing import Any

import numpy as np

from kit.core.metrics import sigmoid
from kit.core.task import Target


def dpad_features(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Mawdoo3's "dot product and absolute distance". In spite of the name, the product is element-wise."""
    return np.hstack([np.abs(first - second), first * second])


def fit_logistic(regression: Any, features: Any, labels: np.ndarray, target: Target) -> dict[str, np.ndarray]:
    """Fits scikit-learn's binary `regression` to a label or a grade, or to each class against the rest."""
    shares = target.scaled(target.as_predictions(labels))
    weights, biases = zip(*(_fit_share(regression, features, share) for share in np.atleast_2d(shares.T)), strict=True)
    return {"weights": np.stack(weights, -1).reshape(target.shape(features.shape[1])), "bias": np.array(biases)}


def _fit_share(regression: Any, features: Any, shares: np.ndarray) -> tuple[np.ndarray, float]:
    from sklearn.exceptions import ConvergenceWarning

    is_one, is_zero = shares >= 1, shares <= 0
    if is_one.all() or is_zero.all():  # A rare class may be missing from a run's training folds.
        return np.zeros(features.shape[1]), np.log((shares.sum() + 0.5) / ((1 - shares).sum() + 0.5))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if (is_one | is_zero).all():
            regression.fit(features, is_one)
        else:
            # A grade of 0.7 counts as 0.7 of a positive and 0.3 of a negative.
            rows = np.concatenate([np.flatnonzero(~is_zero), np.flatnonzero(~is_one)])
            weights = np.concatenate([shares[~is_zero], 1 - shares[~is_one]])
            regression.fit(features[rows], np.arange(len(rows)) < (~is_zero).sum(), weights)
    return regression.coef_[0].astype(np.float64), regression.intercept_[0]


def fit_regression(
    features: np.ndarray,
    labels: np.ndarray,
    target: Target,
    inverse_penalty: float,
    emphasis: np.ndarray | float = 1.0,
    *,
    balanced: bool = False,
) -> dict[str, np.ndarray]:
    """Scales `features` in place to a spread of `emphasis`, and returns weights for features as they came."""
    from sklearn.linear_model import LogisticRegression

    mean, spread = features.mean(0), features.std(0)
    spread = (spread + 0.05 * spread.mean() + 1e-12) / emphasis
    features -= mean
    features /= spread
    class_weight = "balanced" if balanced else None
    regression = LogisticRegression(C=inverse_penalty, class_weight=class_weight, max_iter=100, tol=1e-3)
    learned = fit_logistic(regression, features, labels, target)
    weights = np.ascontiguousarray((learned["weights"].T / spread).T)
    return {"weights": weights, "bias": learned["bias"] - weights.T @ mean}


def apply_regression(learned: dict[str, np.ndarray], features: Any, target: Target) -> np.ndarray:
    logits = features @ learned["weights"] + learned["bias"]
    return target.unscaled(sigmoid(logits)) if target.outputs == 1 else target.link(-np.logaddexp(0, -logits))
