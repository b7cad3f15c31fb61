"""What `auto` must know of the data to choose members for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kit.data.pairs import Pairs
from kit.members.fitter import LARGE_TEST_SET
from kit.models.pretrained.encoders import Encoder, encoders_for, language_of
from kit.workspace.prepared import Prepared

# The members read about so much of a text.
_MOST_CHARACTERS = 500
_SAMPLED_TEXTS, _TRIED_PAIRS = 2000, 300
# Word overlap tells when the baseline explains this share of the labels' variance.
_TELLING = 0.7
# In UTF-8, this holds for any alphabet, give or take a third. Fine-tuning's default `max_length` lies in this range.
_BYTES_PER_PIECE, _MAX_LENGTHS = 3.5, (128, 512)


@dataclass(frozen=True, kw_only=True)
class Survey:
    # The bundled sample has only the user's encoders, so that a first try of the kit downloads nothing.
    is_sample: bool
    encoders: list[Encoder]
    # Free on each GPU, or 0 without one.
    gpu_bytes: int
    overlap_tells: bool
    ordered: bool
    # What one fold of the baseline took here: the unit for other members' least times.
    baseline_seconds: float
    # Encoders are tried on these texts and pairs. The baseline has predicted the pairs out of fold.
    sample: list[str]
    tried: Pairs
    # For these pairs, from 0 to 1.
    truth: np.ndarray
    baseline: np.ndarray
    # In all distinct texts, in the training pairs, and in the test pairs.
    characters: int
    training_characters: int
    test_characters: int
    # The share of the characters whose states an encoder does not keep on disk.
    uncached_share: float
    # About the most word pieces that fine-tuning reads of a pair.
    longest_pair: int

    @property
    def pair_characters(self) -> int:
        return self.training_characters + self.test_characters

    def gain_from(self, logits: np.ndarray) -> float:
        """The share of the baseline's squared error on the tried pairs that these explain, beyond chance."""

        def unexplained(*columns: np.ndarray) -> float:
            features = np.column_stack([np.ones(len(self.truth)), *columns])
            weights, _, rank, _ = np.linalg.lstsq(features, self.truth)
            return float(np.square(features @ weights - self.truth).sum()) / max(1, len(features) - int(rank)) + 1e-9

        return 1 - unexplained(self.baseline, logits) / unexplained(self.baseline)


def survey(
    prepared: Prepared, out_of_fold: np.ndarray, seconds: float, own: Sequence[Encoder], gpu_bytes: int
) -> Survey:
    """`out_of_fold` is the baseline's, with NaN where it has no run yet, and `seconds` what a fold took."""
    train, target, is_sample = prepared.train, prepared.task.target, prepared.manifest.sample
    texts = (train + prepared.test).questions()
    cached = train.questions() if len(prepared.test) > LARGE_TEST_SET else texts
    perfect = target.as_predictions(train.labels)
    errors = np.square(out_of_fold - perfect).reshape(len(train), -1).mean(1)
    rows = _evenly_by_label(np.flatnonzero(~np.isnan(errors)), target.scaled(perfect))
    pieces = [
        len((first + second).encode()) / _BYTES_PER_PIECE
        for first, second in zip(train.first, train.second, strict=True)
    ]
    return Survey(
        is_sample=is_sample,
        encoders=[*own, *([] if is_sample else encoders_for(language_of(texts), gpu=gpu_bytes > 0))],
        gpu_bytes=gpu_bytes,
        overlap_tells=prepared.task.is_paraphrase and bool(np.nanmean(errors) <= (1 - _TELLING) * perfect.var()),
        ordered=prepared.task.ordered,
        baseline_seconds=seconds,
        sample=texts[:: max(1, len(texts) // _SAMPLED_TEXTS)],
        tried=train.take(rows),
        truth=target.scaled(perfect[rows]),
        baseline=target.scaled(out_of_fold[rows]),
        characters=count_characters(texts),
        training_characters=count_in_pairs(train),
        test_characters=count_in_pairs(prepared.test),
        uncached_share=1 - count_characters(cached) / count_characters(texts),
        longest_pair=round(min(max(pieces), np.clip(np.quantile(pieces, 0.99), *_MAX_LENGTHS))),
    )


def _evenly_by_label(rows: np.ndarray, shares: np.ndarray) -> list[int]:
    """A few hundred pairs drawn blindly would hold hardly any of a rare label."""
    rows = np.random.default_rng(0).permutation(rows)
    kinds = np.unique(shares[rows].round(), axis=0, return_inverse=True)[1].ravel()
    turns = np.empty(len(rows))
    for kind in np.unique(kinds):
        turns[kinds == kind] = np.arange((kinds == kind).sum())
    return rows[turns.argsort(kind="stable")[:_TRIED_PAIRS]].tolist()


def count_characters(texts: list[str]) -> int:
    return sum(min(_MOST_CHARACTERS, len(text) + 1) for text in texts)


def count_in_pairs(pairs: Pairs) -> int:
    return count_characters(pairs.first) + count_characters(pairs.second)
