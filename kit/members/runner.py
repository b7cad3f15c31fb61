"""The worker processes of `train` and `auto`, and how their runs go on after a lack of memory or a failed capture."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from math import inf
from typing import Self

import psutil

from kit.core.console import log
from kit.core.failures import OutOfMemory
from kit.members.fold_loop import FoldLoop, TrainOptions
from kit.members.recipes import ModelRequest
from kit.training import pool
from kit.training.pool import Job, Worker
from kit.training.runtime import CaptureFailed, Runtime
from kit.workspace.prepared_files import load_prepared
from kit.workspace.runs import RunKey

SECONDS_BETWEEN_LOOKS = 0.1
# A GPU serves its processes in turn, so more of them gain little.
_MOST_RUNS_PER_GPU = 4
# What to allow for a small network's process, of which CUDA's own libraries take most.
_GPU_BYTES_PER_RUN, _HOST_BYTES_PER_RUN = 2 * 2**30, 3 * 2**30
prepared_once = cache(load_prepared)


def runs_per_gpu(gpus: Sequence[str]) -> int:
    """How many small networks can train at once on each of these GPUs. Each needs a core to keep it fed."""
    from kit.training import devices

    by_host = min(pool.cpu_cores(), psutil.virtual_memory().available // _HOST_BYTES_PER_RUN) // len(gpus)
    if by_host < 2:  # Asking a GPU for its free memory takes some of it.
        return 1
    return max(1, min(_MOST_RUNS_PER_GPU, by_host, devices.free_gpu_memory() // _GPU_BYTES_PER_RUN))


def train_runs(request: ModelRequest, options: TrainOptions, runtime: Runtime) -> list[RunKey]:
    """A worker's job. Returns the runs that it trained."""
    return FoldLoop(prepared_once(runtime.workspace), request, options, runtime).train()


@dataclass(frozen=True)
class _Assignment:
    job: Job
    then: Callable[[Job], None]
    cutoff: float


class Runner:
    """After a setback, a member asks for less: half as many runs on its device, or eager steps."""

    def __init__(self, log_level: int | None = None) -> None:
        self.workers: list[Worker] = []
        # By member: the most runs that its device may hold while it trains.
        self.at_once: dict[str, int] = {}
        self._log_level, self._said, self._eager = log_level, set[str](), set[str]()
        self._assignments: dict[Worker, _Assignment] = {}
        self._training: dict[Worker, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.close()

    def hire(self, devices: Sequence[str]) -> list[Worker]:
        """A worker for each entry, a GPU or `pool.CPU`. They share the cores."""
        threads = pool.with_threads(pool.cpu_cores() // max(1, len(devices)))
        new = [Worker(threads | {"CUDA_VISIBLE_DEVICES": device}, self._log_level, self._said) for device in devices]
        self.workers += new
        return new

    def start(self, worker: Worker, job: Job, then: Callable[[Job], None], cutoff: float = inf) -> None:
        """`then` is given the job once it has ended. At `cutoff` it is ended by force, and dropped."""
        self._assignments[worker] = _Assignment(job, then, cutoff)
        worker.submit(job)

    def collect(self) -> None:
        for worker, assignment in list(self._assignments.items()):
            has_ended = worker.wait(0)
            if has_ended or time.monotonic() >= assignment.cutoff:
                del self._assignments[worker]
                self._training.pop(worker, None)
                if assignment.job.error or not has_ended:  # A CUDA error spoils its process for good.
                    worker.close()
                if has_ended:
                    assignment.then(assignment.job)

    def _beside(self, worker: Worker) -> list[Worker]:
        return [other for other in self.workers if other.device == worker.device and other is not worker]

    def in_the_way(self, worker: Worker, name: str) -> list[Worker]:
        """Those whose training must end before this worker can train the member."""
        company = {other: self._training[other] for other in self._beside(worker) if other in self._training}
        is_full = len(company) >= min(self.at_once.get(member, inf) for member in (name, *company.values()))
        return [other for other in self._training if other is worker or (is_full and other in company)]

    def train(
        self,
        worker: Worker,
        name: str,
        work: Callable[[Runtime], object],
        runtime: Runtime,
        then: Callable[[Job], None],
        cutoff: float = inf,
    ) -> None:
        """A job that ends with neither a result nor an error met a setback. Sent again, it goes on from there."""
        beside = self._beside(worker)
        at_once = min(len(beside) + 1, self.at_once.get(name, len(self.workers)))
        for other in beside:
            if at_once <= len(beside) and not other.job:  # Even an idle process holds memory.
                other.close()
        runtime = replace(runtime, capture="off") if name in self._eager else runtime

        def ended(job: Job) -> None:
            if self._asks_for_less(name, job.error, at_once, may_be_captured=runtime.capture != "off"):
                job.error = None
            then(job)

        self._training[worker] = name
        self.start(worker, Job(name, partial(work, runtime)), ended, cutoff)

    def _asks_for_less(self, name: str, error: Exception | None, at_once: int, *, may_be_captured: bool) -> bool:
        """Other workers may have met the same error before."""
        if isinstance(error, OutOfMemory) and at_once > 1:
            if at_once // 2 < self.at_once.get(name, inf):
                self.at_once[name] = at_once // 2
                log.warning(f"{name}: out of memory with {at_once} runs on a device; going on with {at_once // 2}")
            return True
        if isinstance(error, CaptureFailed | OutOfMemory) and may_be_captured:
            if name not in self._eager:
                self._eager.add(name)
                cause = error if isinstance(error, CaptureFailed) else "a run crashed or lacked memory"
                log.warning(f"{name}: {cause}; going on with eager steps")
            return True
        return False
