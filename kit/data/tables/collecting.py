"""Gathering rows into a table, within the limits. Only the used columns come here."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from kit.data.tables import limits
from kit.data.tables.header import SEARCHED_ROWS, FirstRows, find_header, find_id_and_value, no_header
from kit.data.tables.request import Header, Request
from kit.data.tables.table import Table

# A line's number, and either its cells in the kept columns or what is wrong with it.
Row = tuple[int, list[str] | str]
Values = Iterable[tuple[int, Sequence[Any]]]
_FAULTS_TO_COMPARE = 100


def collect(request: Request, header: Header, rows: Iterable[Row], unit: str = " line") -> Table:
    """Repeated headers are dropped, and bad rows are counted and left out."""
    columns: list[list[str]] = [[] for _ in header.kept]
    table = Table(
        request.name, header.titles[: header.width], header.found, dict(zip(header.kept, columns, strict=True))
    )
    table.parts.append((0, request.name + unit))
    titles = [header.titles[position] for position in header.kept if header.line]
    repeats = 0
    for line, cells in rows:
        if titles and cells[0].strip() == titles[0] and [cell.strip() for cell in cells] == titles:
            repeats += 1
        elif isinstance(cells, str):
            table.bad_rows += 1
            table.first_fault = table.first_fault or f"{request.name}{unit} {line}: {cells}"
            if table.bad_rows > _FAULTS_TO_COMPARE and not request.skips_bad_rows:
                break
        else:
            table.lines.append(line)
            for column, cell in zip(columns, cells, strict=True):
                if (size := len(cell)) > limits.MOST_CELL_CHARACTERS:
                    raise limits.cell_too_long(f"{request.name}{unit} {line}")
                table.characters += size
                column.append(cell)
            if table.characters > limits.MOST_BYTES or len(table.lines) > limits.MOST_ROWS:
                check_limits(table)
    if repeats:
        request.guesses.append(f"{repeats} repeated header row(s) skipped")
    return table


def check_limits(table: Table) -> None:
    limits.check_size(table.name, table.characters, "unpacks to")
    limits.check_count(table.name, len(table), limits.MOST_ROWS, "rows")


def cell_text(value: Any) -> str:
    """A text is not copied unless it changes, since a file may repeat one text by reference."""
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        # Beyond 2**53 the digits are not the original's, and the spelling shows it.
        return f"{value:.15g}" if abs(value) > 2**53 else str(int(value) if value.is_integer() else value)
    text = "" if value is None else value.decode() if isinstance(value, bytes) else str(value)
    text.isascii() or text.encode()  # JSON can hold half a surrogate pair, which no file could be written with.
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def text_rows(header: Header, rows: Values) -> Iterator[Row]:
    """Values of any type as text. Empty rows are dropped."""
    used = {position for position, column in header.found.values() if column.required or not column.title}
    for line, values in rows:
        cells: list[str] = []
        for position, value in zip(header.kept, values, strict=True):
            if isinstance(value, str | bytes) or not hasattr(value, "__len__"):
                cells.append(cell_text(value))
            elif position in used:
                yield line, f"{header.titles[position]} holds a list or an object; expected one text or number"
                break
            else:
                cells.append("")
        else:
            if any(cell and not cell.isspace() for cell in cells):
                yield line, cells


def first_text_rows(rows: Values) -> FirstRows:
    start = []
    for line, values in islice(rows, SEARCHED_ROWS):
        width = max((at + 1 for at, value in enumerate(values) if value is not None), default=0)
        start.append((line, [cell_text(value)[:200] for value in values[:width]]))
    return start


def read_grid(request: Request, rows: Callable[[int | None], Values], unit: str = " line") -> Table:
    """Rows of values with a header somewhere among the first. `rows` is told how many columns are needed."""
    start = first_text_rows(rows(None))
    if not (header := find_header(request, start) or find_id_and_value(request, start)):
        raise no_header(request, [start])
    below = (
        (line, [values[position] if position < len(values) else None for position in header.kept])
        for line, values in rows(header.kept[-1] + 1)
        if line > header.line and values
    )
    return collect(request, header, text_rows(header, below), unit)
