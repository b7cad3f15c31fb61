"""Keeping `auto`'s workers busy until the time is spent.

A worker takes its share of a member's folds, and all the time that is left for them. A network that would need longer
is hurried by the clock. Whatever time it does not need goes to the next member.
"""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil

from kit.core.console import log
from kit.members import runner
from kit.members.fold_loop import TrainOptions
from kit.models.pretrained.encoders import Encoder
from kit.training import pool
from kit.training.clock import Allowance
from kit.training.pool import Job, Worker
from kit.training.runtime import Runtime
from kit.workflows.auto import jobs
from kit.workflows.auto.plan import BASELINE, Candidate
from kit.workflows.auto.roster import Roster
from kit.workflows.auto.submission import Submission
from kit.workflows.auto.survey import survey
from kit.workflows.auto.trials import Trials

# Small networks train nearly twice as fast in two processes as in one with two threads.
MOST_CPU_WORKERS = 5
# Choosing reads the runs' records, so it is done less often, unless a job has ended.
_SECONDS_BETWEEN_CHOICES = 2.0
# A member whose last fold is cut off gives nothing, so that fold may be late by this share of the budget.
_GRACE, _MOST_GRACE_SECONDS = 0.04, 30.0
# Runs stop this long before their workers are ended, to save a checkpoint.
_SECONDS_TO_SAVE = 1.0


@dataclass(frozen=True)
class _Share:
    """The folds of a member that one worker trains, one after another."""

    candidate: Candidate
    folds: list[int]


def gpu_bytes() -> int:
    from kit.training import devices

    return devices.free_gpu_memory()


