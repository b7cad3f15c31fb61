"""The small networks of `bert_esim`: ESIM (Chen et al. 2017) on a frozen encoder's word states and their matches."""

from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

from kit.core.settings import Count, Fraction, setting
from kit.core.task import Task
from kit.models.base.words import WordEmbedding, WordSettings
from kit.models.bert_esim.matching import COSINES, MATCH_FEATURES, RARE, Matches
from kit.models.blocks.layers import Dropout, bidirectional, masked_max, masked_mean, partner
from kit.models.states.reader import VIEWS
from kit.training.batching import Batch

KINDS = ("lstm", "attention")
_PLACES = 16  # Later words share the last place's vector.
_HEADS = 4
# On a symmetric task, order is only a hint. This is the share of training pairs for which it is hidden.
_ORDER_DROPOUT = 0.2


@dataclass(frozen=True, kw_only=True)
class MatchSettings(WordSettings):
    embedding_size: Count = 128
    hidden_size: Count = setting(64, "half of a word's width inside a network")
    dropout: Fraction = setting(0.2, "the share of values hidden in training")
    word_dropout: Fraction = 0.3


class NearbyWords(nn.Module):
    """A convolution over three words. The encoder has already read the whole question."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.own = nn.Identity() if inputs == width else nn.Linear(inputs, width)
        self.window, self.norm = nn.Linear(3 * inputs, width), nn.LayerNorm(width)

    def forward(self, words: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        padded = functional.pad(words * mask[..., None], (0, 0, 1, 1))
        windows = torch.cat([padded[:, :-2], words, padded[:, 2:]], -1)
        return self.norm(self.own(words) + functional.gelu(self.window(windows)))


class PairAttention(nn.Module):
    """A transformer layer over the words of both questions, in which the cosines steer the attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = _HEADS if width % _HEADS == 0 else 2
        self.entry = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.steering = nn.Linear(COSINES + 1, self.heads, bias=False)
        self.exit = nn.Sequential(nn.Linear(width, width), Dropout(0.1))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width), Dropout(0.1)
        )
        with torch.no_grad():
            self.steering.weight *= 3

    def forward(self, words: torch.Tensor, matches: Matches) -> torch.Tensor:
        joined, real = torch.cat(words.chunk(2), 1), torch.cat(matches.batch["mask"].chunk(2), 1)
        queries, keys, values = self.entry(joined).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        # The last input says that two words are of one question, for which there are no cosines.
        there, back = (3 * self.steering(functional.pad(matches.cosines, (0, 1)))).permute(0, 3, 1, 2).chunk(2)
        within = (3 * self.steering.weight[:, -1, None, None]).to(there.dtype).expand_as(there)
        steer = torch.cat([torch.cat([within, there], -1), torch.cat([back, within], -1)], -2)
        scores = queries @ keys.transpose(2, 3) * queries.shape[-1] ** -0.5 + steer
        mixed = scores.masked_fill(~real[:, None, None], -torch.inf).softmax(-1) @ values
        joined = joined + self.exit(mixed.transpose(1, 2).flatten(2))
        return torch.cat((joined + self.feed_forward(joined)).chunk(2, 1))


class ContextVectors(nn.Module):
    """A vector to add to each word: from the context's mean state, and from how well the context matches the word."""

    def __init__(self, state_size: int, size: int) -> None:
        super().__init__()
        self.from_mean, self.from_matches = nn.Linear(state_size, size), nn.Linear(VIEWS, size)

    def forward(self, batch: Batch) -> torch.Tensor:
        context, real = batch["context"].float().repeat(2, 1, 1, 1), batch["context_mask"].repeat(2, 1)
        units = (functional.normalize(states, dim=-1) for states in (batch["states"].float(), context))
        best = torch.einsum("qivd,qjvd->qijv", *units).masked_fill(~real[:, None, :, None], -1).amax(2)
        return self.from_mean(masked_mean(context.flatten(2), real))[:, None] + self.from_matches(2 * best - 1)


