"""Tables from text with separators: which separator, and what quotes mean.

The separator is the one that gives a header. `csv.Sniffer` fails on a file with title rows, and cannot tell that a
TSV's quotes are ordinary text.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kit.core.console import in_progress, log
from kit.core.failures import InputError
from kit.data.tables import limits
from kit.data.tables.collecting import Row, collect
from kit.data.tables.header import SEARCHED_ROWS, FirstRows, find_header, find_id_and_value, no_header
from kit.data.tables.request import Header, Request
from kit.data.tables.table import ReadOptions, Table

# Where two fit equally well, the one that is rarer in questions and numbers comes first.
SEPARATORS = ("\t", ";", "|", ",", "؛", "،")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}
_QUOTINGS = {
    "csv": "",
    "backslash": "backslashes as escapes (--quoting)",
    "none": "quotes as ordinary text (--quoting)",
}
_SEARCHED_CHARACTERS = 4 << 20
_STRAY_QUOTE = (
    "a quote opens here and is not closed at the end of its field. Close or remove it, "
    'and write a quote inside a quoted field as "". If quotes are ordinary text, give --quoting none'
)


def read_delimited(request: Request, text: str) -> Table:
    csv.field_size_limit(limits.MOST_CELL_CHARACTERS)
    lines = text.split("\n")
    separator, header = _find_header(request, lines)
    if separator != "," and not request.options.separator:
        request.guesses.append(f"separator {separator!r} (--separator)")
    if _has_row_names(lines, separator, header):
        lines[header.line - 1] = separator + lines[header.line - 1]
        separator, header = _find_header(request, lines)
        request.guesses.append("R's row names ignored")
    if header.line > 1:
        request.guesses.append(f"the header on line {header.line}")
    usual = _usual_widths(lines, separator, len(header.titles))
    if any(width > header.width for width in usual) and not request.spare:
        request.guesses.append("the fields after the last column ignored")
    attempts: list[tuple[Table, list[str], list[int]]] = []
    for quoting in _quotings(request.options, text, separator):
        attempt = replace(request, guesses=[] if request.options.quoting else list(filter(None, [_QUOTINGS[quoting]])))
        noted: list[int] = []
        rows = _fitting(header, _split(attempt, lines, separator, header, quoting), noted, usual)
        rows = in_progress(f"reading {Path(request.name).name}", rows, len(lines))
        attempts.append((collect(attempt, header, rows), attempt.guesses, noted))
        if not attempts[-1][0].bad_rows:
            break
    table, guesses, noted = min(attempts, key=lambda attempt: attempt[0].bad_rows)
    request.guesses.extend(guesses)
    if noted and not request.spare:
        log.warning(
            f"{request.name} line {noted[0]}: a value in a column without a name was ignored ({len(noted):,} in all). "
            "If it is the end of a question, put quotes around that question"
        )
    return replace(table, separator=separator)


def _separators(options: ReadOptions) -> tuple[str, ...]:
    if options.separator is None:
        return SEPARATORS
    separator = _SEPARATOR_NAMES.get(options.separator, options.separator)
    if len(separator) != 1 or separator in '"\\\r\n':
        raise InputError(f"--separator is {options.separator!r}; expected one character, or tab")
    return (separator,)


def _quotings(options: ReadOptions, text: str, separator: str) -> list[str]:
    """The ways to try, until one leaves no bad row."""
    if options.quoting is not None and options.quoting not in _QUOTINGS:
        raise InputError(f"--quoting is {options.quoting!r}; expected csv, backslash or none")
    if options.quoting:
        return [options.quoting]
    ways = ["csv", "backslash"] if '\\"' in text or f"\\{separator}" in text else ["csv"]
    if separator == "\t":
        return [*ways, "none"]
    # An ordinary writer would have doubled such a quote.
    return ways[::-1] if ways[1:] and re.search(f'\\\\"[^"\n{re.escape(separator)}]', text) else ways


def _first_rows(lines: Sequence[str], separator: str) -> FirstRows:
    """Each line on its own, so that a quote in a title cannot hide the header."""
    rows, left = [], _SEARCHED_CHARACTERS
    for number, line in enumerate(lines[:SEARCHED_ROWS], 1):
        try:
            rows.append((number, next(csv.reader([line[:left]], delimiter=separator, skipinitialspace=True), [])))
        except csv.Error:  # The field is too long, which is said when the rows are read.
            rows.append((number, []))
        if (left := left - len(line)) <= 0:
            break
    return rows


def _find_header(request: Request, lines: Sequence[str]) -> tuple[str, Header]:
    starts = {separator: _first_rows(lines, separator) for separator in _separators(request.options)}

    def regularity(separator: str) -> int:
        return max(Counter(len(cells) for _, cells in starts[separator] if len(cells) > 1).values(), default=0)

    ranked = sorted(starts, key=regularity, reverse=True)
    for find in (find_header, find_id_and_value):
        for separator in ranked:
            if header := find(request, starts[separator]):
                return separator, header
    raise no_header(request, [starts[separator] for separator in ranked])


def _has_row_names(lines: Sequence[str], separator: str, header: Header) -> bool:
    """R's `write.table` opens each row with its number, in quotes, and gives that column no title."""
    starts_with_id = "id" in header.found and header.found["id"][0] == 0
    opening = re.compile(rf'"\d+"{re.escape(separator)}' + r'"?\w*\d' * starts_with_id)
    below = lines[header.line : header.line + SEARCHED_ROWS]
    rows = [cells for _, cells in _first_rows(list(filter(opening.match, below)), separator)]
    fitting = [cells for cells in rows if len(cells) == len(header.titles) + 1 and cells[-1]]
    return header.line > 0 and len(fitting) > len(list(filter(None, below))) / 2


