"""Whether a seed's training failed, so that it cannot tell pairs apart."""

from collections.abc import Collection

import numpy as np

from kit.core.metrics import auc, chance_error_of_auc, one_against_rest
from kit.core.task import Target
from kit.workspace.prepared import Prepared

# In a fold of fewer rows, one predicted class can be chance.
_ROWS_TO_SHOW_COLLAPSE = 50
_LABELS_TO_SHOW_RANKING = 20
# In logits.
_FLAT_SPAN = 0.5
# As a share of the range of grades. Two different labels are further apart.
_NARROW_SPAN = 0.1


def _decides_one_label(target: Target, predictions: np.ndarray) -> bool:
    return np.ptp(target.scaled(target.decide(predictions))) < _NARROW_SPAN


def _is_flat(target: Target, predictions: np.ndarray) -> bool:
    return _decides_one_label(target, predictions) and np.ptp(target.logits(predictions), axis=0).max() < _FLAT_SPAN


def _is_chance(target: Target, labels: np.ndarray, predictions: np.ndarray) -> bool:
    """It gives every pair one label and ranks them by chance. With rare positives, sound models do the first too."""
    if not _decides_one_label(target, predictions) or not (sides := one_against_rest(target, labels, predictions)):
        return False
    if any(auc(*side) > 0.5 + min(3 * chance_error_of_auc(side[0]), 0.25) for side in sides):
        return False
    return max(np.bincount(side).min() for side, _ in sides) >= _LABELS_TO_SHOW_RANKING or _is_flat(target, predictions)


def has_collapsed(prepared: Prepared, folds: Collection[int | None], out_of_fold: np.ndarray, test: np.ndarray) -> bool:
    """Judged on all held-out pairs together, and on each fold that is large enough."""
    target, parts = prepared.task.target, [prepared.rows_in(fold) for fold in folds if fold is not None]
    if not parts:
        return _is_flat(target, test)
    if None in folds and len(test) >= _ROWS_TO_SHOW_COLLAPSE and _is_flat(target, test):
        return True
    judged = [rows for rows in parts if len(rows) >= _ROWS_TO_SHOW_COLLAPSE] + [np.concatenate(parts)]
    return any(_is_chance(target, prepared.train.labels[rows], out_of_fold[rows]) for rows in judged)
