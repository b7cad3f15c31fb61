"""A table that has been read, and the options that override the reader's guesses."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

from kit.core.console import log, some
from kit.core.failures import InputError
from kit.data.tables.columns import Column, header_key, is_index_title, is_rounded_id


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table. Whatever is left as None is worked out from the file."""

    encoding: str | None = None
    separator: str | None = None
    quoting: str | None = None
    sheet: str | None = None
    first_column: str | Sequence[str] | None = None  # several are joined into one text
    second_column: str | Sequence[str] | None = None
    label_column: str | Sequence[str] | None = None  # several, if there is one column for each class
    id_column: str | None = None  # "none" numbers the rows
    probability_column: str | None = None
    positive_label: str | None = None
    unlabelled: str | Sequence[str] | None = None  # what stands for no label, or "none"
    skip_bad_rows: bool | None = None

    def __post_init__(self) -> None:
        # In Python it is natural to give a position or a label as a number.
        for name in (option.name for option in fields(self) if option.name != "skip_bad_rows"):
            value = getattr(self, name)
            if isinstance(value, list | tuple):
                titles = tuple(map(str, value))
                object.__setattr__(self, name, titles if len(titles) > 1 else min(titles, default=None))
            elif value is not None:
                object.__setattr__(self, name, str(value))

    @property
    def class_columns(self) -> tuple[str, ...]:
        return self.label_column if isinstance(self.label_column, tuple) else ()

    def column_for(self, role: str) -> str | None:
        chosen = getattr(self, f"{role}_column", None)
        return chosen if isinstance(chosen, str) else None

    def names_for(self, role: str) -> tuple[str, ...]:
        return listed(getattr(self, f"{role}_column"))

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def for_any_table(self) -> "ReadOptions":
        """Without what is about the columns."""
        return ReadOptions(encoding=self.encoding, separator=self.separator, quoting=self.quoting, sheet=self.sheet)


def listed(value: str | Sequence[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


class BadRow(InputError):
    """A fault of one row, without which the table might be sound."""


@dataclass
class Table:
    """The used columns as text, by their position in `header`. `found` maps a role to its column."""

    name: str
    header: list[str]
    found: dict[str, tuple[int, Column]]
    cells: dict[int, list[str]]
    separator: str = ","
    encoding: str = "utf-8"
    options: ReadOptions = field(default_factory=ReadOptions)
    lines: list[int] = field(default_factory=list)  # each row's line in its file
    parts: list[tuple[int, str]] = field(default_factory=list)  # each file's first row, and how a line of it is named
    characters: int = 0
    bad_rows: int = 0  # rows that were left out
    first_fault: str = ""
    made: dict[int, str] = field(default_factory=dict)  # the titles of columns that the file itself lacks

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, role: str) -> bool:
        return role in self.found

    def __getitem__(self, role: str) -> list[str]:
        return self.cells[self.found[role][0]]

    def title(self, role: str) -> str:
        position = self.found[role][0]
        return self.made.get(position) or (self.header[position] if position < len(self.header) else "")

    def add(self, column: Column, title: str, cells: list[str]) -> None:
        """A column that was made from others takes over the role."""
        if column.role in self.found:
            self.found[f"part of the {column.role}"] = self.found[column.role]
        position = max(len(self.header), *self.cells) + 1
        self.found[column.role], self.cells[position], self.made[position] = (position, column), cells, title

    def titled(self, title: str) -> list[str] | None:
        """The cells of the column with this header, in whatever role it was read."""
        kept = [at for at in self.cells if at < len(self.header)]
        exact = [at for at in kept if self.header[at] == title]
        alike = [at for at in kept if header_key(self.header[at]) == header_key(title) != ""]
        return next((self.cells[at] for at in exact + alike), None)

    def spare_columns(self) -> list[tuple[str, list[str]]]:
        """The titles and cells of the columns that were kept though they have no role."""
        used = {position for position, _ in self.found.values()}
        titles = dict(enumerate(self.header))
        spare = [(titles.get(position, ""), cells) for position, cells in self.cells.items() if position not in used]
        return [(title, cells) for title, cells in spare if title or any(map(str.strip, cells))]

    def place(self, row: int) -> str:
        return f"{self.parts[bisect_right(self.parts, row, key=lambda part: part[0]) - 1][1]} {self.lines[row]}"

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.place(row)}: {message}")

    def parse(self, role: str) -> list[Any]:
        parse, expected = self.found[role][1].parse, self.found[role][1].expected
        parse = cache(parse) if role == "label" else parse
        values: list[Any] = []
        for cell in self[role]:
            try:
                values.append(parse(cell))
            except ValueError:
                shown = f'"{cell[:80]}"' if cell.strip() else 'empty ("")'
                raise self.error(len(values), f"{self.title(role) or role} is {shown}; expected {expected}") from None
        return values

    def ids(self) -> list[str]:
        ids = self.parse("id")
        first_row: dict[str, int] = {}
        for row, value in enumerate(ids):
            if (earlier := first_row.setdefault(value, row)) != row:
                other = self.place(earlier).removeprefix(f"{self.name} ").removeprefix(f"{self.name}, ")
                remedy = ROUNDED if is_rounded_id(value) else "ids must be unique"
                raise self.error(row, f"the id {value!r} is also on {other}; {remedy}")
        return ids

    def order_of(self, expected: Sequence[str], described: str, *, may_be_ambiguous: bool = False) -> list[int]:
        """For each expected id, its row. Missing, extra and repeated ids are refused.

        So is an index that could be row numbers or ids, unless the caller settles what `may_be_ambiguous`.
        """
        ids, wanted = self.ids(), set(expected)
        if is_index_title(self.title("id")) and ids == list(map(str, range(len(expected)))) != list(expected):
            if wanted != set(ids):
                log.warning(f"{self.name}: its unnamed index counts from 0, so its rows are taken in the pairs' order")
                return list(range(len(ids)))
            if not may_be_ambiguous:
                raise InputError(
                    f"{self.name}: its unnamed index could hold row numbers or the ids of the {described}, which are "
                    "in another order. Give the file a column called id, with each row's id"
                )
        # A column that passed through floats spells 12 as 12.0.
        spelt = ids if set(ids) == wanted else [re.sub(r"^(\d+)[.,]0+$", r"\1", value) for value in ids]
        row_of = {value: row for row, value in enumerate(spelt)}
        if row_of.keys() != wanted or len(row_of) != len(ids):
            given = set(ids)
            missing = [value for value in expected if value not in given and value not in row_of]
            extra = [value for value, whole in zip(ids, spelt, strict=True) if wanted.isdisjoint((value, whole))]
            faults = [
                f"{kind}: {some(values)}" for kind, values in (("missing", missing), ("unknown", extra)) if values
            ]
            remedy = ROUNDED if any(map(is_rounded_id, extra)) else "each id must occur once, spelt the same way"
            raise InputError(
                f"{self.name}: its ids are not those of the {len(expected):,} {described} "
                f"({'; '.join(faults) or 'some are spelt in two ways'}); {remedy}"
            )
        return [row_of[value] for value in expected]


ROUNDED = (
    "a spreadsheet or a column of floats has rounded the long ids, and their digits are lost. "
    "Use the original file, or import its ids as text"
)
