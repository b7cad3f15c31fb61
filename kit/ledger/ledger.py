"""ledger.csv: every submission with its scores. A score belongs to a file's hash, and nothing is ever dropped."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from kit.core.console import log
from kit.core.failures import InputError
from kit.core.files import hash_files, spreadsheet_bytes, unguarded, write_bytes
from kit.core.metrics import known_metric
from kit.data.tables import Column, columns, read_table
from kit.data.tables.limits import MOST_COLUMNS
from kit.workspace.blends import BlendRecord
from kit.workspace.layout import FORMAT, Workspace, check_format
from kit.workspace.prepared_files import manifest_if_sound

COLUMNS = (
    *("format", "name", "sha256", "created", "method", "members", "metric", "split"),
    *("cv", "cv_text", "cv_rows", "public", "private", "ref", "status", "note"),
)
# These columns appear only once a row needs them: why its CV is too good, the metric of its leaderboard scores,
# and the tag of an upload that Kaggle's list has not shown yet.
OPTIMISTIC, BOARD_METRIC, UNCONFIRMED = "optimistic", "board_metric", "unconfirmed"
_SCORES = ("cv", "cv_text", "public", "private")
_BETWEEN_NOTES = "; "

Row = dict[str, str]


def parse_score(value: object, *metrics: str | None) -> float:
    """As fractions, 0.96499, 96.499 and 96,499% are one score. A loss is taken as it stands.

    Raises ValueError for a number that none of these metrics can give.
    """
    number, known = columns.parse_number(str(value)), list(map(known_metric, filter(None, metrics)))
    lows = [metric.fraction_from if metric else None for metric in known] or [-1]
    if abs(number) > 1 and None not in lows:
        number /= 100
    # A metric that this release does not know may give any number.
    if all(known) and not any(number >= 0 if low is None else low <= number <= 1 for low in lows):
        raise ValueError(value)
    return round(number, 10)


def board_metric(row: Row) -> str:
    return row.get(BOARD_METRIC) or row["metric"]


def number(row: Row, column: str) -> float | None:
    return float(row[column]) if row[column] else None


def has_note(row: Row, note: str) -> bool:
    return f"{_BETWEEN_NOTES}{note}{_BETWEEN_NOTES}" in f"{_BETWEEN_NOTES}{row['note']}{_BETWEEN_NOTES}"


def add_note(row: Row, note: str) -> None:
    if not has_note(row, note):
        row["note"] = _BETWEEN_NOTES.join(filter(None, [row["note"], note]))


def new_row(**cells: object) -> Row:
    created = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    given = {name: str(value) for name, value in cells.items() if value is not None}
    return dict.fromkeys(COLUMNS, "") | {"format": str(FORMAT), "created": created} | given


@dataclass
class Ledger:
    rows: list[Row]
    header: list[str]
    encoding: str = "utf-8"


def _score_cell(cell: str) -> str:
    return str(round(columns.parse_number(unguarded(cell)), 10)) if cell.strip() else ""


def _count_cell(cell: str) -> str:
    return str(columns.parse_whole_number(cell)) if cell.strip() else ""


def _column(name: str) -> Column:
    if name in _SCORES:
        return Column(name, (name,), _score_cell, "a score", required=False)
    if name in ("format", "cv_rows"):
        return Column(name, (name,), _count_cell, "a whole number", required=False)
    parse = unguarded if name == "note" else lambda cell: unguarded(cell.strip())
    return Column(name, (name,), parse, required=name in ("name", "sha256"))


def read(workspace: Workspace) -> Ledger:
    path = workspace / "ledger.csv"
    if not path.exists():
        return Ledger([], list(COLUMNS))
    table = read_table(path, [_column(name) for name in COLUMNS], allow_empty=True, spare=MOST_COLUMNS)
    cells = {name: table.parse(name) if name in table else [""] * len(table) for name in COLUMNS}
    for guarded_title, values in table.spare_columns():
        title = unguarded(guarded_title)
        while title in cells:
            title += "_"
        cells[title] = list(map(unguarded, values))
    check_format(path, max((int(version) for version in cells["format"] if version), default=FORMAT))
    rows = [dict(zip(cells, values, strict=True)) for values in zip(*cells.values(), strict=True)]
    metric = manifest_if_sound(workspace).metric
    for at, row in enumerate(rows):
        # Someone may have typed percentages into the file.
        for column in _SCORES:
            try:
                row[column] = row[column] and str(parse_score(row[column], metric, row["metric"], board_metric(row)))
            except ValueError:
                raise table.error(at, f"{column} is {row[column]}; expected a score such as 0.96499") from None
    return Ledger(rows, list(cells), table.encoding)


@contextmanager
def editing(workspace: Workspace) -> Iterator[list[Row]]:
    """The rows, under a lock. They are written back if the block succeeds."""
    with workspace.lock("ledger.csv"):
        ledger = read(workspace)
        yield ledger.rows
        header = list(dict.fromkeys([*ledger.header, *(name for row in ledger.rows for name in row)]))
        lines = ([row.get(name, "") for name in header] for row in ledger.rows)
        path = workspace / "ledger.csv"
        if not ledger.encoding.startswith("utf"):  # A few words of notes say little about their code page.
            write_bytes(copy := workspace / f"ledger-{hash_files(path)[:8]}.csv", path.read_bytes())
            log.warning(f"{path} was read as {ledger.encoding}. If its notes look wrong, {copy} has them as they were")
        write_bytes(path, spreadsheet_bytes(header, lines))


def blend_row(name: str, record: BlendRecord) -> Row:
    scores = [record.score, record.text_only_metrics.get(record.metric or "")]
    cv, cv_text = (None if value is None else round(value, 6) for value in scores)
    described = {key: getattr(record, key) for key in ("sha256", "method", "metric", "split")}
    described[OPTIMISTIC] = " ".join(record.optimistic) or None
    members = " ".join(record.members)
    return new_row(name=name, members=members, cv=cv, cv_text=cv_text, cv_rows=record.rows, **described)


def enter_blend(workspace: Workspace, name: str, record: BlendRecord) -> None:
    row = blend_row(name, record)
    with editing(workspace) as rows:
        twins = [other for other in rows if other["sha256"] == row["sha256"]]
        same = [twin for twin in twins if all(twin[key] == row[key] for key in ("name", "method", "members", "cv"))]
        if same := [twin for twin in same if twin["metric"] == row["metric"]]:
            if OPTIMISTIC in row or same[-1].get(OPTIMISTIC):
                same[-1][OPTIMISTIC] = row.get(OPTIMISTIC, "")
        else:
            shared = ("public", "private", BOARD_METRIC)
            rows.append(row | {key: twin[key] for twin in twins for key in shared if twin.get(key)})


def public_scores_of_seeds(workspace: Workspace) -> dict[str, float]:
    """The public score of each seed that was submitted on its own, by `name:seed`, in the workspace's metric."""
    metric = manifest_if_sound(workspace).metric
    return {
        row["members"]: float(row["public"])
        for row in read(workspace).rows
        if row["method"] in ("mean", "vote", "greedy")
        and " " not in row["members"]
        and row["public"]
        and board_metric(row) in ("", metric)
    }


def merge(rows: list[Row], others: list[Row], origin: object) -> None:
    """Add another ledger's rows. A row that is already here gains the cells and notes that it lacks."""
    for other in others:
        same = [row for row in rows if (row["name"], row["sha256"]) == (other["name"], other["sha256"])]
        # Only its note, which holds the date, tells one upload made elsewhere from another.
        telling = ("ref", "cv") if other["sha256"] else ("ref", "cv", "note")
        fitting = [
            row for row in same if all(row[key] == other[key] or not row[key] or not other[key] for key in telling)
        ]
        for row in same if other["sha256"] else fitting:
            for key in ("public", "private"):
                if row[key] and other[key] and row[key] != other[key]:
                    raise InputError(
                        f"{origin} has the {key} score {other[key]} for {row['name']}, but here it is {row[key]}; "
                        "correct one"
                    )
        if fitting:
            fitting[0].update({key: value for key, value in other.items() if not fitting[0].get(key)})
            for note in other["note"].split(_BETWEEN_NOTES):
                add_note(fitting[0], note)
        else:
            rows.append(dict(other))
