"""The runner-up, team Tha3aroon (AliOsm/semantic-question-similarity): ELMo, ON-LSTM, attention pooling."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import nn

from kit.core.failures import InputError
from kit.core.settings import Count, Fraction, NonNegative, Positive, setting
from kit.models.base.contract import Range
from kit.models.base.embedded import EmbeddedSettings
from kit.models.base.network import PairNetwork
from kit.models.base.tuned_elmo import TunableElmoModel, TuningSettings
from kit.models.blocks.frozen_states import ScalarMix
from kit.models.blocks.layers import Bidirectional, Dropout, dropout
from kit.training.batching import Batch
from kit.training.loop_settings import LoopSettings


@dataclass(frozen=True, kw_only=True)
class OnLstmSettings(TuningSettings, EmbeddedSettings, LoopSettings):
    preprocess: str = "words"
    whiten: bool = setting(True, "spread the embeddings evenly over all directions")
    hidden_size: Count = setting(128, "the width of the LSTM in each direction")
    chunk_size: Count = setting(8, "the neurons that share one master gate")
    layers: Count = setting(1, "the number of LSTM layers")
    learned_mix: bool = setting(False, "learn weights for ELMo's layers, where the runner-up takes their mean")
    forget_bias: float = setting(1.0, "below 0, a state starts out as its own word rather than its context")
    positive_weight: Positive = setting(1.0, "the weight of label 1 in the loss")
    head_size: Count = setting(128, "the width of the first dense layer; each next one is half as wide")
    head_layers: Count = setting(2, "the number of dense layers")
    dropout: Fraction = setting(0.1, "the share of values hidden in training")
    weight_decay: NonNegative = 0.2
    epochs: Count = 6
    batch_size: Count = 64
    learning_rate: Positive = 8e-3

    def __post_init__(self) -> None:
        if self.hidden_size % self.chunk_size:
            raise InputError(f"hidden_size {self.hidden_size} must be a multiple of chunk_size, {self.chunk_size}")


class OnLstm(nn.Module):
    """An LSTM with ordered neurons (Shen et al. 2019), in one direction."""

    def __init__(self, inputs: int, hidden: int, chunk: int, input_dropout: float, forget_bias: float = 1.0) -> None:
        super().__init__()
        self.hidden, self.chunk, self.input_dropout = hidden, chunk, input_dropout
        # The input, forget, output and candidate parts, then the two master gates.
        self.sizes = [hidden] * 4 + [hidden // chunk] * 2
        self.from_input = nn.Linear(inputs, sum(self.sizes))
        self.from_state = nn.Linear(hidden, sum(self.sizes), bias=False)
        nn.init.xavier_normal_(self.from_input.weight)
        nn.init.orthogonal_(self.from_state.weight)
        nn.init.zeros_(self.from_input.bias)
        nn.init.constant_(self.from_input.bias[hidden : 2 * hidden], forget_bias)

    def _driven(self, inputs: torch.Tensor) -> torch.Tensor:
        if not self.training or not self.input_dropout:
            return self.from_input(inputs)
        # One mask per gate, fixed over time.
        masks = dropout(inputs.new_ones(len(self.sizes), len(inputs), 1, inputs.shape[2]), self.input_dropout, True)
        gates = zip(masks, self.from_input.weight.split(self.sizes), strict=True)
        return torch.cat([(inputs * mask) @ weights.T for mask, weights in gates], -1) + self.from_input.bias

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor]:
        state = cell = inputs.new_zeros(len(inputs), self.hidden)
        states = []
        for driven in self._driven(inputs).unbind(1):
            gates, candidate, masters = (driven + self.from_state(state)).tensor_split(
                [3 * self.hidden, 4 * self.hidden], -1
            )
            # Keras's hard sigmoid, whose slope is not PyTorch's.
            enter, forget, leave = nn.functional.hardtanh(0.2 * gates + 0.5, 0, 1).chunk(3, -1)
            rising = masters.unflatten(-1, (2, -1)).softmax(-1).cumsum(-1).repeat_interleave(self.chunk, -1)
            master_forget, master_enter = rising[:, 0], 1 - rising[:, 1]
            overlap = master_forget * master_enter
            cell = (master_forget + (forget - 1) * overlap) * cell + (
                master_enter + (enter - 1) * overlap
            ) * candidate.tanh()
            state = leave * cell.tanh()
            states.append(state)
        return (torch.stack(states, 1),)


class OnLstmNetwork(PairNetwork):
    def __init__(self, inputs: int, settings: OnLstmSettings, elmo_layers: int = 3) -> None:
        super().__init__(positive_weight=settings.positive_weight)
        self.mix = ScalarMix(elmo_layers) if settings.learned_mix else None
        width = 2 * settings.hidden_size
        self.layers = nn.ModuleList(
            Bidirectional(
                *(
                    OnLstm(size, settings.hidden_size, settings.chunk_size, settings.dropout, settings.forget_bias)
                    for _ in range(2)
                )
            )
            for size in [inputs] + [width] * (settings.layers - 1)
        )
        self.attention = nn.Linear(width, 1, bias=False)  # A bias would cancel in the softmax.
        sizes = [width, *(max(1, settings.head_size >> depth) for depth in range(settings.head_layers))]
        self.head = nn.Sequential()
        for before, after in pairwise(sizes):
            self.head.extend([_dense(before, after), nn.ReLU(), Dropout(settings.dropout)])
        self.head.append(_dense(sizes[-1], 1))

    def logits(self, batch: Batch) -> torch.Tensor:
        # ELMoForManyLangs gives the mean of the layers. A vector of ones opens each question, and one of twos ends it.
        states = nn.functional.pad(
            self.mix(batch["states"]) if self.mix else batch["states"].mean(2), (0, 0, 1, 1), value=1
        )
        places, end = torch.arange(states.shape[1], device=states.device), batch["mask"].sum(1, keepdim=True) + 1
        states, mask = states.masked_fill((places == end)[..., None], 2), places <= end
        for layer in self.layers:
            states = layer(states, mask)
        shares = self.attention(states).masked_fill(~mask[..., None], -torch.inf).softmax(1)
        first, second = (shares * states).sum(1).chunk(2)
        return self.head((first - second).square())[:, 0]


def _dense(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_normal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class ElmoOnLstm(TunableElmoModel):
    settings_type = OnLstmSettings
    presets = {
        # Runs that were recorded without these settings take the declared values, so those stay the runner-up's.
        "default": {"learned_mix": True, "forget_bias": -2.0, "positive_weight": 1.5},
        "paper": {
            "learned_mix": False,
            "forget_bias": 1.0,
            "positive_weight": 1.0,
            "preprocess": "tha3aroon",
            "augment": "tha3aroon",
            "whiten": False,
            "hidden_size": 256,
            "layers": 2,
            "head_size": 1024,
            "head_layers": 4,
            "dropout": 0.2,
            "optimizer": "adam",
            "weight_decay": 0.0,
            "schedule": "constant",
            "learning_rate": 0.001,
            "batch_size": 256,
            "epochs": 100,
        },
    }
    search_space = {
        "learning_rate": Range(1e-3, 2e-2, log=True),
        "dropout": Range(0.0, 0.3),
        "hidden_size": (64, 96, 128),
        "epochs": Range(4, 12),
    }

    def _build(self) -> PairNetwork:
        return OnLstmNetwork(self.encoder.size, self.settings, self.encoder.layers)
