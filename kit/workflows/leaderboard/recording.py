"""`leaderboard record`: a score or a note, on the rows of the right file."""

from kit.core.failures import InputError, unknown
from kit.ledger import ledger, scores
from kit.ledger.entries import blend_behind
from kit.ledger.ledger import Row
from kit.workspace.layout import Workspace
from kit.workspace.prepared_files import manifest_if_sound
from kit.workspace.submissions import hash_submission


def storable(note: str | None) -> str | None:
    """A zero byte would make the ledger unreadable, and half a surrogate pair cannot be written."""
    return None if note is None else str(note).encode(errors="replace").decode().replace("\0", "\\x00")


def entered_hash(workspace: Workspace, rows: list[Row], name: str) -> str:
    """The hash under which the ledger knows the file that now has this name. One that it lacks is entered."""
    content = workspace.submission(name).read_bytes()
    known = scores.rows_of_file(rows, content)
    if named := [row for row in known if row["name"] == name]:
        return named[-1]["sha256"]
    sha256 = known[-1]["sha256"] if known else hash_submission(content)
    record = blend_behind(workspace, name, sha256)
    rows.append(ledger.blend_row(name, record) if record else ledger.new_row(name=name, sha256=sha256, method="file"))
    return sha256


def _rows_named(workspace: Workspace, rows: list[Row], word: str) -> list[Row]:
    """All rows of the file that `NAME` or `NAME@HASH` means."""
    name, _, prefix = word.partition("@")
    named = [row for row in rows if row["name"] == name and row["sha256"] and row["sha256"].startswith(prefix)]
    hashes = {row["sha256"] for row in named}
    if workspace.submission(name).exists() and not prefix:
        awaited = {row["sha256"] for row in named if row["status"] in scores.SENT and not row["public"]}
        hashes = {entered_hash(workspace, rows, name)} | awaited
    if not hashes:
        raise unknown("submission", word, dict.fromkeys(row["name"] for row in rows))
    if len(hashes) > 1:
        raise InputError(
            f"{name} has been more than one file; say which: "
            f"{' or '.join(f'{name}@{sha[:8]}' for sha in sorted(hashes))}"
        )
    return [row for row in rows if row["sha256"] in hashes]


def _parsed(column: str, value: object, rows: list[Row], metric: str | None) -> float:
    try:
        return scores.parse_board_score(value, rows, metric)
    except ValueError:
        raise InputError(f"--{column} is {value!r}; {scores.expected_score(metric)}") from None


def record(workspace: Workspace, word: str, given: dict[str, object], note: str | None, force: bool) -> None:
    metric = manifest_if_sound(workspace).metric
    if note is None and all(value is None for value in given.values()):
        raise InputError("give --public, --private or --note")
    own = _rows_named(workspace, ledger.read(workspace).rows, word)
    values = {column: _parsed(column, value, own, metric) for column, value in given.items() if value is not None}
    with ledger.editing(workspace) as rows:
        own = _rows_named(workspace, rows, word)
        for column, score in values.items():
            old = next((row[column] for row in own if row[column] and float(row[column]) != score), None)
            if old and not force:
                raise InputError(f"{word} already has the {column} score {old}; give --force to correct it")
            scores.set_score(own, column, score, metric)
        for row in own:
            if note and row["name"] == word.partition("@")[0]:
                ledger.add_note(row, note)
