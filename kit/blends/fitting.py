"""Fitting the methods to the selected seeds, and choosing one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from kit.blends.graph_check import GraphCheck
from kit.blends.methods import averaging, crossfit, stacking, voting
from kit.blends.methods.calibration import Calibration, RateEstimate, estimate_rate
from kit.blends.methods.crossfit import METHODS, Blend, CrossFit, Fitting, Round
from kit.blends.methods.fitted import FittedBlend
from kit.blends.methods.inputs import BlendInputs, KnownRows, Seed
from kit.blends.weighting import familiarity_weights, weighted_bootstrap
from kit.core.bootstrap import Bootstrap
from kit.core.console import in_progress
from kit.features.siblings import siblings_share_folds
from kit.members.member import SeedRuns
from kit.workspace.blends import has_corrections
from kit.workspace.prepared import Prepared


@dataclass(frozen=True, kw_only=True)
class BlendRequest:
    method: str = "auto"
    top: int | None = None
    text_only: bool = False
    positive_rate: float | str | None = None
    # What the method `auto` tries. The command `auto` narrows it when time is short.
    among: Sequence[str] = tuple(METHODS)

    def methods(self, prepared: Prepared) -> list[str]:
        if self.method != "auto":
            return ["stack", "graph"] if self.method == "graph" else [self.method]
        served = [name for name in self.among if METHODS[name].serves(prepared.task)]
        return [name for name in served if name != "graph" or not self.text_only]


@dataclass(frozen=True)
class MethodComparison:
    """The methods that were tried. `rate` is the share of positives that they are corrected to and scored at.

    There are no `rounds` when no member has all folds.
    """

    prepared: Prepared
    inputs: BlendInputs
    rounds: list[Round]
    blends: dict[str, Blend]
    asked: str
    rate: float | None
    estimate: RateEstimate | None
    graph_objection: str | None = None

    @property
    def rows(self) -> np.ndarray:
        return next(iter(self.blends.values())).rows

    @cached_property
    def familiarity(self) -> np.ndarray | None:
        return familiarity_weights(self.prepared)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return weighted_bootstrap(self.prepared, self.rows, self.familiarity, self.rate)

    @cached_property
    def _best_members_score(self) -> float:
        truth, metric = self.bootstrap.truth, self.inputs.metric
        held_out = (values[self.rows] for values in self.inputs.members.values())
        return max((metric.score(truth, values) for values in held_out), key=metric.gain)

    def _choose(self, blends: Mapping[str, Blend]) -> str:
        if self.asked == "auto" and len(blends) > 1:
            if "vote" in blends and len(self.shares("vote")) == 2:  # The better of two voters decides alone.
                blends = {name: blend for name, blend in blends.items() if name != "vote"}
            return crossfit.choose(blends, self.bootstrap, self._best_members_score)
        return list(blends)[-1]

    @cached_property
    def method(self) -> str:
        """The one that is stored."""
        return self._choose(self.blends)

    @cached_property
    def text_method(self) -> str:
        """What a graph blend falls back on."""
        of_text = {name: blend for name, blend in self.blends.items() if name != "graph"}
        return self._choose(of_text) if self.method == "graph" else self.method

    @property
    def submitted(self) -> str:
        """The one that predicts the test file, and whose score is claimed."""
        return self.text_method if self.graph_objection else self.method

    @cached_property
    def metrics(self) -> dict[str, dict[str, Any]]:
        return {
            name: self.bootstrap.describe(blend.probabilities, blend.predictions) if len(self.rows) else {}
            for name, blend in in_progress("scoring the blends", self.blends.items())
        }

    def shares(self, method: str) -> dict[str, float]:
        known = KnownRows(np.arange(len(self.prepared.train)), self.prepared.train.labels)
        return self.blends[method].fitted.combiner.shares(self.inputs, known)


def as_seed(seed: SeedRuns, public_score: float | None = None) -> Seed:
    is_corrected = "extra" in seed.any_run.recipe and has_corrections(seed.any_run.workspace, str(seed))
    return Seed(seed.name, seed.seed, np.concatenate([seed.out_of_fold, seed.test]), public_score, is_corrected)


def fit_methods(prepared: Prepared, seeds: list[Seed], request: BlendRequest) -> MethodComparison:
    metric, labels, pairs = prepared.metric, prepared.train.labels, prepared.train + prepared.test
    is_calibrated = metric.rewards_calibration or request.positive_rate is not None
    inputs = BlendInputs(seeds, pairs, len(labels), metric, is_calibrated, task=prepared.task, folds=prepared.folds)
    if np.isnan(seeds[0].probabilities).any():
        return _unfitted(prepared, inputs, request)
    methods: dict[str, Fitting] = {name: METHODS[name].fit for name in request.methods(prepared)}
    rounds, check = crossfit.rounds_of(labels, prepared.folds, len(prepared.test)), GraphCheck()
    if "vote" in methods:
        methods["vote"] = partial(voting.vote, top=request.top)
    if "graph" in methods:
        links = prepared.links
        check = GraphCheck.of(inputs, rounds[-1].wanted, links)
        siblings = prepared.task.ordered and siblings_share_folds(prepared.train, prepared.folds)
        methods["graph"] = partial(
            stacking.stack_with_graph, labels=links.held_out > 0, cut_off=links.shortfall, siblings=siblings
        )
        if request.method == "auto" and check.objection and not check.is_too_few:
            del methods["graph"]
    fits = {name: CrossFit.of(method, inputs, rounds) for name, method in in_progress("blending", methods.items())}
    # Another share of positives changes the graph's shape too, so only text can tell that share.
    of_text = [np.split(fit.scores, [len(labels)]) for name, fit in fits.items() if name != "graph"]
    rate, estimate = _rate(request, labels, of_text)
    blends = {name: fit.finish(rate) for name, fit in in_progress("fitting the cuts", fits.items())}
    return MethodComparison(prepared, inputs, rounds, blends, request.method, rate, estimate, check.objection)


def _rate(
    request: BlendRequest, labels: np.ndarray, scores: list[list[np.ndarray]]
) -> tuple[float | None, RateEstimate | None]:
    """From the best held-out and test `scores`. An estimate is used only if the training share is outside it."""
    if not isinstance(request.positive_rate, str):
        return request.positive_rate, None
    if len(np.unique(labels)) < 2:
        return None, None
    estimate = estimate_rate(labels, *min(scores, key=lambda parts: np.square(parts[0] - labels).sum()))
    return None if estimate.low <= labels.mean() <= estimate.high else estimate.rate, estimate


def _unfitted(prepared: Prepared, inputs: BlendInputs, request: BlendRequest) -> MethodComparison:
    """A mean is scored on the rows that any seed covers, and a vote on those that all do."""
    method, labels = "vote" if request.method == "vote" else "mean", prepared.train.labels
    nothing = KnownRows(np.arange(0), labels[:0])
    fit = voting.vote(inputs, nothing, request.top) if method == "vote" else averaging.mean(inputs, nothing)
    covered = np.isfinite([seed.probabilities[: len(labels)].reshape(len(labels), -1)[:, 0] for seed in inputs.seeds])
    rows = np.flatnonzero(covered.all(0) if method == "vote" else covered.any(0))
    test_rows = np.arange(len(labels), len(inputs.pairs))
    held_out, test = (fit.combiner.apply(inputs, nothing, part) for part in (rows, test_rows))
    rate, estimate = _rate(request, labels[rows], [[held_out, test]])
    calibration = Calibration().shifted(labels.mean(), rate) if rate else Calibration()
    fitted = FittedBlend(fit.combiner, calibration if inputs.is_calibrated else None)
    blend = Blend(rows, *fitted.finish(held_out, inputs.scale), fitted, *fitted.finish(test, inputs.scale))
    return MethodComparison(prepared, inputs, [], {method: blend}, method, rate, estimate)
