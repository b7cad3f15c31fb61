"""`leaderboard`: the ledger as a table, with the two final picks."""

from typing import Any

from kit.core.console import format_table
from kit.core.failures import InputError
from kit.core.results import Result
from kit.ledger import ledger, published
from kit.ledger.competition import competition_of, how_to_send, is_nsurl
from kit.ledger.entries import Entry
from kit.ledger.ledger import Row, number
from kit.ledger.scores import was_sent
from kit.ledger.standings import Pick, Standings
from kit.workspace.layout import Workspace
from kit.workspace.manifest import Manifest
from kit.workspace.submissions import SubmissionLayout


class Score(float):
    """Shown with the five decimals that Kaggle gives."""

    def __format__(self, spec: str) -> str:
        return f"{float(self):.5f}"


def show(workspace: Workspace, *, with_published: bool = False) -> Result:
    standings = Standings.of(workspace)
    beside = _published(standings.manifest) if with_published else []
    if not standings.entries:
        empty = "The ledger is empty. Every submission that `blend` writes is entered in it."
        return Result(notes=[empty, *beside, f"Next: {workspace.command('blend')}"])
    notes = [
        _picks(workspace, standings),
        *standings.passed_over(),
        *_optimistic(standings.entries),
        *_already_sent(standings.rows),
        *beside,
        *_next_step(workspace, standings),
    ]
    return Result(_table(standings), notes)


def _table(standings: Standings) -> list[dict[str, Any]]:
    entries, manifest, table = standings.entries, standings.manifest, []
    names = [entry.name for entry in entries]
    for entry in entries:
        row = entry.row
        public, private = number(row, "public"), number(row, "private")
        shared_name = row["sha256"] and names.count(entry.name) > 1
        place = None if manifest.scored_by.needs_scores else published.standing(public, private)
        table.append(
            {
                "name": f"{entry.name}@{row['sha256'][:8]}" if shared_name else entry.name,
                "method": row["method"],
                "metric": row["metric"] or None,
                "cv": entry.cv,
                "cv text only": number(row, "cv_text"),
                "cv rows": row["cv_rows"] or None,
                "cv rank": standings.rank(entry),
                "public": None if public is None else Score(public),
                "private": None if private is None else Score(private),
                **({"place among published": place} if is_nsurl(manifest) else {}),
                "status": row["status"] or ("unconfirmed" if row.get(ledger.UNCONFIRMED) else ""),
                **({"warning": "; ".join(entry.caveats)} if any(other.caveats for other in entries) else {}),
                "note": " ".join(row["note"].split()),
            }
        )
    return table


def _published(manifest: Manifest) -> list[str]:
    if manifest and not is_nsurl(manifest):
        return ["The published results are for NSURL-2019 Task 8, and this is other data, so they are left out."]
    results = ((entry, Score(public), Score(private)) for entry, public, private in published.RESULTS)
    return ["", format_table(["published on NSURL-2019 Task 8", "public", "private"], results), "", published.NOISE]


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


def _described(pick: Pick) -> str:
    caveats = "".join(f"; {caveat}" for caveat in pick.entry.caveats)
    return f"{pick.entry.name} ({pick.reason}, {pick.entry.cv:.4f}{caveats})"


def _picks(workspace: Workspace, standings: Standings) -> str:
    if not (picks := standings.picks):
        metric = standings.manifest.metric or "score"
        return f"No final picks yet: no usable submission has a plain cross-validated {metric} over all training pairs."
    named = f"Final picks: {' and '.join(map(_described, picks))}"
    if len(picks) == 2:
        return f"{named}{_difference(workspace, standings)}."
    if picks[0].entry.uses_graph:
        return f"{named}. For a text-only second pick, run `{workspace.command('blend', '--text-only')}`."
    return f"{named}, which is also the best text-only one."


def _difference(workspace: Workspace, standings: Standings) -> str:
    if (layout := SubmissionLayout.of(standings.manifest)).needs_scores:
        return ""
    try:
        tables = [layout.table(workspace.submission(pick.entry.name), quiet=True) for pick in standings.picks]
        layout, ids = layout.as_in(tables[0])
        one, other = (layout.target.decide(layout.values(table, ids)) for table in tables)
    except InputError:  # One was written before the layout changed.
        return ""
    return f"; they differ on {int((one != other).sum()):,} of {len(one):,} test rows"


def _next_step(workspace: Workspace, standings: Standings) -> list[str]:
    rows, manifest = standings.rows, standings.manifest
    if any(row["status"] == "pending" and not row["public"] for row in rows) and competition_of(manifest):
        return [f"Next: {workspace.command('leaderboard', 'sync')}"]
    if not standings.picks:
        return [f"Next: {workspace.command('blend')}"]
    best = standings.picks[0].entry
    if any(row["sha256"] == best.row["sha256"] and was_sent(row) for row in rows):
        return [f"Next: {workspace.command('report')}"]
    return how_to_send(workspace, best.name, manifest)
