"""`train --extra`: reading labelled pairs from tables like the training file, or from an edited `errors` file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kit.core.console import log
from kit.core.failures import InputError
from kit.core.files import unguarded
from kit.data.more_pairs import in_any_order
from kit.data.pair_files import read_labelled_file
from kit.data.pairs import Pairs, rows_of
from kit.data.tables import ReadOptions, TableSource, columns, read_table
from kit.members.extra_labels import opposition
from kit.models.registry import BASELINE
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.submissions import label_key


def read_extra(workspace: Workspace, prepared: Prepared, sources: Sequence[TableSource], read: ReadOptions) -> Pairs:
    known, tables = set(prepared.train.questions()), []
    for source in sources:
        pairs = _read(source, read, prepared)
        # `errors` puts an apostrophe before a question that starts like a formula.
        pairs = pairs.map_text(lambda text: unguarded(text) if text not in known and unguarded(text) in known else text)
        if correlation := opposition(workspace, prepared, pairs):
            raise InputError(
                f"the labels in {source} run against the training labels: they correlate at {correlation:.2f} with "
                f"what {BASELINE} learns from those. They seem inverted, or numbered in another order; "
                "spell them as the training file does"
            )
        # Feature and group columns are no part of a recipe.
        context = {name: values for name, values in pairs.columns.items() if name in prepared.task.context}
        tables.append(replace(pairs, columns=context))
    pairs = sum(tables[1:], tables[0])
    labels = defaultdict(set)
    for row in rows_of(pairs):
        labels[in_any_order(*row)].add(row[2])
    if both := sum(len(given) > 1 for given in labels.values()):
        log.warning(f"{both:,} extra pair(s) come with both labels; the last row of each counts")
    return pairs


def _read(source: TableSource, read: ReadOptions, prepared: Prepared) -> Pairs:
    """The training file's column flags are tried first. A table with the usual headers needs none."""
    earlier = prepared.read_options
    alike = replace(
        read,
        first_column=read.first_column or earlier.first_column,
        second_column=read.second_column or earlier.second_column,
        label_column=read.label_column or earlier.label_column,
    )
    try:
        return _read_as(source, alike, prepared)
    except InputError as first_fault:
        if alike == read:
            raise
        try:
            return _read_as(source, read, prepared)
        except InputError as fault:
            raise InputError(f"{fault}. Nor can it be read as the training file was: {first_fault}") from None


def _read_as(source: TableSource, read: ReadOptions, prepared: Prepared) -> Pairs:
    positive = read.positive_label or prepared.read_options.positive_label
    if positive is None:
        return read_labelled_file(source, read).pairs
    labels = _spelt_labels(source, read, positive, prepared)
    return replace(read_labelled_file(source, replace(read, positive_label=positive)).pairs, labels=labels)


def _spelt_labels(source: TableSource, read: ReadOptions, positive: str, prepared: Prepared) -> np.ndarray:
    """Extra pairs may lack a label, so a mistyped one, or the submission's 1, could pass for the negative one."""
    submitted_no, submitted_yes = map(label_key, prepared.layout.labels)
    yes = label_key(positive)
    is_known = yes == submitted_yes

    def parse(cell: str) -> int:
        key = label_key(columns.parse_id(cell))
        is_no = key in (submitted_no, f"not {yes}") if is_known else read.positive_label or key != submitted_yes
        if key != yes and not is_no:
            raise ValueError(cell)
        return int(key == yes)

    other = prepared.layout.labels[0] if is_known else "the other label"
    expected = f"{positive} or {other}, as in the training file (for other words, give --positive-label)"
    wanted = (columns.FIRST, columns.SECOND, replace(columns.LABEL, parse=parse, expected=expected))
    return np.array(read_table(source, wanted, read).parse("label"), dtype=np.int64)
