"""`train`: run the fold loop here or in workers on the GPUs, and sum up the result."""

import time
from collections import deque
from dataclasses import replace
from functools import partial
from typing import Any

from kit.core.console import log
from kit.core.failures import TimeLimitReached
from kit.core.results import Result
from kit.members import runner
from kit.members.fold_loop import FoldLoop, TrainOptions
from kit.members.member import seeds_of
from kit.members.recipes import ModelRequest
from kit.training import distributed, pool
from kit.training.runtime import Runtime
from kit.workflows.train.display import ProgressSender, RunsDisplay
from kit.workflows.train.summary import summarise
from kit.workspace.prepared import Prepared
from kit.workspace.runs import RunKey, run_keys


def train(prepared: Prepared, request: ModelRequest, options: TrainOptions, runtime: Runtime) -> Result:
    display = RunsDisplay()
    loop = FoldLoop(prepared, request, options, replace(runtime, on_progress=display.report))
    loop.check()
    if runtime.log_with:
        _check_trackers(loop)
    loop.fetch_pretrained()
    distributed.leader_does(loop.check_finished)
    if pending := loop.pending():
        with display.showing(loop.name, len(pending)):
            _train_pending(loop)
    result = _result(loop)
    result.notes.append(f"Next: {_next_command(loop)}")
    return result


def _check_trackers(loop: FoldLoop) -> None:
    from kit.training.trackers import check_trackers

    check_trackers(loop.runtime.log_with)
    if not loop.request.entry.managed.is_network:
        log.info(f"{loop.name} is not a network, so --log-with has no curves to send")


def _result(loop: FoldLoop) -> Result:
    if left := loop.pending():
        raise TimeLimitReached(
            f"stopped by the time limit with {len(left)} of {len(loop.keys)} runs left: {', '.join(map(str, left))}. "
            "Run the same command to go on; in a new workspace, add --from with this one"
        )
    return distributed.leader_does(
        lambda: summarise(seeds_of(loop.workspace, loop.prepared, loop.keys), loop.trained, loop.prepared)
    )


def _train_pending(loop: FoldLoop) -> None:
    model: Any = loop.fitter.recipe.new_model(loop.runtime)
    if loop.runtime.capture == "on" and (obstacle := model.obstacle_to_capture()) and distributed.is_leader():
        log.info(f"training eagerly, without capture: {obstacle}")
    loop.runtime = replace(loop.runtime, capture=model.capture)
    gpus = pool.visible_gpus() if model.is_network and distributed.size() == 1 else []
    waiting = deque(loop.trained_together(loop.pending()))
    at_once = runner.runs_per_gpu(gpus) if gpus and len(waiting) > len(gpus) and not model.is_large else 1
    places = (gpus * at_once)[: len(waiting)]
    if len(places) > 1:
        log.info(f"training {sum(map(len, waiting))} runs on {len(set(places))} GPU(s), {len(places)} at once")
    # A failed capture can spoil CUDA for its whole process, which may be the user's notebook.
    if len(places) > 1 or (places and loop.runtime.capture == "on"):
        _train_in_workers(loop, waiting, places)
    else:
        loop.run()


def _train_in_workers(loop: FoldLoop, waiting: deque[list[RunKey]], places: list[str]) -> None:
    """Each entry of `waiting` holds folds of one seed."""
    runtime, failures = replace(loop.runtime, on_progress=ProgressSender()), list[Exception]()

    def ended(keys: list[RunKey], job: pool.Job) -> None:
        if job.error:
            failures.append(job.error)
        elif job.result is None:
            waiting.appendleft(keys)
        else:
            loop.trained += job.result

    with runner.Runner() as running:
        workers = running.hire(places)
        while waiting or any(worker.job for worker in workers):
            for worker in workers:
                if waiting and not running.in_the_way(worker, loop.name):
                    keys = waiting.popleft()
                    folds = [key.fold for key in keys if key.fold is not None]
                    options = replace(loop.options, name=loop.name, seeds=[keys[0].seed], folds=folds)
                    work = partial(runner.train_runs, loop.request, options)
                    running.train(worker, loop.name, work, runtime, partial(ended, keys))
            time.sleep(runner.SECONDS_BETWEEN_LOOKS)
            running.collect()
    if failures:  # One run's failure must not cut the others short.
        raise failures[0]


def _next_command(loop: FoldLoop) -> str:
    """A blend needs a seed with all its folds. Until there is one, runs can only be compared."""
    stored, folds = set(run_keys(loop.workspace, loop.name)), loop.prepared.fold_numbers
    is_complete = any(all(replace(key, fold=fold) in stored for fold in folds) for key in loop.keys)
    return loop.workspace.command("blend" if is_complete else "runs")
