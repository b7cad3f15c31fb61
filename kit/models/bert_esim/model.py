"""A few small ESIM networks over the word states of a frozen pretrained encoder, whose logits are averaged.

Plain networks learn the training pairs closely, which pays where their questions come again. Wary ones also learn from
made-up negatives, which pays on new questions. The two err on different pairs, so their mean beats both.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from kit.core.failures import InputError, unknown
from kit.core.settings import Count, Fraction, NonNegative, Positive, setting
from kit.core.task import Task
from kit.data.pairs import Pairs
from kit.models.base.contract import Context, Range
from kit.models.base.network import NetworkModel, PairNetwork
from kit.models.bert_esim.examples import Lexicon, StatePairs, neighbour_negatives
from kit.models.bert_esim.matching import Matches, with_swapped_words
from kit.models.bert_esim.networks import KINDS, MatchNetwork, MatchSettings
from kit.models.blocks.layers import masked_max
from kit.models.pretrained.checkpoint_folders import locate_checkpoint
from kit.models.pretrained.encoders import LABSE
from kit.models.states.encoder import FrozenEncoder, StateSettings
from kit.models.states.reader import VIEWS
from kit.training.batching import Batch, Examples
from kit.training.loop import predict_rows

_RANKING_SCALE = 20


def _kinds(names: str) -> list[str]:
    kinds = [name for name in map(str.strip, names.split(",")) if name not in ("", "none")]
    for kind in kinds:
        if kind not in KINDS:
            raise unknown("network", kind, [*KINDS, "none"])
    return kinds


@dataclass(frozen=True, kw_only=True)
class BertEsimSettings(StateSettings, MatchSettings):
    augment: str = "transitive"
    checkpoint: str = setting(LABSE, "the encoder: a hub name or a folder")
    networks: str = setting("lstm", "the plain networks: lstm or attention, separated by commas, or none")
    ordered: bool = setting(True, "tell the plain networks which text comes first, even on a symmetric task")
    listwise: NonNegative = setting(0.0, "the weight of their loss for finding a paraphrase among the whole batch")
    wary_networks: str = setting("attention", "the networks that also learn from made-up negatives")
    swapped_words: Fraction = setting(0.15, "the share of paraphrases that one swapped word turns into negatives")
    neighbour_negatives: NonNegative = setting(0.2, "negatives made of similar, unlinked texts, for each training pair")
    rare_word_dropout: Fraction = setting(0.3, "the share of rare words that a wary network judges by matches alone")
    label_smoothing: Fraction = setting(0.1, "how far a class label is moved towards chance")
    epochs: Count = 6
    learning_rate: Positive = 2.5e-3

    def __post_init__(self) -> None:
        if not _kinds(self.networks) + _kinds(self.wary_networks):
            raise InputError(f"the settings networks and wary_networks are both none; name one of {', '.join(KINDS)}")

    @property
    def made_up_share(self) -> float:
        return self.neighbour_negatives if _kinds(self.wary_networks) else 0.0


def _ranking_losses(states: torch.Tensor, batch: Batch) -> torch.Tensor:
    """For each paraphrase, how poorly its two questions pick each other out of the batch."""
    first, second = functional.normalize(masked_max(states, batch["mask"]).float(), dim=-1).chunk(2)
    scores = _RANKING_SCALE * (first @ second.T).float()
    return -(scores.log_softmax(0) + scores.log_softmax(1)).diagonal() * batch["labels"]


class Committee(PairNetwork):
    """Each network has its own loss: trained through their mean, they would lean on each other."""

    def __init__(self, terms: int, state_size: int, settings: BertEsimSettings, task: Task) -> None:
        super().__init__(settings.label_smoothing, target=task.target)
        self.is_paraphrase = task.is_paraphrase
        self.swapped_words, self.listwise = settings.swapped_words, settings.listwise
        self.plain = nn.ModuleList(
            MatchNetwork(kind, terms, state_size, settings, task, ordered=settings.ordered)
            for kind in _kinds(settings.networks)
        )
        self.wary = nn.ModuleList(
            MatchNetwork(kind, terms, state_size, settings, task, rare_word_dropout=settings.rare_word_dropout)
            for kind in _kinds(settings.wary_networks)
        )

    def logits(self, batch: Batch) -> torch.Tensor:
        matches = Matches.of(batch)
        return torch.stack([network(matches)[0] for network in (*self.plain, *self.wary)]).mean(0)

    def forward(self, batch: Batch) -> torch.Tensor:
        if not self.is_paraphrase:  # Made-up negatives and the listwise loss need label 1 to mean "the same".
            matches, networks = Matches.of(batch), (*self.plain, *self.wary)
            return torch.stack([self.loss(network(matches)[0], batch["labels"]) for network in networks]).mean()
        losses = []
        if self.plain:
            matches = Matches.of(batch)
            for logits, states in (network(matches) for network in self.plain):
                ranking = self.listwise and self.listwise * _ranking_losses(states, batch)
                losses.append((self.loss(logits, batch["labels"], "none") + ranking) * ~batch["made_up"])
        if self.wary:
            matches = Matches.of(with_swapped_words(batch, self.swapped_words) if self.swapped_words else batch)
            for logits, _ in (network(matches) for network in self.wary):
                # A made-up negative that looks like a paraphrase probably is one, so it counts for little.
                trust = torch.where(batch["made_up"], (1.5 * (-logits.detach()).sigmoid()).clamp(max=1), 1)
                losses.append(self.loss(logits, matches.batch["labels"], "none") * trust)
        return torch.stack(losses).mean()


class BertEsim(NetworkModel):
    # The networks always predict in fp32.
    caches_states = shares_test_pass = gains_from_16_bits = True
    settings_type = BertEsimSettings
    search_space = {
        "learning_rate": Range(1e-3, 6e-3, log=True),
        "dropout": Range(0.0, 0.4),
        "swapped_words": Range(0.0, 0.3),
        "neighbour_negatives": Range(0.0, 0.5),
        "epochs": Range(4, 8),
    }

    def _adopt(self, lexicon: Lexicon, encoder: FrozenEncoder) -> None:
        self.lexicon, self.encoder = lexicon, encoder
        state_size = VIEWS * encoder.store.projection.size
        self.network = Committee(len(lexicon.vocabulary), state_size, self.settings, self.task)

    def _begin(self, pairs: Pairs, context: Context) -> StatePairs:
        questions = context.questions or pairs.questions()
        encoder = FrozenEncoder.open(self.settings.checkpoint, self.settings, questions, self.runtime)
        torch.manual_seed(context.seed)  # Loading the encoder, which only some runs do, may have drawn numbers.
        self._adopt(Lexicon.learn(questions, self.settings), encoder)
        wanted = round(self.settings.made_up_share * len(pairs)) if self.task.is_paraphrase else 0
        extended = pairs + neighbour_negatives(pairs, encoder.store, wanted, context.seed) if wanted else pairs
        return replace(self._encode(extended), real_pairs=len(pairs))

    def _encode(self, pairs: Pairs) -> StatePairs:
        return StatePairs.of(pairs, self.lexicon, self.encoder.store, self._contexts(pairs))

    def _predict_encoded(self, examples: Examples) -> np.ndarray:
        with_bar = self.runtime.draws_own_bars
        shares = predict_rows(self.network, self.network.probabilities, examples, "fp32", with_bar=with_bar)
        return self.task.target.unscaled(shares)

    def _encodes_like(self, other: Self) -> bool:
        return (self.lexicon, self.encoder.store.projection) == (other.lexicon, other.encoder.store.projection)

    def forget(self) -> None:
        self.encoder.store.limit_temporary_file()

    def count_cut(self, pairs: Pairs) -> int:
        is_open = hasattr(self, "encoder")
        folder = self.encoder.store.reader.folder if is_open else locate_checkpoint(self.settings.checkpoint)
        return self.settings.count_cut(pairs, [folder])

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        self.lexicon.save(folder)
        self._save_network(folder)

    def load(self, folder: Path, context: Context) -> None:
        self.task = context.task
        encoder = FrozenEncoder.load(folder, self.settings.checkpoint, self.settings, self.runtime)
        self._adopt(Lexicon.load(folder, self.settings), encoder)
        self._load_network(folder)