class MatchNetwork(nn.Module):
    """`lstm` reads each question with a BiLSTM. `attention` has a convolution there, and later looks at both at once.

    With `rare_word_dropout`, it must often judge a rare word by its matches alone, as it must for a new topic.
    An `ordered` one knows which question is the first. Any other gives a pair the same logit in either order.
    """

    def __init__(
        self,
        kind: str,
        terms: int,
        state_size: int,
        settings: MatchSettings,
        task: Task,
        *,
        rare_word_dropout: float = 0.0,
        ordered: bool = False,
    ) -> None:
        super().__init__()
        size, width = settings.embedding_size, 2 * settings.hidden_size
        ordered, self.hides_order = ordered or task.ordered, not task.ordered
        self.rare_word_dropout, self.dropout = rare_word_dropout, Dropout(settings.dropout)
        self.embedding, self.from_states = WordEmbedding(terms, settings), nn.Linear(state_size, size)
        self.from_matches = nn.Sequential(nn.Linear(MATCH_FEATURES, size), nn.GELU(), nn.Linear(size, size))
        self.matches_again = nn.Identity() if size == width else nn.Linear(size, width)
        self.places = nn.Parameter(torch.zeros(_PLACES, size))
        is_lstm = kind == "lstm"
        self.encoder = bidirectional(nn.LSTM, size, settings.hidden_size) if is_lstm else NearbyWords(size, width)
        # Normalised states are long, and their products would drown the cosines.
        self.product_weight = nn.Parameter(torch.tensor(1.0 if is_lstm else 0.03))
        self.cosine_weights = nn.Parameter(torch.full((COSINES,), 10 / COSINES))
        self.compare = nn.Linear(3 * width, width)
        self.attention = None if is_lstm else PairAttention(width)
        self.side = nn.Parameter(0.1 * torch.randn(size)) if ordered else None
        self.head = nn.Sequential(
            Dropout(settings.dropout),
            nn.Linear((8 if ordered else 6) * width, width),
            nn.GELU(),
            nn.Linear(width, task.target.outputs),
        )
        self.context = ContextVectors(state_size, size) if task.context else None

    def _words(self, matches: Matches) -> torch.Tensor:
        batch = matches.batch
        words = self.from_states(batch["states"].flatten(2).float()) + self.embedding(batch)
        if self.training and self.rare_word_dropout:
            # One draw for each pair and word, so that a shared word is hidden on both sides.
            draws = torch.rand(len(words) // 2, len(batch["offsets"]), device=words.device)
            kept = draws.repeat(2, 1).gather(1, batch["words"]) >= self.rare_word_dropout
            words = words * (kept | (batch["rarities"] <= RARE))[..., None]
        place = torch.arange(words.shape[1], device=words.device).clamp(max=_PLACES - 1)
        return self.dropout(words) + functional.embedding(place, self.places)

    def forward(self, matches: Matches) -> tuple[torch.Tensor, torch.Tensor]:
        """Each pair's logits, and the states of each question's words before the two are aligned."""
        mask, matched = matches.batch["mask"], self.from_matches(matches.features)
        words = self._words(matches) + matched
        if self.context:
            words = words + self.dropout(self.context(matches.batch))
        if self.side is not None:
            told = torch.ones(len(words) // 2, 1, device=words.device)
            if self.training and self.hides_order:
                told = told * (torch.rand_like(told) > _ORDER_DROPOUT)
            words = words + (torch.cat([told, -told]) * self.side)[:, None]
        states = self.encoder(words, mask)
        others = partner(states)
        affinity = self.product_weight * (states @ others.transpose(1, 2)) + matches.cosines @ self.cosine_weights
        aligned = affinity.masked_fill(~partner(mask)[:, None], -torch.inf).softmax(-1) @ others
        compared = self.compare(torch.cat([states, states - aligned, states * aligned], -1))
        compared = (compared + self.matches_again(matched)).relu()
        if self.attention:
            compared = self.attention(compared, matches)
        first, second = torch.cat([masked_max(compared, mask), masked_mean(compared, mask)], -1).chunk(2)
        signed = [] if self.side is None else [(first - second) * told]
        logits = self.head(torch.cat([first + second, (first - second).abs(), first * second, *signed], -1))
        return logits.squeeze(-1).float(), states
