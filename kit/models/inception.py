"""The winning team's three small models (Al-Theiabat and Al-Sadi 2019, sections 4.1 to 4.3 and Table 3).

The paper's prose describes one set of networks. Its hyper-parameters are the defaults of
tlatkowski/multihead-siamese-nets, whose networks differ. `reading` chooses between the two.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn
from torch.nn import functional

from kit.core.failures import InputError
from kit.core.settings import Count, Fraction, Positive, setting
from kit.models.base.contract import Range
from kit.models.base.network import PairNetwork
from kit.models.base.words import WordEmbedding, WordModel, WordSettings
from kit.models.blocks.layers import Dropout, bidirectional, final_states, masked_max, masked_mean, masked_sum
from kit.training.batching import Batch

_WIDTHS = (2, 3, 4)
_PAPER = {
    "reading": "prose",
    "preprocess": "inception",
    "augment": "none",
    "subwords": False,
    "embedding_size": 64,
    "dropout": 0.0,
    "word_dropout": 0.0,
    "optimizer": "adam",
    "weight_decay": 0.0,
    "schedule": "constant",
    "learning_rate": 0.001,
    "batch_size": 512,
    "epochs": 10,
}


@dataclass(frozen=True, kw_only=True)
class InceptionSettings(WordSettings):
    reading: Literal["prose", "repository"] = setting("repository", "the paper's networks, or those of its source")
    preprocess: str = "terms,countries"
    augment: str = "transitive"
    dropout: Fraction = setting(0.0, "the share of values hidden in training")
    epochs: Count = 6
    batch_size: Count = 128
    learning_rate: Positive = 5e-3


@dataclass(frozen=True, kw_only=True)
class CnnSettings(InceptionSettings):
    filters: Count = setting(50, "the filters of each convolution")


@dataclass(frozen=True, kw_only=True)
class BiGruSettings(InceptionSettings):
    hidden_size: Count = setting(64, "the width of the GRU in each direction")


@dataclass(frozen=True, kw_only=True)
class AttentionSettings(InceptionSettings):
    blocks: Count = setting(2, "the number of attention blocks")
    heads: Count = setting(8, "the attention heads in a block")

    def __post_init__(self) -> None:
        if self.embedding_size % self.heads:
            raise InputError(f"embedding_size {self.embedding_size} must be a multiple of heads, {self.heads}")


class InceptionNetwork(PairNetwork):
    def __init__(self, embedding: WordEmbedding, settings: InceptionSettings) -> None:
        super().__init__()
        self.embedding, self.dropout = embedding, Dropout(settings.dropout)
        # Normalised subword vectors are scaled to about the length that Glorot's word vectors grow to.
        self.scale = settings.embedding_size**-0.5 if settings.subwords else 1.0

    def embed(self, batch: Batch) -> torch.Tensor:
        return self.dropout(self.embedding(batch)) * self.scale


class Siamese(InceptionNetwork):
    """One encoder for both questions. Their similarity is the probability, fitted by squared error."""

    def encode(self, vectors: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def similarity(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        return torch.exp(-(first - second).abs().sum(-1))

    def probabilities(self, batch: Batch) -> torch.Tensor:
        return self.similarity(*self.encode(self.embed(batch), batch["mask"]).float().chunk(2))

    def forward(self, batch: Batch) -> torch.Tensor:
        return functional.mse_loss(self.probabilities(batch), batch["labels"])


def _convolve(layer: nn.Module, vectors: torch.Tensor, width: int) -> torch.Tensor:
    """A convolution as one product over windows, which is faster on a CPU for such short rows."""
    return layer(torch.cat([vectors[:, start : vectors.shape[1] - width + 1 + start] for start in range(width)], -1))


class ParallelCnn(Siamese):
    def __init__(self, embedding: WordEmbedding, settings: CnnSettings) -> None:
        super().__init__(embedding, settings)
        self.layers = nn.ModuleList(nn.Linear(width * settings.embedding_size, settings.filters) for width in _WIDTHS)

    def encode(self, vectors: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        vectors = functional.pad(vectors, (0, 0, 0, max(0, max(_WIDTHS) - vectors.shape[1])))
        lengths = mask.sum(1, keepdim=True).clamp(min=max(_WIDTHS))
        pooled = []
        for width, layer in zip(_WIDTHS, self.layers, strict=True):
            windows = _convolve(layer, vectors, width).relu()
            pooled.append(masked_max(windows, torch.arange(windows.shape[1], device=mask.device) <= lengths - width))
        return torch.cat(pooled, -1)


class ConsecutiveCnn(Siamese):
    def __init__(self, embedding: WordEmbedding, settings: CnnSettings) -> None:
        super().__init__(embedding, settings)
        sizes = zip(_WIDTHS, (settings.embedding_size, settings.filters, settings.filters), strict=True)
        self.layers = nn.ModuleList(nn.Linear(width * size, settings.filters) for width, size in sizes)

    def encode(self, vectors: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        for width, layer in zip(_WIDTHS, self.layers, strict=True):
            padded = functional.pad(vectors, (0, 0, (width - 1) // 2, width // 2))
            vectors = _convolve(layer, padded, width).relu() * mask[..., None]
            if width != _WIDTHS[-1]:
                vectors = functional.max_pool1d(vectors.transpose(1, 2), 2, ceil_mode=True).transpose(1, 2)
                mask = mask[:, ::2]
        return masked_max(vectors, mask)

    def similarity(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        return functional.cosine_similarity(first, second).clamp(0, 1)


class SiameseGru(Siamese):
    def __init__(self, embedding: WordEmbedding, settings: BiGruSettings) -> None:
        super().__init__(embedding, settings)
        self.encoder = bidirectional(nn.GRU, settings.embedding_size, settings.hidden_size)

    def encode(self, vectors: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return masked_mean(self.encoder(vectors, mask), mask)


class JointGru(InceptionNetwork):
    """Both questions as one sequence, with a separator between them."""

    def __init__(self, embedding: WordEmbedding, settings: BiGruSettings) -> None:
        super().__init__(embedding, settings)
        self.separator = nn.Parameter(torch.zeros(settings.embedding_size))
        self.encoder = bidirectional(nn.GRU, settings.embedding_size, settings.hidden_size)
        self.output = nn.Linear(2 * settings.hidden_size, 1)

    def logits(self, batch: Batch) -> torch.Tensor:
        (first, second), (first_real, second_real) = self.embed(batch).chunk(2), batch["mask"].chunk(2)
        joined = torch.cat([first, self.separator.expand(len(first), 1, -1), second], 1)
        real = torch.cat([first_real, first_real[:, :1], second_real], 1)
        mask, order = real.sort(dim=1, descending=True, stable=True)
        joined = joined.gather(1, order[..., None].expand_as(joined))
        return self.output(final_states(self.encoder(joined, mask), mask))[:, 0]


class AttentionBlock(nn.Module):
    """No residual and no layer normalisation, as in Table 3. A decoder's block also attends to the encoder."""

    def __init__(self, settings: AttentionSettings, *, decodes: bool = False) -> None:
        super().__init__()
        size = settings.embedding_size
        self.own = nn.MultiheadAttention(size, settings.heads, batch_first=True)
        self.across = nn.MultiheadAttention(size, settings.heads, batch_first=True) if decodes else None
        self.output = nn.Linear(size, size)

    def forward(self, states: torch.Tensor, mask: torch.Tensor, *memory: torch.Tensor) -> torch.Tensor:
        states = self.own(states, states, states, key_padding_mask=~mask, need_weights=False)[0]
        if self.across:
            encoded, encoded_mask = memory
            # Added, not substituted: else question 2 would only choose among question 1's states.
            states = states + self.across(states, encoded, encoded, ~encoded_mask, need_weights=False)[0]
        return self.output(states).relu()


