"""Keeping `auto`'s workers busy until a deadline, with members that can finish before it."""

import heapq
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field

from kit.console import say
from kit.errors import KitError
from kit.workflows.fold_loop import Order
from kit.workflows.planning import Candidate, Planner
from kit.workflows.recipes import make_request
from kit.workflows.workers import Workers
from kit.workspace.runs import RunKey, load_run


def finishing_time(busy_for: list[float], jobs: int, seconds: float) -> float:
    """When the last of `jobs` ends, if each goes to the worker that is free first."""
    free_at, end = sorted(busy_for), 0.0
    for _ in range(jobs):
        end = free_at[0] + seconds
        heapq.heapreplace(free_at, end)
    return end


@dataclass
class Scheduler:
    """A member is chosen as soon as one worker is idle, so an odd fold shares its round with the next member."""

    planner: Planner
    pool: Workers
    deadline: float
    weights: bool
    failures: dict[str, str] = field(default_factory=dict)
    # Each unfinished job with its first run and its expected seconds.
    _running: dict[Future[bool], tuple[RunKey, float]] = field(default_factory=dict)

    def _left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def _wait_until(self, unfinished: int) -> None:
        while len(self._running) > unfinished and self._left():
            for future in wait(self._running, self._left(), FIRST_COMPLETED).done:
                key, _ = self._running.pop(future)
                try:
                    if future.result():
                        self.planner.measured[key.name] = load_run(self.planner.workspace, key).record["total_seconds"]
                except KitError as error:
                    self.failures.setdefault(key.name, str(error))

    def _try(self, candidate: Candidate) -> bool:
        keys, seconds = self.planner.missing(candidate), self.planner.seconds_per_job(candidate)
        jobs = [keys] if candidate.folds_share_work else [[key] for key in keys]
        busy_for = [self.planner.measured.get(key.name, guess) for key, guess in self._running.values()]
        needed = finishing_time(busy_for + [0.0] * (self.planner.workers - len(busy_for)), len(jobs), seconds)
        if needed > self._left():
            return False
        say(f"auto: {candidate.name} seed {candidate.seed}, about {needed:.0f} s of the {self._left():.0f} s left")
        # The worker, not this process, fetches any checkpoint: it can be stopped when the time is up.
        order = Order(weights=self.weights, deadline=self.deadline - 1)
        request = make_request(candidate.model, "default", None, candidate.values)
        for job in jobs:
            self._running[self.pool.submit(self.planner.workspace, request, order, *job)] = job[0], seconds
        return True

    def run(self, overlap_tells: bool) -> None:
        for ladder in self.planner.ladders(overlap_tells):
            if all(self.planner.missing(rung) for rung in ladder):
                self._wait_until(self.planner.workers - 1)
                if not self._left():
                    return
                for rung in ladder:
                    if rung.name not in self.failures and self._try(rung):
                        break
        self._wait_until(0)
