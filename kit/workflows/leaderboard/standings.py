"""`leaderboard`: the ledger as a table, with the two final picks."""

from typing import Any

from kit.core.console import format_table
from kit.core.failures import InputError
from kit.core.metrics import decide
from kit.core.results import Result
from kit.tracking import ledger, published
from kit.tracking.competition import competition_of, how_to_send, is_nsurl
from kit.tracking.ledger import Row, number
from kit.tracking.scores import was_sent
from kit.workflows.leaderboard.entries import Entry, entries_of
from kit.workspace.blends import rate_marks
from kit.workspace.layout import Workspace
from kit.workspace.prepared import is_prepared, read_manifest
from kit.workspace.submissions import SubmissionLayout, metric_of


class Score(float):
    """Shown with the five decimals that Kaggle gives."""

    def __format__(self, spec: str) -> str:
        return f"{float(self):.5f}"


def manifest_if_any(workspace: Workspace) -> dict[str, Any]:
    return read_manifest(workspace) if is_prepared(workspace) else {}


def show(workspace: Workspace, *, with_published: bool = False) -> Result:
    rows, manifest = ledger.read(workspace).rows, manifest_if_any(workspace)
    beside = _published(manifest) if with_published else []
    if not rows:
        empty = "The ledger is empty. Every submission that `blend` writes is entered in it."
        return Result(notes=[empty, *beside, f"Next: {workspace.command('blend')}"])
    entries = entries_of(workspace, rows, manifest)
    comparable = [entry for entry in entries if entry.is_comparable]
    ranked = sorted(comparable, key=_best_first)
    candidates = [entry for entry in ranked if entry.is_current]
    notes = [
        *_picks(workspace, candidates, manifest),
        *_unmarked_pick(candidates),
        *_mixed_rates(ranked),
        *_optimistic(entries),
        *_already_sent(rows),
        *beside,
        *_next_step(workspace, rows, candidates, manifest),
    ]
    return Result(_table(entries, ranked, manifest), notes)


def _best_first(entry: Entry) -> tuple[float, bool]:
    return -metric_of(entry.row).gain(number(entry.row, "cv")), bool(entry.marks)


def _table(entries: list[Entry], ranked: list[Entry], manifest: dict[str, Any]) -> list[dict[str, Any]]:
    names, table = [entry.row["name"] for entry in entries], []
    ranked_scores = [entry.row["cv"] for entry in ranked]
    has_rates = any(entry.positive_rate for entry in entries)
    for entry in entries:
        row = entry.row
        public, private = number(row, "public"), number(row, "private")
        shared_name = row["sha256"] and names.count(row["name"]) > 1
        place = None if metric_of(manifest).needs_probabilities else published.standing(public, private)
        table.append(
            {
                "name": f"{row['name']}@{row['sha256'][:8]}" if shared_name else row["name"],
                "method": row["method"],
                "metric": row["metric"] or None,
                "cv": number(row, "cv"),
                "cv text only": number(row, "cv_text"),
                **({"cv positive rate": entry.positive_rate} if has_rates else {}),
                "cv rows": row["cv_rows"] or None,
                "cv rank": ranked_scores.index(row["cv"]) + 1 if entry.is_comparable else None,
                "public": None if public is None else Score(public),
                "private": None if private is None else Score(private),
                **({"place among published": place} if is_nsurl(manifest) else {}),
                "status": row["status"] or ("unconfirmed" if row.get(ledger.UNCONFIRMED) else ""),
                **({"warning": "; ".join(entry.marks)} if any(other.marks for other in entries) else {}),
                "note": " ".join(row["note"].split()),
            }
        )
    return table


def _published(manifest: dict[str, Any]) -> list[str]:
    if manifest and not is_nsurl(manifest):
        return ["The published results are for NSURL-2019 Task 8, and this is other data, so they are left out."]
    results = ((entry, Score(public), Score(private)) for entry, public, private in published.RESULTS)
    return ["", format_table(["published on NSURL-2019 Task 8", "public", "private"], results), "", published.NOISE]


def _mixed_rates(ranked: list[Entry]) -> list[str]:
    if len({entry.positive_rate for entry in ranked}) < 2:
        return []
    return ["Warning: scores at different positive rates do not compare. Pick among those at the rate that you expect."]


def _optimistic(entries: list[Entry]) -> list[str]:
    names_of: dict[str, list[str]] = {}
    for entry in entries:
        if entry.optimistic:
            names_of.setdefault(entry.optimistic, []).append(entry.row["name"])
    return [f"Warning for {', '.join(dict.fromkeys(names))}: {why}" for why, names in names_of.items()]


def _already_sent(rows: list[Row]) -> list[str]:
    first_name: dict[str, str] = {}
    sent = {row["sha256"] for row in rows if row["sha256"] and was_sent(row)}
    return [
        f"Warning: {row['name']} is the same file as {first_name[row['sha256']]}, and it has already been sent."
        for row in rows
        if row["sha256"] in sent and first_name.setdefault(row["sha256"], row["name"]) != row["name"]
    ]


def _pick(entry: Entry, why: str) -> str:
    marks = "".join(f"; {mark}" for mark in [*entry.marks, *rate_marks(entry.positive_rate)])
    return f"{entry.row['name']} ({why}, {float(entry.row['cv']):.4f}{marks})"


def _picks(workspace: Workspace, candidates: list[Entry], manifest: dict[str, Any]) -> list[str]:
    if not candidates:
        metric = manifest.get("metric", "score")
        return [f"No final picks yet: no submission has a cross-validated {metric} over all training pairs."]
    best, text = candidates[0], next((entry for entry in candidates if entry.row["method"] != "graph"), None)
    first = f"Final picks: {_pick(best, 'best complete CV')}"
    if text is best:
        return [f"{first}, which is also the best text-only one."]
    if text is None:
        return [f"{first}. For a text-only second pick, run `{workspace.command('blend', '--text-only')}`."]
    return [f"{first} and {_pick(text, 'best text only')}{_difference(workspace, [best, text], manifest)}."]


def _unmarked_pick(candidates: list[Entry]) -> list[str]:
    sound = next((entry for entry in candidates if not entry.marks), None)
    return [f"Without a warning: {_pick(sound, 'complete CV')}."] if sound and sound is not candidates[0] else []


def _difference(workspace: Workspace, picks: list[Entry], manifest: dict[str, Any]) -> str:
    layout = SubmissionLayout.of(manifest)
    try:
        tables = [layout.table(workspace.submission(entry.row["name"]), quiet=True) for entry in picks]
        ids = tables[0].ids()
        one, other = (decide(layout.values(table, ids)) for table in tables)
    except InputError:  # One was written before the layout changed.
        return ""
    return f"; they differ on {int((one != other).sum()):,} of {len(one):,} test rows"


def _next_step(workspace: Workspace, rows: list[Row], candidates: list[Entry], manifest: dict[str, Any]) -> list[str]:
    if any(row["status"] == "pending" and not row["public"] for row in rows) and competition_of(manifest):
        return [f"Next: {workspace.command('leaderboard', 'sync')}"]
    if not candidates:
        return [f"Next: {workspace.command('blend')}"]
    best = candidates[0].row
    if any(row["sha256"] == best["sha256"] and was_sent(row) for row in rows):
        return [f"Next: {workspace.command('report')}"]
    return how_to_send(workspace, best["name"], manifest)
