"""`blend --files`: a vote or a mean over finished submissions, which needs no prepared data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kit.core.failures import InputError
from kit.core.metrics import decide, rounded
from kit.core.results import BlendResult
from kit.data.tables import ReadOptions, TableSource
from kit.ensemble.voting import as_probabilities, vote_shares
from kit.workflows.blend.options import BlendOptions
from kit.workflows.blend.stored import save_blend
from kit.workspace.blends import BlendFiles, BlendRecord
from kit.workspace.layout import Workspace
from kit.workspace.prepared import is_prepared, load_prepared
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
    answers = np.column_stack([layout.read(file, ids, read) for file in files])
    holds_labels = np.array([np.isin(column, (0, 1)).all() for column in answers.T])
    method = options.method
    if method == "auto":
        method = "vote" if holds_labels.all() or options.top else "mean"
    if not prepared:
        layout = replace(layout, holds_probabilities=method == "mean" and not holds_labels.all())
    probabilities, notes = _combine(answers, holds_labels, method, layout)
    predictions = decide(probabilities)
    members = [file.name if isinstance(file, Path) else file.name.replace(" ", "-") for file in files]
    record = BlendRecord(method=method, members=members, metrics={})
    content = layout.content(ids, probabilities, predictions)
    result = save_blend(workspace, BlendFiles(record, content, (ids, probabilities)), options)
    agreement = ((answers >= 0.5) == predictions[:, None]).mean(0).tolist()
    result.rows = [
        {"file": str(file), f"agrees with the {method}": share} for file, share in zip(files, agreement, strict=True)
    ]
    result.notes[:0] = notes
    return result


def _combine(
    answers: np.ndarray, holds_labels: np.ndarray, method: str, layout: SubmissionLayout
) -> tuple[np.ndarray, list[str]]:
    """The probabilities, and what was converted to get them."""
    notes = []
    if method == "vote" and not holds_labels.all():
        notes.append("A probability was converted into a vote for 1 from 0.5 up.")
    blended = vote_shares(answers >= 0.5) if method == "vote" else answers.mean(1)
    if layout.holds_probabilities and (method == "vote" or holds_labels.any()):
        blended = as_probabilities(blended, answers.shape[1])
        notes.append("The submission needs probabilities, so labels were converted: half a vote is added to each side.")
    return rounded(blended), notes
