"""Weights for the held-out pairs, under which they share questions with the training pairs as test pairs do.

A pair is easier when a model has seen its questions. `prepare` makes folds like the test file where it can, but no
split matches a test file that is half new, and the user may have chosen the folds.
"""

import numpy as np

from kit.blends.methods.calibration import rate_weights
from kit.core.bootstrap import Bootstrap
from kit.data.text.steps import question_key
from kit.workspace.prepared import Prepared

# A pair's familiarity is how many of its questions were seen in training, or 3 if the pair itself was.
_LEVELS = 4
_LEAST_GAP = 0.15
_STANDARD_ERRORS = 3
# Fewer rows than this must not stand for a large part of the test file.
_FEWEST_ROWS = 30


def _familiarity(ends: np.ndarray, seen: np.ndarray) -> np.ndarray:
    pairs, seen_pairs = (np.sort(part) @ [max(ends.max(), seen.max()) + 1, 1] for part in (ends, seen))
    return np.isin(ends, seen).sum(1) + np.isin(pairs, seen_pairs)


def familiarity_weights(prepared: Prepared) -> np.ndarray | None:
    """None unless the test pairs are clearly less familiar than the held-out ones."""
    if not prepared.links.can_judge or not prepared.links.held_out:
        return None
    _, ends = (prepared.train + prepared.test).map_text(question_key).numbered()
    training, test = np.split(ends, [len(prepared.train)])
    held_out, tested = np.empty(len(training), np.int64), _familiarity(test, training)
    for fold in prepared.fold_numbers:
        is_held_out = prepared.folds == fold
        held_out[is_held_out] = _familiarity(training[is_held_out], training[~is_held_out])
    if held_out.mean() - tested.mean() < max(_LEAST_GAP, _STANDARD_ERRORS * held_out.std() / len(tested) ** 0.5):
        return None
    wanted, found = (np.bincount(levels, minlength=_LEVELS) for levels in (tested, held_out))
    # The 1 keeps every row's weight above 0.
    return ((wanted + 1) / np.maximum(found, _FEWEST_ROWS))[held_out]


def weighted_bootstrap(
    prepared: Prepared, rows: np.ndarray, familiarity: np.ndarray | None, rate: float | None
) -> Bootstrap:
    """How blends are scored. `rate` is the test set's share of positives."""
    weights = rate_weights(prepared.train.labels[rows], rate)
    if familiarity is not None:
        weights = familiarity[rows] * (1 if weights is None else weights)
    return prepared.bootstrap(rows, weights)
