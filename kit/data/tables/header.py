"""Finding the header among a table's first rows, and the wanted columns in it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from kit.core.failures import InputError
from kit.data.tables import limits
from kit.data.tables.columns import Column, header_key, is_index_title
from kit.data.tables.request import Header, Request

SEARCHED_ROWS = 50
FirstRows = Sequence[tuple[int, list[str]]]
_LETTER = re.compile(r"[^\W\d_]")
_ID_OR_NUMBER = re.compile(r"\s*((?=.*\d)[!-~]+)?\s*")
_ONE_WORD = re.compile(r"\s*\w+\s*", re.ASCII)


@cache
def _keys(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(header_key, names))


def _matches(request: Request, cells: Sequence[str]) -> dict[str, list[int]]:
    """For each role, the positions of the columns that have the likeliest of its names."""
    limits.check_count(request.name, len(cells), limits.MOST_COLUMNS, "columns")
    keyed: dict[str, list[int]] = {}
    for position, cell in enumerate(cells):
        if _LETTER.search(cell):
            keyed.setdefault(header_key(cell), []).append(position)
    matches: dict[str, list[int]] = {}
    for column in request.wanted:
        chosen, numbered = column.title or request.options.column_for(column.role), request.position_for(column.role)
        names = [header_key(chosen)] if chosen else _keys(column.names)
        positions = [position for position, cell in enumerate(cells) if cell.strip() == chosen]
        positions = positions or next((keyed[key] for key in names if key in keyed), [])
        if not positions and numbered is not None and numbered < len(cells):
            positions = [numbered]
        if not positions and not chosen and column.role == "id" and column.required and any(map(str.strip, cells)):
            positions = [at for at, cell in enumerate(cells) if is_index_title(cell) and (cell.strip() or not at)][:1]
        if positions:
            matches[column.role] = positions
    return matches


def _header(request: Request, line: int, cells: Sequence[str], matches: dict[str, list[int]]) -> Header:
    where = f"{request.name} line {line}" if line else request.name
    role_at: dict[int, str] = {}
    for column in sorted(request.wanted, key=lambda column: not column.required):
        if not (positions := matches.get(column.role)):
            continue
        if len(positions) > 1:
            raise InputError(
                f"{where}: the column {cells[positions[0]]!r} occurs {len(positions)} times, "
                f"so the {column.role} is ambiguous; remove or rename the others"
            )
        other = role_at.setdefault(positions[0], column.role)
        if other != column.role and (column.required or column.role == "id"):
            raise InputError(
                f"{where}: column {positions[0] + 1}, {cells[positions[0]]!r}, would be both the {other} and the "
                f"{column.role} column; check the column flags, which take a header's name before a position"
            )
    return Header.of(request, line, cells, {role: position for position, role in role_at.items()})


def named_header(request: Request, line: int, cells: Sequence[str]) -> Header | None:
    matches = _matches(request, cells)
    is_whole = all(column.role in matches for column in request.required)
    return _header(request, line, cells, matches) if is_whole else None


def id_and_value_header(request: Request, line: int, cells: Sequence[str]) -> Header | None:
    """For files of an id and one value, whose two columns a competition may call anything, and pandas 0."""
    roles = [column.role for column in request.required]
    titles = [cell.strip() for cell in cells]
    while titles and not titles[-1]:
        titles.pop()
    if len(roles) != 2 or roles[0] != "id" or any(map(request.options.column_for, roles)):
        return None
    known = _matches(request, titles)
    if known.get("id") == [0] and titles[1:] == ["0", "1"] and roles[1] == "probability":  # predict_proba's columns
        return Header.of(request, line, cells, {"id": 0, roles[1]: 2})
    value = 0 if known.get("id") == [1] or known.get(roles[1]) == [0] else 1
    if len(titles) != 2 or not (_LETTER.search(titles[value]) or ("id" in known and titles[value] == "0")):
        return None
    return Header.of(request, line, cells, {"id": 1 - value, roles[1]: value})


def _holds_titles(rows: Sequence[list[str]], placed: dict[int, Column]) -> bool:
    """Whether the first row is a header, in a file whose columns are all given by position."""

    def is_title(position: int, column: Column) -> bool:
        cell, *below = (row[position] for row in rows)
        is_name = header_key(cell) in _keys(column.names)
        if column.parse is str:
            return is_name or bool(_ONE_WORD.fullmatch(cell) and below and not any(map(_ONE_WORD.fullmatch, below)))
        return bool(_LETTER.search(cell)) and cell not in below and (is_name or not column.accepts(cell))

    texts = [is_title(*place) for place in placed.items() if place[1].parse is str]
    others = [is_title(*place) for place in placed.items() if place[1].parse is not str]
    return any(others) or (bool(texts) and all(texts))


def _header_for_positions(request: Request, rows: FirstRows, positions: dict[str, int]) -> Header | None:
    placed = {positions[column.role]: column for column in request.required}
    filled = [row for row in rows if all(at < len(row[1]) and row[1][at].strip() for at in placed)]
    if not filled:
        return None
    line, cells = filled[0]
    if _holds_titles([row for _, row in filled], placed):
        request.guesses.append(f"line {line} as the header")
        return named_header(request, line, cells)
    request.guesses.append("no header")
    role_at = {position: role for role, position in positions.items() if position < len(cells)}
    width = max(at + 1 for at, cell in enumerate(cells) if cell.strip() or at in role_at)
    titles = [role_at.get(at, str(at + 1)) if at < width else "" for at in range(len(cells))]
    return _header(request, 0, titles, {role: [at] for role, at in positions.items() if at < len(cells)})


def _with_texts_moved(request: Request, rows: FirstRows) -> Request:
    """Positions are given for the training file. A test file has no label, and may have ids, so its texts can move."""
    first, second = request.position_for("first"), request.position_for("second")
    if first is None or second is None or any(column.role == "label" for column in request.required):
        return request
    width = max((len(cells) for _, cells in rows), default=0)
    columns = zip(*(cells for _, cells in rows if len(cells) == width), strict=True)
    numbers = [sum(bool(_ID_OR_NUMBER.fullmatch(cell[:80])) for cell in cells) / len(cells) for cells in columns]
    texts = [at for at, share in enumerate(numbers) if share < 0.5]
    if len(texts) != 2 or {*texts} == {first, second}:
        return request
    one, other = (str(at + 1) for at in sorted(texts, reverse=first > second))
    request.guesses.append(f"the texts in columns {one} and {other}")
    return replace(request, options=replace(request.options, first_column=one, second_column=other, label_column=None))


def find_header(request: Request, rows: FirstRows) -> Header | None:
    if not request.required:  # Whatever its columns are called. Title rows fill fewer cells than the header.
        line, cells = max(rows, key=lambda row: sum(bool(cell.strip()) for cell in row[1]) > 1, default=(0, []))
        return named_header(request, line, cells) if len(cells) > 1 else None
    request = _with_texts_moved(request, rows)
    positions = {column.role: at for column in request.wanted if (at := request.position_for(column.role)) is not None}
    if all(column.role in positions for column in request.required) and (
        header := _header_for_positions(request, rows, positions)
    ):
        return header
    return next(filter(None, (named_header(request, line, cells) for line, cells in rows)), None)


def find_id_and_value(request: Request, rows: FirstRows) -> Header | None:
    filled = [(line, cells) for line, cells in rows if any(map(str.strip, cells[1:]))]
    header = id_and_value_header(request, *filled[0]) if filled else None
    if header and len(filled) > 1:
        position, column = header.found[request.required[1].role]
        return header if column.accepts("".join(filled[1][1][position : position + 1])) else None
    return header


def missing_columns(request: Request, cells: Sequence[str]) -> str:
    matches = _matches(request, cells)
    missing = [column for column in request.required if column.role not in matches]
    names = ", ".join(request.options.column_for(column.role) or column.names[0] for column in missing)
    found = ", ".join(cell[:30] for cell in cells[:10]) + (f" and {len(cells) - 10:,} more" if cells[10:] else "")
    spelling = "{}_column in read=ReadOptions" if request.in_python else "--{}-column"
    flags = " and ".join(spelling.format(column.role) for column in missing if column.has_flag)
    way = f", or name yours with {flags}" if flags else ""
    return f"no column for {names}; found {found or 'none'}. Use these names{way}"


def no_header(request: Request, candidates: Sequence[FirstRows]) -> InputError:
    """`candidates` are the first rows under each separator, the likeliest first."""
    filled = [[(line, cells) for line, cells in rows if any(map(str.strip, cells))] for rows in candidates]
    if not any(filled):
        return InputError(f"{request.name} is empty: it has no header and no rows")

    def names_found(cells: list[str]) -> int:
        return len([role for role in _matches(request, cells) if request.position_for(role) is None])

    line, cells = max((row for rows in filled for row in rows), key=lambda row: (names_found(row[1]), len(row[1]) > 1))
    way = "another sign separates the columns, give it to --separator"
    way = way if len(cells) == 1 else "the file has no header, give the columns' positions, from 1"
    fault = missing_columns(request, cells) if request.required else f"only the column {cells[0][:30]!r} was found"
    return InputError(f"{request.name} line {line}: {fault}. If {way}")
