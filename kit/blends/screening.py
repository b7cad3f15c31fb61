"""Whether a member can be trusted, if the kit does not know which labels its model has seen.

A blend applies to the test predictions what it learnt from the out-of-fold ones, so both must behave alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kit.blends.methods.scales import scale_of
from kit.core.metrics import auc, one_against_rest
from kit.core.task import Target
from kit.data.folds.links import FEWEST_TEST_PAIRS
from kit.data.text.steps import word_text_for
from kit.features.sets import FeatureSets
from kit.members.member import SeedRuns
from kit.models.pretrained.encoders import ENCODERS
from kit.workspace.prepared import Prepared
from kit.workspace.runs import EXTERNAL

# Out of fold, and on the test pairs.
Parts = tuple[np.ndarray, np.ndarray]

_MOST_ROWS = 4000
_STANDARD_ERRORS = 2.5
_LEAST_RATIO_OF_SPANS = 0.75
_MOST_GAP_IN_SURENESS = 0.12
# As a share of the reference's squared error. Sound members on NSURL and STS-B lose less than 0.2.
_MOST_LOST_LEAD = 0.3
# In the reference's standard deviations.
_MOST_SHIFT = 0.15
_LEAST_ERROR = 0.01


def is_unproven(seed: SeedRuns) -> bool:
    """Whether its model may have seen the held-out labels, as may a checkpoint that others have trained on pairs."""
    named = str(seed.any_run.recipe["settings"].get("checkpoint", "auto")).split(",")
    known = {"auto", *(one.checkpoint for one in ENCODERS if one.use != "cross")}
    return seed.model == EXTERNAL or not known.issuperset(map(str.strip, named))


@dataclass(frozen=True)
class Screen:
    """Judges unproven seeds against the best of the other `seeds`, or else against string similarities."""

    prepared: Prepared
    seeds: Sequence[SeedRuns]

    def fault(self, seed: SeedRuns) -> str | None:
        """Why the seed's out-of-fold score says nothing of its test predictions."""
        if not is_unproven(seed) or seed.missing:
            return None
        is_added = seed.model == EXTERNAL  # Otherwise the kit has made both files alike.
        if is_added and (seen := differing_scales(seed.out_of_fold, seed.test, self.prepared.task.target)):
            return f"The scales of {seed}'s two files differ: its predictions {seen}."
        if self._reference is None:
            return None
        beside, own = self._trusted or "the texts' similarity", self._sampled(seed)
        if is_added and (found := lost_correlation(own, self._reference)):
            return (
                f"The test predictions of {seed} may be shuffled or inverted: their correlation with {beside} is "
                f"{found[1]:.2f}, against {found[0]:.2f} out of fold."
            )
        if np.ptp(self._labels) and self._has_false_lead(own, self._reference):
            cause = "may not be out of fold" if is_added else "may come from a checkpoint that has learnt these pairs"
            return (
                f"The predictions of {seed} {cause}: they are ahead of {beside} on the training pairs, "
                "and its test predictions do not bear that out."
            )
        return None

    def _has_false_lead(self, own: Parts, reference: Parts) -> bool:
        """A few test pairs bear nothing out. Then only a flawless member is doubted, far ahead of a trained one."""
        known = self._labels, self.prepared.task.target
        if len(own[1]) >= FEWEST_TEST_PAIRS:
            return has_false_lead(own, reference, *known)
        return bool(self._trusted) and _auc(own[0], *known) == 1 and _auc(reference[0], *known) < 0.9

    @cached_property
    def _trusted(self) -> SeedRuns | None:
        target, labels = self.prepared.task.target, self.prepared.train.labels
        trained = [seed for seed in self.seeds if not (is_unproven(seed) or seed.missing or seed.collapsed)]
        return max(trained, key=lambda seed: _auc(seed.out_of_fold, labels, target), default=None)

    @cached_property
    def _rows(self) -> Parts:
        random, sizes = np.random.default_rng(0), (len(self.prepared.train), len(self.prepared.test))
        return random.permutation(sizes[0])[:_MOST_ROWS], random.permutation(sizes[1])[:_MOST_ROWS]

    @property
    def _labels(self) -> np.ndarray:
        return self.prepared.train.labels[self._rows[0]]

    def _sampled(self, seed: SeedRuns) -> Parts:
        return seed.out_of_fold[self._rows[0]], seed.test[self._rows[1]]

    @cached_property
    def _reference(self) -> Parts | None:
        if self._trusted:
            return self._sampled(self._trusted)
        train, scale = self.prepared.train.take(self._rows[0].tolist()), scale_of(self.prepared.task.target)
        pairs = train + self.prepared.test.take(self._rows[1].tolist())
        rows = np.arange(len(pairs))
        features = FeatureSets(pairs, len(train), word_text_for(train.first)).of(["similarities", "sides"], rows)
        predictions = np.empty(scale.target.shape(len(pairs)))
        for half in (0, 1):
            seen, unseen = rows[half : len(train) : 2], rows[1 - half :: 2]
            if len(np.unique(train.labels[seen])) < 2:
                return None
            slopes, intercept = scale.regression(features[seen].astype(float), train.labels[seen])
            predictions[unseen] = scale.predictions(features[unseen] @ slopes + intercept)
        return predictions[: len(train)], predictions[len(train) :]


