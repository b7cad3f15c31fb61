"""What `auto` must know of the data to choose members for it."""

from dataclasses import dataclass

import numpy as np

from kit.data.pairs import Pairs
from kit.members.fitter import LARGE_TEST_SET
from kit.members.member import SeedRuns
from kit.models.pretrained.encoders import Encoder, encoders_for, language_of
from kit.workspace.prepared import Prepared

# The members read about so much of a text.
_MOST_CHARACTERS = 500
_SAMPLED_TEXTS = 2000
# Word overlap tells when the baseline explains this share of the labels' variance.
_TELLING = 0.7


@dataclass(frozen=True, kw_only=True)
class Survey:
    # The bundled sample has no encoders, so that a first try of the kit downloads nothing.
    is_sample: bool
    encoders: list[Encoder]
    # Where word overlap tells paraphrases apart, training pays most. Elsewhere more encoders do.
    overlap_tells: bool
    # What one fold of the baseline took here: the unit for other members' least times.
    baseline_seconds: float
    sample: list[str]
    # In all distinct texts, in the training pairs, and in the test pairs.
    characters: int
    training_characters: int
    test_characters: int
    # The share of the characters whose states an encoder does not keep on disk.
    uncached_share: float


def survey(prepared: Prepared, baseline: SeedRuns) -> Survey:
    texts = (prepared.train + prepared.test).questions()
    cached = prepared.train.questions() if len(prepared.test) > LARGE_TEST_SET else texts
    sample = texts[:: max(1, len(texts) // _SAMPLED_TEXTS)]
    return Survey(
        is_sample=prepared.manifest.sample,
        encoders=[] if prepared.manifest.sample else encoders_for(language_of(texts)),
        overlap_tells=prepared.task.is_paraphrase and _explained_variance(prepared, baseline) >= _TELLING,
        baseline_seconds=min(run.record.total_seconds for run in baseline.runs.values()),
        sample=sample,
        characters=count_characters(texts),
        training_characters=_in_pairs(prepared.train),
        test_characters=_in_pairs(prepared.test),
        uncached_share=1 - count_characters(cached) / count_characters(texts),
    )


def count_characters(texts: list[str]) -> int:
    return sum(min(_MOST_CHARACTERS, len(text) + 1) for text in texts)


def _in_pairs(pairs: Pairs) -> int:
    return count_characters(pairs.first) + count_characters(pairs.second)


def _explained_variance(prepared: Prepared, baseline: SeedRuns) -> float:
    perfect = prepared.task.target.as_predictions(prepared.train.labels)
    return float(1 - np.nanmean(np.square(baseline.out_of_fold - perfect)) / perfect.var(0).mean())
