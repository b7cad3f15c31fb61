"""Stacking: a regression on the members' scores and some features, whose errors boosted trees then correct."""

from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from kit.blends.methods import trees
from kit.blends.methods.inputs import BlendInputs, FittedCombiner, KnownRows
from kit.core.console import in_progress
from kit.data.transitivity import is_transitive
from kit.features.graph import UNKNOWN
from kit.features.sets import sets_for

# More rows than this no longer improve a stacker, and the graph's features are costly.
_MOST_FITTING_ROWS = 100_000
_ROWS_AT_ONCE = 100_000
_ROWS_FOR_SHARES = 1000
# The trees start from this share of the regression's score, so that they can overrule a confident mistake.
_TRUST = 0.5
# Each round grows a tree for every class. With more classes there are fewer rounds, and the regression counts for more.
_CLASSES_FOR_ALL_ROUNDS = 5
_TEXT_TREES = {"num_iterations": 150, "extra_trees": True}
_GRAPH_TREES = {"num_iterations": 250, "extra_trees": True, "num_leaves": 20, "feature_fraction": 0.3}
_RELEASED_GRAPH_TREES = {"num_iterations": 200}


@dataclass(frozen=True)
class GraphUse:
    """What a stacker sees of the pair graph. The blends of release 0.1 saw no `order`."""

    labels: bool = True
    order: bool = True
    # This share of the training pairs is shown no neighbour's label, so that they resemble unlinked test pairs.
    cut_off: float = 0.0
    siblings: bool = False
    rivals: bool = False

    def features(self, inputs: BlendInputs, known: KnownRows, rows: np.ndarray) -> np.ndarray:
        labels = np.full(len(inputs.pairs), UNKNOWN)
        labels[known.rows] = known.labels if self.labels else UNKNOWN
        draws = np.random.default_rng(0).random(inputs.training_rows)
        is_unlinked = np.isin(rows, np.flatnonzero(draws < self.cut_off))
        is_cut_off = is_unlinked | (not self.labels)
        parts = [inputs.graph.features(labels, rows[~is_cut_off].tolist())] if not is_cut_off.all() else []
        parts += [inputs.graph.features_without_labels(rows[is_cut_off].tolist())] if is_cut_off.any() else []
        features = np.vstack(parts)[np.argsort(np.argsort(is_cut_off, kind="stable"))]
        if not self.order:
            return features
        around = np.where(is_cut_off[:, None], np.nan, inputs.order.labels_around(labels, rows))
        parts = [features, inputs.order.structure(rows), around]
        if self.rivals and inputs.task.target.outputs == 1:
            parts.append(np.where(is_unlinked[:, None], np.nan, inputs.rivals_labels(known, rows)))
        return np.hstack(parts)


