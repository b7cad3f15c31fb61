"""The ten systems of Al-Bataineh et al. (2019), put together from blocks as in their Figure 1.

word vectors or ELMo  ->  trainable LSTM or RandLSTM  ->  DPAD or the focus layer;  plus SIF and Sent2vec with DPAD.
"""

from abc import abstractmethod
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from safetensors.numpy import load_file, save
from torch import nn

from kit.core.files import read_json, write_bytes, write_json
from kit.core.settings import Count, Fraction, NonNegative, Positive, setting
from kit.core.task import Binary
from kit.data.pairs import Pairs
from kit.models.base.contract import Context, Range
from kit.models.base.embedded import EmbeddedModel, EmbeddedNetworkModel, EmbeddedSettings
from kit.models.base.network import PairNetwork
from kit.models.base.tuned_elmo import TunableElmoModel, TuningSettings
from kit.models.blocks.focus import COSINE, FocusHead
from kit.models.blocks.frozen_states import Encoder, ScalarMix
from kit.models.blocks.layers import Dropout, bidirectional, final_states, masked_max
from kit.models.blocks.linear import apply_regression, dpad_features, fit_regression
from kit.training.batching import Batch
from kit.training.loop_settings import LoopSettings

_PAPER: dict[str, object] = {"preprocess": "mawdoo3", "augment": "none"}
_PAPER_REGRESSION = _PAPER | {"balanced": False}
_PAPER_RANDOM = _PAPER | {"hidden_size": 4096, "max_words": 96, "whiten": False}
_PAPER_TRAINING = _PAPER | {
    "whiten": False,
    "forget_bias": 0.0,
    "positive_weight": 1.0,
    "dropout": 0.0,
    "optimizer": "adam",
    "schedule": "constant",
    "epochs": 20,
}
# The paper gives only the batch size for DPAD; the rate is Adam's usual one.
_PAPER_DPAD = _PAPER_TRAINING | {"pooling": "final", "batch_size": 64, "learning_rate": 1e-3, "weight_decay": 0.0}
_PAPER_FOCUS = _PAPER_TRAINING | {
    "res_layers": 19,
    "res_maps": 32,
    "pool_per_word": False,
    "token_channel": False,
    "batch_size": 128,
    "learning_rate": 5e-5,
    "weight_decay": 5e-5,
}


@dataclass(frozen=True, kw_only=True)
class RegressionSettings(EmbeddedSettings):
    inverse_penalty: Positive = setting(0.1, "scikit-learn's C: a larger value fits the training pairs more closely")
    balanced: bool = setting(True, "weigh both labels equally, since augmentation adds mostly negatives")


@dataclass(frozen=True, kw_only=True)
class SifSettings(RegressionSettings):
    # The paper's 0.001 all but removes the question words, which matter most here.
    smoothing: Positive = setting(0.1, "a word weighs smoothing / (smoothing + its frequency)")


@dataclass(frozen=True, kw_only=True)
class RandDpadSettings(RegressionSettings):
    hidden_size: Count = setting(2048, "the width of the LSTM in each direction")
    whiten: bool = setting(True, "spread the embeddings evenly over all directions")
    inverse_penalty: Positive = 0.004


class FrozenDpad(EmbeddedModel):
    """On a frozen sentence encoder, DPAD is ordinary logistic regression."""

    settings_type = RegressionSettings
    presets = {"paper": _PAPER_REGRESSION}
    search_space = {"inverse_penalty": Range(1e-3, 10.0, log=True)}
    learned: dict[str, np.ndarray]

    @abstractmethod
    def _sentence_vectors(self, questions: list[tuple[str, ...]]) -> np.ndarray: ...

    def _learn_encoder(self, questions: list[tuple[str, ...]]) -> None:
        pass

    def _features(self, pairs: Pairs) -> np.ndarray:
        questions, ends = pairs.numbered()
        vectors = self._sentence_vectors(self._words(questions))
        return dpad_features(vectors[ends[:, 0]], vectors[ends[:, 1]])

    def fit(self, pairs: Pairs, context: Context) -> None:
        self._begin_encoder(pairs, context)
        self.learned = {}
        self._learn_encoder(self._words(pairs.questions()))
        penalty, balanced = self.settings.inverse_penalty, self.settings.balanced
        self.learned |= fit_regression(self._features(pairs), pairs.labels, Binary(), penalty, balanced=balanced)

    def predict(self, pairs: Pairs) -> np.ndarray:
        return apply_regression(self.learned, self._features(pairs), Binary()) if len(pairs) else np.empty(0)

    def save(self, folder: Path) -> None:
        self._save_encoder(folder)
        write_bytes(folder / "regression.safetensors", save(self.learned))

    def load(self, folder: Path, context: Context) -> None:
        self._load_encoder(folder)
        self.learned = load_file(folder / "regression.safetensors")


