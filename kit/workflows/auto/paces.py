"""Fetching the encoders, and timing them on this data and machine."""

import time
from functools import partial

from kit.core.console import log
from kit.core.failures import InputError
from kit.models.pretrained.checkpoint_folders import locate_checkpoint
from kit.models.pretrained.encoders import Encoder
from kit.training.pool import Job
from kit.workflows.auto import jobs
from kit.workflows.auto.plan import affords
from kit.workflows.auto.survey import Survey
from kit.workflows.auto.workers import CPU, Worker

# The share of the time left for which members wait on a download.
_PATIENCE = 0.1
# A large encoder uses a CPU better than a small one, so it may be faster than its size says. On a GPU it is.
_BENEFIT_OF_THE_DOUBT = 0.7


class EncoderPaces:
    """The small encoder comes first. A larger one is fetched only if the pace of the one before gives it a chance.

    Downloads have a worker of their own, so that a slow hub holds up no training.
    """

    def __init__(self, survey: Survey, downloader: Worker, end: float, reasons: dict[str, str]) -> None:
        self.survey, self.downloader, self.end, self.reasons = survey, downloader, end, reasons
        self.measured: dict[Encoder, float] = {}
        self._next: Encoder | None = survey.encoders.small
        self._is_being_timed = False
        self._patient_until = 0.0

    @property
    def is_worth_waiting_for(self) -> bool:
        """Whether a pace will soon be known that may change the plan."""
        return bool(self._next) and (not self.downloader.is_busy or time.monotonic() < self._patient_until)

    def advance(self, worker: Worker, seconds: float) -> None:
        """Take the next step, for which `worker` is free. The workers have so many `seconds` together."""
        encoder, paces = self._next, list(self.measured.values())
        if not encoder or self._is_being_timed or self.downloader.is_busy:
            return
        if paces:
            slower = _BENEFIT_OF_THE_DOUBT * encoder.work / list(self.measured)[-1].work if worker.device == CPU else 1
            if not affords(self.survey, [*paces, slower * paces[-1]], seconds):
                self._give_up(encoder, "it would read the texts too slowly for this budget")
                return
        try:
            locate_checkpoint(encoder.checkpoint, download=False)
        except InputError:
            log.info(f"auto: fetching {encoder.checkpoint}")
            self.reasons[encoder.checkpoint] = "was passed over: it was still downloading"
            self._patient_until = time.monotonic() + _PATIENCE * (self.end - time.monotonic())
            work = partial(locate_checkpoint, encoder.checkpoint)
            self.downloader.start(encoder.checkpoint, work, partial(self._fetched, encoder), self.end)
        else:
            self._is_being_timed = True
            timing = partial(jobs.time_encoder, encoder.checkpoint, self.survey.sample)
            worker.start(f"timing {encoder.checkpoint}", timing, partial(self._timed, encoder), self.end)

    def _fetched(self, encoder: Encoder, job: Job) -> None:
        del self.reasons[encoder.checkpoint]
        if job.error:
            self._give_up(encoder, job.error)

    def _timed(self, encoder: Encoder, job: Job) -> None:
        self._is_being_timed = False
        if job.error:
            self._give_up(encoder, job.error)
            return
        log.debug(f"auto: {encoder.checkpoint} would read the texts in {job.result * self.survey.characters:.0f} s")
        self.measured[encoder] = job.result
        self._next = next((other for other in self.survey.encoders.frozen if other not in self.measured), None)

    def _give_up(self, encoder: Encoder, reason: object) -> None:
        self.reasons[encoder.checkpoint], self._next = f"was passed over: {reason}", None