class Scheduler:
    """`end` is that of the budget. `workers` are on the CPU. Beside GPUs, they only train the baseline and blend."""

    def __init__(self, submission: Submission, options: TrainOptions, end: float, own: Sequence[Encoder] = ()) -> None:
        self.submission, self.options, self.end, self.own = submission, options, end, own
        self.roster = Roster(submission.workspace, submission.prepared, options.weights)
        self.grace = min(_MOST_GRACE_SECONDS, _GRACE * (end - time.monotonic()))
        # Each run's own messages would bury the line for each member.
        level = logging.DEBUG if log.isEnabledFor(logging.DEBUG) else max(logging.WARNING, log.getEffectiveLevel())
        self.runner = runner.Runner(level)
        self.workers = self.runner.hire([pool.CPU] * min(pool.cpu_cores(), MOST_CPU_WORKERS))
        self._on_gpus: list[Worker] = []
        self._shares: dict[Worker, _Share] = {}
        self._warm: set[Worker] = set()
        self._next_choice = 0.0

    def run(self, tick: Callable[[str], None]) -> None:
        """`tick` is told what is going on, several times a second."""
        with self.runner:
            for worker in self.workers:
                self._start_baseline(worker)
            if self._left() and (gpus := pool.visible_gpus()):  # It imports torch, so the baseline starts first.
                self._on_gpus = self.runner.hire(gpus * runner.runs_per_gpu(gpus))
            while self._keep_busy():
                tick(", ".join(dict.fromkeys(worker.job.title for worker in self.runner.workers if worker.job)))
                time.sleep(runner.SECONDS_BETWEEN_LOOKS)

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
        busy = [worker for worker in self.runner.workers if worker.job]
        self.runner.collect()
        if busy and all(worker.job for worker in busy) and time.monotonic() < self._next_choice:
            return True
        self._next_choice = time.monotonic() + _SECONDS_BETWEEN_CHOICES
        self._shares = {worker: share for worker, share in self._shares.items() if worker.job}
        self.roster.refresh()
        lacking = len(self.roster.missing(BASELINE))
        for worker in self.workers:
            if not worker.job:
                self._start_baseline(worker)
            if not (worker.job or lacking) and self.submission.is_due(self._training_ends):
                self.submission.renew(self.runner, worker, self.roster.under_way())
        # The baseline's first fold says which members suit the data.
        if self._left() and lacking < len(self.roster.prepared.fold_numbers):
            for worker in self._trainers:
                if not worker.job:
                    self._start_member(worker)
        return any(worker.job for worker in self.runner.workers)

    def _start_baseline(self, worker: Worker) -> None:
        has_time = time.monotonic() < self.end - _SECONDS_TO_SAVE
        if (folds := self._waiting(BASELINE)) and has_time and not self._in_the_way(worker, BASELINE):
            free = sum(other not in self._shares for other in self.workers)
            self._send(worker, BASELINE, folds[: ceil(len(folds) / free)], self.end)

    def _waiting(self, candidate: Candidate) -> list[int]:
        """Its folds that are neither finished nor with a worker."""
        taken = [share.folds for share in self._shares.values() if share.candidate.key == candidate.key]
        missing = [] if self.roster.has_failed(candidate) else self.roster.missing(candidate)
        return [fold for fold in missing if not any(fold in folds for folds in taken)]

    @cached_property
    def _trials(self) -> Trials:
        baseline, seconds = self.roster.runs(BASELINE).out_of_fold, self.roster.fold_seconds(BASELINE) or 0
        found = survey(self.roster.prepared, baseline, seconds, self.own, gpu_bytes() if self._on_gpus else 0)
        return Trials(found, self.runner, self.roster, len(self._trainers), self._training_ends)

    def _start_member(self, worker: Worker) -> None:
        """No member starts while an encoder for a better one is on trial, but another trial may."""
        begun, trials, must_wait = self.roster.begun, self._trials, False
        for candidate in [*begun.values(), *(one for one in trials.plan() if one.key not in begun)]:
            if candidate.key == BASELINE.key or not (folds := self._waiting(candidate)):
                continue
            free, encoder = self._free_seconds(candidate), candidate.encoder
            seconds = max(free) if self._is_one_job(candidate) else sum(free)
            if trials.is_under_way(encoder):
                must_wait = True
            elif candidate.key in begun or self.roster.admits(candidate, seconds, len(free)):
                # One that must wait for its device keeps lesser members from it.
                if self._in_the_way(worker, candidate):
                    return
                if encoder and encoder not in trials.tried and not (candidate.is_fine_tuned and must_wait):
                    trials.advance(candidate, worker, self._runtime(candidate))
                elif not must_wait:
                    count = ceil(len(folds) * self._left() / max(seconds, self._left(), 1e-9) - 1e-3)
                    self._send(worker, candidate, folds[: max(1, count)], self._training_ends)
                break
        if must_wait and not worker.job and worker not in self._warm:
            self._warm.add(worker)
            self.runner.start(worker, Job("starting", jobs.import_encoders), lambda job: None, self._training_ends)

    def _is_one_job(self, candidate: Candidate) -> bool:
        """Folds in one process share a pass over a large test set, and `align`'s features. Encoding gains from more."""
        return bool(candidate.uncached_seconds) or not (candidate.is_network or self.roster.seconds_to_read(candidate))

    def _in_the_way(self, worker: Worker, candidate: Candidate) -> list[_Share]:
        """What must end before this worker can train the candidate."""
        if candidate.is_fine_tuned and self._on_gpus:
            self.runner.at_once[candidate.name] = 1
        return [
            self._shares[other] for other in self.runner.in_the_way(worker, candidate.name) if other in self._shares
        ]

    def _free_seconds(self, candidate: Candidate) -> list[float]:
        """The time that each worker will have for it, of as many on each device as it can bear."""
        ways = {worker: self._in_the_way(worker, candidate) for worker in self._trainers}
        most = self.runner.at_once.get(candidate.name, len(ways)) * len({worker.device for worker in ways})
        busy_for = [max(map(self._seconds_to_go, shares), default=0) for shares in list(ways.values())[:most]]
        return [max(0.0, self._left() - seconds) for seconds in busy_for]

    def _seconds_to_go(self, share: _Share) -> float:
        """Until one of its runs has been timed, a network counts as taking all the time."""
        candidate = share.candidate
        seconds = self.roster.fold_seconds(candidate)
        if seconds is None:
            return self._left() if candidate.is_network else 0.0
        return seconds * max(0, len(set(share.folds) & set(self.roster.missing(candidate))) - 0.5)

    def _runtime(self, candidate: Candidate) -> Runtime:
        capture = "auto" if candidate.is_fine_tuned and self._on_gpus else "off"
        return Runtime(workspace=self.roster.workspace, precision="auto", capture=capture)

    def _send(self, worker: Worker, candidate: Candidate, folds: list[int], end: float) -> None:
        cutoff, allowance = (
            end if candidate.key == BASELINE.key else end + self.grace,
            Allowance(end - candidate.uncached_seconds),
        )
        runtime = replace(self._runtime(candidate), deadline=cutoff - _SECONDS_TO_SAVE, allowance=allowance)
        log.debug(f"auto: {candidate} gets {end - time.monotonic():.0f} s for the folds {folds}")
        self.roster.begun[candidate.key], self._shares[worker] = candidate, _Share(candidate, folds)
        work = partial(jobs.train_folds, candidate, folds, self.options)
        self.runner.train(worker, candidate.name, work, runtime, partial(self._ended, worker), cutoff)

    def _ended(self, worker: Worker, job: Job) -> None:
        candidate = self._shares.pop(worker).candidate
        is_last = all(share.candidate.key != candidate.key for share in self._shares.values())
        self.roster.refresh()
        if job.error:
            self.roster.fail(candidate, job.error)
        elif is_last and not self.roster.missing(candidate):
            log.info(self.roster.describe(candidate))
            self.submission.is_outdated = True
