"""Blending runs."""

import time
from dataclasses import replace
from typing import Any

from kit.api.arguments import (
    GUESS,
    Names,
    Place,
    Places,
    as_names,
    as_paths,
    optional_number,
    optional_path,
    with_earlier_work,
    with_verbosity,
)
from kit.core.metrics.own import MetricChoice
from kit.core.results import BlendResult, Result
from kit.core.settings import parse_duration
from kit.data.tables import ReadOptions, as_tables
from kit.workspace.layout import Workspace


@with_verbosity
def blend(
    runs: Names = (),
    *,
    exclude: Names = (),
    method: str = "auto",
    top: int | None = None,
    text_only: bool = False,
    positive_rate: float | str | None = None,
    files: Any = (),
    name: str | None = None,
    force: bool = False,
    metric: MetricChoice | None = None,
    read: ReadOptions = GUESS,
    from_: Places = (),
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> BlendResult:
    """Write a submission from the runs, or from finished submission `files`, which may be DataFrames."""
    from kit.workflows.blend.command import blend
    from kit.workflows.blend.files import blend_files
    from kit.workflows.blend.options import BlendOptions, parse_rate
    from kit.workspace.prepared_files import load_prepared

    options = BlendOptions(
        runs=as_names(runs),
        exclude=as_names(exclude),
        method=method,
        top=optional_number(top),
        text_only=text_only,
        positive_rate=parse_rate(positive_rate),
        name=name,
        force=force,
    )
    opened = with_earlier_work(workspace, from_)
    if submissions := as_tables(files, "files"):
        return blend_files(opened, submissions, options, read)
    return blend(opened, load_prepared(opened).with_metric(metric), options)


@with_verbosity
def auto(
    budget: str | float = "15m",
    *,
    checkpoint: Places = (),
    plan: bool = False,
    text_only: bool = False,
    name: str | None = None,
    weights: bool = True,
    metric: MetricChoice | None = None,
    data: Place | None = None,
    from_: Places = (),
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> BlendResult | Result:
    """Choose, train and blend within the budget, reusing finished runs. Each `checkpoint` is fine-tuned first.

    With `plan`, it only lists the members.
    """
    end = time.monotonic() + parse_duration(budget)
    from kit.members.fold_loop import TrainOptions
    from kit.workflows.auto.command import auto
    from kit.workflows.auto.own import own_encoders
    from kit.workflows.auto.preview import preview
    from kit.workflows.auto.submission import blend_options
    from kit.workflows.prepare.earlier_work import open_prepared

    opened = Workspace.at(workspace)
    blending = blend_options(opened, name, text_only=text_only)
    prepared = open_prepared(opened, optional_path(data), as_paths(from_))
    prepared = prepared.with_metric(metric, is_needed=not plan)
    blending = replace(blending, metric=prepared.own_metric)
    own = own_encoders(opened, list(map(str, as_paths(checkpoint))), download=not plan)
    if plan:
        return preview(opened, prepared, parse_duration(budget), own, weights)
    return auto(opened, prepared, end, blending, TrainOptions(weights=weights), own)
