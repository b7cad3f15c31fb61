"""A ledger row beside the workspace as it is now: whether its file is still there, and what speaks against it."""

from dataclasses import dataclass, field
from typing import Any

from kit.core.failures import InputError
from kit.tracking import ledger, scores
from kit.tracking.ledger import Row
from kit.workspace.blends import BlendRecord, member_faults, read_blend
from kit.workspace.layout import DamagedRecord, Workspace, is_name
from kit.workspace.prepared import read_stored
from kit.workspace.submissions import SubmissionLayout


@dataclass(frozen=True)
class Entry:
    """`is_current`: the file of this name is the row's. `is_comparable`: its CV covers today's pairs and metric."""

    row: Row
    is_current: bool
    is_comparable: bool
    optimistic: str = ""
    faults: list[str] = field(default_factory=list)
    positive_rate: float | None = None

    @property
    def marks(self) -> list[str]:
        return [*(["optimistic"] if self.optimistic else []), *self.faults]


def blend_behind(workspace: Workspace, name: str, sha256: str) -> BlendRecord | None:
    """The record of the blend that wrote this file, unless it has been replaced, deleted or damaged."""
    try:
        record = read_blend(workspace, name) if is_name(name) else None
    except DamagedRecord:
        return None
    return record if record and record.sha256 == sha256 else None


def _file_of(workspace: Workspace, row: Row) -> bytes:
    """What the file of the row's name holds, if it is still the row's."""
    path = workspace.submission(row["name"]) if is_name(row["name"]) else None
    content = path.read_bytes() if path and path.is_file() else b""
    return content if scores.rows_of_file([row], content) else b""


def _layout_faults(content: bytes, record: BlendRecord, manifest: dict[str, Any]) -> list[str]:
    if not (content and manifest and record.hashes):
        return []
    layout = SubmissionLayout.of(manifest)
    # Release 0.1, which recorded no runs, wrote the positive label as 1 whatever it was.
    if layout.is_inverted and record.runs is None:
        return ["its labels are inverted"]
    return [] if layout.could_have_written(content) else ["its file has an earlier layout"]


def _flattery_of_the_folds(workspace: Workspace, manifest: dict[str, Any]) -> str:
    """An older manifest does not say, so its data is measured."""
    if "optimistic" in manifest or not manifest:
        return " ".join(manifest.get("optimistic", ()))
    try:
        return " ".join(read_stored(workspace).links.warnings())
    except InputError:  # The ledger can be shown whatever has become of the data.
        return ""


def entries_of(workspace: Workspace, rows: list[Row], manifest: dict[str, Any]) -> list[Entry]:
    all_rows = manifest.get("rows", {}).get("train") or max(int(row["cv_rows"] or 0) for row in rows)
    latest = {(row["name"], row["sha256"]): row for row in rows}
    entries, flattery = [], _flattery_of_the_folds(workspace, manifest)
    for row in rows:
        is_latest = latest[row["name"], row["sha256"]] is row
        content = _file_of(workspace, row) if is_latest else b""
        record = blend_behind(workspace, row["name"], row["sha256"]) if is_latest else None
        hashes = record.hashes if record else None
        on_these_folds = row["split"] == manifest.get("split", row["split"]) and (
            not hashes or hashes == manifest.get("hashes", hashes)
        )
        is_comparable = bool(
            row["cv"]
            and on_these_folds
            and row["cv_rows"] == str(all_rows)
            and row["metric"] == manifest.get("metric", rows[-1]["metric"] or row["metric"])
        )
        of_the_folds = flattery if row["cv"] and on_these_folds else ""
        faults = member_faults(workspace, record) + _layout_faults(content, record, manifest) if record else []
        optimistic = row.get(ledger.OPTIMISTIC) or of_the_folds
        entries.append(
            Entry(row, bool(content), is_comparable, optimistic, faults, record.positive_rate if record else None)
        )
    return entries
