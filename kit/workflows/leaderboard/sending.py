"""`leaderboard submit` and `sync`: the two actions that reach Kaggle."""

import re
import time
import uuid
from dataclasses import dataclass

from kit.core.failures import InputError, KitError, unknown
from kit.core.files import hash_values
from kit.core.results import Result
from kit.data.tables import ReadOptions
from kit.ledger import kaggle, ledger, scores
from kit.ledger.competition import competition_of, manifest_if_any
from kit.ledger.kaggle import Remote
from kit.ledger.ledger import UNCONFIRMED, Row
from kit.workflows.leaderboard import checking
from kit.workflows.leaderboard.recording import entered_hash
from kit.workspace.layout import Workspace, as_name
from kit.workspace.prepared_files import load_prepared, update_manifest

# Seconds to wait before each look for the new row.
CONFIRMATION_WAITS = (0, 1, 3, 6)


@dataclass(frozen=True)
class Notebook:
    address: str
    version: int

    @classmethod
    def from_flags(cls, address: str | None, version: int | None) -> "Notebook | None":
        if address is None and version is None:
            return None
        if address is None or version is None or version < 1:
            raise InputError("give --notebook together with --version, which counts from 1")
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(address), re.ASCII):
            raise InputError(f"--notebook is {address!r}; expected its owner and its name, as in sara/predict-pairs")
        return cls(address, version)

    @property
    def sha256(self) -> str:
        return hash_values([self.address, self.version])

    def __str__(self) -> str:
        return f"notebook {self.address} version {self.version}"


def _competition(workspace: Workspace, given: str | None) -> str:
    if known := given or competition_of(manifest_if_any(workspace)):
        return known
    raise InputError(
        "the kit does not know which competition this data is from; "
        "give --competition once, with the name in the competition's address"
    )


def remember_competition(workspace: Workspace, given: str | None) -> None:
    manifest = manifest_if_any(workspace)
    if given is not None and manifest and manifest.competition != given:
        update_manifest(workspace, competition=given)


def _check_file(workspace: Workspace, name: str) -> None:
    path = workspace.submission(name)
    if not path.exists():
        raise unknown("submission", name, sorted(file.stem for file in path.parent.glob("*.csv")))
    prepared = load_prepared(workspace)
    if not checking.inspect(workspace, prepared, path, ReadOptions())[1]:
        advice = checking.rewrite_advice(workspace, path)
        raise InputError(f"{path} is {checking.not_plain(prepared.layout)}. {advice}")


def _enter_notebook(rows: list[Row], notebook: Notebook) -> str:
    sha256 = notebook.sha256
    if not any(row["sha256"] == sha256 for row in rows):
        name = as_name(f"{notebook.address.partition('/')[2]}-v{notebook.version}")
        rows.append(ledger.new_row(name=name, sha256=sha256, method="notebook"))
    return sha256


def _hash_of(workspace: Workspace, rows: list[Row], name: str | None, notebook: Notebook | None) -> str:
    return _enter_notebook(rows, notebook) if notebook and not name else entered_hash(workspace, rows, str(name))


def _look_for(workspace: Workspace, slug: str, tags: list[str]) -> Remote | None:
    """Enters the upload with one of these tags in the ledger, once Kaggle lists it."""
    for seconds in CONFIRMATION_WAITS:
        time.sleep(seconds)
        listed = kaggle.submissions(slug)
        if arrived := [remote for remote in listed if any(tag in remote.description for tag in tags)]:
            with ledger.editing(workspace) as rows:
                scores.merge_remote(rows, arrived, manifest_if_any(workspace).metric)
            return arrived[-1]
    return None


def _earlier_arrival(workspace: Workspace, slug: str, name: str | None, notebook: Notebook | None) -> Remote | None:
    """An upload that was never confirmed may have arrived, so nothing is sent until Kaggle's list says otherwise."""
    rows = ledger.read(workspace).rows
    sha256 = _hash_of(workspace, rows, name, notebook)
    own = [row for row in rows if row["sha256"] == sha256]
    if notebook:  # A blend that was sent as a file may still be entered as a notebook.
        own = [row for row in rows if row["sha256"] == notebook.sha256 or ledger.has_note(row, str(notebook))]
    if sent := next(filter(scores.was_sent, own), None):
        raise InputError(
            f"{notebook or 'this file'} has already been sent, as {sent['name']}, and would score the same; "
            "--force sends it again"
        )
    own += [row for row in rows if notebook and row.get(UNCONFIRMED, "").startswith(f"{notebook} ")]
    tags = [tag for row in own if (tag := scores.awaited_tag(row))]
    return _look_for(workspace, slug, tags) if tags else None


def _send(workspace: Workspace, slug: str, name: str | None, notebook: Notebook | None, note: str) -> Remote:
    # The ledger learns of the upload first, so that no failure or kill after it can lead to a second one.
    with ledger.editing(workspace) as rows:
        sha256 = _hash_of(workspace, rows, name, notebook)
        row = next(row for row in reversed(rows) if row["sha256"] == sha256 and name in (None, row["name"]))
        tag = scores.tag(sha256, uuid.uuid4().hex[:6])
        row[UNCONFIRMED] = f"{notebook} {tag}" if notebook else tag
    message = " ".join(filter(None, [row["name"], note, tag]))
    if notebook:
        kaggle.submit_notebook(slug, notebook.address, notebook.version, message)
    else:
        kaggle.upload(slug, workspace.submission(row["name"]), message)
    later = f"Check later with `{workspace.command('leaderboard', 'sync', '--competition', slug)}`"
    try:
        arrived = _look_for(workspace, slug, [tag])
    except (OSError, KitError) as error:
        raise KitError(f"{notebook or name} was sent, but its arrival could not be noted: {error}\n{later}") from None
    if not arrived:
        raise KitError(f"`kaggle` reported no error, but no new row arrived in {slug}'s list. {later}")
    return arrived


def submit(
    workspace: Workspace, name: str | None, notebook: Notebook | None, competition: str | None, note: str, force: bool
) -> Result:
    """Send the file `name`, or a notebook. With both, the notebook's score goes on that blend's row."""
    slug = _competition(workspace, competition)
    if name is not None:
        _check_file(workspace, name)
    with workspace.lock("submit"):
        earlier = None if force else _earlier_arrival(workspace, slug, name, notebook)
        arrived = earlier or _send(workspace, slug, name, notebook, note)
    remember_competition(workspace, competition)
    if arrived.status == "error":
        raise KitError(
            f"Kaggle took {notebook or name} but could not score it; the competition's Submissions page says why"
        )
    score = f"; public score {arrived.public}" if arrived.public else ""
    said = f"{name or notebook} {'had already arrived' if earlier else 'arrived'} at {slug} ({arrived.status}){score}"
    return Result(notes=[said, f"Next: {workspace.command('leaderboard', *([] if arrived.public else ['sync']))}"])


def sync(workspace: Workspace, competition: str | None) -> None:
    listed = kaggle.submissions(_competition(workspace, competition))
    with ledger.editing(workspace) as rows:
        scores.merge_remote(rows, listed, manifest_if_any(workspace).metric)
    remember_competition(workspace, competition)
