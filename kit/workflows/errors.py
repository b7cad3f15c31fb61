"""`errors`: show a blend's or a member's mistakes, and write them for a spreadsheet."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kit.blends.stored_predictions import StoredPredictions
from kit.core.console import shortened
from kit.core.failures import InputError
from kit.core.files import spreadsheet_bytes, write_bytes
from kit.core.long_results import PairsResult
from kit.data.contradictions import contradicted
from kit.models.registry import BASELINE
from kit.reporting.differences import marked
from kit.reporting.mistakes import CONTRADICTED, REJECTED, mistakes, shown_cells, wording_of
from kit.reporting.queries import is_by_query
from kit.reporting.ranking import best_name
from kit.workspace.layout import Workspace, check_output
from kit.workspace.prepared import Prepared

_SHOWN, _SHOWN_CHARACTERS = 20, 60
_TEXTS = ("question1", "question2")


@dataclass(repr=False, kw_only=True)
class MistakesResult(PairsResult):
    """A terminal gets the start of each text. A notebook gets them whole, with their differing words marked."""

    def _notebook_rows(self) -> list[dict[str, Any]]:
        texts = zip(*(self.columns[title] for title in _TEXTS), strict=True)
        return [
            row | dict(zip(_TEXTS, marked(*pair), strict=True)) for row, pair in zip(self.rows, texts, strict=False)
        ]


def errors(workspace: Workspace, prepared: Prepared, name: str | None, out: Path | None, force: bool) -> PairsResult:
    if out:
        check_output(workspace, out)
    stored = StoredPredictions(workspace, prepared)
    name = name or best_name(stored)
    stored.check_name(name)
    result = MistakesResult(columns=mistakes(stored, name), path=out)
    result.rows = [_shown(row, prepared) for row in result.first_rows(_SHOWN)]
    result.notes = [*_summary(stored, name, result.columns["suspect"]), *stored.faults(name)]
    if out:
        rows = zip(*result.columns.values(), strict=True)
        _write(workspace, out, spreadsheet_bytes(list(result.columns), rows), force)
        result.notes.append(f"Wrote {out}. Correct its wrong labels, and train on them under a new name.")
        step = workspace.command("train", "--model", BASELINE, "--name", "corrected", "--extra", out)
    else:
        step = workspace.command("errors", name, "--out", "errors.csv")
    result.notes.append(f"Next: {step if result.rows else workspace.command('leaderboard')}")
    return result


def _receipt(workspace: Workspace, content: bytes) -> Path:
    """An empty file, which says that `errors` once wrote this content."""
    return workspace / "cache" / "errors" / hashlib.sha256(content).hexdigest()


def _write(workspace: Workspace, out: Path, content: bytes, force: bool) -> None:
    """Users type their corrections into this file, so it is replaced only while it is still as it was written."""
    present = out.read_bytes() if out.exists() else b""
    if not (force or present in (b"", content) or _receipt(workspace, present).exists()):
        raise InputError(
            f"{out} is not as `errors` wrote it, so it may hold your corrections. "
            "Name another file with --out, or replace it with --force"
        )
    write_bytes(out, content)
    with suppress(OSError):  # The workspace may be read-only.
        write_bytes(_receipt(workspace, content), b"")


def _shown(row: dict[str, Any], prepared: Prepared) -> dict[str, Any]:
    """The texts come last, where a terminal's right-to-left text moves no other column."""
    texts = {title: shortened(" ".join(row[title].split()), _SHOWN_CHARACTERS) for title in _TEXTS}
    return shown_cells(row, prepared) | texts


def _summary(stored: StoredPredictions, name: str, suspects: list[str]) -> list[str]:
    wording, held_out = wording_of(stored.prepared), stored.held_out(name).rows
    rejected, among = (sum(reason in suspect for suspect in suspects) for reason in (REJECTED, CONTRADICTED))
    if is_by_query(stored.prepared):
        queries = len(set(stored.prepared.truth.queries[held_out]))
        lines = [f"{name} ranks {len(suspects) // 2:,} of {queries:,} held-out queries wrongly", wording.key]
    else:
        lines = [f"{name} gets {len(suspects):,} of {len(held_out):,} held-out pairs {wording.wrong}"]
    lines[0] += "; these are the worst." if len(suspects) > _SHOWN else "."
    if rejected:
        lines.append(
            f"{REJECTED}: for {rejected:,} of them nearly all members {wording.rejected}, far more than is usual."
        )
    if in_all := int(contradicted(stored.prepared.train, stored.prepared.task).sum()):
        lines.append(f"{CONTRADICTED}: other labels rule out {in_all:,} training labels, {among:,} of them here.")
    return lines
