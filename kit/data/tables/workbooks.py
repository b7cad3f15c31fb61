"""Tables from xlsx workbooks.

Rows are streamed, since `pandas.read_excel` pads each to the last used cell: gigabytes for one note in column XFD.
"""

import io
import re
import warnings
import zipfile
from dataclasses import replace
from functools import partial
from typing import Any

from kit.core.console import some
from kit.core.failures import InputError, unknown
from kit.data.tables import limits
from kit.data.tables.collecting import Values, first_text_rows, read_grid
from kit.data.tables.header import find_header
from kit.data.tables.request import Request
from kit.data.tables.table import Table

# openpyxl holds styles and the like as trees, at about a kilobyte for each element.
_MOST_OTHER_ELEMENTS = 500_000
_LOADED_WHOLE = ("xl/styles.xml", "xl/workbook.xml", "[Content_Types].xml")
_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')


def read_workbook(request: Request, content: bytes) -> Table:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(content)) as archive, warnings.catch_warnings(action="ignore"):
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{request.name} holds a zip inside another archive; unpack it, and give the zip")
        _check_elements(request.name, archive)
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
        sheet = _choose_sheet(request, {sheet.title: sheet for sheet in book.worksheets})
        # A sheet that openpyxl streams does not tell its merged cells.
        merged = _MERGED_DOWN.findall(archive.read(sheet._worksheet_path))
        number = openpyxl.utils.column_index_from_string
        ends = {(int(top), number(column.decode()) - 1): int(end) for column, top, end in merged}
        return read_grid(request, partial(_rows, request.name, sheet, ends))


def _check_elements(name: str, archive: zipfile.ZipFile) -> None:
    """Counting tags is hundreds of times faster than parsing them."""
    limits.check_size(name, sum(entry.file_size for entry in archive.infolist()), "unpacks to")
    values = others = 0
    for part in (part for part in archive.namelist() if part.endswith(".xml")):
        rows = 0
        with archive.open(part) as stream:
            while chunk := stream.read(1 << 20):
                rows += chunk.count(b"<row")
                if part in _LOADED_WHOLE:
                    others += chunk.count(b"<")
                elif "worksheets/" in part or "sharedStrings" in part:
                    values += sum(map(chunk.count, (b"<c", b"<si", b"<r>", b"<mergeCell")))
                limits.check_rows(name, rows)
                limits.check_count(name, values, limits.MOST_WORKBOOK_VALUES, "cells and texts")
                limits.check_count(name, others, _MOST_OTHER_ELEMENTS, "style elements")


def _rows(name: str, sheet: Any, merged_until: dict[tuple[int, int], int], width: int | None) -> Values:
    """A merged cell's value stands in each of its rows."""
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs write a wrong size, which would cut rows off.
    above: dict[int, tuple[int, Any]] = {}
    for line, cells in enumerate(sheet.iter_rows(max_col=width, values_only=True), 1):
        limits.check_rows(name, line)
        values = list(cells)
        for at, value in enumerate(cells if any(cell is not None for cell in cells) else ()):
            if value is None and at in above and line <= above[at][0]:
                values[at] = above[at][1]
            elif value is not None:
                # Excel writes a carriage return in a cell as _x000D_.
                values[at] = unescape(value) if isinstance(value, str) else value
                above[at] = merged_until.get((line, at), 0), values[at]
        yield line, values


def _choose_sheet(request: Request, sheets: dict[str, Any]) -> Any:
    if len(sheets) == 1:  # --sheet may be meant for another file.
        return next(iter(sheets.values()))
    if chosen := request.options.sheet:
        if chosen not in sheets:
            raise unknown(f"sheet of {request.name}:", chosen, sheets)
        return sheets[chosen]
    unheard, roles = replace(request, guesses=[]), [column.role for column in request.required]
    starts = {title: first_text_rows(_rows(request.name, sheet, {}, None)) for title, sheet in sheets.items()}
    fitting = [title for title, start in starts.items() if find_header(unheard, start)]
    part = "train" if "label" in roles else "test"  # One workbook may hold both, and one flag cannot name two sheets.
    if len(fitting := [title for title in fitting if title.lower() == part and "first" in roles] or fitting) > 1:
        raise InputError(f"{request.name}: the sheets {some(fitting)} all have these columns; choose one with --sheet")
    title = next(iter(fitting or sheets))
    request.guesses.append(f"sheet {title!r} (--sheet)")
    return sheets[title]
