"""`leaderboard check`: whether the competition would take a file as it is."""

from pathlib import Path

import numpy as np

from kit.core.results import Result
from kit.data.tables import ReadOptions, TableSource, files_on_disk
from kit.tracking import ledger, scores
from kit.tracking.competition import how_to_send
from kit.workspace.layout import Workspace, is_name
from kit.workspace.prepared import Prepared, load_prepared
from kit.workspace.submissions import SubmissionLayout


def _rewriting(workspace: Workspace, file: Path, layout: SubmissionLayout) -> str:
    return workspace.command("blend", "--method", "mean" if layout.holds_probabilities else "vote", "--files", file)


def rewrite_advice(workspace: Workspace, file: TableSource, layout: SubmissionLayout) -> str:
    if not isinstance(file, Path):
        return "`api.blend(files=frame)` writes it in the form to upload"
    return f"`{_rewriting(workspace, file, layout)}` writes it in the form to upload"


def inspect(
    workspace: Workspace, prepared: Prepared, file: TableSource, options: ReadOptions
) -> tuple[np.ndarray, bool]:
    """The answers of a valid submission, and whether it is spelt just as the competition spells one."""
    layout = prepared.layout
    return layout.check(file, prepared.test_ids, options, rewrite_advice(workspace, file, layout))


def not_plain(layout: SubmissionLayout) -> str:
    return f"not plain UTF-8 with the header {layout.shown_header}, the test file's ids and {layout.answers}"


def check(workspace: Workspace, file: TableSource, options: ReadOptions) -> Result:
    prepared = load_prepared(workspace)
    layout, (values, is_plain) = prepared.layout, inspect(workspace, prepared, file, options)
    stated = 1 - values if layout.is_inverted else values
    summary = (
        f"with a mean of {stated.mean():.3f}"
        if layout.holds_probabilities
        else f"{int(values.sum()):,} of them {layout.labels[1]}"
    )
    notes = [f"Valid: one prediction for each of the {len(values):,} test ids, {summary}."]
    if doubt := prepared.manifest.get("id_warning"):
        notes.append(f"Warning: {doubt}")
    if not is_plain:
        advice = rewrite_advice(workspace, file, layout)
        notes.append(f"Warning: it is {not_plain(layout)}, so Kaggle may refuse it. {advice}.")
    if not np.ptp(values):
        answer = f"{stated[0]:g}" if layout.holds_probabilities else layout.labels[int(values[0])]
        notes.append(f"Warning: every prediction is {answer}.")
    elif layout.holds_probabilities and np.isin(values, (0, 1)).all():
        notes.append(f"Warning: it holds labels only, and probabilities score far better under {prepared.metric}.")
    rows = ledger.read(workspace).rows
    own = [row for path in files_on_disk(file) for row in scores.rows_of_file(rows, path.read_bytes())]
    if sent := next(filter(scores.was_sent, own), None):
        notes.append(f"Warning: this file has already been sent, as {sent['name']}.")
    if sent or not isinstance(file, Path):
        notes.append(f"Next: {workspace.command('leaderboard')}")
    elif is_plain and is_name(file.stem) and file.resolve() == workspace.submission(file.stem).resolve():
        notes += how_to_send(workspace, file.stem, prepared.manifest)
    else:
        notes.append(f"Next: {_rewriting(workspace, file, layout)}")
    return Result(notes=notes)