class SiameseAttention(Siamese):
    def __init__(self, embedding: WordEmbedding, settings: AttentionSettings) -> None:
        super().__init__(embedding, settings)
        self.blocks = nn.ModuleList(AttentionBlock(settings) for _ in range(settings.blocks))

    def encode(self, vectors: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        for block in self.blocks:
            vectors = block(vectors, mask)
        return masked_sum(vectors, mask)


class EncoderDecoder(InceptionNetwork):
    def __init__(self, embedding: WordEmbedding, settings: AttentionSettings) -> None:
        super().__init__(embedding, settings)
        self.encoder = nn.ModuleList(AttentionBlock(settings) for _ in range(settings.blocks))
        self.decoder = nn.ModuleList(AttentionBlock(settings, decodes=True) for _ in range(settings.blocks))
        self.output = nn.Linear(settings.embedding_size, 2)

    def logits(self, batch: Batch) -> torch.Tensor:
        vectors = self.embed(batch)
        length, size = vectors.shape[1:]
        columns = torch.arange(size, device=vectors.device)
        angles = torch.arange(length, device=vectors.device)[:, None] / 10_000 ** (columns // 2 * 2 / size)
        vectors = vectors * size**0.5 + torch.where(columns % 2 == 0, angles.sin(), angles.cos())
        (first, second), (first_real, second_real) = vectors.chunk(2), batch["mask"].chunk(2)
        for block in self.encoder:
            first = block(first, first_real)
        for block in self.decoder:
            second = block(second, second_real, first, first_real)
        scores = self.output(masked_mean(second, second_real))
        return scores[:, 1] - scores[:, 0]


class InceptionModel(WordModel):
    asks_if_same = True
    search_space = {
        "learning_rate": Range(1e-3, 2e-2, log=True),
        "dropout": Range(0.0, 0.3),
        "embedding_size": (64, 128),
        "epochs": Range(3, 12),
    }
    readings: dict[str, type[InceptionNetwork]]

    def _build(self, embedding: WordEmbedding) -> PairNetwork:
        network = self.readings[self.settings.reading](embedding, self.settings)
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)
        return network


class Cnn(InceptionModel):
    settings_type = CnnSettings
    presets = {"paper": _PAPER | {"filters": 50}}
    readings = {"prose": ConsecutiveCnn, "repository": ParallelCnn}


class BiGru(InceptionModel):
    settings_type = BiGruSettings
    # With these settings the prose's network only learns its training pairs by heart.
    presets = {"paper": _PAPER | {"hidden_size": 128, "reading": "repository"}}
    readings = {"prose": JointGru, "repository": SiameseGru}


class Attention(InceptionModel):
    settings_type = AttentionSettings
    presets = {"paper": _PAPER | {"blocks": 2, "heads": 8}}
    readings = {"prose": EncoderDecoder, "repository": SiameseAttention}
