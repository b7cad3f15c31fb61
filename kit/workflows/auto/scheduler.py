"""Keeping `auto`'s workers busy until a deadline, with members that can finish before it."""

import heapq
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from kit.core.console import log
from kit.core.failures import InputError
from kit.members.fold_loop import TrainOptions
from kit.members.jobs import training_job
from kit.models.blocks.checkpoint_folders import locate_checkpoint
from kit.training.pool import Job, Pool
from kit.training.runtime import Runtime
from kit.workflows.auto.candidates import SLOWDOWN_TO_ALLOW_FOR, Candidate, Ladder, describe_member
from kit.workflows.auto.planner import Planner
from kit.workspace.runs import RunKey, load_run

_MOST_SEEDS = 6
# The share of the time left for which lesser members wait on a download.
_PATIENCE = 0.1
_SECONDS_BETWEEN_LOOKS = 0.5
# Estimates lean to the long side, so a member that seems only this late may still finish.
_LATENESS_TO_BEAR = 1.05


def finishing_time(busy_for: list[float], jobs: list[float]) -> float:
    """When the last of the jobs ends, if each goes to the worker that is free first."""
    free_at, end = sorted(busy_for), 0.0
    for seconds in jobs:
        end = max(end, free_at[0] + seconds)
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return end


@dataclass
class _Sent:
    candidate: Candidate
    keys: list[RunKey]
    seconds: float
    started: float | None = None

    def seconds_left(self) -> float:
        return max(0.0, self.seconds - (0 if self.started is None else time.monotonic() - self.started))


