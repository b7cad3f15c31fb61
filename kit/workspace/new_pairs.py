"""Reading further files of pairs in the terms of a workspace's task: pairs to predict, and extra training pairs."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kit.core.console import log, some
from kit.core.failures import InputError
from kit.core.task import Classes, Graded, Target, Task
from kit.data.pairs import Pairs
from kit.data.reading.further_columns import require, unlike_training
from kit.data.reading.labels import PLACEHOLDERS, LabelColumn, is_blank, is_number, label_key
from kit.data.reading.lookups import Lookup, Lookups
from kit.data.reading.pair_files import label_cells, label_columns
from kit.data.reading.pair_ids import id_columns, read_ids
from kit.data.reading.sides import read_sides
from kit.data.tables import Column, ReadOptions, Table, TableSource, columns
from kit.data.text.alphabets import check_same_script
from kit.data.text.garbled import sound_questions
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared, further_columns
from kit.workspace.sources import remembered_lookups

_HIDDEN_LABEL = re.compile(r"-\d+|none|unk(nown)?")


def read_pairs_to_predict(
    source: TableSource,
    read: ReadOptions,
    prepared: Prepared | None,
    task: Task | None = None,
    *,
    any_script: bool = False,
    lookup: Sequence[Lookup] = (),
    workspace: Workspace | None = None,
) -> tuple[list[str], Pairs]:
    """The ids and the pairs, with their labels if the file gives them all. It must have the columns of `task`."""
    task = task or (prepared.task if prepared else Task())
    id_name = prepared.layout.id_title if prepared else None
    if prepared and prepared.layout.id_position is None and not prepared.manifest.has_test_ids:
        read = replace(read, id_column=read.id_column or "none")  # Half of a key may be called id.
    table, pairs, column = _read(
        source, read, prepared, task, workspace, lookup, id_name=id_name or "", needs_labels=bool(read.label_column)
    )
    require(source, list(pairs.columns), "context", task.context)
    require(source, list(pairs.columns), "feature", task.features)
    trained = prepared.train.columns if prepared else {}
    for title in [title for title in (*task.context, *task.features) if title in trained]:
        if fault := unlike_training(trained[title], pairs.columns[title], source, title):
            raise InputError(f"{fault}. Fill it as the training file does, or use runs that were made without it")
    if prepared and not any_script and not prepared.manifest.any_script:
        check_same_script(prepared.train, pairs, "the training pairs", str(source))
    if column:
        target, (codes, expected) = task.target, _codes(column, read, prepared, task.target)
        keys = set(column.keys())
        hidden = {key for key in keys if key not in codes and (_is_hidden(key) or len(keys) == 1)}
        if hidden and keys != {""}:
            (log.info if hidden == keys else log.warning)(
                f"{table.name}: {'every' if hidden == keys else 'some'} {column.title} is {some(sorted(hidden))}, "
                "which is taken as hidden, so there is no score"
            )
        elif len(keys) == 1 and len(table) > 2 and not hidden:
            log.warning(f"{table.name}: every label is {min(keys)}; if that only means hidden, a score means nothing")
        if not hidden:
            pairs = _labelled(pairs, column, target, codes, expected)
    if prepared and "id" not in table:
        return prepared.ids_for(pairs), pairs
    return read_ids(table, prepared.layout.own_ids(prepared.test_ids) if prepared else ()), pairs


def read_extra_pairs(
    source: TableSource, read: ReadOptions, prepared: Prepared, workspace: Workspace | None = None
) -> Pairs:
    """Labelled pairs, which may all have one label and may lack the task's columns."""
    table, pairs, column = _read(source, read, prepared, prepared.task, workspace, (), id_name=None, needs_labels=True)
    if column is None:
        raise InputError(f"{source} has no column for label; found {some(table.header, 10)}")
    return _labelled(pairs, column, prepared.task.target, *_codes(column, read, prepared, prepared.task.target))


