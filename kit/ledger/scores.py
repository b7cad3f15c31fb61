"""Putting leaderboard scores on the right ledger rows."""

import hashlib
import re
from collections.abc import Sequence

from kit.core.console import log
from kit.core.failures import KitError
from kit.core.metrics import known_metric
from kit.data.tables.columns import parse_number
from kit.ledger.kaggle import Remote
from kit.ledger.ledger import BOARD_METRIC, UNCONFIRMED, Row, add_note, board_metric, has_note, new_row, parse_score
from kit.workspace.submissions import hash_submission

_TAG = re.compile(r"\[kit ([0-9a-f]{16}) [0-9a-f]+\]")
SENT = ("pending", "complete")
# As a percentage, a score up to this is so poor that it is more likely a loss.
_LARGEST_LIKELY_LOSS = 35


def tag(sha256: str, attempt: str) -> str:
    """Kaggle lists only a file's base name, so the message carries its hash."""
    return f"[kit {sha256[:16]} {attempt}]"


def awaited_tag(row: Row) -> str | None:
    """That of an upload which was started, and which Kaggle's list has not shown yet."""
    found = _TAG.search(row.get(UNCONFIRMED, ""))
    return found[0] if found else None


def was_sent(row: Row) -> bool:
    return row["status"] in SENT or bool(row["public"] or row["private"])


def rows_of_file(rows: Sequence[Row], content: bytes) -> list[Row]:
    """A file is one submission whatever its line ends. Older rows hold the hash of its bytes as they then were."""
    with_returns = b"".join(line + b"\r\n" for line in content.splitlines())
    hashes = {hash_submission(content), *(hashlib.sha256(form).hexdigest() for form in (content, with_returns))}
    return [row for row in rows if row["sha256"] in hashes]


def parse_board_score(value: object, rows: Sequence[Row], metric: str | None) -> float:
    """By the workspace's metric, or by the rows' own where no data is prepared."""
    score = parse_score(value, *([metric] if metric else map(board_metric, rows)))
    if score + 1e-9 < parse_number(str(value)) <= _LARGEST_LIKELY_LOSS:
        raise ValueError(value)
    return score


def expected_score(metric: str | None) -> str:
    if metric and getattr(known_metric(metric), "fraction_from", None) is None:
        return f"expected {metric} such as 0.183"
    return (
        f"expected {metric or 'a score'} such as 0.96499 or 96.499. "
        "If the competition scores a loss, first run `prepare --metric logloss`, or give rmse for grades"
    )


def set_score(rows: Sequence[Row], column: str, value: float, metric: str | None) -> None:
    """A score that is replaced moves into the note."""
    for row in rows:
        if row[column] and float(row[column]) != value:
            log.info(f"{row['name']}: the {column} score {row[column]} becomes {value}")
            add_note(row, f"{column} was {row[column]}")
        row[column] = str(value)
        if metric and metric != board_metric(row):
            row[BOARD_METRIC if row["metric"] else "metric"] = metric


def _rows_for(rows: list[Row], remote: Remote) -> list[Row]:
    """By the hash in the message. An upload made elsewhere gets a row of its own: a file name proves nothing."""
    tags = _TAG.findall(remote.description)
    if tags and (own := [row for row in rows if row["sha256"].startswith(tags[-1])]):
        return own
    uploaded = f"uploaded {remote.date}"
    for row in rows:
        if (
            not row["sha256"]
            and row["name"] == remote.file
            and (row["ref"] == remote.ref != "" or has_note(row, uploaded))
        ):
            return [row]
    note = "; ".join(filter(None, [uploaded, remote.description]))
    rows.append(new_row(name=remote.file, method="kaggle", note=note))
    return rows[-1:]


def _confirm(row: Row, remote: Remote) -> None:
    """The cell holds the upload's tag, after the notebook's name and version if a notebook was entered."""
    if (awaited := awaited_tag(row)) and awaited in remote.description:
        if notebook := row[UNCONFIRMED].replace(awaited, "").strip():
            add_note(row, notebook)
        row[UNCONFIRMED] = ""


def merge_remote(rows: list[Row], listed: Sequence[Remote], metric: str | None) -> None:
    """Rows that Kaggle no longer lists, and scores that it leaves empty, stay as they are."""
    for remote in listed:
        own = _rows_for(rows, remote)
        for row in own:
            if row["status"] != "complete" or remote.status == "complete":
                row.update(status=remote.status, ref=remote.ref or row["ref"])
            _confirm(row, remote)
        for column, text in (("public", remote.public), ("private", remote.private)):
            try:
                if text.strip():
                    set_score(own, column, parse_board_score(text, own, metric), metric)
            except ValueError:
                raise KitError(f"Kaggle lists the score {text!r} for {remote.file}; {expected_score(metric)}") from None