def _split(request: Request, lines: Sequence[str], separator: str, header: Header, quoting: str) -> Iterator[Row]:
    """Whole rows. After a stray quote, reading starts again on the next line."""
    if quoting == "none":
        yield from ((number + 1, lines[number].split(separator)) for number in range(header.line, len(lines)))
        return
    # A file typed as `a, b, c` has a space after every separator, the first line's included.
    first = lines[max(header.line - 1, 0)]
    spaced = f"{separator} " in first and not re.search(f"{re.escape(separator)}[^ ]", first)
    done, escape = header.line, "\\" if quoting == "backslash" else None
    while done < len(lines):
        start, source = done, (lines[number] + "\n" for number in range(done, len(lines)))
        fed = _keeping_backslashes(source, separator) if escape else source
        reader = csv.reader(fed, delimiter=separator, strict=True, skipinitialspace=spaced, escapechar=escape)
        try:
            for cells in reader:
                end = start + reader.line_num
                if end > done + 1 and _swallows_rows(request, lines[done:end], cells, separator, header):
                    raise csv.Error("stray quote")
                yield done + 1, cells
                done = end
            return
        except csv.Error as error:
            done += 1
            if (is_long := "field limit" in str(error)) and start + reader.line_num == done:
                raise limits.cell_too_long(f"{request.name} line {done}") from None
            yield done, str(limits.cell_too_long("")).removeprefix(": ") if is_long else _STRAY_QUOTE


def _keeping_backslashes(lines: Iterable[str], separator: str) -> Iterator[str]:
    """The csv module would drop a backslash that escapes nothing, as in C:\\temp."""
    lone = re.compile(f'(\\\\["\\\\\n{re.escape(separator)}])|\\\\')
    return (lone.sub(lambda match: match[1] or "\\\\", line) if "\\" in line else line for line in lines)


def _swallows_rows(request: Request, lines: Sequence[str], cells: list[str], separator: str, header: Header) -> bool:
    """Whether two stray quotes have met, which joins several lines that are each a sound row."""

    def is_row(line: str) -> bool:
        cells = line.split(separator)
        return len(cells) == len(header.titles) and all(
            column.accepts(cells[position]) and not (role == "id" and re.search(r'[\s"]', cells[position].strip()))
            for role, (position, column) in header.found.items()
        )

    if request.skips_bad_rows and len(cells) != len(header.titles):
        return any(map(is_row, lines[1:]))  # Only the bad line is to be left out.
    return not request.options.quoting and all(map(is_row, filter(str.strip, lines)))


def _usual_widths(lines: Sequence[str], separator: str, own: int) -> set[int]:
    """Texts hold commas, but hardly ever tabs. So where many lines have further tabs, they have further fields.

    If no rows have the header's `own` width, its titles may be shifted.
    """
    widths = Counter(line.count("\t") + 1 for line in lines) if separator == "\t" else Counter()
    return {width for width, count in widths.items() if count > 2 + len(lines) / 100 and widths[own] > 2}


def _fitting(header: Header, rows: Iterable[Row], noted: list[int], usual: set[int]) -> Iterator[Row]:
    """The kept cells of the rows that fit the columns. `noted` gets the lines with a value after the last title."""
    width, most, kept = header.width, len(header.titles), header.kept
    # Without a header, the first row may be one of the longer ones.
    least = width if header.line else max((position + 1 for position, _ in header.found.values()), default=0)
    for line, cells in rows:
        if isinstance(cells, str):
            yield line, cells
        elif not any(map(str.strip, cells)):
            continue
        elif len(cells) in usual and len(cells) >= least and not width <= len(cells) <= most:
            yield line, [cells[position] if position < len(cells) else "" for position in kept]
        elif len(cells) < width or any(map(str.strip, cells[most:])):
            remedy = "put quotes around text that holds the separator" if len(cells) > width else "complete the row"
            if len(cells) == width + 1 and cells[0].isdecimal():
                remedy += ", or, if the first field is R's row name, write the file with row.names = FALSE"
            yield line, f"has {len(cells)} fields for {width} columns; {remedy}"
        else:
            if len(cells) > width and any(map(str.strip, cells[width:])):
                noted.append(line)
                if not any(map(str.strip, cells[:width])):
                    continue
            yield line, [cells[position] if position < len(cells) else "" for position in kept]
