"""A frozen encoder's view of each word in its question: a few of its layers, each cut down by PCA."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load, save

from kit.core.failures import InputError, KitError
from kit.models.base.words import split_words
from kit.models.pretrained import loading
from kit.models.pretrained.checkpoint_folders import hash_weights
from kit.training.devices import inferring, process_state

# The embeddings, and the layers a third, two thirds and all of the way up.
VIEWS = 4
_PIECES_AT_ONCE = {"cpu": 1024, "cuda": 16384}


@dataclass(frozen=True)
class WordReader:
    """The encoder is loaded only when a question has to be read."""

    folder: Path
    layers: int
    max_words: int
    max_length: int
    precision: str

    @property
    def stored_type(self) -> type[np.floating]:
        """Rounding fp32 states would turn a batch's last-digit differences into ones that a probability shows."""
        return np.float32 if self.precision == "fp32" else np.float16

    def count_words(self, questions: list[str]) -> np.ndarray:
        return np.array([len(split_words(question, self.max_words)) for question in questions], dtype=np.int64)

    def read(self, questions: list[str]) -> np.ndarray:
        """(words, VIEWS, the encoder's width), question after question. A word's state is the mean of its pieces'."""
        ids, shares = self._cut_into_pieces(questions)
        lengths, states = np.array([len(row) for row in ids]), {}
        encoder = _encoder(self.folder, self.layers, self.precision, hash_weights(self.folder))
        device = process_state().device
        # Only questions of one length share a batch: in 16 bits, padding would change how their sums are rounded.
        for length in np.unique(lengths).tolist():
            alike, size = np.flatnonzero(lengths == length), max(1, _PIECES_AT_ONCE.get(device.type, 1024) // length)
            for rows in np.array_split(alike, -(-len(alike) // size)):
                batch = torch.tensor([ids[row] for row in rows], device=device)
                with inferring(device, self.precision):
                    output = encoder(input_ids=batch, attention_mask=torch.ones_like(batch), output_hidden_states=True)
                layers = output.hidden_states
                chosen = [layers[round(view * (len(layers) - 1) / (VIEWS - 1))].float() for view in range(VIEWS)]
                for row, pieces in zip(rows.tolist(), torch.cat(chosen, -1).cpu().numpy(), strict=True):
                    states[row] = shares[row] @ pieces
        words = np.concatenate([states.pop(row) for row in range(len(questions))])
        if not np.isfinite(words).all():
            raise KitError(f"the encoder in {self.folder} overflows in {self.precision}; use --precision fp32")
        return words.reshape(len(words), VIEWS, -1)

    def _cut_into_pieces(self, questions: list[str]) -> tuple[list[list[int]], list[np.ndarray]]:
        """Each question's piece ids, and each piece's share in each of its words."""
        words = [split_words(question, self.max_words) for question in questions]
        cut = loading.load_tokenizer(self.folder)(
            list(map(" ".join, words)), truncation=True, max_length=self.max_length, return_offsets_mapping=True
        )
        if "offset_mapping" not in cut:
            raise InputError(f"the tokenizer in {self.folder} cannot say which word a piece is from; choose another")
        # A tokenizer without special tokens gives nothing for an empty question.
        spans = [row or [(0, 0)] for row in cut["offset_mapping"]]
        return [row or [0] for row in cut["input_ids"]], list(map(_shares, words, spans))


def _shares(words: list[str], spans: list[tuple[int, int]]) -> np.ndarray:
    starts, ends = np.array(spans).T
    owners = np.searchsorted(np.cumsum([len(word) + 1 for word in words]), ends, side="right")
    owns = (owners == np.arange(len(words))[:, None]) & (ends > starts)
    # A word that the tokenizer drops, or that lies beyond max_length, takes the mean of its question.
    owns[~owns.any(1)] = True
    return (owns / owns.sum(1, keepdims=True)).astype(np.float32)


@lru_cache(maxsize=2)
def _encoder(folder: Path, layers: int, precision: str, _weights_hash: str) -> Any:
    return loading.frozen(loading.load_encoder(folder, layers), precision)


def release_encoders() -> None:
    _encoder.cache_clear()


@dataclass(frozen=True)
class Projection:
    """Takes each view to its first principal components. It is learnt from text alone, and kept as safetensors."""

    content: bytes

    @classmethod
    def learn(cls, states: np.ndarray, size: int) -> "Projection":
        means, axes = [], []
        for view in states.transpose(1, 0, 2):
            mean, spread = view.mean(0, dtype=np.float64), view.std(0, dtype=np.float64) + 1e-6
            standard = (view - mean) / spread
            variances, directions = np.linalg.eigh(standard.T @ standard / len(view))
            variances, directions = variances[::-1][:size].clip(min=1e-3), directions[:, ::-1][:, :size]
            # Halfway to whitening, so that no few directions decide a cosine. A value's mean square becomes 1.
            scaled = directions / spread[:, None] * variances**-0.25 / np.sqrt(np.sqrt(variances).mean())
            means.append(mean)
            axes.append(scaled)
        return cls(save({"means": np.array(means, np.float32), "axes": np.array(axes, np.float32)}))

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return load(self.content)

    @property
    def size(self) -> int:
        """Values in one view: fewer than asked for where the encoder is narrow."""
        return self._arrays["axes"].shape[-1]

    def __call__(self, states: np.ndarray) -> np.ndarray:
        # In float64, so that a word's result does not depend on how many others come with it.
        views = zip(states.transpose(1, 0, 2), self._arrays["means"], self._arrays["axes"], strict=True)
        return np.stack([(view - mean).astype(np.float64) @ axes for view, mean, axes in views], 1)
