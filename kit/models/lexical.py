"""Logistic regression on the words that only one question has, the shared ones, and string similarities."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product, repeat
from math import log1p
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save
from scipy import sparse

from kit.core.files import write_bytes
from kit.core.settings import Positive, setting
from kit.data.pairs import Pairs
from kit.data.text.subwords import character_ngrams
from kit.features.matching import match_features, rarities
from kit.features.similarity import is_cut, similarities, words_of
from kit.models.base.contract import Context, Range, Settings
from kit.models.base.managed import ManagedModel
from kit.models.blocks.linear import apply_regression, fit_logistic

# Terms are hashed, so that memory is bounded however many there are.
_BUCKETS = 1 << 20
_CROSSED_WORDS, _PAIRS_AT_ONCE = 8, 20_000
# Each block is scaled to this length.
_BLOCKS = {"words": 0.5, "ngrams": 1.0, "crosses": 2.0, "shared": 0.5, "phrases": 1.0}
# Where order matters, these say on which side a word is.
_ORDERED_BLOCKS = _BLOCKS | {"only_first": 0.5, "only_second": 0.7, "ordered_crosses": 1.0}


@dataclass(frozen=True, kw_only=True)
class LexicalSettings(Settings):
    preprocess: str = "terms"
    augment: str = "transitive"
    inverse_penalty: Positive = setting(5.0, "scikit-learn's C: a larger value fits the training pairs more closely")
    similarity_weight: Positive = setting(0.1, "the weight of the string similarities against the words")
    matching: bool = setting(False, "also compare rare words, letters and model numbers, as product names need")


def _bucket(term: str) -> int:
    return zlib.crc32(term.encode()) % _BUCKETS


@lru_cache(maxsize=1 << 17)
def _ngram_buckets(word: str) -> list[int]:
    return [_bucket(ngram) for ngram in character_ngrams(word)]


def _terms(first: str, second: str, ordered: bool) -> tuple[list[int], ...]:
    """One list of buckets for each of the blocks."""
    left, right = dict.fromkeys(words_of(first)), dict.fromkeys(words_of(second))
    only_left, only_right = [word for word in left if word not in right], [word for word in right if word not in left]
    ngrams = [{bucket for word in words for bucket in _ngram_buckets(word)} for words in (only_left, only_right)]
    crosses = list(product(only_left[:_CROSSED_WORDS], only_right[:_CROSSED_WORDS]))
    openings = [sorted((" ".join(list(left)[:count]), " ".join(list(right)[:count]))) for count in (1, 2, 3)]
    terms = (
        [_bucket(word) for word in only_left + only_right],
        list(ngrams[0] ^ ngrams[1]),
        [_bucket("|".join(sorted(cross))) for cross in crosses],
        [_bucket(word) for word in left if word in right],
        [_bucket("|".join(phrase)) for phrase in (*openings, sorted(map(" ".join, (only_left, only_right))))],
    )
    if not ordered:
        return terms
    return *terms, *([*map(_bucket, words)] for words in (only_left, only_right, map("|".join, crosses)))


def string_features(pairs: Pairs, ordered: bool) -> np.ndarray:
    """The similarities, which are symmetric. Where order matters, also each side's size and how much it shares."""
    if not ordered:
        return similarities(pairs)
    sides = np.fromiter(map(_sides, pairs.first, pairs.second), np.dtype((np.float32, 8)), len(pairs))
    return np.hstack([similarities(pairs), sides])


def _sides(first: str, second: str) -> list[float]:
    left, right = set(words_of(first)), set(words_of(second))
    return [
        value
        for text, own, other in ((first, left, right), (second, right, left))
        for value in (log1p(len(text)), log1p(len(own - other)), len(own & other) / max(1, len(own)), own <= other)
    ]


def _presence(rows: Iterable[list[int]]) -> sparse.csr_matrix:
    columns, offsets = [], [0]
    for row in rows:
        columns += row
        offsets.append(len(columns))
    matrix = sparse.csr_matrix((np.ones(len(columns), np.float32), columns, offsets), (len(offsets) - 1, _BUCKETS))
    matrix.sum_duplicates()
    return matrix


