"""Bringing data and outside predictions into a workspace."""

from collections.abc import Mapping, Sequence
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
from kit.core.metrics.own import MetricChoice, chosen_metric
from kit.core.results import Result
from kit.data.tables import ReadOptions, TableSource, as_table
from kit.workspace.layout import Workspace

if TYPE_CHECKING:
    import pandas

Tabular: TypeAlias = "Place | pandas.DataFrame"
LookupTables: TypeAlias = "Mapping[str, Tabular | Sequence[Tabular]] | Names"


def _optional_table(value: "Tabular | None", name: str) -> TableSource | None:
    return None if value is None else as_table(value, name)


def _titles(names: Names | None) -> list[str] | None:
    return None if names is None else [title for title in as_names(names) if title != "none"]


def _flags(keywords: dict[str, object]) -> dict[str, object]:
    """Those that were given, with each DataFrame under its keyword's name."""
    named = {name: as_table(one, name) if hasattr(one, "iloc") else one for name, one in keywords.items()}
    lists = {
        name: list(one) if hasattr(one, "__iter__") and not isinstance(one, str) else one for name, one in named.items()
    }
    return {name: one for name, one in lists.items() if one is not None and one is not False and one != []}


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
    metric: MetricChoice | None = None,
    target: str | None = None,
    order: str | None = None,
    context_column: Names | None = None,
    group_column: str | None = None,
    feature_column: Names | None = None,
    lookup: LookupTables = (),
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
    said = dict(locals())
    from kit.data.reading.lookups import as_lookups
    from kit.models.registry import BASELINE
    from kit.workflows.prepare.command import prepare
    from kit.workflows.prepare.earlier_work import adopt_opened, opened_workspaces
    from kit.workflows.prepare.options import PrepareOptions
    from kit.workflows.prepare.sources import choose_files
    from kit.workspace.runs import run_keys

    opened = Workspace.at(workspace)
    named = (_optional_table(train, "train"), _optional_table(test, "test"))
    ignores_sample = isinstance(sample_submission, str) and sample_submission == "none"
    with opened_workspaces(opened, as_paths(from_)) as adopted:
        options = PrepareOptions(
            folds=optional_number(folds),
            split=split,
            assignment=_optional_table(assignment, "assignment"),
            metric=None if metric is None else chosen_metric(metric),
            target=target,
            order=order,
            context=_titles(context_column),
            group=_titles(None if group_column is None else str(group_column)),
            features=_titles(feature_column),
            any_script=any_script,
            seed=optional_number(seed),
            force=force,
            options=read,
            sample_submission=None if ignores_sample else _optional_table(sample_submission, "sample_submission"),
            ignores_sample=ignores_sample,
            lookup=as_lookups(lookup),
            said=_flags(said | {"lookup": as_lookups(lookup), "read": None, "workspace": None} | read.given()),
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
    from kit.workspace.prepared_files import load_prepared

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
