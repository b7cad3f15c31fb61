"""Looking at the results: mistakes, scores by dialect, and the report."""

from kit.api.arguments import (
    GUESS,
    Names,
    Place,
    Places,
    as_names,
    as_number,
    optional_path,
    with_earlier_work,
    with_verbosity,
)
from kit.api.data import Tabular
from kit.api.predicting import OwnModels, as_own_models
from kit.core.failures import InputError
from kit.core.long_results import PairsResult
from kit.core.metrics.own import MetricChoice
from kit.core.results import ReportResult, Result
from kit.data.tables import ReadOptions, as_table
from kit.workspace.layout import DIALECT_PAIRS, Workspace


@with_verbosity
def errors(
    name: str | None = None,
    *,
    out: Place | None = None,
    force: bool = False,
    metric: MetricChoice | None = None,
    from_: Places = (),
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> PairsResult:
    """The out-of-fold mistakes of a blend or member, by default the best blend. `to_frame()` has a row for each."""
    from kit.workflows.errors import errors
    from kit.workspace.prepared_files import load_prepared

    opened = with_earlier_work(workspace, from_)
    prepared = load_prepared(opened).with_metric(metric, is_needed=False)
    return errors(opened, prepared, None if name is None else str(name), optional_path(out), force)


@with_verbosity
def dialect(
    action: str,
    file: "Tabular | None" = None,
    *,
    run: Names = (),
    out: Place | None = None,
    seed: int = 0,
    model: OwnModels = None,
    read: ReadOptions = GUESS,
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> Result:
    """`build` makes a pair set from the parallel corpus `file`; `score` scores runs on such a set."""
    from kit.workflows.dialect import build, score

    opened = Workspace.at(workspace)
    pairs = opened / DIALECT_PAIRS
    if action == "build" and file is not None:
        return build(opened, as_table(file, "corpus"), optional_path(out) or pairs, as_number(seed), read)
    if action == "score" and (names := as_names(run)):
        source = pairs if file is None else as_table(file, "pairs")
        return score(opened, source, names, as_own_models(model), optional_path(out), read)
    raise InputError("use `dialect build` with a parallel corpus, or `dialect score` with --run and the runs' names")


@with_verbosity
def report(
    out: Place | None = None,
    *,
    metric: MetricChoice | None = None,
    from_: Places = (),
    quiet: bool = False,
    verbose: bool = False,
    workspace: Place = ".",
) -> ReportResult:
    """Write one self-contained HTML page. As a notebook cell's result, it shows inline."""
    from kit.workflows.report import report
    from kit.workspace.prepared_files import load_prepared

    opened = with_earlier_work(workspace, from_)
    prepared = load_prepared(opened).with_metric(metric, is_needed=False)
    return report(opened, prepared, optional_path(out) or opened / "report.html")
