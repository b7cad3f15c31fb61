"""How well each word of a pair is matched in the other question. Nothing here is learnt."""

from dataclasses import dataclass

import torch
from torch.nn import functional

from kit.models.blocks.layers import masked_mean, partner
from kit.models.states.reader import VIEWS
from kit.training.batching import Batch

# A cosine for each of the encoder's views, and one for the spelling.
COSINES = VIEWS + 1
MATCH_FEATURES = 3 * COSINES + 5
# The rarity from which a word names a topic: less than one question in 70 has it.
RARE = -0.15
_BY_WORD = ("words", "states", "spellings", "rarities")


@dataclass(frozen=True)
class Matches:
    """For a batch of first questions followed by second ones."""

    batch: Batch
    cosines: torch.Tensor  # (questions, words, the other's words, COSINES)
    features: torch.Tensor  # (questions, words, MATCH_FEATURES)

    @classmethod
    def of(cls, batch: Batch) -> "Matches":
        mask, other_real = batch["mask"], partner(batch["mask"])[:, None, :, None]
        views = (batch["states"].transpose(1, 2), batch["spellings"][:, None])
        across = torch.cat([_cosines(view.float()) for view in views], 1).permute(0, 2, 3, 1).float()
        cosines = torch.cat([across, across.transpose(1, 2)]).masked_fill(~other_real, -1)
        best = cosines.amax(2)
        # 0 where a word is its match's best match too, and negative where another word has a better claim.
        mutual = (cosines - partner(best)[:, None]).masked_fill(~other_real, -2).amax(2)
        covered = partner(masked_mean(best, mask))[:, None].expand_as(best)
        place, length = torch.arange(mask.shape[1], device=mask.device), mask.sum(1, keepdim=True)
        longer = ((length - partner(length)) / 3).clamp(-3, 3)
        single = (_is_shared(batch), batch["rarities"], place / length, place == length - 1, longer)
        singles = torch.stack([values.float().expand(mask.shape) for values in single], -1)
        return cls(batch, cosines, torch.cat([2 * best - 1, 2 * mutual, 2 * covered - 1, singles], -1))


def _cosines(vectors: torch.Tensor) -> torch.Tensor:
    first, second = functional.normalize(vectors, dim=-1).chunk(2)
    return first @ second.transpose(-1, -2)


def _is_shared(batch: Batch) -> torch.Tensor:
    words, mask = batch["words"], batch["mask"]
    return ((words[:, :, None] == partner(words)[:, None]) & partner(mask)[:, None]).any(-1) & mask


def with_swapped_words(batch: Batch, share: float) -> Batch:
    """Turns `share` of the paraphrases into negatives, by putting a like word in place of a rare one that both have.

    Few real negatives differ in just one word of the topic, so a network would learn to overlook it.
    """
    (questions, length), device = batch["mask"].shape, batch["mask"].device
    each, is_rare = torch.arange(questions, device=device), batch["mask"] & (batch["rarities"] > RARE)
    # Each question offers one rare word, if possible one that its partner has too.
    fitness, place = (is_rare * (1 + _is_shared(batch) + 0.5 * torch.rand(is_rare.shape, device=device))).max(1)
    offered = each * length + place
    words, states = (batch[name].flatten(0, 1).index_select(0, offered) for name in ("words", "states"))
    directions = functional.normalize(states.flatten(1).float(), dim=-1)
    likeness = (directions @ directions.T).float() + 0.2 * torch.rand(questions, questions, device=device)
    pair = each % (questions // 2)
    unfit = (words[:, None] == words) | (pair[:, None] == pair) | (fitness == 0)
    nearest, donor = likeness.masked_fill(unfit, -torch.inf).max(1)

    draws = torch.rand(questions // 2, device=device)
    drawn = torch.cat([draws < share / 2, draws > 1 - share / 2]) & (batch["labels"] > 0.5).repeat(2)
    swapped = drawn & (fitness >= 2) & nearest.isfinite()
    places = torch.arange(questions * length, device=device).view(questions, length)
    sources = torch.where(swapped[:, None] & (places == offered[:, None]), offered.gather(0, donor)[:, None], places)
    moved = {
        name: batch[name].flatten(0, 1).index_select(0, sources.flatten()).view_as(batch[name]) for name in _BY_WORD
    }
    return batch | moved | {"labels": batch["labels"] * ~swapped.view(2, -1).any(0)}
