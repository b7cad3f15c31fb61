"""Whether predictions behave on the test pairs as they do out of fold. All values here run from 0 to 1."""

import numpy as np

from kit.core.task import Target

# Out of fold, and on the test pairs.
Parts = tuple[np.ndarray, np.ndarray]

_LEAST_RATIO_OF_SPANS = 0.75
_LEAST_CHANCE = 0.01
# From the nearest out-of-fold prediction, as a share of their span.
_MOST_DISTANCE = 0.2
_MOST_GAP_IN_SURENESS = 0.12
# On NSURL, sound members reach ratios of distances up to 1.23, and those predicted in sample start at 1.47.
_USUAL_RATIO, _MOST_RATIO = 1.15, 1.35
# As a share of the reference's variance. Two near copies may differ by any ratio without harm.
_HARMLESS_DISTANCE = 0.04
# As shares of the reference's squared error. Beside `lexical` on NSURL, sound members lose 0.16 and pull 0.07 at most.
_LEAST_LEAD, _MOST_LOST_LEAD, _MOST_PULL = 0.2, 0.4, 0.15
_HARMLESS_ERROR = 0.01
_KEPT_SHARE = 0.9
# On NSURL, sound members differ on the test pairs by at least 1.1 times what they mend.
_LEAST_SHARE_MENDED = 1 / 3
_STANDARD_ERRORS = 2.5
# In the reference's standard deviations.
_MOST_SHIFT = 0.15
_LEAST_CORRELATION = 0.15
_FEWEST_ROWS = 50
# Predictions with fewer different values do not show how sure the model is.
_FEWEST_VALUES = 10
_PERMUTATIONS, _MOST_BY_CHANCE = 1000, 2


def _is_narrower(values: np.ndarray, others: np.ndarray) -> bool:
    """Whether `values` span less than `others`, and are not just a few of their like that happen to lie close."""
    count, edge = len(values), 1 / (len(values) + 1)
    # Where the extremes of so many of the others would lie.
    low, high = np.quantile(others, [edge, 1 - edge])
    if np.ptp(values) >= _LEAST_RATIO_OF_SPANS * (high - low):
        return False
    share = (np.sum((others >= values.min()) & (others <= values.max())) + 1) / (len(others) + 1)
    chance_of_lying_so_close = count * share ** (count - 1) - (count - 1) * share**count
    farthest = max(np.abs(others - end).min() for end in (values.min(), values.max()))
    return bool(chance_of_lying_so_close < _LEAST_CHANCE or farthest > _MOST_DISTANCE * (high - low))


def differing_scales(out_of_fold: np.ndarray, test: np.ndarray, target: Target) -> str | None:
    """What shows that one file is rescaled, ranked or constant."""
    chance_of_a_row = (1 / len(test) + 1 / len(out_of_fold)) ** 0.5
    held, tested = out_of_fold.ravel(), test.ravel()
    # A model that learnt little may have a few far predictions in one file alone.
    is_wider = np.ptp(held) < _LEAST_RATIO_OF_SPANS * np.ptp(np.quantile(tested, [0.01, 0.99]))
    if is_wider or _is_narrower(tested, held):
        spans = ["from {:.3g} to {:.3g}".format(*target.unscaled(np.quantile(part, [0, 1]))) for part in (held, tested)]
        return f"run {spans[0]} out of fold, but {spans[1]} on the test pairs"
    away = [np.abs(part - 0.5) for part in (held, tested)]
    if abs(away[0].mean() - away[1].mean()) > max(_MOST_GAP_IN_SURENESS, 4 * away[0].std() * chance_of_a_row):
        return (
            f"lie on average {away[0].mean():.0%} of the range from its middle out of fold, "
            f"but {away[1].mean():.0%} on the test pairs"
        )
    return None


def _is_clearly_larger(values: np.ndarray, others: np.ndarray) -> bool:
    """A permutation test of the two means, which holds for a test file of any size."""
    random, pooled = np.random.default_rng(0), np.concatenate([values, others])
    means = [random.choice(pooled, len(values), replace=False).mean() for _ in range(_PERMUTATIONS)]
    return bool(np.sum(np.array(means) >= values.mean() - 1e-12) <= _MOST_BY_CHANCE)


