"""Means of the members' predictions: equal, or weighted by greedy selection."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kit.blends.methods.inputs import BlendInputs, FittedCombiner, KnownRows

_GREEDY_ROUNDS = 30
_SHORTER_SELECTIONS = (2, 4, 8)


@dataclass(frozen=True)
class Mean:
    weights: dict[str, float]

    def shares(self, inputs: BlendInputs, known: KnownRows) -> dict[str, float]:
        return self.weights

    def apply(self, inputs: BlendInputs, known: KnownRows, rows: np.ndarray) -> np.ndarray:
        """A member that lacks a row's fold is left out of that row."""
        used = {name: weight for name, weight in self.weights.items() if weight}
        columns, weights = np.moveaxis(inputs.columns(list(used), rows), 1, -1), np.array(list(used.values()))
        return np.nan_to_num(columns) @ weights / (np.isfinite(columns) @ weights)


def mean(inputs: BlendInputs, known: KnownRows) -> FittedCombiner:
    return FittedCombiner.of(Mean(dict.fromkeys(inputs.members, 1 / len(inputs.members))), inputs, known)


def greedy(inputs: BlendInputs, known: KnownRows, names: Sequence[str] = ()) -> FittedCombiner:
    """Forward selection with replacement (Caruana et al. 2004), on squared error, which is steadier than accuracy.

    Squared error can mislead any other metric, so that chooses among the selections and the single members.
    """
    names = list(names or inputs.members)
    columns = np.moveaxis(inputs.columns(names, known.rows), 1, -1)
    errors = (columns - inputs.task.target.as_predictions(known.labels)[..., None]).reshape(-1, len(names))
    products, counts, trail = errors.T @ errors, np.zeros(len(names)), []
    for _ in range(_GREEDY_ROUNDS):
        counts[np.argmin(2 * products @ counts + products.diagonal())] += 1
        trail.append(counts / counts.sum())
    best = min(trail, key=lambda weights: weights @ products @ weights)
    if not inputs.metric.follows_likelihood:
        selections = [best, *(trail[size - 1] for size in _SHORTER_SELECTIONS)]
        merits = [known.merit(columns @ weights, inputs) for weights in selections]
        merits += [known.merit(columns[..., place], inputs, name) for place, name in enumerate(names)]
        best = [*selections, *np.eye(len(names))][np.argmax(merits)]
    return FittedCombiner(Mean(dict(zip(names, best.tolist(), strict=True))), known, columns @ best)
