"""`leaderboard check`: whether the competition would take a file as it is."""

from collections import Counter
from pathlib import Path

import numpy as np

from kit.core.results import Result
from kit.data.tables import ReadOptions, TableSource, files_on_disk
from kit.ledger import ledger, scores
from kit.ledger.competition import how_to_send
from kit.ledger.ledger import Row
from kit.workspace.blends import fresh_name
from kit.workspace.layout import Workspace, is_name
from kit.workspace.prepared import Prepared
from kit.workspace.prepared_files import load_prepared
from kit.workspace.submissions import SubmissionLayout

_MOST_LABELS = 5


def rewrite_advice(workspace: Workspace, file: TableSource) -> str:
    command = workspace.command("blend", "--files", file) if isinstance(file, Path) else "api.blend(files=frame)"
    return f"`{command}` writes it in the form to upload"


def inspect(
    workspace: Workspace, prepared: Prepared, file: TableSource, options: ReadOptions
) -> tuple[np.ndarray, bool]:
    """The predictions of a valid submission, and whether it is spelt just as the competition spells one."""
    return prepared.layout.check(file, prepared.test_ids, options, rewrite_advice(workspace, file))


def not_plain(layout: SubmissionLayout) -> str:
    return f"not plain UTF-8 with the header {layout.shown_header}, the test file's ids and {layout.cell_meaning}"


def _content(layout: SubmissionLayout, values: np.ndarray) -> tuple[str, str]:
    """What the file holds on the whole, and in its first row."""
    if layout.labels and not layout.holds_probabilities:
        labels = layout.codec.spell(layout.target.decide(values))
        counts = [f"{count:,} of them {label}" for label, count in Counter(labels).most_common(_MOST_LABELS)]
        return ", ".join(counts), labels[0]
    stated = (1 - values if layout.codec.is_inverted else values).reshape(len(values), -1)
    means = " / ".join(f"{mean:.3f}" for mean in stated.mean(0))
    return f"with a mean of {means}", " / ".join(f"{value:g}" for value in stated[0])


def _next_step(workspace: Workspace, prepared: Prepared, file: Path, own: list[Row]) -> list[str]:
    """`submit` takes a name in submissions/. A copy of such a file is sent under that name."""
    names = [name for name in (file.stem, *(row["name"] for row in reversed(own))) if is_name(name)]
    for name in names:
        if (kept := workspace.submission(name)).is_file() and kept.read_bytes() == file.read_bytes():
            return how_to_send(workspace, name, prepared.manifest)
    name = fresh_name(workspace, "file")
    sending = workspace.command("leaderboard", "submit", name)
    return [f"Next: upload it, or copy it to {workspace.submission(name)} and run `{sending}`"]


def check(workspace: Workspace, file: TableSource, options: ReadOptions) -> Result:
    prepared = load_prepared(workspace)
    layout, (values, is_plain) = prepared.layout, inspect(workspace, prepared, file, options)
    summary, first = _content(layout, values)
    notes = [f"Valid: one prediction for each of the {len(values):,} test ids, {summary}."]
    if prepared.manifest.id_warning:
        notes.append(f"Warning: {prepared.manifest.id_warning}")
    if not is_plain:
        notes.append(f"Warning: it is {not_plain(layout)}, so Kaggle may refuse it. {rewrite_advice(workspace, file)}.")
    if (values == values[0]).all():
        notes.append(f"Warning: every prediction is {first}.")
    elif layout.holds_probabilities and np.isin(values, (0, 1)).all():
        notes.append(f"Warning: it holds labels only, and probabilities score far better under {prepared.metric}.")
    rows = ledger.read(workspace).rows
    own = [row for path in files_on_disk(file) for row in scores.rows_of_file(rows, path.read_bytes())]
    if sent := next(filter(scores.was_sent, own), None):
        notes.append(f"Warning: this file has already been sent, as {sent['name']}.")
    if sent or not isinstance(file, Path):
        notes.append(f"Next: {workspace.command('leaderboard')}")
    elif is_plain:
        notes += _next_step(workspace, prepared, file, own)
    return Result(notes=notes)
