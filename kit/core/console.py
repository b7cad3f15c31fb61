"""Messages and progress bars for a terminal, a log or a notebook, and plain-text tables."""

import logging
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import length_hint
from typing import Any, TypeVar
from weakref import WeakSet

from kit.core.hints import as_python

# A terminal would obey these. Line feeds and tabs are harmless.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BARS: WeakSet[Any] = WeakSet()
Item = TypeVar("Item")


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that users' text stays text in a terminal."""
    return _CONTROLS.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def in_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def is_watched() -> bool:
    """Whether a person sees the output as it comes. If not, it goes into a log."""
    return sys.stderr.isatty() or in_notebook()


def for_reader(text: str) -> str:
    """A message with its hints in the form that the reader can run."""
    return as_python(text) if in_notebook() else text


class _Handler(logging.Handler):
    """Looks the stream up for each message, since notebooks replace it, and writes above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        is_warning = record.levelno >= logging.WARNING
        prefix = f"{record.levelname.lower()}: " if is_warning else ""
        # A notebook shows standard error in red.
        stream = sys.stdout if in_notebook() and not is_warning else sys.stderr
        for bar in _BARS:  # A message redraws them, and tqdm would not clear one whose delay has not passed.
            bar.delay = 0
        with suppress(OSError):  # A closed pipe or a full disk under the log must not stop the work.
            tqdm.write(printable(prefix + for_reader(record.getMessage())), file=stream)
            stream.flush()


log = logging.getLogger("kit")
log.addHandler(_Handler())
log.setLevel(logging.INFO)
log.propagate = False


@contextmanager
def logging_from(level: int) -> Iterator[None]:
    before = log.level
    log.setLevel(level)
    try:
        yield
    finally:
        log.setLevel(before)


class _NotebookLine:
    """A stream for a bar: one output of the cell, which each frame replaces, and which ends empty."""

    encoding = "utf-8"
    _shown: Any = None

    def write(self, frame: str) -> None:
        from IPython.display import display

        content = {"text/plain": frame.strip()}
        if self._shown:
            self._shown.update(content, raw=True)
        elif frame.strip():
            self._shown = display(content, raw=True, display_id=True)


def _bar(*, hidden: bool = False, **options: Any) -> Any:
    """A log gets no bar, since it would keep every frame."""
    from tqdm import tqdm

    if in_notebook():
        options |= {"file": _NotebookLine(), "position": 0, "ncols": 100}
    return tqdm(leave=False, disable=hidden or not (is_watched() and log.isEnabledFor(logging.INFO)), **options)


def progress(label: str, total: float | None, *, done: int = 0, hidden: bool = False) -> Any:
    bar = _bar(desc=label, total=total, initial=done, hidden=hidden, delay=0.2, mininterval=0.2)
    _BARS.add(bar)
    return bar


def in_progress(label: str, items: Iterable[Item], total: int | None = None) -> Iterator[Item]:
    """The items, with a bar while a loop over them lasts."""
    with progress(label, length_hint(items) if total is None else total) as bar:
        for item in items:
            yield item
            bar.update()


@contextmanager
def countdown(label: str, end: float) -> Iterator[Callable[[str], None]]:
    """One bar with the time left until `end`. Call what it gives with what is going on."""
    start = time.monotonic()
    with _bar(total=max(1.0, end - start), bar_format="{desc} |{bar}|") as bar:

        def tick(doing: str) -> None:
            bar.n = min(bar.total, time.monotonic() - start)
            bar.set_description_str(f"{label}: {bar.format_interval(max(0, end - time.monotonic()))} left, {doing}")

        yield tick


def format_cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.4f}" if isinstance(value, float) else printable(str(value))


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [list(header), *([format_cell(value) for value in row] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def some(values: Iterable[object], most: int = 5) -> str:
    """The first few values, for an error message."""
    listed = [repr(value) for value in values]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")
