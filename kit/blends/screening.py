"""Whether a member from `add` can be trusted. The kit has not seen how its two files were made.

A blend applies to the test predictions what it learnt from the out-of-fold ones, so both must behave alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kit.blends import drift
from kit.blends.drift import Parts
from kit.blends.methods.calibration import Calibration
from kit.blends.methods.scales import scale_of
from kit.core.metrics import METRICS, one_against_rest
from kit.data.text.steps import word_text_for
from kit.features.sets import FeatureSets
from kit.members.member import SeedRuns
from kit.workspace.prepared import Prepared
from kit.workspace.runs import EXTERNAL

_MOST_ROWS = 4000
# In 1 - AUC.
_NEARLY_PERFECT = 0.003
_TIMES_BETTER = 5
_LEAST_LEAD_IN_ROWS = 3
_ROWS_TO_DOUBT_PERFECTION = 500


@dataclass(frozen=True)
class Screen:
    """Judges added seeds against the best of the `seeds` that the kit trained, or else against string similarities."""

    prepared: Prepared
    seeds: Sequence[SeedRuns]

    def fault(self, seed: SeedRuns) -> str | None:
        """Why the seed's out-of-fold score says nothing of its test predictions."""
        if seed.model != EXTERNAL or seed.missing:
            return None
        return self._drift(seed) or self._too_good(seed)

    def _drift(self, seed: SeedRuns) -> str | None:
        target = self.prepared.task.target
        if seen := drift.differing_scales(target.scaled(seed.out_of_fold), target.scaled(seed.test), target):
            return f"The scales of {seed}'s two files differ: its predictions {seen}."
        if self._reference is None:
            return None
        beside, own = self._trusted or "the texts' similarity", self._sampled(seed)
        if found := drift.lost_correlation(self._scaled(own), self._reference):
            return (
                f"The test predictions of {seed} may be shuffled or inverted: their correlation with {beside} is "
                f"{found[1]:.2f}, against {found[0]:.2f} out of fold."
            )
        scale, labels = scale_of(target), self.prepared.train.labels[self._rows[0]]
        line = Calibration.fit(labels, own[0], scale)
        for values in (own, (line.apply(own[0], scale), line.apply(own[1], scale))):
            if ratio := drift.grown_distance(self._scaled(values), self._reference):
                return (
                    f"The predictions of {seed} may not be out of fold, or its test file is not made like them: "
                    f"it is {ratio:.1f} times as far from {beside} on the test pairs as on the training pairs."
                )
        if np.ptp(labels) and self._has_false_lead(own, self._reference, scale.truth(labels)):
            return (
                f"The predictions of {seed} may not be out of fold: they are ahead of {beside} on the training pairs, "
                "and its test predictions do not bear that out."
            )
        return None

    def _has_false_lead(self, own: Parts, reference: Parts, truth: np.ndarray) -> bool:
        target = self.prepared.task.target
        unscaled = target.unscaled(reference[0]), target.unscaled(reference[1])
        both, alone = self._regressed(own, unscaled), self._regressed(unscaled)
        return drift.is_too_near(self._scaled(own), reference, truth) or drift.loses_its_lead(both, alone, truth)

    def _regressed(self, *members: Parts) -> Parts:
        """From 0 to 1, by a regression of the labels on these members."""
        scale = scale_of(self.prepared.task.target)
        held, tested = (np.column_stack(list(map(scale.scores, part))) for part in zip(*members, strict=True))
        slopes, intercept = scale.regression(held, self.prepared.train.labels[self._rows[0]])
        return scale.expected(held @ slopes + intercept), scale.expected(tested @ slopes + intercept)

    def _misranked(self, seed: SeedRuns) -> float:
        """1 - AUC: the share of pairs of rows that it puts in the wrong order."""
        sides = one_against_rest(self.prepared.task.target, self.prepared.train.labels, seed.out_of_fold)
        return 1 - float(np.mean([METRICS["auc"].score(*side) for side in sides]))

    @cached_property
    def _trusted(self) -> SeedRuns | None:
        trained = [seed for seed in self.seeds if seed.model != EXTERNAL and not seed.missing]
        return min(trained, key=self._misranked, default=None)

    def _too_good(self, seed: SeedRuns) -> str | None:
        """The kit's own models never see their held-out fold, so they show what can be reached."""
        rows, misranked = len(self.prepared.train), self._misranked(seed)
        if misranked > _NEARLY_PERFECT:
            return None
        is_far_ahead, beside = rows >= _ROWS_TO_DOUBT_PERFECTION, ""
        if self._trusted:
            reached = self._misranked(self._trusted)
            is_far_ahead = reached > max(_TIMES_BETTER * misranked, _NEARLY_PERFECT, _LEAST_LEAD_IN_ROWS / rows)
            beside = f", where {self._trusted} has {1 - reached:.4f}"
        if not is_far_ahead or (
            self._reference and drift.is_steady(self._scaled(self._sampled(seed)), self._reference)
        ):
            return None
        return (
            f"The predictions of {seed} may not be out of fold: they are too good, with an AUC of "
            f"{1 - misranked:.4f}{beside}, and its test predictions do not bear that out."
        )

    @cached_property
    def _rows(self) -> Parts:
        random, sizes = np.random.default_rng(0), (len(self.prepared.train), len(self.prepared.test))
        return random.permutation(sizes[0])[:_MOST_ROWS], random.permutation(sizes[1])[:_MOST_ROWS]

    def _sampled(self, seed: SeedRuns) -> Parts:
        return seed.out_of_fold[self._rows[0]], seed.test[self._rows[1]]

    def _scaled(self, parts: Parts) -> Parts:
        return self.prepared.task.target.scaled(parts[0]), self.prepared.task.target.scaled(parts[1])

    @cached_property
    def _reference(self) -> Parts | None:
        if self._trusted and not self._trusted.collapsed:
            return self._scaled(self._sampled(self._trusted))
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
        return self._scaled((predictions[: len(train)], predictions[len(train) :]))
