"""Messages and progress on standard error, and plain-text tables."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def progress(label: str, total: int | None, *, done: int = 0, hidden: bool = False) -> Any:
    """A progress bar that redraws rarely when it is written to a log."""
    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 30
    timing = {"delay": interval, "mininterval": interval, "maxinterval": 60}
    return tqdm(desc=label, total=total, initial=done, leave=False, disable=hidden, **timing)


def format_cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.4f}" if isinstance(value, float) else str(value)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [list(header), *([format_cell(value) for value in row] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def some(values: Iterable[object], most: int = 5) -> str:
    """The first few values, for an error message."""
    listed = [repr(value) for value in values]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")
