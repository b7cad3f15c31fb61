"""The report's figures, each as an SVG data URI."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from kit.core.console import printable, shortened
from kit.core.metrics import Metric
from kit.reporting.ranking import Scored

_COLOURS = ("#1f6fb2", "#d9730d", "#2e8b57", "#8e5bb5", "#c2364b", "#17a2b8")
_BLUE, _ORANGE, _GREY = *_COLOURS[:2], "#8a8f98"
_MOST_CLASSES_WITH_COUNTS = 12


def _axes(width: float = 7, height: float = 3.4) -> Any:
    # Not through pyplot, whose global state belongs to the user's notebook.
    axes = Figure(figsize=(width, height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _uri(axes: Any) -> str:
    buffer = io.BytesIO()
    # Text is left to the browser, whose fonts know every script that a class may be named in.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(action="ignore"):
        axes.figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _plain(text: str) -> str:
    return text.replace("$", r"\$")  # Matplotlib would read it as mathematics.


def intervals(scored: Sequence[Scored], metric: Metric) -> str:
    axes = _axes(height=0.9 + 0.3 * len(scored))
    for place, one in enumerate(scored):
        colour = _GREY if one.unranked else _ORANGE if one.is_blend else _BLUE
        axes.plot(one.metrics[f"{metric.name}_interval"], [place, place], color=colour, linewidth=2)
        axes.plot(one.metrics[metric.name], place, "o", color=colour)
    axes.set_yticks(range(len(scored)), [one.name for one in scored])
    name = metric.name if metric.higher_is_better else f"{metric.name}, lower is better,"
    key = "blue: models, orange: blends" + (", grey: not ranked" if scored[-1].unranked else "")
    axes.set(xlabel=f"{name} with 95% interval\n({key})", ylim=(len(scored) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    return _uri(axes)


def calibration(curves: Mapping[str, Sequence[tuple[float, float]]]) -> str:
    axes = _axes()
    axes.plot([0, 1], [0, 1], "--", color=_GREY, linewidth=1)
    for (name, curve), colour in zip(curves.items(), _COLOURS, strict=False):
        axes.plot(*zip(*curve, strict=True), "o-", markersize=4, color=colour, label=name)
    axes.set(xlabel="predicted probability (bins of five or more)", ylabel="share that came true")
    axes.legend(frameon=False, loc="upper left")
    return _uri(axes)


def confusion(counts: np.ndarray, names: Sequence[str]) -> str:
    """A cell is shaded by its share of its row."""
    axes, shares = _axes(height=max(3.4, 0.25 * len(names))), counts / counts.sum(1, keepdims=True).clip(1)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for row, column in np.ndindex(counts.shape if len(names) <= _MOST_CLASSES_WITH_COUNTS else (0, 0)):
        text = f"{counts[row, column]:,}" + (f" ({shares[row, column]:.0%})" if len(names) <= 5 else "")
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)
    middles, labels = np.arange(len(names)) + 0.5, [_plain(shortened(printable(name), 24)) for name in names]
    axes.set_xticks(middles, labels, rotation=90 if len("".join(labels)) > 60 else 0)
    axes.set_yticks(middles, labels)
    axes.set(xlabel="predicted", ylabel="label", ylim=(len(names), 0))
    return _uri(axes)


def against_true(grades: np.ndarray, predictions: np.ndarray) -> str:
    axes, distinct = _axes(), np.unique(grades)
    low, high = min(distinct[0], predictions.min()), max(distinct[-1], predictions.max())
    centres = distinct if 1 < len(distinct) <= 12 else np.linspace(distinct[0], distinct[-1] + 1e-9, 11)
    middles = (centres[1:] + centres[:-1]) / 2
    edges = np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])
    axes.hist2d(grades, predictions, [edges, np.linspace(low, high + 1e-9, 21)], cmap="Blues", cmin=1, vmin=0)
    axes.plot([low, high], [low, high], "--", color=_GREY, linewidth=1, label="perfect")
    bins = np.digitize(grades, middles)
    means = [(grades[bins == index].mean(), predictions[bins == index].mean()) for index in np.unique(bins)]
    axes.plot(*zip(*means, strict=True), "o-", markersize=4, color=_ORANGE, label="mean prediction")
    axes.set(xlabel="true grade", ylabel="predicted grade")
    axes.legend(loc="upper left")
    return _uri(axes)


def learning_curves(histories: Mapping[str, Sequence[Mapping[str, np.ndarray]]], metric: str) -> str:
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    losses, scores = figure.subplots(1, 2)
    for axes, column, title in ((losses, "loss", "training loss"), (scores, metric, f"held-out {metric}")):
        for (name, runs), colour in zip(histories.items(), _COLOURS, strict=False):
            for place, run in enumerate(run for run in runs if column in run):
                label = None if place else name
                axes.plot(run["epoch"], run[column], color=colour, linewidth=1, alpha=0.8, label=label)
        axes.set(xlabel="epoch", ylabel=title)
        axes.locator_params(axis="x", integer=True)
        axes.spines[["top", "right"]].set_visible(False)
    losses.legend(frameon=False)
    return _uri(losses)


def against_leaderboard(points: Sequence[Mapping[str, Any]]) -> str:
    axes = _axes()
    for board, colour in (("public", _BLUE), ("private", _ORANGE)):
        if scored := [point for point in points if point[board] is not None]:
            axes.scatter(
                [point["cv"] for point in scored], [point[board] for point in scored], color=colour, label=board
            )
    for point in points:
        place = (point["cv"], point["private"] if point["public"] is None else point["public"])
        axes.annotate(_plain(point["name"]), place, xytext=(5, 5), textcoords="offset points", fontsize=9)
    axes.axline((points[0]["cv"],) * 2, slope=1, linestyle="--", color=_GREY, linewidth=1, label="equal")
    scores = [point[key] for point in points for key in ("cv", "public", "private") if point[key] is not None]
    margin = max(0.2 * np.ptp(scores), 0.002)
    ends = min(scores) - margin, max(scores) + margin
    axes.set(xlabel="cross-validation", ylabel="leaderboard", xlim=ends, ylim=ends)
    axes.legend(frameon=False)
    return _uri(axes)


def length_differences(sets: Mapping[str, np.ndarray]) -> str:
    axes = _axes()
    reach = int(max(3, *(np.quantile(np.abs(differences), 0.995) for differences in sets.values())))
    steps, width = np.arange(-reach, reach + 1), 0.85 / len(sets)
    for index, ((name, differences), colour) in enumerate(zip(sets.items(), _COLOURS, strict=False)):
        shares = np.bincount(differences.clip(-reach, reach) + reach, minlength=len(steps)) / len(differences)
        axes.bar(steps + (index - (len(sets) - 1) / 2) * width, shares, width, color=colour, label=name)
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="words in the first text minus words in the second", ylabel="share of pairs")
    axes.legend(frameon=False)
    return _uri(axes)
