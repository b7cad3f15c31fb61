"""Whether the pair graph may be used for some pairs: only if they sit in it as the training pairs do."""

from dataclasses import dataclass

import numpy as np

from kit.blends.methods.inputs import BlendInputs
from kit.data.folds.links import Links
from kit.features.shift import FEWEST_PAIRS, GraphShift


@dataclass(frozen=True)
class GraphCheck:
    """`objection` says why it may not. Where the pairs are only too few, a hidden test file may still pass."""

    objection: str | None = None
    is_too_few: bool = False

    @classmethod
    def of(cls, inputs: BlendInputs, rows: np.ndarray, links: Links) -> "GraphCheck":
        if links.too_few_for_the_graph:
            return cls("too few of the pairs to predict share questions with the training pairs")
        is_real = links.can_judge and len(rows) >= FEWEST_PAIRS
        shift = GraphShift.measure(inputs.order, inputs.training_rows, rows) if is_real else None
        if shift is None:
            return cls(f"it takes {FEWEST_PAIRS} new pairs to show whether it holds for them", is_too_few=True)
        if shift.is_unlike:
            return cls(
                "the pairs to predict sit in it unlike the training pairs, as those of a sampled test file do "
                f"(the two can be told apart with an AUC of {shift.auc:.2f})"
            )
        return cls()
