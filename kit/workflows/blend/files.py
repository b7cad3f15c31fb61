"""`blend --files`: a vote or a mean over finished submissions, which needs no prepared data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kit.blends.methods.crossfit import METHODS
from kit.blends.methods.voting import as_probabilities, vote_shares
from kit.core.failures import InputError
from kit.core.metrics import Truth, rounded, usual_metrics
from kit.core.results import BlendResult
from kit.core.task import Binary, Task
from kit.data.tables import ReadOptions, TableSource
from kit.workflows.blend.options import BlendOptions
from kit.workflows.blend.saving import save_blend
from kit.workspace.blends import BlendFiles, BlendRecord
from kit.workspace.layout import Workspace
from kit.workspace.prepared_files import is_prepared, load_prepared
from kit.workspace.submissions import SubmissionLayout


def blend_files(
    workspace: Workspace, files: Sequence[TableSource], options: BlendOptions, read: ReadOptions
) -> BlendResult:
    options.check(workspace)
    if options.method not in ("auto", "vote", "mean") or options.runs or options.exclude or options.positive_rate:
        raise InputError(
            "--files takes --method vote or mean, and no --runs, --exclude or --positive-rate: "
            "a submission has no held-out predictions to fit anything on"
        )
    files = files[: options.top]
    prepared = load_prepared(workspace) if is_prepared(workspace) else None
    layout, ids = (prepared.layout, prepared.test_ids) if prepared else SubmissionLayout.of_file(files[0], read)
    target = prepared.task.target if prepared else Binary()
    options.check_task(prepared.task if prepared else Task())
    columns = [layout.read(file, ids, read) for file in files]
    can_vote = METHODS["vote"].serves(Task(target))
    holds_labels = np.array([can_vote and np.isin(column, (0, 1)).all() for column in columns])
    if prepared and not can_vote:
        _check_one_scale(files, columns, float(prepared.train.labels.std()))
    method = options.method
    if method == "auto":
        method = "vote" if holds_labels.all() or options.top else "mean"
    if not prepared:
        layout = replace(layout, needs_scores=method == "mean" and not holds_labels.all())
    probabilities, notes = _combine(columns, holds_labels, method, layout)
    predictions = target.decide(probabilities)
    members = [file.name if isinstance(file, Path) else file.name.replace(" ", "-") for file in files]
    record = BlendRecord(method=method, members=members, metrics={})
    content = layout.content(ids, probabilities, predictions)
    nothing = ((), probabilities[:0], predictions[:0])
    result = save_blend(workspace, BlendFiles(record, content, (ids, probabilities), nothing, None, target), options)
    metric = usual_metrics(target)[0]
    result.rows = [
        {"file": str(file), f"agrees with the {method}": metric.score(Truth(target, predictions), column)}
        for file, column in zip(files, columns, strict=True)
    ]
    result.notes[:0] = notes
    return result


def _check_one_scale(files: Sequence[TableSource], columns: list[np.ndarray], spread: float) -> None:
    """A weak model's grades are narrower than a strong one's, but on one scale both have about the same mean."""
    low, high = np.argsort([column.mean() for column in columns])[[0, -1]]
    gaps = columns[high] - columns[low]
    if gaps.mean() > spread / 2 + 2 * gaps.std() / len(gaps) ** 0.5:
        seen = (f"{files[at]} runs from {columns[at].min():.3g} to {columns[at].max():.3g}" for at in (low, high))
        raise InputError(
            f"the files are not on one scale: {', and '.join(seen)}, on average {gaps.mean():.3g} higher. "
            "Rescale them to the training grades, or leave one out of --files"
        )


def _combine(
    columns: list[np.ndarray], holds_labels: np.ndarray, method: str, layout: SubmissionLayout
) -> tuple[np.ndarray, list[str]]:
    """The probabilities, and what was converted to get them."""
    notes = []
    if method == "vote" and not holds_labels.all():
        notes.append("Probabilities were converted into votes for the most likely label.")
    blended = vote_shares(columns) if method == "vote" else np.mean(columns, axis=0)
    if layout.holds_probabilities and (method == "vote" or holds_labels.any()):
        blended = as_probabilities(blended, len(columns))
        notes.append("The submission needs probabilities, so labels were converted: each class gets half a vote more.")
    return rounded(blended), notes
