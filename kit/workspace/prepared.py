"""The checked pairs, their folds and the manifest."""

import csv
import os
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kit.core.bootstrap import Bootstrap
from kit.core.failures import InputError
from kit.core.files import csv_bytes, hash_values, remove, staged, write_bytes, write_json
from kit.core.metrics import Metric, Truth, scores_by, shown_metrics, usual_metrics
from kit.core.metrics.own import MetricChoice, OwnMetric, chosen_metric
from kit.core.task import Task
from kit.data.folds.assignment import column_groups, pair_groups, read_assignment
from kit.data.folds.links import Links
from kit.data.folds.units import resampling_units, truth_of
from kit.data.pairs import Pairs
from kit.data.reading.further_columns import FurtherColumns
from kit.data.reading.labels import LabelHints, label_key
from kit.data.reading.lookups import NO_LOOKUPS, Lookups
from kit.data.reading.pair_files import TrainingFile, read_test_file, read_training_file
from kit.data.reading.sample_submission import Keys, read_keys
from kit.data.tables import ReadOptions, limits
from kit.workspace.layout import DamagedRecord, Workspace
from kit.workspace.manifest import Manifest
from kit.workspace.records import load_record
from kit.workspace.sources import describe_source, remembered_lookups
from kit.workspace.submissions import SubmissionLayout, row_numbers

# The files lie in two folders, so one rename cannot replace them all. New files first appear together in this folder,
# and are read from it until each has been copied to its place.
_NEXT = "prepared/next"
_PLACES = {
    "train.csv": "prepared/train.csv",
    "train_ids.csv": "prepared/train_ids.csv",
    "test.csv": "prepared/test.csv",
    "train_columns.csv": "prepared/train_columns.csv",
    "test_columns.csv": "prepared/test_columns.csv",
    "test_keys.csv": "prepared/test_keys.csv",
    "texts.csv": "prepared/texts.csv",
    "assignment.csv": "folds/assignment.csv",
    "manifest.json": "prepared/manifest.json",
}
STORED_TITLES = ("question1", "question2")


def hash_training_pairs(pairs: Pairs) -> str:
    return hash_values([pairs.first, pairs.second, pairs.labels.tolist()])


def hash_test_pairs(ids: list[str], pairs: Pairs) -> str:
    return hash_values([ids, pairs.first, pairs.second])


def further_columns(task: Task) -> FurtherColumns:
    return FurtherColumns((*task.context, *filter(None, [task.group])), task.features)


def _column_cells(pairs: Pairs, titles: Iterable[str]) -> list[list[str]]:
    return [list(map(str, pairs.columns[title].tolist())) for title in titles]


