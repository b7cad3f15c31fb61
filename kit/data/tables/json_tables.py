"""Tables from JSON Lines, and from JSON in each of the shapes that pandas writes.

`pandas.read_json` must be told the shape, rounds long ids beside a null, and names no line for a fault.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from kit.core.failures import InputError
from kit.data.tables import limits
from kit.data.tables.collecting import Row, collect, read_grid, text_rows
from kit.data.tables.frames import flat, header_among, read_frame
from kit.data.tables.header import missing_columns
from kit.data.tables.request import Request
from kit.data.tables.table import Table

JSON_START = re.compile(r'\s*(\{\s*"|\[\s*([{\]]|\[\s*["\d]))')
_NEXT_RECORD = re.compile(r"\}[ \t]*\n\s*\{")  # No single document can hold this.
_LINES_FOR_TITLES = 1000
_NOT_JSON = "not valid JSON; write one object per line"
# Numbers keep their spelling, since they may be ids.
_parse = json.JSONDecoder(parse_int=str, parse_float=str).decode


def read_json_table(request: Request, text: str) -> Table:
    if _NEXT_RECORD.search(text):
        return _read_lines(request, text.split("\n"))
    try:
        document = _parse(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{request.name} line {getattr(error, 'lineno', 1)}: {_NOT_JSON}") from None
    if isinstance(document, dict):
        tables = [value for value in document.values() if isinstance(value, list) and _all_are(dict, value)]
        document = tables[0] if len(tables) == 1 else document
    if isinstance(document, list) and _all_are(list, document):
        return read_grid(request, lambda width: enumerate(document, 1), " row")
    try:
        frame = _frame(request, document)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{request.name}: its JSON is not a table ({error}); write one object per line") from None
    return read_frame(request, frame)


def _all_are(kind: type, values: Iterable[Any]) -> bool:
    return set(map(type, values)) == {kind}


def _keys(records: Iterable[Any]) -> list[str]:
    return list(dict.fromkeys(key for record in records if isinstance(record, dict) for key in record))


def _frame(request: Request, document: Any) -> Any:
    from pandas import DataFrame

    is_split = isinstance(document, dict) and {"columns", "data"} <= document.keys()
    parts = document["data"] if is_split else document if isinstance(document, list) else document.values()
    inner = _keys(parts)
    # A frame pads short rows, so a small document can make a huge one.
    longest = max([len(inner), *(len(part) for part in parts if isinstance(part, list))])
    limits.check_count(request.name, len(parts) * longest, limits.MOST_JSON_VALUES, "values in one JSON document")
    if is_split:
        return DataFrame(parts, document.get("index"), document["columns"], dtype=object)
    if isinstance(document, list):
        return DataFrame(document, dtype=object)
    keys_are_titles = len(document) <= limits.MOST_COLUMNS and header_among(request, list(document), has_index=True)
    if not (_all_are(dict, parts) or _all_are(list, parts)):  # One record, or a Series.
        return DataFrame([document] if keys_are_titles else {"0": document}, dtype=object)
    by_rows = not keys_are_titles and (len(document) > len(inner) > 0 or header_among(request, inner, has_index=True))
    return DataFrame.from_dict(document, "index" if by_rows else "columns", dtype=object)


def _record_on(line: str) -> dict[str, Any] | None:
    try:
        record = _parse(line)
    except (ValueError, RecursionError):
        return None
    return flat(record) if isinstance(record, dict) else None


def _read_lines(request: Request, lines: list[str]) -> Table:
    if not (titles := _keys(map(_record_on, islice(filter(str.strip, lines), _LINES_FOR_TITLES)))):
        raise InputError(f"{request.name} line 1: {_NOT_JSON}")
    if not (header := header_among(request, titles)):
        raise InputError(f"{request.name} has {missing_columns(request, titles)}")

    def rows() -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            if (record := _record_on(line)) is not None:
                yield from text_rows(header, [(number, [record.get(titles[at]) for at in header.kept])])
            elif line.strip():
                yield number, _NOT_JSON

    return collect(request, header, rows())
