"""From stored runs to the seeds that a blend uses, saying what is left out and why."""

from collections.abc import Sequence

from kit.core.failures import InputError
from kit.members.member import SeedRuns, load_seeds
from kit.models.registry import BASELINE
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared


def select_seeds(
    workspace: Workspace, prepared: Prepared, wanted: Sequence[str], excluded: Sequence[str]
) -> tuple[list[SeedRuns], list[str]]:
    """The seeds to blend, with notes on them."""
    notes: list[str] = []
    seeds = _usable(load_seeds(workspace, prepared, wanted, excluded), named=bool(wanted), notes=notes)
    if not seeds and excluded:
        raise InputError(f"--exclude {' '.join(excluded)} leaves no run to blend")
    if not seeds:
        raise InputError(f"there are no runs to blend; start with `{workspace.command('train', '--model', BASELINE)}`")
    notes += [
        f"The --full run of {seed} stands in for its folds on the test pairs; the score is that of the folds."
        for seed in seeds
        if None in seed.runs and len(seed.runs) > 1
    ]
    return seeds, notes


def _usable(seeds: list[SeedRuns], *, named: bool, notes: list[str]) -> list[SeedRuns]:
    sound = [seed for seed in seeds if not seed.collapsed]
    for seed in seeds:
        if seed.collapsed:
            fate = "and is left out" if sound else "but there is nothing else to blend"
            notes.append(f"{seed} collapsed to one class {fate}.")
    seeds = sound or seeds
    complete = [seed for seed in seeds if not seed.missing]
    for seed in seeds:
        if seed.missing:
            lack = f"{seed} lacks fold(s) {', '.join(map(str, seed.missing))}"
            if complete and named:
                raise InputError(f"{lack}; leave it out of --runs, or complete it with `{seed.completion()}`")
            notes.append(f"{lack}{' and is left out' if complete else ''}. Complete it with: {seed.completion()}")
    return complete or seeds
