"""The named sets of features that a stacker reads beside its members. A stored stacker names its own."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from kit.core.console import progress
from kit.core.task import Task
from kit.data.pairs import Pairs
from kit.features.matching import match_features, rarities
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

    def __init__(self, pairs: Pairs, training_rows: int, normalise: Callable[[str], str]) -> None:
        self._pairs, self._training_rows, self._normalise = pairs, training_rows, normalise
        self._known: dict[str, np.ndarray] = {}

    def of(self, names: Sequence[str], rows: np.ndarray) -> np.ndarray:
        return np.hstack([self._of(name, rows) for name in names], dtype=np.float32)

    def _of(self, name: str, rows: np.ndarray) -> np.ndarray:
        if name.startswith(_COLUMN):
            values = self._pairs.columns[name.removeprefix(_COLUMN)]
            return _of_column(values[rows], values[: self._training_rows])
        compute = {"similarities": similarities, "sides": sides, "matching": self._matching}[name]
        if name not in self._known:
            self._known[name] = np.full((len(self._pairs), compute(self._pairs.take([])).shape[1]), np.nan, np.float32)
        known = self._known[name]
        new = rows[np.isnan(known[rows, 0])]
        with progress(f"comparing texts ({name})", len(new)) as bar:
            for start in range(0, len(new), _ROWS_AT_ONCE):
                part = new[start : start + _ROWS_AT_ONCE]
                known[part] = compute(self._pairs.take(part.tolist()).map_text(self._normalise))
                bar.update(len(part))
        return known[rows]

    @cached_property
    def _rarities(self) -> dict[str, np.ndarray]:
        """Of the training texts alone, so that a pair's features do not depend on the pairs that come with it."""
        return rarities(self._pairs.take(range(self._training_rows)).questions(), self._normalise)

    def _matching(self, pairs: Pairs) -> np.ndarray:
        return match_features(pairs, self._rarities)