class SifDpad(FrozenDpad):
    """The baseline: smooth inverse frequency (Arora et al. 2017), section 5.1."""

    kind = "word2vec"
    settings_type = SifSettings
    presets = {"paper": _PAPER_REGRESSION | {"smoothing": 0.001}}

    def _averages(self, questions: list[tuple[str, ...]]) -> np.ndarray:
        vectors = {word: self.embeddings.model.find(word) for word in {word for words in questions for word in words}}
        smoothing, averages = self.settings.smoothing, np.zeros((len(questions), self.encoder.size), np.float32)
        for row, words in enumerate(questions):
            known = [word for word in words if vectors[word] is not None]
            for word in known:
                averages[row] += smoothing / (smoothing + self.shares.get(word, 0)) / len(known) * vectors[word]
        return averages

    def _learn_encoder(self, questions: list[tuple[str, ...]]) -> None:
        counts = Counter(word for words in questions for word in words)
        total = counts.total()
        self.shares = {word: count / total for word, count in counts.items()}
        # Not centred, so not PCA. Fitted once and saved, so that a pair's score does not depend on its batch.
        averages = self._averages(questions).astype(np.float64)
        self.learned["component"] = np.linalg.eigh(averages.T @ averages)[1][:, -1].copy()

    def _sentence_vectors(self, questions: list[tuple[str, ...]]) -> np.ndarray:
        averages, component = self._averages(questions), self.learned["component"]
        return averages - np.outer(averages @ component, component)

    def save(self, folder: Path) -> None:
        super().save(folder)
        write_json(folder / "shares.json", self.shares)

    def load(self, folder: Path, context: Context) -> None:
        super().load(folder, context)
        self.shares = read_json(folder / "shares.json")


class Sent2vecDpad(FrozenDpad):
    kind = "sent2vec"

    def _sentence_vectors(self, questions: list[tuple[str, ...]]) -> np.ndarray:
        return self.embeddings.model.sentence_vectors(questions)


class RandDpad(FrozenDpad):
    settings_type = RandDpadSettings
    presets = {"paper": _PAPER_REGRESSION | _PAPER_RANDOM}
    is_random = pools_states = True

    def _sentence_vectors(self, questions: list[tuple[str, ...]]) -> np.ndarray:
        return np.concatenate(self.encoder.states(questions))[:, 0]


@dataclass(frozen=True, kw_only=True)
class LstmSettings(EmbeddedSettings, LoopSettings):
    hidden_size: Count = setting(64, "the width of the LSTM in each direction")
    whiten: bool = setting(True, "spread the embeddings evenly over all directions")
    forget_bias: float = setting(-2.0, "below 0, a state starts out as its own word rather than its context")
    dropout: Fraction = setting(0.1, "the share of values hidden in training")
    positive_weight: Positive = setting(1.0, "the weight of label 1 in the loss")
    epochs: Count = 3
    learning_rate: Positive = 6e-3


@dataclass(frozen=True, kw_only=True)
class DpadSettings(LstmSettings):
    preprocess: str = "words"
    hidden_size: Count = 256
    epochs: Count = 6
    pooling: Literal["max", "final"] = setting("max", "how the words' states become one vector")
    learning_rate: Positive = 1e-2
    weight_decay: NonNegative = 0.2
    positive_weight: Positive = 1.5


@dataclass(frozen=True, kw_only=True)
class ElmoDpadSettings(TuningSettings, DpadSettings):
    pass


@dataclass(frozen=True, kw_only=True)
class FocusSettings(LstmSettings):
    res_layers: Count = setting(2, "the layers of the ResNet")
    res_maps: Count = setting(16, "the feature maps of the ResNet")
    pool_per_word: bool = setting(True, "pool the ResNet's output word by word before pooling all of it")
    token_channel: bool = setting(False, "also show the ResNet how alike the words are before the LSTM")


