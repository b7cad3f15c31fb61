"""What `align` knows of a pair: how well each word is matched on the other side, and which words are not.

No label goes into these features, so all folds share them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from kit.core.memo import Memo
from kit.core.task import Task
from kit.data.pairs import Pairs
from kit.data.text.steps import word_text
from kit.data.text.subwords import spelling_vector
from kit.models.base.managed import context_texts
from kit.models.base.words import split_words
from kit.models.lexical import string_features
from kit.models.states.store import StateStore
from kit.training.batching import sorted_batches

# A pair's two texts, and its context if the task has one.
Texts = tuple[str, ...]
_WORDS_AT_ONCE = 4000
_MOST_SHARED_BYTES = 1 << 30
# The embeddings say which word it is, and the top layer what it means here.
_OUTER_VIEWS, _INNER_VIEWS, _REPLACED_VIEWS = [0, 3], [1, 2], [0, 2]
_SPELLING = -2  # its channel
_SHARPNESS = 20


def _words(text: str, most: int) -> list[str]:
    return [word_text(word) or word for word in split_words(text, most)]


def count_words(texts: list[str], most: int) -> dict[str, int]:
    """Words that occur once are left out."""
    counts = Counter(word for text in texts for word in _words(text, most))
    return {word: count for word, count in counts.items() if count > 1}


class _Side(NamedTuple):
    """A batch of texts. `states` is (texts, words, views, size), and padding has 0 in `mask` and `rarities`."""

    states: torch.Tensor
    mask: torch.Tensor
    rarities: torch.Tensor
    spellings: torch.Tensor

    def pooled(self, weights: torch.Tensor) -> torch.Tensor:
        return torch.einsum("tw,twvd->tvd", weights, self.states)

    def picked(self, weights: torch.Tensor) -> torch.Tensor:
        """A sum of words that is about as long for many as for one, and short where none has much weight."""
        return self.pooled(weights / (weights.square().sum(1, keepdim=True) + 0.25).sqrt())


def _cosines(one: _Side, other: _Side) -> torch.Tensor:
    """(pairs, channels, words, the other's words). The channels are the views, the spelling, and the views' mean."""
    views = torch.einsum("pivd,pjvd->pvij", *(functional.normalize(side.states, dim=-1) for side in (one, other)))
    cosines = torch.cat([views, (one.spellings @ other.spellings.mT)[:, None], views.mean(1, keepdim=True)], 1)
    return cosines.masked_fill(one.mask[:, None, :, None] * other.mask[:, None, None] == 0, -1)


def _coverage(side: _Side, cosines: torch.Tensor) -> torch.Tensor:
    """How well the other text covers this side's words, in each channel."""
    mask, rarities, length = side.mask[:, None], side.rarities[:, None], side.mask.sum(1, keepdim=True)
    misses = (1 - cosines.amax(-1)) * mask
    # Above 0 where another word has a better claim to this word's match.
    rivalry = (cosines.amax(-2, keepdim=True) - 2 * cosines + cosines.amax(-1, keepdim=True)).amin(-1) * mask
    ranked, weighted = misses.sort(-1, descending=True).values, misses * rarities
    quartile = ranked.take_along_dim(((length - 1) // 4).long()[:, None], -1)[..., 0]
    by_channel = [misses.sum(-1) / length, weighted.sum(-1) / rarities.sum(-1), ranked[..., 0], quartile]
    by_channel += [weighted.sum(-1).log1p(), weighted.amax(-1), rivalry.sum(-1) / length]
    return torch.cat([*by_channel, length.log(), rarities.sum(-1).log()], 1)


def _word_order(side: _Side, cosines: torch.Tensor) -> torch.Tensor:
    """How far the matches keep the order of the words, which tells "A beat B" from "B beat A"."""
    links = (_SHARPNESS * cosines[:, -1]).softmax(-1) * side.mask[..., None]
    in_step = (links[:, :-1, :-1] * links[:, 1:, 1:]).sum((1, 2))
    # For each two words, the chance that the first one's match comes after the second one's.
    crossed = links @ (links.cumsum(-1) - links).mT
    trust = cosines[:, -1].amax(-1).clamp(min=0).square() * side.rarities
    weights, length = (trust[:, :, None] * trust[:, None]).triu(1), side.mask.sum(1)
    crossings = (crossed * weights).sum((1, 2))
    shares = [in_step / length, crossings / (weights.sum((1, 2)) + 0.01)]
    return torch.stack([*shares, (length - in_step).log1p(), crossings.log1p(), cosines[:, -1, 0].amax(-1)], 1)


def _unmatched(side: _Side, cosines: torch.Tensor) -> torch.Tensor:
    """The sum of the states of the words that the other text lacks."""
    return side.picked((1 - cosines[:, 0].amax(-1).clamp(min=0)) * side.mask)


def _replaced(side: _Side, cosines: torch.Tensor) -> torch.Tensor:
    """The same for words that took another's place: both lack a match, and their neighbours match each other."""
    same = cosines[:, [0, _SPELLING]].amax(1).clamp(min=0) ** 3
    is_real = cosines[:, 0] > -1
    unmatched = (1 - same.amax(-1, keepdim=True)) * (1 - same.amax(-2, keepdim=True)) * is_real
    around = functional.pad(same, (1, 1, 1, 1))
    return side.picked((unmatched * torch.maximum(around[:, :-2, :-2], around[:, 2:, 2:])).amax(-1))


def _compare(sides: list[_Side], ordered: bool) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """One encoder's alignment scores, and its blocks of vectors. Unless `ordered`, swapping a pair changes neither."""

    def sided(one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
        return torch.cat([one, other] if ordered else [torch.minimum(one, other), torch.maximum(one, other)], 1)

    first, second, *context = sides
    cosines = _cosines(first, second)
    both = [(first, cosines), (second, cosines.mT)]
    scores = [torch.cat([_coverage(*each), _word_order(*each)], 1) for each in both]
    means, topics, unmatched = (
        [functional.normalize(side.pooled(side.mask), dim=-1) for side in sides],
        [side.pooled(side.rarities) for side in sides],
        [_unmatched(*each) for each in both],
    )
    if context:
        for place, side in enumerate((first, second)):
            near = (means[place] * means[2]).sum(-1), _coverage(side, _cosines(side, *context))[:, :6]
            scores[place] = torch.cat([scores[place], *near], 1)
    alike = [functional.cosine_similarity(u, v, dim=-1, eps=0.01) for u, v, *_ in (means, topics, unmatched)]
    (u, v), (only_u, only_v) = (mean[:, -1] for mean in means[:2]), (rest[:, _OUTER_VIEWS] for rest in unmatched)
    blocks = [(u - v).abs(), u * v, only_u + only_v, (only_u - only_v).abs()]
    blocks += [v, only_u - only_v] if ordered else [u + v]
    blocks += [mean[:, -1] for mean in means[2:]]
    blocks.append(sided(*(rest[:, _INNER_VIEWS] for rest in unmatched)))
    blocks.append(sided(*(_replaced(*each)[:, _REPLACED_VIEWS] for each in both)))
    return torch.cat([sided(*scores), *alike], 1), [block.flatten(1) for block in blocks]


@lru_cache(maxsize=1)
def _shared_rows(_identity: tuple[object, ...]) -> Memo[Texts, np.ndarray]:
    return Memo()


@dataclass
class PairFeatures:
    """A row holds the scores of all encoders and the string similarities, and then the blocks of vectors."""

    stores: Sequence[StateStore]
    # The hashes of the encoders' weights.
    checkpoints: Sequence[str]
    word_counts: dict[str, int]
    task: Task

    @cached_property
    def memo(self) -> Memo[Texts, np.ndarray]:
        """The folds and seeds in one process share it."""
        encoders = ((store.reader, store.projection) for store in self.stores)
        return _shared_rows((*encoders, *self.checkpoints, frozenset(self.word_counts.items()), self.task))

    @cached_property
    def _commonest(self) -> int:
        return max(self.word_counts.values(), default=1) + 1

    def widths(self, pairs: Pairs) -> list[int]:
        """Of the scores, and then of each block."""
        return [part.shape[1] for part in self._parts(self._texts(pairs.take([0])))]

    def __call__(self, pairs: Pairs) -> np.ndarray:
        texts = self._texts(pairs)
        rows = np.stack(self.memo.get_many(texts, self._compute))
        while len(self.memo) * rows[0].nbytes > _MOST_SHARED_BYTES:
            self.memo.popitem()
        return rows

    def _texts(self, pairs: Pairs) -> list[Texts]:
        contexts = [context_texts(pairs, self.task)] if self.task.context else []
        return list(zip(pairs.first, pairs.second, *contexts, strict=True))

    def _compute(self, new: list[Texts]) -> Iterator[tuple[Texts, np.ndarray]]:
        for store in self.stores:  # Texts that it lacks are encoded faster all at once.
            store.starts(list(chain(*new)))
        lengths = np.max([self.stores[0].reader.count_words(list(side)) for side in zip(*new, strict=True)], axis=0)
        for rows in sorted_batches(lengths, _WORDS_AT_ONCE):
            batch = [new[row] for row in rows]
            yield from zip(batch, map(np.copy, np.hstack(self._parts(batch))), strict=True)

    def _parts(self, batch: list[Texts]) -> list[np.ndarray]:
        columns = [list(side) for side in zip(*batch, strict=True)]
        spelt = [self._spell(texts) for texts in columns]
        compared = []
        for store in self.stores:
            padded = (store.padded(store.starts(texts), store.reader.count_words(texts)) for texts in columns)
            sides = [
                _Side(torch.from_numpy(states).float(), torch.from_numpy(mask).float(), *words)
                for (states, mask), words in zip(padded, spelt, strict=True)
            ]
            compared.append(_compare(sides, self.task.ordered))
        strings = string_features(Pairs(columns[0], columns[1]).map_text(word_text), self.task.ordered)
        scores = np.hstack([*(scores.numpy() for scores, _ in compared), strings])
        return [scores, *(block.numpy() for _, blocks in compared for block in blocks)]

    def _spell(self, texts: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
        """Each word's rarity, from near 0 to 1, and the unit vector of its spelling."""
        numbers: dict[str, int] = {}
        split = [_words(text, self.stores[0].reader.max_words) for text in texts]
        rows = [torch.tensor([numbers.setdefault(word, len(numbers)) for word in words]) for words in split]
        padded = pad_sequence(rows, batch_first=True, padding_value=-1)
        counts = torch.tensor([self.word_counts.get(word, 1) for word in numbers])
        rarities = (1 - counts.log() / np.log(self._commonest)).clamp(min=0.02)
        spellings = functional.normalize(torch.from_numpy(np.stack(list(map(spelling_vector, numbers)))).float())
        return rarities[padded] * (padded >= 0), spellings[padded]