@dataclass(frozen=True)
class Stacker:
    """`slopes` are for the scores of the `names`, and then for the features less `centre`, over `spread`.

    With classes, the slopes and the intercept have a column for each.
    """

    names: list[str]
    graph: GraphUse | None
    centre: list[float] = field(default_factory=list)
    spread: list[float] = field(default_factory=list)
    slopes: list[Any] = field(default_factory=list)
    intercept: float | list[float] = 0.0
    trees: str = ""
    feature_sets: list[str] = field(default_factory=lambda: ["similarities"])
    trust: float = _TRUST

    def described(self, inputs: BlendInputs, rows: np.ndarray) -> np.ndarray:
        """The regression's features, before they are scaled."""
        names = self.names if self.graph and self.graph.siblings else []
        of_siblings = (inputs.of_siblings[name][rows] for name in names)
        of_rivals = [inputs.standings[rows]] if self.graph and self.graph.rivals else []
        return np.hstack([inputs.features.of(self.feature_sets, rows), *of_siblings, *of_rivals])

    def linear_inputs(self, inputs: BlendInputs, rows: np.ndarray) -> np.ndarray:
        centre, spread = (np.array(values, np.float32) for values in (self.centre, self.spread))
        scores = inputs.scale.scores(inputs.columns(self.names, rows)).reshape(len(rows), -1)
        return np.hstack([scores, (self.described(inputs, rows) - centre) / spread])

    def tree_inputs(self, linear: np.ndarray, of_graph: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores that the trees start from, and their features."""
        start = self.trust * (linear @ np.array(self.slopes) + np.array(self.intercept))
        return start, np.column_stack([start, linear, of_graph]).astype(np.float32)

    def predict(self, inputs: BlendInputs, linear: np.ndarray, of_graph: np.ndarray) -> np.ndarray:
        start, features = self.tree_inputs(linear, of_graph)
        return inputs.scale.predictions(start + trees.corrections(self.trees, features))

    def _inputs(self, inputs: BlendInputs, known: KnownRows, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.linear_inputs(inputs, rows), _of_graph(self.graph, inputs, known, rows)

    def apply(self, inputs: BlendInputs, known: KnownRows, rows: np.ndarray) -> np.ndarray:
        parts = in_progress("stacking", np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE)))
        return np.concatenate([self.predict(inputs, *self._inputs(inputs, known, part)) for part in parts])

    def refitted(self, inputs: BlendInputs, known: KnownRows, cut_off: float) -> FittedCombiner:
        """On the same members and features, in another graph."""
        return _fit_and_tune(replace(self, graph=self.graph and replace(self.graph, cut_off=cut_off)), inputs, known)

    def shares(self, inputs: BlendInputs, known: KnownRows) -> dict[str, float]:
        """Permutation importance: how far the predictions move when one member's are shuffled."""
        rows, width = np.random.default_rng(0).permutation(known.rows)[:_ROWS_FOR_SHARES], inputs.task.target.outputs
        linear, of_graph = self._inputs(inputs, known, rows)
        plain, moves = self.predict(inputs, linear, of_graph), []
        for place in range(len(self.names)):
            shuffled, own = linear.copy(), slice(place * width, (place + 1) * width)
            shuffled[:, own] = np.roll(linear[:, own], 1, axis=0)
            moves.append(np.abs(self.predict(inputs, shuffled, of_graph) - plain).mean() + np.finfo(float).tiny)
        return dict(zip(self.names, (np.array(moves) / sum(moves)).tolist(), strict=True))


def _of_graph(graph: GraphUse | None, inputs: BlendInputs, known: KnownRows, rows: np.ndarray) -> np.ndarray:
    return graph.features(inputs, known, rows) if graph else np.empty((len(rows), 0))


def stacked_names(inputs: BlendInputs) -> list[str]:
    """Corrections are made with every fold's labels in view. So where a corrected member differs from the others,
    a stacker could read held-out labels. It takes such members only if there are no others.
    """
    plain = [seed.name for seed in inputs.seeds if not seed.is_corrected]
    return [name for name in inputs.members if name in plain or not plain]


def _fit(stacker: Stacker, inputs: BlendInputs, known: KnownRows, of_graph: np.ndarray) -> Stacker:
    graph, scale, described = stacker.graph, inputs.scale, stacker.described(inputs, known.rows)
    stacker = replace(stacker, centre=described.mean(0).tolist(), spread=described.std(0).clip(min=0.05).tolist())
    linear = stacker.linear_inputs(inputs, known.rows)
    # Threads gain nothing on so few columns, and they stall when a training shares the machine.
    with threadpool_limits(1):
        slopes, intercept = scale.regression(linear, known.labels)
    share = min(1.0, _CLASSES_FOR_ALL_ROUNDS / scale.target.outputs)
    stacker = replace(stacker, slopes=slopes.tolist(), intercept=intercept.tolist(), trust=1 - (1 - _TRUST) * share)
    start, features = stacker.tree_inputs(linear, of_graph)
    settings = _TEXT_TREES if graph is None else _GRAPH_TREES if graph.order else _RELEASED_GRAPH_TREES
    rounds = {"num_iterations": ceil(share * settings["num_iterations"])}
    grown = trees.grow(features, scale.tree_labels(known.labels), start, settings | rounds | scale.objective)
    return replace(stacker, trees=grown)


def _predicted_by_halves(stacker: Stacker, inputs: BlendInputs, known: KnownRows, of_graph: np.ndarray) -> np.ndarray:
    """Trees flatter the rows that they grew on, so each half of the rows is predicted by a stacker of the other."""
    by_label, scores = np.argsort(known.labels, kind="stable"), np.empty(inputs.task.target.shape(len(known.rows)))
    for seen, unseen in ((by_label[::2], by_label[1::2]), (by_label[1::2], by_label[::2])):
        # With a single row of one label, a half has nothing to learn from.
        seen = seen if np.ptp(known.labels[seen]) else by_label
        stacker = _fit(stacker, inputs, known.take(seen), of_graph[seen])
        scores[unseen] = stacker.predict(inputs, stacker.linear_inputs(inputs, known.rows[unseen]), of_graph[unseen])
    return scores


def _fit_and_tune(stacker: Stacker, inputs: BlendInputs, known: KnownRows) -> FittedCombiner:
    fitting = known.take(np.sort(np.random.default_rng(0).permutation(len(known.rows))[:_MOST_FITTING_ROWS]))
    of_graph = _of_graph(stacker.graph, inputs, known, fitting.rows)
    tuning_scores = _predicted_by_halves(stacker, inputs, fitting, of_graph) if inputs.is_tuned else np.empty(0)
    return FittedCombiner(_fit(stacker, inputs, fitting, of_graph), fitting, tuning_scores)


def stack(
    inputs: BlendInputs, known: KnownRows, graph: GraphUse | None = None, sets: list[str] | None = None
) -> FittedCombiner:
    """Without a `graph`, on text alone."""
    stacker = Stacker(stacked_names(inputs), graph, feature_sets=sets or sets_for(inputs.task))
    return _fit_and_tune(stacker, inputs, known)


def stack_with_graph(
    inputs: BlendInputs, known: KnownRows, *, labels: bool = True, cut_off: float = 0.0, siblings: bool = False
) -> FittedCombiner:
    """Paths of labels are read only where a label means "the same", and the known labels bear that out."""
    if labels := labels and inputs.task.is_paraphrase:
        pairs = inputs.pairs.take(known.rows.tolist()).map_text(inputs.normalise)
        labels = is_transitive(replace(pairs, labels=known.labels))
    return stack(inputs, known, GraphUse(labels=labels, cut_off=cut_off, siblings=siblings, rivals=True))
