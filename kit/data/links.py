"""Whether the folds resemble the test set in how often a question has already been seen with a label."""

from dataclasses import dataclass

import numpy as np

from kit.data.pairs import Pairs
from kit.data.text import question_key

_GAP_WORTH_A_WARNING = 0.2
_MOST_SHORTFALL = 0.5


@dataclass(frozen=True)
class Links:
    """The share of held-out questions that occur in another fold, and of test questions that occur in any."""

    held_out: float
    test: float

    @classmethod
    def measure(cls, train: Pairs, test: Pairs, folds: np.ndarray) -> "Links":
        training, tested = np.split((train + test).map_text(question_key).numbered()[1], [len(train)])
        seen = sum(np.isin(training[folds == fold], training[folds != fold]).sum() for fold in np.unique(folds))
        return cls(float(seen / training.size), float(np.isin(tested, training).mean()))

    @property
    def shortfall(self) -> float:
        """The share of the held-out pairs' links that test pairs lack."""
        return 1 - self.test / self.held_out if self.test < self.held_out else 0.0

    @property
    def too_few_for_the_graph(self) -> bool:
        return self.shortfall > _MOST_SHORTFALL

    def warnings(self) -> list[str]:
        if self.held_out - self.test < _GAP_WORTH_A_WARNING:
            return []
        return [
            f"{self.held_out:.0%} of held-out questions also occur in another fold, but only {self.test:.0%} of test "
            "questions occur in training, so scores on these folds are optimistic. For true ones, use a new "
            "workspace with `prepare --split grouped`."
        ]
