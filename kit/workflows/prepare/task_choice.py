"""The workspace's task: its target, whether order matters, and its further columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kit.core.console import log, some
from kit.core.failures import InputError
from kit.core.questions import Answer, Question
from kit.core.task import Task
from kit.data.folds.splitting import text_and_context_columns
from kit.data.pairs import Pairs
from kit.data.reading.further_columns import CONTEXT_TITLES, require, unlike_training
from kit.data.symmetry import Order, decide_order
from kit.data.tables.columns import header_key
from kit.workflows.prepare.options import PrepareOptions
from kit.workflows.prepare.sources import CompetitionData
from kit.workspace.prepared_files import STORED_TITLES


def choose_task(data: CompetitionData, choices: PrepareOptions, kept: Task | None) -> tuple[Task, list[str]]:
    """The task, and a line on each choice that was made for the user. What is not asked anew stays as `kept`."""
    encoding = data.train.encoding
    reasons = [] if kept and kept.target == encoding.target else [_target_reason(data)]
    if choices.order == "auto" or (choices.order is None and kept is None):
        ordered, why = decide_order_of(data)
        reasons.append(f"The pairs are {'ordered' if ordered else 'symmetric'}: {why}. --order overrides that.")
    else:
        ordered = kept.ordered if kept and choices.order is None else choices.order == "ordered"
    before = kept or Task(context=_usual_context(data))
    group = before.group if choices.group is None else min(choices.group, default=None)
    if (
        choices.group is None
        and choices.force
        and choices.split
        and group in (*data.train.text_titles, *before.context)
    ):
        group = None  # The earlier split chose it.
    if choices.group is None and group == STORED_TITLES[0] and group not in data.train.pairs.columns:
        group = data.train.text_titles[0]  # The workspace's copy does not know what the file calls it.
    context, features = (
        tuple(dict.fromkeys(earlier if asked is None else asked))
        for asked, earlier in ((choices.context, before.context), (choices.features, before.features))
    )
    task = Task(encoding.target, ordered, context, group, features)
    _check_columns(data, task)
    if not kept and choices.context is None and context:
        reasons.append(f"The column {some(context)} is taken as context; --context-column none leaves it out.")
    if not kept and (unused := _unused_columns(data, task)):
        flags = "--context-column, --group-column or --feature-column"
        reasons.append(f"Both files also have {some(unused)}, which {flags} can put to use.")
    return task, reasons


def decide_order_of(data: CompetitionData) -> Order:
    file = data.train
    return decide_order(
        file.pairs, file.encoding.target, file.text_titles, [*file.label_titles, *file.encoding.spellings]
    )


def _target_reason(data: CompetitionData) -> str:
    encoding = data.train.encoding
    said = f"The target is {encoding.target.kind}: {encoding.reason}."
    if encoding.positive_is_a_guess:
        return f"{said} {encoding.positive!r} counts as 1, since its texts share more words; --positive-label chooses."
    return f"{said} --target overrides that."


def _usual_context(data: CompetitionData) -> tuple[str, ...]:
    texts = {header_key(name) for title in data.train.text_titles for name in title.split(" + ")}
    in_both = data.train.pairs.columns.keys() & data.test.pairs.columns.keys()
    found = [title for title in CONTEXT_TITLES if title in in_both and title not in texts]
    for title in found:
        if fault := _unlike_training(data, title):
            log.warning(f"{fault}; it is not used")
    return tuple(title for title in found if any(data.train.pairs.columns[title]) and not _unlike_training(data, title))


def _unlike_training(data: CompetitionData, title: str) -> str:
    return unlike_training(data.train.pairs.columns[title], data.test.pairs.columns[title], data.test_name, title)


def _unused_columns(data: CompetitionData, task: Task) -> list[str]:
    texts = [name for title in data.train.text_titles for name in title.split(" + ")]
    used = [*texts, *CONTEXT_TITLES, *data.train.label_titles, *task.columns, data.test.id_title, ""]
    keys = set(map(header_key, used))
    return [title for title in data.train.header if title in data.test.header and header_key(title) not in keys]


def _check_columns(data: CompetitionData, task: Task) -> None:
    if labels := [title for title in task.columns if header_key(title) in map(header_key, data.train.label_titles)]:
        raise InputError(f"{some(labels)} is the label, so it cannot be a context, group or feature column too")
    if both := [title for title in task.features if title in (*task.context, task.group)]:
        raise InputError(f"{some(both)} cannot be both a feature column and a context or group column")
    for name, pairs in ((data.train_name, data.train.pairs), (data.test_name, data.test.pairs)):
        require(name, list(pairs.columns), "context", task.context)
        require(name, list(pairs.columns), "feature", task.features)
    for role, titles in (("context", task.context), ("feature", task.features)):
        if faults := {title: fault for title in titles if (fault := _unlike_training(data, title))}:
            rest = [title for title in titles if title not in faults] or "none"
            answer = Answer(f"{' and '.join(faults)} may be left out", {f"{role}_column": rest})
            raise Question(next(iter(faults.values())), answer)
    if task.group and task.group not in (*data.train.pairs.columns, *data.train.text_titles):
        raise InputError(f"{data.train_name} has no group column {task.group!r}; found {some(data.train.header, 10)}")
    if task.group and task.group not in (*data.test.pairs.columns, *data.train.text_titles):
        log.info(
            f"{data.test_name} has no column {task.group!r}, which only the folds need; its pairs get an empty one"
        )


def with_columns(pairs: Pairs, task: Task, text_titles: Sequence[str]) -> Pairs:
    """The pairs with the task's columns and no others. Only the training pairs need their groups."""
    known = dict(pairs.columns) | text_and_context_columns(pairs, task, text_titles)
    if task.group and task.group not in known:
        known[task.group] = np.full(len(pairs), "", dtype=object)
    return replace(pairs, columns={title: known[title] for title in task.columns})
