"""The competition's files of pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from kit.core.console import log, some
from kit.core.failures import InputError
from kit.core.questions import Answer, Question
from kit.data.pairs import Pairs
from kit.data.reading.further_columns import FurtherColumns
from kit.data.reading.labels import SKIP, Encoding, LabelColumn, LabelHints, infer_encoding, is_number
from kit.data.reading.lookups import NO_LOOKUPS, Lookups
from kit.data.reading.pair_ids import id_columns, overlooked_ids, read_ids
from kit.data.reading.sides import read_sides
from kit.data.tables import Column, ReadOptions, Table, TableSource, columns
from kit.data.tables.columns import header_key
from kit.data.tables.table import BadRow
from kit.data.text.garbled import refuse_empty_questions, sound_questions

_COLUMNS_SEARCHED_FOR_IDS = 12
_LEAVE_OUT = Answer("such rows are to be left out", SKIP)
_MORE_LABEL_NAMES = ("score", "similarity", "similarity_score", "relatedness_score", "relevance", "grade", "rating")
_NO_COLUMNS, _NO_HINTS = FurtherColumns(), LabelHints()


@dataclass(frozen=True, kw_only=True)
class TrainingFile:
    pairs: Pairs
    encoding: Encoding
    own_ids: list[str] | None  # None unless the file gives each pair an id of its own
    header: Sequence[str] = ()
    text_titles: Sequence[str] = ()
    label_titles: Sequence[str] = ()
    skipped: int = 0  # rows that --skip-bad-rows left out
    unlabelled: int = 0


@dataclass(frozen=True)
class TestFile:
    """`id_title` is empty when the file has no id column."""

    ids: list[str]
    pairs: Pairs
    id_title: str
    header: Sequence[str] = ()
    keys: Sequence[tuple[str, ...]] = ()  # the cells that a submission repeats


def label_columns(options: ReadOptions, sample_titles: Sequence[str] = (), *, required: bool = True) -> list[Column]:
    """The label is in the columns that the user names, or that the sample submission has, or in one of a usual name."""
    takes_words = not (options.column_for("label") or "").isdecimal()

    def looks_like_a_label(cell: str) -> str:
        """Only to tell a row from a header, or from a broken line. `kit.data.reading.labels` judges the labels."""
        is_word = takes_words and 0 < len(cell.split()) <= 3 and not any(map(str.isdigit, cell)) and '"' not in cell
        if not (is_word or columns.LABEL.accepts(cell) or abs(columns.parse_number(cell)) <= 100):
            raise ValueError(cell)
        return cell

    classes = options.class_columns or (sample_titles if len(sample_titles) > 1 and not options.label_column else ())
    texts = {header_key(name) for role in ("first", "second") for name in options.names_for(role)}
    named = () if classes else sample_titles[:1]
    # A sample's `prediction` says nothing of the training file, where such a column would be a model's.
    is_generic = any(header_key(title).startswith("pred") for title in named)
    usual = (*columns.LABEL.names, *named) if is_generic else (*named, *columns.LABEL.names)
    usual += _MORE_LABEL_NAMES if required else ()
    names = tuple(name for name in usual if header_key(name) not in texts)
    label = Column("label", names, looks_like_a_label, "a label", required=required and not classes)
    return [label, *map(columns.titled, classes)]


def label_cells(table: Table, wanted: Sequence[Column]) -> tuple[LabelColumn, list[str]] | None:
    """The labels and the titles of their columns. With one column a class, a label is the title above the 1."""
    titles = [column.title for column in wanted if column.title]
    by_class = [cells for title in titles if (cells := table.titled(title)) is not None]
    # A sample submission may also repeat the texts, and those columns are no classes.
    has_texts = "label" in table and any(cells[0].strip() and _zero_or_one(cells[0]) is None for cells in by_class)
    if not titles or len(by_class) < len(titles) or has_texts:
        title = (table.title("label") or "label") if "label" in table else ""
        return (LabelColumn(title, table["label"], table.place), [title]) if title else None
    cells = []
    for row, values in enumerate(zip(*by_class, strict=True)):
        chosen = [at for at, value in enumerate(values) if value.strip() and _zero_or_one(value) != 0]
        if len(chosen) > 1 or (chosen and _zero_or_one(values[chosen[0]]) != 1):
            raise table.error(row, f"{', '.join(titles)} are {some(values)}; expected 1 in one and 0 in the others")
        cells.append(titles[chosen[0]] if chosen else "")
    return LabelColumn("the label", cells, table.place), titles


def _refuse_several_targets(table: Table, wanted: Sequence[Column]) -> None:
    """Columns for the classes hold one 1 in each row. Other numbers are targets of their own."""
    found = {column.title: table.titled(column.title) or [] for column in wanted if column.title}
    if not found or not all(cells and is_number(cells[0]) for cells in found.values()):
        return
    rows = [list(map(_zero_or_one, row)) for row in islice(zip(*found.values(), strict=True), 200)]
    if sum(None in row or row.count(1) > 1 for row in rows) > len(rows) / 20:
        raise Question(
            f"{table.name}: {some(found)} are several targets, which are not supported together. Each needs a "
            "--workspace of its own, and its submission is one column of yours",
            *(
                Answer(f"this workspace is for {title}", {"label_column": title, "sample_submission": "none"})
                for title in found
            ),
        )


def _zero_or_one(cell: str) -> int | None:
    return columns.parse_label(cell) if columns.LABEL.accepts(cell) else None


def read_training_file(
    source: TableSource,
    options: ReadOptions,
    hints: LabelHints = _NO_HINTS,
    further: FurtherColumns = _NO_COLUMNS,
    lookups: Lookups = NO_LOOKUPS,
) -> TrainingFile:
    labels, skips = label_columns(options, hints.sample_titles), bool(options.skip_bad_rows)
    own_id = replace(columns.ID, required=False, flagged=False)  # The id flag is about the test file.
    wanted = (own_id, *labels, *further.wanted)
    try:
        table = read_sides(source, wanted, replace(options, id_column=None), lookups, skip_bad_rows=skips)
    except BadRow as error:
        raise Question(str(error), _LEAVE_OUT) from None
    _refuse_several_targets(table, labels)
    if not (found := label_cells(table, labels)) or (options.class_columns and len(found[1]) == 1):
        raise InputError(
            f"{source} has no column for label, nor all of {some(column.title for column in labels[1:])}; "
            f"found {some(table.header, 10)}. Name the label's column or columns with --label-column"
        )
    column, label_titles = found
    pairs = Pairs(*sound_questions(table), columns=further.values(table))
    refuse_empty_questions(table)
    encoding, keys = infer_encoding(column, pairs, hints, options), column.keys()
    rows = [row for row, key in enumerate(keys) if key in encoding.codes]
    if bad := [row for row, key in enumerate(keys) if key not in encoding.codes and key not in encoding.unlabelled]:
        fault = column.fault(bad[0], encoding.expected)
        if len(bad) > len(rows):
            raise InputError(f"{fault}. Most rows are bad; check that {column.title} is the label's column")
        if not skips:
            raise Question(f"{fault} ({len(bad):,} such row(s) in all)", _LEAVE_OUT)
        log.warning(f"{table.bad_rows + len(bad):,} bad row(s) in all were left out. The first bad label: {fault}")
    codes: np.ndarray = np.array([encoding.codes[keys[row]] for row in rows], dtype=encoding.target.label_type)
    ids = [table["id"][row].strip() for row in rows] if "id" in table else []
    return TrainingFile(
        pairs=replace(pairs.take(rows), labels=codes),
        encoding=replace(encoding, reason="each label has a column of its own") if label_titles[1:] else encoding,
        own_ids=ids if all(ids) and len(set(ids)) == len(rows) else None,
        header=table.header,
        text_titles=(table.title("first"), table.title("second")),
        label_titles=label_titles,
        skipped=table.bad_rows + len(bad),
        unlabelled=len(keys) - len(rows) - len(bad),
    )


def read_test_file(
    source: TableSource,
    options: ReadOptions,
    id_name: str | None = None,
    sample_ids: Sequence[str] = (),
    further: FurtherColumns = _NO_COLUMNS,
    lookups: Lookups = NO_LOOKUPS,
) -> TestFile:
    """`id_name` is what the sample submission calls the id column."""
    wanted = (*id_columns(options, id_name), *further.wanted)
    table = read_sides(source, wanted, options, lookups)
    if "id" not in table and not options.id_column and len(table) > 2 and len(table.header) > 2:
        whole = read_sides(source, wanted, options, lookups, quiet=True, spare=_COLUMNS_SEARCHED_FOR_IDS)
        if title := overlooked_ids(whole, sample_ids):
            return read_test_file(source, replace(options, id_column=title), id_name, sample_ids, further, lookups)
    pairs = Pairs(*sound_questions(table), columns=further.values(table))
    id_title = (table.title("id") or "id") if "id" in table else ""
    return TestFile(read_ids(table, sample_ids), pairs, id_title, table.header)
