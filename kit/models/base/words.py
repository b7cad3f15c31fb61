"""Questions as words with trainable embeddings, either whole or as bags of character n-grams."""

import zlib
from abc import abstractmethod
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from kit.core.files import read_json, write_json
from kit.core.settings import Count, Fraction, setting
from kit.data.pairs import Pairs
from kit.data.text.subwords import character_ngrams
from kit.models.base.contract import Context
from kit.models.base.network import NetworkModel, NetworkSettings, PairNetwork, label_batch
from kit.training.batching import Batch, Ragged, tokenise

_MOST_TERMS = 60_000
# Words without a known term share these rows, so that two different ones rarely look the same.
_SPARE_ROWS = 256


@dataclass(frozen=True, kw_only=True)
class WordSettings(NetworkSettings):
    preprocess: str = "terms"
    max_words: Count = setting(64, "the words read of each text")
    embedding_size: Count = setting(64, "the values in a word's trained vector")
    subwords: bool = setting(True, "make a word's vector from its character n-grams")
    word_dropout: Fraction = setting(0.0, "the share of words whose trained vector is hidden in training")


def split_words(question: str, most: int) -> list[str]:
    """An empty question is one unknown word."""
    return question.split(maxsplit=most)[:most] or [""]


def count_long_pairs(pairs: Pairs, most: int) -> int:
    long = {question for question in pairs.questions() if len(question.split(maxsplit=most)) > most}
    return sum(first in long or second in long for first, second in zip(pairs.first, pairs.second, strict=True))


@dataclass(frozen=True)
class Vocabulary:
    rows: dict[str, int]
    subwords: bool

    @classmethod
    def of(cls, terms: list[str], subwords: bool) -> "Vocabulary":
        return cls({term: _SPARE_ROWS + row for row, term in enumerate(terms)}, subwords)

    @classmethod
    def learn(cls, questions: list[str], settings: WordSettings) -> "Vocabulary":
        words = Counter(word for question in questions for word in split_words(question, settings.max_words))
        counts: Counter[str] = Counter()
        for word, count in words.items():
            counts.update(dict.fromkeys(cls({}, settings.subwords).terms(word), count))
        common = [term for term, count in counts.most_common(_MOST_TERMS) if count > 1 or not settings.subwords]
        return cls.of(common, settings.subwords)

    def __len__(self) -> int:
        return _SPARE_ROWS + len(self.rows)

    def terms(self, word: str) -> list[str]:
        return [f"<{word}>", *character_ngrams(word)] if self.subwords else [word]

    def bag(self, word: str) -> list[int]:
        known = [self.rows[term] for term in self.terms(word) if term in self.rows]
        return known or [zlib.crc32(word.encode()) % _SPARE_ROWS]


@dataclass(frozen=True)
class WordExamples:
    """`questions` holds word numbers, and `bags` each word's embedding rows. A batch embeds each of its words once."""

    questions: Ragged
    bags: Ragged
    ends: np.ndarray
    labels: np.ndarray
    swaps: bool = False  # whether training takes a pair in either order

    @property
    def lengths(self) -> np.ndarray:
        return self.questions.lengths()[self.ends].max(1)

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> Batch:
        ends = random.permuted(self.ends[rows], axis=1) if random and self.swaps else self.ends[rows]
        numbers, mask = self.questions.padded(ends.T.ravel())
        distinct, words = np.unique(numbers, return_inverse=True)
        terms, real = self.bags.padded(distinct)
        offsets = np.concatenate([[0], real.sum(1).cumsum()[:-1]])
        arrays = {"words": words.reshape(mask.shape), "mask": mask, "terms": terms[real], "offsets": offsets}
        return {name: torch.from_numpy(array) for name, array in arrays.items()} | label_batch(self.labels, rows)


class WordEmbedding(nn.Module):
    def __init__(self, rows: int, settings: WordSettings) -> None:
        super().__init__()
        self.bags = nn.EmbeddingBag(rows, settings.embedding_size, mode="mean")
        # Glorot, as TensorFlow does: with PyTorch's N(0, 1) the siamese distances are so large that nothing learns.
        nn.init.xavier_uniform_(self.bags.weight)
        self.norm = nn.LayerNorm(settings.embedding_size) if settings.subwords else nn.Identity()
        self.word_dropout = settings.word_dropout

    def whole(self, batch: Batch) -> torch.Tensor:
        return functional.embedding(batch["words"], self.norm(self.bags(batch["terms"], batch["offsets"])))

    def kept(self, batch: Batch) -> torch.Tensor:
        """0 for padding and for dropped words. A word is dropped from both questions or from neither."""
        kept = batch["mask"]
        if self.training and self.word_dropout:
            kept = kept & (torch.rand(len(batch["offsets"]), device=kept.device) >= self.word_dropout)[batch["words"]]
        return kept[..., None]

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.whole(batch) * self.kept(batch)


class WordModel(NetworkModel):
    @abstractmethod
    def _build(self, embedding: WordEmbedding) -> PairNetwork: ...

    def _adopt(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.network = self._build(WordEmbedding(len(vocabulary), self.settings))

    def _begin(self, pairs: Pairs, context: Context) -> WordExamples:
        self._adopt(Vocabulary.learn(context.questions or pairs.questions(), self.settings))
        return self._encode(pairs)

    def _encode(self, pairs: Pairs) -> WordExamples:
        questions, ends = pairs.numbered()
        numbers: dict[str, int] = {}

        def number_words(texts: list[str]) -> dict[str, list[list[int]]]:
            split = (split_words(text, self.settings.max_words) for text in texts)
            return {"words": [[numbers.setdefault(word, len(numbers)) for word in words] for words in split]}

        numbered = tokenise({"text": questions}, number_words)["words"]
        bags = tokenise({"word": list(numbers)}, lambda words: {"terms": [self.vocabulary.bag(word) for word in words]})
        return WordExamples(numbered, bags["terms"], ends, pairs.labels, swaps=not self.task.ordered)

    def _encodes_like(self, other: Self) -> bool:
        return self.vocabulary == other.vocabulary

    def count_cut(self, pairs: Pairs) -> int:
        return count_long_pairs(pairs, self.settings.max_words)

    def save(self, folder: Path) -> None:
        write_json(folder / "vocabulary.json", list(self.vocabulary.rows))
        self._save_network(folder)

    def load(self, folder: Path, context: Context) -> None:
        self.task = context.task
        self._adopt(Vocabulary.of(read_json(folder / "vocabulary.json"), self.settings.subwords))
        self._load_network(folder)
