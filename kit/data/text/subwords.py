"""Character n-grams, which let models relate the many forms of an Arabic word."""

import zlib
from functools import lru_cache

import numpy as np

_MOST_LETTERS = 30
_SPELLING_SIZE = 256


def character_ngrams(word: str) -> list[str]:
    """The 2-, 3- and 4-grams of a word whose ends are marked."""
    marked = f"<{word[:_MOST_LETTERS]}>"
    return [marked[start : start + size] for size in (2, 3, 4) for start in range(len(marked) - size + 1)]


@lru_cache(maxsize=1 << 16)
def spelling_vector(word: str) -> np.ndarray:
    """Hashed n-grams, whose cosine finds a typing error or another ending even in a word that is new."""
    hashes = np.array([zlib.crc32(term.encode()) for term in (word, *character_ngrams(word))], dtype=np.int64)
    return np.bincount(hashes % _SPELLING_SIZE, 1 - 2 * (hashes >> 31), _SPELLING_SIZE).astype(np.int8)
