"""Reading a table of pairs whose two texts may each be joined from several columns and looked-up tables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from typing import Any

from kit.core.console import log
from kit.core.failures import InputError
from kit.data.reading.lookups import Lookups, Part, plain_key
from kit.data.tables import Column, ReadOptions, Table, TableSource, columns, read_table
from kit.data.tables.columns import header_key

SIDES = {"first": columns.FIRST, "second": columns.SECOND}


def side_title(names: Sequence[str], keys: Sequence[str]) -> str:
    """What messages and the group column call a text."""
    return " + ".join(dict.fromkeys(next((key for key in keys if name.startswith(f"{key}.")), name) for name in names))


def with_keys_named(options: ReadOptions, lookups: Lookups) -> ReadOptions:
    """A key with a text's usual name, such as text2, is that text."""
    named: dict[str, Any] = {
        f"{role}_column": key
        for role, column in SIDES.items()
        for key in lookups.keys
        if not options.names_for(role) and header_key(key) in map(header_key, column.names)
    }
    return replace(options, **named)


def read_sides(
    source: TableSource, others: Sequence[Column], options: ReadOptions, lookups: Lookups, **reading: Any
) -> Table:
    """As `read_table`, with the two texts in the roles `first` and `second`."""
    options = with_keys_named(options, lookups)
    parts = {role: [part for name in options.names_for(role) for part in lookups.parts(name)] for role in SIDES}
    if not lookups.given and max(map(len, parts.values())) < 2:
        return read_table(source, (*SIDES.values(), *others), options, **reading)
    # A side's own role goes to one of its columns, so that a file without a header is still found by positions.
    needed = list(dict.fromkeys(part.column for side in parts.values() for part in side))
    leads = {role: side[0].column for role, side in parts.items() if side}
    roles = {
        role: column for role, column in SIDES.items() if role == "first" or len(set(leads.values())) == len(leads)
    }
    named = [name for name in needed if name not in leads.values() and not name.isdecimal()]
    wanted = (*roles.values(), *(replace(columns.titled(name), required=True) for name in named))
    wanted += tuple(column for column in others if column.title not in named)
    reading["spare"] = max([reading.get("spare", 0), *(int(name) for name in needed if name.isdecimal())])
    plain = replace(options, first_column=leads.get("first"), second_column=leads.get("second"))
    table = read_table(source, wanted, plain, **reading)
    if unused := set(lookups.keys) - {part.column for side in parts.values() for part in side if part.catalogue}:
        raise InputError(f"no text uses --lookup {min(unused)}; name it in --first-column or --second-column")
    cells = {name: table[role] for role, name in leads.items() if role in table}
    cells |= {name: _cells(table, name) for name in needed if name not in cells}
    _check_keys(table, [part for side in parts.values() for part in side], cells, reading.get("skip_bad_rows", False))
    for role, side in parts.items():
        if side:
            title = side_title([part.column for part in side], ())
            table.add(SIDES[role], title, _joined(side, cells))
    return table


def _cells(table: Table, name: str) -> list[str]:
    if (cells := table.titled(name) or (table.cells.get(int(name) - 1) if name.isdecimal() else None)) is None:
        raise InputError(f"{table.name} has no column {name}")
    return cells


def _check_keys(table: Table, parts: Sequence[Part], cells: dict[str, list[str]], skips: bool) -> None:
    for name, catalogue in {id(part.catalogue): part[:2] for part in parts}.values():
        if catalogue is None or all(found := [plain_key(cell) in catalogue.row_of for cell in cells[name]]):
            continue
        row, count = found.index(False), found.count(False)
        files = " or ".join(str(file.source) for file in catalogue.files)
        fault = f"{table.place(row)}: {name} is {cells[name][row]!r}, which {files} lacks ({count:,} row(s) in all)"
        if not skips or count > len(table) / 2:
            raise InputError(f"{fault}. Give --lookup every table of this key, or mend the row")
        log.warning(f"{fault}. Such rows were left out")
        table.bad_rows += count
        table.parts = [(sum(found[:start]), unit) for start, unit in table.parts]
        table.lines = list(compress(table.lines, found))
        for values in table.cells.values():
            values[:] = compress(values, found)


def _joined(side: Sequence[Part], cells: dict[str, list[str]]) -> list[str]:
    """Pairs with the same keys share one string, so memory grows with the tables."""

    @cache
    def text(*values: str) -> str:
        pieces = (
            part.catalogue.cells[part.title][part.catalogue.row_of[plain_key(value)]] if part.catalogue else value
            for part, value in zip(side, values, strict=True)
        )
        return " ".join(filter(None, map(str.strip, pieces)))

    return list(map(text, *(cells[part.column] for part in side)))
