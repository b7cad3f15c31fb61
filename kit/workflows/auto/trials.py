"""Fetching an encoder and timing it on this data and machine, when the plan first comes to it."""

import time
from functools import partial

from kit.core.console import log
from kit.core.failures import InputError
from kit.members.runner import Runner
from kit.models.pretrained.checkpoint_folders import locate_checkpoint
from kit.models.pretrained.encoders import Encoder
from kit.training.pool import CPU, Job, Worker
from kit.workflows.auto import jobs
from kit.workflows.auto.plan import Candidate, Paces, plan
from kit.workflows.auto.survey import Survey

# The share of the time left for which members wait on a download.
_PATIENCE = 0.1
# Seconds for a character and a unit of an encoder's work, on a fast core and on a GPU.
_CPU_PACE, _GPU_PACE = 2.5e-11, 1e-13
# A large encoder uses a device better than a small one, so it may be faster than its size says.
_BENEFIT_OF_THE_DOUBT = 0.7


def is_at_hand(checkpoint: str) -> bool:
    try:
        locate_checkpoint(checkpoint, download=False)
    except InputError:
        return False
    return True


class Trials:
    """Each download has a worker of its own, so that a slow hub holds up no training."""

    def __init__(
        self, survey: Survey, runner: Runner, trainers: list[Worker], end: float, reasons: dict[str, str]
    ) -> None:
        self.survey, self.runner, self.trainers, self.end, self.reasons = survey, runner, trainers, end, reasons
        self.measured: dict[Encoder, float] = {}
        self._absent = {encoder.checkpoint for encoder in survey.encoders if not is_at_hand(encoder.checkpoint)}
        self._failed: set[str] = set()
        self._timing: set[Encoder] = set()
        self._patient_until: dict[str, float] = {}
        self._seconds = self._seconds_left()

    def _seconds_left(self) -> float:
        return max(0.0, self.end - time.monotonic()) * len(self.trainers)

    def paces(self) -> Paces:
        """Of the encoders that may still be used. One that has not been timed gets a hopeful guess."""
        units = [_BENEFIT_OF_THE_DOUBT * pace / encoder.work for encoder, pace in self.measured.items()]
        unit = min(units, default=_CPU_PACE) if self.trainers[0].device == CPU else min([*units, _GPU_PACE])
        now = time.monotonic()
        is_hub_slow = any(until < now for until in self._patient_until.values())
        usable = [
            encoder
            for encoder in self.survey.encoders
            if encoder.checkpoint not in self._failed and not (is_hub_slow and encoder.checkpoint in self._absent)
        ]
        return {encoder: self.measured.get(encoder, unit * encoder.work) for encoder in usable}

    def plan(self) -> list[Candidate]:
        """A larger reader is fetched only if the pace of the first gives it a chance."""
        paces = self.paces()
        first, *larger = [encoder for encoder in paces if encoder.use == "reader"] or [None]
        if self.measured.keys().isdisjoint([first, *larger]):
            paces = {encoder: pace for encoder, pace in paces.items() if encoder not in larger}
        return plan(self.survey, paces, self._seconds)

    def is_under_way(self, encoder: Encoder | None) -> bool:
        return encoder is not None and (encoder in self._timing or encoder.checkpoint in self._patient_until)

    def advance(self, encoder: Encoder, worker: Worker) -> None:
        """Take the next step of its trial, for which `worker` is free."""
        if (name := encoder.checkpoint) in self._absent:
            log.info(f"auto: fetching {name}")
            self.reasons[name] = "was passed over: it was still downloading"
            self._patient_until[name] = time.monotonic() + _PATIENCE * (self.end - time.monotonic())
            (downloader,) = self.runner.hire([CPU])
            job = Job(name, partial(locate_checkpoint, name))
            self.runner.start(downloader, job, partial(self._fetched, downloader), self.end)
        else:
            self._timing.add(encoder)
            job = Job(f"timing {name}", partial(jobs.time_encoder, name, self.survey.sample))
            self.runner.start(worker, job, partial(self._timed, encoder), self.end)

    def _fetched(self, downloader: Worker, job: Job) -> None:
        self.runner.workers.remove(downloader)
        downloader.close()
        if self._patient_until.pop(job.title) < time.monotonic():  # Other members have used up time meanwhile.
            self._seconds = self._seconds_left()
        del self.reasons[job.title]
        self._absent.remove(job.title)
        if job.error:
            self._give_up(job.title, job.error)

    def _give_up(self, checkpoint: str, error: Exception) -> None:
        self._failed.add(checkpoint)
        self.reasons[checkpoint] = f"was passed over: {jobs.in_brief(error)}"

    def _timed(self, encoder: Encoder, job: Job) -> None:
        self._timing.remove(encoder)
        if job.error:
            self._give_up(encoder.checkpoint, job.error)
            return
        log.debug(f"auto: {encoder.checkpoint} would read the texts in {job.result * self.survey.characters:.0f} s")
        if not self.measured:
            self._seconds = self._seconds_left()
        self.measured[encoder] = job.result
