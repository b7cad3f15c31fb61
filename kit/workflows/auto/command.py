"""`auto`: spend a time budget on the members that pay most, and end with a submission inside it."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from kit.core.console import countdown, log, logging_from
from kit.core.failures import InputError
from kit.core.metrics import decide, score
from kit.core.results import BlendResult
from kit.members.fold_loop import FoldLoop, TrainOptions
from kit.members.member import load_seeds
from kit.members.recipes import make_request
from kit.models.registry import BASELINE
from kit.training import pool
from kit.training.runtime import Runtime
from kit.workflows.auto.candidates import Candidate, Ladder, describe_member, describe_workload, offered_ladders
from kit.workflows.auto.planner import Planner, probe
from kit.workflows.auto.scheduler import Scheduler
from kit.workflows.blend.command import blend
from kit.workflows.blend.options import BlendOptions
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.runs import load_runs

# Times as multiples of what the baseline takes for one pass over the pairs, which is measured on the spot.
_BASELINE_RUN, _TEXT_BLEND, _GRAPH_BLEND = 1.0, 1.3, 3.0
_MARGIN = 3.0
# A longer budget has more members to blend.
_SHARE_FOR_MORE_MEMBERS = 0.015
# Workers take some seconds to start, so less time than this is not worth theirs.
_LEAST_TRAINING_SECONDS = 20.0
_SECONDS_WORTH_TIMING_AGAIN = 240.0
_MOST_CPU_WORKERS = 5
# Word overlap says little when the baseline removes less than this share of the majority answer's errors.
_TELLING = 0.6
_BASELINE = Candidate(BASELINE, BASELINE)


def auto(
    workspace: Workspace, prepared: Prepared, end: float, blending: BlendOptions, training: TrainOptions
) -> BlendResult:
    def left() -> float:
        return end - time.monotonic()

    blending.check(workspace)
    load_seeds(workspace, prepared)  # Runs made on other data are refused now, not when the time is spent.
    unit = probe(workspace, prepared, _BASELINE, 1500) * (len(prepared.train) + len(prepared.test))
    for_baseline = len(_BASELINE.missing(workspace, prepared)) * (_BASELINE_RUN * unit + 0.2)
    for_text_blend = _MARGIN + _TEXT_BLEND * unit
    reserve = for_text_blend + _GRAPH_BLEND * unit * ("graph" in blending.methods(prepared))
    spare = _SHARE_FOR_MORE_MEMBERS * left()
    if for_baseline + for_text_blend > left():
        raise InputError(
            f"the budget is too small: {BASELINE} and its blend need about {for_baseline + for_text_blend:.0f} s on "
            f"this machine, and {max(0, left()):.0f} s are left after starting. Raise --budget"
        )
    notes = [f"Only {BASELINE} was trained: a larger --budget leaves time for other models."]
    with ExitStack() as stack:
        tick, workers = stack.enter_context(countdown("auto", end)), None
        if left() > for_baseline + reserve + _LEAST_TRAINING_SECONDS:
            workers = stack.enter_context(pool.Pool(_environments(), _level_for_runs()))
            workers.warm_up()
        tick(BASELINE)
        _train_baseline(prepared, training, Runtime(workspace=workspace, deadline=end - _MARGIN))
        if workers and not _BASELINE.missing(workspace, prepared):
            notes = _train_members(workspace, prepared, workers, training, end - reserve - spare, tick)
    if left() < 0.7 * reserve:
        blending = replace(blending, among=("mean", "stack") if left() > for_text_blend else ("mean",))
        notes.append(
            f"Time was short, so only {' and '.join(blending.among)} could be tried; `python -m kit.blend` tries all."
        )
    result = blend(workspace, prepared, blending)
    result.notes[-2:-2] = notes
    return result


def _level_for_runs() -> int:
    """Each run's own messages would bury the line for each member."""
    return logging.DEBUG if log.isEnabledFor(logging.DEBUG) else max(logging.WARNING, log.getEffectiveLevel())


def _environments() -> list[pool.Environment]:
    if gpus := pool.visible_gpus():
        return pool.gpu_environments(gpus)
    # Small networks train nearly twice as fast in two processes as in one with two threads.
    workers = min(pool.cpu_cores(), _MOST_CPU_WORKERS)
    return [pool.with_threads(pool.cpu_cores() // workers)] * workers


def _train_baseline(prepared: Prepared, options: TrainOptions, runtime: Runtime) -> None:
    """An unfinished one is completed with its own settings, whatever they are."""
    workspace = runtime.workspace
    if _BASELINE.missing(workspace, prepared):
        begun = load_runs(workspace, BASELINE)
        request = make_request(BASELINE, "default", begun[0].folder / "run.json" if begun else None, {})
        with logging_from(_level_for_runs()):
            FoldLoop(prepared, request, options, runtime).train()
        if not _BASELINE.missing(workspace, prepared):
            log.info(describe_member(workspace, prepared, _BASELINE))


def overlap_tells(workspace: Workspace, prepared: Prepared) -> bool:
    labels, seed = prepared.train.labels, load_seeds(workspace, prepared, [f"{BASELINE}:0"])[0]
    errors = 1 - score(labels, decide(seed.out_of_fold))["accuracy"]
    return bool(errors <= (1 - _TELLING) * min(labels.mean(), 1 - labels.mean()))


def _without_checkpoints(ladders: list[Ladder]) -> list[Ladder]:
    return [ladder for ladder in ladders if not any(rung.checkpoint for rung in ladder.rungs)]


def _ladders_for_the_sample(ladders: list[Ladder]) -> list[Ladder]:
    """A first try of the kit should be quick, and download nothing."""
    return [replace(ladder, seed_worth=0) for ladder in _without_checkpoints(ladders)[:2]]


def _train_members(
    workspace: Workspace,
    prepared: Prepared,
    workers: pool.Pool,
    options: TrainOptions,
    deadline: float,
    tick: Callable[[str], None],
) -> list[str]:
    """Returns notes on what was not trained, and why."""
    tells = overlap_tells(workspace, prepared)
    workload = describe_workload(prepared, overlap_tells=tells, has_gpu=bool(pool.visible_gpus()))
    ladders = offered_ladders(workload)
    yardstick = _without_checkpoints(ladders)[0].rungs[0]
    if prepared.manifest.sample:
        ladders = _ladders_for_the_sample(ladders)
    threads = max(1, pool.cpu_cores() // len(workers.environments))
    timings = 3 if deadline - time.monotonic() > _SECONDS_WORTH_TIMING_AGAIN else 1
    planner = Planner(workspace, prepared, workload, yardstick, threads, timings)
    # Runs stop a little early, so that they save a checkpoint before their workers are ended.
    runtime = Runtime(workspace=workspace, precision="auto", deadline=deadline - 1)
    with pool.Pool([{}], _level_for_runs()) as downloader:
        scheduler = Scheduler(planner, workers, downloader, options, runtime, deadline)
        scheduler.run(ladders, tick)
    notes = [] if tells else ["Word overlap says little here, so pretrained models came first."]
    return notes + [f"{name} {reason}." for name, reason in scheduler.reasons.items()]
