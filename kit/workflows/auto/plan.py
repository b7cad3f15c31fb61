"""Which members `auto` wants, the most worthwhile first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from kit.models.pretrained.encoders import Encoder
from kit.models.registry import BASELINE as BASELINE_MODEL
from kit.workflows.auto.survey import Survey
from kit.workspace.runs import SeedKey

# The share of the workers' time that frozen encoders may spend on reading the texts, by whether word overlap tells.
_SMALL_ENCODERS_SHARE = {True: 0.22, False: 0.4}
_LARGE_ENCODERS_SHARE = {True: 0.35, False: 0.75}
# A held learning rate converges in fewer steps, which leaves time for another member.
_QUICK = {"schedule": "hold", "epochs": 4}
# Where word overlap tells, each network is a member of its own. The stacker gains more from them than from their
# mean, and a slow machine then loses the last of them, not half of each one's steps.
_PLAIN = {"networks": "attention", "wary_networks": "none"}
_FURTHER_NETWORKS: dict[str, dict[str, object]] = {
    "-contrasts": {**_PLAIN, "augment": "transitive,contrasts", "listwise": 0.2},
    "-wary": {"networks": "none", "wary_networks": "attention"},
    "-lstm": {**_PLAIN, "networks": "lstm"},
}
_MOST_SEEDS = 6
_MEGABYTE = 10**6
_STATE_BYTES_PER_WORD = 2048
# Seconds for each character, by encoder, from the smallest up.
Paces = Mapping[Encoder, float]


@dataclass(frozen=True)
class Reading:
    """A frozen encoder's pass over the texts, which all members on that encoder share."""

    name: str
    values: Mapping[str, object]
    seconds: float = field(compare=False)
    disk_bytes: int
    # A large test set's texts are not kept. Each member reads them anew, in one worker for all its folds.
    seconds_for_each_member: float = field(compare=False)


@dataclass(frozen=True)
class Candidate:
    """One seed of a member, on all folds."""

    name: str
    model: str
    values: Mapping[str, object] = field(default_factory=dict)
    seed: int = 0
    # A fold that gets less time is not worth starting.
    least_seconds: float = 0.0
    weight_bytes: int = 70 * _MEGABYTE
    reading: Reading | None = None
    # A network goes by the clock. Any other model takes as long as it takes.
    is_network: bool = True
    # A large one does not share a GPU.
    is_large: bool = False
    # The two remedies for a lack of memory.
    runs_alone: bool = False
    has_small_batches: bool = False

    @property
    def key(self) -> SeedKey:
        return SeedKey(self.name, self.seed)

    def __str__(self) -> str:
        return str(self.key) if self.seed else self.name


BASELINE = Candidate(BASELINE_MODEL, BASELINE_MODEL, is_network=False)


def affords(survey: Survey, paces: Sequence[float], seconds: float) -> bool:
    """Whether there is time for the last of these encoders. Where word overlap tells, it replaces the others."""
    pace = paces[-1] if survey.overlap_tells else sum(paces)
    return pace * survey.characters <= _LARGE_ENCODERS_SHARE[survey.overlap_tells] * seconds


def _reading(survey: Survey, encoder: Encoder, pace: float, layers: int = 0) -> Reading:
    seconds = pace * survey.characters * (layers or encoder.layers) / encoder.layers
    values = {"checkpoint": encoder.checkpoint, "layers": layers}
    name, size = f"{encoder.name}{layers or ''}", _STATE_BYTES_PER_WORD * survey.cached_words
    return Reading(name, values, seconds, size, seconds * survey.uncached_share)


