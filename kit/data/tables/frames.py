"""Tables from sources that know their titles: DataFrames, and what libraries read into columns."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from kit.core.failures import InputError
from kit.data.tables import limits
from kit.data.tables.collecting import Row, Values, collect, text_rows
from kit.data.tables.header import id_and_value_header, missing_columns, named_header
from kit.data.tables.request import Header, Request
from kit.data.tables.table import Table

_NAN = "drop or fill such rows. pandas also reads the texts NA and null so, unless keep_default_na=False"


def header_among(request: Request, titles: list[str], *, has_index: bool = False) -> Header | None:
    """An unnamed index comes first, with an empty title, if nothing else can give the ids."""
    needs_ids = has_index and any(column.role == "id" for column in request.required)
    for cells in [titles, ["", *titles]][: 1 + needs_ids]:
        if header := named_header(request, 0, cells) or id_and_value_header(request, 0, cells):
            return header
    return None


def read_columns(
    request: Request, titles: list[str], column: Callable[[int], Iterable[Any]], index: Iterable[Any] | None
) -> Table:
    """`column` gives the values at a position, and is asked only for those that are used."""
    if not (header := header_among(request, titles, has_index=index is not None)):
        raise InputError(f"{request.name} has {missing_columns(request, titles)}")
    shift = len(header.titles) - len(titles)
    values = zip(*(index or () if at < shift else column(at - shift) for at in header.kept), strict=True)
    if request.in_python:
        return collect(request, header, _complete_rows(header, enumerate(values)), ", iloc")
    return collect(request, header, text_rows(header, enumerate(values, 1)), " row")


def flat(record: dict[str, Any], depth: int = 3) -> dict[str, Any]:
    """An object's fields become columns such as labels.label."""
    if not depth or dict not in map(type, record.values()):
        return record
    fields = ((key, flat(value, depth - 1) if isinstance(value, dict) else None) for key, value in record.items())
    return {
        f"{key}.{name}" if inner else key: value
        for key, inner in fields
        for name, value in (inner or {key: record[key]}).items()
    }


def _flat_frame(name: str, frame: Any) -> Any:
    from pandas import DataFrame, concat

    starts = frame.iloc[:100]
    if not (nested := [at for at, (_, values) in enumerate(starts.items()) if dict in map(type, values)]):
        return frame
    parts = [frame.iloc[:, [at for at in range(frame.shape[1]) if at not in nested]]]
    for at in nested:
        records = [
            flat({str(frame.columns[at]): value}) if isinstance(value, dict) else {} for value in frame.iloc[:, at]
        ]
        size = len(records) * len(set().union(*records))
        limits.check_count(name, size, limits.MOST_JSON_VALUES, "values in nested objects")
        parts.append(DataFrame(records, frame.index, dtype=object))
    return concat(parts, axis=1)


def read_frame(request: Request, frame: Any) -> Table:
    limits.check_rows(request.name, len(frame))
    frame = _flat_frame(request.name, frame)
    if has_named_index := any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def column(position: int) -> list[Any]:
        values = frame.iloc[:, position]
        return values.astype(object).where(values.notna(), None).tolist()

    return read_columns(request, list(map(str, frame.columns)), column, None if has_named_index else iter(frame.index))


def _complete_rows(header: Header, rows: Values) -> Iterator[Row]:
    """An empty cell of a file is an empty text, but a frame's missing value is often a text that pandas lost."""
    needed = {
        header.kept.index(at): header.titles[at] or role for role, (at, one) in header.found.items() if one.required
    }
    for line, values in rows:
        if lacking := [title for at, title in needed.items() if values[at] is None]:
            yield line, f"{lacking[0]} is missing (NaN); {_NAN}"
        else:
            yield from text_rows(header, [(line, values)])
