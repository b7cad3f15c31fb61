"""`auto`: spend a time budget on the members that pay most, and end with a submission inside it."""

import time
from contextlib import ExitStack
from dataclasses import replace

from kit.errors import InputError
from kit.metrics import decide, score
from kit.results import BlendResult
from kit.workflows import workers
from kit.workflows.blending import BlendOrder, blend
from kit.workflows.fold_loop import FoldLoop, Order
from kit.workflows.members import load_seeds
from kit.workflows.planning import Candidate, Planner, probe
from kit.workflows.recipes import make_request
from kit.workflows.scheduling import Scheduler
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.runs import load_runs

# Times as multiples of what lexical takes for one pass over a pair, which is measured on the spot.
_LEXICAL_RUN, _TEXT_BLEND, _GRAPH_BLEND = 1.0, 1.5, 4.5
_MARGIN = 3.0
# Workers take some seconds to start, so less time than this is not worth theirs.
_LEAST_TRAINING_SECONDS = 25.0
_MOST_CPU_WORKERS = 5
# Word overlap says little when lexical removes less than this share of the majority answer's errors.
_TELLING = 0.6
_LEXICAL = Candidate("lexical", "lexical")


def _train_lexical(workspace: Workspace, prepared: Prepared, order: Order) -> None:
    """An unfinished `lexical` is completed with its own settings, whatever they are."""
    begun = load_runs(workspace, "lexical")
    request = make_request("lexical", "default", begun[0].folder / "run.json" if begun else None, {})
    FoldLoop(workspace, prepared, request, order).run()


def overlap_tells(workspace: Workspace, prepared: Prepared) -> bool:
    labels, seed = prepared.train.labels, load_seeds(workspace, prepared, ["lexical:0"])[0]
    errors = 1 - score(labels, decide(seed.out_of_fold))["accuracy"]
    return bool(errors <= (1 - _TELLING) * min(labels.mean(), 1 - labels.mean()))


def _start_workers(planner: Planner) -> workers.Workers:
    gpus, cores = workers.visible_gpus(), workers.cpu_cores()
    planner.has_gpu, planner.workers = bool(gpus), len(gpus) or min(cores, _MOST_CPU_WORKERS)
    planner.threads = max(1, cores // planner.workers)
    # Small networks train nearly twice as fast in two processes as in one with two threads.
    on_cpu = [workers.with_threads(planner.threads)] * planner.workers
    return workers.Workers(workers.gpu_environments(gpus) if gpus else on_cpu)


def auto(workspace: Workspace, prepared: Prepared, end: float, order: BlendOrder, *, weights: bool) -> BlendResult:
    def left() -> float:
        return end - time.monotonic()

    order.check(workspace)
    load_seeds(workspace, prepared)  # Runs made on other data are refused now, not when the time is spent.
    planner, notes = Planner(workspace, prepared), []
    unit = probe(workspace, prepared, "lexical", {}, 1500) * (len(prepared.train) + len(prepared.test))
    for_lexical = len(planner.missing(_LEXICAL)) * (_LEXICAL_RUN * unit + 0.2)
    for_text_blend = _MARGIN + _TEXT_BLEND * unit
    reserve = for_text_blend + _GRAPH_BLEND * unit * ("graph" in order.methods(prepared))
    if for_lexical + for_text_blend > left():
        raise InputError(
            f"the budget is too small: lexical and its blend need about {for_lexical + for_text_blend:.0f} s on this "
            f"machine, and {max(0, left()):.0f} s are left after starting. Raise --budget"
        )
    with ExitStack() as stack:
        # The workers do their slow imports while lexical trains.
        has_time = left() > for_lexical + reserve + _LEAST_TRAINING_SECONDS
        pool = stack.enter_context(_start_workers(planner)) if has_time else None
        if planner.missing(_LEXICAL):
            _train_lexical(workspace, prepared, Order(weights=weights, deadline=end - _MARGIN))
        if pool and not planner.missing(_LEXICAL):
            if not (tells := overlap_tells(workspace, prepared)):
                notes.append("Word overlap says little here, so pretrained models came first.")
            scheduler = Scheduler(planner, pool, end - reserve, weights)
            scheduler.run(tells)
            notes += [f"{name} was passed over: {error}" for name, error in scheduler.failures.items()]
    if left() < 0.8 * reserve:
        order = replace(order, among=("mean", "stack") if left() > for_text_blend else ("mean",))
        notes.append(
            f"Time was short, so only {' and '.join(order.among)} could be tried; `python -m kit.blend` tries all."
        )
    result = blend(workspace, prepared, order)
    result.notes[-1:-1] = notes
    return result
