"""Scores of out-of-fold predictions. A pair that no run held out has NaN, and is not scored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kit.core import metrics
from kit.core.metrics import METRICS, best_threshold, decide
from kit.workspace.prepared import Prepared


def is_known(predictions: np.ndarray) -> np.ndarray:
    """For each pair, whether it has a prediction."""
    return np.isfinite(predictions if predictions.ndim == 1 else predictions[:, 0])


def shown_metrics(prepared: Prepared) -> list[str]:
    return metrics.shown_metrics(prepared.task.target, prepared.metric)


def held_out_predictions(prepared: Prepared, probabilities: np.ndarray) -> np.ndarray:
    """The decided labels. Where the metric rewards a threshold, each fold gets the best one for the other folds."""
    decided, known = prepared.task.target.decide(probabilities), is_known(probabilities)
    for fold in prepared.fold_numbers if METRICS[prepared.metric].rewards_threshold else ():
        rows, others = prepared.rows_in(fold), known & (prepared.folds != fold)
        threshold = best_threshold(prepared.train.labels[others], probabilities[others], prepared.metric)
        decided[rows] = decide(probabilities[rows], threshold)
    return decided


def held_out_scores(prepared: Prepared, probabilities: np.ndarray) -> dict[str, float | None]:
    """The shown metrics, pooled over the folds."""
    rows = is_known(probabilities)
    scored = prepared.train.labels[rows], probabilities[rows], held_out_predictions(prepared, probabilities)[rows]
    scores = {name: METRICS[name].score(*scored) for name in shown_metrics(prepared)}
    return {name: None if np.isnan(value) else value for name, value in scores.items()}


@dataclass(frozen=True)
class HeldOut:
    """For each training pair, what was predicted (`probabilities`, or grades) and the label decided from that."""

    probabilities: np.ndarray
    predictions: np.ndarray

    @classmethod
    def of(cls, prepared: Prepared, probabilities: np.ndarray) -> "HeldOut":
        return cls(probabilities, held_out_predictions(prepared, probabilities))

    @cached_property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(is_known(self.probabilities))

    def described(self, prepared: Prepared) -> dict[str, Any]:
        """Every metric, with its interval."""
        return prepared.bootstrap(self.rows).describe(self.predictions[self.rows], self.probabilities[self.rows])
