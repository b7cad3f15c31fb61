"""Extremely randomised trees, kept as plain arrays so that a saved run needs no pickle."""

import numpy as np

_TREES, _LEAST_LEAF = 100, 5
# Each tree sees at most this many rows, which bounds its size and its time.
_MOST_ROWS = 8000


def _rounded(features: np.ndarray) -> np.ndarray:
    """No split may fall between values that differ by rounding errors alone."""
    return features.round(3)


def grow_forest(features: np.ndarray, targets: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    from sklearn.tree import ExtraTreeRegressor

    random, features, trees = np.random.default_rng(seed), _rounded(features), []
    for _ in range(_TREES):
        rows = random.permutation(len(features))[:_MOST_ROWS]
        tree = ExtraTreeRegressor(min_samples_leaf=_LEAST_LEAF, max_features=0.3, random_state=random.integers(2**31))
        trees.append(tree.fit(features[rows], targets[rows]).tree_)
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
    return {
        "roots": roots,
        # Counted from the tree's root. A leaf has -1.
        "children": np.concatenate(children).astype(np.int16),
        "features": np.concatenate([tree.feature for tree in trees]).astype(np.int16),
        "thresholds": np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        "values": np.concatenate([tree.value[:, :, 0] for tree in trees]).astype(np.float16),
    }


def apply_forest(forest: dict[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    features, roots = _rounded(features), forest["roots"]
    nodes = np.tile(roots, (len(features), 1))
    rows, trees = np.nonzero(forest["children"][nodes, 0] >= 0)
    while len(rows):
        at = nodes[rows, trees]
        goes_right = features[rows, forest["features"][at]] > forest["thresholds"][at]
        nodes[rows, trees] = at = roots[trees] + forest["children"][at, goes_right.astype(np.int64)]
        is_inner = forest["children"][at, 0] >= 0
        rows, trees = rows[is_inner], trees[is_inner]
    return forest["values"][nodes].mean(1, dtype=np.float64)
