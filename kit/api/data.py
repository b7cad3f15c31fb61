"""Bringing data and outside predictions into a workspace."""

from typing import TYPE_CHECKING, TypeAlias

from kit.api.arguments import (
    GUESS,
    Names,
    Place,
    Places,
    as_names,
    as_number,
    as_paths,
    optional_number,
    optional_path,
    with_verbosity,
)
from kit.core.results import Result
from kit.data.tables import ReadOptions, TableSource, as_table
from kit.workspace.layout import Workspace

if TYPE_CHECKING:
    import pandas

Tabular: TypeAlias = "Place | pandas.DataFrame"


def _optional_table(value: "Tabular | None", name: str) -> TableSource | None:
    return None if value is None else as_table(value, name)


def _titles(names: Names | None) -> list[str] | None:
    return None if names is None else [title for title in as_names(names) if title != "none"]


@with_verbosity
def prepare(
    data: Place | None = None,
    *,
    train: "Tabular | None" = None,
    test: "Tabular | None" = None,
    sample_submission: "Tabular | None" = None,
    download: bool = False,
    sample: bool = False,
    folds: int | None = None,
    split: str | None = None,
    assignment: "Tabular | None" = None,
    metric: str | None = None,
    target: str | None = None,
    order: str | None = None,
    context_column: Names | None = None,
    group_column: str | None = None,
    feature_column: Names | None = None,
    any_script: bool = False,
    seed: int | None = None,
    force: bool = False,
    read: ReadOptions = GUESS,
    from_: Places = (),
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> Result:
    """Check and describe the data, and fix the task, the folds and the metric. What is None stays as it is."""
    from kit.models.registry import BASELINE
    from kit.workflows.prepare.command import prepare
    from kit.workflows.prepare.earlier_work import adopt_opened, opened_workspaces
    from kit.workflows.prepare.options import PrepareOptions
    from kit.workflows.prepare.sources import choose_files
    from kit.workspace.runs import run_keys

    opened = Workspace.at(workspace)
    named = (_optional_table(train, "train"), _optional_table(test, "test"))
    with opened_workspaces(opened, as_paths(from_)) as adopted:
        options = PrepareOptions(
            folds=optional_number(folds),
            split=split,
            assignment=_optional_table(assignment, "assignment"),
            metric=metric,
            target=target,
            order=order,
            context=_titles(context_column),
            group=_titles(None if group_column is None else str(group_column)),
            features=_titles(feature_column),
            any_script=any_script,
            seed=optional_number(seed),
            force=force,
            options=read,
            sample_submission=_optional_table(sample_submission, "sample_submission"),
            adopted=adopted,
        )
        files = choose_files(opened, optional_path(data), *named, download=download, sample=sample)
        description = prepare(opened, files, options)
        adopt_opened(opened, adopted)
    following = opened.command("blend") if run_keys(opened) else opened.command("train", "--model", BASELINE)
    description.notes.append(f"Next: {following}")
    return description


@with_verbosity
def add(
    name: str,
    *,
    oof: Tabular,
    test: Tabular,
    seed: int = 0,
    assignment: "Tabular | None" = None,
    join: str | None = None,
    force: bool = False,
    read: ReadOptions = GUESS,
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> Result:
    """Check a teammate's `id,probability` files, and store them as external runs."""
    from kit.workflows.add.command import AddOptions, add
    from kit.workspace.prepared import load_prepared

    opened = Workspace.at(workspace)
    options = AddOptions(
        name=name,
        oof=as_table(oof, "oof"),
        test=as_table(test, "test"),
        seed=as_number(seed),
        assignment=_optional_table(assignment, "assignment"),
        join=join,
        force=force,
        read=read,
    )
    return add(opened, load_prepared(opened), options)
