"""Using what was trained: predictions for new pairs, and the stored ones."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeAlias

from kit.api.arguments import (
    GUESS,
    Arguments,
    Place,
    Places,
    Returned,
    as_path,
    as_paths,
    optional_path,
    with_earlier_work,
    with_verbosity,
)
from kit.api.data import LookupTables, Tabular
from kit.core.failures import InputError
from kit.core.long_results import PairsResult
from kit.data.tables import ReadOptions, as_table

if TYPE_CHECKING:
    import pandas

    from kit.models.registry import ModelChoice, ModelEntry

OwnModels: TypeAlias = "ModelChoice | Sequence[ModelChoice] | None"


def as_own_models(models: Any) -> "list[ModelEntry]":
    from kit.models.registry import find_model

    return list(map(find_model, models if isinstance(models, list | tuple) else filter(None, [models])))


def _file_may_come_first(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """`predict(run, file)` keeps its order, and `predict(file, run=...)` reads like the command."""

    @wraps(function)
    def reordered(*arguments: Any, **keywords: Any) -> Returned:
        if len(arguments) == 1 and "file" not in keywords and {"run", "blend"} & set(keywords):
            return function(file=arguments[0], **keywords)  # type: ignore[call-arg,arg-type]
        return function(*arguments, **keywords)

    return reordered


@_file_may_come_first
@with_verbosity
def predict(
    run: "str | Tabular | None" = None,
    file: "Tabular | None" = None,
    *,
    blend: str | None = None,
    out: Place | None = None,
    submission: Place | None = None,
    model: OwnModels = None,
    checkpoint: Places = (),
    any_script: bool = False,
    lookup: LookupTables = (),
    read: ReadOptions = GUESS,
    from_: Places = (),
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> PairsResult:
    """Predict new pairs, as `predict(file, blend=NAME)` or `predict(run, file)`, and score them if they have labels.

    `to_frame()` and `out` have the ids, the probabilities or grades, and the decided labels.
    `submission` gets the competition's layout.
    """
    from kit.data.reading.lookups import as_lookups
    from kit.workflows.predict.command import PredictOptions, predict
    from kit.workflows.prepare.earlier_work import workspace_to_read

    if file is None or not isinstance(run if blend is None else blend, str) or (run is not None and blend is not None):
        raise InputError("predict takes the pairs, and the name of either a blend (--blend) or saved runs (--run)")
    source = as_table(file, "pairs")
    options = PredictOptions(
        run=None if run is None else str(run),
        blend=blend,
        out=optional_path(out),
        submission=optional_path(submission),
        own_models=as_own_models(model),
        checkpoint_folders=as_paths(checkpoint),
        any_script=any_script,
        lookup=as_lookups(lookup),
        read=read,
    )
    with workspace_to_read(as_path(workspace), as_paths(from_), blend) as opened:
        return predict(opened, source, options)


@with_verbosity
def probabilities(
    name: str,
    part: str = "oof",
    *,
    from_: Places = (),
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> "pandas.DataFrame":
    """A blend's or member's stored predictions beside the pairs: out of fold, or with `part="test"`."""
    from kit.blends.stored_predictions import probabilities
    from kit.workspace.prepared_files import load_prepared

    opened = with_earlier_work(workspace, from_)
    return probabilities(opened, load_prepared(opened), str(name), part)
