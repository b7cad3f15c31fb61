"""Worker processes that each do one job at a time, on a GPU or CPU cores of their own.

loky starts them afresh and does not import the caller's script again. So they work from a notebook that has used CUDA,
and from a script without a `__main__` guard.
"""

import logging
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from logging.handlers import QueueHandler
from typing import Any, Self

import loky
import psutil
from tqdm import tqdm

from kit.core.console import log
from kit.core.failures import OutOfMemory, is_lack_of_memory

Environment = dict[str, str]
# As a device, it is what CUDA_VISIBLE_DEVICES says to hide every GPU.
CPU = ""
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


@dataclass(eq=False)
class Job:
    """`work` is called in a worker. That then fills in its `result` or its `error`."""

    title: str
    work: Callable[[], Any]
    result: Any = None
    error: Exception | None = None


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


class Worker:
    """Its process starts with its first job. Workers that share `said` pass on a message that all have only once."""

    def __init__(self, environment: Environment, log_level: int | None = None, said: set[str] | None = None) -> None:
        self.environment, self.log_level = environment, log_level or log.getEffectiveLevel()
        self.device = environment.get("CUDA_VISIBLE_DEVICES")
        self.job: Job | None = None
        self._said = set() if said is None else said
        self._executor: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the process and drop its job. A later job starts a new one."""
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        self.job = self._executor = None

    def submit(self, job: Job) -> None:
        self.job = job
        if self._executor:
            with suppress(loky.BrokenProcessPool):
                self._future: Future[Any] = self._executor.submit(job.work)
                return
        # loky would take a loaded checkpoint for a memory leak, and replace the worker.
        environment = self.environment | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
        self._messages = loky.backend.get_context().SimpleQueue()
        self._executor = loky.ProcessPoolExecutor(
            1, env=environment, initializer=_set_up_worker, initargs=(os.getpid(), self.log_level, self._messages)
        )
        self._future = self._executor.submit(job.work)

    def wait(self, seconds: float = math.inf) -> bool:
        """Whether the job has ended within so many seconds."""
        assert self.job
        end = time.monotonic() + seconds
        while True:
            is_done = wait([self._future], min(end - time.monotonic(), _SECONDS_BETWEEN_LOOKS)).done
            while not self._messages.empty():
                self._pass_on(self._messages.get())
            if is_done:
                break
            if time.monotonic() >= end:
                return False
        job, self.job = self.job, None
        try:
            job.result = self._future.result()
        except loky.BrokenProcessPool:
            job.error = OutOfMemory(
                f"the process that trained {job.title} ended early, perhaps for lack of memory; "
                "the same command goes on from there"
            )
        except Exception as error:
            # On a crowded GPU, memory can run out before training too, as when an encoder is loaded.
            is_unexplained = is_lack_of_memory(error) and not isinstance(error, OutOfMemory)
            job.error = OutOfMemory("out of memory. End other programs that use it") if is_unexplained else error
        return True

    def _pass_on(self, record: logging.LogRecord) -> None:
        if record.name == progress_log.name:
            progress_log.handle(record)
        elif record.msg not in self._said:
            self._said.add(record.msg)
            log.handle(record)
