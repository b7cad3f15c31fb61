"""`runs`: what has been trained, and the paired difference of two names."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kit.core.failures import InputError
from kit.core.metrics import METRICS, describe_difference
from kit.core.results import Result
from kit.members.member import Member, SeedRuns, load_seeds
from kit.members.scores import held_out_predictions, held_out_scores
from kit.models.registry import BASELINE
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.recipes import RecipeRecord


def _settings(recipe: RecipeRecord) -> dict[str, object]:
    """With the data that it was given beside the training pairs."""
    extra, teachers = recipe.get("extra"), recipe.get("pseudo", {}).get("teachers")
    data = {"extra": extra and f"{extra['pairs']}@{extra['sha256'][:8]}", "pseudo": teachers and ",".join(teachers)}
    return recipe["settings"] | {key: value for key, value in data.items() if value}


def _differing_settings(seeds: list[SeedRuns]) -> dict[str, str]:
    """For each name, its added data and the settings in which it differs from the other names of its model."""
    recipes = {seed.name: next(iter(seed.runs.values())).recipe for seed in seeds}
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for recipe in recipes.values():
        for key, value in recipe["settings"].items():
            values[recipe["model"], key].add(str(value))
    return {
        name: " ".join(
            f"{key}={value}" for key, value in _settings(recipe).items() if len(values[recipe["model"], key]) != 1
        )
        for name, recipe in recipes.items()
    }


def list_runs(workspace: Workspace, prepared: Prepared, names: Sequence[str]) -> Result:
    if len(names) > 2:
        raise InputError("give no name to list all runs, or two to compare them")
    seeds, rows = load_seeds(workspace, prepared, names), []
    differing = _differing_settings(seeds)
    for seed in seeds:
        runs = list(seed.runs.values())
        rows.append(
            {
                "name": seed.name,
                "model": seed.model,
                "seed": seed.seed,
                "folds": ",".join("full" if fold is None else str(fold) for fold in seed.runs),
                **held_out_scores(prepared, seed.out_of_fold),
                "seconds": round(sum(run.record.train_seconds for run in runs)),
                "differing settings": differing[seed.name],
            }
        )
    if not rows:
        return Result(notes=["No runs yet.", f"Next: {workspace.command('train', '--model', BASELINE)}"])
    comparison = [_comparison(prepared, seeds, names)] if len(names) == 2 else []
    return Result(rows, [*comparison, f"Next: {workspace.command('blend')}"])


def _comparison(prepared: Prepared, seeds: list[SeedRuns], names: Sequence[str]) -> str:
    first, second = (
        Member(name, [seed for seed in seeds if name in (seed.name, str(seed))]).out_of_fold for name in names
    )
    shared = np.flatnonzero(np.isfinite(first) & np.isfinite(second))
    if not len(shared):
        raise InputError(f"{names[0]} and {names[1]} have no fold in common, so they cannot be compared")
    one, other = (held_out_predictions(prepared, side)[shared] for side in (first, second))
    gap = prepared.bootstrap(shared).difference(first[shared], second[shared], prepared.metric, (one, other))
    direction = "" if METRICS[prepared.metric].higher_is_better else " (lower is better)"
    return (
        f"{prepared.metric}{direction} on {len(shared):,} shared rows, {describe_difference(names[0], names[1], *gap)}."
    )
