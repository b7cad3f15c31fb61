"""Training by the clock: the schedule follows the steps or the time, whichever is further on.

A run that is too slow for its time therefore still ends on a low learning rate. The readings that moved its schedule
are kept, and a run that is given them repeats it exactly, however fast it goes.
"""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

# A step, and the share of the schedule that counts as done from that step on.
Reading = tuple[int, float]

# Time counts in whole percent, so a run has at most so many readings.
_TICKS = 100
# However late it is, a run takes so many steps, or this share of its own. With fewer it would count untrained.
_FEWEST_STEPS, _LEAST_SHARE_OF_STEPS = 100, 0.1
_PREDICTIONS_PER_TRAINED_PAIR = 2.5
_LEAST_SHARE_FOR_TRAINING = 0.25
# The first steps are slow, and say little about the pace.
_FEWEST_TIMED_STEPS, _MOST_TIMED_STEPS = 8, 64


@dataclass(frozen=True)
class Allowance:
    """`runs` runs, one after another, share the time until `end`, by `time.monotonic`.

    By then, they must also have predicted `pairs_to_predict` pairs in all.
    """

    end: float
    runs: int = 1
    pairs_to_predict: int = 0


class Clock:
    """Adds to `readings`, which may come from a checkpoint. Readings to `repeat` take the place of the time."""

    def __init__(
        self, readings: list[Reading], batch_size: int, allowance: Allowance | None, repeat: Sequence[Reading] = ()
    ) -> None:
        self.readings, self._batch_size, self._allowance, self._repeat = readings, batch_size, allowance, dict(repeat)
        # The share is taken now, so that no one run pays for what all need, such as encoding the texts.
        self._started = self._last_read = time.monotonic()
        self._first_share: float | None = None
        self._step_seconds: deque[float] = deque(maxlen=_MOST_TIMED_STEPS)
        self._last_step: int | None = None

    @property
    def share(self) -> float:
        """How far the time has moved the schedule. At 1, the training is over."""
        return self.readings[-1][1] if self.readings else 0.0

    def read(self, step: int, step_share: float) -> None:
        """Call it between updates, with the steps that are done. It never waits for a device."""
        share = self._repeat.get(step, 0.0) if self._repeat else self._time_share(step, step_share)
        if share > max(self.share, step_share):
            self.readings.append((step, share))

    def _time_share(self, step: int, step_share: float) -> float:
        if self._allowance is None:
            return 0.0
        if self._first_share is None:  # A resumed run spreads the rest of its schedule over its new time.
            self._first_share = max(self.share, step_share)
        now = time.monotonic()
        if self._last_step is not None:
            self._step_seconds.append((now - self._last_read) / (step - self._last_step))
        self._last_read, self._last_step = now, step
        left = self._allowance.end - self._started
        training = max(left - self._seconds_to_predict(self._allowance), _LEAST_SHARE_FOR_TRAINING * left)
        seconds = training / self._allowance.runs
        spent = now - self._started
        share = 1.0 if spent >= seconds else self._first_share + (1 - self._first_share) * spent / seconds
        return int(min(share, max(step / _FEWEST_STEPS, step_share / _LEAST_SHARE_OF_STEPS)) * _TICKS) / _TICKS

    def _seconds_to_predict(self, allowance: Allowance) -> float:
        if len(self._step_seconds) < _FEWEST_TIMED_STEPS:
            return 0.0
        steps = allowance.pairs_to_predict / _PREDICTIONS_PER_TRAINED_PAIR / self._batch_size
        return steps * median(self._step_seconds)
