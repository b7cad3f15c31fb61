"""Frozen encoders, which turn each distinct question into (words, layers, size) states before training starts."""

import zlib
from collections.abc import Hashable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
import torch
from safetensors.numpy import load
from torch import nn

from kit.core.console import in_progress
from kit.core.memo import Memo
from kit.models.base.network import label_batch
from kit.models.blocks.layers import bidirectional
from kit.training.batching import Batch, sorted_batches
from kit.training.devices import inferring, process_state

Words = Sequence[str]
# A short training would barely move three weights at the rate that suits the rest.
_MIX_SPEED = 8


class Encoder(Hashable, Protocol):
    @property
    def layers(self) -> int: ...

    @property
    def size(self) -> int: ...

    def states(self, questions: Sequence[Words]) -> list[np.ndarray]: ...


@dataclass(frozen=True, eq=False)
class Whitened:
    """Embeddings from a small corpus crowd into a few directions. This spreads each layer evenly over all."""

    source: Encoder
    mean: np.ndarray
    rotation: np.ndarray

    @classmethod
    def learn(cls, source: Encoder, questions: Sequence[Words]) -> "Whitened":
        layers = np.concatenate(source.states(questions[:: max(1, len(questions) // 3000)])).transpose(1, 0, 2)
        mean = layers.mean(1, keepdims=True, dtype=np.float64)
        centred = layers - mean
        variances, axes = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred / layers.shape[1])
        scales = (variances.clip(min=0) + 0.01 * variances.mean(1, keepdims=True) + 1e-12) ** -0.5
        rotation = (axes * scales[:, None]) @ axes.transpose(0, 2, 1)
        return cls(source, mean.astype(np.float32), rotation.astype(np.float32))

    @property
    def layers(self) -> int:
        return self.source.layers

    @property
    def size(self) -> int:
        return self.source.size

    def states(self, questions: Sequence[Words]) -> list[np.ndarray]:
        results: list[np.ndarray] = []
        for start in in_progress("encoding questions", range(0, len(questions), 2000)):
            parts = self.source.states(questions[start : start + 2000])
            turned = ((np.concatenate(parts).transpose(1, 0, 2) - self.mean) @ self.rotation).transpose(1, 0, 2)
            results += np.split(np.ascontiguousarray(turned), np.cumsum([len(part) for part in parts[:-1]], dtype=int))
        return results


@lru_cache(maxsize=1)  # The folds of a seed share one.
def whitened(source: Encoder, questions: tuple[tuple[str, ...], ...]) -> Whitened:
    return Whitened.learn(source, questions)


@lru_cache(maxsize=1)  # So do their saved copies, and with it the RandLSTM's cached questions.
def saved_whitening(source: Encoder, content: bytes) -> Whitened:
    return Whitened(source, **load(content))


def pad_states(states: Sequence[np.ndarray]) -> Batch:
    lengths = np.array([len(question) for question in states])
    mask = np.arange(lengths.max()) < lengths[:, None]
    padded = np.zeros((*mask.shape, *states[0].shape[1:]), np.float32)
    padded[mask] = np.concatenate(states)
    return {"states": torch.from_numpy(padded), "mask": torch.from_numpy(mask)}


class RandLstm:
    """A BiLSTM that is never trained (Wieting and Kiela 2019). Its seed and checksum stand in for its weights."""

    layers = 1

    def __init__(self, source: Encoder, hidden: int, seed: int, pooled: bool = False) -> None:
        """With `pooled`, a question keeps one state, the maximum over its words: wide states would fill the memory."""
        self.source, self.size, self.pooled = source, 2 * hidden, pooled
        with torch.random.fork_rng(devices=[]):
            self.network = bidirectional(nn.LSTM, source.size, hidden).requires_grad_(False)
        # NumPy's legacy generator is the one whose stream is guaranteed never to change.
        random, self.checksum = np.random.RandomState(seed), 0
        for weights in self.network.parameters():
            drawn = random.uniform(-(hidden**-0.5), hidden**-0.5, weights.shape).astype(np.float32)
            self.checksum = zlib.crc32(drawn.data, self.checksum)
            weights.copy_(torch.from_numpy(drawn))
        self.memo = Memo[tuple[str, ...], np.ndarray]()

    def states(self, questions: Sequence[Words]) -> list[np.ndarray]:
        return self.memo.get_many(map(tuple, questions), self._read)

    def _read(self, new: list[tuple[str, ...]]) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
        device = process_state().device
        self.network.to(device)
        for rows in in_progress("encoding questions", sorted_batches(np.array([len(words) for words in new]), 2048)):
            batch = pad_states(self.source.states([new[row] for row in rows]))
            # ELMo's layers weigh equally here: a learned mix would rerun this encoder at every step.
            with inferring(device):
                states = self.network(batch["states"].mean(2).to(device), batch["mask"].to(device)).cpu().numpy()
            for row, question in zip(rows, states, strict=True):
                real = question[: len(new[row]), None]
                yield new[row], real.max(0, keepdims=True) if self.pooled else real.copy()


rand_lstm = lru_cache(maxsize=1)(RandLstm)


@dataclass(frozen=True)
class StateExamples:
    questions: Sequence[Sized]
    ends: np.ndarray
    labels: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        """The longer question's length. The fraction sorts pairs of one shape together, for a tight focus cube."""
        both = np.array([len(question) for question in self.questions])[self.ends]
        return both.max(1) + (both[:, 0] / both.sum(1))

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> Batch:
        ends = self.ends[rows, ::-1] if random and random.integers(2) else self.ends[rows]
        return self.inputs([self.questions[question] for question in ends.T.ravel()]) | label_batch(self.labels, rows)

    def inputs(self, questions: list) -> Batch:
        return pad_states(questions)


class ScalarMix(nn.Module):
    """ELMo's learned mix of layers. A single layer passes through."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(layers), requires_grad=layers > 1)
        self.scale = nn.Parameter(torch.ones(()), requires_grad=layers > 1)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        shares = self.scale * (_MIX_SPEED * self.weights).softmax(0)
        return torch.stack([share * layer for share, layer in zip(shares, states.unbind(2), strict=True)]).sum(0)
