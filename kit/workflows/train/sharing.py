"""A command's runs in worker processes on the GPUs: several on each if they are small, and fewer if memory runs out."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import psutil

from kit.core.console import log
from kit.core.failures import KitError, OutOfMemory
from kit.members.fold_loop import FoldLoop
from kit.members.jobs import training_job
from kit.training import pool
from kit.training.runtime import CaptureFailed
from kit.workflows.train.display import ProgressSender
from kit.workspace.runs import RunKey

# A GPU serves its processes in turn, so more of them gain little.
_MOST_RUNS_PER_GPU = 4
# What to allow for a small network's process, of which CUDA's own libraries take most.
_GPU_BYTES_PER_RUN, _HOST_BYTES_PER_RUN = 2 * 2**30, 3 * 2**30


def runs_per_gpu(gpus: Sequence[str]) -> int:
    """How many small networks can train at once on each of these GPUs. Each needs a core to keep it fed."""
    from kit.training import devices

    by_host = min(pool.cpu_cores(), psutil.virtual_memory().available // _HOST_BYTES_PER_RUN) // len(gpus)
    if by_host < 2:  # Asking a GPU for its free memory takes some of it.
        return 1
    return max(1, min(_MOST_RUNS_PER_GPU, by_host, devices.free_gpu_memory() // _GPU_BYTES_PER_RUN))


def _explaining_memory(work: Callable[[], list[RunKey]]) -> list[RunKey]:
    """On a crowded GPU, memory can run out before training too, as when an encoder is loaded."""
    from kit.training import devices

    with devices.explaining_memory():
        return work()


class GpuRuns:
    """A run that lacks memory or cannot be captured goes on from its checkpoint in a new pool that asks for less."""

    def __init__(self, loop: FoldLoop, gpus: list[str], at_once: int) -> None:
        self.loop, self.gpus, self.at_once = loop, gpus, at_once
        self.capture = loop.runtime.capture
        self._waiting = deque(loop.trained_together(loop.pending()))
        self._failures: list[KitError | OSError] = []

    def train(self) -> None:
        while self._waiting:
            places = (self.gpus * self.at_once)[: len(self._waiting)]
            self.at_once = places.count(places[0])
            if len(places) > 1:
                runs = sum(map(len, self._waiting))
                log.info(f"training {runs} runs on {len(set(places))} GPU(s), {len(places)} at once")
            with pool.Pool(pool.gpu_environments(places)) as workers:
                if setback := self._train_until_a_setback(workers):
                    self._ask_for_less(setback)
        if self._failures:  # One run's failure must not cut the others short.
            raise self._failures[0]

    def _train_until_a_setback(self, workers: pool.Pool) -> KitError | None:
        """After a memory or capture error, finish the running jobs, start no more, and return the error."""
        loop, sent, setback = self.loop, dict[pool.Job, list[RunKey]](), None
        runtime = replace(loop.runtime, capture=self.capture, on_progress=ProgressSender())
        can_ask_for_less = self.capture == "on" or self.at_once > 1
        while sent or (self._waiting and not setback):
            while self._waiting and not setback and len(sent) < len(workers.environments):
                job = training_job(self._waiting[0], loop.request, loop.options, runtime)
                job.work = partial(_explaining_memory, job.work)
                sent[job] = self._waiting.popleft()
                workers.submit(job)
            for job in workers.wait():
                keys = sent.pop(job)
                if can_ask_for_less and isinstance(job.error, CaptureFailed | OutOfMemory):
                    setback = job.error
                    self._waiting.appendleft(keys)
                elif job.error:
                    self._failures.append(job.error)
                else:
                    loop.trained += job.result
        return setback

    def _ask_for_less(self, setback: KitError) -> None:
        if self.capture == "on":
            self.capture = "off"
            cause = setback if isinstance(setback, CaptureFailed) else "the captured run crashed or lacked memory"
            log.warning(f"{cause}; going on with eager steps")
        else:
            log.warning(f"out of memory with {self.at_once} runs on a GPU; going on with {self.at_once // 2}")
            self.at_once //= 2
