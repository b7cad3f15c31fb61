"""Whether a seed's training failed, so that it cannot tell pairs apart."""

from collections.abc import Collection

import numpy as np

from kit.core.metrics import METRICS, decide, logit
from kit.workspace.prepared import Prepared

# In a fold of fewer rows, one predicted class can be chance.
_ROWS_TO_SHOW_COLLAPSE = 50
_LABELS_TO_SHOW_RANKING = 20
# In logits.
_FLAT_SPAN = 0.5


def _gives_one_class(probabilities: np.ndarray) -> bool:
    return len(np.unique(decide(probabilities))) == 1


def _is_flat(probabilities: np.ndarray) -> bool:
    return _gives_one_class(probabilities) and np.ptp(logit(probabilities)) < _FLAT_SPAN


def _is_chance(labels: np.ndarray, probabilities: np.ndarray) -> bool:
    """One class, and a ranking that chance explains. With rare positives, one class alone means nothing."""
    rarer = np.bincount(labels, minlength=2).min()
    if not _gives_one_class(probabilities) or not rarer:
        return False
    chance_error = ((len(labels) + 1) / (12 * rarer * (len(labels) - rarer))) ** 0.5
    ranks = METRICS["auc"].quick_score(labels, probabilities) > 0.5 + min(3 * chance_error, 0.25)
    return not ranks and (rarer >= _LABELS_TO_SHOW_RANKING or _is_flat(probabilities))


def has_collapsed(prepared: Prepared, folds: Collection[int | None], out_of_fold: np.ndarray, test: np.ndarray) -> bool:
    """Overall, or in one sizeable run."""
    labels, covered = prepared.train.labels, np.isfinite(out_of_fold)
    if not covered.any():
        return _is_flat(test)
    if None in folds and len(test) >= _ROWS_TO_SHOW_COLLAPSE and _is_flat(test):
        return True
    parts = [prepared.rows_in(fold) for fold in folds if fold is not None]
    judged = [rows for rows in parts if len(rows) >= _ROWS_TO_SHOW_COLLAPSE] + [np.flatnonzero(covered)]
    return any(_is_chance(labels[rows], out_of_fold[rows]) for rows in judged)
