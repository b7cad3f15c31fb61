"""From stored runs to the seeds that a blend uses, saying what is left out and why."""

from collections.abc import Sequence
from dataclasses import dataclass

from kit.blends.screening import Screen
from kit.core.failures import InputError
from kit.members.member import SeedRuns, load_seeds
from kit.models.registry import BASELINE
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared


@dataclass(frozen=True)
class Selection:
    """`faults` says what is wrong with each seed that is used only because the user named it."""

    seeds: list[SeedRuns]
    notes: list[str]
    faults: dict[str, str]


def select_seeds(workspace: Workspace, prepared: Prepared, wanted: Sequence[str], excluded: Sequence[str]) -> Selection:
    seeds = load_seeds(workspace, prepared, wanted, excluded)
    if not seeds and excluded:
        raise InputError(f"--exclude {' '.join(excluded)} leaves no run to blend")
    if not seeds:
        raise InputError(f"there are no runs to blend; start with `{workspace.command('train', '--model', BASELINE)}`")
    screen, notes = Screen(prepared, seeds), []
    faults = {str(seed): fault for seed in seeds if not seed.collapsed and (fault := screen.fault(seed))}
    if not wanted:
        if not (seeds := [seed for seed in seeds if str(seed) not in faults]):
            raise InputError(
                f"no member can be trusted. {' '.join(faults.values())} Add files that were made alike, "
                f"or train a member with `{workspace.command('train', '--model', BASELINE)}`"
            )
        notes, faults = [f"{fault} So {seed} is left out." for seed, fault in faults.items()], {}
    seeds = _complete(_not_collapsed(seeds, notes), named=bool(wanted), notes=notes)
    notes += [
        f"The --full run of {seed} stands in for its folds on the test pairs; the score is that of the folds."
        for seed in seeds
        if None in seed.runs and len(seed.runs) > 1
    ]
    return Selection(seeds, notes, faults)


def _not_collapsed(seeds: list[SeedRuns], notes: list[str]) -> list[SeedRuns]:
    sound = [seed for seed in seeds if not seed.collapsed]
    fate = "and is left out" if sound else "but there is nothing else to blend"
    notes += [f"{seed} collapsed to one prediction {fate}." for seed in seeds if seed.collapsed]
    return sound or seeds


def _complete(seeds: list[SeedRuns], *, named: bool, notes: list[str]) -> list[SeedRuns]:
    complete = [seed for seed in seeds if not seed.missing]
    for seed in seeds:
        if seed.missing:
            lack = f"{seed} lacks fold(s) {', '.join(map(str, seed.missing))}"
            if complete and named:
                raise InputError(f"{lack}; leave it out of --runs, or complete it with `{seed.completion()}`")
            notes.append(f"{lack}{' and is left out' if complete else ''}. Complete it with: {seed.completion()}")
    return complete or seeds
