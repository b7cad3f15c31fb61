"""Texts that live in tables of their own, such as a catalogue, and that the pairs name by a key."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from kit.core.console import some
from kit.core.failures import InputError
from kit.data.reading.survey import Survey
from kit.data.tables import Column, ReadOptions, Table, TableSource, as_table, as_tables, columns, read_table
from kit.data.tables.columns import header_key, is_id_title, is_index_title

_MOST_COLUMNS = 200
# What tells the two sides' columns apart, as in id_1 or left_name. The groups match the first side's marks.
SIDE_MARK = re.compile(r"(?<![a-z])(?:(a|left|l(?=table|_))|b|right|r(?=table|_))(?:(?![a-z])|(?=table))|(1)|2")


class Lookup(NamedTuple):
    """`key` is a column of the pair files."""

    key: str
    source: TableSource

    @property
    def stem(self) -> str:
        return self.source.name.partition(".")[0] if isinstance(self.source, Path) else self.key

    def __str__(self) -> str:
        return f"{self.key}={self.source}"


def as_lookups(given: Any) -> list[Lookup]:
    """From a mapping of keys to tables, or from words such as KEY=FILE. A FILE alone goes with the KEY before it."""
    if isinstance(given, Mapping):
        return [Lookup(str(key), table) for key, tables in given.items() for table in as_tables(tables, str(key))]
    found: list[Lookup] = []
    for word in [given] if isinstance(given, str | os.PathLike) or hasattr(given, "shape") else given:
        key, _, file = str(word).partition("=") if isinstance(word, str | os.PathLike) else ("", "", "")
        if not key or not (file or found):
            raise InputError("--lookup takes KEY=FILE, where KEY is a column of the pairs; in Python, {KEY: table}")
        found.append(Lookup(key, as_table(file, key)) if file else Lookup(found[-1].key, as_table(key, key)))
    return found


def plain_key(cell: str) -> str:
    """A column that passed through floats spells 12 as 12.0."""
    key = cell.strip()
    return re.sub(r"^(\d+)\.0+$", r"\1", key) if key.endswith("0") and "." in key else key


def key_titles(key: str) -> tuple[str, ...]:
    """What a table may call its keys, the likeliest first. Both itemID_1 and itemID_2 name its itemID."""
    return tuple(dict.fromkeys(filter(header_key, (key, SIDE_MARK.sub("", key.casefold()), "id"))))


def _read(lookup: Lookup, options: ReadOptions) -> Table:
    """In a table without a header, the keys come first."""
    wanted = [Column("id", key_titles(lookup.key), flagged=False)]
    try:
        return read_table(lookup.source, wanted, options, spare=_MOST_COLUMNS)
    except InputError:
        if Survey.of(lookup.source, options).has_header:
            raise
    return read_table(lookup.source, wanted, replace(options, id_column="1"), spare=_MOST_COLUMNS)


@dataclass
class Catalogue:
    """The rows of one key's files that have the same columns."""

    key: str
    cells: dict[str, list[str]]
    files: list[Lookup] = field(default_factory=list)
    row_of: dict[str, int] = field(default_factory=dict)

    @property
    def text_titles(self) -> list[str]:
        labels = set(map(header_key, columns.LABEL.names))
        return [title for title in self.cells if not is_id_title(title) and header_key(title) not in labels]


class Part(NamedTuple):
    """A piece of a text: a column of the pairs, or else the column `title` of the row which that one names."""

    column: str
    catalogue: Catalogue | None = None
    title: str = ""


@dataclass(frozen=True)
class Lookups:
    """Each table is read once, however many files of pairs use it."""

    given: Sequence[Lookup] = ()
    encoding: str | None = None

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(lookup.key for lookup in self.given))

    @cached_property
    def _catalogues(self) -> list[Catalogue]:
        found: dict[tuple[str, frozenset[str]], Catalogue] = {}
        for lookup in dict.fromkeys(self.given):
            table = _read(lookup, ReadOptions(encoding=self.encoding))
            cells = {title: cells for title, cells in table.spare_columns() if not is_index_title(title)}
            empty = Catalogue(lookup.key, {title: [] for title in cells})
            catalogue, own = found.setdefault((lookup.key, frozenset(cells)), empty), dict[str, int]()
            for row, value in enumerate(map(plain_key, table["id"])):
                if own.setdefault(value, row) != row:
                    fault = f"the key {value!r} is also on {table.place(own[value])}"
                    raise table.error(row, f"{fault}; a table for --lookup needs one row for each key")
                if (known := catalogue.row_of.get(value)) is None:
                    catalogue.row_of[value] = len(catalogue.row_of)
                    for title, column in cells.items():
                        catalogue.cells[title].append(column[row])
                elif any(catalogue.cells[title][known] != column[row] for title, column in cells.items()):
                    others = " or ".join(str(file.source) for file in catalogue.files)
                    raise table.error(row, f"the key {value!r} stands for another text in {others}")
            catalogue.files.append(lookup)
        return list(found.values())

    def parts(self, name: str) -> list[Part]:
        """What a name among a text's columns stands for: KEY, STEM.COLUMN, KEY.COLUMN, or a column of the pairs."""
        own = [catalogue for catalogue in self._catalogues if header_key(catalogue.key) == header_key(name)]
        if parts := [Part(one.key, one, title) for one in own for title in one.text_titles]:
            return parts
        if own:
            raise InputError(f"{own[0].files[0].source} has no column of text; found {some(own[0].cells, 10)}")
        offered: dict[str, list[Part]] = {}
        for one in self._catalogues:
            for prefix in dict.fromkeys([one.key, *(file.stem for file in one.files)]):
                for title in one.cells if name.startswith(f"{prefix}.") else ():
                    offered.setdefault(f"{prefix}.{title}", []).append(Part(one.key, one, title))
        if offered and name not in offered:
            raise InputError(f"--lookup has no column {name!r}; found {some(offered, 10)}")
        if len(keys := list(dict.fromkeys(part.column for part in offered.get(name, ())))) > 1:
            ways = " or ".join(repr(f"{key}.{offered[name][0].title}") for key in keys)
            raise InputError(f"several keys of --lookup have {name!r}; name it as {ways}")
        return offered[name][:1] if offered else [Part(name)]

    def spelt_out(self, names: Sequence[str]) -> list[str]:
        """Names that build the same text from other files, with their columns in any order."""

        def spelt(part: Part) -> str:
            if not part.catalogue:
                return part.column
            by_key = f"{part.column}.{part.title}"
            is_plain = self.parts(by_key)[0].catalogue is part.catalogue
            return by_key if is_plain else f"{part.catalogue.files[0].stem}.{part.title}"

        return [spelt(part) for name in names for part in self.parts(name)]


NO_LOOKUPS = Lookups()
