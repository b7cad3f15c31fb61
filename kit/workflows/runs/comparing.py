"""`runs A B`: the paired difference of two members or blends, and whether chance explains it."""

from collections.abc import Sequence

import numpy as np

from kit.blends.stored_predictions import StoredPredictions
from kit.blends.weighting import familiarity_weights, weighted_bootstrap
from kit.core.bootstrap import describe_difference
from kit.core.failures import InputError
from kit.members.member import load_member
from kit.members.scores import SeedNoise, is_beyond_noise

# Fewer different decisions fail a sign test at the 95% level, even if one side gets them all right.
_FEWEST_DIFFERING = 6


def compare(stored: StoredPredictions, names: Sequence[str]) -> list[str]:
    prepared, (first, second) = stored.prepared, map(stored.held_out, names)
    if not len(shared := np.intersect1d(first.rows, second.rows)):
        raise InputError(f"{names[0]} and {names[1]} have no fold in common, so they cannot be compared")
    decided = first.predictions[shared], second.predictions[shared]
    bootstrap = prepared.bootstrap(shared)
    if all(name in stored.blends for name in names):
        rate, other_rate = (stored.blends[name].positive_rate for name in names)
        rate = rate if rate == other_rate else None
        bootstrap = weighted_bootstrap(prepared, shared, familiarity_weights(prepared), rate)
    gap, error = bootstrap.difference(first.probabilities[shared], second.probabilities[shared], decided)
    direction = "" if prepared.metric.higher_is_better else " (lower is better)"
    scope = f"{prepared.metric}{direction} on {len(shared):,} shared rows"
    difference = f"{scope}, {names[0]} minus {names[1]}: {gap:+.4f} (paired standard error {error:.4f})"
    if reasons := [f"{name} is {reason}" for name in names if (reason := stored.unranked_reason(name))]:
        return [f"{difference}. Do not choose by it: {'; '.join(reasons)}."]
    differing = int((decided[0] != decided[1]).sum())
    if not prepared.metric.needs_scores and differing < _FEWEST_DIFFERING:
        return [f"{difference}, within noise: they decide {differing} pair(s) differently."]
    if blends := [name for name in names if name in stored.blends]:
        return [
            f"{scope}, {describe_difference(names[0], names[1], gap, error)}.",
            "That compares them as they were trained; other seeds could change it.",
            *(f"Warning: {warning}" for name in blends for warning in stored.blends[name].optimistic),
        ]
    return [f"{difference}, {_verdict_on_members(stored, names, shared, gap, error)}."]


def _verdict_on_members(
    stored: StoredPredictions, names: Sequence[str], rows: np.ndarray, gap: float, error: float
) -> str:
    """Training again with other seeds would move each score, so that is noise too."""
    members = [load_member(stored.workspace, stored.prepared, name) for name in names]
    if members[0].name == members[1].name:
        return "within noise: these are seeds of one recipe"
    if not is_beyond_noise(gap, error):
        return "within noise"
    noises = [SeedNoise.of(stored.prepared, member, rows) for member in members]
    if single := [name for name, noise in zip(names, noises, strict=True) if noise.seeds < 2]:
        return (
            "which the choice of pairs does not explain. But one seed cannot tell a better recipe from a lucky run: "
            f"compare two or more seeds of {' and of '.join(single)} (train with --seed 0 1 2)"
        )
    spread = sum(noise.variance for noise in noises) ** 0.5
    verdict = "more than noise" if is_beyond_noise(gap, error, noises) else "within noise"
    return f"{verdict}, counting the seeds' standard error of {spread:.4f}"
