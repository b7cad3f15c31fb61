"""Scores of out-of-fold predictions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kit.core.metrics import METRICS, best_threshold, decide
from kit.workspace.prepared import Prepared


def shown_metrics(prepared: Prepared) -> list[str]:
    return list(dict.fromkeys(["accuracy", "f1", prepared.metric]))


def held_out_predictions(prepared: Prepared, probabilities: np.ndarray) -> np.ndarray:
    """Where the metric rewards a threshold, each fold gets the best one for the other folds."""
    predictions, covered = decide(probabilities), np.isfinite(probabilities)
    for fold in prepared.fold_numbers:
        rows, others = prepared.rows_in(fold), covered & (prepared.folds != fold)
        threshold = best_threshold(prepared.train.labels[others], probabilities[others], prepared.metric)
        predictions[rows] = decide(probabilities[rows], threshold)
    return predictions


def held_out_scores(prepared: Prepared, probabilities: np.ndarray) -> dict[str, float | None]:
    """The shown metrics, on the training rows whose probability is not NaN."""
    rows = np.isfinite(probabilities)
    scored = prepared.train.labels[rows], probabilities[rows], held_out_predictions(prepared, probabilities)[rows]
    scores = {name: METRICS[name].quick_score(*scored) for name in shown_metrics(prepared)}
    return {name: None if np.isnan(value) else value for name, value in scores.items()}


@dataclass(frozen=True)
class HeldOut:
    """A value for each training pair. Where no run held the pair out, its probability is NaN."""

    probabilities: np.ndarray
    predictions: np.ndarray

    @classmethod
    def of(cls, prepared: Prepared, probabilities: np.ndarray) -> "HeldOut":
        return cls(probabilities, held_out_predictions(prepared, probabilities))

    @cached_property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.probabilities))

    def described(self, prepared: Prepared) -> dict[str, Any]:
        """Every metric, with its interval."""
        return prepared.bootstrap(self.rows).describe(self.predictions[self.rows], self.probabilities[self.rows])
