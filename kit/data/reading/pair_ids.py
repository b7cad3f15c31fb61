"""The ids of pairs to predict."""

import re
from collections.abc import Sequence
from dataclasses import replace

from kit.core.console import log
from kit.core.failures import InputError
from kit.core.questions import Answer, Question
from kit.data.tables import Column, ReadOptions, Table, columns
from kit.data.tables.columns import header_key, is_id_title, is_index_title, is_rounded_id
from kit.data.tables.table import ROUNDED

_SPREADSHEET_DIGITS = 15
# The id of one sentence, such as qid1, #2 ID or left_id, is not the pair's.
_ABOUT_ONE_SIDE = re.compile(
    r"(1|2|left|right|first|second|premise|hypothesis).*id|id(1|2|a|b|left|right)$|(^|text|q|question|sentence)[ab]id$"
)
_NO_ID = re.compile(r"\S\s+\S+\s+\S|\.\d{4,}$")  # a sentence, or a measurement
_NUMBERED = Answer("the pairs have no ids, and go by their rows", {"id_column": "none"})


def _check_digits(table: Table, ids: list[str], sample_ids: Sequence[str]) -> None:
    """A spreadsheet keeps 15 digits of a number, and saves fewer."""
    known = set(sample_ids)
    if rounded := [row for row, value in enumerate(ids) if is_rounded_id(value) and value not in known]:
        raise table.error(rounded[0], f"the id is {ids[rounded[0]]}; {ROUNDED}")
    long = [row for row, value in enumerate(ids) if len(value) > _SPREADSHEET_DIGITS and value.isdigit()]
    ends = "".join(ids[row][_SPREADSHEET_DIGITS:] for row in long if ids[row] not in known)
    if len(ends) > 2 and not ends.strip("0"):
        remedy = "If they are right, give a sample submission that lists them"
        raise table.error(long[0], f"the id is {ids[long[0]]}, and all long ids end in 0: {ROUNDED}. {remedy}")


def read_ids(table: Table, sample_ids: Sequence[str] = ()) -> list[str]:
    if "id" not in table and all(sample_ids) and len(table) == len(sample_ids) == len(set(sample_ids)):
        log.info(f"{table.name}: no id column, so the pairs take the sample submission's ids, in order")
        return list(sample_ids)
    if "id" not in table:
        log.info(f"{table.name}: no id column, so the pairs are numbered from 0 (--id-column)")
        return [str(row) for row in range(len(table))]
    ids = table.parse("id")
    try:
        ids = table.ids() if len(set(ids)) < len(ids) else ids
    except InputError as repeat:
        if any(map(is_rounded_id, ids)):
            raise
        raise Question(str(repeat), _NUMBERED) from None
    _check_digits(table, ids, sample_ids)
    if all(re.fullmatch(r"\d+[.,]0+", value) for value in ids):
        log.warning(f"{table.name}: the ids are spelt like {ids[0]}, and the output will spell them so too")
    return ids


def id_columns(options: ReadOptions, id_name: str | None) -> list[Column]:
    """The column of ids to look for, unless the user wants none."""
    names = (*filter(None, [id_name]), *columns.ID.names)
    return [] if options.id_column == "none" else [replace(columns.ID, names=names, required=bool(options.id_column))]


def overlooked_ids(table: Table, sample_ids: Sequence[str]) -> str | None:
    """Numbering the pairs would give a wrong submission, if a column of an unusual name holds their ids."""
    titles = []
    for title, cells in table.spare_columns():
        is_counting = is_index_title(title) and cells == list(map(str, range(len(cells))))
        may_be_ids = title and not is_counting and not _ABOUT_ONE_SIDE.search(header_key(title))
        if may_be_ids and len(set(cells)) == len(cells) and not any(map(_NO_ID.search, cells)):
            titles.append(title)
    # Without a header, titles are positions. Two such columns, or one in the middle, are the ids of sentences.
    if all(map(str.isdecimal, titles)):
        titles = [title for title in titles if len(titles) == 1 and int(title) in (1, len(table.header))]
    if not (titles := [title for title in titles if "." not in title or is_id_title(title)]):  # Nor is a nested field.
        return None
    listed = [title for title in titles if sample_ids and set(sample_ids) <= set(table.titled(title) or ())]
    if len(proven := listed or ([] if sample_ids else list(filter(is_id_title, titles)))) == 1:
        return proven[0]
    answers = [Answer(f"{title} holds the ids", {"id_column": title}) for title in titles[:2]]
    raise Question(f"{table.name}: {titles[0]!r} may hold the ids (--id-column)", *answers, _NUMBERED)
