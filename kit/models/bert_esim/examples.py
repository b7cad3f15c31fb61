"""Pairs as `bert_esim` reads them: each word with its encoder states, its n-grams, its spelling and its rarity."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from kit.core.files import read_json, write_json
from kit.data.folds.assignment import components
from kit.data.pairs import Pairs, labelled_pairs
from kit.data.text.steps import keeps_meaning, token_text, word_text
from kit.data.text.subwords import spelling_vector
from kit.models.base.words import Vocabulary, WordExamples, WordSettings, split_words
from kit.models.states.store import StateStore
from kit.training.batching import Batch, Ragged

_MOST_TERMS = 16_000
# Negatives come from this many nearest questions. Above the cosine, a neighbour is too often a paraphrase.
_NEIGHBOURS, _MOST_ALIKE = 5, 0.85
_MOST_SEARCHED, _SEARCHED_AT_ONCE = 20_000, 500


def _folded_words(question: str, most: int, preprocess: str) -> list[str]:
    """Word by word, so that they stay in line with the encoder's, which reads the letters as they are."""
    fold = word_text if keeps_meaning(preprocess) else token_text
    return [fold(word) or word for word in split_words(question, most)]


def _ragged(rows: list[list[int]]) -> Ragged:
    offsets = np.cumsum([0, *map(len, rows)])
    return Ragged(np.fromiter((value for row in rows for value in row), np.int64, offsets[-1]), offsets)


@dataclass(frozen=True)
class Lexicon:
    """What a run knows of words from unlabelled text. `counts` leaves out those that occur once."""

    vocabulary: Vocabulary
    counts: dict[str, int]
    questions: int
    preprocess: str

    @classmethod
    def learn(cls, questions: list[str], settings: WordSettings) -> "Lexicon":
        texts = [" ".join(_folded_words(question, settings.max_words, settings.preprocess)) for question in questions]
        terms = list(Vocabulary.learn(texts, settings).rows)[:_MOST_TERMS]
        counts = Counter(word for text in texts for word in text.split())
        repeated = {word: count for word, count in counts.items() if count > 1}
        return cls(Vocabulary.of(terms, settings.subwords), repeated, len(questions), settings.preprocess)

    @classmethod
    def load(cls, folder: Path, settings: WordSettings) -> "Lexicon":
        saved = read_json(folder / "lexicon.json")
        vocabulary = Vocabulary.of(saved["terms"], settings.subwords)
        return cls(vocabulary, saved["counts"], saved["questions"], settings.preprocess)

    def save(self, folder: Path) -> None:
        saved = {"terms": list(self.vocabulary.rows), "counts": self.counts, "questions": self.questions}
        write_json(folder / "lexicon.json", saved)

    def rarities(self, words: list[str]) -> np.ndarray:
        """-1 for a word in every question, and 0 for one in about every 150th."""
        counts = np.array([self.counts.get(word, 1) for word in words])
        return (np.log(self.questions / counts) / 5 - 1).astype(np.float32)


@dataclass(frozen=True)
class StatePairs:
    """`starts` is by question, `spellings` and `rarities` by word. Pairs from `real_pairs` on are made up."""

    words: WordExamples
    store: StateStore
    starts: np.ndarray
    spellings: np.ndarray
    rarities: np.ndarray
    real_pairs: int
    # Where each pair's context starts in the store, and its number of words.
    contexts: tuple[np.ndarray, np.ndarray] | None

    @classmethod
    def of(cls, pairs: Pairs, lexicon: Lexicon, store: StateStore, contexts: list[str]) -> "StatePairs":
        (questions, ends), numbers = pairs.numbered(), dict[str, int]()
        split = (_folded_words(question, store.reader.max_words, lexicon.preprocess) for question in questions)
        numbered = _ragged([[numbers.setdefault(word, len(numbers)) for word in words] for words in split])
        words = WordExamples(numbered, _ragged(list(map(lexicon.vocabulary.bag, numbers))), ends, pairs.labels)
        spellings, rarities = np.stack(list(map(spelling_vector, numbers))), lexicon.rarities(list(numbers))
        spans = (store.starts(contexts), store.reader.count_words(contexts)) if contexts else None
        return cls(words, store, store.starts(questions), spellings, rarities, len(pairs), spans)

    @property
    def lengths(self) -> np.ndarray:
        return self.words.lengths

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> Batch:
        """The questions are never swapped: a network is either symmetric or meant to learn from their order."""
        questions = self.words.ends[rows].T.ravel()
        numbers, mask = self.words.questions.padded(questions)
        arrays = {
            "states": self.store.take(self.starts[questions, None] + np.arange(mask.shape[1]) * mask),
            "spellings": self.spellings[numbers],
            "rarities": self.rarities[numbers],
            "made_up": rows >= self.real_pairs,
        }
        if self.contexts:
            arrays["context"], arrays["context_mask"] = self.store.padded(*(part[rows] for part in self.contexts))
        return self.words.batch(rows, None) | {name: torch.from_numpy(array) for name, array in arrays.items()}


def neighbour_negatives(pairs: Pairs, store: StateStore, count: int, seed: int) -> Pairs:
    """Questions that read alike but that no chain of training pairs links. Nearly all such pairs differ in meaning."""
    (questions, ends), random = pairs.numbered(), np.random.default_rng(seed)
    searched = random.permutation(len(questions))[:_MOST_SEARCHED]
    texts, groups = [questions[row] for row in searched], components(len(questions), ends)[searched]
    vectors, found = torch.nn.functional.normalize(torch.from_numpy(_mean_states(texts, store)), dim=-1), []
    for start in range(0, len(texts), _SEARCHED_AT_ONCE):
        rows = slice(start, start + _SEARCHED_AT_ONCE)
        cosines = (vectors[rows] @ vectors.T).masked_fill(torch.from_numpy(groups[rows, None] == groups), -1)
        nearest, others = (values.numpy() for values in cosines.topk(min(_NEIGHBOURS, len(texts))))
        for row, place in np.argwhere((nearest > 0) & (nearest < _MOST_ALIKE)):
            found.append((texts[start + row], texts[others[row, place]], 0))
    return labelled_pairs(found[row] for row in random.permutation(len(found))[:count])


def _mean_states(questions: list[str], store: StateStore) -> np.ndarray:
    """Each question's mean state in the top view."""
    starts, counts, means = store.starts(questions), store.reader.count_words(questions), []
    for first in range(0, len(questions), _SEARCHED_AT_ONCE):
        rows = slice(first, first + _SEARCHED_AT_ONCE)
        states, mask = store.padded(starts[rows], counts[rows])
        means.append(
            (states[:, :, -1].astype(np.float32) * mask[..., None]).sum(1) / counts[rows, None].astype(np.float32)
        )
    return np.concatenate(means)
