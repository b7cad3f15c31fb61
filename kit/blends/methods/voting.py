"""The hard vote, as the winner of NSURL-2019 used it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kit.blends.methods.inputs import BlendInputs, FittedCombiner, KnownRows
from kit.core.metrics import decide

_CASTING_VOTE = 0.01


def vote_shares(voters: Sequence[np.ndarray], cuts: Sequence[float] = ()) -> np.ndarray:
    """Each class's share of the votes, from the voters' probabilities in rank order. Ties go to the better voter."""
    votes = np.column_stack([decide(*voter) for voter in zip(voters, cuts or [0.5] * len(voters), strict=True)])
    ranks = np.arange(len(voters))
    if voters[0].ndim == 1:
        weights = 1 + _CASTING_VOTE * (ranks == 0)
        return votes @ weights / weights.sum()
    # Two of several classes can tie without the first voter.
    weights = 1 + _CASTING_VOTE / 2.0**ranks
    return weights @ np.eye(voters[0].shape[1])[votes] / weights.sum()


def as_probabilities(shares: np.ndarray, voters: int) -> np.ndarray:
    """With half a vote added to each class, since a few voters who agree are not certain."""
    classes = 2 if shares.ndim == 1 else shares.shape[1]
    return (shares * voters + 0.5) / (voters + classes / 2)


@dataclass(frozen=True)
class Vote:
    """`cuts` holds the voting seeds, best first, each with the probability from which a binary one votes 1."""

    cuts: dict[str, float]
    gives_probabilities: bool = False

    def shares(self, inputs: BlendInputs, known: KnownRows) -> dict[str, float]:
        return dict.fromkeys(self.cuts, 1 / len(self.cuts))

    def apply(self, inputs: BlendInputs, known: KnownRows, rows: np.ndarray) -> np.ndarray:
        seeds = {str(seed): seed.probabilities for seed in inputs.seeds}
        shares = vote_shares([seeds[name][rows] for name in self.cuts], list(self.cuts.values()))
        return as_probabilities(shares, len(self.cuts)) if self.gives_probabilities else shares


def vote(inputs: BlendInputs, known: KnownRows, top: int | None = None) -> FittedCombiner:
    """Seeds are ranked by public score when all have one, else by their score on the known rows."""
    seeds, metric = inputs.seeds, inputs.metric
    if all(seed.public_score is not None for seed in seeds):
        seeds = sorted(seeds, key=lambda seed: -metric.gain(seed.public_score))
    elif len(known.rows):
        seeds = sorted(seeds, key=lambda seed: -known.merit(seed.probabilities[known.rows], inputs, str(seed)))
    truth = inputs.truth(known)
    cuts = {str(seed): metric.fit_cuts(truth, seed.probabilities[known.rows]).threshold for seed in seeds[:top]}
    return FittedCombiner.of(Vote(cuts, metric.needs_scores or inputs.is_calibrated), inputs, known)
