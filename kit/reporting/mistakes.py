"""Out-of-fold mistakes, worst first, with the labels that may be the real mistake."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from kit.blends.methods.inputs import mean_of_known
from kit.blends.methods.scales import scale_of
from kit.blends.stored_predictions import StoredPredictions
from kit.core.console import shortened
from kit.core.metrics import rounded
from kit.core.task import Binary, Classes, Graded, Target
from kit.data.contradictions import contradicted
from kit.data.tables import columns
from kit.members.scores import HeldOut
from kit.reporting.queries import QUERY_SCORE, RANK, is_by_query, misranked
from kit.workspace.prepared import Prepared
from kit.workspace.runs import name_in

REJECTED, CONTRADICTED = "rejected", "contradicted"
# Distances from the label, as shares of its range. Another class is always at 1, so these matter for grades only.
WRONG, _FAR_OFF = 0.1, 0.25
# A label is rejected when this share of the members, and at least two, are far off it.
_NEARLY_ALL = 0.9
# They must also score the pair unlike the others of its label: by at least so many robust standard deviations.
_OUTLYING, _DEVIATION_PER_MEDIAN_GAP = 3, 1.4826
_GRADE_STEPS = 10
_CONTEXT_CHARACTERS = 30


@dataclass(frozen=True)
class Wording:
    """`shown` are the columns that tell a reader what was predicted, and `key` explains them."""

    wrong: str
    rejected: str
    alike: str
    shown: tuple[str, ...]
    key: str = ""


_WORDING = {
    Binary.kind: Wording(
        "wrong",
        "predict the other label",
        "label alike",
        ("probability",),
        "The probability is that of the positive label.",
    ),
    Classes.kind: Wording(
        "wrong",
        "predict another class",
        "put in the same class",
        ("probability", "prediction"),
        "The probability is that of the pair's own label.",
    ),
    Graded.kind: Wording(
        "wrong by over a tenth of the grades' range",
        "miss by over a quarter of the range",
        "grade within a tenth of the range",
        ("prediction",),
    ),
}


def wording_of(prepared: Prepared) -> Wording:
    wording = _WORDING[prepared.task.target.kind]
    if not is_by_query(prepared):
        return wording
    key = "Each query has two rows: the first candidate that is ranked too high, and the one that belongs in its place."
    return replace(wording, shown=(QUERY_SCORE, RANK, *wording.shown), key=key)


def distance(target: Target, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Between two predictions for each pair, from 0 to 1."""
    gaps = np.abs(target.scaled(one) - target.scaled(other))
    return gaps.reshape(len(gaps), target.outputs).max(1)


