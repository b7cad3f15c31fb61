"""Cross-fitting: each fold is predicted by a blend that was fitted without that fold's labels."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from kit.blends.methods import averaging, stacking, voting
from kit.blends.methods.calibration import rate_weights
from kit.blends.methods.fitted import FittedBlend
from kit.blends.methods.inputs import BlendInputs, FittedCombiner, KnownRows
from kit.core.bootstrap import Bootstrap
from kit.core.console import in_progress
from kit.core.task import TARGETS, Binary, Classes, Task

_ROUNDING = 1e-5
Fitting = Callable[[BlendInputs, KnownRows], FittedCombiner]


@dataclass(frozen=True)
class Method:
    fit: Fitting
    kinds: Collection[str] = tuple(TARGETS)

    def serves(self, task: Task) -> bool:
        return task.target.kind in self.kinds


# Simplest first: `auto` prefers the earlier one.
METHODS = {
    "mean": Method(averaging.mean),
    "vote": Method(voting.vote, (Binary.kind, Classes.kind)),
    "greedy": Method(averaging.greedy),
    "stack": Method(stacking.stack),
    "graph": Method(stacking.stack_with_graph),
}


@dataclass(frozen=True)
class Blend:
    """`probabilities` and `predictions` are for the training `rows`. `fitted` gave those of the test pairs."""

    rows: np.ndarray
    probabilities: np.ndarray
    predictions: np.ndarray
    fitted: FittedBlend
    test: np.ndarray
    test_predictions: np.ndarray


@dataclass(frozen=True)
class Round:
    """Fit on the `known` rows, and predict the `wanted` ones."""

    known: KnownRows
    wanted: np.ndarray


def rounds_of(labels: np.ndarray, folds: np.ndarray, test_pairs: int) -> list[Round]:
    """One for each fold, and last the test pairs'."""
    rows = np.arange(len(labels))
    held_out = [Round(KnownRows(rows[folds != k], labels[folds != k]), rows[folds == k]) for k in np.unique(folds)]
    return [*held_out, Round(KnownRows(rows, labels), len(labels) + np.arange(test_pairs))]


@dataclass(frozen=True)
class CrossFit:
    """A method's fit in each round. `scores` has its uncalibrated prediction for every row."""

    inputs: BlendInputs
    rounds: list[Round]
    fits: list[FittedCombiner]
    scores: np.ndarray

    @classmethod
    def of(cls, method: Fitting, inputs: BlendInputs, rounds: list[Round]) -> "CrossFit":
        fits, scores = [], np.empty(inputs.task.target.shape(len(inputs.pairs)))
        for turn in in_progress("fitting each fold", rounds):
            fits.append(method(inputs, turn.known))
            scores[turn.wanted] = fits[-1].combiner.apply(inputs, turn.known, turn.wanted)
        return cls(inputs, rounds, fits, scores)

    def finish(self, rate: float | None = None) -> Blend:
        """Each round gets a calibration and a threshold of its own."""
        scale = self.inputs.scale
        probabilities = np.empty_like(self.scores)
        predictions: np.ndarray = np.empty(len(self.scores), scale.target.label_type)
        for turn, fit in zip(self.rounds, self.fits, strict=True):
            fitted = FittedBlend.of(fit, self.inputs, rate)
            probabilities[turn.wanted], predictions[turn.wanted] = fitted.finish(self.scores[turn.wanted], scale)
        rows, test = self.rounds[-1].known.rows, self.rounds[-1].wanted
        return Blend(rows, probabilities[rows], predictions[rows], fitted, probabilities[test], predictions[test])


def ranked(blends: Mapping[str, Blend], bootstrap: Bootstrap) -> dict[str, float]:
    """The gain of each, best first."""
    score = partial(bootstrap.metric.score, bootstrap.truth)
    gains = {name: bootstrap.metric.gain(score(one.probabilities, one.predictions)) for name, one in blends.items()}
    return dict(sorted(gains.items(), key=lambda item: -item[1]))


def difference(first: Blend, second: Blend, bootstrap: Bootstrap) -> tuple[float, float]:
    return bootstrap.difference(first.probabilities, second.probabilities, (first.predictions, second.predictions))


def choose(blends: Mapping[str, Blend], bootstrap: Bootstrap, floor: float | None = None) -> str:
    """The simplest method within one paired standard error of the best, unless it scores worse than `floor`."""
    best = next(iter(gains := ranked(blends, bootstrap)))
    for name in (name for name in METHODS if name in blends):
        gap, error = difference(blends[best], blends[name], bootstrap)
        if abs(gap) <= error and gains[name] >= bootstrap.metric.gain(floor) - _ROUNDING:
            return name
    return best


def contributions(inputs: BlendInputs, rounds: list[Round], rate: float | None = None) -> dict[str, float]:
    """How much worse the cross-fitted greedy blend scores without each member. One that it never takes adds 0."""
    if len(inputs.members) < 2:
        return {}
    known, metric = rounds[-1].known, inputs.metric
    truth = inputs.truth(known).weighted(rate_weights(known.labels, rate))

    def without(left_out: str | None) -> CrossFit:
        names = [name for name in inputs.members if name != left_out]
        return CrossFit.of(partial(averaging.greedy, names=names), inputs, rounds)

    def merit(fits: CrossFit) -> float:
        blend = fits.finish(rate)
        return metric.gain(metric.score(truth, blend.probabilities, blend.predictions))

    with threadpool_limits(1):
        together = without(None)
        weights = (fit.combiner.shares(inputs, fit.tuning) for fit in together.fits)
        taken = {name for shares in weights for name, share in shares.items() if share}
        whole = merit(together)
        names = in_progress("what each member adds", inputs.members)
        return {name: whole - merit(without(name)) if name in taken else 0.0 for name in names}
