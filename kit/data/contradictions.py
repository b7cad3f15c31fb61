"""Labels that the other labels rule out."""

import numpy as np

from kit.core.task import Task
from kit.data.folds.assignment import components
from kit.data.pairs import Pairs
from kit.data.text.steps import question_key

_A_FEW, _MOST_MISTAKES = 5, 0.1
_PLAIN = Task()


def contradicted(pairs: Pairs, task: Task = _PLAIN) -> np.ndarray:
    """Whether each pair is labelled 0 though a chain of one or more pairs labelled 1 joins its questions.

    Any link of such a chain may be the wrong label, but only the 0 is marked: the chain's links are many.
    Chains prove nothing unless label 1 means "the same", or where they rule out many labels.
    """
    if not task.is_paraphrase:
        return np.zeros(len(pairs), dtype=bool)
    questions, ends = pairs.map_text(question_key).numbered()
    positive = pairs.labels == 1
    first, second = components(len(questions), ends[positive])[ends].T
    marked = ~positive & (first == second)
    return marked & (marked.sum() <= max(_A_FEW, _MOST_MISTAKES * (~positive).sum()))
