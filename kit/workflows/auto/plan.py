"""The portfolio's members that suit this data, on the encoders that there is time for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kit.models.pretrained.encoders import Encoder
from kit.models.registry import BASELINE as BASELINE_MODEL
from kit.workflows.auto.memory import fitting_settings
from kit.workflows.auto.portfolio import PORTFOLIO, Entry
from kit.workflows.auto.survey import Survey
from kit.workspace.runs import SeedKey

# The share of the workers' time that frozen encoders may spend on reading the texts, by whether word overlap tells.
_FIRST_READERS_SHARE = {True: 0.22, False: 0.4}
_ALL_READERS_SHARE = {True: 0.35, False: 0.75}
_MOST_SEEDS = 6
# Training on a text takes so many times as long as reading it.
TRAINING_COST = 3
# Above base size, the usual rate often ends at one answer for all pairs.
_BASE_WIDTH, _LARGE_MODELS_RATE = 768, 1e-5
# The seconds in which each encoder reads a character.
Paces = Mapping[Encoder, float]


@dataclass(frozen=True)
class Candidate:
    """One seed of a member, on all folds."""

    name: str
    model: str
    values: Mapping[str, object] = field(default_factory=dict)
    encoder: Encoder | None = None
    seed: int = 0
    # A fold that gets less time is not worth starting.
    least_seconds: float = 0.0
    # Of a frozen encoder's pass over the texts, which all members on that encoder share.
    pass_seconds: float = 0.0
    # A large test set's texts are not kept. Each member reads them anew, in one worker for all its folds.
    uncached_seconds: float = 0.0
    has_small_batches: bool = False

    @property
    def key(self) -> SeedKey:
        return SeedKey(self.name, self.seed)

    @property
    def is_network(self) -> bool:
        """A network goes by the clock. Any other model takes as long as it takes."""
        return self.model not in (BASELINE_MODEL, "align", "frozen_cross")

    @property
    def is_fine_tuned(self) -> bool:
        return self.encoder is not None and self.encoder.use not in ("reader", "cross")

    @property
    def reads(self) -> tuple[object, ...]:
        """Members that agree on this share a pass over the texts."""
        return self.encoder, self.values.get("layers"), self.values.get("both_orders")

    def __str__(self) -> str:
        return str(self.key) if self.seed else self.name


BASELINE = Candidate(BASELINE_MODEL, BASELINE_MODEL)


def _readers(survey: Survey, paces: Paces, seconds: float) -> dict[Encoder, int]:
    """The first, and each larger one that there is time for, with the layers to run. 0 runs all."""
    needs = {encoder: pace * survey.characters for encoder, pace in paces.items() if encoder.use == "reader"}
    crossing = sum(pace for encoder, pace in paces.items() if encoder.use == "cross") * survey.pair_characters
    readers: dict[Encoder, int] = {}
    for encoder, needed in needs.items():
        # Where word overlap tells, it replaces the other readers, and comes before the cross-encoders.
        before = 0 if survey.overlap_tells else crossing + sum(needs[reader] for reader in readers)
        if not readers:  # When time is short, its lowest half or quarter will do.
            share = _FIRST_READERS_SHARE[survey.overlap_tells] * seconds / needed
            readers[encoder] = 0 if share >= 1 else -(-encoder.layers // (2 if share >= 0.5 else 4))
        elif before + needed <= _ALL_READERS_SHARE[survey.overlap_tells] * seconds:
            readers[encoder] = 0
    return readers


def _on_readers(entry: Entry, survey: Survey, paces: Paces, encoders: Sequence[Encoder], layers: int) -> Candidate:
    """The last encoder is new. An earlier member has cached the states of the others."""
    *others, new = (paces[one] * survey.characters * (layers or one.layers) / one.layers for one in encoders)
    again = survey.uncached_share * sum(others)
    return Candidate(
        entry.name.format("-".join(f"{encoder.name}{layers or ''}" for encoder in encoders)),
        entry.model,
        {"checkpoint": ",".join(encoder.checkpoint for encoder in encoders), "layers": layers, **entry.values},
        encoders[-1],
        least_seconds=entry.least * survey.baseline_seconds,
        pass_seconds=new + again,
        uncached_seconds=survey.uncached_share * new + again,
    )


def _on_encoder(entry: Entry, survey: Survey, pace: float, encoder: Encoder) -> Candidate:
    values = {"checkpoint": encoder.checkpoint, **entry.values}
    candidate = Candidate(entry.name.format(encoder.name), entry.model, values, encoder)
    if candidate.is_fine_tuned:
        rate = {"learning_rate": _LARGE_MODELS_RATE} if encoder.width > _BASE_WIDTH else {}
        least = pace * (entry.least * TRAINING_COST * survey.training_characters + survey.test_characters)
        return replace(candidate, values=values | rate | fitting_settings(encoder, values, survey), least_seconds=least)
    # Of both orders, an earlier member has read the first.
    anew = pace * survey.test_characters * bool(survey.uncached_share)
    again = anew * bool(values.get("both_orders"))
    return replace(
        candidate,
        least_seconds=entry.least * survey.baseline_seconds,
        pass_seconds=pace * survey.pair_characters + again,
        uncached_seconds=anew + again,
    )


def _candidates(entry: Entry, survey: Survey, paces: Paces, readers: Mapping[Encoder, int]) -> Iterator[Candidate]:
    listed = list(readers)
    if entry.on is None:
        yield Candidate(entry.name, entry.model, entry.values, least_seconds=entry.least * survey.baseline_seconds)
    elif entry.on == "reader":
        for count, layers in enumerate(readers.values(), 1):
            yield _on_readers(entry, survey, paces, [one for one in listed[:count] if readers[one] == layers], layers)
    elif entry.on in (chosen := {"first": listed[:1], "best": listed[-1:], "larger": listed[1:][-1:]}):
        yield from (_on_readers(entry, survey, paces, [one], readers[one]) for one in chosen[entry.on])
    else:
        encoders = [one for one in paces if one.use == entry.on]
        yield from (_on_encoder(entry, survey, paces[one], one) for one in encoders[: entry.most])


def plan(survey: Survey, paces: Paces, seconds: float) -> list[Candidate]:
    """For so many seconds of all workers together. Encoders of one use come in the order of `paces`."""
    readers, firsts = _readers(survey, paces, seconds), dict[str, Candidate]()
    for entry in PORTFOLIO:
        if entry.overlap_tells in (None, survey.overlap_tells) and entry.ordered in (None, survey.ordered):
            for candidate in _candidates(entry, survey, paces, readers):
                firsts.setdefault(candidate.name, candidate)
    if survey.is_sample:  # A first try of the kit should be quick.
        return list(firsts.values())[: len(paces) + 2]
    networks = [first for first in firsts.values() if first.is_network]
    return [*firsts.values(), *(replace(first, seed=seed) for seed in range(1, _MOST_SEEDS) for first in networks)]
