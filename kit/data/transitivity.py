"""Whether binary labels behave like "the same as": if A is B and B is C, then A is C."""

import numpy as np

from kit.data.folds.assignment import components
from kit.data.pairs import Pairs

# Real labels have mistakes: NSURL breaks 7% of its closed chains, and SICK's entailment 43%.
_MOST_BROKEN_CHAINS = 0.2
_MOST_CONTRADICTED_NEGATIVES = 0.1


def is_transitive(pairs: Pairs) -> bool:
    """Some labels must follow from the others by transitivity, and few may contradict it."""
    questions, ends = pairs.numbered()
    differ = ends[:, 0] != ends[:, 1]
    positives, negatives = (np.unique(np.sort(ends[differ & (pairs.labels == label)]), axis=0) for label in (1, 0))
    groups = components(len(questions), positives)
    # A group of n questions needs n - 1 positives. Each further one closes a chain and agrees with it.
    implied_positives = len(positives) - (len(questions) - len(np.unique(groups)))
    between = np.sort(groups[negatives])
    between = between[between[:, 0] != between[:, 1]]
    implied_negatives = len(between) - len(np.unique(between, axis=0))
    contradicted = len(negatives) - len(between)
    return bool(
        implied_positives + implied_negatives
        and contradicted <= _MOST_BROKEN_CHAINS * (implied_positives + contradicted)
        and contradicted <= _MOST_CONTRADICTED_NEGATIVES * len(negatives)
    )