@dataclass(frozen=True)
class Prepared:
    train: Pairs
    test: Pairs
    test_ids: list[str]
    folds: np.ndarray
    manifest: Manifest
    own_metric: OwnMetric | None = None
    test_keys: Keys = ()

    def __getstate__(self) -> dict[str, object]:
        """For another process, less what is cached: a metric's functions cannot be pickled."""
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @cached_property
    def task(self) -> Task:
        return self.manifest.task

    @cached_property
    def metric(self) -> Metric:
        return self.own_metric or self.manifest.scored_by

    def with_metric(self, choice: MetricChoice | None, *, is_needed: bool = True) -> "Prepared":
        """With the function of a metric of the user's own, which each command must be given anew."""
        stored = self.manifest.own_metric
        if choice is None:
            if stored and is_needed and not self.own_metric:
                raise InputError(
                    f"this workspace is scored by a metric of your own, {stored['given']}, and the kit never runs "
                    "code because a stored record names it. Give it again with --metric"
                )
            return self
        given = chosen_metric(choice)
        if stored and isinstance(given, OwnMetric):
            if (own := given.in_place_of(self.metric)).is_as_described(stored, self.truth):
                return replace(self, own_metric=own)
        elif given.name == self.metric.name and not isinstance(given, OwnMetric):
            return self
        raise InputError(
            f"--metric {given} is not the metric that this workspace was prepared with, {self.metric}, or it has been "
            "changed. To score by it from now on, give it to `prepare` first; the runs are kept"
        )

    @property
    def shown_metrics(self) -> list[Metric]:
        return shown_metrics(self.task.target, self.metric)

    @cached_property
    def truth(self) -> Truth:
        return truth_of(self.train, self.task, self.metric)

    def fold_scores(self, fold: int, scores: np.ndarray) -> dict[str, float]:
        """The metric and the usual others, where they are defined on this fold."""
        values = scores_by(usual_metrics(self.task.target, self.metric), self.truth.take(self.rows_in(fold)), scores)
        return {name: value for name, value in values.items() if value is not None}

    @property
    def split(self) -> str:
        return self.manifest.split

    @property
    def layout(self) -> SubmissionLayout:
        return SubmissionLayout.of(self.manifest, self.test_keys)

    @property
    def read_options(self) -> ReadOptions:
        """How the competition's files were read."""
        return self.manifest.reading

    @property
    def fold_numbers(self) -> list[int]:
        return list(range(int(self.folds.max()) + 1))

    @cached_property
    def pairs_hash(self) -> str:
        return hash_training_pairs(self.train)

    @cached_property
    def hashes(self) -> dict[str, str]:
        """All that a run depends on. Feature columns are left out, so that adding one keeps the runs.

        The order and the context change the training pairs' hash, so releases that know neither refuse the data.
        """
        task, train = self.task, self.pairs_hash
        if (seen_by_models := Task(task.target, task.ordered, task.context)) != Task():
            contexts = [_column_cells(pairs, task.context) for pairs in (self.train, self.test)]
            train = hash_values([train, seen_by_models.to_json()["target"], task.ordered, contexts])
        return {
            "train": train,
            "test": hash_test_pairs(self.test_ids, self.test),
            "folds": hash_values(self.folds.tolist()),
        }

    @property
    def columns_hash(self) -> str | None:
        titles = self.task.columns
        return hash_values([_column_cells(pairs, titles) for pairs in (self.train, self.test)]) if titles else None

    @cached_property
    def groups(self) -> np.ndarray:
        """The training pairs that belong together: by the group column, or else by shared questions."""
        return column_groups(self.train.columns[self.task.group]) if self.task.group else pair_groups(self.train)

    @cached_property
    def links(self) -> Links:
        return Links.measure(self.train, self.test, self.folds)

    def rows_in(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.folds == fold)

    def ids_for(self, pairs: Pairs) -> list[str]:
        """The competition's ids for pairs from a file that has none: the test file's own, or counted as those are."""
        own = self.layout.own_ids(self.test_ids)
        if (pairs.first, pairs.second) == (self.test.first, self.test.second):
            return own
        return row_numbers(len(pairs), first=int(own == row_numbers(len(own), first=1)))

    def spell_labels(self, labels: np.ndarray) -> list[Any]:
        """Labels as a training file would hold them, so that `train --extra` reads them back."""
        if (positive := self.read_options.positive_label) is None or not self.layout.labels:
            return self.task.target.named(labels).tolist()
        negative, submitted = self.layout.labels
        names = [negative if label_key(submitted) == label_key(positive) else f"not {positive}", positive]
        return np.array(names, dtype=int if set(names) == {"0", "1"} else object)[labels].tolist()

    @cached_property
    def _units(self) -> np.ndarray:
        return resampling_units(self.train, self.folds, self.groups if self.task.group else self.truth.groups)

    def bootstrap(self, rows: np.ndarray | slice = slice(None), weights: np.ndarray | None = None) -> Bootstrap:
        return Bootstrap(self.metric, self.truth.take(rows).weighted(weights), self._units[rows])


def _current(workspace: Workspace, file: str) -> Path:
    waiting = workspace / _NEXT / file
    return waiting if waiting.exists() else workspace / _PLACES[file]


def _finish_writing(workspace: Workspace) -> None:
    for file, place in _PLACES.items():
        if (waiting := workspace / _NEXT / file).exists():
            write_bytes(workspace / place, waiting.read_bytes())  # Not renamed: folds/ may be a link to another disk.
    for leftover in (workspace / _NEXT, *(workspace / "prepared").glob(".next.*")):
        remove(leftover)


def finish_stopped_writing(workspace: Workspace) -> None:
    """Move a stopped command's files to their places, where people and other programs look for them."""
    if (workspace / _NEXT).exists():
        with workspace.lock("prepare"):
            _finish_writing(workspace)


