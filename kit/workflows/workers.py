"""Subprocesses that each train one run at a time, on a GPU or a CPU core of their own.

They are started afresh, not forked, so they also work from a notebook that has used CUDA.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from queue import SimpleQueue
from types import TracebackType
from typing import Any

import kit
from kit.errors import InputError, KitError
from kit.workflows.fold_loop import Order
from kit.workflows.recipes import Request
from kit.workspace.layout import Workspace
from kit.workspace.runs import RunKey


def visible_gpus() -> list[str]:
    from kit.training.devices import gpu_count

    count, listed = gpu_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return (listed.split(",") if listed else [str(index) for index in range(count)])[:count]


def cpu_cores() -> int:
    from joblib import cpu_count  # It respects affinity and container quotas.

    return cpu_count()


def with_threads(threads: int) -> dict[str, str]:
    return dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(max(1, threads)))


def gpu_environments(gpus: Sequence[str]) -> list[dict[str, str]]:
    return [{"CUDA_VISIBLE_DEVICES": gpu} | with_threads(cpu_cores() // len(gpus)) for gpu in gpus]


def start_python(arguments: Sequence[str], environment: dict[str, str], **options: Any) -> subprocess.Popen[str]:
    """A Python that finds this very kit, installed or not."""
    path = os.pathsep.join(filter(None, [str(Path(kit.__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    return subprocess.Popen(
        [sys.executable, *arguments], env=os.environ | environment | {"PYTHONPATH": path}, text=True, **options
    )


class Workers:
    def __init__(self, environments: Sequence[dict[str, str]]) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.processes = [
            start_python(["-m", "kit.workflows.worker"], environment, **pipes) for environment in environments
        ]
        self._idle: SimpleQueue[subprocess.Popen[str]] = SimpleQueue()
        for process in self.processes:
            self._idle.put(process)
        self._threads = ThreadPoolExecutor(len(self.processes))

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        for process in self.processes:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self.processes:
            process.communicate()

    def _send(self, workspace: Workspace, request: Request, order: Order, keys: Sequence[RunKey]) -> bool:
        process, key = self._idle.get(), keys[0]
        folds = [one.fold for one in keys if one.fold is not None]
        order = replace(order, name=key.name, seeds=[key.seed], folds=folds)
        job = {
            "workspace": str(workspace.root),
            "request": [request.model, request.preset, None, dict(request.values)],
            # The monotonic clock is shared by all processes of a machine.
            "order": asdict(order),
        }
        try:
            assert process.stdin and process.stdout
            print(json.dumps(job, default=str), file=process.stdin, flush=True)
            reply = json.loads(process.stdout.readline())
        except (OSError, ValueError):
            raise KitError(f"the process that trained {key} ended early; the same command goes on from there") from None
        finally:
            self._idle.put(process)
        if reply["error"]:
            raise (InputError if reply["status"] == InputError.exit_status else KitError)(reply["error"])
        return reply["trained"]

    def submit(self, workspace: Workspace, request: Request, order: Order, *keys: RunKey) -> Future[bool]:
        """Queue folds of one seed for one process. The result says whether it trained any."""
        return self._threads.submit(self._send, workspace, request, order, keys)
