"""What `blend` shows: the methods, the members, and what the user should know about the score."""

from typing import Any

import numpy as np

from kit.core.console import format_table
from kit.core.metrics import describe_difference, format_interval
from kit.ensemble import crossfit
from kit.members.scores import held_out_scores, shown_metrics
from kit.workflows.blend.fitting import Contest
from kit.workflows.blend.options import BlendOptions
from kit.workflows.prepare import SAMPLE_NOTICE

_GRAPH_CAVEAT = "The graph uses how this data set's pairs share questions; its score says nothing about reading them."


def method_rows(contest: Contest) -> list[dict[str, Any]]:
    metric = contest.prepared.metric
    return [
        {
            "method": name,
            "uses": "text and graph" if name == "graph" else "text only",
            **{shown: metrics.get(shown) for shown in shown_metrics(contest.prepared)},
            f"95% interval of {metric}": format_interval(metrics, metric) if metrics else None,
            "chosen": "*" if name == contest.method else "",
        }
        for name, metrics in contest.metrics.items()
    ]


def notes(contest: Contest, options: BlendOptions, on_members: list[str], doubts: list[str]) -> list[str]:
    return [
        _member_table(contest),
        "",
        *on_members,
        *_on_methods(contest, options),
        *_on_the_rate(contest, options),
        *_comparison(contest),
        *(f"Warning: {doubt}" for doubt in doubts),
        *([SAMPLE_NOTICE] if contest.prepared.manifest.get("sample") else []),
    ]


def _member_table(contest: Contest) -> str:
    inputs, prepared, lines = contest.inputs, contest.prepared, []
    adds = crossfit.contributions(inputs, contest.rounds, contest.rate) if contest.rounds else {}
    weights = contest.chosen.fitted.combiner.weights
    for name, column in inputs.members.items():
        scores = held_out_scores(prepared, column[: len(prepared.train)])
        seeds = ",".join(str(seed.seed) for seed in inputs.seeds if seed.name == name)
        weight = float(sum(value for key, value in weights.items() if key.partition(":")[0] == name))
        lines.append([name, seeds, *scores.values(), weight, f"{adds[name]:+.4f}" if adds else None])
    return format_table(["member", "seeds", *shown_metrics(prepared), "weight", "adds"], lines)


def _on_methods(contest: Contest, options: BlendOptions) -> list[str]:
    prepared, voters, said = contest.prepared, len(contest.inputs.seeds), []
    if options.top and options.top > voters:
        said.append(f"--top is {options.top}, but only {voters} seed(s) can vote.")
    if options.method == "auto" and not options.text_only and prepared.links.too_few_for_the_graph:
        said.append("The pair graph was not tried: too few test pairs share questions with the training pairs.")
    if contest.method == "vote" and contest.inputs.metric.needs_probabilities:
        said.append(f"{prepared.metric} needs probabilities, so the vote's share of 1s was converted into one.")
    if not contest.rounds:
        folds = ", ".join(map(str, np.unique(prepared.folds[contest.rows])))
        covered = f"Its score covers {len(contest.rows):,} of {len(prepared.train):,} rows: fold(s) {folds}."
        said.append(
            f"No member has all folds, so this is a plain {contest.method} and nothing is fitted. "
            + (covered if len(contest.rows) else "No held-out row is covered, so it has no score.")
        )
    return said


def _on_the_rate(contest: Contest, options: BlendOptions) -> list[str]:
    training, said = contest.prepared.train.labels.mean(), []
    if estimate := contest.estimate:
        said.append(
            f"The test set's positive rate is estimated at {estimate.rate:.3f} "
            f"(95% interval {estimate.low:.3f}-{estimate.high:.3f})."
        )
    if contest.rate:
        said.append(
            f"The answers are corrected from training's positive rate of {training:.3f} to {contest.rate:.3f}, "
            "and the methods are scored at that rate."
        )
    elif estimate:
        said.append(f"Training's {training:.3f} lies within that, so nothing is corrected.")
    elif options.positive_rate:
        said.append("The positive rate cannot be estimated without held-out predictions, so nothing is corrected.")
    return [" ".join(said)] if said else []


def _comparison(contest: Contest) -> list[str]:
    blends, metric = contest.blends, contest.inputs.metric
    if len(blends) < 2:
        return []
    best, second = crossfit.ranked(blends, contest.bootstrap, metric)[:2]
    gap = crossfit.difference(blends[best], blends[second], contest.bootstrap, metric)
    return [f"{describe_difference(best, second, *gap)}.", *([_GRAPH_CAVEAT] if contest.method == "graph" else [])]
