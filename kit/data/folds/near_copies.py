"""Pairs that are reworded copies of each other, found by MinHash in time that grows with their number."""

from typing import Any

import numpy as np

from kit.data.folds.assignment import components
from kit.data.pairs import Pairs
from kit.data.text.steps import question_key

_LEAST_OVERLAP = 0.6  # the share of their words that two versions of a text have in common
# A band finds a copy with a chance of the overlap to the fourth power, so these find 99% of those at 0.75.
_BANDS = 12
_MOST_CHARACTERS, _COMPARED_AT_ONCE = 600, 20_000


def _words(text: str) -> list[str]:
    """A long text is known by its two ends, since a candidate's text may start as all its rivals' do."""
    half = _MOST_CHARACTERS // 2
    return question_key(text if len(text) <= _MOST_CHARACTERS else f"{text[:half]} {text[-half:]}").split() or [""]


def near_copies(pairs: Pairs) -> np.ndarray:
    """A group number per pair. Copies have nearly the same words on both sides, in either order.

    Texts with other numbers in them, such as years and model numbers, are other texts.
    """
    from sklearn.feature_extraction.text import CountVectorizer

    texts, ends = pairs.numbered()
    counter = CountVectorizer(analyzer=_words, binary=True, dtype=np.int8)  # type: ignore[arg-type]
    bags, chance = counter.fit_transform(texts), np.random.default_rng(0)
    has_digit = np.array([any(map(str.isdigit, word)) for word in counter.get_feature_names_out()])

    def hashed_words() -> np.ndarray:
        return chance.integers(1 << 63, size=len(has_digit), dtype=np.uint64)

    numbers = np.add.reduceat((hashed_words() * has_digit)[bags.indices], bags.indptr[:-1])
    edges = [np.empty((0, 2), dtype=np.int64)]
    for _ in range(_BANDS):
        one, other = (np.minimum.reduceat(hashed_words()[bags.indices], bags.indptr[:-1]) for _ in range(2))
        keys = (one ^ other ^ numbers)[ends].sum(axis=1)
        order = np.argsort(keys, kind="stable")
        edges.append(np.column_stack([order[:-1], order[1:]])[keys[order[:-1]] == keys[order[1:]]])
    found = np.unique(np.vstack(edges), axis=0)
    parts = np.array_split(found, 1 + len(found) // _COMPARED_AT_ONCE)
    return components(len(pairs), np.vstack([part[_are_copies(bags, ends[part])] for part in parts]))


def _are_copies(bags: Any, ends: np.ndarray) -> np.ndarray:
    """`ends` has the two texts of each of two pairs."""
    sizes = np.diff(bags.indptr)

    def are_alike(side: int, other_side: int) -> np.ndarray:
        one, other = ends[:, 0, side], ends[:, 1, other_side]
        shared = np.diff(bags[one].multiply(bags[other]).indptr)
        return shared >= _LEAST_OVERLAP * (sizes[one] + sizes[other] - shared)

    return (are_alike(0, 0) & are_alike(1, 1)) | (are_alike(0, 1) & are_alike(1, 0))
