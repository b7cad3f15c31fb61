"""From a path, its shards or a frame to a checked table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kit.core.console import log
from kit.core.failures import InputError
from kit.data.tables.arrow import read_dataset, read_parquet
from kit.data.tables.collecting import check_limits
from kit.data.tables.columns import Column, header_key
from kit.data.tables.decoding import decode
from kit.data.tables.delimited import read_delimited
from kit.data.tables.frames import read_frame
from kit.data.tables.json_tables import JSON_START, read_json_table
from kit.data.tables.limits import REMEDY
from kit.data.tables.request import Request
from kit.data.tables.shards import complete_shards
from kit.data.tables.sources import TableSource
from kit.data.tables.table import BadRow, ReadOptions, Table
from kit.data.tables.unpack import ARROW, PARQUET, ZIP, read_bytes
from kit.data.tables.workbooks import read_workbook

_BINARY_READERS = {ZIP: read_workbook, PARQUET: read_parquet, ARROW: read_dataset}
_NOT_TABLES = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file; save it as .xlsx or as CSV UTF-8",
    b"%PDF": "a PDF, not a table; export the data as CSV UTF-8",
    b"version https://git-lfs": "a Git LFS pointer, not the table; run `git lfs pull`",
    b".{257}ustar": "a tar archive; unpack it with `tar xf`, and give its files",
    b"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive; unpack it, and give its files",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)": "a web page; sign in and download the file again",
}
_FENCE_OPENS = re.compile(r"\A(\s*)```\w*")


def read_table(
    source: TableSource,
    wanted: Sequence[Column],
    options: ReadOptions | None = None,
    *,
    allow_empty: bool = False,
    quiet: bool = False,
    spare: int = 0,
    skip_bad_rows: bool = False,
) -> Table:
    """Read the wanted columns, and up to `spare` others, and say in one line what had to be guessed."""
    request = Request(str(source), wanted, options or ReadOptions(), spare, skip_bad_rows, not isinstance(source, Path))
    try:
        table = _read_shards(request, source) if isinstance(source, Path) else read_frame(request, source.data)
    except UnicodeError as error:
        raise InputError(f"{source}: a cell holds damaged text ({error}); mend it, or export it again") from None
    except MemoryError:
        raise InputError(f"{source} unpacks to more than the limit of this process's memory; {REMEDY}") from None
    if table.bad_rows > len(table):
        raise InputError(f"{table.first_fault}. Most rows are bad")
    if table.bad_rows and not skip_bad_rows:
        raise BadRow(table.first_fault)
    if not len(table) and not allow_empty:
        raise InputError(f"{source} has a header but no rows; check that it is complete")
    guesses = dict.fromkeys([*request.guesses, *_renamed_columns(request, table)])
    if guesses and not quiet:
        log.info(f"{source}: read with {'; '.join(guesses)}")
    if table.bad_rows and not quiet:
        log.warning(f"{table.bad_rows:,} bad row(s) were left out. The first is {table.first_fault.split('. ')[0]}")
    return replace(table, options=request.options)


def _renamed_columns(request: Request, table: Table) -> list[str]:
    return [
        f"{repr(title) if title else 'the unnamed index'} as the {role} column"
        + f" (--{role}-column)" * column.has_flag
        for role, (_, column) in table.found.items()
        if header_key(title := table.title(role)) not in (header_key(column.names[0]), role)
        and not request.options.column_for(role)
    ]


def _read_shards(request: Request, source: Path) -> Table:
    first, *others = complete_shards(source)
    table = replace(_read_file(replace(request, name=str(first)), first), name=request.name)
    for path in others:
        shard = _read_file(replace(request, name=str(path)), path)
        if set(shard.header) != set(table.header) or (request.spare and shard.header != table.header):
            raise InputError(f"{path} has other columns than {first}, so they are not shards of one table")
        moved = {position: shard.found[role][0] for role, (position, _) in table.found.items()}
        for position, cells in table.cells.items():
            cells += shard.cells[moved.get(position, position)]
        table.parts.append((len(table), shard.parts[0][1]))
        table.lines += shard.lines
        table.characters += shard.characters
        table.bad_rows += shard.bad_rows
        table.first_fault = table.first_fault or shard.first_fault
        check_limits(table)
    if others:
        request.guesses.insert(0, f"{len(others) + 1} shards, from {first.name} to {others[-1].name}")
    return table


def _read_file(request: Request, path: Path) -> Table:
    try:
        content = read_bytes(path)
        if read := _BINARY_READERS.get(content[:4]):
            return read(request, content)
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:  # The libraries pass on whatever their decompressors and parsers raise.
        raise InputError(f"{path} cannot be read ({error}); if it is cut off or damaged, fetch it again") from None
    for magic, what in _NOT_TABLES.items():
        if re.match(magic, content, re.DOTALL):
            raise InputError(f"{path} is {what}")
    text, encoding = decode(request.name, content, request.options.encoding)
    del content
    if encoding != "utf-8" and not request.options.encoding:
        request.guesses.append(f"encoding {encoding} (--encoding)")
    if _FENCE_OPENS.match(text):  # Copied from a chat window. The fence leaves empty lines, so line numbers hold.
        text = _FENCE_OPENS.sub(r"\1", text.rstrip().removesuffix("```"), count=1)
        request.guesses.append("a Markdown code fence removed")
    return replace((read_json_table if JSON_START.match(text) else read_delimited)(request, text), encoding=encoding)
