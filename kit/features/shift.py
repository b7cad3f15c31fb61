"""Whether the pairs being predicted sit in the pair graph as the training pairs do.

They do not when the test file is a sample, or was made in another way. What a stacker has learnt of the graph is
then false for them. The test is adversarial validation: can trees tell the two sets apart without reading a label?
"""

from dataclasses import dataclass

import numpy as np

from kit.core.metrics import auc, chance_error_of_auc
from kit.features.order import PairOrder

FEWEST_PAIRS = 100
_MOST_PAIRS = 20_000
_HARMLESS_AUC = 0.53
_STANDARD_ERRORS = 2.5


@dataclass(frozen=True)
class GraphShift:
    """`auc` tells the two sets apart. Up to `limit`, it is harmless or may be chance."""

    auc: float
    limit: float

    @classmethod
    def measure(cls, order: PairOrder, training_rows: int, rows: np.ndarray) -> "GraphShift | None":
        """None if the pairs are too few to judge by."""
        from sklearn.ensemble import RandomForestClassifier

        graph, random = order.graph, np.random.default_rng(0)
        parts = [random.permutation(part)[:_MOST_PAIRS] for part in (np.arange(training_rows), rows)]
        is_new, chosen = np.repeat([0, 1], list(map(len, parts))), np.concatenate(parts)
        ends = graph.ends[chosen]
        degrees = (graph.as_first + graph.as_second)[ends]
        counts = [graph.as_first[ends], graph.as_second[ends], np.sort(degrees), order.places[chosen]]
        features, aucs = np.column_stack([*counts, order.places[chosen].sum(1)]), []
        # The pairs of one busy question are alike. They stay in one half, and count once towards the chance.
        busiest = ends[np.arange(len(ends)), degrees.argmax(1)]
        half = random.integers(2, size=len(graph.texts))[busiest] == 1
        if any(len(np.unique(is_new[part])) < 2 for part in (half, ~half)):
            return None
        for seen in (half, ~half):
            forest = RandomForestClassifier(20, min_samples_leaf=20, max_leaf_nodes=32, random_state=0)
            shares = forest.fit(features[seen], is_new[seen]).predict_proba(features[~seen])[:, 1]
            aucs.append(auc(is_new[~seen], shares))
        chance = chance_error_of_auc(np.unique(2 * busiest + is_new) % 2)
        return cls(float(np.mean(aucs)), max(_HARMLESS_AUC, 0.5 + _STANDARD_ERRORS * chance))

    @property
    def is_unlike(self) -> bool:
        return self.auc > self.limit
