"""ELMo's bidirectional language model (Peters et al. 2018), with the arithmetic of allenai/bilm-tf."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

BEGIN, END = "<S>", "</S>"
_WORD_BEGIN, _WORD_END, _FILLER = 258, 259, 260
State = tuple[torch.Tensor, torch.Tensor]


def character_ids(tokens: Sequence[str], length: int = 50) -> torch.Tensor:
    """A row of UTF-8 bytes and markers per token, each raised by 1 because 0 is padding."""
    ids = np.full((len(tokens), length), _FILLER, np.int64)
    for row, token in enumerate(tokens):
        body = [256] if token == BEGIN else [257] if token == END else token.encode()[: length - 2]
        ids[row, : len(body) + 2] = [_WORD_BEGIN, *body, _WORD_END]
    return torch.from_numpy(ids + 1)


def sentence_batch(sentences: Sequence[Sequence[str]], length: int) -> tuple[list[str], dict[str, torch.Tensor]]:
    """The distinct tokens, and the sentences between their boundary markers as positions among them."""
    positions = {BEGIN: 0, END: 1}
    rows = [[0, *(positions.setdefault(token, len(positions)) for token in words), 1] for words in sentences]
    longest = max(map(len, rows))
    tokens = torch.tensor([row + [0] * (longest - len(row)) for row in rows])
    mask = torch.arange(longest) < torch.tensor([len(row) for row in rows])[:, None]
    return list(positions), {"characters": character_ids(list(positions), length), "tokens": tokens, "mask": mask}


def _linear(inputs: int, outputs: int, bias: float = 0.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=inputs**-0.5)
    nn.init.constant_(layer.bias, bias)
    return layer


class CharacterEncoder(nn.Module):
    def __init__(self, options: Mapping[str, Any], projection: int) -> None:
        super().__init__()
        size, total = options["embedding"]["dim"], sum(count for _, count in options["filters"])
        self.activation = {"relu": torch.relu, "tanh": torch.tanh}[options["activation"]]
        self.widest = max(width for width, _ in options["filters"])
        self.embedding = nn.Embedding(262, size, padding_idx=0)
        nn.init.uniform_(self.embedding.weight[1:], -1, 1)
        self.filters = nn.ModuleList(nn.Conv1d(size, count, width) for width, count in options["filters"])
        for name, weights in self.filters.named_parameters():
            nn.init.uniform_(weights, -0.05, 0.05) if name.endswith("weight") else nn.init.zeros_(weights)
        self.carries = nn.ModuleList(_linear(total, total, bias=-2) for _ in range(options["n_highway"]))
        self.transforms = nn.ModuleList(_linear(total, total) for _ in range(options["n_highway"]))
        self.projection = _linear(total, projection)

    def _pooled(self, characters: torch.Tensor) -> torch.Tensor:
        # Windows of filler alone all give one value, so keeping one of them leaves each maximum unchanged.
        used = int((characters != _FILLER + 1).sum(1).max())
        embedded = self.embedding(characters[:, : used + self.widest])
        pooled = []
        for layer in self.filters:
            assert isinstance(layer, nn.Conv1d) and layer.bias is not None
            windows = embedded.unfold(1, layer.kernel_size[0], 1).flatten(2)
            pooled.append(_max_over_positions(windows, layer.weight.flatten(1)) + layer.bias)
        return torch.cat(pooled, -1)

    def forward(self, characters: torch.Tensor) -> torch.Tensor:
        order = (characters != _FILLER + 1).sum(1).argsort()
        pooled = torch.cat([self._pooled(characters[rows]) for rows in order.split(256)])
        hidden = self.activation(pooled[order.argsort()])
        for carry, transform in zip(self.carries, self.transforms, strict=True):
            gate = carry(hidden).sigmoid()
            hidden = gate * transform(hidden).relu() + (1 - gate) * hidden
        return self.projection(hidden)


def _max_over_positions(windows: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    # Pooling in channels-last layout is vectorised on a CPU, unlike `max` over a middle axis.
    responses = functional.linear(windows, weights)[:, None].permute(0, 3, 1, 2)
    return functional.max_pool2d(responses, (1, windows.shape[1])).flatten(1)


class ClippedLstm(nn.Module):
    """An LSTM with a projection, clipping both cell and output, which torch.nn.LSTM cannot do."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__()
        self.cell_size, self.size = options["dim"], options["projection_dim"]
        self.cell_clip, self.output_clip = (options.get(name) or torch.inf for name in ("cell_clip", "proj_clip"))
        self.from_input = nn.Linear(self.size, 4 * self.cell_size)
        self.from_output = nn.Linear(self.size, 4 * self.cell_size, bias=False)
        self.projection = nn.Linear(self.cell_size, self.size, bias=False)

    def forward(self, inputs: torch.Tensor, mask: torch.Tensor, state: State | None) -> tuple[torch.Tensor, State]:
        """Also returns each row's state at its last real step."""
        output, cell = state or (inputs.new_zeros(len(mask), self.size), inputs.new_zeros(len(mask), self.cell_size))
        outputs, cells = [], []
        for driven in self.from_input(inputs.transpose(0, 1)).unbind():
            enter, candidate, forget, leave = torch.addmm(driven, output, self.from_output.weight.T).chunk(4, -1)
            cell = (forget + 1).sigmoid() * cell + enter.sigmoid() * candidate.tanh()
            cell = functional.hardtanh(cell, -self.cell_clip, self.cell_clip)
            output = functional.hardtanh(
                self.projection(leave.sigmoid() * cell.tanh()), -self.output_clip, self.output_clip
            )
            outputs.append(output)
            cells.append(cell.detach())
        last, stacked = (torch.arange(len(mask), device=mask.device), mask.sum(1) - 1), torch.stack(outputs, 1)
        return stacked, (stacked.detach()[last], torch.stack(cells, 1)[last])


