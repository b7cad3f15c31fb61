"""`blend`: select the members, fit the methods, store the chosen one, and say what was done."""

from typing import overload

from kit.blends.fitting import as_seed, fit_methods
from kit.blends.selection import select_seeds
from kit.blends.stored import files_of
from kit.core.results import BlendResult
from kit.ledger import ledger
from kit.workflows.blend import summary
from kit.workflows.blend.options import BlendOptions
from kit.workflows.blend.saving import save_blend
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared


@overload
def blend(workspace: Workspace, prepared: Prepared, options: BlendOptions) -> BlendResult: ...
@overload
def blend(
    workspace: Workspace, prepared: Prepared, options: BlendOptions, to_beat: float | None
) -> BlendResult | None: ...
def blend(
    workspace: Workspace, prepared: Prepared, options: BlendOptions, to_beat: float | None = None
) -> BlendResult | None:
    """Nothing is written if the cross-validated score is worse than `to_beat`."""
    options.check(workspace)
    prepared = prepared.with_metric(options.metric)
    options.check_task(prepared.task)
    selection = select_seeds(workspace, prepared, options.runs, options.exclude)
    public_scores = ledger.public_scores_of_seeds(workspace)
    seeds = [as_seed(seed, public_scores.get(str(seed))) for seed in selection.seeds]
    comparison = fit_methods(prepared, seeds, options)
    files, metric = files_of(workspace, comparison, selection), prepared.metric
    if metric.gain(files.record.score) < metric.gain(to_beat):
        return None
    notes = summary.notes(comparison, files.record, options, selection.notes)
    result = save_blend(workspace, files, options)
    result.rows, result.notes = summary.method_rows(comparison), notes + result.notes
    return result
