"""What `blend` shows: the methods, the members, and what the user should know about the score."""

from typing import Any

import numpy as np

from kit.blends.fitting import MethodComparison
from kit.blends.methods import crossfit
from kit.blends.methods.stacking import stacked_names
from kit.core.bootstrap import describe_difference, format_interval
from kit.core.console import format_table
from kit.members.scores import held_out_scores
from kit.workflows.blend.options import BlendOptions
from kit.workspace.blends import BlendRecord
from kit.workspace.manifest import SAMPLE_NOTICE

_GRAPH_CAVEAT = "The graph uses how this data set's pairs share questions; its score says nothing about reading them."
_LEGEND = "share: how much of the blend's predictions is due to a member. adds: what greedy loses without it."


def method_rows(comparison: MethodComparison) -> list[dict[str, Any]]:
    prepared = comparison.prepared
    return [
        {
            "method": name,
            "uses": "text and graph" if name == "graph" else "text only",
            **{shown.name: metrics.get(shown.name) for shown in prepared.shown_metrics},
            f"95% interval of {prepared.metric}": format_interval(metrics, prepared.metric) if metrics else None,
            "chosen": "*" if name == comparison.submitted else "",
        }
        for name, metrics in comparison.metrics.items()
    ]


def notes(comparison: MethodComparison, record: BlendRecord, options: BlendOptions, on_members: list[str]) -> list[str]:
    return [
        _member_table(comparison, record),
        _LEGEND,
        "",
        *on_members,
        *_on_methods(comparison, options),
        *_on_corrections(comparison, record),
        *_on_the_graph(comparison),
        *_on_the_rate(comparison, options),
        *_best_two(comparison),
        *(f"Warning: {reason}" for reason in record.optimistic),
        *([SAMPLE_NOTICE] if comparison.prepared.manifest.sample else []),
    ]


def _member_table(comparison: MethodComparison, record: BlendRecord) -> str:
    inputs, prepared, lines = comparison.inputs, comparison.prepared, []
    adds = crossfit.contributions(inputs, comparison.rounds, comparison.rate) if comparison.rounds else {}
    for name, column in inputs.members.items():
        scores = held_out_scores(prepared, column[: len(prepared.train)])
        seeds = ",".join(str(seed.seed) for seed in inputs.seeds if seed.name == name)
        share = f"{record.shares.get(name, 0):.0%}"
        lines.append([name, seeds, *scores.values(), share, f"{adds[name]:+.4f}" if adds else None])
    return format_table(["member", "seeds", *scores, "share", "adds"], lines)


def _on_methods(comparison: MethodComparison, options: BlendOptions) -> list[str]:
    prepared, voters, said = comparison.prepared, len(comparison.inputs.seeds), []
    if options.top and options.top > voters:
        said.append(f"--top is {options.top}, but only {voters} seed(s) can vote.")
    if comparison.submitted == "vote" and comparison.inputs.metric.needs_scores:
        said.append(f"{prepared.metric} needs probabilities, so the shares of the votes were converted into some.")
    if comparison.familiarity is not None:
        said.append(
            "Test pairs share fewer questions with training than held-out pairs do, so the methods are scored with "
            "more weight on held-out pairs whose questions are new. The members' scores are not weighted."
        )
    if not comparison.rounds:
        folds = ", ".join(map(str, np.unique(prepared.folds[comparison.rows])))
        covered = f"Its score covers {len(comparison.rows):,} of {len(prepared.train):,} rows: fold(s) {folds}."
        said.append(
            f"No member has all folds, so this is a plain {comparison.method} and nothing is fitted. "
            + (covered if len(comparison.rows) else "No held-out row is covered, so it has no score.")
        )
    return said


def _on_corrections(comparison: MethodComparison, record: BlendRecord) -> list[str]:
    why = "trained on corrected labels, from which a stacker can read held-out ones"
    if record.stacked_corrections:
        return [f"Every member was {why}. So this score is not ranked with the others."]
    stacked = stacked_names(comparison.inputs)
    left_out = [name for name in comparison.inputs.members if name not in stacked and "stack" in comparison.blends]
    return [f"The stackers leave out {name}: it was {why}." for name in left_out]


def _on_the_graph(comparison: MethodComparison) -> list[str]:
    if not comparison.graph_objection:
        return [_GRAPH_CAVEAT] if comparison.method == "graph" else []
    said = f"The pair graph is not used: {comparison.graph_objection}."
    if comparison.method == "graph":
        said += f" So the submission and its score are those of {comparison.text_method}. `predict` judges anew."
    return [said]


def _on_the_rate(comparison: MethodComparison, options: BlendOptions) -> list[str]:
    training, said = comparison.prepared.train.labels.mean(), []
    if estimate := comparison.estimate:
        said.append(
            f"The test set's positive rate is estimated at {estimate.rate:.3f} "
            f"(95% interval {estimate.low:.3f}-{estimate.high:.3f})."
        )
    if comparison.rate:
        said.append(
            f"The predictions are corrected from training's positive rate of {training:.3f} to {comparison.rate:.3f}, "
            "and the methods are scored at that rate."
        )
    elif estimate:
        said.append(f"Training's {training:.3f} lies within that, so nothing is corrected.")
    elif options.positive_rate:
        said.append("The positive rate cannot be estimated without held-out predictions, so nothing is corrected.")
    return [" ".join(said)] if said else []


def _best_two(comparison: MethodComparison) -> list[str]:
    blends = dict(comparison.blends)
    if comparison.graph_objection:
        blends.pop("graph", None)
    if len(blends) < 2:
        return []
    best, second, *_ = crossfit.ranked(blends, comparison.bootstrap)
    gap = crossfit.difference(blends[best], blends[second], comparison.bootstrap)
    return [f"{describe_difference(best, second, *gap)}."]
