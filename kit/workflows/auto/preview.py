"""`auto --plan`: the members that a budget may reach on this machine. It stores no run and downloads nothing."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from kit.core.results import Result
from kit.members.fitter import Fitter
from kit.members.recipes import make_recipe, make_request
from kit.models.pretrained.encoders import Encoder
from kit.training import pool
from kit.training.runtime import Runtime
from kit.workflows.auto import jobs
from kit.workflows.auto.plan import BASELINE, Candidate, plan
from kit.workflows.auto.roster import Roster
from kit.workflows.auto.scheduler import MOST_CPU_WORKERS, gpu_bytes
from kit.workflows.auto.survey import Survey, survey
from kit.workflows.auto.trials import is_at_hand, paces_of
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared


def preview(workspace: Workspace, prepared: Prepared, budget: float, own: Sequence[Encoder], weights: bool) -> Result:
    gpus, cpu_workers = len(pool.visible_gpus()), min(pool.cpu_cores(), MOST_CPU_WORKERS)
    runtime, workers = Runtime(workspace=workspace, quiet=True), gpus or cpu_workers
    with threadpool_limits(pool.cpu_cores() // cpu_workers):
        found = _survey(prepared, runtime, own, gpu_bytes() if gpus else 0)
        readers = [encoder for encoder in found.encoders if encoder.use == "reader" and is_at_hand(encoder.checkpoint)]
        tried = {one: jobs.try_encoder(Candidate("", "", encoder=one), found, runtime) for one in readers[:1]}
    left, roster, rows, read = budget * workers, Roster(workspace, prepared, weights), [], set()
    for candidate in [BASELINE, *plan(found, paces_of(found, tried), left)]:
        if candidate.reads in read:
            candidate = replace(candidate, pass_seconds=candidate.uncached_seconds)
        is_done = not roster.missing(candidate)
        if not candidate.seed and (is_done or roster.admits(candidate, left, workers)):
            left -= 0 if is_done else roster.least_seconds(candidate)
            rows.append(_row(candidate, is_done))
            read.add(candidate.reads)
    machine = f"{gpus} GPU(s) with {found.gpu_bytes / 2**30:.0f} GiB free" if gpus else f"{pool.cpu_cores()} core(s)"
    notes = [
        *(f"{name} {reason}." for name, reason in roster.reasons.items()),
        f"On {machine}, auto takes these in order until the time is spent, and then further seeds.",
        "It tries each checkpoint first, and passes over one that is too slow, of no help or not to be had.",
    ]
    return Result(rows, notes)


def _survey(prepared: Prepared, runtime: Runtime, own: Sequence[Encoder], free_bytes: int) -> Survey:
    """The plan depends on how well the baseline does, so one fold of it is fitted and thrown away."""
    recipe = make_recipe(runtime.workspace, prepared, make_request(BASELINE.model, "default", None, {}))
    out_of_fold, fold = np.full(prepared.task.target.shape(len(prepared.train)), np.nan), prepared.fold_numbers[0]
    started = time.monotonic()
    out_of_fold[prepared.rows_in(fold)] = Fitter(prepared, recipe, runtime).fit(fold, 0, BASELINE.name).out_of_fold
    return survey(prepared, out_of_fold, time.monotonic() - started, own, free_bytes)


def _row(candidate: Candidate, is_done: bool) -> dict[str, object]:
    values = {key: value for key, value in candidate.values.items() if (key, value) != ("layers", 0)}
    checkpoint = values.pop("checkpoint", None)
    absent = candidate.encoder and not is_at_hand(candidate.encoder.checkpoint)
    return {
        "member": candidate.name,
        "model": candidate.model,
        "status": "done" if is_done else "to download" if absent else "to train",
        "checkpoint": checkpoint,
        "settings": " ".join(f"{key}={value}" for key, value in values.items()),
    }
