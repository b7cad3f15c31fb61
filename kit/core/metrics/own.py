"""A metric of the user's own. A workspace stores what it is like, and never the way to import it."""

import os
import re
import runpy
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from math import isclose, isfinite, nan
from pathlib import Path
from typing import Any

import numpy as np

from kit.core.failures import InputError, unknown
from kit.core.metrics import METRICS, find_metric
from kit.core.metrics.metric import Metric, Truth
from kit.core.task import Classes

MetricChoice = str | os.PathLike[str] | Callable[..., float] | Metric
# Tables and records have these keys beside the scores.
_TAKEN = "precision recall name seed seeds fold folds epoch loss seconds method model member share status trial format"
_TRAITS = ("higher_is_better", "needs", "per_group")


class MetricError(InputError):
    """The user's function failed."""


@dataclass(frozen=True)
class OwnMetric(Metric):
    """`given` is how the user named it. Where it was not given again, there is no `function` and no score."""

    given: str = ""
    says_direction: bool = True

    def called(self, truth: Truth, submitted: np.ndarray) -> float:
        """The function gets copies, and classes by their names."""
        if not self.function:
            return nan
        named = submitted.copy() if self.needs_scores else truth.target.named(submitted.copy())
        try:
            return super().called(replace(truth, labels=truth.target.named(truth.labels.copy())), named)
        except Exception as error:
            raise self._failed(f"failed with {type(error).__name__}: {error}") from error

    def of_submitted(self, truth: Truth, submitted: np.ndarray) -> float:
        if isfinite(value := super().of_submitted(truth, submitted)) or not self.function:
            return value
        raise self._failed(f"gave {value} for {len(submitted):,} pairs; expected a finite number")

    def tried(self, truth: Truth, submitted: np.ndarray) -> float:
        with suppress(MetricError), warnings.catch_warnings(action="ignore"):
            return self.of_submitted(truth, submitted)
        return nan

    def _failed(self, how: str) -> MetricError:
        held = "scores" if self.needs_scores else "labels"
        return MetricError(f"the metric {self.given} {how}. Its arguments are the labels and the predicted {held}")

    def _probe(self, truth: Truth, shuffled: float) -> float:
        """The score of good predictions, of which a share have changed places."""
        random, target = np.random.RandomState(0), truth.target
        logits = target.logits(target.as_predictions(truth.labels)).clip(-3, 3)
        scores, rows = target.link(logits + random.normal(0, 0.3, logits.shape)), random.permutation(len(logits))
        moved = rows[: round(shuffled * len(rows))]
        scores[moved] = scores[np.roll(moved, 1)]
        return self.score(truth, scores)

    def described(self, truth: Truth) -> dict[str, Any]:
        """What is stored of it. Its score of fixed predictions tells it from any other function."""
        good, fair, poor = (self._probe(truth, shuffled) for shuffled in (0, 0.5, 1))
        if good < fair < poor and not self.says_direction:
            raise InputError(
                f"the metric {self.given} scores worse predictions higher. Return its negative, or make it a "
                "kit.api.Metric(name, function, higher_is_better=False)"
            )
        return {trait: getattr(self, trait) for trait in _TRAITS} | {"given": self.given, "probe": fair}

    def is_as_described(self, stored: dict[str, Any], truth: Truth) -> bool:
        is_alike = all(getattr(self, trait) == stored[trait] for trait in _TRAITS)
        probe = self._probe(truth, 0.5)
        return is_alike and isclose(probe, stored.get("probe", probe), rel_tol=1e-6)

    @classmethod
    def stored(cls, name: str, described: dict[str, Any]) -> "OwnMetric":
        return cls(name, None, **{key: described[key] for key in (*_TRAITS, "given")})

    def in_place_of(self, stored: Metric) -> "OwnMetric":
        """With the name and what else `prepare` decided."""
        return replace(self, name=stored.name, needs=stored.needs if self.needs == "auto" else self.needs)


def chosen_metric(choice: MetricChoice) -> Metric:
    """A name, `FILE.py:FUNCTION`, a function or a `Metric`. Never call it with what a stored record says."""
    if isinstance(choice, OwnMetric) or (isinstance(choice, Metric) and (choice.terms or choice in METRICS.values())):
        return choice
    if not isinstance(choice, str | os.PathLike):
        return _own(choice, "")
    file, _, name = os.fspath(choice).rpartition(":")
    if name.endswith(".py"):
        raise InputError(f"--metric {choice} names no function; expected FILE.py:FUNCTION")
    if not file.endswith(".py"):
        return find_metric(os.fspath(choice))
    if not (path := Path(file).expanduser()).is_file():
        raise InputError(f"{path}: no such file; --metric takes a metric's name or FILE.py:FUNCTION")
    try:
        defined = runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} cannot be imported: {type(error).__name__}: {error}") from None
    if name not in defined:
        usable = [key for key, value in defined.items() if callable(value) or isinstance(value, Metric)]
        raise unknown(f"function in {path}:", name, usable)
    return _own(defined[name], f"{file}:{name}")


def _own(value: Any, given: str) -> OwnMetric:
    says_direction = isinstance(value, Metric)
    metric = value if says_direction else Metric(given.rpartition(":")[2] or getattr(value, "__name__", ""), value)
    if not callable(metric.function):
        raise InputError(f"--metric {given or repr(value)} is no function; expected function(labels, predictions)")
    if metric.needs not in ("auto", "labels", "scores"):
        raise unknown("needs of the metric", metric.needs, ("auto", "labels", "scores"))
    name = re.sub(r"[^\w@.-]", "", metric.name) or "metric"
    return OwnMetric(
        f"own_{name}" if name.partition("@")[0] in (*METRICS, *_TAKEN.split()) else name,
        metric.function,
        tuple(kind for kind in metric.kinds if kind != Classes.kind or not metric.per_group),  # Classes have no order.
        **{trait: getattr(metric, trait) for trait in _TRAITS},
        given=given or name,
        says_direction=says_direction,
    )
