"""Similarities for names and short records, in which one rare word or model number can decide the match.

They are symmetric. The text is compared as it comes, so normalise it first.
"""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import product

import numpy as np
from rapidfuzz import fuzz
from scipy import sparse

from kit.data.pairs import Pairs
from kit.features.similarity import words_of

_BUCKET_BITS = 20
_TEXTS_AT_ONCE = 4000
_MOST_COUNTED_TEXTS = 20_000
# A term in so few texts is as rare as a new one, so the training pairs' own terms weigh what those of new pairs will.
_RAREST = 2
_HEAD_WORDS, _MOST_CODES = 12, 8
_SIGNS = re.compile(r"[^\w\n]|_")
_WITH_A_DIGIT = re.compile(r"(?<!\S)[^\s\d]*\d\S*")


def _presence(rows: np.ndarray, hashes: np.ndarray, texts: int) -> sparse.csr_matrix:
    buckets = (hashes * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _BUCKET_BITS)).astype(np.int32)
    return sparse.csr_matrix((np.ones(len(rows), bool), (rows, buckets)), (texts, 1 << _BUCKET_BITS))


def _words(texts: Sequence[str]) -> sparse.csr_matrix:
    words = [text.encode(errors="replace").split() for text in texts]
    hashes = np.array([zlib.crc32(word) for row in words for word in row], np.uint64)
    return _presence(np.repeat(np.arange(len(texts)), list(map(len, words))), hashes, len(texts))


def _ngrams(spell: Callable[[str], str], sizes: Sequence[int], texts: Sequence[str]) -> sparse.csr_matrix:
    """Of each line that `spell` makes of a text. The hashes of all texts are rolled at once."""
    spelt = [spell(text) + "\n" for text in texts]
    letters = np.frombuffer("".join(spelt).encode("utf-32-le", "replace"), np.uint32)
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), list(map(len, spelt)))
    hashes, is_whole, found = np.zeros(len(letters), np.uint64), np.ones(len(letters), bool), []
    for size in range(1, max(sizes) + 1):
        last = np.roll(letters, 1 - size)
        hashes, is_whole = hashes * np.uint64(1_000_003) + last, is_whole & (last != ord("\n"))
        if size in sizes:
            found.append((rows[is_whole], hashes[is_whole]))
    of_rows, of_hashes = map(np.concatenate, zip(*found, strict=True))
    return _presence(of_rows, of_hashes, len(texts))


# Words; letters within words; letters within words that hold a digit; and the opening, which is often a name.
_TERMS: tuple[Callable[[Sequence[str]], sparse.csr_matrix], ...] = (
    _words,
    partial(_ngrams, lambda text: " " + text.replace(" ", " \n ") + " ", (3, 4)),
    partial(_ngrams, lambda text: _SIGNS.sub("", "\n".join(_WITH_A_DIGIT.findall(text))), (3, 4, 5, 6)),
    partial(_ngrams, lambda text: _SIGNS.sub("", "".join(text.split()[:_HEAD_WORDS])), (3, 5)),
)
# So many of the first features rise with the chance of a match.
CLOSENESS = len(_TERMS) + 1
WIDTH = CLOSENESS + 12


def _cut(text: str) -> str:
    return " ".join(words_of(text))


@lru_cache(maxsize=1 << 14)
def _codes(text: str) -> tuple[list[str], str]:
    """Its words that may be model numbers, and its letters and digits, as shops differ in their signs and spaces."""
    squashed = {_SIGNS.sub("", word): word for word in _WITH_A_DIGIT.findall(text)}
    codes = [code for code, word in squashed.items() if len(code) > 3 and (word.isdigit() or not code.isdigit())]
    return codes[:_MOST_CODES], _SIGNS.sub("", text)


def _codes_found(text: str, other: str) -> tuple[float, ...]:
    """How well the other text holds this one's codes. A near miss is often a sister product."""
    if not (codes := _codes(text)[0]):
        return (0,) * 6
    letters = _codes(other)[1]
    found = [fuzz.partial_ratio(code, letters) / 100 for code in codes]
    longest = max((len(code) for code in codes if code in letters), default=0)
    return longest**0.5, 1, sum(found) / len(found), max(found), found[0], any(0.7 <= share < 1 for share in found)


def rarities(texts: Sequence[str], normalise: Callable[[str], str] = str) -> dict[str, np.ndarray]:
    """In how many of the texts each common term occurs, as arrays that can be saved."""
    sample = [_cut(normalise(text)) for text in texts[:: 1 + len(texts) // _MOST_COUNTED_TEXTS]]
    counts = np.zeros((len(_TERMS), 1 << _BUCKET_BITS), np.int32)
    for start, (kind, terms) in product(range(0, len(sample), _TEXTS_AT_ONCE), enumerate(_TERMS)):
        counts[kind] += np.bincount(terms(sample[start : start + _TEXTS_AT_ONCE]).indices, minlength=counts.shape[1])
    common = np.flatnonzero(counts > _RAREST).astype(np.int32)
    return {"common_terms": common, "term_counts": counts.ravel()[common], "counted_texts": np.array([len(sample)])}


def _squared_weights(counted: Mapping[str, np.ndarray]) -> np.ndarray:
    counts = np.full((len(_TERMS), 1 << _BUCKET_BITS), _RAREST, np.float32)
    counts.ravel()[counted["common_terms"]] = counted["term_counts"]
    return np.square(np.log((int(counted["counted_texts"][0]) + _RAREST) / counts) + 1)


def match_features(pairs: Pairs, *counted: Mapping[str, np.ndarray]) -> np.ndarray:
    """For each of some `rarities`, a row per pair: a TF-IDF cosine by each kind of term, one closeness, and the codes.

    Score no pair by rarities that count its own fold: they show how many partners a text has, as the graph does.
    """
    weights = np.stack(list(map(_squared_weights, counted)), axis=-1)
    parts = [_features(part.map_text(_cut), weights) for part in pairs.in_parts(_TEXTS_AT_ONCE // 2, "matching terms")]
    return np.concatenate([np.empty((len(counted), 0, WIDTH)), *parts], axis=1, dtype=np.float32)


def _features(pairs: Pairs, squared_weights: np.ndarray) -> np.ndarray:
    (texts, ends), features = pairs.numbered(), np.empty((squared_weights.shape[-1], len(pairs), WIDTH), np.float32)
    for kind, (terms, weights) in enumerate(zip(_TERMS, squared_weights, strict=True)):
        held = terms(texts)
        lengths = np.sqrt(held @ weights).clip(min=1e-9)
        features[..., kind] = (held[ends[:, 0]].multiply(held[ends[:, 1]]) @ weights / lengths[ends].prod(1)).T
    both_ways = zip(pairs.first, pairs.second, strict=True)
    codes = np.sort([(_codes_found(first, second), _codes_found(second, first)) for first, second in both_ways], axis=1)
    features[..., len(_TERMS)] = features[..., : len(_TERMS)].mean(-1) + codes[:, :, 0].mean(1) / 9
    features[..., CLOSENESS:] = codes.reshape(len(pairs), -1)
    return features
