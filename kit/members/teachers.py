"""Teachers for `train --pseudo`: the test pairs that other runs are sure of, fold by fold.

The mean over a teacher's folds has seen every label, so fold K may only learn from the teachers' runs of fold K.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kit.core.failures import InputError
from kit.core.files import hash_values
from kit.core.task import Target
from kit.data.pairs import Pairs
from kit.workspace.layout import Workspace, is_name
from kit.workspace.prepared import Prepared
from kit.workspace.recipes import without_places
from kit.workspace.runs import EXTERNAL, Run, check_one_recipe, load_run, name_in, run_keys, select_keys

CONFIDENCE = 0.9


@dataclass(frozen=True)
class Teachers:
    """`fingerprints` has the hash of each `NAME:SEED`'s recipe, and `test` their mean predictions for each fold."""

    fingerprints: dict[str, str]
    test: dict[int | None, np.ndarray]

    def as_record(self) -> dict[str, Any]:
        return {"teachers": self.fingerprints, "confidence": CONFIDENCE}

    def labelled(self, test: Pairs, fold: int | None, target: Target) -> Pairs:
        """The test pairs whose label they are sure of. A grade has no certainty, so every pair gets theirs."""
        labels = target.decide(self.test[fold])
        confidence = 1 - np.abs(self.test[fold] - target.as_predictions(labels)).reshape(len(test), -1).max(1)
        return replace(test, labels=labels).take(np.flatnonzero(confidence >= CONFIDENCE).tolist())


def load_teachers(
    workspace: Workspace, prepared: Prepared, words: Sequence[str], student: str, folds: Collection[int | None]
) -> Teachers:
    for word in words:
        _check_name(workspace, name_in(word), student)
    runs = [load_run(workspace, key) for key in select_keys(workspace, words)]
    check_one_recipe(runs)
    seeds: dict[str, dict[int, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in sorted(runs, key=lambda run: (run.key.name, run.key.seed)):
        if run.recipe["model"] == EXTERNAL:
            raise InputError(
                f"{run.key.name} cannot teach: it was added from files, with one test file for all folds, "
                "whose models saw every fold's labels"
            )
        run.check_data(prepared)
        seeds[run.key.name][run.key.seed].append(run)
    test = {
        fold: np.mean(
            [np.mean([_of_one_seed(own, fold, prepared) for own in name.values()], 0) for name in seeds.values()], 0
        )
        for fold in folds
    }
    fingerprints = {
        f"{name}:{seed}": hash_values(without_places(own[0].recipe))[:16]
        for name in seeds
        for seed, own in seeds[name].items()
    }
    return Teachers(fingerprints, test)


def _check_name(workspace: Workspace, name: str, student: str) -> None:
    if name == student:
        raise InputError(f"{name} cannot be its own teacher; give the new runs their own --name, such as {name}-pseudo")
    if is_name(name) and (workspace / f"blends/{name}").exists() and not run_keys(workspace, name):
        raise InputError(
            f"the blend {name} cannot teach: its test predictions have seen every fold's labels. Name its members"
        )


def _of_one_seed(runs: Sequence[Run], fold: int | None, prepared: Prepared) -> np.ndarray:
    """One seed's test predictions. A full run is never scored, so it may learn from the mean of all the folds."""
    by_fold = {run.key.fold: run for run in runs}
    needed = prepared.fold_numbers if fold is None and None not in by_fold else [fold]
    if any(number not in by_fold for number in needed):
        key, lacking = runs[0].key, [number for number in prepared.fold_numbers if number not in by_fold]
        raise InputError(
            f"the teacher {key.seed_key} lacks fold {', '.join(map(str, lacking))}, and a fold may only learn "
            f"from its teachers' runs of that fold. Complete it with "
            f"`{runs[0].command('--seed', key.seed, '--fold', *lacking)}`"
        )
    return np.mean([by_fold[number].test(prepared) for number in needed], 0)
