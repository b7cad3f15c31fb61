"""From a saved run back to its model, or to the reason why it cannot predict."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open

from kit.core.failures import InputError
from kit.core.settings import build_settings
from kit.models import Context, Model
from kit.models.base.managed import ManagedModel
from kit.models.registry import MODELS, ModelEntry, find_model
from kit.training.runtime import Runtime
from kit.workspace.runs import EXTERNAL, Run


def weight_bytes(run: Run) -> int:
    return sum(file.stat().st_size for file in (run.folder / "weights").rglob("*") if file.is_file())


def has_weights(run: Run) -> bool:
    return any((run.folder / "weights").glob("*"))


def in_16_bits(run: Run) -> bool:
    return run.record.precision in ("fp16", "bf16")


def is_edited(run: Run, entry: ModelEntry) -> bool:
    """Whether a user's own model has other code now than when it was trained."""
    return run.recipe.get("source", {}).get("file", entry.file_hash) != entry.file_hash


def entry_for(run: Run, own_models: Sequence[ModelEntry] = ()) -> ModelEntry:
    """The run's model: one of the kit's, or among those that the user named."""
    name, recorded = run.key.name, run.recipe["model"]
    if recorded == EXTERNAL:
        raise InputError(f"{name} was added from files, so it has no model to predict with")
    if recorded in MODELS:
        return find_model(recorded)
    if not (named := [entry for entry in own_models if entry.recorded == recorded]):
        others = f", not {' or '.join(entry.recorded for entry in own_models)}" if own_models else ""
        raise InputError(
            f"{name} was trained with {recorded}{others}. A model of your own is only imported when you name it: "
            "give its file and class with --model, or in Python the class itself"
        )
    entry = min(named, key=lambda entry: is_edited(run, entry))
    if entry.kind.load is Model.load:
        raise InputError(f"{name} cannot predict new pairs, since {recorded} defines no save and load")
    return entry


def check_weights(runs: Sequence[Run]) -> None:
    """Reads only the files' headers, which tell a file that is cut off."""
    if lacking := [run for run in runs if not has_weights(run)]:
        key = lacking[0].key
        folds = [run.key.fold for run in lacking if run.key.seed == key.seed]
        flags = key.flags if key.fold is None else ["--seed", key.seed, "--fold", *folds]
        raise InputError(
            f"{key.name} cannot predict new pairs: the weights of {key} are missing, as after --no-weights. "
            f"Train it again with `{lacking[0].command(*flags, '--force')}`"
        )
    for run in runs:
        with _naming_the_run(run):
            for file in (run.folder / "weights").glob("*.safetensors"):
                with safe_open(file, "np"):
                    pass


def load_model(run: Run, entry: ModelEntry | None = None, checkpoint_folders: Sequence[Path] = ()) -> ManagedModel:
    entry = entry or entry_for(run)
    # An encoder that lay inside the workspace has moved with it.
    named = run.recipe["settings"].get("checkpoint")
    inside = [run.workspace / named] if named and entry.recorded in MODELS else []
    runtime = Runtime(
        workspace=run.workspace,
        checkpoint_folders=(*checkpoint_folders, *filter(Path.is_dir, inside)),
        precision=_precision(run),
        quiet=True,
    )
    model = entry.new_model(build_settings(entry.kind.settings_type, run.recipe["settings"]), runtime)
    with _naming_the_run(run):
        model.load(run.folder / "weights", Context(seed=run.key.seed, task=run.task))
    return model


def _precision(run: Run) -> str:
    """fp32 gives a pair one prediction in any batch. Only a GPU gains enough from 16 bits to give that up."""
    if not in_16_bits(run):
        return "fp32"
    from kit.training.devices import gpu_count

    return "auto" if gpu_count() else "fp32"


@contextmanager
def _naming_the_run(run: Run) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        again = run.command(*run.key.flags, "--force")
        raise InputError(f"the run {run.key} cannot be loaded: {error}. Or train it again with `{again}`") from None
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        raise run.damaged(f"its weights cannot be loaded ({error})") from None