def _auc(predictions: np.ndarray, labels: np.ndarray, target: Target) -> float:
    return float(np.mean([auc(*side) for side in one_against_rest(target, labels, predictions)]))


def _by_row(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1).mean(1)


def _exceeds(values: np.ndarray, others: np.ndarray, margin: float) -> bool:
    """Whether the first mean is the larger by more than `margin`, and by more than chance."""
    standard_error = np.sqrt(values.var() / len(values) + others.var() / len(others))
    return bool(values.mean() - others.mean() > max(margin, _STANDARD_ERRORS * standard_error))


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
    return bool(chance_of_lying_so_close < 0.01 or farthest > 0.3 * (high - low))


def differing_scales(out_of_fold: np.ndarray, test: np.ndarray, target: Target) -> str | None:
    """What shows that one file is rescaled, ranked or constant."""
    held, tested = out_of_fold.ravel(), test.ravel()
    # A model that learnt little may have a few far predictions in one file alone.
    is_wider = np.ptp(held) < _LEAST_RATIO_OF_SPANS * np.ptp(np.quantile(tested, [0.01, 0.99]))
    if is_wider or _is_narrower(tested, held):
        spans = [f"from {part.min():.3g} to {part.max():.3g}" for part in (held, tested)]
        return f"run {spans[0]} out of fold, but {spans[1]} on the test pairs"
    away = [_by_row(np.abs(target.scaled(part) - 0.5)) for part in (out_of_fold, test)]
    surer, less_sure = sorted(away, key=np.mean, reverse=True)
    if len(test) >= FEWEST_TEST_PAIRS and _exceeds(surer, less_sure, _MOST_GAP_IN_SURENESS):
        return (
            f"lie on average {away[0].mean():.0%} of the range from its middle out of fold, "
            f"but {away[1].mean():.0%} on the test pairs"
        )
    return None


def lost_correlation(own: Parts, reference: Parts) -> tuple[float, float] | None:
    """The two correlations with the reference, if the second is under half the first. A weak reference shows this."""

    def standard(values: np.ndarray) -> np.ndarray:
        return (values - values.mean(0)) / values.std(0).clip(min=1e-9)

    held, tested = (_by_row(standard(one) * standard(other)) for one, other in zip(own, reference, strict=True))
    is_lost = len(tested) >= FEWEST_TEST_PAIRS and held.mean() > 0 and _exceeds(held, tested, held.mean() / 2)
    return (held.mean(), tested.mean()) if is_lost else None


def has_false_lead(own: Parts, reference: Parts, labels: np.ndarray, target: Target) -> bool:
    """A member's lead is the variance that it adds to a regression on the reference.

    One that has seen the training labels adds less on the test pairs, or only by working against the reference.
    If it knows them nearly by heart, it also comes nearer to the reference there, by more than its whole error.
    Averaging a sound member's folds cannot take away so much.
    """
    truth = target.scaled(target.as_predictions(labels))

    def regressed(*members: Parts) -> Parts:
        held, tested = (np.column_stack([*part, np.ones(len(part[0]))]) for part in zip(*members, strict=True))
        slopes = np.linalg.lstsq(held, truth, rcond=1e-4)[0]
        return held @ slopes, tested @ slopes

    both, alone = regressed(own, reference), regressed(reference)
    # Another mix of labels changes the lead too, so that is not judged.
    chance = _STANDARD_ERRORS / len(own[1]) ** 0.5
    if (np.abs(alone[1].mean(0) - alone[0].mean(0)) > max(_MOST_SHIFT, chance) * alone[0].std(0)).any():
        return False
    centred = [(one - one.mean(0), other - other.mean(0)) for one, other in zip(both, alone, strict=True)]
    held, tested = (_by_row(one**2 - other**2 - 2 * other * (other - one)) for one, other in centred)
    error = max(np.square(alone[0] - truth).mean(), _LEAST_ERROR)
    apart, apart_in_test = (_by_row(np.square(one - other)) for one, other in centred)
    own_error = float(np.square(both[0] - truth).mean())
    return _exceeds(held, tested, _MOST_LOST_LEAD * error) or _exceeds(apart, apart_in_test, own_error)