def _by_row(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1).mean(1)


def _distances(own: Parts, reference: Parts) -> list[np.ndarray]:
    return [_by_row(np.square(one - other)) for one, other in zip(own, reference, strict=True)]


def grown_distance(own: Parts, reference: Parts) -> float | None:
    """The mean squared distance from the reference on the test pairs over that out of fold, if it is too large."""
    held, tested = _distances(own, reference)
    least = max(_MOST_RATIO * held.mean(), held.mean() + _HARMLESS_DISTANCE * reference[0].var(0).mean())
    if tested.mean() > least and _is_clearly_larger(tested, _USUAL_RATIO * held):
        return float(tested.mean() / max(held.mean(), 1e-4))
    return None


def lost_correlation(own: Parts, reference: Parts) -> tuple[float, float] | None:
    """The two correlations with the reference, if the second is under half the first. A weak reference shows this."""

    def standard(values: np.ndarray) -> np.ndarray:
        return (values - values.mean(0)) / values.std(0).clip(min=1e-9)

    held, tested = (_by_row(standard(one) * standard(other)) for one, other in zip(own, reference, strict=True))
    is_lost = len(tested) >= _FEWEST_ROWS and held.mean() > max(_LEAST_CORRELATION, 2 * tested.mean())
    return (held.mean(), tested.mean()) if is_lost and _is_clearly_larger(-tested, -held) else None


def is_too_near(own: Parts, reference: Parts, truth: np.ndarray) -> bool:
    """A member that mends the reference's errors out of fold must differ from it by as much on the test pairs."""
    errors = truth - reference[0]
    mended = max(np.sum((own[0] - reference[0]) * errors), 0) / max(np.sum(errors**2), 1e-9) * errors
    least = _LEAST_SHARE_MENDED * _by_row(mended**2)
    return len(own[1]) >= _FEWEST_ROWS and _exceeds(least, _distances(own, reference)[1], 1e-6)


def loses_its_lead(both: Parts, alone: Parts, truth: np.ndarray) -> bool:
    """`both` is a regression on the member and the reference, and `alone` one on the reference.

    A member's lead is the variance that it adds. One that has only seen the training labels loses much of that on
    the test pairs, or pulls the reference towards its mean. So would another mix of labels, which is not judged.
    """
    error = max(np.square(alone[0] - truth).mean(), _HARMLESS_ERROR)
    is_shifted = np.abs(alone[1].mean(0) - alone[0].mean(0)) > _MOST_SHIFT * alone[0].std(0)
    centred = [(one - one.mean(0), other - other.mean(0)) for one, other in zip(both, alone, strict=True)]
    leads = [_by_row(one**2 - other**2) / error for one, other in centred]
    pulls = [_by_row(2 * other * (other - one)) / error for one, other in centred]
    has_fallen = leads[0].mean() > max(_LEAST_LEAD, leads[1].mean() / _KEPT_SHARE)
    if len(both[1]) < _FEWEST_ROWS or is_shifted.any() or not has_fallen:
        return False
    return _exceeds(leads[0], leads[1], _MOST_LOST_LEAD) or _exceeds(pulls[1], pulls[0], _MOST_PULL)


def _exceeds(values: np.ndarray, others: np.ndarray, margin: float) -> bool:
    standard_error = np.sqrt(values.var() / len(values) + others.var() / len(others))
    return bool(values.mean() - others.mean() > max(margin, _STANDARD_ERRORS * standard_error))


def is_steady(own: Parts, reference: Parts) -> bool:
    """Whether the test predictions bear out a nearly perfect score: they are as sure, and as far from the reference."""
    if len(own[1]) < _FEWEST_ROWS or len(np.unique(own[0])) < _FEWEST_VALUES:
        return False
    unsure, (held, tested) = [_by_row(part * (1 - part)) for part in own], _distances(own, reference)
    is_less_sure = _is_clearly_larger(unsure[1], _MOST_RATIO * unsure[0])
    return not (is_less_sure or _is_clearly_larger(held, _USUAL_RATIO * tested))
