"""Runs: one fit each, stored under a name, a seed and a fold."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from kit.core.failures import InputError, unknown
from kit.core.files import move_into_place, remove, write_json
from kit.core.task import Task
from kit.workspace.layout import DamagedRecord, Workspace, check_name, is_name
from kit.workspace.predictions import read_probabilities, write_probabilities
from kit.workspace.prepared import Prepared
from kit.workspace.recipes import CLASS_PREFIX, TrainingRecord, differences
from kit.workspace.records import load_record

EXTERNAL = "external"
CHECKPOINT = "checkpoint.safetensors"
_ASIDE, _DISCARDED = ".aside", ".discarded"
_RUN_FOLDER = re.compile(r"([^/]+)/(?:\.aside/)?seed(0|[1-9]\d*)[/.](?:full|fold(0|[1-9]\d*))")


def name_in(word: str) -> str:
    """The member's name in `NAME` or `NAME:SEED`."""
    return word.partition(":")[0]


@dataclass(frozen=True, order=True)
class SeedKey:
    """One seed of a member. It is written `name:seed`."""

    name: str
    seed: int

    @classmethod
    def parse(cls, text: str) -> "SeedKey":
        name, _, seed = text.partition(":")
        return cls(name, int(seed))

    def __str__(self) -> str:
        return f"{self.name}:{self.seed}"

    def run(self, fold: int | None) -> "RunKey":
        return RunKey(self.name, self.seed, fold)


@dataclass(frozen=True)
class RunKey:
    """`fold` is None for a run that was fitted on all labelled pairs."""

    name: str
    seed: int
    fold: int | None

    @property
    def seed_key(self) -> SeedKey:
        return SeedKey(self.name, self.seed)

    @property
    def part(self) -> str:
        return "full" if self.fold is None else f"fold{self.fold}"

    def __str__(self) -> str:
        return f"{self.name}/seed{self.seed}/{self.part}"

    def home(self, workspace: Workspace) -> Path:
        return workspace / "folds" / check_name(self.name) / f"seed{self.seed}" / self.part

    def aside(self, workspace: Workspace) -> Path:
        return workspace / "folds" / check_name(self.name) / _ASIDE / f"seed{self.seed}.{self.part}"

    def folder(self, workspace: Workspace) -> Path:
        """Where the run lies: at home, or aside if a command is replacing it or was killed doing so."""
        aside = self.aside(workspace)
        return aside if aside.exists() else self.home(workspace)

    def draft_folder(self, workspace: Workspace, fingerprint: str) -> Path:
        """Where the run is built. The fingerprint is of its recipe and data, so only the same work resumes it."""
        return self.home(workspace).with_name(f"partial-{self.part}-{fingerprint}")

    @property
    def lock_name(self) -> str:
        return str(self).replace("/", ".")

    @property
    def flags(self) -> list[object]:
        return ["--seed", self.seed, *(["--full"] if self.fold is None else ["--fold", self.fold])]


@dataclass(frozen=True, kw_only=True)
class RunRecord(TrainingRecord):
    """A run.json. `files` and `optimistic` are about a run that was added from files."""

    # As `write_run` stored them. In a workspace, the folder's name counts.
    seed: int | None = None
    fold: int | None = None
    # What the model needs to be loaded again. A plain binary task is not stored.
    task: dict[str, Any] | None = None
    metrics: dict[str, Any] = field(default_factory=dict)
    train_seconds: float = 0
    total_seconds: float = 0
    cut_pairs: int | None = None
    added_pairs: dict[str, int] = field(default_factory=dict)
    # For a run that was short of time: (step, share of the schedule) wherever the schedule jumped ahead.
    clock: list[tuple[int, float]] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    device: str | None = None
    precision: str | None = None
    threads: int | None = None
    external: bool | None = None
    files: dict[str, str] = field(default_factory=dict)
    optimistic: list[str] = field(default_factory=list)

    @classmethod
    def upgraded(cls, raw: dict[str, Any]) -> dict[str, Any]:
        return raw | {"clock": [(int(step), float(share)) for step, share in raw.get("clock", [])]}

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_json().items() if value not in ({}, []) or key == "metrics"}


