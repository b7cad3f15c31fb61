"""String similarities of a pair. They are symmetric, and depend on that pair alone."""

from functools import lru_cache
from itertools import pairwise
from math import log1p

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import LCSseq, Levenshtein, Postfix, Prefix

from kit.core.console import in_progress
from kit.data.pairs import Pairs

MOST_WORDS = 100
_MOST_CHARACTERS = 1000
_MOST_UNMATCHED = 12


def words_of(question: str) -> list[str]:
    return question[:_MOST_CHARACTERS].split()[:MOST_WORDS]


def is_cut(question: str) -> bool:
    return len(question) > _MOST_CHARACTERS or len(question.split()) > MOST_WORDS


def _overlap(first: set, second: set) -> tuple[float, float]:
    shared = len(first & second)
    return shared / max(1, len(first) + len(second) - shared), shared / max(1, min(len(first), len(second)))


def _trigrams(text: str) -> set[str]:
    padded = f" {text} "
    return {padded[start : start + 3] for start in range(len(text))}


def _unmatched(only_here: list[str], only_there: list[str]) -> tuple[float, float, float]:
    """How many words and letters lack even a near match, and the worst match: a changed topic shows here."""
    best = [max((fuzz.ratio(word, other) for other in only_there), default=0.0) / 100 for word in only_here]
    lacking = [word for word, match in zip(only_here, best, strict=True) if match < 0.7]
    return len(lacking), sum(map(len, lacking)), min(best, default=1.0)


@lru_cache(maxsize=1 << 16)  # Every fold of a model, and then the blend, asks about the same pairs.
def _similarities(first: str, second: str) -> tuple[float, ...]:
    left, right = words_of(first), words_of(second)
    first, second = " ".join(left), " ".join(right)
    left_set, right_set = set(left), set(right)
    only_left = [word for word in left if word not in right_set][:_MOST_UNMATCHED]
    only_right = [word for word in right if word not in left_set][:_MOST_UNMATCHED]
    shared_left = [word for word in left if word in right_set]
    shared_right = [word for word in right if word in left_set]
    sides = zip(
        (len(left), len(only_left), *_unmatched(only_left, only_right)),
        (len(right), len(only_right), *_unmatched(only_right, only_left)),
        strict=True,
    )
    return (
        *_overlap(left_set, right_set),
        *_overlap(_trigrams(first), _trigrams(second)),
        *_overlap(set(pairwise(left)), set(pairwise(right))),
        *_overlap(set(pairwise(shared_left)), set(pairwise(shared_right))),
        fuzz.ratio(first, second) / 100,
        fuzz.token_sort_ratio(first, second) / 100,
        fuzz.token_set_ratio(first, second) / 100,
        fuzz.ratio(" ".join(only_left), " ".join(only_right)) / 100,
        LCSseq.normalized_similarity(shared_left, shared_right),
        log1p(Levenshtein.distance(shared_left, shared_right)),
        log1p(Prefix.similarity(first, second)),
        log1p(Postfix.similarity(first, second)),
        left[:1] == right[:1],
        left[-1:] == right[-1:],
        any(word.isdigit() for word in only_left + only_right),
        *(log1p(value) for side in sides for value in sorted(side)),
    )


def similarities(pairs: Pairs) -> np.ndarray:
    """One row per pair. The text is compared as it comes, so normalise it first."""
    both = in_progress("comparing texts", zip(pairs.first, pairs.second, strict=True), len(pairs))
    rows = (_similarities(*sorted(pair)) for pair in both)
    return np.fromiter(rows, np.dtype((np.float32, len(_similarities("", "")))), len(pairs))