def write_prepared(workspace: Workspace, prepared: Prepared, train_ids: list[str] | None = None) -> None:
    """All of it or none, whenever the command is stopped. The caller holds the lock `prepare`."""
    train, test, task = prepared.train, prepared.test, prepared.task
    # Looked-up texts are long and occur in many pairs, so each is stored once, and the pairs hold its number.
    numbers: dict[str, int] | None = {} if prepared.manifest.lookup_keys else None
    sides = STORED_TITLES if numbers is None else ("text_number1", "text_number2")

    def stored(texts: Iterable[str]) -> Iterable[object]:
        return texts if numbers is None else (numbers.setdefault(text, len(numbers)) for text in texts)

    def rows(*columns: Iterable[object]) -> Iterable[tuple[object, ...]]:
        return zip(*columns, strict=True)

    tables = {
        "train.csv": csv_bytes(
            (*sides, "label"), rows(stored(train.first), stored(train.second), train.labels.tolist())
        ),
        "test.csv": csv_bytes(("id", *sides), rows(prepared.test_ids, stored(test.first), stored(test.second))),
        "assignment.csv": csv_bytes(("id", "fold"), enumerate(prepared.folds.tolist())),
        **({"train_ids.csv": csv_bytes(("id",), zip(train_ids))} if train_ids else {}),
    }
    for part, pairs in (("train", train), ("test", test)) if task.columns else ():
        cells = zip(task.columns, _column_cells(pairs, task.columns), strict=True)
        columns = (stored(values) if title == task.group else values for title, values in cells)
        tables[f"{part}_columns.csv"] = csv_bytes(task.columns, rows(*columns))
    if prepared.test_keys:
        tables["test_keys.csv"] = csv_bytes(prepared.layout.copied_titles, prepared.test_keys)
    if numbers is not None:
        tables["texts.csv"] = csv_bytes(("number", "text"), enumerate(numbers))
    manifest = replace(
        prepared.manifest,
        has_train_ids=bool(train_ids),
        hashes=prepared.hashes,
        pairs_hash=None if prepared.pairs_hash == prepared.hashes["train"] else prepared.pairs_hash,
        columns_hash=prepared.columns_hash,
    )
    _finish_writing(workspace)
    with staged(workspace / _NEXT) as draft:
        for file, content in tables.items():
            if not (place := workspace / _PLACES[file]).is_file() or place.read_bytes() != content:
                write_bytes(draft / file, content)
        write_json(draft / "manifest.json", manifest.to_json())
    _finish_writing(workspace)


def copy_prepared(source: Workspace, workspace: Workspace) -> None:
    """Give a workspace that has no data the data of `source`."""
    prepared = read_stored(source)
    with workspace.lock("prepare"):
        if not is_prepared(workspace):
            write_prepared(workspace, prepared, own_train_ids(source, prepared))


def update_manifest(workspace: Workspace, **values: Any) -> None:
    with workspace.lock("prepare"):
        _finish_writing(workspace)
        write_json(workspace.manifest, replace(read_manifest(workspace), **values).to_json())


def has_had_a_writer(workspace: Workspace) -> bool:
    """Whether any command has taken a lock here, and so may be replacing the files right now."""
    return os.access(workspace / ".locks", os.W_OK)


def is_prepared(workspace: Workspace) -> bool:
    return _current(workspace, "manifest.json").exists()


def stored_assignment(workspace: Workspace) -> Path | None:
    path = _current(workspace, "assignment.csv")
    return path if path.exists() else None


def _repair(workspace: Workspace) -> str:
    return f"Repair it with `{workspace.command('prepare')}`, and give the same files with --data"


def read_manifest(workspace: Workspace) -> Manifest:
    if not is_prepared(workspace):
        raise InputError(
            f"this workspace has no prepared data; run `{workspace.command('prepare')}`, "
            "and give the competition's folder with --data"
        )
    return load_record(_current(workspace, "manifest.json"), Manifest, _repair(workspace))


def manifest_if_sound(workspace: Workspace) -> Manifest:
    """A damaged manifest counts as none, since preparing again is how it is repaired."""
    try:
        return read_manifest(workspace) if is_prepared(workspace) else Manifest()
    except DamagedRecord:
        return Manifest()


def _stored_columns(workspace: Workspace, file: str) -> list[list[str]]:
    """The kit's own copy is read back literally, with no guess or repair, and then checked by its hash."""
    csv.field_size_limit(limits.MOST_CELL_CHARACTERS)
    with _current(workspace, file).open(encoding="utf-8", newline="") as text:
        return [list(column[1:]) for column in zip(*csv.reader(text), strict=True)]


def _stored_pairs(workspace: Workspace, part: str, task: Task, texts: list[str] | None, *sides: list[str]) -> Pairs:
    def spelt(cells: list[str]) -> list[str]:
        return cells if texts is None else [texts[int(number)] for number in cells]

    stored = zip(task.columns, _stored_columns(workspace, f"{part}_columns.csv") if task.columns else (), strict=True)
    columns = {
        title: np.array(
            spelt(cells) if title == task.group else cells, np.float64 if title in task.features else object
        )
        for title, cells in stored
    }
    return Pairs(spelt(sides[0]), spelt(sides[1]), columns=columns)


def _damaged(workspace: Workspace, fault: object) -> InputError:
    return InputError(f"the prepared data in {workspace.root} is damaged ({fault}). {_repair(workspace)}")


