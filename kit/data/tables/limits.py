"""The largest tables that are read. Quora's 400,000 pairs take 60 MiB."""

from kit.core.failures import InputError

MOST_BYTES = 1 << 30
MOST_ROWS = 5_000_000
MOST_COLUMNS = 100_000
MOST_CELL_CHARACTERS = 1_000_000
MOST_LINE_BYTES = 16 << 20
# The readers of these two build every value, used or not, and a few bytes can stand for one.
MOST_JSON_VALUES = 25_000_000
MOST_WORKBOOK_VALUES = 10_000_000
REMEDY = "split it or use a sample"


def check_size(name: str, size: int, verb: str = "is") -> None:
    if size > MOST_BYTES:
        raise InputError(f"{name} {verb} more than the limit of {MOST_BYTES >> 20:,} MiB; {REMEDY}")


def check_rows(name: str, rows: int) -> None:
    check_count(name, rows - 1, MOST_ROWS, "rows")  # One may be the header.


def check_count(name: str, count: int, most: int, things: str) -> None:
    if count > most:
        raise InputError(f"{name} has more than the limit of {most:,} {things}; {REMEDY}")


def cell_too_long(place: str) -> InputError:
    most = f"the limit of {MOST_CELL_CHARACTERS:,} characters"
    return InputError(f"{place}: a field is longer than {most}; shorten it, or close the quote that opens there")
