"""`auto`'s worker processes. It chooses the worker for each job, so each has a pool of its own."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from kit.core.console import log
from kit.core.failures import KitError, OutOfMemory, is_lack_of_memory
from kit.training import pool
from kit.workflows.train.sharing import runs_per_gpu

_MOST_CPU_WORKERS = 5
CPU = "cpu"


@dataclass
class _Assignment:
    """`then` is given the job once it has ended. At `cutoff` it is ended by force."""

    job: pool.Job
    then: Callable[[pool.Job], None]
    cutoff: float


def _guarded(work: Callable[[], Any]) -> Any:
    """Whatever goes wrong in a worker, a CUDA error included, must cost no more than its job."""
    try:
        return work()
    except (KitError, OSError):
        raise
    except Exception as error:
        log.debug("the job failed", exc_info=True)
        first_line = str(error).strip().partition("\n")[0]
        kind = OutOfMemory if is_lack_of_memory(error) else KitError
        raise kind(f"{type(error).__name__}: {first_line}") from None


class Worker:
    """Its process starts with its first job."""

    def __init__(self, device: str, environment: pool.Environment) -> None:
        # Each run's own messages would bury the line for each member.
        level = logging.DEBUG if log.isEnabledFor(logging.DEBUG) else max(logging.WARNING, log.getEffectiveLevel())
        self.device, self._pool = device, pool.Pool([environment], level)
        self._assignment: _Assignment | None = None

    @property
    def is_busy(self) -> bool:
        return self._assignment is not None

    @property
    def title(self) -> str:
        return self._assignment.job.title if self._assignment else ""

    def start(self, title: str, work: Callable[[], Any], then: Callable[[pool.Job], None], cutoff: float) -> None:
        self._assignment = _Assignment(pool.Job(title, partial(_guarded, work)), then, cutoff)
        self._pool.submit(self._assignment.job)

    def collect(self) -> None:
        """Hand over a job that has ended, and end one that is overdue."""
        if not (assignment := self._assignment):
            return
        if self._pool.wait(0):
            self._assignment = None
            if assignment.job.error:  # A CUDA error spoils its process for good.
                self.stop()
            assignment.then(assignment.job)
        elif time.monotonic() >= assignment.cutoff:
            self.stop()

    def stop(self) -> None:
        """End the process. A later job starts a new one."""
        self._assignment = None
        self._pool.close()


def cpu_threads() -> int:
    """Small networks train nearly twice as fast in two processes as in one with two threads."""
    return pool.cpu_cores() // min(pool.cpu_cores(), _MOST_CPU_WORKERS)


def cpu_workers() -> list[Worker]:
    environment = pool.with_threads(cpu_threads()) | {"CUDA_VISIBLE_DEVICES": ""}
    return [Worker(CPU, environment) for _ in range(min(pool.cpu_cores(), _MOST_CPU_WORKERS))]


def gpu_workers() -> list[Worker]:
    """As many on each usable GPU as there is room for small networks."""
    gpus = pool.visible_gpus()
    places = gpus * runs_per_gpu(gpus) if gpus else []
    return list(map(Worker, places, pool.gpu_environments(places)))
