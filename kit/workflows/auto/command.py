"""`auto`: spend a time budget on the members that pay most, and end with a submission inside it."""

import time
from collections.abc import Sequence
from math import ceil

import numpy as np

from kit.core.console import countdown
from kit.core.failures import InputError, KitError
from kit.core.results import BlendResult
from kit.members.fitter import LARGE_TEST_SET
from kit.members.fold_loop import TrainOptions
from kit.members.member import load_seeds
from kit.members.recipes import make_recipe, make_request
from kit.models import Context
from kit.models.pretrained.encoders import Encoder
from kit.training import pool
from kit.training.runtime import Runtime
from kit.workflows.auto.plan import BASELINE
from kit.workflows.auto.scheduler import Scheduler
from kit.workflows.auto.submission import Submission
from kit.workflows.blend.options import BlendOptions
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared

# Until one has been timed, a blend's seconds are guessed as multiples of a fold of the baseline.
_TEXT_BLEND, _GRAPH_BLEND = 1.3, 3.0
_SECONDS_TO_START = 3.0
_TIMED_PAIRS = 500


def auto(
    workspace: Workspace,
    prepared: Prepared,
    end: float,
    blending: BlendOptions,
    training: TrainOptions,
    own: Sequence[Encoder],
) -> BlendResult:
    blending.check(workspace)
    load_seeds(workspace, prepared)  # Runs made on other data are refused now, not when the time is spent.
    pace, trained, tested = _baseline_pace(workspace, prepared), len(prepared.train), len(prepared.test)
    fold_seconds = pace * (trained + tested)
    blend_seconds = fold_seconds * (_TEXT_BLEND + _GRAPH_BLEND * ("graph" in blending.methods(prepared)))
    submission = Submission(workspace, prepared, blending, blend_seconds)
    scheduler = Scheduler(submission, training, end, own)
    roster = scheduler.roster
    rounds = ceil(len(roster.missing(BASELINE)) / len(scheduler.workers))
    test_passes = min(rounds, 1) if tested > LARGE_TEST_SET else rounds
    needed = _SECONDS_TO_START + pace * (rounds * trained + test_passes * tested) + fold_seconds * _TEXT_BLEND
    if needed > (left := max(0, end - time.monotonic())):
        raise InputError(
            f"the budget is too small: {BASELINE} and its blend need about {needed:.0f} s on this machine, "
            f"and {left:.0f} s are left after starting. Raise --budget"
        )
    with countdown("auto", end) as tick:
        scheduler.run(tick)
        if not load_seeds(workspace, prepared):
            raise KitError(f"no run was finished, so there is nothing to blend. {' '.join(roster.notes())}")
        tick("blend")
        result = submission.finish(end + scheduler.grace, pool.cpu_cores() // len(scheduler.workers))
    result.add_notes(roster.notes())
    return result


def _baseline_pace(workspace: Workspace, prepared: Prepared) -> float:
    """Seconds for each pair in a real, small fit. An even smaller one pays for the imports."""
    recipe = make_recipe(workspace, prepared, make_request(BASELINE.model, "default", None, {}))
    order = np.random.default_rng(0).permutation(len(prepared.train)).tolist()
    each_label = np.unique(prepared.train.labels, return_index=True)[1][:100].tolist()
    for count in (8, _TIMED_PAIRS):
        started = time.monotonic()
        pairs = prepared.train.take([*each_label, *order[:count]]).map_text(recipe.text)
        recipe.new_model(Runtime(quiet=True)).fit(pairs, Context(task=prepared.task))
    return (time.monotonic() - started) / len(pairs)
