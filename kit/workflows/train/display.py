"""One progress bar for all the runs of a `train` command, in whatever processes they are."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kit.core.console import is_watched, progress
from kit.training import distributed
from kit.training.pool import progress_log

_SECONDS_BETWEEN_POSTS = 1.0


class RunsDisplay(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._shares: dict[str, float] = {}
        self._bar: Any = None

    @contextmanager
    def showing(self, name: str, runs: int) -> Iterator[None]:
        """A log gets no bar, since it has a line for each finished run."""
        with progress(name, runs, hidden=not (is_watched() and distributed.is_leader())) as bar:
            bar.bar_format = "{desc}: {percentage:3.0f}% of {total} run(s) |{bar}| {remaining} left"
            # The time left follows the mean pace, which includes the pauses between epochs and between runs.
            bar.smoothing, bar.miniters, bar.dynamic_miniters = 0, 0, False
            self._bar = None if bar.disable else bar
            bar.delay = 0  # A model without epochs reports nothing until its first run ends.
            bar.refresh()
            progress_log.addHandler(self)
            try:
                yield
            finally:
                progress_log.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self.report(record.getMessage(), vars(record)["share"])

    def report(self, title: str, share: float) -> None:
        """`share` is how much of the run `title` is done."""
        if self._bar is None:
            return
        if title not in self._shares and share < 1:
            self._bar.initial += share  # What a resumed run did earlier says nothing about the pace.
        self._shares[title] = share
        self._bar.update(sum(self._shares.values()) - self._bar.n)


class ProgressSender:
    """A worker's `on_progress`."""

    _sent_at = 0.0

    def __call__(self, title: str, share: float) -> None:
        if share == 1 or time.monotonic() - self._sent_at > _SECONDS_BETWEEN_POSTS:
            self._sent_at = time.monotonic()
            progress_log.info(title, extra={"share": share})
