"""The official `kaggle` program, as a subprocess: importing its package would sign in at once."""

import csv
import io
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from kit.core.failures import InputError, KitError

NSURL_SLUG = "nsurl-2019-task8"
# Some versions print these and still exit with 0.
_FAILURES = ("Could not submit", "User cancelled")


@dataclass(frozen=True)
class Remote:
    """A row of Kaggle's list. `ref` is empty with version 1.8."""

    ref: str
    file: str
    date: str
    description: str
    status: str
    public: str
    private: str


def _run(*arguments: str) -> str:
    program = shutil.which("kaggle") or shutil.which("kaggle", path=str(Path(sys.executable).parent))
    if not program:
        raise KitError("the `kaggle` program is not installed; run `pip install kaggle`, then `kaggle auth login`")
    try:
        done = subprocess.run(
            [program, *arguments],
            capture_output=True,
            stdin=subprocess.DEVNULL,
            encoding="utf-8",
            errors="replace",
            timeout=600,
        )
    except subprocess.TimeoutExpired:
        raise KitError(
            "`kaggle` gave no answer in 10 minutes; `python -m kit.leaderboard sync` shows what arrived"
        ) from None
    output = f"{done.stdout}\n{done.stderr}".strip()
    if done.returncode or any(line.startswith(_FAILURES) for line in output.splitlines()):
        raise KitError(
            f"`kaggle {' '.join(arguments[:2])}` failed; "
            f"check your credentials and the competition's rules:\n{output[-600:]}"
        )
    return done.stdout


def checked_slug(competition: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w-]*", competition):
        raise InputError(f"--competition is {competition!r}; expected the name in the competition's address")
    return competition


def upload(competition: str, file: Path, message: str) -> None:
    _run("competitions", "submit", checked_slug(competition), "-f", str(file.absolute()), "-m", message)


def submit_notebook(competition: str, notebook: str, version: int, message: str) -> None:
    """Kaggle runs that version again on the hidden test file, and scores the submission.csv that it leaves."""
    notebook_flags = ("-k", notebook, "-v", str(version), "-f", "submission.csv")
    _run("competitions", "submit", checked_slug(competition), *notebook_flags, "-m", message)


def submissions(competition: str) -> list[Remote]:
    """The latest 200, oldest first. Warnings share the output with the table, so the header is searched for."""
    output = _run("competitions", "submissions", checked_slug(competition), "--csv", "--page-size", "200")
    header = re.search(r"^(\w+,)*fileName,.*$", output, re.MULTILINE)
    if not header:
        if "No submissions found" in output:
            return []
        raise KitError(f"`kaggle` printed no list of submissions:\n{output[-600:]}")
    names = ("ref", "fileName", "date", "description", "status", "publicScore", "privateScore")
    remote = []
    for row in csv.DictReader(io.StringIO(output[header.start() :])):
        if row.get("status"):
            ref, file, date, description, status, *scores = (row.get(name) or "" for name in names)
            public, private = ("" if score == "None" else score for score in scores)
            remote.append(Remote(ref, file, date, description, status.rpartition(".")[2].lower(), public, private))
    return sorted(remote, key=lambda row: row.date)
