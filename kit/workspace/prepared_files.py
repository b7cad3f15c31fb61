"""Writing and reading the workspace's own copy of the pairs, their folds and the manifest."""

import csv
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kit.core.failures import InputError
from kit.core.files import csv_bytes, remove, staged, write_bytes, write_json
from kit.core.task import Task
from kit.data.folds.assignment import read_assignment
from kit.data.pairs import Pairs
from kit.data.tables import limits
from kit.workspace.layout import DamagedRecord, Workspace
from kit.workspace.manifest import Manifest
from kit.workspace.prepared import Prepared, column_cells
from kit.workspace.records import load_record
from kit.workspace.sources import check_unchanged, describe_source, read_training_again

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
        cells = zip(task.columns, column_cells(pairs, task.columns), strict=True)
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
        check_unchanged(workspace, prepared)
    return prepared


def own_train_ids(workspace: Workspace, prepared: Prepared) -> list[str] | None:
    """The ids that the training file gives its pairs. An older workspace has them only in that file."""
    if prepared.manifest.has_train_ids is None:
        source = prepared.manifest.sources.get("train")
        if not source or describe_source(workspace, workspace / source["path"]) != source:
            return None
        return read_training_again(workspace / source["path"], prepared).own_ids
    if not prepared.manifest.has_train_ids:
        return None
    try:
        (ids,) = _stored_columns(workspace, "train_ids.csv")
    except (OSError, ValueError, csv.Error) as error:
        raise _damaged(workspace, error) from None
    if len(set(ids)) != len(prepared.train):
        raise _damaged(workspace, "train_ids.csv does not hold one id for each pair")
    return ids
