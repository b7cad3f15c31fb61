"""Pretraining ELMo as a language model in both directions, through the one training loop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from kit.core.failures import InputError
from kit.core.files import write_json
from kit.core.settings import Count, Fraction, NonNegative, Positive, Whole
from kit.embeddings.bilm import BEGIN, END, BiLm, sentence_batch
from kit.embeddings.corpus import Sentences
from kit.training.batching import Batch
from kit.training.checkpoints import save_tensors
from kit.training.loop import train_network
from kit.training.loop_settings import LoopSettings
from kit.training.runtime import Runtime

_BLOCKS_PER_POOL = 100


@dataclass(frozen=True, kw_only=True)
class ElmoSettings(LoopSettings):
    preprocess: str = "words"
    character_size: Count = 12
    filters: str = "2x32,4x128,6x128,8x32"  # width in bytes x count; an Arabic letter is two bytes
    highways: Whole = 1
    cell_size: Count = 64
    projection_size: Count = 160
    max_vocabulary: Count = 20_000  # of the softmax; the input is characters
    negatives: Whole = 256  # sampled for the softmax; 0 takes the whole vocabulary
    dropout: Fraction = 0.0
    epochs: Count = 1
    batch_size: Count = 128  # sentences
    learning_rate: Positive = 2e-3
    warmup: Fraction = 0.05
    clip_norm: NonNegative = 10.0

    def options(self) -> dict[str, Any]:
        try:
            filters = [
                [int(width), int(count)] for width, count in (part.split("x") for part in self.filters.split(","))
            ]
            if not all(0 < width <= 50 and count > 0 for width, count in filters):
                raise ValueError(filters)
        except ValueError:
            raise InputError(
                f"the setting filters is {self.filters!r}; expected WIDTHxCOUNT,... as in 2x32,4x64"
            ) from None
        lstm = {"dim": self.cell_size, "projection_dim": self.projection_size, "cell_clip": 3, "proj_clip": 3}
        characters = {"embedding": {"dim": self.character_size}, "filters": filters, "n_highway": self.highways}
        return {
            "lstm": lstm | {"n_layers": 2, "use_skip_connections": True},
            "char_cnn": characters | {"n_characters": 262, "max_characters_per_token": 50, "activation": "relu"},
        }


PAPER = {
    "preprocess": "aravec",
    "character_size": 16,
    "filters": "1x32,2x32,3x64,4x128,5x256,6x512,7x1024",
    "highways": 2,
    "cell_size": 4096,
    "projection_size": 512,
    "max_vocabulary": 6692,
    "negatives": 0,
    "dropout": 0.1,
    "epochs": 10,
    "optimizer": "adagrad",
    "learning_rate": 0.2,
    "schedule": "constant",
    "weight_decay": 0.0,
}
SMALL = {"batch_size": 64}


class Blocks:
    """The corpus on disk in blocks of sentences of similar length. A row is a block, and only its offset is kept."""

    def __init__(self, sentences: Sentences, path: Path, size: int, ids: dict[str, int], token_length: int) -> None:
        self.path, self.ids, self.token_length = path, ids, token_length
        offsets, stream = [], iter(sentences)
        with path.open("wb") as file:
            while pool := sorted(islice(stream, size * _BLOCKS_PER_POOL), key=len):
                for start in range(0, len(pool), size):
                    offsets.append(file.tell())
                    file.write("\t".join(map(" ".join, pool[start : start + size])).encode() + b"\n")
        self.offsets, self.lengths = np.array(offsets), np.ones(len(offsets))

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> Batch:
        with self.path.open("rb") as file:
            file.seek(self.offsets[rows[0]])
            sentences = [sentence.split() for sentence in file.readline().decode().split("\t")]
        tokens, batch = sentence_batch(sentences, self.token_length)
        return batch | {"targets": torch.tensor([self.ids.get(token, 0) for token in tokens])[batch["tokens"]]}


class LanguageModel(nn.Module):
    chances: torch.Tensor

    def __init__(self, settings: ElmoSettings, counts: Sequence[int]) -> None:
        super().__init__()
        self.bilm, self.negatives = BiLm(settings.options(), settings.dropout), settings.negatives
        self.words = nn.Parameter(torch.randn(len(counts), self.bilm.size) * self.bilm.size**-0.5)
        self.bias = nn.Parameter(torch.zeros(len(counts)))
        weights = torch.tensor(counts, dtype=torch.float32).clamp(min=1) ** 0.75
        self.register_buffer("chances", weights / weights.sum())

    def forward(self, batch: Batch) -> torch.Tensor:
        ahead, behind = self.bilm.dropout(self.bilm(batch)[0][-1]).chunk(2, -1)
        real, targets = batch["mask"][:, 1:], batch["targets"]
        states = torch.cat([ahead[:, :-1][real], behind[:, 1:][real]])
        wanted = torch.cat([targets[:, 1:][real], targets[:, :-1][real]])
        if not 0 < self.negatives < len(self.words):
            return functional.cross_entropy(functional.linear(states, self.words, self.bias), wanted)
        # Sampled softmax. Leaving out the correction for how words are drawn only shifts the unused biases.
        drawn = torch.multinomial(self.chances, self.negatives, replacement=True)
        right = (states * functional.embedding(wanted, self.words)).sum(-1) + self.bias.index_select(0, wanted)
        wrong = functional.linear(states, functional.embedding(drawn, self.words), self.bias.index_select(0, drawn))
        return functional.cross_entropy(torch.cat([right[:, None], wrong], 1), torch.zeros_like(wanted))


def pretrain(sentences: Sentences, settings: ElmoSettings, seed: int, runtime: Runtime, folder: Path) -> None:
    options = settings.options()
    common = sentences.counts.most_common(max(1, settings.max_vocabulary - 3))
    rare = sentences.words - sum(count for _, count in common)
    counted = {"<UNK>": rare, BEGIN: sentences.sentences, END: sentences.sentences} | dict(common)
    torch.manual_seed(seed)
    network = LanguageModel(settings, list(counted.values()))
    ids = {word: row for row, word in enumerate(counted)}
    blocks = Blocks(sentences, sentences.path.with_name("blocks"), settings.batch_size, ids, network.bilm.token_length)
    train_network(network, blocks, replace(settings, batch_size=1), seed, runtime)  # One block a step.
    write_json(folder / "options.json", options)
    save_tensors(network.bilm.state_dict(), folder / "weights.safetensors")