@dataclass(frozen=True)
class Run:
    workspace: Workspace
    key: RunKey
    record: RunRecord

    @property
    def folder(self) -> Path:
        return self.key.folder(self.workspace)

    @property
    def recipe(self) -> dict[str, Any]:
        return self.record.recipe

    @property
    def task(self) -> Task:
        return Task.from_json(self.record.task) if self.record.task else Task()

    def command(self, *flags: object) -> str:
        """The command that makes more runs of this name."""
        if self.recipe["model"] == EXTERNAL:
            files = {"oof": "oof.csv", "test": "test.csv"} | self.record.files
            given = [word for part, file in files.items() for word in (f"--{part}", file)]
            return self.workspace.command("add", "--name", self.key.name, *given, "--seed", self.key.seed, "--force")
        asked = self.record.asked
        plain = asked.get("preset") == "default" and not asked.get("keys") and not {"extra", "pseudo"} & {*self.recipe}
        config = [] if plain else ["--config", self.folder / "run.json"]
        name = [] if self.key.name == self.recipe["model"] else ["--name", self.key.name]
        return train_command(self.workspace, asked.get("model", self.recipe["model"]), *name, *config, *flags)

    def damaged(self, fault: object) -> InputError:
        repair = self.command(*self.key.flags, "--force")
        return InputError(f"the run {self.key} is damaged: {fault}. Repair it with `{repair}`")

    def check_data(self, prepared: Prepared) -> None:
        if differing := [part for part, value in prepared.hashes.items() if self.record.hashes.get(part) != value]:
            raise InputError(
                f"the run {self.key} was made on other data or folds (the hash of {' and '.join(differing)} differs). "
                f"Prepare the data that it was made on, move {self.key.home(self.workspace).parents[1]} away, "
                f"or train it again with `{self.command('--force')}`"
            )

    def out_of_fold(self, prepared: Prepared) -> np.ndarray:
        rows = [] if self.key.fold is None else prepared.rows_in(self.key.fold).tolist()
        return self._read("oof.csv", list(map(str, rows)), f"pairs of fold {self.key.fold}", prepared.task)

    def test(self, prepared: Prepared) -> np.ndarray:
        return self._read("test.csv", prepared.test_ids, "test pairs", prepared.task)

    def _read(self, file: str, ids: list[str], described: str, task: Task) -> np.ndarray:
        path = self.folder / file
        try:
            probabilities = read_probabilities(path, ids, described, target=task.target)
        except InputError as error:
            raise self.damaged(error) from None
        # A cut inside the last number leaves a table that still parses.
        if not path.read_bytes().rstrip(b"\0").endswith((b"\n", b"\r")):
            raise self.damaged(f"{path} is cut off in its last line")
        return probabilities


def train_command(workspace: Workspace, model: str, *flags: object) -> str:
    """`train` with these flags for the shell, or as a line of Python for a model that only Python can name."""
    if not model.startswith(CLASS_PREFIX):
        return workspace.command("train", "--model", model, *flags)
    values: dict[str, list[object]] = {}
    for word in [*flags, "--workspace", workspace.root]:
        if str(word).startswith("--"):
            following = values[str(word)[2:]] = []
        else:
            following.append(str(word) if isinstance(word, Path) else word)
    keywords = (f"{key}={(given[0] if len(given) == 1 else given or True)!r}" for key, given in values.items())
    return f"api.train({model.removeprefix(CLASS_PREFIX)}, {', '.join(keywords)})"


def run_keys(workspace: Workspace, name: str | None = None) -> list[RunKey]:
    keys, folds = set(), workspace / "folds"
    for path in folds.glob(f"{check_name(name) if name else '*'}/*/*/run.json"):
        if (match := _RUN_FOLDER.fullmatch(path.parent.relative_to(folds).as_posix())) and is_name(match[1]):
            key = RunKey(match[1], int(match[2]), None if match[3] is None else int(match[3]))
            if path.parent == key.folder(workspace):
                keys.add(key)
    return sorted(keys, key=lambda key: (key.name, key.seed, key.fold is None, key.fold))


def drafts(workspace: Workspace) -> list[tuple[Path, Path]]:
    """The folder of each unfinished run, with the one that it will become."""
    found = (workspace / "folds").glob("*/seed*/partial-*-*")
    return [(draft, draft.with_name(draft.name.split("-")[1])) for draft in found]


def select_keys(workspace: Workspace, words: Sequence[str]) -> list[RunKey]:
    """The runs that `NAME[:SEED]` words name, or all of them when there are no words."""
    keys, chosen = run_keys(workspace), []
    for word in words:
        name, colon, seed = word.partition(":")
        check_name(name)
        if not (named := [key for key in keys if key.name == name]):
            raise unknown("run name", name, dict.fromkeys(key.name for key in keys))
        if colon and seed not in (seeds := dict.fromkeys(str(key.seed) for key in named)):
            raise unknown(f"seed of {name}:", seed, seeds)
        chosen += [key for key in named if not colon or str(key.seed) == seed]
    return list(dict.fromkeys(chosen)) or keys