def _blocks(pairs: Pairs, ordered: bool) -> list[sparse.csr_matrix]:
    parts = []
    for part in pairs.in_parts(_PAIRS_AT_ONCE, "listing terms"):
        terms = map(_terms, part.first, part.second, repeat(ordered))
        parts.append([_presence(block) for block in zip(*terms, strict=True)])
    return [sparse.vstack(block, format="csr") for block in zip(*parts, strict=True)]


class Lexical(ManagedModel):
    shares_test_pass = True
    settings_type = LexicalSettings
    presets = {"default": {"matching": True}}
    search_space = {
        "inverse_penalty": Range(0.5, 50.0, log=True),
        "similarity_weight": Range(0.03, 1.0, log=True),
        "augment": ("none", "transitive"),
    }

    @property
    def _lengths(self) -> dict[str, float]:
        return _ORDERED_BLOCKS if self.task.ordered else _BLOCKS

    def _inputs(self, pairs: Pairs, models: Sequence[Self]) -> tuple[list[sparse.csr_matrix], list[np.ndarray]]:
        """The terms, and for each model the similarities."""
        blocks, strings = _blocks(pairs, self.task.ordered), string_features(pairs, self.task.ordered)
        if not self.settings.matching:
            return blocks, [strings] * len(models)
        return blocks, [np.hstack([strings, own]) for own in match_features(pairs, *(it.learned for it in models))]

    def _matrix(self, blocks: list[sparse.csr_matrix], dense: np.ndarray) -> sparse.csr_matrix:
        from sklearn.preprocessing import normalize

        learned = self.learned
        parts = [
            length * normalize(block[:, learned[f"{name}.columns"]] @ sparse.diags(learned[f"{name}.idf"]))
            for (name, length), block in zip(self._lengths.items(), blocks, strict=True)
            if len(learned[f"{name}.idf"])
        ]
        scaled = (dense - learned["mean"]) / learned["spread"] * self.settings.similarity_weight
        return sparse.hstack([*parts, sparse.csr_matrix(scaled)], format="csr", dtype=np.float64)

    def fit(self, pairs: Pairs, context: Context) -> None:
        from sklearn.linear_model import LogisticRegression

        self.task = context.task
        self.learned = rarities(pairs.questions()) if self.settings.matching else {}
        blocks, (dense,) = self._inputs(pairs, [self])
        self.learned |= {"mean": dense.mean(0), "spread": dense.std(0) + 0.01}
        for name, block in zip(self._lengths, blocks, strict=True):
            counts = np.bincount(block.indices, minlength=_BUCKETS)
            columns = np.flatnonzero(counts)
            self.learned[f"{name}.columns"] = columns
            self.learned[f"{name}.idf"] = (np.log((1 + len(pairs)) / (1 + counts[columns])) + 1).astype(np.float32)
        regression = LogisticRegression(
            C=self.settings.inverse_penalty,
            solver="liblinear",
            dual=True,
            tol=0.05,
            random_state=context.seed,
            max_iter=2000,
        )
        self.learned |= fit_logistic(regression, self._matrix(blocks, dense), pairs.labels, self.task.target)

    def predict(self, pairs: Pairs) -> np.ndarray:
        return self.predict_together([self], pairs)[0]

    @classmethod
    def predict_together(cls, models: Sequence[Any], pairs: Pairs) -> list[np.ndarray]:
        """Finding the terms is most of the work, and they are the same for every fold and seed."""
        blocks, of_models = models[0]._inputs(pairs, models)
        return [
            apply_regression(model.learned, model._matrix(blocks, dense), model.task.target)
            for model, dense in zip(models, of_models, strict=True)
        ]

    def save(self, folder: Path) -> None:
        write_bytes(folder / "lexical.safetensors", save(self.learned))

    def load(self, folder: Path, context: Context) -> None:
        self.task, self.learned = context.task, load_file(folder / "lexical.safetensors")

    def count_cut(self, pairs: Pairs) -> int:
        return sum(is_cut(first) or is_cut(second) for first, second in zip(pairs.first, pairs.second, strict=True))
