"""The transformers' fast path: the stock model's arithmetic, without the work whose result is thrown away.

Only the embedding rows that occur are trained, and the last layer computes the first token alone. On a CPU the linear
layers never see padding. On a GPU they do, since finding the real tokens would mean waiting for the device.
"""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from kit.models.blocks.fine_tuning import mean_of_tokens
from kit.models.blocks.layers import dropout
from kit.models.blocks.products import fastest_linear
from kit.training import devices

_FAST_TYPES = ("bert", "roberta", "xlm-roberta", "camembert")


class TrainedRows(nn.Module):
    """An embedding table of which only `used` rows are parameters. The others keep their pretrained values."""

    table: torch.Tensor
    used: torch.Tensor
    slot: torch.Tensor

    def __init__(self, embedding: nn.Embedding, used: torch.Tensor) -> None:
        super().__init__()
        # The stock embedding gives its padding row no gradient.
        used = used[used != embedding.padding_idx] if embedding.padding_idx is not None else used
        self.padding_idx = embedding.padding_idx
        slot = torch.full((embedding.num_embeddings,), -1).index_copy(0, used, torch.arange(len(used)))
        for name, tensor in (("table", embedding.weight.detach()), ("used", used), ("slot", slot)):
            self.register_buffer(name, tensor, persistent=False)
        self.rows = nn.Parameter(self.table[used].clone())

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        slots = self.slot[ids]
        return torch.where(slots[..., None] >= 0, functional.embedding(slots.clamp(min=0), self.rows), self.table[ids])

    def merged(self) -> nn.Embedding:
        """The whole table with the trained rows written into it."""
        self.table.index_copy_(0, self.used, self.rows.detach())
        return nn.Embedding.from_pretrained(self.table, freeze=False, padding_idx=self.padding_idx)


class _Move(torch.autograd.Function):
    """Takes rows between the packed and the padded layout. Autograd would scatter the gradient, which is slower."""

    @staticmethod
    def forward(
        saved: Any, values: torch.Tensor, there: torch.Tensor, back: torch.Tensor, keep: torch.Tensor | None
    ) -> torch.Tensor:
        saved.back, saved.keep = back, keep
        return values.index_select(0, there)

    @staticmethod
    def backward(saved: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        moved = gradients[0].index_select(0, saved.back)
        return moved if saved.keep is None else moved.mul_(saved.keep), None, None, None


class _Padded:
    """Hidden states with a row for every place of the batch, which is also how attention takes them."""

    def __init__(self, mask: torch.Tensor) -> None:
        self.mask = mask
        self.places = torch.arange(mask.numel(), device=mask.device)

    def to_attention(self, states: torch.Tensor) -> torch.Tensor:
        return states

    def from_attention(self, states: torch.Tensor) -> torch.Tensor:
        return states

    def first_tokens(self, states: torch.Tensor) -> torch.Tensor:
        return states.unflatten(0, self.mask.shape)[:, 0]


class _Packed:
    """Hidden states with a row for each real token."""

    def __init__(self, mask: torch.Tensor) -> None:
        self.mask = mask
        self.places = mask.flatten().nonzero().squeeze(1)
        # Padding reads the token before it. The mask hides that from attention, and it gets no gradient.
        self.source = mask.flatten().cumsum(0) - 1

    def to_attention(self, states: torch.Tensor) -> torch.Tensor:
        return _Move.apply(states, self.source, self.places, None)

    def from_attention(self, states: torch.Tensor) -> torch.Tensor:
        return _Move.apply(states, self.places, self.source, self.mask.view(-1, 1))

    def first_tokens(self, states: torch.Tensor) -> torch.Tensor:
        lengths = self.mask.sum(1)
        return states.index_select(0, lengths.cumsum(0) - lengths)


def has_fast_path(config: Any) -> bool:
    absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return config.model_type in _FAST_TYPES and absolute and not getattr(config, "is_decoder", False)


def fast_logits(
    model: Any, ids: torch.Tensor, segments: torch.Tensor, mask: torch.Tensor, *, mean_pooling: bool = False
) -> torch.Tensor:
    """The logits of a BERT-like sequence classifier. With `mean_pooling`, the last layer needs every token."""
    base, config, training = model.base_model, model.config, model.training
    (rows, length), heads = ids.shape, config.num_attention_heads
    layout = _Padded(mask) if devices.is_asynchronous(mask.device) else _Packed(mask)
    linear = fastest_linear(mask.device)

    def dense(block: Any, tokens: torch.Tensor) -> torch.Tensor:
        return linear(tokens, block.dense.weight, block.dense.bias)

    def project(tokens: torch.Tensor, *layers: nn.Linear) -> tuple[torch.Tensor, ...]:
        """Each layer's output as (rows, heads, length, size), from one product."""
        weight, bias = (torch.cat([getattr(layer, part) for layer in layers]) for part in ("weight", "bias"))
        padded = layout.to_attention(linear(tokens, weight, bias))
        return padded.view(rows, length, len(layers), heads, -1).permute(2, 0, 3, 1, 4).unbind()

    def add_and_normalise(block: Any, update: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        return block.LayerNorm(dropout(dense(block, update), block.dropout.p, training) + residual)

    embeddings, places = base.embeddings, layout.places
    first_position = 0 if config.model_type == "bert" else config.pad_token_id + 1
    hidden = embeddings.word_embeddings(ids.flatten()[places])
    hidden = hidden + embeddings.token_type_embeddings(segments.flatten()[places])
    hidden = embeddings.LayerNorm(hidden + embeddings.position_embeddings(places % length + first_position))
    hidden = dropout(hidden, embeddings.dropout.p, training)
    for layer in base.encoder.layer:
        attention, first_only = layer.attention.self, layer is base.encoder.layer[-1] and not mean_pooling
        if first_only:
            keys, values = project(hidden, attention.key, attention.value)
            hidden = layout.first_tokens(hidden)
            queries = attention.query(hidden).view(rows, heads, 1, -1)
        else:
            queries, keys, values = project(hidden, attention.query, attention.key, attention.value)
        mixed = _attend(queries, keys, values, mask[:, None, None], attention.dropout.p if training else 0.0)
        mixed = mixed.transpose(1, 2).flatten(0, 1).flatten(1)
        mixed = mixed if first_only else layout.from_attention(mixed)
        hidden = add_and_normalise(layer.attention.output, mixed, hidden)
        widened = layer.intermediate.intermediate_act_fn(dense(layer.intermediate, hidden))
        hidden = add_and_normalise(layer.output, widened, hidden)
    if mean_pooling:
        hidden = mean_of_tokens(layout.to_attention(hidden).view(rows, length, -1), mask)
    if config.model_type == "bert":
        return model.classifier(model.dropout(base.pooler(hidden[:, None])))
    return model.classifier(hidden[:, None])


def _attend(
    queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor, rate: float
) -> torch.Tensor:
    if devices.is_asynchronous(queries.device) or not rate:
        return functional.scaled_dot_product_attention(queries, keys, values, mask, rate)
    # On a CPU the fused kernel has no dropout, and its fallback draws slowly.
    scores = (queries @ keys.transpose(2, 3)).mul_(queries.shape[-1] ** -0.5).masked_fill_(~mask, -torch.inf)
    return dropout(scores.softmax(-1), rate, True) @ values
