"""What `auto` asks of its workers. Only they import the models, which takes seconds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

from kit.core.console import log
from kit.core.failures import KitError
from kit.core.results import BlendResult
from kit.members.fold_loop import TrainOptions
from kit.members.recipes import ModelRequest, make_recipe, make_request
from kit.members.runner import prepared_once, train_runs
from kit.models import Context
from kit.models.pretrained.checkpoint_folders import locate_checkpoint
from kit.models.registry import find_model
from kit.training.runtime import Runtime
from kit.workflows.auto.plan import TRAINING_COST, Candidate
from kit.workflows.auto.survey import Survey, count_characters, count_in_pairs
from kit.workflows.blend.command import blend
from kit.workflows.blend.options import BlendOptions
from kit.workspace.layout import Workspace
from kit.workspace.runs import RunKey, run_keys

_TIMED_TEXTS, _TIMED_SECONDS = 16, 0.4
# By whether there is a GPU.
_TIMED_UPDATES = {False: 2, True: 8}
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
    settings = request.settings()
    size = max(1, settings.batch_size // _SMALLER_BATCHES)
    smaller = {
        "batch_size": size,
        "gradient_accumulation": settings.gradient_accumulation * settings.batch_size // size,
    }
    checkpointing = {"gradient_checkpointing": True} if candidate.is_fine_tuned else {}
    return replace(request, values={**request.values, **smaller, **checkpointing})


def train_folds(candidate: Candidate, folds: Sequence[int], options: TrainOptions, runtime: Runtime) -> list[RunKey]:
    options = replace(options, name=candidate.name, seeds=[candidate.seed], folds=folds)
    return train_runs(request_for(runtime.workspace, candidate), options, runtime)


@dataclass(frozen=True)
class Trial:
    # The seconds in which it reads a character.
    pace: float
    # The share of the baseline's squared error that a cross-encoder's logits explain.
    gain: float = inf


def try_encoder(candidate: Candidate, survey: Survey, runtime: Runtime) -> Trial:
    assert candidate.encoder
    if candidate.is_fine_tuned:
        return _try_fine_tuning(candidate, survey, runtime)
    from kit.training.devices import choose_precision

    attempt = _try_reader if candidate.encoder.use == "reader" else _try_cross_encoder
    folder, precision = locate_checkpoint(candidate.encoder.checkpoint), choose_precision("auto", large_network=True)
    return attempt(folder, precision, survey)


def _try_reader(folder: Path, precision: str, survey: Survey) -> Trial:
    """Texts are read in batches of like length, so they are timed so too."""
    from kit.models.states.encoder import StateSettings

    reader, sample = StateSettings().reader(folder, precision), survey.sample
    typical = sorted(sample, key=len)[len(sample) * 2 // 3]
    reader.read([typical])  # This loads it.
    count = _TIMED_TEXTS
    while True:
        started = time.monotonic()
        reader.read([typical] * count)
        if (seconds := time.monotonic() - started) >= _TIMED_SECONDS or count >= len(sample):
            return Trial(seconds / count_characters([typical] * count))
        count *= 2


def _try_cross_encoder(folder: Path, precision: str, survey: Survey) -> Trial:
    from kit.models.pretrained.loading import load_config
    from kit.models.pretrained.pair_pieces import PairTokenizer, fitting_length
    from kit.models.states.pair_cache import PairReader

    pairs, reader = survey.tried, PairReader(folder, precision)
    pieces = PairTokenizer.for_training(folder, fitting_length(folder, pairs, ()))
    reader.features(*pieces(pairs.take([0])))  # This loads it.
    started = time.monotonic()
    logits = reader.features(*pieces(pairs))[:, : load_config(folder).num_labels]
    return Trial((time.monotonic() - started) / count_in_pairs(pairs), survey.gain_from(logits))


def _try_fine_tuning(candidate: Candidate, survey: Survey, runtime: Runtime) -> Trial:
    """Two epochs of a few real steps. The first also pays for what is done once."""
    prepared = prepared_once(runtime.workspace)
    recipe = make_recipe(runtime.workspace, prepared, request_for(runtime.workspace, candidate))
    recipe = replace(recipe, settings=replace(recipe.settings, epochs=2))
    update = recipe.settings.batch_size * recipe.settings.gradient_accumulation
    pairs = survey.tried.take(range(min(len(survey.tried), update * (_TIMED_UPDATES[bool(survey.gpu_bytes)]))))
    model = recipe.new_model(replace(runtime, quiet=True))
    model.fetch_pretrained(survey.sample)
    model.fit(pairs.map_text(recipe.text), Context(task=prepared.task))
    return Trial(model.log.history[-1]["seconds"] / TRAINING_COST / count_in_pairs(pairs))


def blend_runs(workspace: Workspace, options: BlendOptions, to_beat: float | None) -> BlendResult | None:
    return blend(workspace, prepared_once(workspace), options, to_beat)
