"""Training and tuning models."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from kit.api.arguments import (
    GUESS,
    Names,
    Numbers,
    Place,
    Places,
    as_names,
    as_number,
    as_numbers,
    as_paths,
    deadline_after,
    optional_number,
    optional_path,
    with_earlier_work,
    with_verbosity,
)
from kit.api.data import Tabular
from kit.core.failures import InputError
from kit.core.metrics.own import MetricChoice
from kit.core.results import FileResult, Result
from kit.data.tables import ReadOptions, as_tables
from kit.training import distributed
from kit.workspace.layout import Workspace

if TYPE_CHECKING:
    from kit.models.registry import ModelChoice


def models(model: "ModelChoice | None" = None) -> Result:
    """The registered models, or one model's settings in each preset."""
    from kit.workflows.train import catalogue

    return catalogue.list_settings(model) if model else catalogue.list_models()


@with_verbosity
def train(
    model: "ModelChoice | None" = None,
    *,
    fold: Numbers = (),
    full: bool = False,
    seed: Numbers = 0,
    preset: str = "default",
    config: Place | None = None,
    settings: Mapping[str, object] | None = None,
    precision: str = "auto",
    capture: str = "auto",
    log_with: Names = (),
    extra: "Tabular | Sequence[Tabular] | None" = None,
    pseudo: Names | None = None,
    read: ReadOptions = GUESS,
    name: str | None = None,
    weights: bool = True,
    force: bool = False,
    time_limit: str | float | None = None,
    data: Place | None = None,
    from_: Places = (),
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> Result:
    """Train a model on each fold and seed. Finished runs are skipped, and interrupted ones go on.

    `extra` adds labelled pairs, which `read` is about, and `pseudo` the test pairs that these members are sure of.
    """
    deadline = deadline_after(time_limit)
    from kit.members.fold_loop import TrainOptions
    from kit.members.recipes import make_request, with_more_pairs
    from kit.training.runtime import Runtime
    from kit.workflows.prepare.earlier_work import open_prepared
    from kit.workflows.train.command import train
    from kit.workflows.train.extra import read_extra

    runtime = Runtime(
        workspace=Workspace.at(workspace),
        precision=precision,
        capture=capture,
        deadline=deadline,
        log_with=list(dict.fromkeys(as_names(log_with))),
    )
    request = make_request(model, preset, optional_path(config), settings or {})
    request.settings()
    tables, teachers = [] if extra is None else as_tables(extra, "extra"), [] if pseudo is None else as_names(pseudo)
    if read != GUESS and not tables:
        raise InputError("train's flags for reading tables are about --extra; give the competition's to prepare")
    options = TrainOptions(
        name=name, folds=as_numbers(fold), seeds=as_numbers(seed), full=full, weights=weights, force=force
    )
    prepared = distributed.leader_does(lambda: open_prepared(runtime.workspace, optional_path(data), as_paths(from_)))
    pairs = read_extra(runtime.workspace, prepared, tables, read) if tables else None
    request = with_more_pairs(request, runtime.workspace, optional_path(config), pairs, teachers)
    return train(prepared, request, options, runtime)


@with_verbosity
def runs(
    *names: str,
    delete: Names = (),
    force: bool = False,
    metric: MetricChoice | None = None,
    from_: Places = (),
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> Result:
    """List the runs, compare two members or blends, or `delete` runs. Only `force` deletes a blend's member."""
    from kit.workflows.runs.deleting import delete_runs
    from kit.workflows.runs.listing import list_runs
    from kit.workspace.prepared_files import load_prepared

    if doomed := as_names(delete):
        if names or as_paths(from_):
            raise InputError("--delete takes the names to delete, and nothing else: no other name and no --from")
        return delete_runs(Workspace.at(workspace), doomed, force=force)
    if force:
        raise InputError("--force is about --delete, which was not given")
    opened = with_earlier_work(workspace, from_)
    return list_runs(opened, load_prepared(opened).with_metric(metric), names)


@with_verbosity
def tune(
    model: "ModelChoice",
    *,
    trials: int | None = None,
    budget: str | float | None = None,
    fold: Numbers = (0, 1),
    settings: Mapping[str, object] | None = None,
    precision: str = "auto",
    name: str | None = None,
    metric: MetricChoice | None = None,
    data: Place | None = None,
    from_: Places = (),
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> FileResult:
    """Search the model's settings until the study has `trials` trials (20 without a budget) or the budget is spent."""
    deadline = deadline_after(budget)
    from kit.members.recipes import make_request
    from kit.training.runtime import Runtime
    from kit.workflows.prepare.earlier_work import open_prepared
    from kit.workflows.tune import Study

    runtime = Runtime(workspace=Workspace.at(workspace), precision=precision, deadline=deadline, quiet=True)
    trials = optional_number(trials)
    if trials is not None and trials < 1:
        raise InputError(f"--trials is {trials}; expected a number from 1")
    request = make_request(model, "default", None, settings or {})
    name = request.default_name() if name is None else name
    prepared = open_prepared(runtime.workspace, optional_path(data), as_paths(from_)).with_metric(metric)
    study = Study(prepared, request, name, list(dict.fromkeys(as_numbers(fold))), runtime)
    study.open()
    study.search(trials or (None if runtime.deadline else 20))
    return study.result()


@with_verbosity
def pretrain(
    kind: str,
    *,
    corpus: Places = (),
    name: str | None = None,
    preset: str = "default",
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    data: Place | None = None,
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> FileResult:
    """Train word2vec, sent2vec or elmo embeddings on a corpus, plus the competition's questions if there are any."""
    from kit.workflows.prepare.command import ensure_prepared
    from kit.workflows.pretrain import pretrain

    return pretrain(
        Workspace.at(workspace),
        kind,
        as_paths(corpus),
        name,
        preset,
        settings or {},
        as_number(seed),
        optional_path(data),
        ensure_prepared,
    )
