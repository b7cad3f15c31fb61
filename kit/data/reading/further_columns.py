"""Columns beside the two texts and the label, and finding the texts among columns of unusual names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kit.core.console import some
from kit.core.failures import InputError
from kit.data.reading.labels import is_blank
from kit.data.tables import Column, ReadOptions, Table, TableSource, columns, read_table
from kit.data.tables.columns import header_key

CONTEXT_TITLES = ("context", "prompt")
_SEARCHED_COLUMNS, _SEARCHED_ROWS = 30, 200
_ID_TITLE = re.compile(r"(^|[\W_])(?i:id|idx|index)\d*$|[a-z]I[dD]$|^[qp]id\d*$")


@dataclass(frozen=True)
class FurtherColumns:
    """The titles to read as text and as numbers. A file may lack any of them, and `require` says which it may not."""

    texts: Sequence[str] = ()
    numbers: Sequence[str] = ()

    @property
    def wanted(self) -> list[Column]:
        return [columns.titled(title) for title in dict.fromkeys([*self.texts, *self.numbers])]

    def values(self, table: Table) -> dict[str, np.ndarray]:
        found = {title: cells for title in (*self.texts, *self.numbers) if (cells := table.titled(title)) is not None}
        return {
            title: _numbers(table, title, cells) if title in self.numbers else np.array(cells, dtype=object)
            for title, cells in found.items()
        }


def _numbers(table: Table, title: str, cells: list[str]) -> np.ndarray:
    numbers = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        try:
            numbers[row] = columns.parse_number(cell)
        except ValueError:
            if cell.strip().casefold() in ("true", "false"):
                numbers[row] = columns.parse_label(cell)
            elif not is_blank(cell):
                raise table.error(row, f'the feature {title} is "{cell[:80]}"; expected a number or nothing') from None
    return numbers


def require(source: object, found: Sequence[str], role: str, titles: Sequence[str]) -> None:
    if missing := [title for title in titles if title not in found]:
        raise InputError(
            f"{source} has no column {some(missing)}. A {role} column must be in the training file and in every "
            f"file to predict; add it there, or name another with `prepare --{role}-column`"
        )


def _are_twins(one: str, other: str) -> bool:
    """Such as response_a and response_b."""
    differing = [letters for letters in zip(one.casefold(), other.casefold(), strict=False) if len(set(letters)) > 1]
    return len(one) == len(other) and differing in ([("a", "b")], [("1", "2")])


def guess_text_columns(test: TableSource, options: ReadOptions, others: Sequence[str]) -> tuple[str, str] | None:
    """The two texts of a test file whose header has none of the usual names. `others` are titles with other roles."""
    try:
        known = (columns.FIRST.optional(), columns.SECOND.optional())
        table = read_table(test, known, options, quiet=True, spare=_SEARCHED_COLUMNS)
    except InputError:
        return None
    if "first" in table and "second" in table:
        return None
    taken, length, phrases = set(map(header_key, others)), {}, set()
    for position, title in enumerate(table.header):
        cells = table.cells.get(position, [])[:_SEARCHED_ROWS]
        is_text = sum(any(map(str.isalpha, cell)) for cell in cells) > len(cells) / 2
        if is_text and title and not _ID_TITLE.search(title) and header_key(title) not in taken:
            length[title] = sum(map(len, cells))
            phrases |= {title for cell in cells if " " in cell.strip()}
    if twins := [titles for titles in combinations(length, 2) if _are_twins(*titles)]:
        return max(twins, key=lambda titles: length[titles[0]])
    texts = [title for title in length if len(length) == 2 or header_key(title) not in CONTEXT_TITLES]
    if len(texts) > 2:  # A column of single words, such as a language or a code, only describes the pair.
        texts = [title for title in texts if title in phrases]
    # A header is a few short words. Otherwise the first row is a pair, and the file has no header.
    is_header = all(len(title) <= 30 and len(title.split()) <= 2 for title in texts)
    return (texts[0], texts[1]) if len(texts) == 2 and is_header else None
