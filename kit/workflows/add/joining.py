"""Which training pair each row of an outside file is about, and whether its folds are the workspace's."""

import numpy as np

from kit.core.console import log
from kit.core.failures import InputError, unknown
from kit.data.folds.assignment import FOLD, training_joins
from kit.data.tables import Table, TableSource, columns, read_table
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared

_JOINS = {"id": "the training file's own ids", "position": "row numbers from 0"}


def unnamed_folds(table: Table, workspace: Workspace, prepared: Prepared) -> InputError:
    """No statistic tells surely whether a model has seen the pairs that it predicts, so the user must say."""
    pairs, texts, folds = (
        repr(str(workspace / file)) for file in ("prepared/train.csv", "prepared/texts.csv", "folds/assignment.csv")
    )
    looked_up = (
        f"  texts = pandas.read_csv({texts}, keep_default_na=False).text\n"
        "  pairs = pairs.assign(question1=pairs.text_number1.map(texts), question2=pairs.text_number2.map(texts))\n"
    )
    return InputError(
        f"{table.name} names no folds. Each of its pairs must be predicted by a model that was trained without that "
        "pair's fold, or a blend claims a score that it cannot get. Make such predictions on this workspace's folds:\n"
        f"  pairs = pandas.read_csv({pairs}, keep_default_na=False)\n"
        f"{looked_up if prepared.manifest.lookup_keys else ''}"
        f"  oof = pandas.read_csv({folds})\n"
        "  for fold in oof.fold.unique():\n"
        "      model = fit(pairs[oof.fold != fold])  # your own code, from scratch for each fold\n"
        "      oof.loc[oof.fold == fold, 'score'] = predict(model, pairs[oof.fold == fold])\n"
        "  oof.to_csv('oof.csv', index=False)\n"
        "With classes, write a column for each in place of score. If the file was already made fold by fold, give it a "
        "fold column, or name the id,fold file that its training used with --assignment"
    )


def _with_these_folds(table: Table, joins: dict[str, list[int]], prepared: Prepared) -> dict[str, list[int]]:
    """The joins under which the same pairs share a fold. The folds' numbering may differ."""
    claimed, count = np.array(table.parse("fold")), len(prepared.fold_numbers)
    fitting = {
        way: rows
        for way, rows in joins.items()
        if len(set(zip(claimed[rows].tolist(), prepared.folds.tolist(), strict=True))) == len(set(claimed)) == count
    }
    if not fitting:
        raise InputError(
            f"{table.name}: its folds are not this workspace's, so a blend would leak labels. "
            "Train on folds/assignment.csv, or prepare a new workspace with --assignment and these folds"
        )
    return fitting


def check_assignment(source: TableSource, prepared: Prepared, own_ids: list[str] | None) -> None:
    table = read_table(source, (columns.ID, FOLD))
    _with_these_folds(table, training_joins(table, len(prepared.train), own_ids), prepared)


def training_rows(table: Table, prepared: Prepared, own_ids: list[str] | None, join: str | None) -> list[int]:
    """The table's row for each training pair."""
    if join is not None and join not in _JOINS:
        raise unknown("join", join, _JOINS)
    if join == "id" and not own_ids:
        raise InputError("--join id needs a training file with an id for each pair, and this one has none")
    joins = training_joins(table, len(prepared.train), own_ids)
    if join and join not in joins:
        raise InputError(f"{table.name}: its ids are not {_JOINS[join]}, but {_JOINS[next(iter(joins))]}; drop --join")
    joins = {join: joins[join]} if join else joins
    (way, rows), *others = (_with_these_folds(table, joins, prepared) if "fold" in table else joins).items()
    if any(other != rows for _, other in others):
        raise InputError(
            f"{table.name}: its ids fit both {' and '.join(_JOINS.values())}, which name different pairs. "
            "Say which with --join id or --join position"
        )
    if own_ids and not others and not join:
        log.info(f"{table.name}: joined by {_JOINS[way]}")
    return rows
