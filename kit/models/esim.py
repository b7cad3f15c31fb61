"""ESIM (Chen et al. 2017) on subwords: encode, align softly, compare, pool."""

from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

from kit.core.settings import Count, Fraction, Positive, setting
from kit.core.task import Task
from kit.models.base.contract import Range
from kit.models.base.network import PairNetwork
from kit.models.base.words import WordEmbedding, WordModel, WordSettings
from kit.models.blocks.layers import Dropout, bidirectional, masked_max, masked_mean, partner
from kit.training.batching import Batch


@dataclass(frozen=True, kw_only=True)
class EsimSettings(WordSettings):
    augment: str = "transitive"
    embedding_size: Count = 128
    hidden_size: Count = setting(64, "the width of the LSTM in each direction")
    dropout: Fraction = setting(0.2, "the share of values hidden in training")
    word_dropout: Fraction = 0.2
    label_smoothing: Fraction = setting(0.1, "how far a class label is moved towards chance")
    epochs: Count = 8
    learning_rate: Positive = 5e-3


class EsimNetwork(PairNetwork):
    def __init__(self, embedding: WordEmbedding, settings: EsimSettings, task: Task) -> None:
        super().__init__(settings.label_smoothing, target=task.target)
        self.ordered = task.ordered
        width = 2 * settings.hidden_size
        self.embedding, self.dropout = embedding, Dropout(settings.dropout)
        self.encoder = bidirectional(nn.LSTM, settings.embedding_size + 2, settings.hidden_size)
        self.spelling_weight = nn.Parameter(torch.tensor(5.0))
        self.compare = nn.Linear(4 * width + 2, width)
        self.head = nn.Sequential(
            Dropout(settings.dropout),
            nn.Linear((8 if task.ordered else 6) * width, width),
            nn.GELU(),
            nn.Linear(width, task.target.outputs),
        )

    def logits(self, batch: Batch) -> torch.Tensor:
        words, mask, vectors = batch["words"], batch["mask"], self.embedding.whole(batch)
        other_real = partner(mask)[:, None]
        directions = functional.normalize(vectors, dim=-1)
        cosines = (directions @ partner(directions).transpose(1, 2)).masked_fill(~other_real, -1)
        exact = ((words[:, :, None] == partner(words)[:, None]) & other_real).any(-1)
        flags = torch.stack([exact.to(cosines.dtype), cosines.max(-1).values], -1)

        states = self.encoder(torch.cat([self.dropout(vectors * self.embedding.kept(batch)), flags], -1), mask)
        others = partner(states)
        affinity = states @ others.transpose(1, 2) + self.spelling_weight * cosines
        aligned = affinity.masked_fill(~other_real, -torch.inf).softmax(-1) @ others
        compared = self.compare(torch.cat([states, aligned, states - aligned, states * aligned, flags], -1)).relu()

        first, second = torch.cat([masked_max(compared, mask), masked_mean(compared, mask)], -1).chunk(2)
        signed = [first - second] if self.ordered else []
        return self.head(torch.cat([first + second, (first - second).abs(), first * second, *signed], -1)).squeeze(-1)


class Esim(WordModel):
    settings_type = EsimSettings
    search_space = {
        "learning_rate": Range(1e-3, 2e-2, log=True),
        "dropout": Range(0.0, 0.5),
        "word_dropout": Range(0.0, 0.3),
        "embedding_size": (96, 128, 192),
        "hidden_size": (48, 64, 96),
    }

    def _build(self, embedding: WordEmbedding) -> PairNetwork:
        return EsimNetwork(embedding, self.settings, self.task)