def _read(
    source: TableSource,
    given: ReadOptions,
    prepared: Prepared | None,
    task: Task,
    workspace: Workspace | None,
    lookup: Sequence[Lookup],
    *,
    id_name: str | None,
    needs_labels: bool,
) -> tuple[Table, Pairs, LabelColumn | None]:
    """Tries both the options that `prepare` stored and the given ones, so that no flag has to be repeated."""
    stored = prepared.read_options if prepared else ReadOptions()
    further = further_columns(task)
    if prepared and id_name is not None and "id_column" in prepared.manifest.inferred_options:
        id_name, stored = stored.column_for("id"), replace(stored, id_column=None)
    named_label = (
        () if (stored.column_for("label") or "").isdecimal() else stored.class_columns or [stored.label_column]
    )
    label = stored.label_column if needs_labels and not named_label else None
    as_prepared = replace(replace(stored, label_column=label, encoding=None), **given.given())
    # Stored column names are tried first. Stored column numbers come last, since they fit any file.
    by_header = not all(map(str.isdecimal, stored.names_for("first")))
    faults, keys = [], (prepared.manifest.lookup_keys if prepared else None) or ()
    for options in dict.fromkeys([as_prepared, given] if by_header else [given, as_prepared]):
        labels = label_columns(options, [str(title) for title in named_label if title], required=needs_labels)
        ids: list[Column] = [] if id_name is None else id_columns(options, id_name)
        try:
            lookups = Lookups(tuple(lookup), options.encoding)
            if workspace and prepared and options is as_prepared:
                lookups = remembered_lookups(workspace, prepared.manifest, lookup, source)
            table = read_sides(source, (*ids, *labels, *further.wanted), options, lookups)
        except InputError as fault:
            faults.append(str(fault))
            continue
        if faults and not lookups.given and {table.title("first"), table.title("second")} & set(keys):
            break  # These are the keys whose texts could not be found.
        found = label_cells(table, labels)
        return table, Pairs(*sound_questions(table), columns=further.values(table)), found[0] if found else None
    plain, *others = dict.fromkeys(faults[:1] if keys else faults[::-1] if by_header else faults)
    raise InputError(". Nor can it be read as the training file was: ".join([plain, *others]))


def _is_hidden(key: str) -> bool:
    """Hubs and organisers fill a test file's label column with something that only means "not given"."""
    return is_blank(key) or bool(_HIDDEN_LABEL.fullmatch(key))


def _codes(
    column: LabelColumn, read: ReadOptions, prepared: Prepared | None, target: Target
) -> tuple[dict[str, float], str]:
    """The label that each key meant in training, and what a cell is expected to hold."""
    keys = Counter(column.keys())
    if isinstance(target, Graded):
        numbers = [key for key in keys if is_number(key) and not (key in PLACEHOLDERS and target.low >= 0)]
        return {key: float(key) for key in numbers}, target.label_meaning
    if isinstance(target, Classes):
        return {label_key(name): code for code, name in enumerate(target.names)}, target.label_meaning
    stored = prepared.read_options.positive_label if prepared else None
    if (positive := read.positive_label or stored) is None:
        codes = {key: columns.parse_label(key) for key in keys if columns.LABEL.accepts(key)}
        return dict(codes), "0 or 1 (for other words, give --positive-label)"
    yes, other = label_key(positive), "the other label"
    submitted_no, submitted_yes = map(label_key, prepared.layout.labels) if prepared else ("", "")
    # A file may hold one label only, so a mistyped one, or the submission's 1, must not pass for the other.
    if prepared and yes == submitted_yes:
        others, other = [submitted_no], prepared.layout.labels[0]
    else:
        known = [key for key, _ in keys.most_common() if not _is_hidden(key) or (key == "-1" and yes in keys)]
        others = [
            key for key in known if key not in (yes, f"not {yes}", None if read.positive_label else submitted_yes)
        ]
    expected = f"{positive} or {other}, as in the training file (for other words, give --positive-label)"
    return dict.fromkeys([*others[:1], f"not {yes}"], 0.0) | {yes: 1.0}, expected


def _labelled(pairs: Pairs, column: LabelColumn, target: Target, codes: dict[str, float], expected: str) -> Pairs:
    keys = column.keys()
    if (bad := next((row for row, key in enumerate(keys) if key not in codes), None)) is not None:
        raise InputError(column.fault(bad, expected))
    labels: np.ndarray = np.array([codes[key] for key in keys], dtype=target.label_type)
    target.check_unit(labels, column.place)
    return replace(pairs, labels=labels)