def label_distance(target: Target, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return distance(target, target.as_predictions(one), target.as_predictions(other))


def _misses(prepared: Prepared, held_out: HeldOut, tolerance: float) -> np.ndarray:
    rows = held_out.rows
    return rows[
        label_distance(prepared.task.target, held_out.predictions[rows], prepared.train.labels[rows]) > tolerance
    ]


def _rejected(prepared: Prepared, members: list[HeldOut]) -> np.ndarray:
    asked, against = np.zeros((2, len(prepared.train)))
    for member in members:
        asked[member.rows] += 1
        against[_misses(prepared, member, _FAR_OFF)] += 1
    return (against >= np.maximum(2, _NEARLY_ALL * asked)) & _stands_out(prepared, members)


def _stands_out(prepared: Prepared, members: list[HeldOut]) -> np.ndarray:
    """A miss is no evidence where the members miss many pairs of that label, as they do a rare or a hard one."""
    target, labels = prepared.task.target, prepared.train.labels
    scale, stands_out = scale_of(target), np.zeros(len(labels), bool)
    if not members:
        return stands_out
    truth = scale.truth(labels).reshape(len(labels), -1)
    scores = mean_of_known(np.stack([scale.scores(member.probabilities) for member in members], axis=1))
    own = scores.reshape(truth.shape)[np.arange(len(labels)), truth.argmax(1)]
    alike = np.unique(np.rint(truth * _GRADE_STEPS), axis=0, return_inverse=True)[1].ravel()
    for label in np.unique(alike[np.isfinite(own)]):
        rows = np.flatnonzero((alike == label) & np.isfinite(own))
        gaps = np.abs(own[rows] - np.median(own[rows]))
        by_chance = NormalDist().inv_cdf(1 - 0.25 / len(rows))  # Chauvenet's criterion
        stands_out[rows] = gaps > max(_OUTLYING, by_chance) * _DEVIATION_PER_MEDIAN_GAP * np.median(gaps)
    return stands_out


def _worst_first(prepared: Prepared, held_out: HeldOut, members: list[HeldOut]) -> np.ndarray:
    target, rows = prepared.task.target, _misses(prepared, held_out, WRONG)
    truth = target.as_predictions(prepared.train.labels[rows])
    own, *others = (distance(target, rounded(side.probabilities[rows]), truth) for side in (held_out, *members))
    # A vote has few different shares, so the members' own confidence breaks ties.
    return rows[np.lexsort((-np.nansum([own * 0, *others], axis=0), -own))]


def _one_number(held_out: HeldOut, rows: np.ndarray, labels: np.ndarray) -> list[float | None]:
    """Of several classes' probabilities, that of the pair's own label."""
    values = held_out.probabilities[rows, labels] if held_out.probabilities.ndim == 2 else held_out.probabilities[rows]
    return [None if np.isnan(value) else value for value in rounded(values).tolist()]


def _members_beside(stored: StoredPredictions, name: str) -> dict[str, HeldOut]:
    """A blend is shown beside its own members, and a member beside all."""
    if name not in stored.blends:
        return stored.members
    own = set(map(name_in, stored.blends[name].members))
    return {member: held_out for member, held_out in stored.members.items() if member in own}


def _further(prepared: Prepared) -> list[str]:
    """The context and the group, unless that is the first text."""
    task, train = prepared.task, prepared.train
    is_own = task.group and train.columns[task.group].tolist() != train.first
    return [title for title in task.columns if title in task.context or (is_own and title == task.group)]


def mistakes(stored: StoredPredictions, name: str) -> dict[str, list[Any]]:
    """The columns of a table that `train --extra` can read, ending with each member's prediction."""
    prepared, held_out, members = stored.prepared, stored.held_out(name), _members_beside(stored, name)
    if is_by_query(prepared):
        rows, of_queries = misranked(prepared, held_out)
    else:
        rows, of_queries = _worst_first(prepared, held_out, list(members.values())), {}
    pairs = prepared.train.take(rows.tolist())
    reasons = {
        REJECTED: _rejected(prepared, list(members.values())),
        CONTRADICTED: contradicted(prepared.train, prepared.task),
    }
    table = {
        "id": [stored.train_ids[row] for row in rows],
        "question1": pairs.first,
        "question2": pairs.second,
        "label": prepared.spell_labels(pairs.labels),
        "probability": _one_number(held_out, rows, pairs.labels),
        "prediction": prepared.spell_labels(held_out.predictions[rows]),
        **of_queries,
        "fold": prepared.folds[rows].tolist(),
        "suspect": [", ".join(reason for reason, applies in reasons.items() if applies[row]) for row in rows],
    }
    if "probability" not in wording_of(prepared).shown:
        del table["probability"]
    table |= {title: pairs.columns[title].tolist() for title in _further(prepared) if title not in table}
    # A member that is called `label` or `target` must not pass for that column when the file is read again.
    taken = (*table, *columns.FIRST.names, *columns.SECOND.names, *columns.LABEL.names, *columns.ID.names)
    for member, predicted in members.items():
        title = f"member {member}" if columns.header_key(member) in map(columns.header_key, taken) else member
        table[title] = _one_number(predicted, rows, pairs.labels)
    return table


def shown_cells(row: dict[str, Any], prepared: Prepared) -> dict[str, Any]:
    """Those that a reader needs beside the two texts."""
    shown = {title: row[title] for title in ("id", "fold", "label", *wording_of(prepared).shown, "suspect")}
    context = [title for title in _further(prepared) if title not in shown]
    return shown | {title: shortened(" ".join(str(row[title]).split()), _CONTEXT_CHARACTERS) for title in context}