class BiLm(nn.Module):
    """`options` has the layout of bilm-tf's options.json."""

    def __init__(self, options: Mapping[str, Any], dropout: float = 0.0) -> None:
        super().__init__()
        lstm = options["lstm"]
        self.size, self.token_length = lstm["projection_dim"], options["char_cnn"]["max_characters_per_token"]
        self.depth, self.skips, self.dropout = lstm["n_layers"], lstm["use_skip_connections"], nn.Dropout(dropout)
        self.characters = CharacterEncoder(options["char_cnn"], self.size)
        # The forward stack, then the backward one.
        self.cells = nn.ModuleList(ClippedLstm(lstm) for _ in range(2 * self.depth))

    def forward(
        self, batch: Mapping[str, torch.Tensor], states: Sequence[State] | None = None
    ) -> tuple[list[torch.Tensor], list[State]]:
        """[forward; backward] for the token layer and each LSTM layer, and the states to carry into a next batch."""
        mask = batch["mask"]
        tokens = functional.embedding(batch["tokens"], self.characters(batch["characters"]))
        places = torch.arange(mask.shape[1], device=mask.device)
        mirror = ((mask.sum(1, keepdim=True) - 1 - places) % len(places))[..., None].expand_as(tokens)
        directions, carried = [], []
        for backward in (False, True):
            hidden, layers = tokens.gather(1, mirror) if backward else tokens, [tokens]
            for depth in range(self.depth):
                index, inputs = backward * self.depth + depth, self.dropout(hidden)
                hidden, state = self.cells[index](inputs, mask, states[index] if states else None)
                if depth and self.skips:
                    hidden = hidden + inputs
                layers.append(hidden.gather(1, mirror) if backward else hidden)
                carried.append(state)
            directions.append(layers)
        return [torch.cat(pair, -1) for pair in zip(*directions, strict=True)], carried
