"""`errors`: out-of-fold mistakes, worst first, with the labels that may be the real mistake."""

from pathlib import Path
from typing import Any

import numpy as np

from kit.blends.stored_predictions import StoredPredictions
from kit.core.files import spreadsheet_bytes, write_bytes
from kit.core.long_results import PairsResult
from kit.core.metrics import rounded
from kit.data.contradictions import contradicted
from kit.data.tables import columns
from kit.ensemble.inputs import mean_of_known
from kit.members.scores import HeldOut
from kit.models.registry import BASELINE
from kit.workspace.layout import Workspace, check_output
from kit.workspace.prepared import Prepared
from kit.workspace.submissions import label_key

COLUMNS = ("id", "question1", "question2", "label", "probability", "prediction", "fold", "suspect")
REJECTED, CONTRADICTED = "rejected", "contradicted"
# A label is rejected when this share of the members, and at least two, predict the other one.
_NEARLY_ALL = 0.9
_SHOWN, _SHOWN_CHARACTERS = 20, 60


def mistakes(answers: StoredPredictions, name: str) -> dict[str, list[Any]]:
    """`COLUMNS`, and then each member's probability."""
    pairs, held_out, opinions = answers.prepared.train, answers.held_out(name), _opinions(answers, name)
    wrong = held_out.rows[held_out.predictions[held_out.rows] != pairs.labels[held_out.rows]]
    votes = np.array([member.probabilities for member in opinions.values()]).reshape(len(opinions), len(pairs)).T
    probabilities = rounded(held_out.probabilities)
    # A vote has few different shares, so the members' own confidence breaks ties.
    distances = [np.abs(values - pairs.labels[wrong]) for values in (mean_of_known(votes[wrong]), probabilities[wrong])]
    rows = wrong[np.lexsort(-np.array(distances))]
    chosen, spelt = pairs.take(rows.tolist()), _label_spellings(answers.prepared)
    marks = {REJECTED: _rejected(list(opinions.values()), pairs.labels)[rows], CONTRADICTED: contradicted(pairs)[rows]}
    return {
        "id": [answers.train_ids[row] for row in rows],
        "question1": chosen.first,
        "question2": chosen.second,
        "label": spelt[chosen.labels].tolist(),
        "probability": probabilities[rows].tolist(),
        "prediction": spelt[held_out.predictions[rows]].tolist(),
        "fold": answers.prepared.folds[rows].tolist(),
        "suspect": [", ".join(mark for mark in marks if marks[mark][place]) for place in range(len(rows))],
    } | {
        _title(member): [None if np.isnan(value) else value for value in rounded(column).tolist()]
        for member, column in zip(opinions, votes[rows].T, strict=True)
    }


def _rejected(members: list[HeldOut], labels: np.ndarray) -> np.ndarray:
    asked, against = np.zeros((2, len(labels)))
    for member in members:
        asked[member.rows] += 1
        against[member.rows] += (member.predictions != labels)[member.rows]
    return against >= np.maximum(2, _NEARLY_ALL * asked)


def _label_spellings(prepared: Prepared) -> np.ndarray:
    """The labels as the training file has them, since `train --extra` reads an edited copy the same way."""
    if (positive := prepared.read_options.positive_label) is None:
        return np.array([0, 1])
    negative, submitted = prepared.layout.labels
    spelt = np.array([negative if label_key(submitted) == label_key(positive) else f"not {positive}", positive])
    return spelt.astype(int) if set(spelt) == {"0", "1"} else spelt


def _opinions(answers: StoredPredictions, name: str) -> dict[str, HeldOut]:
    """A blend is heard beside its own members, and a member beside all the others."""
    names = list(answers.members)
    if name in answers.blends:
        own = {member.partition(":")[0] for member in answers.blends[name].members}
        names = [member for member in names if member in own]
    return {member: answers.members[member] for member in names}


def _title(member: str) -> str:
    """A member that is called `label` or `target` must not pass for that column when the file is read again."""
    taken = (*COLUMNS, *columns.FIRST.names, *columns.SECOND.names, *columns.LABEL.names, *columns.ID.names)
    return f"member {member}" if columns.header_key(member) in map(columns.header_key, taken) else member


def errors(workspace: Workspace, prepared: Prepared, name: str | None, out: Path | None) -> PairsResult:
    if out:
        check_output(workspace, out)
    answers = StoredPredictions(workspace, prepared)
    name = name or answers.chosen()
    answers.check_name(name)
    result = PairsResult(columns=mistakes(answers, name), path=out)
    result.rows = [_shown(row) for row in result.first_rows(_SHOWN)]
    result.notes = [*_summary(answers, name, result.columns["suspect"]), *answers.faults(name)]
    if out:
        write_bytes(out, spreadsheet_bytes(list(result.columns), zip(*result.columns.values(), strict=True)))
        result.notes.append(f"Wrote {out}. Correct its wrong labels, and train on them under a new name.")
        step = workspace.command("train", "--model", BASELINE, "--name", "corrected", "--extra", out)
    else:
        step = workspace.command("errors", name, "--out", "errors.csv")
    result.notes.append(f"Next: {step if result.rows else workspace.command('leaderboard')}")
    return result


def _shown(row: dict[str, Any]) -> dict[str, Any]:
    """The questions come last, where a terminal's right-to-left text moves no other column."""
    shown = {title: row[title] for title in ("id", "fold", "label", "probability", "suspect")}
    for title in ("question1", "question2"):
        text = " ".join(row[title].split())
        shown[title] = text if len(text) <= _SHOWN_CHARACTERS else f"{text[: _SHOWN_CHARACTERS - 3]}..."
    return shown


def _summary(answers: StoredPredictions, name: str, suspects: list[str]) -> list[str]:
    rejected, among = (sum(mark in marks for marks in suspects) for mark in (REJECTED, CONTRADICTED))
    shown = f"; these are the worst {_SHOWN}" if len(suspects) > _SHOWN else ""
    lines = [f"{name} gets {len(suspects):,} of {len(answers.held_out(name).rows):,} held-out pairs wrong{shown}."]
    if rejected:
        lines.append(f"{REJECTED}: nearly all members predict the other label for {rejected:,} of them.")
    if in_all := int(contradicted(answers.prepared.train).sum()):
        lines.append(f"{CONTRADICTED}: other labels rule out {in_all:,} training labels, {among:,} of them here.")
    return lines
