"""What `auto` asks of its workers. Only they import the models, which takes seconds."""

import time
from collections.abc import Sequence
from dataclasses import replace

from kit.core.console import log
from kit.core.failures import KitError
from kit.core.results import BlendResult
from kit.members.fold_loop import TrainOptions
from kit.members.recipes import ModelRequest, make_request
from kit.members.runner import prepared_once, train_runs
from kit.models.pretrained.checkpoint_folders import locate_checkpoint
from kit.models.registry import find_model
from kit.training.runtime import Runtime
from kit.workflows.auto.plan import Candidate
from kit.workflows.auto.survey import count_characters
from kit.workflows.blend.command import blend
from kit.workflows.blend.options import BlendOptions
from kit.workspace.layout import Workspace
from kit.workspace.runs import RunKey, run_keys

_TIMED_TEXTS, _TIMED_SECONDS = 16, 0.4
_SMALLER_BATCHES = 4


def in_brief(error: Exception) -> str:
    """Whatever goes wrong in a worker, a CUDA error included, costs no more than its job and a line."""
    if isinstance(error, KitError | OSError):
        return str(error)
    log.debug(f"the job failed: {error.__cause__}")
    return ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])


def import_encoders() -> None:
    """For a worker that has to wait anyway."""
    from kit.models.pretrained.loading import import_transformers

    import_transformers()
    find_model("bert_esim")


def request_for(workspace: Workspace, candidate: Candidate) -> ModelRequest:
    """A name that has runs goes on with their settings, whatever they are."""
    if begun := run_keys(workspace, candidate.name):
        return make_request(candidate.model, "default", begun[0].folder(workspace) / "run.json", {})
    request = make_request(candidate.model, "default", None, candidate.values)
    if not candidate.has_small_batches:
        return request
    smaller = {"batch_size": max(1, request.settings().batch_size // _SMALLER_BATCHES)}
    return replace(request, values={**request.values, **smaller, "gradient_accumulation": _SMALLER_BATCHES})


def train_folds(candidate: Candidate, folds: Sequence[int], options: TrainOptions, runtime: Runtime) -> list[RunKey]:
    options = replace(options, name=candidate.name, seeds=[candidate.seed], folds=folds)
    return train_runs(request_for(runtime.workspace, candidate), options, runtime)


def time_encoder(checkpoint: str, sample: list[str]) -> float:
    """Seconds for each character of these texts. Texts are read in batches of like length, so they are timed so too."""
    from kit.models.states.encoder import StateSettings
    from kit.training.devices import choose_precision

    reader = StateSettings().reader(locate_checkpoint(checkpoint), choose_precision("auto", large_network=True))
    typical = sorted(sample, key=len)[len(sample) * 2 // 3]
    reader.read([typical])  # This loads it.
    count = _TIMED_TEXTS
    while True:
        started = time.monotonic()
        reader.read([typical] * count)
        if (seconds := time.monotonic() - started) >= _TIMED_SECONDS or count >= len(sample):
            return seconds / count_characters([typical] * count)
        count *= 2


def blend_runs(workspace: Workspace, options: BlendOptions, to_beat: float | None) -> BlendResult | None:
    return blend(workspace, prepared_once(workspace), options, to_beat)
