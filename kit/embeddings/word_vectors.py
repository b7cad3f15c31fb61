"""Word vectors: looking them up, and pretraining them through gensim."""

import sys
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from kit.core.files import read_json, write_bytes, write_json
from kit.core.settings import Count, Fraction, Positive
from kit.data.text.steps import STEPS, fold_text
from kit.embeddings.corpus import Sentences
from kit.embeddings.resuming import Passes
from kit.training.runtime import Runtime

_SENTENCES_PER_PIECE = 250_000


@dataclass(frozen=True, kw_only=True)
class Word2vecSettings:
    preprocess: str = "words"
    size: Count = 128
    skip_gram: bool = True
    window: Count = 4
    negatives: Count = 5
    min_count: Count = 5
    max_vocabulary: Count = 200_000
    subsample: Fraction = 1e-4
    learning_rate: Positive = 0.05
    epochs: Count = 3


PAPER = {"preprocess": "aravec", "size": 300, "skip_gram": False, "window": 3, "epochs": 5, "max_vocabulary": 2_000_000}
SMALL = {"epochs": 20, "subsample": 1e-3}


def _pieces(sentences: Sentences) -> Iterator[list[list[str]]]:
    # Interned, a piece holds each distinct word once.
    stream = (list(map(sys.intern, sentence)) for sentence in sentences)
    while piece := list(islice(stream, _SENTENCES_PER_PIECE)):
        yield piece


def pretrain(sentences: Sentences, settings: Word2vecSettings, seed: int, runtime: Runtime, folder: Path) -> None:
    from gensim.models import Word2Vec

    words = sentences.vocabulary(settings.min_count, settings.max_vocabulary)
    model = Word2Vec(
        vector_size=settings.size,
        sg=int(settings.skip_gram),
        window=settings.window,
        negative=settings.negatives,
        min_count=1,
        sample=settings.subsample,
        alpha=settings.learning_rate,
        seed=seed,
        workers=1,  # More would race, and the same seed would give other vectors.
    )
    model.build_vocab_from_freq({word: sentences.counts[word] for word in words})
    # The same stream as gensim's own, but from a generator whose state can be saved.
    random = np.random.MT19937()
    random.state = model.random.get_state(legacy=False)
    model.random = np.random.RandomState(random)
    passes = Passes({"inputs": model.wv.vectors, "outputs": model.syn1neg}, random, runtime)
    fall = (model.alpha - model.min_alpha) / (settings.epochs * sentences.sentences)
    for done, piece in passes.over(lambda: _pieces(sentences), settings.epochs, sentences.sentences):
        start, end = (settings.learning_rate - fall * count for count in (done, done + len(piece)))
        model.train(piece, total_examples=len(piece), epochs=1, start_alpha=start, end_alpha=end)
    write_json(folder / "words.json", list(model.wv.index_to_key))
    write_bytes(folder / "weights.safetensors", save({"vectors": model.wv.vectors}))


@dataclass(frozen=True, eq=False)
class WordVectors:
    """`subwords` is a fastText model, which also has vectors for words that it has not seen."""

    rows: dict[str, int]
    matrix: np.ndarray
    subwords: Any = None
    respells: bool = True
    layers = 1

    @property
    def size(self) -> int:
        return self.matrix.shape[1]

    @cached_property
    def _spread(self) -> float:
        return float(self.matrix[:20_000].std())

    def find(self, word: str) -> np.ndarray | None:
        """A word is looked up as it is, and then once normalised, since files do not say how their words were."""
        row = self.rows.get(word)
        if row is None and self.respells:
            spellings = (STEPS["aravec"](word), word.lower(), fold_text(word))
            row = next((self.rows[spelling] for spelling in spellings if spelling in self.rows), None)
        if row is not None:
            return self.matrix[row]
        return self.subwords[word] if self.subwords is not None and word else None

    def covers(self, word: str) -> bool:
        return self.find(word) is not None

    def _vector(self, word: str) -> np.ndarray:
        if (found := self.find(word)) is not None:
            return found
        # Fixed by its spelling, so that an unknown word still matches itself in the other question.
        return np.random.default_rng(zlib.crc32(word.encode())).normal(0, self._spread, self.size).astype(np.float32)

    def states(self, questions: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """For each question, an array of (words, 1, size)."""
        vectors = {word: self._vector(word) for word in {word for words in questions for word in words}}
        return [np.stack([vectors[word] for word in words])[:, None] for words in questions]


def load(folder: Path) -> WordVectors:
    rows = {word: row for row, word in enumerate(read_json(folder / "words.json"))}
    return WordVectors(rows, load_file(folder / "weights.safetensors")["vectors"])
