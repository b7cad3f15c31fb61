"""Which pairs are scored together as a query, and which are resampled together for an interval."""

import numpy as np

from kit.core.bootstrap import FIXED
from kit.core.metrics import Metric, Truth
from kit.core.task import Task
from kit.data.folds.assignment import column_groups, components
from kit.data.folds.links import numbered_questions
from kit.data.pairs import Pairs

# A unit with more of the pairs than this would leave too few others to tell its variance.
_LARGE_SHARE = 0.05


def truth_of(pairs: Pairs, task: Task, metric: Metric) -> Truth:
    """A query is the group column, or else the first text."""
    if not metric.per_group:
        return Truth(task.target, pairs.labels)
    return Truth(task.target, pairs.labels, column_groups(pairs.columns.get(task.group or "", pairs.first)))


def _is_large(units: np.ndarray) -> np.ndarray:
    return np.bincount(units.ravel())[units] > _LARGE_SHARE * len(units)


def resampling_units(pairs: Pairs, folds: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """Two for each pair, of which the second may be `FIXED`.

    A pair's unit is its group, or else the pairs that it is linked to through shared texts. Where those are a large
    part of all, as in matching, each of its two texts is one. A large unit that lies in several folds is part of the
    task and not of the sample, like a first text that every pair has.
    """
    if groups is None:
        ends = numbered_questions(pairs)
        linked = components(ends.max() + 1, ends)[ends[:, :1]]
        units = np.where(_is_large(linked), ends, ends.max() + 1 + linked)
    else:
        units = np.column_stack([groups, groups])
    placed = np.unique(units * (folds.max() + 1) + folds[:, None]) // (folds.max() + 1)
    units[units[:, 0] == units[:, 1], 1] = spare = units.max() + 1
    is_split = np.bincount(placed, minlength=spare + 1)[units] > 1
    units = -np.sort(-np.where((units == spare) | (is_split & _is_large(units)), FIXED, units))
    units[:, 0] = np.where(units[:, 0] == FIXED, spare + np.arange(len(units)), units[:, 0])
    return units
