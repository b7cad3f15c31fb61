"""Keeping `auto`'s workers busy until the time is spent.

A worker takes its share of a member's folds, and all the time that is left for them. A network that would need longer
is hurried by the clock. Whatever time it does not need goes to the next member.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil

from kit.core.console import log
from kit.members.fold_loop import TrainOptions
from kit.training.clock import Allowance
from kit.training.pool import Job
from kit.training.runtime import Runtime
from kit.workflows.auto import jobs, plan
from kit.workflows.auto.paces import EncoderPaces
from kit.workflows.auto.plan import BASELINE, Candidate
from kit.workflows.auto.roster import Roster
from kit.workflows.auto.submission import Submission
from kit.workflows.auto.survey import Survey, survey
from kit.workflows.auto.workers import CPU, Worker, gpu_workers

# Choosing reads the runs' records, so it is done less often, unless a job has ended.
_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_CHOICES = 0.1, 2.0
# A member whose last fold is cut off gives nothing, so that fold may be late by this share of the budget.
_GRACE, _MOST_GRACE_SECONDS = 0.04, 30.0
# Runs stop this long before their workers are ended, to save a checkpoint.
_SECONDS_TO_SAVE = 1.0


@dataclass(frozen=True)
class _Share:
    """The folds of a member that one worker trains, one after another."""

    candidate: Candidate
    folds: list[int]


class Scheduler:
    """`end` is that of the budget. `workers` are on the CPU. Beside GPUs, they only train the baseline and blend."""

    def __init__(self, submission: Submission, workers: list[Worker], options: TrainOptions, end: float) -> None:
        self.submission, self.workers, self.options, self.end = submission, workers, options, end
        self.roster = Roster(submission.workspace, submission.prepared, options.weights)
        self.grace = min(_MOST_GRACE_SECONDS, _GRACE * (end - time.monotonic()))
        self._downloader, self._on_gpus = Worker(CPU, {}), list[Worker]()
        self._shares: dict[Worker, _Share] = {}
        self._plans: dict[int, list[Candidate]] = {}
        self._warm: set[Worker] = set()
        self._next_choice = 0.0

    def run(self, tick: Callable[[str], None]) -> None:
        """`tick` is told what is going on, several times a second."""
        try:
            for worker in self.workers:
                self._start_baseline(worker)
            self._on_gpus = gpu_workers() if self._left() else []  # It imports torch, so the baseline starts first.
            while self._keep_busy():
                tick(", ".join(dict.fromkeys(worker.title for worker in self._all() if worker.title)))
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        finally:
            for worker in self._all():
                worker.stop()

    def _all(self) -> list[Worker]:
        return [*self.workers, *self._on_gpus, self._downloader]

    @property
    def _trainers(self) -> list[Worker]:
        return self._on_gpus or self.workers

    @property
    def _training_ends(self) -> float:
        return self.end - self.submission.seconds_to_keep - self.grace / 4

    def _left(self) -> float:
        return max(0.0, self._training_ends - time.monotonic())

    def _keep_busy(self) -> bool:
        """One look at every worker. Returns whether any work is under way."""
        busy = [worker for worker in self._all() if worker.is_busy]
        for worker in busy:
            worker.collect()
        if busy and all(worker.is_busy for worker in busy) and time.monotonic() < self._next_choice:
            return True
        self._next_choice = time.monotonic() + _SECONDS_BETWEEN_CHOICES
        self._shares = {worker: share for worker, share in self._shares.items() if worker.is_busy}
        self.roster.refresh()
        lacking = len(self.roster.missing(BASELINE))
        for worker in self.workers:
            if not worker.is_busy:
                self._start_baseline(worker)
            if not (worker.is_busy or lacking) and self.submission.is_due(self._training_ends):
                self.submission.renew(worker, self.roster.under_way())
        # The baseline's first fold says which members suit the data.
        if self._left() and lacking < len(self.roster.prepared.fold_numbers):
            for worker in self._trainers:
                if not worker.is_busy:
                    self._start_member(worker)
        return any(worker.is_busy for worker in self._all())

    def _start_baseline(self, worker: Worker) -> None:
        baseline = self.roster.begun.get(BASELINE.key, BASELINE)
        has_time = time.monotonic() < self.end - _SECONDS_TO_SAVE
        if (folds := self._waiting(baseline)) and has_time and not self._in_the_way(worker, baseline):
            free = 1 if baseline.runs_alone else sum(other not in self._shares for other in self.workers)
            self._send(worker, baseline, folds[: ceil(len(folds) / free)], self.end)

    def _waiting(self, candidate: Candidate) -> list[int]:
        """Its folds that are neither finished nor with a worker."""
        taken = [share.folds for share in self._shares.values() if share.candidate.key == candidate.key]
        missing = [] if self.roster.has_failed(candidate) else self.roster.missing(candidate)
        return [fold for fold in missing if not any(fold in folds for folds in taken)]

    @cached_property
    def _survey(self) -> Survey:
        return survey(self.roster.prepared, self.roster.runs(BASELINE))

    @cached_property
    def _paces(self) -> EncoderPaces:
        return EncoderPaces(self._survey, self._downloader, self._training_ends, self.roster.reasons)

    def _wanted(self, worker: Worker) -> list[Candidate]:
        """Nothing while the encoders are being timed, which may take this worker."""
        if self.roster.prepared.manifest.sample:  # A first try of the kit should be quick, and download nothing.
            return plan.word_networks(self._survey)[:2]
        seconds, measured = self._left() * len(self._trainers), self._paces.measured
        self._paces.advance(worker, seconds)
        if self._paces.is_worth_waiting_for:
            if not worker.is_busy and worker not in self._warm:
                worker.start("starting", jobs.import_encoders, lambda job: None, self._training_ends)
            self._warm.add(worker)
            return []
        if len(measured) not in self._plans:  # A download that ends late changes the plan.
            self._plans[len(measured)] = plan.plan(self._survey, measured, seconds)
        return self._plans[len(measured)]

    def _start_member(self, worker: Worker) -> None:
        wanted, begun = self._wanted(worker), self.roster.begun
        if worker.is_busy:
            return
        for candidate in [*begun.values(), *(candidate for candidate in wanted if candidate.key not in begun)]:
            if candidate.key == BASELINE.key or not (folds := self._waiting(candidate)):
                continue
            free = self._free_seconds(candidate)
            seconds = max(free) if self._is_one_job(candidate) else sum(free)
            if candidate.key in begun or self.roster.admits(candidate, seconds, len(free)):
                # One that must wait for its device keeps lesser members from it.
                if not self._in_the_way(worker, candidate):
                    count = ceil(len(folds) * self._left() / max(seconds, self._left(), 1e-9) - 1e-3)
                    self._send(worker, candidate, folds[: max(1, count)], self._training_ends)
                return

    def _is_one_job(self, candidate: Candidate) -> bool:
        """Folds in one process share a pass over a large test set, and `align`'s features. Encoding gains from more."""
        if candidate.reading and candidate.reading.seconds_for_each_member:
            return True
        return not (candidate.is_network or self.roster.seconds_to_read(candidate))

    def _is_alone(self, candidate: Candidate) -> bool:
        return candidate.runs_alone or (candidate.is_large and bool(self._on_gpus))

    def _in_the_way(self, worker: Worker, candidate: Candidate) -> list[_Share]:
        """What must end before this worker can train the candidate."""
        return [
            share
            for other, share in self._shares.items()
            if other is worker
            or (other.device == worker.device and (self._is_alone(candidate) or self._is_alone(share.candidate)))
        ]

    def _free_seconds(self, candidate: Candidate) -> list[float]:
        """The time that each worker will have for it, or each device if it needs one to itself."""
        by_device = {worker.device: worker for worker in self._trainers}
        workers = by_device.values() if self._is_alone(candidate) else self._trainers
        busy_for = [max(map(self._seconds_to_go, self._in_the_way(worker, candidate)), default=0) for worker in workers]
        return [max(0.0, self._left() - seconds) for seconds in busy_for]

    def _seconds_to_go(self, share: _Share) -> float:
        """Until one of its runs has been timed, a network counts as taking all the time."""
        candidate = share.candidate
        seconds = self.roster.fold_seconds(candidate)
        if seconds is None:
            return self._left() if candidate.is_network else 0.0
        return seconds * max(0, len(set(share.folds) & set(self.roster.missing(candidate))) - 0.5)

    def _send(self, worker: Worker, candidate: Candidate, folds: list[int], end: float) -> None:
        cutoff = end if candidate.key == BASELINE.key else end + self.grace
        afterwards = candidate.reading.seconds_for_each_member if candidate.reading else 0.0
        runtime = Runtime(
            workspace=self.roster.workspace,
            precision="auto",
            deadline=cutoff - _SECONDS_TO_SAVE,
            allowance=Allowance(end - afterwards),
        )
        log.debug(f"auto: {candidate} gets {end - time.monotonic():.0f} s for the folds {folds}")
        self.roster.begun[candidate.key], self._shares[worker] = candidate, _Share(candidate, folds)
        work = partial(jobs.train_folds, candidate, folds, self.options, runtime)
        worker.start(str(candidate), work, partial(self._ended, worker), cutoff)

    def _ended(self, worker: Worker, job: Job) -> None:
        candidate = self._shares.pop(worker).candidate
        is_last = all(share.candidate.key != candidate.key for share in self._shares.values())
        self.roster.refresh()
        if job.error:
            is_shared = sum(other.device == worker.device for other in (*self.workers, *self._on_gpus)) > 1
            self.roster.fail(candidate, job.error, had_company=is_shared and not self._is_alone(candidate))
        elif is_last and not self.roster.missing(candidate):
            log.info(self.roster.describe(candidate))
            self.submission.is_outdated = True
