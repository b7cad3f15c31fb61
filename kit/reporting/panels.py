"""The report's figures, each with a title and a caption that says what to see. One with nothing to show is left out."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kit.blends.stored_predictions import StoredPredictions
from kit.core.task import Binary, Classes, Graded
from kit.data.augmentation.dialect import read_dialect_pairs
from kit.data.pairs import Pairs
from kit.ledger import ledger, published
from kit.ledger.competition import is_nsurl
from kit.ledger.standings import Standings
from kit.members.scores import HeldOut
from kit.reporting import figures
from kit.reporting.ranking import Scored
from kit.workspace.layout import DIALECT_PAIRS, Workspace
from kit.workspace.prepared import Prepared
from kit.workspace.runs import Run

_CALIBRATED_MEMBERS, _LEARNING_MEMBERS = 3, 6
_PAIRS_FOR_LENGTHS = 20_000


class Panel(NamedTuple):
    title: str
    caption: str
    image: str


def intervals(scored: Sequence[Scored], prepared: Prepared) -> Iterator[Panel]:
    metric = prepared.metric
    if shown := [one for one in scored if one.metrics[metric.name] is not None]:
        caption = "Cross-validated scores. Where two intervals overlap by much, the order may be luck."
        yield Panel("Models and blends", caption, figures.intervals(shown, metric))


def _confusion(prepared: Prepared, best: Mapping[str, HeldOut]) -> Iterator[Panel]:
    if prepared.metric.per_group:  # Only the ranks count.
        return
    name, held_out = next(iter(best.items()))
    names = list(map(str, prepared.layout.labels))
    counts = np.zeros((len(names), len(names)), dtype=np.int64)
    np.add.at(counts, (prepared.train.labels[held_out.rows], held_out.predictions[held_out.rows]), 1)
    caption = "Pairs on the diagonal are right. Along a row, see what that label is mistaken for."
    yield Panel(f"Confusion matrix of {name}", caption, figures.confusion(counts, names))


def _calibration(prepared: Prepared, best: Mapping[str, HeldOut]) -> Iterator[Panel]:
    """With several classes, each class's probability counts as a prediction of its own."""
    truth = prepared.task.target.as_predictions(prepared.train.labels)
    curves = {
        name: curve
        for name, held_out in best.items()
        if (curve := _calibration_curve(held_out.probabilities[held_out.rows].ravel(), truth[held_out.rows].ravel()))
    }
    if curves:
        caption = (
            f"The best few: {', '.join(curves)}. On the diagonal, a probability means what it says. "
            "A flatter curve is too sure of itself, and a steeper one too timid."
        )
        yield Panel("Calibration", caption, figures.calibration(curves))


def _calibration_curve(probabilities: np.ndarray, outcomes: np.ndarray) -> list[tuple[float, float]]:
    bins = np.minimum(np.floor(probabilities * 10), 9)
    filled = [rows for rows in (bins == index for index in range(10)) if rows.sum() >= 5]
    return [(probabilities[rows].mean(), outcomes[rows].mean()) for rows in filled]


def _against_true(prepared: Prepared, best: Mapping[str, HeldOut]) -> Iterator[Panel]:
    name, held_out = next(iter(best.items()))
    caption = (
        "Darker cells hold more pairs, and a perfect model would keep to the diagonal. "
        "Where the mean leaves it, those grades are predicted too high or too low."
    )
    image = figures.against_true(prepared.train.labels[held_out.rows], held_out.probabilities[held_out.rows])
    yield Panel(f"Predicted against true for {name}", caption, image)


_OF_PREDICTIONS: Mapping[str, Sequence[Callable[[Prepared, Mapping[str, HeldOut]], Iterator[Panel]]]] = {
    Binary.kind: (_confusion, _calibration),
    Classes.kind: (_confusion, _calibration),
    Graded.kind: (_against_true,),
}


def predictions(stored: StoredPredictions, best: str, scored: Sequence[Scored]) -> Iterator[Panel]:
    """Of `best`, and of the ranked members in the better half."""
    members = [one.name for one in scored if not (one.is_blend or one.unranked)]
    few = members[: min(_CALIBRATED_MEMBERS, max(1, len(members) // 2))]
    held_out = {best: stored.held_out(best)} | {name: stored.members[name] for name in few if name != best}
    for panel in _OF_PREDICTIONS[stored.prepared.task.target.kind]:
        yield from panel(stored.prepared, held_out)


def _history(run: Run) -> dict[str, np.ndarray]:
    """The columns that every epoch has. A run with one epoch, or with no readable history, has no curves."""
    try:
        with (run.folder / "history.csv").open(encoding="utf-8-sig", newline="") as file:
            columns = list(zip(*csv.reader(file), strict=True))
        return {title: np.array(cells, dtype=float) for title, *cells in columns if len(cells) > 1 and all(cells)}
    except (OSError, ValueError, csv.Error):
        return {}


def learning_curves(stored: StoredPredictions, best_first: Sequence[str]) -> Iterator[Panel]:
    histories = {}
    for name in best_first:
        runs = [run for seed in stored.seeds if seed.name == name for run in seed.runs.values()]
        if own := [history for history in map(_history, runs) if {"epoch", "loss"} <= set(history)]:
            histories[name] = own
    if not (histories := dict(list(histories.items())[:_LEARNING_MEMBERS])):
        return
    prepared, recorded = stored.prepared, [history for own in histories.values() for history in own]
    metrics = map(str, [prepared.metric, *prepared.shown_metrics])
    metric = max(metrics, key=lambda name: sum(name in history for history in recorded))
    caption = (
        "A line for each run. If the held-out score still improves at the last epoch, train for longer. "
        "If it worsens while the loss falls, the model overfits."
    )
    yield Panel("Learning curves", caption, figures.learning_curves(histories, metric))


def leaderboard(standings: Standings, prepared: Prepared) -> Iterator[Panel]:
    points = [
        {"name": row["name"]} | {column: ledger.number(row, column) for column in ("cv", "public", "private")}
        for row in standings.rows
        if row["cv"] and (row["public"] or row["private"])
        if {row["metric"], ledger.board_metric(row)} <= {prepared.metric.name, ""}
    ]
    if points:
        caption = "If the points rise together, you can choose by cross-validation."
        noise = f" {published.NOISE}" if is_nsurl(prepared.manifest) else ""
        yield Panel("Cross-validation against the leaderboard", caption + noise, figures.against_leaderboard(points))


def _length_differences(pairs: Pairs) -> np.ndarray:
    step = 1 + len(pairs) // _PAIRS_FOR_LENGTHS
    sides = zip(pairs.first[::step], pairs.second[::step], strict=True)
    return np.array([len(first.split()) - len(second.split()) for first, second in sides])


def lengths(workspace: Workspace, prepared: Prepared) -> Iterator[Panel]:
    sets = {"training pairs": prepared.train, "test pairs": prepared.test}
    if (workspace / DIALECT_PAIRS).exists():
        sets["dialect pairs"] = read_dialect_pairs(workspace / DIALECT_PAIRS)[1]
    caption = "The sets should have one shape. If they do not, the cross-validated scores may not carry over."
    image = figures.length_differences({name: _length_differences(pairs) for name, pairs in sets.items()})
    yield Panel("Difference in length", caption, image)
