"""What a competition asks for. `prepare` decides it once, and everything else asks it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

import numpy as np

from kit.core.console import some
from kit.core.failures import InputError

_LEAST_PROBABILITY = 1e-5
_GRADE_BINS = 10


class Target:
    """A kind of label, with the form that predictions of it take. By default that is one probability.

    The tables of losses, scales, cells and panels go by `kind`, so a subclass that keeps it has those of its parent.
    """

    kind: ClassVar[str]
    label_type: ClassVar[type] = np.int64
    # In words: the labels of a task, and what a model predicts for one pair.
    plural: ClassVar[str] = "two labels"
    expected: ClassVar[str] = "one probability from 0 to 1"

    @property
    def titles(self) -> list[str]:
        """Of the predictions' columns, in files and frames."""
        return ["probability"]

    @property
    def label_meaning(self) -> str:
        return "0 or 1"

    @property
    def outputs(self) -> int:
        """How many logits a model gives for one pair."""
        return len(self.titles)

    def shape(self, rows: int) -> tuple[int, ...]:
        """The shape of the predictions for so many pairs."""
        return (rows,) if self.outputs == 1 else (rows, self.outputs)

    def are_valid(self, predictions: np.ndarray) -> bool:
        return bool(((predictions >= 0) & (predictions <= 1)).all())

    def check_unit(self, values: np.ndarray, where: Callable[[int], str]) -> None:
        """Refuse numbers that were read from a file in another unit. `where` names a row."""

    def named(self, labels: np.ndarray) -> np.ndarray:
        """As a user is shown them."""
        return labels

    def strata(self, labels: np.ndarray, folds: int) -> np.ndarray:
        """What each fold gets an equal share of."""
        return labels

    def link(self, logits: np.ndarray) -> np.ndarray:
        """Predictions from logits of the same shape."""
        return self.unscaled(0.5 * (1 + np.tanh(logits / 2)))

    def logits(self, predictions: np.ndarray) -> np.ndarray:
        """The inverse of `link`, kept finite."""
        shares = np.clip(self.scaled(predictions), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return np.log(shares / (1 - shares))

    def decide(self, predictions: np.ndarray, threshold: float = 0.5) -> np.ndarray:
        """The most likely labels. Only two labels have a `threshold`."""
        return (predictions >= threshold).astype(np.int64)

    def as_predictions(self, labels: np.ndarray) -> np.ndarray:
        """What a perfect model would predict."""
        return np.asarray(labels, dtype=np.float64)

    def scaled(self, predictions: np.ndarray) -> np.ndarray:
        """Predictions between 0 and 1, for losses and distances that must not depend on a grade's unit."""
        return predictions

    def unscaled(self, shares: np.ndarray) -> np.ndarray:
        """The inverse of `scaled`."""
        return shares


@dataclass(frozen=True)
class Binary(Target):
    """Labels are 0 and 1. A prediction is the probability of 1."""

    kind: ClassVar[str] = "binary"


@dataclass(frozen=True)
class Graded(Target):
    """Labels and predictions are numbers from `low` to `high`, in the competition's own unit."""

    low: float
    high: float
    kind: ClassVar[str] = "graded"
    label_type: ClassVar[type] = np.float64
    plural: ClassVar[str] = "grades"
    expected: ClassVar[str] = "one finite grade"

    @property
    def titles(self) -> list[str]:
        return ["grade"]

    @property
    def label_meaning(self) -> str:
        return f"a grade from {self.low:g} to {self.high:g}"

    def are_valid(self, predictions: np.ndarray) -> bool:
        return bool(np.isfinite(predictions).all())

    def check_unit(self, values: np.ndarray, where: Callable[[int], str]) -> None:
        if len(far := np.flatnonzero(np.abs(self.scaled(values) - 0.5) > 0.75)):
            raise InputError(
                f"{where(far[0])}: the grade {values[far[0]]:g} is far outside the training grades, "
                f"which go from {self.low:g} to {self.high:g}; give grades in that unit"
            )

    def strata(self, labels: np.ndarray, folds: int) -> np.ndarray:
        bins = max(1, min(_GRADE_BINS, len(labels) // folds))
        return np.argsort(np.argsort(labels, kind="stable")) * bins // len(labels)

    def decide(self, predictions: np.ndarray, threshold: float = 0.5) -> np.ndarray:
        return predictions

    def scaled(self, predictions: np.ndarray) -> np.ndarray:
        return (predictions - self.low) / (self.high - self.low)

    def unscaled(self, shares: np.ndarray) -> np.ndarray:
        return self.low + shares * (self.high - self.low)


@dataclass(frozen=True)
class Classes(Target):
    """A label is a position in `names`. A prediction is a row of probabilities, one for each name."""

    names: tuple[str, ...]
    kind: ClassVar[str] = "classes"
    plural: ClassVar[str] = "several classes"
    expected: ClassVar[str] = "a row of class probabilities that sum to 1"

    @property
    def titles(self) -> list[str]:
        return [f"probability_{name}" for name in self.names]

    @property
    def label_meaning(self) -> str:
        return f"one of {some(self.names, 10)}"

    def are_valid(self, predictions: np.ndarray) -> bool:
        return bool((predictions >= 0).all() and np.allclose(predictions.sum(1), 1, atol=0.01))

    def named(self, labels: np.ndarray) -> np.ndarray:
        are_numbers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,9}", name) for name in self.names)
        return np.array(self.names, dtype=np.int64 if are_numbers else object)[labels]

    def link(self, logits: np.ndarray) -> np.ndarray:
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def logits(self, predictions: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(predictions, _LEAST_PROBABILITY))

    def decide(self, predictions: np.ndarray, threshold: float = 0.5) -> np.ndarray:
        return predictions.argmax(axis=-1)

    def as_predictions(self, labels: np.ndarray) -> np.ndarray:
        return np.eye(self.outputs)[labels]


# By the names that --target takes and a workspace stores.
TARGETS: dict[str, type[Target]] = {target.__name__.lower(): target for target in (Binary, Classes, Graded)}


def refined(read: Target, name: str | None, earlier: Target | None) -> Target:
    """What was read from the labels, as the subclass that `name` stands for, or else that of the `earlier` one."""
    wanted = TARGETS.get(name, type(read)) if name else type(earlier)
    return wanted(**vars(read)) if issubclass(wanted, type(read)) else read


@dataclass(frozen=True)
class Task:
    """`ordered` says that swapping a pair's texts may change its label.

    `context`, `group` and `features` name entries of `Pairs.columns`: texts that a model may read beside the pair,
    the column whose rows stay in one fold, and the user's numbers for the stacker.
    """

    target: Target = field(default_factory=Binary)
    ordered: bool = False
    context: tuple[str, ...] = ()
    group: str | None = None
    features: tuple[str, ...] = ()

    @property
    def is_paraphrase(self) -> bool:
        """Whether label 1 can be taken to mean that the two texts say the same."""
        return isinstance(self.target, Binary) and not self.ordered and not self.context

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.context, *filter(None, [self.group]), *self.features]))

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self)
        return stored | {"target": {"kind": type(self.target).__name__.lower(), **stored["target"]}}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Task":
        target = _with_tuples(stored["target"])
        values = _with_tuples(stored)
        values["target"] = TARGETS[target.pop("kind")](**target)
        return cls(**values)


def _with_tuples(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
