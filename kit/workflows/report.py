"""`report`: write the page."""

from pathlib import Path

from kit.blends.stored_predictions import StoredPredictions
from kit.core.files import write_bytes
from kit.core.results import ReportResult
from kit.reporting import page
from kit.reporting.ranking import best_name
from kit.workspace.layout import Workspace, check_output
from kit.workspace.prepared import Prepared


def report(workspace: Workspace, prepared: Prepared, out: Path) -> ReportResult:
    check_output(workspace, out)
    stored = StoredPredictions(workspace, prepared)
    best = best_name(stored)
    write_bytes(out, page.render(stored, best).encode())
    return ReportResult(notes=[f"Wrote {out}", f"Next: {workspace.command('errors', best)}"], path=out)
