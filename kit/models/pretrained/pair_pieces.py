"""A pair as one sequence of word pieces, which is how a cross-encoder reads it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from kit.data.pairs import Pairs
from kit.models.pretrained import loading
from kit.models.pretrained.pair_templates import with_separator
from kit.training.batching import Ragged, tokenise

USUAL_LENGTH = 128
# Attention's cost grows with the square of the length, and few checkpoints were trained on more.
_LONGEST_DEFAULT = 512


@dataclass(frozen=True)
class PairTokenizer:
    tokenizer: Any
    max_length: int
    has_segments: bool = False

    @classmethod
    def for_training(cls, folder: Path, max_length: int) -> Self:
        """With a separator between the texts, even where the checkpoint's own tokenizer has none."""
        has_segments = loading.has_segments(loading.load_config(folder))
        return cls(with_separator(loading.load_tokenizer(folder)), max_length, has_segments)

    def __call__(self, pairs: Pairs, contexts: Sequence[str] = (), *, swapped: bool = False) -> tuple[Ragged, Ragged]:
        """The ids and their segments. With `swapped`, row `n + i` holds pair i in the other order."""
        first, second = self._after_context(contexts, pairs.first), pairs.second
        if swapped:
            first, second = first + self._after_context(contexts, pairs.second), second + pairs.first
        pieces = tokenise({"first": first, "second": second}, self._pieces)
        return pieces["ids"], pieces["segments"]

    def _pieces(self, first: list[str], second: list[str]) -> dict[str, Any]:
        encoded = self.tokenizer(first, second, truncation="longest_first", max_length=self.max_length)
        # A tokenizer without special tokens gives nothing for two empty questions.
        ids = [row or [self.tokenizer.pad_token_id] for row in encoded["input_ids"]]
        has_segments = self.has_segments and "token_type_ids" in encoded
        return {"ids": ids, "segments": encoded["token_type_ids"] if has_segments else [[0] * len(row) for row in ids]}

    def _after_context(self, contexts: Sequence[str], texts: list[str]) -> list[str]:
        """The context goes before the first text, and gets at most a third of the length."""
        if not contexts:
            return texts
        distinct, most = list(dict.fromkeys(contexts)), self.max_length // 3
        pieces = self.tokenizer(distinct, add_special_tokens=False, truncation=True, max_length=most)["input_ids"]
        cut = {
            context: context if len(ids) < most else self.tokenizer.decode(ids)
            for context, ids in zip(distinct, pieces, strict=True)
        }
        separator = self.tokenizer.sep_token or self.tokenizer.eos_token or "\n"
        return [f"{cut[context]} {separator} {text}" for context, text in zip(contexts, texts, strict=True)]


def count_longer(tokenizer: Any, pairs: Pairs, max_length: int) -> int:
    return int((PairTokenizer(tokenizer, max_length + 1)(pairs)[0].lengths() > max_length).sum()) if len(pairs) else 0


def fitting_length(folder: Path, pairs: Pairs, contexts: Sequence[str]) -> int:
    """A `max_length` that leaves 99 pairs in 100 whole. The rarest long ones would cost the most memory."""
    most = min(_LONGEST_DEFAULT, loading.most_pieces(loading.load_config(folder)))
    lengths = PairTokenizer.for_training(folder, most)(pairs, contexts)[0].lengths()
    return min(most, max(USUAL_LENGTH, 32 * int(np.ceil(np.quantile(lengths, 0.99) / 32))))
