"""Scores of out-of-fold predictions. A pair that no run held out has NaN, and is not scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kit.core.metrics import scores_by
from kit.members.member import Member
from kit.workspace.prepared import Prepared


def is_known(predictions: np.ndarray) -> np.ndarray:
    """For each pair, whether it has a prediction."""
    return np.isfinite(predictions if predictions.ndim == 1 else predictions[:, 0])


def decided_by_member(prepared: Prepared, out_of_fold: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The most likely labels of new pairs. Whole grades come from the cut points that suit the held-out pairs."""
    known = is_known(out_of_fold)
    decision = prepared.metric.fit_cuts(prepared.truth.take(known), out_of_fold[known])
    return replace(decision, threshold=0.5).decide(prepared.task.target, scores)


def held_out_scores(prepared: Prepared, probabilities: np.ndarray) -> dict[str, float | None]:
    return HeldOut.of(prepared, probabilities).scores(prepared)


@dataclass(frozen=True)
class HeldOut:
    """For each training pair, what was predicted (`probabilities`, or grades) and the label decided from that."""

    probabilities: np.ndarray
    predictions: np.ndarray

    @classmethod
    def of(cls, prepared: Prepared, probabilities: np.ndarray) -> "HeldOut":
        """Each fold gets the cuts that are best for the other folds."""
        decided: np.ndarray = np.empty(len(probabilities), prepared.task.target.label_type)
        for fold in prepared.fold_numbers:
            rows, others = prepared.rows_in(fold), is_known(probabilities) & (prepared.folds != fold)
            decision = prepared.metric.fit_cuts(prepared.truth.take(others), probabilities[others])
            decided[rows] = decision.decide(prepared.task.target, probabilities[rows])
        return cls(probabilities, decided)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(is_known(self.probabilities))

    def scores(self, prepared: Prepared) -> dict[str, float | None]:
        """The shown metrics, pooled over the folds."""
        scored = self.probabilities[self.rows], self.predictions[self.rows]
        return scores_by(prepared.shown_metrics, prepared.truth.take(self.rows), *scored)

    def described(self, prepared: Prepared) -> dict[str, Any]:
        """Every metric, with its interval."""
        return prepared.bootstrap(self.rows).describe(self.probabilities[self.rows], self.predictions[self.rows])


@dataclass(frozen=True)
class SeedNoise:
    """The variance of a member's score that comes from its choice of seeds. One seed leaves it unknown."""

    seeds: int
    variance: float

    @classmethod
    def of(cls, prepared: Prepared, member: Member, rows: np.ndarray) -> "SeedNoise":
        by_seed = [HeldOut.of(prepared, seed.out_of_fold) for seed in member.counted_seeds]
        scores = [
            prepared.metric.score(prepared.truth.take(rows), seed.probabilities[rows], seed.predictions[rows])
            for seed in by_seed
            if is_known(seed.probabilities[rows]).all()
        ]
        return cls(len(scores), float(np.var(scores, ddof=1)) / len(scores) if len(scores) > 1 else np.nan)


def is_beyond_noise(gap: float, error: float, noises: Sequence[SeedNoise] = ()) -> bool:
    """At the 95% level. `error` is that of the choice of pairs. Few seeds widen the bound, as in Welch's t-test."""
    from scipy import stats

    variance = error**2 + sum(noise.variance for noise in noises)
    uncertainty = sum(noise.variance**2 / (noise.seeds - 1) for noise in noises)
    freedom = variance**2 / uncertainty if uncertainty else np.inf
    return bool(abs(gap) > stats.t.ppf(0.975, freedom) * variance**0.5)