class DpadHead(nn.Module):
    def __init__(self, size: int, pooling: str) -> None:
        super().__init__()
        self.pool = masked_max if pooling == "max" else final_states
        self.output = nn.Linear(2 * size, 1)

    def forward(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        first, second = self.pool(states, mask).chunk(2)
        return self.output(torch.cat([(first - second).abs(), first * second], -1))[:, 0]


class Mawdoo3Network(PairNetwork):
    def __init__(self, encoder: Encoder, settings: LstmSettings, head: nn.Module, *, trains_lstm: bool) -> None:
        super().__init__(positive_weight=settings.positive_weight)
        self.mix, self.dropout, self.head = ScalarMix(encoder.layers), Dropout(settings.dropout), head
        self.lstm = bidirectional(nn.LSTM, encoder.size, settings.hidden_size) if trains_lstm else None

        self.token_channel = isinstance(settings, FocusSettings) and settings.token_channel
        for name, bias in self.lstm.named_parameters() if self.lstm else ():
            if "bias_ih" in name:
                bias.data.chunk(4)[1].add_(settings.forget_bias)

    def contextual(self, batch: Batch) -> torch.Tensor:
        states = self.mix(batch["states"])
        return self.lstm(self.dropout(states), batch["mask"]) if self.lstm else states

    def logits(self, batch: Batch) -> torch.Tensor:
        tokens = [batch["states"][:, :, 0]] if self.token_channel else []
        return self.head(self.contextual(batch), batch["mask"], *tokens)


class LstmModel(EmbeddedNetworkModel):
    search_space = {
        "learning_rate": Range(1e-3, 2e-2, log=True),
        "dropout": Range(0.0, 0.4),
        "hidden_size": (64, 96, 128),  # Optuna cannot resume a study whose choices have changed.
        "epochs": Range(3, 14),
    }
    network: Mawdoo3Network

    @abstractmethod
    def _head(self) -> nn.Module: ...

    def _build(self) -> PairNetwork:
        return Mawdoo3Network(self.encoder, self.settings, self._head(), trains_lstm=not self.is_random)


class Dpad(LstmModel):
    settings_type = DpadSettings

    def _head(self) -> nn.Module:
        return DpadHead(2 * self.settings.hidden_size, self.settings.pooling)


class Focus(LstmModel):
    settings_type = FocusSettings

    def _head(self) -> nn.Module:
        settings = self.settings
        channels = 13 + settings.token_channel
        return FocusHead(settings.res_layers, settings.res_maps, per_word=settings.pool_per_word, channels=channels)

    def alignment(self, first: str, second: str) -> tuple[list[str], list[str], np.ndarray, np.ndarray]:
        """Both questions' words, the cosine of each two, and which of them the focus mask takes."""
        batch = self._encode(Pairs([first], [second])).batch(np.arange(1), None)
        with torch.no_grad():
            cube, focus, _ = FocusHead.look(self.network.cpu().eval().contextual(batch), batch["mask"])
        words = self._words([first, second])
        return list(words[0]), list(words[1]), cube[0, COSINE].numpy(), focus[0].numpy() == 1


class W2vDpad(Dpad):
    kind = "word2vec"
    presets = {"paper": _PAPER_DPAD | {"hidden_size": 256}}


class W2vRandDpad(RandDpad):
    kind = "word2vec"


class W2vFocus(Focus):
    kind = "word2vec"
    presets = {"paper": _PAPER_FOCUS | {"hidden_size": 256}}


class W2vRandFocus(Focus):
    kind = "word2vec"
    is_random = True
    presets = {
        # Only the ResNet learns, so it gets the time that the LSTM leaves.
        "default": {"res_layers": 8, "res_maps": 32, "epochs": 14, "learning_rate": 3e-3, "positive_weight": 2.0},
        "paper": _PAPER_FOCUS | _PAPER_RANDOM,
    }


class ElmoDpad(Dpad, TunableElmoModel):
    settings_type = ElmoDpadSettings
    presets = {"paper": _PAPER_DPAD | {"hidden_size": 512}}


class ElmoRandDpad(RandDpad):
    kind = "elmo"


class ElmoFocus(Focus):
    kind = "elmo"
    # Trained plainly, it would answer 0 to most dialect pairs: the competition's negatives are all near misses.
    presets = {
        "default": {"augment": "transitive,noisy", "token_channel": True, "epochs": 4},
        "paper": _PAPER_FOCUS | {"hidden_size": 512},
    }


class ElmoRandFocus(W2vRandFocus):
    kind = "elmo"