def read_stored(workspace: Workspace) -> Prepared:
    """The workspace's copy, without a look at its sources and without waiting for a lock."""
    manifest = read_manifest(workspace)
    task = manifest.task
    try:
        texts = _stored_columns(workspace, "texts.csv")[1] if manifest.lookup_keys else None
        *sides, labels = _stored_columns(workspace, "train.csv")
        train = replace(
            _stored_pairs(workspace, "train", task, texts, *sides), labels=np.array(labels, task.target.label_type)
        )
        ids, *sides = _stored_columns(workspace, "test.csv")
        test = _stored_pairs(workspace, "test", task, texts, *sides)
        copied = _stored_columns(workspace, "test_keys.csv") if manifest.copied_positions else []
        keys = [key[1:] for key in zip(ids, *copied, strict=True)] if copied else []
        folds = read_assignment(_current(workspace, "assignment.csv"), len(train))
    except (OSError, ValueError, IndexError, csv.Error, InputError) as error:
        raise _damaged(workspace, error) from None
    prepared = Prepared(train, test, ids, folds, manifest, test_keys=keys)
    _ = prepared.metric  # An unknown one is refused before any work.
    if prepared.columns_hash != manifest.columns_hash:
        raise _damaged(workspace, "train_columns.csv or test_columns.csv has changed")
    for part, value in prepared.hashes.items():
        if value != manifest.hashes.get(part):
            path = _current(workspace, "assignment.csv" if part == "folds" else f"{part}.csv")
            raise InputError(f"{path} has changed since it was prepared. {_repair(workspace)}")
    return prepared


def load_prepared(workspace: Workspace, *, check_sources: bool = True) -> Prepared:
    try:
        prepared = read_stored(workspace)
    except InputError:
        if not has_had_a_writer(workspace):
            raise
        with workspace.lock("prepare"):  # Another command may have been replacing the files.
            prepared = read_stored(workspace)
    if check_sources:
        _check_sources(workspace, prepared)
    return prepared


def _read_training_again(path: Path, prepared: Prepared, lookups: Lookups = NO_LOOKUPS) -> TrainingFile:
    known = prepared.manifest.known_labels
    hints = LabelHints(kind=prepared.task.target.kind, sample_values=prepared.layout.labels, known=known)
    return read_training_file(path, prepared.read_options, hints, further_columns(prepared.task), lookups)


def own_train_ids(workspace: Workspace, prepared: Prepared) -> list[str] | None:
    """The ids that the training file gives its pairs. An older workspace has them only in that file."""
    if prepared.manifest.has_train_ids is None:
        source = prepared.manifest.sources.get("train")
        if not source or describe_source(workspace, workspace / source["path"]) != source:
            return None
        return _read_training_again(workspace / source["path"], prepared).own_ids
    if not prepared.manifest.has_train_ids:
        return None
    try:
        (ids,) = _stored_columns(workspace, "train_ids.csv")
    except (OSError, ValueError, csv.Error) as error:
        raise _damaged(workspace, error) from None
    if len(set(ids)) != len(prepared.train):
        raise _damaged(workspace, "train_ids.csv does not hold one id for each pair")
    return ids


def _check_sources(workspace: Workspace, prepared: Prepared) -> None:
    """Notice when the files that were prepared hold other pairs now. Moved or merely re-saved files are fine."""
    manifest, paths = (
        prepared.manifest,
        {part: workspace / one["path"] for part, one in prepared.manifest.sources.items()},
    )
    now = {part: describe_source(workspace, path) for part, path in paths.items()}
    changed = [part for part, source in now.items() if source and source["sha256"] != manifest.sources[part]["sha256"]]
    keys = {source.get("key") for source in manifest.sources.values()}
    if manifest.lookup_keys and not (all(now.values()) and keys.issuperset(manifest.lookup_keys)):
        return  # The pairs cannot be built again.
    lookups, tables = remembered_lookups(workspace, manifest), [part for part in changed if part.startswith("lookup")]
    for part in [part for part in ("train", "test") if part in changed or (tables and part in paths)]:
        path = paths[part]
        if part == "train":
            pairs, before = _read_training_again(path, prepared, lookups).pairs, prepared.train
            is_same = hash_training_pairs(pairs) == prepared.pairs_hash
        else:
            id_title, further = prepared.layout.id_title, further_columns(prepared.task)
            file = read_test_file(path, prepared.read_options, id_title, prepared.test_ids, further, lookups)
            pairs, before = file.pairs, prepared.test
            copied = read_keys(path, prepared.layout.copied_titles, prepared.read_options)
            is_same = hash_test_pairs(file.ids, pairs) == prepared.hashes[part] and [*copied] == [*prepared.test_keys]
        if not is_same:
            raise InputError(
                f"{path if part in changed else paths[tables[0]]} has changed since this workspace was prepared. Put "
                "the old file back, or run `python -m kit.prepare` on the new data with another --workspace"
            )
        used = [title for title in (*prepared.task.context, *prepared.task.features) if title in pairs.columns]
        if _column_cells(pairs, used) != _column_cells(before, used):
            raise InputError(
                f"the further columns of {path} have changed since this workspace was prepared. Put the old file "
                f"back, or run `{workspace.command('prepare')}`, and give the files with --data"
            )
