"""Fetching an encoder and trying it on this data and machine, when the plan first comes to it."""

import time
from collections.abc import Mapping
from functools import partial

from kit.core.console import log
from kit.core.failures import InputError
from kit.members.runner import Runner
from kit.models.pretrained.checkpoint_folders import locate_checkpoint
from kit.models.pretrained.encoders import Encoder
from kit.training.pool import CPU, Job, Worker
from kit.training.runtime import Runtime
from kit.workflows.auto import jobs
from kit.workflows.auto.jobs import Trial
from kit.workflows.auto.plan import Candidate, Paces, plan
from kit.workflows.auto.roster import Roster
from kit.workflows.auto.survey import Survey

# The share of the time left for which members wait on a download.
_PATIENCE = 0.1
# Seconds for a character and a unit of an encoder's work, on a fast core and on a GPU.
_CPU_PACE, _GPU_PACE = 2.5e-11, 1e-13
# A large encoder uses a device better than a small one, so it may be faster than its size says.
_BENEFIT_OF_THE_DOUBT = 0.7
# A cross-encoder that explains less of the baseline's error was trained for an unlike task or language. The
# figure is rough, and dropping a good one costs most: WikiQA's reranker shows 0.12 to 0.15, and its NLI model 0.02.
_LEAST_GAIN = 0.05


def is_at_hand(checkpoint: str) -> bool:
    try:
        locate_checkpoint(checkpoint, download=False)
    except InputError:
        return False
    return True


def paces_of(survey: Survey, tried: Mapping[Encoder, Trial]) -> Paces:
    """One that has not been tried gets a hopeful guess. Cross-encoders that have been tried come last.

    They go by their gain for a second, so that a slow one cannot take all the time of a quick one.
    """
    units = [_BENEFIT_OF_THE_DOUBT * trial.pace / encoder.work for encoder, trial in tried.items()]
    unit = min([*units, _GPU_PACE]) if survey.gpu_bytes else min(units, default=_CPU_PACE)
    trials = {encoder: tried.get(encoder, Trial(unit * encoder.work)) for encoder in survey.encoders}
    order = sorted(trials, key=lambda encoder: -trials[encoder].gain / trials[encoder].pace)
    return {encoder: trials[encoder].pace for encoder in order}


class Trials:
    """Each download has a worker of its own, so that a slow hub holds up no training."""

    def __init__(self, survey: Survey, runner: Runner, roster: Roster, trainers: int, end: float) -> None:
        self.survey, self.runner, self.roster, self.trainers, self.end = survey, runner, roster, trainers, end
        self.tried: dict[Encoder, Trial] = {}
        self._absent = {encoder.checkpoint for encoder in survey.encoders if not is_at_hand(encoder.checkpoint)}
        self._dropped: set[str] = set()
        self._on_trial: set[Encoder] = set()
        self._patient_until: dict[str, float] = {}
        self._seconds: float | None = None

    def plan(self) -> list[Candidate]:
        now = time.monotonic()
        is_hub_slow = any(until < now for until in self._patient_until.values())
        unusable = self._dropped | self._absent if is_hub_slow else self._dropped
        paces = {one: pace for one, pace in paces_of(self.survey, self.tried).items() if one.checkpoint not in unusable}
        seconds = max(0.0, self.end - now) * self.trainers
        readers = [encoder for encoder in paces if encoder.use == "reader"]
        if not self.tried:  # A larger reader is fetched only if a measured pace gives it a chance.
            paces = {one: pace for one, pace in paces.items() if one not in readers[1:]}
        if self._seconds is None and not self.tried.keys().isdisjoint(readers):
            self._seconds = seconds  # The choice of readers must not change as they use up the time.
        return plan(self.survey, paces, self._seconds or seconds)

    def is_under_way(self, encoder: Encoder | None) -> bool:
        return encoder is not None and (encoder in self._on_trial or encoder.checkpoint in self._patient_until)

    def advance(self, candidate: Candidate, worker: Worker, runtime: Runtime) -> None:
        """Take the next step in the trial of its encoder, for which `worker` is free."""
        assert candidate.encoder
        if (name := candidate.encoder.checkpoint) in self._absent:
            log.info(f"auto: fetching {name}")
            self.roster.reasons[name] = "was passed over: it was still downloading"
            self._patient_until[name] = time.monotonic() + _PATIENCE * (self.end - time.monotonic())
            (downloader,) = self.runner.hire([CPU])
            job = Job(name, partial(locate_checkpoint, name))
            self.runner.start(downloader, job, partial(self._fetched, downloader), self.end)
        else:
            self._on_trial.add(candidate.encoder)
            work = partial(jobs.try_encoder, candidate, self.survey)
            self.runner.train(worker, candidate.name, work, runtime, partial(self._ended, candidate), self.end)

    def _fetched(self, downloader: Worker, job: Job) -> None:
        self.runner.workers.remove(downloader)
        downloader.close()
        if self._patient_until.pop(job.title) < time.monotonic():  # Other members have used up time meanwhile.
            self._seconds = None
        del self.roster.reasons[job.title]
        self._absent.remove(job.title)
        if job.error:
            self._drop(job.title, jobs.in_brief(job.error))

    def _drop(self, checkpoint: str, reason: str) -> None:
        self._dropped.add(checkpoint)
        self.roster.reasons[checkpoint] = f"was passed over: {reason}"

    def _ended(self, candidate: Candidate, job: Job) -> None:
        encoder = candidate.encoder
        assert encoder
        self._on_trial.remove(encoder)
        if job.error and candidate.is_fine_tuned:
            self.roster.fail(candidate, job.error)
        elif job.error:
            self._drop(encoder.checkpoint, jobs.in_brief(job.error))
        elif trial := job.result:
            log.debug(f"auto: for {candidate}, {encoder.checkpoint} gave {trial}")
            self.tried[encoder] = trial
            if trial.gain < _LEAST_GAIN:
                pairs = len(self.survey.tried)
                self._drop(encoder.checkpoint, f"on {pairs} training pairs, it knew little that lexical does not")
