"""Reading the two files, checking them, and storing a run for each fold."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from kit.blends.screening import Screen
from kit.core.failures import InputError
from kit.core.metrics import rounded
from kit.core.results import Result
from kit.core.settings import check_seed
from kit.data.tables import ReadOptions, TableSource
from kit.members.member import load_seeds
from kit.workflows.add import joining
from kit.workflows.add.reading import READERS
from kit.workspace.layout import DamagedRecord, Workspace, check_name
from kit.workspace.prepared import Prepared
from kit.workspace.prepared_files import own_train_ids
from kit.workspace.runs import (
    EXTERNAL,
    RunKey,
    RunRecord,
    load_run,
    publish_together,
    run_keys,
    undo_unfinished_publishing,
    write_run,
)

_ROWS_TO_VARY = 10


@dataclass(frozen=True, kw_only=True)
class AddOptions:
    name: str
    oof: TableSource
    test: TableSource
    seed: int = 0
    assignment: TableSource | None = None
    join: str | None = None
    force: bool = False
    read: ReadOptions = field(default_factory=ReadOptions)


def add(workspace: Workspace, prepared: Prepared, options: AddOptions) -> Result:
    check_name(options.name)
    check_seed(options.seed)
    out_of_fold, test, notes = _read(workspace, prepared, options)
    _check_folds_vary(options, prepared, out_of_fold)
    files = {"oof": options.oof, "test": options.test, "assignment": options.assignment}
    record = RunRecord(
        recipe={"model": EXTERNAL, "settings": {}},
        hashes=prepared.hashes,
        external=True,
        files={part: str(source) for part, source in files.items() if isinstance(source, Path)},
    )
    rows = _store(workspace, prepared, options, out_of_fold, test, record)
    if prepared.metric.fits_decision:
        notes.append("These scores take the most likely label; `blend` tunes that for the metric.")
    if fault := _fault(workspace, prepared, f"{options.name}:{options.seed}"):
        notes.append(f"Warning: {fault} So `blend` leaves it out. Mend its files, and add them again with --force.")
    return Result(rows, [*notes, f"Next: {workspace.command('blend')}"])


def _check_folds_vary(options: AddOptions, prepared: Prepared, out_of_fold: np.ndarray) -> None:
    """An array of zeros that a loop over the folds did not fill looks like this."""
    for fold in prepared.fold_numbers:
        rows = prepared.rows_in(fold)
        is_constant = not np.ptp(out_of_fold[rows], axis=0).any()
        if is_constant and len(rows) >= _ROWS_TO_VARY and np.ptp(prepared.train.labels[rows]):
            raise InputError(
                f"{options.oof}: all {len(rows):,} pairs of fold {fold} have the same prediction, so that fold's "
                "model failed or was never run. Predict the fold again"
            )


def _fault(workspace: Workspace, prepared: Prepared, member: str) -> str | None:
    """It is not stored, since every blend judges anew beside the members that it has by then."""
    (added,) = load_seeds(workspace, prepared, [member])
    try:
        return Screen(prepared, load_seeds(workspace, prepared)).fault(added)
    except InputError:  # Another member is damaged, which `blend` will say.
        return Screen(prepared, [added]).fault(added)


def _read(workspace: Workspace, prepared: Prepared, options: AddOptions) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The predictions in the order of the training pairs and of the test pairs, and notes on them."""
    own_ids = own_train_ids(workspace, prepared)
    reader = READERS[prepared.task.target.kind](prepared, options.read)
    held_out = reader.table(options.oof)
    if "fold" not in held_out and not options.assignment:
        raise joining.unnamed_folds(held_out, workspace, prepared)
    orders = [joining.training_rows(held_out, prepared, own_ids, options.join)]
    tested = reader.test_table(options.test)
    orders.append(prepared.layout.rows_in(tested, prepared.test_ids))
    if options.assignment:
        joining.check_assignment(options.assignment, prepared, own_ids)
    out_of_fold, test = map(rounded, reader.values([held_out, tested], orders))
    return out_of_fold, test, reader.notes


def _replaced_runs(workspace: Workspace, prepared: Prepared, options: AddOptions) -> list[RunKey]:
    """The name's runs of this seed, and those that cannot stand beside added ones. They need --force."""
    replaced = []
    for key in run_keys(workspace, options.name):
        try:
            run = load_run(workspace, key)
        except DamagedRecord:
            if not options.force or key.seed != options.seed:
                raise
            replaced.append(key)
            continue
        if key.seed == options.seed or run.recipe["model"] != EXTERNAL or run.record.hashes != prepared.hashes:
            replaced.append(key)
    if replaced and not options.force:
        raise InputError(
            f"the name {options.name} already has runs; choose another --name or --seed, or replace them with --force"
        )
    return replaced


def _store(
    workspace: Workspace,
    prepared: Prepared,
    options: AddOptions,
    out_of_fold: np.ndarray,
    test: np.ndarray,
    record: RunRecord,
) -> list[dict[str, Any]]:
    rows, drafts = [], {}
    with workspace.lock(options.name):
        undo_unfinished_publishing(workspace, options.name)
        replaced = _replaced_runs(workspace, prepared, options)
        for fold in prepared.fold_numbers:
            key, held_out = RunKey(options.name, options.seed, fold), prepared.rows_in(fold)
            drafts[key] = key.draft_folder(workspace, EXTERNAL)
            values = out_of_fold[held_out]
            scores = prepared.bootstrap(held_out).describe(values)
            write_run(drafts[key], key, prepared, values, test, replace(record, metrics=scores))
            shown = {metric.name: scores[metric.name] for metric in prepared.shown_metrics}
            rows.append({"name": key.name, "seed": key.seed, "fold": fold} | shown)
        publish_together(workspace, drafts, replaced)
    return rows
