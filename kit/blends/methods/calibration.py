"""Turning a blend's scores into predictions that hold on the test set, whose share of positives may differ."""

from dataclasses import dataclass, replace

import numpy as np

from kit.blends.methods.scales import Scale, scale_of
from kit.core.metrics import logit
from kit.core.task import Binary

_BINARY = scale_of(Binary())
_RATES = np.concatenate([np.geomspace(1e-4, 0.01, 40, endpoint=False), np.arange(10, 501) / 1000])
_MOST_ROWS = 50_000
_PULL = 2.0


@dataclass(frozen=True)
class Calibration:
    """A line on the target's scale, with an intercept for each class. No probability is within `margin` of 0 or 1."""

    slope: float = 1.0
    intercept: float | list[float] = 0.0
    margin: float = 1e-3

    @classmethod
    def fit(cls, labels: np.ndarray, predictions: np.ndarray, scale: Scale = _BINARY) -> "Calibration":
        """Platt's method, with a pull towards leaving the predictions as they are, which many rows overcome."""
        from scipy.optimize import minimize

        scores, truth, unchanged = scale.scores(predictions), scale.truth(labels), np.eye(1 + scale.target.outputs)[0]

        def loss_and_gradient(line: np.ndarray) -> tuple[float, np.ndarray]:
            fitted, moved = line[0] * scores + line[1:], line - unchanged
            errors = scale.expected(fitted) - truth
            gradient = np.append((errors * scores).sum(), errors.sum(0)) + _PULL * moved
            return (scale.loss(fitted, truth) + _PULL * moved @ moved / 2) / len(labels), gradient / len(labels)

        line = minimize(loss_and_gradient, unchanged, jac=True).x
        return cls(float(line[0]), line[1:].squeeze().tolist(), min(0.01, 1 / len(labels)))

    def shifted(self, old_rate: float, new_rate: float) -> "Calibration":
        """Bayes' rule, for pairs that look the same within each label."""
        return replace(self, intercept=(self.intercept + np.diff(logit(np.array([old_rate, new_rate])))[0]).tolist())

    def apply(self, predictions: np.ndarray, scale: Scale = _BINARY) -> np.ndarray:
        return scale.predictions(self.slope * scale.scores(predictions) + np.array(self.intercept), self.margin)


def rate_weights(labels: np.ndarray, rate: float | None) -> np.ndarray | None:
    """Row weights under which `rate` of these labels are positive."""
    if rate is None or len(np.unique(labels)) < 2:
        return None
    return np.where(labels == 1, rate / labels.mean(), (1 - rate) / (1 - labels.mean()))


@dataclass(frozen=True)
class RateEstimate:
    """The test set's share of positives, with its 95% interval."""

    rate: float
    low: float
    high: float


def estimate_rate(labels: np.ndarray, held_out: np.ndarray, test: np.ndarray) -> RateEstimate:
    """The most likely share, given what each label's held-out scores look like (as Saerens et al. 2002).

    The interval also allows for the limited number of labelled pairs.
    """
    prior, rates = labels.mean(), np.concatenate([_RATES, 1 - _RATES[-2::-1]])
    probabilities = Calibration.fit(labels, held_out).apply(np.random.default_rng(0).permutation(test)[:_MOST_ROWS])
    if_positive, if_negative = probabilities / prior, (1 - probabilities) / (1 - prior)
    likelihoods = np.array([np.log(rate * if_positive + (1 - rate) * if_negative).sum() for rate in rates])
    likely = rates[likelihoods >= likelihoods.max() - 1.96**2 / 2 * (1 + len(probabilities) / len(labels))]
    return RateEstimate(*(round(float(rate), 4) for rate in (rates[likelihoods.argmax()], likely[0], likely[-1])))
