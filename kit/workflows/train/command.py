"""`train`: run the fold loop here or in workers on the GPUs, and sum up the result."""

from dataclasses import replace
from typing import Any

from kit.core.console import log
from kit.core.failures import TimeLimitReached
from kit.core.results import Result
from kit.members.fold_loop import FoldLoop, TrainOptions
from kit.members.member import seeds_of
from kit.members.recipes import ModelRequest
from kit.training import distributed, pool
from kit.training.runtime import Runtime
from kit.workflows.train import sharing
from kit.workflows.train.display import RunsDisplay
from kit.workflows.train.summary import summarise
from kit.workspace.prepared import Prepared
from kit.workspace.runs import run_keys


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
            _train_pending(loop, len(pending))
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


def _train_pending(loop: FoldLoop, runs: int) -> None:
    model: Any = loop.fitter.recipe.new_model(loop.runtime)
    if loop.runtime.capture == "on":
        obstacle = model.obstacle_to_capture() if model.is_network else "this model is not a network"
        if obstacle:
            loop.runtime = replace(loop.runtime, capture="off")
            if distributed.is_leader():
                log.info(f"training eagerly, without capture: {obstacle}")
    gpus = pool.visible_gpus() if model.is_network and distributed.size() == 1 else []
    at_once = sharing.runs_per_gpu(gpus) if gpus and runs > len(gpus) and not model.is_large else 1
    # A failed capture can spoil CUDA for its whole process, which may be the user's notebook.
    if gpus and (loop.runtime.capture == "on" or min(runs, len(gpus) * at_once) > 1):
        sharing.GpuRuns(loop, gpus, at_once).train()
    else:
        loop.run()


def _next_command(loop: FoldLoop) -> str:
    """A blend needs a seed with all its folds. Until there is one, runs can only be compared."""
    stored, folds = set(run_keys(loop.workspace, loop.name)), loop.prepared.fold_numbers
    is_complete = any(all(replace(key, fold=fold) in stored for fold in folds) for key in loop.keys)
    return loop.workspace.command("blend" if is_complete else "runs")
