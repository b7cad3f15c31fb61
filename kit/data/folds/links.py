"""Whether the folds resemble the test set in how often a question or a pair has already been seen with a label."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from kit.core.console import in_progress
from kit.data.pairs import Pairs
from kit.data.text.steps import question_key

# A code competition shows a test file of a few rows, which says nothing about the hidden one.
FEWEST_TEST_PAIRS = 20
_MOST_COPIED = 0.9
_GAP_WORTH_A_WARNING = 0.2
LEAST_GAP = 0.05
_MOST_SHORTFALL = 0.5


def numbered_questions(pairs: Pairs) -> np.ndarray:
    """Two numbers for each pair. All spellings of a question get the same one."""
    numbers: dict[str, int] = {}
    number_of = dict.fromkeys(chain(pairs.first, pairs.second), 0)
    for text in in_progress("comparing texts", number_of, len(number_of)):
        number_of[text] = numbers.setdefault(question_key(text), len(numbers))
    return np.array([list(map(number_of.__getitem__, side)) for side in (pairs.first, pairs.second)], np.int64).T


def seen_in_other_folds(items: np.ndarray, folds: np.ndarray) -> float:
    seen = sum(np.isin(items[folds == fold], items[folds != fold]).sum() for fold in np.unique(folds))
    return float(seen / items.size)


@dataclass(frozen=True)
class Links:
    """The share of held-out questions that occur in another fold, and of test questions that occur in any.

    The `repeats` are the same two shares for whole pairs, in either order.
    """

    held_out: float
    test: float
    held_out_repeats: float
    test_repeats: float
    test_pairs: int

    @classmethod
    def measure(cls, train: Pairs, test: Pairs, folds: np.ndarray) -> "Links":
        return cls.between(numbered_questions(train + test), folds)

    @classmethod
    def between(cls, ends: np.ndarray, folds: np.ndarray) -> "Links":
        """`ends` are the `numbered_questions` of the training pairs, and then of the test pairs."""
        shares = []
        for items in (ends, ends.min(axis=1) * (ends.max() + 1) + ends.max(axis=1)):
            training, tested = np.split(items, [len(folds)])
            shares.append((seen_in_other_folds(training, folds), float(np.isin(tested, training).mean())))
        return cls(*shares[0], *shares[1], len(ends) - len(folds))

    @property
    def can_judge(self) -> bool:
        """Whether the test file is a real one. A code competition's is tiny, or copied from the training file."""
        is_copied = self.test_repeats > _MOST_COPIED and self.held_out_repeats < _MOST_COPIED / 2
        return self.test_pairs >= FEWEST_TEST_PAIRS and not is_copied

    @property
    def shortfall(self) -> float:
        """The share of the held-out pairs' links that test pairs lack."""
        return 1 - self.test / self.held_out if self.can_judge and self.test < self.held_out else 0.0

    @property
    def too_few_for_the_graph(self) -> bool:
        return self.held_out > LEAST_GAP and self.shortfall > _MOST_SHORTFALL

    @property
    def is_nearer_to_grouped(self) -> bool:
        """Whether the test set is more like folds that share no question than like these."""
        return self.can_judge and self.is_clearly_under_half(self.test, self.held_out)

    @property
    def repeats_flatter(self) -> bool:
        return self.is_clearly_under_half(self.test_repeats, self.held_out_repeats)

    def is_clearly_under_half(self, test: float, held_out: float) -> bool:
        standard_error = (held_out * (1 - held_out) / self.test_pairs) ** 0.5
        return test < held_out / 2 and held_out - test > max(LEAST_GAP, 2 * standard_error)

    def warnings(self) -> list[str]:
        """Why scores on these folds are better than the test set's will be."""
        if self.is_nearer_to_grouped or (self.can_judge and self.held_out - self.test >= _GAP_WORTH_A_WARNING):
            cause = (
                f"{self.held_out:.0%} of held-out questions also occur in another fold, "
                f"but only {self.test:.0%} of test questions occur in training"
            )
        elif self.repeats_flatter:
            cause = (
                f"{self.held_out_repeats:.0%} of held-out pairs repeat in another fold, "
                f"but only {self.test_repeats:.0%} of test pairs repeat a training pair"
            )
        else:
            return []
        return [f"{cause}, so scores on these folds are optimistic."]
