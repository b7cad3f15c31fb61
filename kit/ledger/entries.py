"""A ledger row beside the workspace as it is now: whether its file is still there, and what speaks against it."""

from dataclasses import dataclass

from kit.core.failures import InputError
from kit.core.metrics import known_metric
from kit.ledger import ledger, scores
from kit.ledger.ledger import Row
from kit.workspace.blends import BlendRecord, member_faults, read_blend, unranked_reason
from kit.workspace.layout import DamagedRecord, Workspace, is_name
from kit.workspace.manifest import Manifest
from kit.workspace.prepared_files import read_stored
from kit.workspace.submissions import SubmissionLayout


@dataclass(frozen=True)
class Entry:
    row: Row
    # Of the blend that wrote the file, while that is still there.
    record: BlendRecord | None
    # Why its cross-validated score does not compare with the others, or None if it does.
    unranked: str | None
    # Why its score may be too good, and whether it has more reasons than the folds give to every score.
    optimistic: str
    is_suspect: bool
    file_faults: list[str]
    member_faults: list[str]

    @property
    def name(self) -> str:
        return self.row["name"]

    @property
    def cv(self) -> float | None:
        return ledger.number(self.row, "cv")

    @property
    def uses_graph(self) -> bool:
        return self.record.graph_used if self.record else self.row["method"] == "graph"

    @property
    def caveats(self) -> list[str]:
        unranked = [f"not ranked: {self.unranked}"] if self.unranked and self.row["cv"] else []
        return [*unranked, *(["optimistic"] if self.optimistic else []), *self.member_faults, *self.file_faults]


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


def _layout_faults(content: bytes, record: BlendRecord, manifest: Manifest) -> list[str]:
    if not (content and manifest and record.hashes):
        return []
    layout = SubmissionLayout.of(manifest)
    # Release 0.1, which recorded no runs, wrote the positive label as 1 whatever it was.
    if layout.codec.is_inverted and record.runs is None:
        return ["its labels are inverted"]
    return [] if layout.could_have_written(content) else ["its file has an earlier layout"]


def _flattery_of_the_folds(workspace: Workspace, manifest: Manifest) -> str:
    """An older manifest does not say, so its data is measured."""
    if manifest.optimistic is not None or not manifest:
        return " ".join(manifest.optimistic or ())
    try:
        return " ".join(read_stored(workspace).links.warnings())
    except InputError:  # The ledger can be shown whatever has become of the data.
        return ""


def _unranked(row: Row, record: BlendRecord | None, manifest: Manifest, rows: list[Row]) -> str | None:
    """Without prepared data, the ledger's own rows say what is usual."""
    pairs = manifest.rows.get("train") or max(int(other["cv_rows"] or 0) for other in rows)
    if not row["cv"]:
        return "no cross-validated score"
    is_known = manifest.metric or not row["metric"] or known_metric(row["metric"])
    if not is_known or row["metric"] != (manifest.metric or rows[-1]["metric"] or row["metric"]):
        return f"scored by {row['metric']}"
    if record:
        return unranked_reason(record, manifest.hashes or record.hashes or {}, pairs)
    is_alike = row["split"] == (manifest.split or row["split"]) and row["cv_rows"] == str(pairs)
    return None if is_alike else "scored on other pairs or folds"


def entries_of(workspace: Workspace, rows: list[Row], manifest: Manifest) -> list[Entry]:
    latest = {(row["name"], row["sha256"]): row for row in rows}
    entries, flattery = [], _flattery_of_the_folds(workspace, manifest) if rows else ""
    for row in rows:
        is_latest = latest[row["name"], row["sha256"]] is row
        content = _file_of(workspace, row) if is_latest else b""
        record = blend_behind(workspace, row["name"], row["sha256"]) if is_latest else None
        own = row.get(ledger.OPTIMISTIC, "")
        on_these_folds = row["cv"] and row["split"] == manifest.split
        entries.append(
            Entry(
                row,
                record,
                unranked=_unranked(row, record, manifest, rows) if content else "its file was replaced or deleted",
                optimistic=own or (flattery if on_these_folds else ""),
                is_suspect=own not in ("", flattery),
                file_faults=_layout_faults(content, record, manifest) if record else [],
                member_faults=member_faults(workspace, record) if record else [],
            )
        )
    return entries
