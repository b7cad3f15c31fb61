"""A member is the runs that share a name. Which of them count is decided here, and nowhere else."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kit.core.metrics import rounded
from kit.members.collapse import has_collapsed
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.runs import Run, RunKey, SeedKey, check_one_recipe, load_run, select_keys


def counted_keys(keys: Collection[RunKey], folds: Sequence[int]) -> list[RunKey]:
    """Of one name's runs, those of its complete seeds, or all of them when no seed is complete."""
    complete = [key for key in keys if all(key.seed_key.run(fold) in keys for fold in folds)]
    return complete or list(keys)


def predicting_keys(keys: Collection[RunKey]) -> list[RunKey]:
    """On test pairs, a seed's run on all labelled pairs stands in for the mean of its folds."""
    return [key for key in keys if key.fold is None or key.seed_key.run(None) not in keys]


@dataclass(frozen=True)
class SeedRuns:
    """The runs of one seed, by fold. The fold None is the run on all labelled pairs."""

    name: str
    seed: int
    runs: dict[int | None, Run]
    prepared: Prepared

    @property
    def key(self) -> SeedKey:
        return SeedKey(self.name, self.seed)

    def __str__(self) -> str:
        return str(self.key)

    @property
    def any_run(self) -> Run:
        return next(iter(self.runs.values()))

    @property
    def model(self) -> str:
        return self.any_run.recipe["model"]

    @property
    def missing(self) -> list[int]:
        return [fold for fold in self.prepared.fold_numbers if fold not in self.runs]

    @cached_property
    def out_of_fold(self) -> np.ndarray:
        """A prediction for each training pair, or NaN where its fold has no run."""
        predictions = np.full(self.prepared.task.target.shape(len(self.prepared.train)), np.nan)
        for fold, run in self.runs.items():
            if fold is not None:
                predictions[self.prepared.rows_in(fold)] = run.out_of_fold(self.prepared)
        return predictions

    @property
    def predicting_runs(self) -> list[Run]:
        return [self.runs[key.fold] for key in predicting_keys([run.key for run in self.runs.values()])]

    @cached_property
    def test(self) -> np.ndarray:
        return np.mean([run.test(self.prepared) for run in self.predicting_runs], axis=0)

    @cached_property
    def collapsed(self) -> bool:
        return has_collapsed(self.prepared, list(self.runs), self.out_of_fold, self.test)

    def completion(self) -> str:
        """The command that trains the missing folds."""
        return self.any_run.command("--seed", self.seed, "--fold", *self.missing)


@dataclass(frozen=True)
class Member:
    """Its predictions are the mean of its counted seeds."""

    name: str
    seeds: list[SeedRuns]

    @property
    def runs(self) -> list[Run]:
        return [run for seed in self.seeds for run in seed.runs.values()]

    @cached_property
    def counted_seeds(self) -> list[SeedRuns]:
        keys = counted_keys([run.key for run in self.runs], self.seeds[0].prepared.fold_numbers)
        return [seed for seed in self.seeds if seed.any_run.key in keys]

    @cached_property
    def out_of_fold(self) -> np.ndarray:
        """NaN where no counted seed held the pair out."""
        by_seed = np.ma.masked_invalid([seed.out_of_fold for seed in self.counted_seeds])
        return by_seed.mean(0).filled(np.nan)

    @cached_property
    def test(self) -> np.ndarray:
        return rounded(np.mean([seed.test for seed in self.counted_seeds], axis=0))


def seeds_of(workspace: Workspace, prepared: Prepared, keys: Sequence[RunKey]) -> list[SeedRuns]:
    runs = [load_run(workspace, key) for key in keys]
    by_seed: dict[SeedKey, dict[int | None, Run]] = defaultdict(dict)
    for run in runs:
        run.check_data(prepared)
        by_seed[run.key.seed_key][run.key.fold] = run
    check_one_recipe(runs)
    return [SeedRuns(key.name, key.seed, by_fold, prepared) for key, by_fold in by_seed.items()]


def load_seeds(
    workspace: Workspace, prepared: Prepared, wanted: Sequence[str] = (), excluded: Sequence[str] = ()
) -> list[SeedRuns]:
    """The seeds that `NAME[:SEED]` words name, or else all. The excluded ones are not even read."""
    left_out = set(select_keys(workspace, excluded)) if excluded else set()
    return seeds_of(workspace, prepared, [key for key in select_keys(workspace, wanted) if key not in left_out])


def members_of(seeds: Sequence[SeedRuns]) -> dict[str, Member]:
    names = dict.fromkeys(seed.name for seed in seeds)
    return {name: Member(name, [seed for seed in seeds if seed.name == name]) for name in names}


def load_member(workspace: Workspace, prepared: Prepared, word: str) -> Member:
    """The member `NAME`, or with `NAME:SEED` only that seed of it."""
    (member,) = members_of(load_seeds(workspace, prepared, [word])).values()
    return member
