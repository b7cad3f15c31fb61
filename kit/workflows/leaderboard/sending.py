"""`leaderboard submit` and `sync`: the two actions that reach Kaggle."""

import re
import time
import uuid
from dataclasses import dataclass

from kit.core.failures import InputError, KitError, unknown
from kit.core.files import hash_values
from kit.core.results import Result
from kit.data.tables import ReadOptions
from kit.tracking import kaggle, ledger, scores
from kit.tracking.competition import competition_of
from kit.tracking.ledger import Row
from kit.workflows.leaderboard import checking
from kit.workflows.leaderboard.recording import entered_hash
from kit.workflows.leaderboard.standings import manifest_if_any
from kit.workspace.layout import Workspace, as_name
from kit.workspace.prepared import load_prepared, update_manifest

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
    if given is not None and manifest and manifest.get("competition") != given:
        update_manifest(workspace, competition=given)


def _check_file(workspace: Workspace, name: str) -> None:
    path = workspace.submission(name)
    if not path.exists():
        raise unknown("submission", name, sorted(file.stem for file in path.parent.glob("*.csv")))
    prepared = load_prepared(workspace)
    if not checking.inspect(workspace, prepared, path, ReadOptions())[1]:
        advice = checking.rewrite_advice(workspace, path, prepared.layout)
        raise InputError(f"{path} is {checking.not_plain(prepared.layout)}. {advice}")


def _enter_notebook(rows: list[Row], notebook: Notebook) -> str:
    sha256 = hash_values([notebook.address, notebook.version])
    if not any(row["sha256"] == sha256 for row in rows):
        name = as_name(f"{notebook.address.partition('/')[2]}-v{notebook.version}")
        rows.append(ledger.new_row(name=name, sha256=sha256, method="notebook"))
    return sha256


def _enter(workspace: Workspace, name: str | None, notebook: Notebook | None, force: bool) -> Row:
    """The row exists before the upload, so that `sync` finds it whatever happens next."""
    with ledger.editing(workspace) as rows:
        sha256 = _enter_notebook(rows, notebook) if notebook and not name else entered_hash(workspace, rows, str(name))
        own = [row for row in rows if row["sha256"] == sha256]
        noted = [row for row in rows if notebook and ledger.has_note(row, str(notebook))]
        # A blend that was sent as a file may still be entered as a notebook.
        earlier = noted if notebook and name else noted + own
        if not force and (sent := next(filter(scores.was_sent, earlier), None)):
            raise InputError(
                f"{notebook or 'this file'} has already been sent, as {sent['name']}, and would score the same; "
                "--force sends it again"
            )
    return next(row for row in reversed(own) if name in (None, row["name"]))


def _await_arrival(workspace: Workspace, slug: str, mark: str) -> kaggle.Remote:
    for seconds in CONFIRMATION_WAITS:
        time.sleep(seconds)
        if arrived := [remote for remote in kaggle.submissions(slug) if mark in remote.description]:
            return arrived[0]
    raise KitError(
        f"`kaggle` reported no error, but no new row arrived in {slug}'s list; "
        f"check later with `{workspace.command('leaderboard', 'sync', '--competition', slug)}`"
    )


def _enter_arrival(workspace: Workspace, entered: Row, arrived: kaggle.Remote, notebook: Notebook | None) -> None:
    with ledger.editing(workspace) as rows:
        scores.merge_remote(rows, [arrived], manifest_if_any(workspace).get("metric"))
        for row in rows:
            if notebook and (row["name"], row["sha256"]) == (entered["name"], entered["sha256"]):
                ledger.add_note(row, str(notebook))


def submit(
    workspace: Workspace, name: str | None, notebook: Notebook | None, competition: str | None, note: str, force: bool
) -> Result:
    """Send the file `name`, or a notebook. With both, the notebook's score goes on that blend's row."""
    slug = _competition(workspace, competition)
    if name is not None:
        _check_file(workspace, name)
    entered = _enter(workspace, name, notebook, force)
    mark = scores.mark(entered["sha256"], uuid.uuid4().hex[:6])
    message = " ".join(filter(None, [entered["name"], note, mark]))
    if notebook:
        kaggle.submit_notebook(slug, notebook.address, notebook.version, message)
    else:
        kaggle.upload(slug, workspace.submission(entered["name"]), message)
    try:
        remember_competition(workspace, competition)
        arrived = _await_arrival(workspace, slug, mark)
        _enter_arrival(workspace, entered, arrived, notebook)
    except OSError as error:  # The same command again would spend another of the day's submissions.
        raise KitError(
            f"{notebook or name} was sent, but the workspace could not note that ({error}). Do not send it again; "
            f"`{workspace.command('leaderboard', 'sync', '--competition', slug)}` enters it"
        ) from None
    if arrived.status == "error":
        raise KitError(
            f"Kaggle took {notebook or name} but could not score it; the competition's Submissions page says why"
        )
    score = f"; public score {arrived.public}" if arrived.public else ""
    following = workspace.command("leaderboard", *([] if arrived.public else ["sync"]))
    return Result(notes=[f"{entered['name']} arrived at {slug} ({arrived.status}){score}", f"Next: {following}"])


def sync(workspace: Workspace, competition: str | None) -> None:
    listed = kaggle.submissions(_competition(workspace, competition))
    with ledger.editing(workspace) as rows:
        scores.merge_remote(rows, listed, manifest_if_any(workspace).get("metric"))
    remember_competition(workspace, competition)