@dataclass
class Scheduler:
    """A member is chosen as soon as one worker is idle, so an odd fold shares its round with the next member.

    `downloader` is a worker apart, so that a slow hub holds up no training and can be stopped when the time is up.
    """

    planner: Planner
    workers: Pool
    downloader: Pool
    options: TrainOptions
    runtime: Runtime
    deadline: float
    # Why a member that was offered is not in the blend.
    reasons: dict[str, str] = field(default_factory=dict)
    _ladders: list[Ladder] = field(default_factory=list)
    _sent: dict[Job, _Sent] = field(default_factory=dict)
    _downloads: dict[str, tuple[Job, float]] = field(default_factory=dict)
    # For each member that was started: the rungs below it, and the seconds that were planned for one of its runs.
    _fallbacks: dict[str, tuple[Ladder, float]] = field(default_factory=dict)

    def run(self, ladders: list[Ladder], tick: Callable[[str], None]) -> None:
        """`tick` is told what is in training, about twice a second."""
        self._ladders = list(ladders)
        while self._left() and (self._sent or self._ladders):
            while len(self._sent) < len(self.workers.environments) and self._start_a_member():
                pass
            self._collect()
            tick(", ".join(dict.fromkeys(str(self._sent[job].candidate) for job in self.workers.running)))
        for sent in self._sent.values():
            self._note_stopped(sent.candidate)
        for ladder in self._ladders:
            awaited = [rung.checkpoint for rung in ladder.rungs if rung.checkpoint in self._awaited()]
            self._pass_over(ladder.rungs[0], f"{awaited[0]} was still downloading" if awaited else "the time was spent")

    def _left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def _missing(self, candidate: Candidate) -> list[RunKey]:
        return candidate.missing(self.planner.workspace, self.planner.prepared)

    def _start_a_member(self) -> bool:
        """Settle the most worthwhile ladder that does not wait for a download, and say whether there was one."""
        for ladder in sorted(self._ladders, key=lambda ladder: -ladder.worth):
            rung = self._choose(ladder)
            if rung and rung.checkpoint in self._awaited():
                if time.monotonic() < self._downloads[str(rung.checkpoint)][1]:
                    return False
                continue
            self._ladders.remove(ladder)
            if rung:
                below = replace(ladder, rungs=ladder.rungs[ladder.rungs.index(rung) + 1 :])
                self._fallbacks[str(rung)] = below, self.planner.seconds_per_run(rung)
                self._send(rung)
                if ladder.seed_worth and rung.seed + 1 < _MOST_SEEDS:
                    seed = rung.seed + 1
                    self._ladders.append(
                        Ladder([replace(rung, seed=seed)], ladder.seed_worth / seed, ladder.seed_worth)
                    )
            return True
        return False

    def _choose(self, ladder: Ladder) -> Candidate | None:
        if finished := [rung for rung in ladder.rungs if not self._missing(rung)]:
            return finished[0]
        failure = lack_of_time = ""
        for rung in ladder.rungs:
            if rung.name in self.reasons:
                return None
            if (needed := ladder.margin(rung) * self._finishing_time(rung)) > self._left():
                lack_of_time = f"it needs {needed:.0f} s, and {self._left():.0f} s were left"
            elif rung.checkpoint and (error := self._fetch(rung.checkpoint).error):
                failure = str(error)
            else:
                return rung
        self._pass_over(ladder.rungs[0], failure or lack_of_time)
        return None

    def _fetch(self, checkpoint: str) -> Job:
        if checkpoint not in self._downloads:
            job = Job(checkpoint, partial(locate_checkpoint, checkpoint))
            self._downloads[checkpoint] = job, time.monotonic() + _PATIENCE * self._left()
            try:
                locate_checkpoint(checkpoint, download=False)
            except InputError:
                log.info(f"auto: fetching {checkpoint}")
                self.downloader.submit(job)
        return self._downloads[checkpoint][0]

    def _awaited(self) -> list[str]:
        return [job.title for job in self.downloader.unfinished]

    def _jobs(self, candidate: Candidate) -> list[_Sent]:
        keys, planner = self._missing(candidate), self.planner
        groups = [keys] if keys and candidate.request.entry.managed.folds_share_memory else [[key] for key in keys]
        sharing = min(len(groups), len(self.workers.environments))
        return [
            _Sent(
                candidate,
                group,
                len(group) * planner.seconds_per_run(candidate)
                + (planner.shared_seconds(candidate) / sharing if place < sharing else 0),
            )
            for place, group in enumerate(groups)
        ]

    def _finishing_time(self, candidate: Candidate, instead_of: Candidate | None = None) -> float:
        busy_for = [sent.seconds_left() for sent in self._sent.values() if sent.candidate != instead_of]
        idle = [0.0] * (len(self.workers.environments) - len(busy_for))
        return finishing_time(busy_for + idle, [sent.seconds for sent in self._jobs(candidate)])

    def _send(self, candidate: Candidate) -> None:
        for sent in self._jobs(candidate):
            job = training_job(sent.keys, candidate.request, self.options, self.runtime)
            log.debug(f"auto: {job.title} should take {sent.seconds:.0f} s")
            self._sent[job] = sent
            self.workers.submit(job)

    def _collect(self) -> None:
        for job in self.workers.running:
            self._sent[job].started = self._sent[job].started or time.monotonic()
        pause = min(self._left(), _SECONDS_BETWEEN_LOOKS)
        self.downloader.wait(0 if self._sent else pause)
        finished: list[Candidate] = []
        for job in self.workers.wait(pause):
            sent = self._sent.pop(job)
            if job.error:
                self.reasons.setdefault(str(sent.candidate), f"failed: {job.error}")
            elif job.result:
                self._learn_from(sent.candidate, job.result[-1])
                finished.append(sent.candidate)
            if all(other.candidate != sent.candidate for other in self._sent.values()):
                self._close(sent.candidate)
        for candidate in finished:
            self._step_down_if_late(candidate)

    def _step_down_if_late(self, candidate: Candidate) -> None:
        """A member whose runs show that it cannot finish makes way for a cheaper rung, or else for lesser members."""
        jobs = [job for job, sent in self._sent.items() if sent.candidate == candidate]
        ends = finishing_time([0.0] * len(self.workers.environments), [self._sent[job].seconds_left() for job in jobs])
        if ends <= _LATENESS_TO_BEAR * self._left():
            return
        below, planned = self._fallbacks[str(candidate)]
        pace = max(1, self.planner.seconds_per_run(candidate) / max(planned, 1))

        def fitting(ladder: Ladder) -> list[Candidate]:
            """A finished rung takes no time, and is no reason to give anything up."""
            return [
                rung
                for rung in ladder.rungs
                if 0 < pace * ladder.margin(rung) * self._finishing_time(rung, instead_of=candidate) < self._left()
            ]

        rungs = fitting(below)
        if rungs or (ends > SLOWDOWN_TO_ALLOW_FOR * self._left() and any(map(fitting, self._ladders))):
            lateness = f"it needed {ends:.0f} s more, and {self._left():.0f} s were left"
            self.reasons.setdefault(str(candidate), f"was given up: {lateness}")
            self.workers.cancel(jobs)
            self._sent = {job: sent for job, sent in self._sent.items() if job not in jobs}
        if rungs:
            self._ladders.append(replace(below, rungs=rungs))

    def _learn_from(self, candidate: Candidate, key: RunKey) -> None:
        self.planner.learn_from(load_run(self.planner.workspace, key))
        for sent in self._sent.values():
            if sent.candidate.name == candidate.name and sent.started is None:
                sent.seconds = len(sent.keys) * self.planner.seconds_per_run(candidate)

    def _close(self, candidate: Candidate) -> None:
        if self._missing(candidate):
            self._note_stopped(candidate)
        else:
            log.info(describe_member(self.planner.workspace, self.planner.prepared, candidate))

    def _note_stopped(self, candidate: Candidate) -> None:
        if missing := self._missing(candidate):
            self.reasons.setdefault(str(candidate), f"was stopped by the budget with {len(missing)} fold(s) left")

    def _pass_over(self, candidate: Candidate, reason: str) -> None:
        if not candidate.seed:  # There is always a further seed that does not fit.
            self.reasons.setdefault(candidate.name, f"was passed over: {reason}")
