"""The table that `train` ends with."""

from collections.abc import Container, Sequence
from typing import Any

from kit.core.console import format_cell
from kit.core.metrics.labels import PRECISION, RECALL
from kit.core.results import Result
from kit.members.member import Member, SeedRuns
from kit.members.scores import held_out_scores
from kit.workspace.prepared import Prepared
from kit.workspace.runs import Run, RunKey


def summarise(seeds: Sequence[SeedRuns], trained: Container[RunKey], prepared: Prepared) -> Result:
    shown = [metric.name for metric in (prepared.metric, *prepared.shown_metrics)]
    shown += [metric.name for metric in (PRECISION, RECALL) if metric.serves(prepared.task.target)]
    rows = [
        {"name": run.key.name, "seed": run.key.seed, "fold": "full" if run.key.fold is None else run.key.fold}
        | dict.fromkeys(shown)
        | {name: score for name, score in _scores(run, seed).items() if name in shown}
        | run.record.added_pairs
        | {"seconds": round(run.record.train_seconds), "status": "trained" if run.key in trained else "already done"}
        for seed in seeds
        for run in seed.runs.values()
    ]
    return Result(rows, _pooled(Member(seeds[0].name, list(seeds)), prepared))


def _scores(run: Run, seed: SeedRuns) -> dict[str, Any]:
    fold, prepared = run.key.fold, seed.prepared
    return {} if fold is None else prepared.fold_scores(fold, seed.out_of_fold[prepared.rows_in(fold)])


def _pooled(member: Member, prepared: Prepared) -> list[str]:
    """Scores over all held-out pairs. A mean of the folds' scores would weigh a small fold like a large one."""
    if not (folds := {run.key.fold for run in member.runs if run.key.fold is not None}):
        return []
    pairs = sum(len(prepared.rows_in(fold)) for fold in folds)
    scores = held_out_scores(prepared, member.out_of_fold)
    listed = ", ".join(f"{name} {format_cell(scores[name])}" for name in dict.fromkeys([prepared.metric.name, *scores]))
    seeds = f", with {len(member.counted_seeds)} seeds averaged" if len(member.counted_seeds) > 1 else ""
    return [f"Out of fold on {pairs:,} pairs{seeds}: {listed}"]
