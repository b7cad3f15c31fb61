"""What a blend is made from, and what fitting a method gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from kit.blends.methods.scales import Scale, scale_of
from kit.core.metrics import Metric, Truth
from kit.core.metrics.labels import ACCURACY
from kit.core.task import Task
from kit.data.folds.units import truth_of
from kit.data.pairs import Pairs
from kit.data.text.steps import word_text, word_text_for
from kit.features.graph import PairGraph
from kit.features.matching import CLOSENESS
from kit.features.order import PairOrder
from kit.features.rivals import rivals_labels, standings
from kit.features.sets import FeatureSets
from kit.features.siblings import Siblings


@dataclass(frozen=True)
class Seed:
    """One seed of a member. `probabilities` has a prediction for each row of the blend, or NaN where no run gave one.

    `is_corrected` says that it was trained on labels that the user had corrected.
    """

    name: str
    seed: int
    probabilities: np.ndarray
    public_score: float | None = None
    is_corrected: bool = False

    def __str__(self) -> str:
        return f"{self.name}:{self.seed}"


def mean_of_known(columns: np.ndarray) -> np.ndarray:
    """The mean of each row's columns that are not NaN, or NaN where there are none."""
    known = np.isfinite(columns).sum(1)
    return np.where(known > 0, np.nansum(columns, 1) / np.maximum(known, 1), np.nan)


@dataclass(frozen=True)
class BlendInputs:
    """Everything about the rows but their labels: the training pairs first, and then those to be predicted."""

    seeds: list[Seed]
    pairs: Pairs
    training_rows: int
    metric: Metric = ACCURACY
    is_calibrated: bool = False
    normalise: Callable[[str], str] = word_text
    task: Task = field(default_factory=Task)
    # Of the training rows.
    folds: np.ndarray | int = 0

    def __post_init__(self) -> None:
        if self.normalise is word_text:
            object.__setattr__(self, "normalise", word_text_for(self.pairs.first[: self.training_rows]))

    @property
    def scale(self) -> Scale:
        return scale_of(self.task.target)

    @property
    def is_tuned(self) -> bool:
        """Whether a calibration or a threshold is fitted after the method."""
        return self.is_calibrated or self.metric.fits_decision

    @cached_property
    def _queries(self) -> np.ndarray | None:
        return truth_of(self.pairs, self.task, self.metric).groups

    def truth(self, known: "KnownRows") -> Truth:
        return Truth(self.task.target, known.labels, None if self._queries is None else self._queries[known.rows])

    @cached_property
    def members(self) -> dict[str, np.ndarray]:
        """For each name, the mean of its seeds."""
        return {
            name: mean_of_known(np.stack([seed.probabilities for seed in self.seeds if seed.name == name], axis=1))
            for name in dict.fromkeys(seed.name for seed in self.seeds)
        }

    def columns(self, names: Sequence[str], rows: np.ndarray) -> np.ndarray:
        """The axes are rows, members and, where there are any, classes."""
        return np.stack([self.members[name][rows] for name in names], axis=1)

    @cached_property
    def features(self) -> FeatureSets:
        return FeatureSets(self.pairs, self.training_rows, self.normalise, self.folds)

    @cached_property
    def graph(self) -> PairGraph:
        return PairGraph(self.pairs, self.normalise)

    @cached_property
    def order(self) -> PairOrder:
        return PairOrder(self.graph)

    @cached_property
    def of_siblings(self) -> dict[str, np.ndarray]:
        """For each name, what it says of each row's siblings."""
        siblings, scaled = Siblings(self.pairs, self.training_rows), self.task.target.scaled
        return {name: siblings.features(scaled(values)) for name, values in self.members.items()}

    @cached_property
    def standings(self) -> np.ndarray:
        """How close each row's texts are, beside those of its rivals."""
        closeness = self.features.of(["matching"], np.arange(len(self.pairs)))[:, :CLOSENESS]
        return standings(self.graph.ends, closeness)

    def rivals_labels(self, known: "KnownRows", rows: np.ndarray) -> np.ndarray:
        labels = np.full(len(self.pairs), np.nan)
        labels[known.rows] = self.task.target.scaled(known.labels)
        return rivals_labels(self.graph.ends, self.features.folds, labels, rows)


@dataclass(frozen=True)
class KnownRows:
    """The rows that a blend is fitted on. Their labels are the only ones that it sees."""

    rows: np.ndarray
    labels: np.ndarray
    _merits: dict[str, float] = field(default_factory=dict, compare=False)
    _first_decided: list[np.ndarray] = field(default_factory=list, compare=False)

    def take(self, places: np.ndarray) -> "KnownRows":
        return KnownRows(self.rows[places], self.labels[places])

    def merit(self, probabilities: np.ndarray, inputs: BlendInputs, name: str | None = None) -> float:
        """Their score at the best threshold, with larger better. A `name`'s is worked out once."""
        if name in self._merits:
            return self._merits[name]
        metric, truth = inputs.metric, inputs.truth(self)
        if self._first_decided:  # A slow metric's cuts are searched for once, and then put at the same ranks.
            decided = self._first_decided[0][np.searchsorted(np.sort(probabilities), probabilities)]
        else:
            decided = metric.fit_cuts(truth, probabilities).decide(truth.target, probabilities)
            if metric.is_slow and truth.target.outputs == 1:
                self._first_decided.append(np.sort(decided))
        merit = metric.gain(metric.score(truth, probabilities, decided))
        if name:
            self._merits[name] = merit
        return merit


class Combiner(Protocol):
    """A fitted method. Each is a dataclass of plain values, which JSON can hold."""

    def apply(self, inputs: BlendInputs, known: KnownRows, rows: np.ndarray) -> np.ndarray: ...

    def shares(self, inputs: BlendInputs, known: KnownRows) -> dict[str, float]:
        """How much of its predictions is due to each name, or `name:seed`. They sum to 1."""


@dataclass(frozen=True)
class FittedCombiner:
    """`tuning_scores` are its output for the `tuning` rows, no better than on new rows. A calibration needs them."""

    combiner: Combiner
    tuning: KnownRows
    tuning_scores: np.ndarray

    @classmethod
    def of(cls, combiner: Combiner, inputs: BlendInputs, known: KnownRows) -> "FittedCombiner":
        """For a combiner that is too simple to overfit."""
        return cls(combiner, known, combiner.apply(inputs, known, known.rows))
