"""The named sets of features that a stacker reads beside its members. A stored stacker names its own."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from kit.core.console import progress
from kit.core.task import Task
from kit.data.pairs import Pairs
from kit.features import matching
from kit.features.similarity import similarities, words_of

_COLUMN = "column:"
_MOST_DEVIATIONS = 4
_ROWS_AT_ONCE = 20_000


def sides(pairs: Pairs) -> np.ndarray:
    """What changes when a pair is swapped: each text's length, and how much of it the other has."""
    features = np.empty((len(pairs), 4), np.float32)
    for row, pair in enumerate(zip(pairs.first, pairs.second, strict=True)):
        first, second = (set(words_of(text)) for text in pair)
        shared = len(first & second)
        features[row] = *np.log1p([len(first), len(second)]), shared / max(len(first), 1), shared / max(len(second), 1)
    return features


def sets_for(task: Task) -> list[str]:
    return ["similarities", "matching", *["sides"] * task.ordered, *(_COLUMN + name for name in task.features)]


def _of_column(values: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Its rank among the training values, its size with outliers cut, and whether it is missing. Any unit will do."""
    missing, seen = ~np.isfinite(values), np.sort(training[np.isfinite(training)])
    if not len(seen):
        return np.zeros((len(values), 3))
    ranks = (np.searchsorted(seen, values, "left") + np.searchsorted(seen, values, "right")) / (2 * len(seen)) - 0.5
    sizes = ((values - seen.mean()) / (seen.std() or 1)).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    return np.column_stack([np.where(missing, 0, ranks), np.where(missing, 0, sizes), missing])


class FeatureSets:
    """The training pairs come first in `pairs`. A row's features of text are worked out once, when first wanted."""

    def __init__(
        self, pairs: Pairs, training_rows: int, normalise: Callable[[str], str], folds: np.ndarray | int = 0
    ) -> None:
        self._pairs, self._training_rows, self._normalise = pairs, training_rows, normalise
        # The pairs to predict are in the fold -1.
        self.folds = np.full(len(pairs), -1)
        self.folds[:training_rows] = folds
        self._known: dict[str, np.ndarray] = {}
        self._rarities = cache(self._rarities_without)

    def of(self, names: Sequence[str], rows: np.ndarray) -> np.ndarray:
        return np.hstack([self._of(name, rows) for name in names], dtype=np.float32)

    def _of(self, name: str, rows: np.ndarray) -> np.ndarray:
        if name.startswith(_COLUMN):
            values = self._pairs.columns[name.removeprefix(_COLUMN)]
            return _of_column(values[rows], values[: self._training_rows])
        if name not in self._known:
            width = self._computed(name, rows[:0], -1).shape[1]
            self._known[name] = np.full((len(self._pairs), width), np.nan, np.float32)
        known = self._known[name]
        new = rows[np.isnan(known[rows, 0])]
        with progress("describing the pairs", len(new)) as bar:
            for fold in np.unique(self.folds[new]):
                own = new[self.folds[new] == fold]
                for part in np.split(own, range(_ROWS_AT_ONCE, len(own), _ROWS_AT_ONCE)):
                    known[part] = self._computed(name, part, fold)
                    bar.update(len(part))
        return known[rows]

    def _computed(self, name: str, rows: np.ndarray, fold: int) -> np.ndarray:
        pairs = self._pairs.take(rows.tolist()).map_text(self._normalise)
        if name == "matching":
            return matching.match_features(pairs, self._rarities(fold))[0]
        return {"similarities": similarities, "sides": sides}[name](pairs)

    def _rarities_without(self, fold: int) -> dict[str, np.ndarray]:
        others = np.flatnonzero(self.folds[: self._training_rows] != fold)
        return matching.rarities(self._pairs.take(others.tolist()).questions(), self._normalise)
