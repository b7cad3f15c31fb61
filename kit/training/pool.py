"""Worker processes that each do one job at a time, on a GPU or CPU cores of their own.

loky starts them afresh and does not import the caller's script again. So they work from a notebook that has used CUDA,
and from a script without a `__main__` guard.
"""

import logging
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from logging.handlers import QueueHandler
from typing import Any, Self

import loky
import psutil
from tqdm import tqdm

from kit.core.console import log
from kit.core.failures import KitError, OutOfMemory

Environment = dict[str, str]
# Like messages, its records travel from the workers to the process that started them. Only a bar listens to them.
progress_log = logging.getLogger("kit.progress")
progress_log.setLevel(logging.INFO)
progress_log.propagate = False
_SECONDS_BETWEEN_LOOKS = 0.5


def visible_gpus() -> list[str]:
    from kit.training.devices import gpu_count

    count, listed = gpu_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return (listed.split(",") if listed else [str(index) for index in range(count)])[:count]


def cpu_cores() -> int:
    return loky.cpu_count()  # It respects affinity and container quotas.


def with_threads(threads: int) -> Environment:
    return dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(max(1, threads)))


def gpu_environments(gpus: Sequence[str]) -> list[Environment]:
    return [{"CUDA_VISIBLE_DEVICES": gpu} | with_threads(cpu_cores() // len(gpus)) for gpu in gpus]


@dataclass(eq=False)
class Job:
    """`work` is called in a worker. The pool then fills in its `result` or its `error`."""

    title: str
    work: Callable[[], Any]
    result: Any = None
    error: KitError | OSError | None = None


class _ToParent(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        self.queue.put(record)  # type: ignore[attr-defined]  # It arrives before the job's result does.


def _set_up_worker(parent: int, log_level: int, messages: Any) -> None:
    def end_with_the_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(0)  # Nobody should go on training unseen.

    threading.Thread(target=end_with_the_parent, daemon=True).start()
    log.setLevel(log_level)
    # Only the parent can write around its progress bar, or into a notebook's cell.
    log.handlers, progress_log.handlers = [_ToParent(messages)], [_ToParent(messages)]
    tqdm.set_lock(threading.RLock())  # Its own lock is a semaphore, which a killed worker would leak with a warning.


class Pool:
    """Each worker has an executor and a message queue of its own, so that one that dies takes only its job with it."""

    def __init__(self, environments: Sequence[Environment], log_level: int | None = None) -> None:
        self.environments, self.log_level = environments, log_level or log.getEffectiveLevel()
        self._executors: dict[int, Any] = {}
        self._messages: dict[int, Any] = {}
        self._said: set[str] = set()
        self._waiting: deque[Job] = deque()
        self._running: dict[Future[Any], tuple[int, Job]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the workers and drop their jobs. A later job starts new ones."""
        self._waiting.clear()
        self._running.clear()
        while self._executors:
            self._executors.popitem()[1].shutdown(kill_workers=True)

    @property
    def unfinished(self) -> list[Job]:
        return [*(job for _, job in self._running.values()), *self._waiting]

    def submit(self, job: Job) -> None:
        self._waiting.append(job)
        self._start_waiting_jobs()

    def wait(self, seconds: float | None = None) -> list[Job]:
        """The jobs that have ended, as soon as one has or the seconds are over."""
        ended = []
        for future in self._wait_while_logging(math.inf if seconds is None else seconds):
            _, job = self._running.pop(future)
            try:
                job.result = future.result()
            except loky.BrokenProcessPool:
                job.error = OutOfMemory(
                    f"the process that trained {job.title} ended early, perhaps for lack of memory; "
                    "the same command goes on from there"
                )
            except (KitError, OSError) as error:
                job.error = error
            ended.append(job)
        self._start_waiting_jobs()
        return ended

    def _wait_while_logging(self, seconds: float) -> set[Future[Any]]:
        end = time.monotonic() + seconds
        while True:
            done = wait(self._running, min(end - time.monotonic(), _SECONDS_BETWEEN_LOOKS), FIRST_COMPLETED).done
            for messages in self._messages.values():
                while not messages.empty():
                    self._pass_on(messages.get())
            if done or not self._running or time.monotonic() >= end:
                return done

    def _pass_on(self, record: logging.LogRecord) -> None:
        """What every worker says alike, such as how many pairs were cut, is said once."""
        if record.name == progress_log.name:
            progress_log.handle(record)
        elif record.msg not in self._said:
            self._said.add(record.msg)
            log.handle(record)

    def _start_waiting_jobs(self) -> None:
        busy = {worker for worker, _ in self._running.values()}
        for worker in range(len(self.environments)):
            if worker not in busy and self._waiting:
                job = self._waiting.popleft()
                self._running[self._send(worker, job.work)] = worker, job

    def _send(self, worker: int, work: Callable[[], Any]) -> Future[Any]:
        if worker in self._executors:
            with suppress(loky.BrokenProcessPool):
                return self._executors[worker].submit(work)
        # loky would take a loaded checkpoint for a memory leak, and replace the worker.
        environment = self.environments[worker] | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
        messages = self._messages[worker] = loky.backend.get_context().SimpleQueue()
        self._executors[worker] = loky.ProcessPoolExecutor(
            1, env=environment, initializer=_set_up_worker, initargs=(os.getpid(), self.log_level, messages)
        )
        return self._executors[worker].submit(work)
