"""Features from a pair's rivals: the other pairs that hold one of its texts, such as a product's other candidates.

They read no member's prediction for a rival, since the run that made it may have learnt this pair's label.
"""

import numpy as np


def standings(ends: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each column of `values` and each of a pair's two `ends`: its log rank, and its lead over the best rival.

    Copies of a pair are no rivals, equal values share the better rank, and without a rival the lead is the value.
    """
    count = int(ends.max()) + 1
    keys = np.concatenate([ends @ [count, 1], ends @ [1, count]])
    links, first, link_of = np.unique(keys, return_index=True, return_inverse=True)
    nodes, places = links // count, np.arange(len(links))
    starts = np.searchsorted(nodes, nodes)
    features = np.empty((len(ends), values.shape[1], 2, 2), np.float32)
    for column in range(values.shape[1]):
        # Links are sorted by node already, so this only puts each node's best first.
        own = values[first % len(ends), column]
        order = np.lexsort((-own, nodes))
        own = own[order]
        is_step = (places == starts) | (own != np.roll(own, 1))
        ranks = np.maximum.accumulate(np.where(is_step, places, 0)) - starts
        runners_up = np.where(np.append(nodes[1:], -1) == nodes, np.roll(own, -1), 0)
        by_link = np.empty((len(links), 2), np.float32)
        by_link[order] = np.column_stack([np.log1p(ranks), own - np.where(places == starts, runners_up, own[starts])])
        features[:, column] = by_link[link_of].reshape(2, -1, 2).swapaxes(0, 1)
    return features.reshape(len(ends), -1)


def rivals_labels(ends: np.ndarray, folds: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The sum and the mean of the labels at each end of the `rows`. In matching, a text that has its match is taken.

    `labels` are NaN where unknown. A row sees other folds only, so it sees what a held-out row would, on any split.
    """
    features, count = np.empty((len(rows), 4), np.float32), ends.max() + 1
    for fold in np.unique(folds[rows]):
        seen, wanted = np.isfinite(labels) & (folds != fold), folds[rows] == fold
        sums, sizes = (
            np.bincount(ends[seen].ravel(), weights, count)[ends[rows[wanted]]]
            for weights in (labels[seen].repeat(2), None)
        )
        features[wanted] = np.hstack([sums, sums / np.where(sizes, sizes, np.nan)])
    return features
