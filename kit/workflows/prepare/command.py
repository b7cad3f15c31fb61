"""Deciding what the workspace is to hold, refusing what would spoil its runs, and storing the rest."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from kit.core.console import log
from kit.core.failures import InputError
from kit.core.questions import Question
from kit.core.results import Result
from kit.core.task import Task, refined
from kit.data.folds.links import Links
from kit.data.folds.splitting import Splitter
from kit.data.reading import locate
from kit.data.reading.pair_files import TrainingFile
from kit.data.reading.sample_submission import SampleSubmission, read_sample_submission
from kit.workflows.prepare import metric_choice, sources, submission_rules
from kit.workflows.prepare.asking import gathered
from kit.workflows.prepare.description import describe
from kit.workflows.prepare.fold_choice import DEFAULT_COUNT, fix_folds
from kit.workflows.prepare.options import PrepareOptions
from kit.workflows.prepare.sources import CompetitionData, Reader
from kit.workflows.prepare.task_choice import choose_task, decide_order_of, with_columns
from kit.workspace.layout import Workspace
from kit.workspace.manifest import Manifest
from kit.workspace.prepared import Prepared, hash_test_pairs, hash_training_pairs
from kit.workspace.prepared_files import (
    finish_stopped_writing,
    has_had_a_writer,
    is_prepared,
    load_prepared,
    manifest_if_sound,
    write_prepared,
)
from kit.workspace.runs import load_run, load_runs, run_keys
from kit.workspace.submissions import row_numbers

# The folds of so many pairs take long to make, and do not fail for a lack of pairs.
_MOST_PAIRS_TO_TRY = 30_000


@dataclass(frozen=True)
class _Plan:
    prepared: Prepared
    ends: np.ndarray
    train: TrainingFile
    reasons: list[str]
    earlier: Manifest  # the workspace's, when the plan was made


def prepare(workspace: Workspace, files: locate.CompetitionFiles | None, choices: PrepareOptions) -> Result:
    """Without `files`, the data is the copy that this workspace or an adopted one holds."""
    choices.check()
    plan = None if has_had_a_writer(workspace) else _first_plan(workspace, files, choices)
    with workspace.lock("prepare"):
        if plan is None or manifest_if_sound(workspace) != plan.earlier:
            plan = _plan(workspace, files, choices)
        write_prepared(workspace, plan.prepared, plan.train.own_ids)
    return describe(plan.prepared, plan.ends, plan.train, plan.reasons)


def _first_plan(workspace: Workspace, files: locate.CompetitionFiles | None, choices: PrepareOptions) -> _Plan | None:
    """Made without the lock, so that a refusal leaves no folder behind. None if another command came between."""
    try:
        plan = _plan(workspace, files, choices)
    except (InputError, OSError):
        if not has_had_a_writer(workspace):
            raise
    return None if has_had_a_writer(workspace) else plan


def _plan(workspace: Workspace, files: locate.CompetitionFiles | None, choices: PrepareOptions) -> _Plan:
    try:
        plan = _decide(Reader(workspace), files, choices)
    except Question as question:
        first = question.with_traceback(None)
    else:
        assert plan
        return plan
    reader = Reader(workspace, remembers=True)
    place = {} if workspace.root.resolve() == Path.cwd() else {"workspace": workspace.root}
    columns = reader.shown_columns(files, choices.options) if files else ""
    raise gathered(first, choices, partial(_decide, reader, files, is_a_trial=True), columns, place)


def _decide(
    reader: Reader, files: locate.CompetitionFiles | None, choices: PrepareOptions, *, is_a_trial: bool = False
) -> _Plan | None:
    """A trial only raises what would stop the command, and skips the slow steps that stop nothing."""
    choices.check()
    workspace = reader.workspace
    own_manifest = manifest_if_sound(workspace)
    home = next(filter(is_prepared, [workspace, *choices.adopted]), workspace)
    earlier, remembered = manifest_if_sound(home), submission_rules.remembered_sample(manifest_if_sound(home))
    given, data = _read(reader, home, files, choices, earlier)
    own_ids = submission_rules.competition_ids(data, given or remembered)
    ids = submission_rules.stored_ids(home, data, own_ids, earlier)
    hashes = {"train": hash_training_pairs(data.train.pairs), "test": hash_test_pairs(ids, data.test.pairs)}
    unchanged = {part for part, _ in hashes.items() & earlier.data_hashes.items()}
    if not choices.force:
        _refuse_other_data(workspace, hashes)
    kept = _kept_task(workspace, choices, earlier, hashes["train"])
    task, reasons = choose_task(data, replace(choices, order="ordered") if is_a_trial and not kept else choices, kept)
    task = replace(task, target=refined(task.target, choices.target, kept.target if kept else None))
    if kept and not earlier.stored_task and not choices.order and decide_order_of(data).ordered:
        log.warning(
            "the labels look ordered, but this workspace's runs were made when every task was taken as symmetric. "
            "Prepare a new --workspace, which decides the order"
        )
    metric, metric_reasons = metric_choice.choose_metric(choices.metric, given, data, earlier)
    layout = submission_rules.layout_fields(data, given or (remembered if unchanged else None), metric)
    metric_choice.ask_for_positive(data, metric, bool(layout["class_positions"]))
    task = metric_choice.with_queries(task, data, metric)
    if is_a_trial and len(data.train.pairs) > _MOST_PAIRS_TO_TRY:
        return None
    splitter = _splitter(data, task, choices)
    split = fix_folds(workspace, splitter, data.train.own_ids, choices, earlier)
    task = replace(task, group=task.group or split.group)
    train, test = (with_columns(pairs, task, data.train.text_titles) for pairs in (splitter.train, splitter.test))
    keeps_ids = not given and "test" in unchanged
    manifest = Manifest(
        rows={"train": len(train), "test": len(test)},
        stored_task=task.to_json(),
        split=split.name,
        **metric_choice.metric_fields(workspace, metric, train, task, earlier, is_unchanged="train" in unchanged),
        competition=earlier.competition if unchanged else None,
        sample_ids=own_ids if own_ids != ids == row_numbers(len(ids)) else None,
        id_warning=earlier.id_warning if keeps_ids else submission_rules.id_warning(own_ids, data, given) or None,
        **layout,
        **data.origin,
    )
    if manifest.id_warning:
        log.warning(manifest.id_warning)
    optimistic = Links.between(splitter.ends, split.folds).warnings() or list(filter(None, [split.doubt]))
    manifest = replace(manifest, format=manifest.least_format, optimistic=optimistic)
    keys = data.test.keys if manifest.copied_positions else ()
    prepared = Prepared(train, test, ids, split.folds, manifest, test_keys=keys)
    _check_runs(workspace, prepared, choices, earlier)
    fold_reasons = [f"The folds are {split.name}: {split.reason}."] if split.reason else []
    if optimistic and (choices.split == "stratified" or choices.assignment):
        fold_reasons.append(
            "In a new workspace, `prepare --split auto` makes the folds that are most like the test set."
        )
    return _Plan(prepared, splitter.ends, data.train, reasons + fold_reasons + metric_reasons, own_manifest)


def _read(
    reader: Reader,
    home: Workspace,
    files: locate.CompetitionFiles | None,
    choices: PrepareOptions,
    earlier: Manifest,
) -> tuple[SampleSubmission | None, CompetitionData]:
    """The sample submission, if one is given, and the pairs."""
    if not files and not is_prepared(home):
        raise InputError(f"found no competition files. {locate.WAYS_TO_GET_DATA}")
    if not files:
        sources.refuse_new_options(choices.options, earlier, has_sample=choices.sample_submission is not None)
    if not files and choices.needs_the_files:
        files, choices = sources.earlier_files(home, earlier), replace(choices, options=sources.given_options(earlier))
    if files and not choices.force and reader.is_read_before(files.train, earlier):
        ignores = choices.ignores_sample or bool(earlier.ignores_sample and not choices.sample_submission)
        options = sources.with_earlier_options(choices.options, earlier)
        choices = replace(choices, options=options, ignores_sample=ignores)
    sample_file = choices.sample_submission or (
        files.sample_submission if files and not choices.ignores_sample else None
    )
    test = files.test if files else None
    given = read_sample_submission(sample_file, choices.options, test) if sample_file else None
    if not files:
        return given, sources.read_copy(home)
    sample = given or submission_rules.remembered_sample(earlier)
    if not given and sample and choices.force and not reader.is_read_before(files.train, earlier):
        sample = replace(sample, values=[])  # Another competition's labels say nothing of these.
    return given, reader.read(home, files, sample, choices, earlier)


def _kept_task(workspace: Workspace, choices: PrepareOptions, earlier: Manifest, pairs_hash: str) -> Task | None:
    """The same pairs keep their task. Runs of the releases before tasks were stored took every task as plain."""
    if earlier.stored_task and earlier.data_hashes["train"] == pairs_hash:
        return earlier.task
    for holder in (workspace, *choices.adopted):
        for key in run_keys(holder):
            with suppress(InputError):  # A damaged run is named later, unless --force passes over it.
                if load_run(holder, key).record.hashes.get("train") == pairs_hash:
                    return Task()
    return None


def _splitter(data: CompetitionData, task: Task, choices: PrepareOptions) -> Splitter:
    titles, count = data.train.text_titles, DEFAULT_COUNT if choices.folds is None else choices.folds
    train, test = (with_columns(pairs, task, titles) for pairs in (data.train.pairs, data.test.pairs))
    return Splitter(train, test, task, data.train.encoding.spellings, titles, count, choices.seed or 0)


def _check_runs(workspace: Workspace, prepared: Prepared, choices: PrepareOptions, earlier: Manifest) -> None:
    for source in choices.adopted:
        if manifest_if_sound(source).hashes not in ({}, prepared.hashes):
            raise InputError(f"--from {source.root} was prepared on other data or folds, so it cannot be adopted")
    runs = [run for holder in [*([] if choices.force else [workspace]), *choices.adopted] for run in load_runs(holder)]
    is_other_task = earlier.hashes.get("train") != prepared.hashes["train"]
    if runs and is_other_task and earlier.data_hashes.get("train") == prepared.pairs_hash:
        raise InputError(
            f"the runs in {workspace.root} were made with another target, order or context. Use another --workspace, "
            "or give --force; those runs are then refused"
        )
    for run in runs:
        run.check_data(prepared)


def _refuse_other_data(workspace: Workspace, hashes: dict[str, str]) -> None:
    before = manifest_if_sound(workspace).data_hashes
    if any(before.get(part, value) != value for part, value in hashes.items()):
        raise InputError(
            f"the workspace {workspace.root} was prepared from other data or labels. Use another --workspace, "
            "or give --force to replace the data and folds; runs made on the old ones are then refused"
        )


def ensure_prepared(workspace: Workspace, data: Path | None = None) -> Prepared:
    """The workspace's data. Commands that train prepare it first when they find the competition's files."""
    finish_stopped_writing(workspace)
    if data or not is_prepared(workspace):
        earlier, files = manifest_if_sound(workspace), sources.find_files(workspace, data)
        if files and files.sample_submission and submission_rules.would_reset_layout(files.sample_submission, earlier):
            files = replace(files, sample_submission=None)  # Only `prepare` changes the submission's layout.
        choices = PrepareOptions(options=sources.given_options(earlier), said={"data": data}, goes_on=True)
        log.info(f"{prepare(workspace, files, choices)}\n")
    return load_prepared(workspace)
