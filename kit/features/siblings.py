"""Features from a pair's siblings: the other pairs with its first text, such as a query's other candidates.

They read what a member says of the siblings, and no label. That is safe only where siblings share a fold:
a run of another fold has learnt this pair's label.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from kit.data.pairs import Pairs


def _numbered(texts: list[str]) -> np.ndarray:
    return pd.factorize(np.array(texts, dtype=object))[0]


def siblings_share_folds(pairs: Pairs, folds: np.ndarray) -> bool:
    """Whether most pairs have siblings, and none has one in another fold."""
    groups = pd.Series(folds).groupby(_numbered(pairs.first))
    return bool(groups.nunique().max() == 1 and groups.transform("size").median() > 1)


class Siblings:
    """The training pairs come first in `pairs`, and are no siblings of the others."""

    def __init__(self, pairs: Pairs, training_rows: int) -> None:
        from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

        self._groups = 2 * _numbered(pairs.first) + (np.arange(len(pairs)) >= training_rows)
        self._count = (np.bincount(self._groups)[self._groups] - 1).clip(min=1)
        hashing = HashingVectorizer(token_pattern=r"(\w{1,5})\w*", binary=True, norm=None, dtype=np.float32)
        stems = hashing.transform(pairs.second)
        stems = TfidfTransformer().fit(stems[:training_rows]).transform(stems).tocoo()
        # Each group gets columns of its own, so that a product with the transpose joins siblings only.
        columns = pd.factorize(self._groups[stems.row] * stems.shape[1] + stems.col)[0]
        self._stems = sparse.csr_matrix((stems.data, (stems.row, columns)), (len(pairs), len(columns) + 1))
        self._own = np.bincount(stems.row, stems.data**2, len(pairs))[:, None]
        self._likeness = self._sum_by_likeness(np.ones((len(pairs), 1)))

    def _sum_by_likeness(self, values: np.ndarray) -> np.ndarray:
        """Over each pair's siblings, weighted by the cosine of their second text and its own."""
        return self._stems @ (self._stems.T @ values) - self._own * values

    def features(self, predictions: np.ndarray) -> np.ndarray:
        """From each pair's `predictions`, which are on a scale of 0 to 1."""
        count, values = self._count[:, None], predictions.reshape(len(predictions), -1)
        values = values - values[self._groups % 2 == 0].mean(0)
        totals = pd.DataFrame(values).groupby(self._groups).transform("sum").to_numpy() - values
        of_like = self._sum_by_likeness(values) / (self._likeness + 0.5)
        likeness = self._likeness.clip(min=0)
        return np.hstack([totals / count, of_like, likeness / count, np.log1p(likeness)], dtype=np.float32)