def _read_run(workspace: Workspace, key: RunKey) -> Run:
    return Run(workspace, key, load_record(key.folder(workspace) / "run.json", RunRecord))


def load_run(workspace: Workspace, key: RunKey) -> Run:
    with suppress(DamagedRecord):
        return _read_run(workspace, key)
    # The repair command needs the recipe, which any sound run of the same name has.
    guessed = RunRecord(recipe={"model": key.name, "settings": {}}, hashes={}, asked={"preset": "default"})
    stand_in = Run(workspace, key, guessed)
    for sibling in run_keys(workspace, key.name):
        with suppress(DamagedRecord):
            stand_in = _read_run(workspace, sibling)
            break
    repair = stand_in.command(*key.flags, "--force")
    raise DamagedRecord(f"the run {key} is damaged: its run.json cannot be read. Repair it with `{repair}`")


def load_runs(workspace: Workspace, name: str | None = None) -> list[Run]:
    return [load_run(workspace, key) for key in run_keys(workspace, name)]


def check_one_recipe(runs: Iterable[Run]) -> None:
    """Refuse runs that share a name but not a recipe, as after copying folders by hand. It reads no file."""
    by_name: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        by_name[run.key.name].append(run)
    for name, named in by_name.items():
        if not any(differences(named[0].recipe, run.recipe) for run in named):
            continue
        usual = min(named, key=lambda run: sum(bool(differences(run.recipe, other.recipe)) for other in named))
        odd = [run for run in named if differences(usual.recipe, run.recipe)] or named
        first = odd[0].key
        folds = [run.key.fold for run in odd if run.key.seed == first.seed and run.key.fold is not None]
        flags = ["--seed", first.seed, "--fold", *folds] if folds else first.flags
        # Without `asked`, the command takes the recipe from the run's file with --config.
        asked = {key: value for key, value in usual.record.asked.items() if key == "model"}
        repair = replace(usual, record=replace(usual.record, asked=asked)).command(*flags, "--force")
        raise InputError(
            f"the name {name} holds runs of two recipes: {first} differs from {usual.key} "
            f"({'; '.join(differences(usual.recipe, odd[0].recipe))}). Move {odd[0].folder} away, "
            f"or replace all such runs with `{repair}`"
        )


def write_run(
    draft: Path, key: RunKey, prepared: Prepared, out_of_fold: np.ndarray, test: np.ndarray, record: RunRecord
) -> None:
    target = prepared.task.target
    if key.fold is not None:
        write_probabilities(draft / "oof.csv", prepared.rows_in(key.fold).tolist(), out_of_fold, target=target)
    write_probabilities(draft / "test.csv", prepared.test_ids, test, target=target)
    identity = {"format": record.format, "name": key.name, "seed": key.seed, "fold": key.fold}
    write_json(draft / "run.json", identity | record.to_json())


def publish_together(workspace: Workspace, finished: Mapping[RunKey, Path], replaced: Iterable[RunKey] = ()) -> None:
    """Make finished drafts the runs of one name, and delete its `replaced` runs: all of that or none of it.

    The caller holds the name's lock. Old runs step aside before any new one arrives, so the name is never mixed.
    """
    name = next(iter(finished)).name
    aside = workspace / "folds" / name / _ASIDE
    undo_unfinished_publishing(workspace, name)
    try:
        for key in dict.fromkeys([*finished, *replaced]):
            aside.mkdir(exist_ok=True)
            if key.home(workspace).exists():
                key.home(workspace).rename(key.aside(workspace))
            else:
                key.aside(workspace).mkdir()  # An empty folder says that no run was there.
        for key, draft in finished.items():
            move_into_place(draft, key.home(workspace))
        aside.rename(aside.with_name(_DISCARDED))  # From here on the new runs count.
    finally:
        undo_unfinished_publishing(workspace, name)
    for key in finished:
        for leftover in key.home(workspace).parent.glob(f"partial-{key.part}-*"):
            remove(leftover)


def undo_unfinished_publishing(workspace: Workspace, name: str) -> None:
    """Put back the runs that a failed or killed `publish_together` set aside. The caller holds the name's lock."""
    aside = workspace / "folds" / name / _ASIDE
    discarded = aside.with_name(_DISCARDED)
    remove(discarded)
    if not aside.exists():
        return
    homes = {place: aside.parent / place.name.replace(".", "/") for place in aside.glob("seed*.*")}
    discarded.mkdir(exist_ok=True)
    for place, home in homes.items():
        if home.exists():
            home.rename(discarded / place.name)
    for place, home in homes.items():
        if any(place.iterdir()):
            place.rename(home)
    remove(aside)
    remove(discarded)
