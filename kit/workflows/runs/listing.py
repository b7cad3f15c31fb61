"""`runs`: a row for each seed that has been trained."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kit.blends.stored_predictions import StoredPredictions
from kit.core.failures import InputError
from kit.core.results import Result
from kit.members.member import SeedRuns, load_seeds
from kit.members.scores import held_out_scores
from kit.models.registry import BASELINE
from kit.workflows.runs.comparing import compare
from kit.workspace.blends import blend_folder
from kit.workspace.disk import bytes_in, format_bytes, seed_folder, stored_seeds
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
    recipes = {seed.name: seed.any_run.recipe for seed in seeds}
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
    stored = StoredPredictions(workspace, prepared)
    for name in names:
        stored.check_name(name)
    members = [name for name in names if name not in stored.blends]
    seeds = load_seeds(workspace, prepared, members) if members or not names else []
    differing = _differing_settings(seeds)
    rows = [_seed_row(workspace, seed) | {"differing settings": differing[seed.name]} for seed in seeds]
    rows += [_blend_row(stored, name) for name in names if name in stored.blends]
    if not rows:
        start = f"Next: {workspace.command('train', '--model', BASELINE)}"
        return Result(notes=["No runs yet.", *(_disk_use(workspace, seeds) if stored_seeds(workspace) else []), start])
    notes = compare(stored, names) if len(names) == 2 else [] if names else _disk_use(workspace, seeds)
    return Result(rows, [*notes, f"Next: {workspace.command('blend')}"])


def _seed_row(workspace: Workspace, seed: SeedRuns) -> dict[str, object]:
    return {
        "name": seed.name,
        "model": seed.model,
        "seed": seed.seed,
        "folds": ",".join("full" if fold is None else str(fold) for fold in seed.runs),
        **held_out_scores(seed.prepared, seed.out_of_fold),
        "seconds": round(sum(run.record.train_seconds for run in seed.runs.values())),
        "disk": format_bytes(bytes_in(seed_folder(workspace, seed.key))),
    }


def _blend_row(stored: StoredPredictions, name: str) -> dict[str, object]:
    record, held_out, prepared = stored.blends[name], stored.held_out(name), stored.prepared
    return {
        "name": name,
        "model": f"blend ({record.method})",
        "seed": None,
        "folds": ",".join(map(str, np.unique(prepared.folds[held_out.rows]))),
        **held_out.scores(prepared),
        "seconds": None,
        "disk": format_bytes(bytes_in(blend_folder(stored.workspace, name))),
        "differing settings": " ".join(record.members),
    }


def _disk_use(workspace: Workspace, listed: list[SeedRuns]) -> list[str]:
    places = {"runs": "folds", "embeddings": "embeddings", "cache/, which is safe to delete,": "cache"}
    sizes = {title: bytes_in(workspace / place) for title, place in places.items()}
    notes = [f"On disk: {'; '.join(f'{title} {format_bytes(size)}' for title, size in sizes.items() if size)}."]
    unlisted = set(stored_seeds(workspace)) - {seed.key for seed in listed}
    if unfinished := [f"{seed} ({format_bytes(bytes_in(seed_folder(workspace, seed)))})" for seed in sorted(unlisted)]:
        notes.append(f"Begun, with no run finished: {', '.join(unfinished)}.")
    return notes
