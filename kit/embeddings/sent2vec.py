"""Sent2vec (Pagliardini, Gupta and Jaggi 2018): a sentence is the mean of its words' and bigrams' vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional

from kit.core.failures import KitError
from kit.core.files import read_json, write_json
from kit.core.settings import Count, Positive, Whole
from kit.embeddings.corpus import Sentences
from kit.embeddings.resuming import Passes
from kit.training.checkpoints import save_tensors
from kit.training.runtime import Runtime

_PLACEHOLDER = 0
_SENTENCES_PER_POOL = 2000
_TARGETS_PER_STEP = 256


@dataclass(frozen=True, kw_only=True)
class Sent2vecSettings:
    preprocess: str = "words"
    size: Count = 128
    negatives: Count = 5
    min_count: Count = 5
    max_vocabulary: Count = 200_000
    buckets: Count = 100_000
    dropped_positions: Whole = 2
    subsample: Positive = 1e-4
    learning_rate: Positive = 0.2
    epochs: Count = 2


PAPER = {
    "preprocess": "aravec",
    "size": 300,
    "negatives": 25,
    "min_count": 100,
    "max_vocabulary": 2_000_000,
    "buckets": 2_000_000,
    "learning_rate": 0.05,
    "epochs": 5,
}
SMALL = {"epochs": 25, "size": 600, "buckets": 20_000, "subsample": 1e-2}


def bigram_rows(ids: np.ndarray, vocabulary: int, buckets: int) -> np.ndarray:
    """The input rows of the bigrams along the last axis. Two ids are too small for the hash to wrap at 2**64."""
    return vocabulary + (116049371 * ids[..., :-1] + ids[..., 1:]) % buckets


@dataclass(frozen=True, eq=False)
class Sent2vec:
    """Word ids count from 1; the rows after the words are the bigram buckets."""

    ids: dict[str, int]
    inputs: torch.Tensor

    @property
    def vocabulary(self) -> int:
        return len(self.ids) + 1

    def covers(self, word: str) -> bool:
        return word in self.ids

    def known(self, words: Sequence[str]) -> list[int]:
        return [self.ids[word] for word in words if word in self.ids]

    def bigrams(self, ids: np.ndarray) -> np.ndarray:
        return bigram_rows(ids, self.vocabulary, len(self.inputs) - self.vocabulary)

    def sentence_vectors(self, questions: Sequence[Sequence[str]]) -> np.ndarray:
        table = self.inputs.numpy()
        vectors = np.zeros((len(questions), table.shape[1]), np.float32)
        for row, words in enumerate(questions):
            if len(ids := np.array(self.known(words), np.int64)):
                vectors[row] = table[np.concatenate([ids, self.bigrams(ids)])].mean(0)
        return vectors


def contexts(
    model: Sent2vec, ids: np.ndarray, places: np.ndarray, dropped: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For sentences padded with -1 and a target's place in each: the input rows, and which of them count."""
    real, altered = ids >= 0, ids.clip(min=0)
    altered[np.arange(len(ids)), places] = _PLACEHOLDER
    ranks = np.where(real, random.random(ids.shape), 2).argsort(1).argsort(1)
    unmarked = real & (ranks >= np.clip(real.sum(1, keepdims=True) - 2, 0, dropped))
    return np.hstack([altered, model.bigrams(altered)]), np.hstack([real, unmarked[:, :-1] & unmarked[:, 1:]])


def _pools(model: Sent2vec, sentences: Sentences) -> Iterator[np.ndarray]:
    stream = (ids for ids in map(model.known, sentences) if len(ids) > 1)
    while pool := list(islice(stream, _SENTENCES_PER_POOL)):
        longest = max(map(len, pool))
        yield np.array([ids + [-1] * (longest - len(ids)) for ids in pool])


def _step(
    inputs: torch.Tensor, outputs: torch.Tensor, rows: np.ndarray, used: np.ndarray, words: np.ndarray, rate: float
) -> None:
    """One SGD step on the summed loss. Column 0 of `words` is the target, and the rest are negatives."""
    sizes, flat, candidates = torch.from_numpy(used.sum(1)), torch.from_numpy(rows[used]), torch.from_numpy(words)
    context = functional.embedding_bag(flat, inputs, sizes.cumsum(0) - sizes, mode="mean")
    chosen = functional.embedding(candidates, outputs)
    pull = -(chosen * context[:, None]).sum(-1).sigmoid()
    pull[:, 0] += 1
    pull *= rate
    outputs.index_add_(0, candidates.flatten(), (pull[..., None] * context[:, None]).flatten(0, 1))
    inputs.index_add_(0, flat, ((pull[..., None] * chosen).sum(1) / sizes[:, None]).repeat_interleave(sizes, 0))


def pretrain(sentences: Sentences, settings: Sent2vecSettings, seed: int, runtime: Runtime, folder: Path) -> None:
    words, random = (
        sentences.vocabulary(settings.min_count, settings.max_vocabulary),
        np.random.default_rng(seed),
    )
    if len(words) < 2:
        raise KitError("fewer than two words reach min_count; lower it")
    counts = np.array([sentences.counts[word] for word in words], float)
    ratio = settings.subsample / (counts / counts.sum())
    target_chance = np.concatenate([[0], np.sqrt(ratio) + ratio])
    cumulative = np.sqrt(counts).cumsum() / np.sqrt(counts).sum()
    inputs = torch.empty(len(words) + 1 + settings.buckets, settings.size)
    inputs.uniform_(-1 / settings.size, 1 / settings.size, generator=torch.Generator().manual_seed(seed))
    model = Sent2vec({word: row for row, word in enumerate(words, 1)}, inputs)
    outputs, total = torch.zeros(model.vocabulary, settings.size), settings.epochs * sentences.sentences
    # Summed steps on a tiny vocabulary would hit the same rows too often to stay stable.
    step_size = int(np.clip(len(words) // 20, 8, _TARGETS_PER_STEP))

    def with_negatives(targets: np.ndarray) -> np.ndarray:
        drawn = np.repeat(targets[:, None], settings.negatives, 1)
        while (clash := drawn == targets[:, None]).any():
            drawn[clash] = 1 + np.searchsorted(cumulative[:-1], random.random(int(clash.sum())))
        return np.hstack([targets[:, None], drawn])

    passes = Passes({"inputs": inputs.numpy(), "outputs": outputs.numpy()}, random.bit_generator, runtime)
    for done, pool in passes.over(lambda: _pools(model, sentences), settings.epochs, sentences.sentences):
        targets = random.permutation(np.argwhere(random.random(pool.shape) < target_chance[pool.clip(min=0)]))
        for start in range(0, len(targets), step_size):
            which, places = targets[start : start + step_size].T
            rows, used = contexts(model, pool[which], places, settings.dropped_positions, random)
            rate = settings.learning_rate * (1 - (done + len(pool) * start / len(targets)) / total)
            _step(inputs, outputs, rows, used, with_negatives(pool[which, places]), rate)
    if not inputs.isfinite().all():
        raise KitError("Sent2vec diverged; lower learning_rate")
    write_json(folder / "words.json", words)
    save_tensors({"inputs": inputs}, folder / "weights.safetensors")


def load(folder: Path) -> Sent2vec:
    ids = {word: row for row, word in enumerate(read_json(folder / "words.json"), 1)}
    return Sent2vec(ids, load_file(folder / "weights.safetensors")["inputs"])
