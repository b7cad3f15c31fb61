"""The workspace's folds: made to resemble the test set, made as asked, or taken from a table and checked."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from kit.core.console import log
from kit.core.failures import InputError
from kit.core.files import hash_values
from kit.data.folds import assignment as folding
from kit.data.folds.splitting import Split, Splitter
from kit.data.tables import TableSource
from kit.workflows.prepare.options import PrepareOptions
from kit.workspace.layout import Workspace
from kit.workspace.manifest import Manifest
from kit.workspace.prepared_files import stored_assignment

DEFAULT_COUNT = 5


def fix_folds(
    workspace: Workspace, splitter: Splitter, own_ids: list[str] | None, choices: PrepareOptions, earlier: Manifest
) -> Split:
    kept = None if choices.force else stored_assignment(workspace)
    adopted = next(filter(None, map(stored_assignment, choices.adopted)), None)
    if source := choices.assignment or adopted or kept:
        return _from_table(source, kept, splitter, own_ids if source == choices.assignment else None, choices, earlier)
    # The earlier split was made for the earlier groups.
    keeps_split = earlier.split in folding.SPLITS and not (splitter.task.group or earlier.task.group)
    return splitter.make(choices.split or (earlier.split if keeps_split else "auto"), is_asked=bool(choices.split))


def _from_table(
    source: TableSource,
    kept: TableSource | None,
    splitter: Splitter,
    own_ids: list[str] | None,
    choices: PrepareOptions,
    earlier: Manifest,
) -> Split:
    train, group = splitter.train, splitter.task.group
    remedy = "Use another --workspace, or give --force to replace the folds" if kept else "Drop that flag"
    try:
        folds = folding.read_assignment(source, len(train), own_ids=own_ids)
    except InputError as error:
        if source != kept:
            raise
        raise InputError(f"the workspace's folds do not fit this data: {error}. {remedy}") from None
    splitter = replace(splitter, count=int(folds.max()) + 1)
    groups = folding.column_groups(train.columns[group]) if group else folding.pair_groups(train)
    whole_groups = not folding.split_groups(folds, groups)
    if earlier.hashes.get("folds") == hash_values(folds.tolist()):
        name = earlier.split
    elif whole_groups and np.bincount(groups).max() > 1:
        name = "grouped"
    else:
        name = "stratified" if source != choices.assignment and _is_stratified(folds, splitter) else "assigned"
    if kept and source != kept and not np.array_equal(folds, folding.read_assignment(kept, len(train))):
        raise InputError(f"{source} differs from the folds in {kept}. {remedy}")
    if choices.folds not in (None, splitter.count):
        raise InputError(f"{source} has {splitter.count} folds, not the {choices.folds} of --folds. {remedy}")
    if (group or choices.split == "grouped") and not whole_groups:
        parted = f"the groups of {group!r}" if group else "groups of pairs that share questions"
        raise InputError(f"{source} splits {parted}, so it is not grouped. {remedy}")
    if source == kept and (choices.split, name) == ("stratified", "grouped"):
        raise InputError(f"{source} is a grouped split, not a stratified one. {remedy}")
    name = "grouped" if group or choices.split == "grouped" else name
    if source == kept and choices.seed is not None and not _was_made_by(splitter, folds, name):
        raise InputError(f"{source} was not made with --seed {choices.seed}. {remedy}")
    _check_labels(source, folds, splitter, warns=source != kept)
    is_kept = source == kept and choices.split == "auto"
    return Split(folds, name, "the workspace keeps its folds unless you give --force" if is_kept else "")


def _is_stratified(folds: np.ndarray, splitter: Splitter) -> bool:
    counts = (np.bincount(folds[splitter.strata == label], minlength=splitter.count) for label in set(splitter.strata))
    return all(np.ptp(per_fold) <= 1 for per_fold in counts)


def _was_made_by(splitter: Splitter, folds: np.ndarray, name: str) -> bool:
    for way in dict.fromkeys([name if name in folding.SPLITS else "auto", "auto"]):
        with suppress(InputError):
            if np.array_equal(folds, splitter.make(way).folds):
                return True
    return False


def _check_labels(source: TableSource, folds: np.ndarray, splitter: Splitter, *, warns: bool) -> None:
    labels = splitter.train.labels
    for fold in range(splitter.count):
        if not np.ptp(labels[folds != fold]):
            raise InputError(f"{source}: without fold {fold} only one label is left to train on")
        if lost := splitter.labels_only_in(fold, folds):
            raise InputError(f"{source}: without fold {fold} no pair with the label {lost[0]!r} is left to train on")
    if warns and (lopsided := [fold for fold in range(splitter.count) if not np.ptp(labels[folds == fold])]):
        log.warning(f"{source}: fold {lopsided[0]} holds one label only, so its own score says little")