def _small_reading(survey: Survey, pace: float, seconds: float) -> Reading:
    """By the whole encoder, or by its lowest half or quarter when time is short."""
    small, allowed = survey.encoders.small, _SMALL_ENCODERS_SHARE[survey.overlap_tells] * seconds
    readings = [_reading(survey, small, pace, layers) for layers in (0, small.layers // 2, -(-small.layers // 4))]
    return next((reading for reading in readings if reading.seconds <= allowed), readings[-1])


def _readings(survey: Survey, paces: Paces, seconds: float) -> list[Reading]:
    """By the small encoder, and by each larger one that there is time for."""
    small, *larger = paces
    readings = [_small_reading(survey, paces[small], seconds)]
    for count, encoder in enumerate(larger, 2):
        if affords(survey, list(paces.values())[:count], seconds):
            readings.append(_reading(survey, encoder, paces[encoder]))
    return readings


def _align(survey: Survey, readings: Sequence[Reading]) -> Candidate:
    """The last encoder is new. An earlier member has cached the states of the others."""
    *others, new = readings
    others = [other for other in others if other.values["layers"] == new.values["layers"]]
    again = sum(other.seconds_for_each_member for other in others)
    return Candidate(
        "-".join(["align", *(reading.name for reading in (*others, new))]),
        "align",
        {**new.values, "checkpoint": ",".join(str(reading.values["checkpoint"]) for reading in (*others, new))},
        least_seconds=2 * survey.baseline_seconds,
        reading=replace(new, seconds=new.seconds + again, seconds_for_each_member=new.seconds_for_each_member + again),
        is_network=False,
    )


def _bert_esim(survey: Survey, reading: Reading, suffix: str, least: float, **values: object) -> Candidate:
    name, seconds = f"bert_esim-{reading.name}{suffix}", least * survey.baseline_seconds
    values = {**reading.values, **_QUICK, **values}
    return Candidate(name, "bert_esim", values, least_seconds=seconds, reading=reading)


def _fine_tuned(survey: Survey, encoder: Encoder, pace: float, **values: object) -> Candidate:
    """It needs time for most of an epoch. Training on a text takes three times as long as reading it."""
    return Candidate(
        f"tuned-{encoder.name}",
        "transformer",
        {"checkpoint": encoder.checkpoint, **values},
        least_seconds=pace * (2 * survey.training_characters + survey.test_characters),
        weight_bytes=encoder.megabytes * _MEGABYTE,
        is_large=True,
    )


def word_networks(survey: Survey) -> list[Candidate]:
    """They need no download. The winner's small models help only where word overlap tells."""
    models = ("esim", "bigru", "attention") if survey.overlap_tells else ("esim",)
    return [Candidate(model, model, least_seconds=2 * survey.baseline_seconds) for model in models]


def _first_seeds(survey: Survey, paces: Paces, seconds: float) -> list[Candidate]:
    encoders, words = survey.encoders, word_networks(survey)
    if not paces:
        return words
    readings, pace = _readings(survey, paces, seconds), paces[encoders.small]
    best = readings[-1]
    bert_esim = _bert_esim(survey, best, "", 4, **(_PLAIN if survey.overlap_tells or len(readings) == 1 else {}))
    largest = list(paces)[-1]
    large_tuned = _fine_tuned(survey, encoders.tunable, paces[largest] * encoders.tunable.work / largest.work)
    if not survey.overlap_tells:
        aligned = [_align(survey, readings[:count]) for count in range(1, len(readings) + 1)]
        small_tuned = _fine_tuned(survey, encoders.small, pace, batch_size=32, learning_rate=1.2e-4)
        return [*aligned, bert_esim, small_tuned, large_tuned, *words]
    further = [_bert_esim(survey, best, suffix, 16, **values) for suffix, values in _FURTHER_NETWORKS.items()]
    long = {"epochs": 10, "batch_size": 128, "learning_rate": 2.5e-4, "label_smoothing": 0.1, "augment": "transitive"}
    small_tuned = _fine_tuned(survey, encoders.small, 3 * pace, **long)
    return [bert_esim, *further, words[0], _align(survey, [best]), small_tuned, *words[1:], large_tuned]


def plan(survey: Survey, paces: Paces, seconds: float) -> list[Candidate]:
    """For so many seconds of all workers together. Only encoders whose pace is known are used."""
    firsts = _first_seeds(survey, paces, seconds)
    networks = [first for first in firsts if first.is_network]
    return firsts + [replace(first, seed=seed) for seed in range(1, _MOST_SEEDS) for first in networks]
