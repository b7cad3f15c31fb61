"""The competition's metric, and what it needs to be told: the positive label, and the queries."""

from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from kit.core.failures import InputError
from kit.core.metrics import Metric, metrics_for, usual_metrics
from kit.core.metrics.labels import LOGLOSS
from kit.core.metrics.own import OwnMetric, chosen_metric
from kit.core.questions import Answer, Question
from kit.core.task import Binary, Task
from kit.data.folds.units import truth_of
from kit.data.pairs import Pairs
from kit.data.reading.labels import is_number, label_key
from kit.data.reading.sample_submission import SampleSubmission
from kit.ledger import ledger
from kit.workflows.prepare.sources import CompetitionData
from kit.workspace.layout import Workspace
from kit.workspace.manifest import Manifest

_MOST_ONE_LABEL = 0.85


def choose_metric(
    asked: str | Metric | None, sample: SampleSubmission | None, data: CompetitionData, earlier: Manifest
) -> tuple[Metric, list[str]]:
    """The metric, and a line on why unless the user has chosen it."""
    target = data.train.encoding.target
    fitting = metrics_for(target)
    shows = _sign_of_probabilities(sample, data)
    if asked:
        return _as_asked(chosen_metric(asked), data, shows)
    if earlier.metric and earlier.scored_by.serves(target):
        if not shows or earlier.scored_by.needs_scores:
            return earlier.scored_by, []
        kept = f"this workspace keeps its metric, {earlier.metric}, and writes labels"
        return earlier.scored_by, [f"The sample submission {shows}, but {kept}; --metric logloss changes that."]
    if not shows:
        _ask_if_lopsided(data, sample, fitting)
    metric = LOGLOSS if shows else usual_metrics(target)[0]
    assumed = f"log loss, since the sample submission {shows}" if shows else f"{metric}, since no file names one"
    others = ", ".join(name for name in fitting if name != metric.name)
    return metric, [f"The metric is only assumed: {assumed}. Check the competition's page; --metric takes {others}."]


def _as_asked(metric: Metric, data: CompetitionData, shows: str) -> tuple[Metric, list[str]]:
    target, reasons = data.train.encoding.target, []
    if not metric.serves(target):
        raise InputError(
            f"--metric {metric} does not fit the target, which is {target.kind}; use one of "
            f"{', '.join(metrics_for(target))}. If the labels are of another kind, say so with --target"
        )
    if metric.needs == "auto":
        needs_scores = shows or metric.per_group or not data.train.encoding.spellings
        metric = replace(metric, needs="scores" if needs_scores else "labels")
        reasons = [f"{metric} is given {metric.needs}, as a submission holds them; a kit.api.Metric can say otherwise."]
    if not metric.needs_scores and (data.train.pairs.labels % 1).any():
        raise InputError(f"--metric {metric} needs whole grades, but those in {data.train_name} have fractions")
    return metric, reasons


def metric_fields(
    workspace: Workspace, metric: Metric, train: Pairs, task: Task, earlier: Manifest, *, is_unchanged: bool
) -> dict[str, Any]:
    """The manifest's. A function that has changed gets a new name, so that no old score is ranked with its own."""
    stored, truth = earlier.own_metric, truth_of(train, task, metric)
    if not isinstance(metric, OwnMetric):
        return {"metric": metric.name}
    if stored and not metric.can_score:
        is_comparable = is_unchanged and task.group == earlier.task.group
        kept = {key: value for key, value in stored.items() if is_comparable or key != "probe"}
        return {"metric": metric.name, "own_metric": kept}
    described = metric.described(truth)
    if stored and metric.is_as_described(stored, truth):
        return {"metric": earlier.metric, "own_metric": described}
    taken = {row["metric"] for row in ledger.read(workspace).rows}
    taken |= {earlier.metric} if (workspace / "studies").exists() else set()
    names = (f"{metric}_{number}" if number > 1 else metric.name for number in count(1))
    return {"metric": next(name for name in names if name not in taken), "own_metric": described}


def _sign_of_probabilities(sample: SampleSubmission | None, data: CompetitionData) -> str:
    if sample and len(sample.value_titles) > 1:
        return "has a column for each class"
    shares = [float(label_key(value)) for value in set(sample.values if sample else ()) if is_number(value)]
    return (
        "holds fractions"
        if isinstance(data.train.encoding.target, Binary) and any(0 < one < 1 for one in shares)
        else ""
    )


def _ask_if_lopsided(data: CompetitionData, sample: SampleSubmission | None, fitting: list[str]) -> None:
    pairs, names = data.train.pairs, data.train.encoding.spellings
    if not names or (counts := np.bincount(pairs.labels)).max() <= _MOST_ONE_LABEL * len(pairs):
        return
    likely = {"f1": "F1", "auc": "the area under the ROC curve"} if len(names) == 2 else {"macro_f1": "macro F1"}
    if min(len(set(pairs.first)), len(set(pairs.second))) < len(pairs) / 2:
        ranked = {"map": "how well each query's candidates are ranked"}
        likely = likely | ranked if sample else ranked | likely  # A sample of labels speaks against ranks.
    raise Question(
        f"{data.train_name}: answering {names[counts.argmax()]} everywhere scores an accuracy of "
        f"{counts.max() / len(pairs):.0%}, so the metric is likely another. --metric takes {', '.join(fitting)}",
        *(Answer(f"the metric is {words}", {"metric": name}) for name, words in likely.items() if name in fitting),
    )


def ask_for_positive(data: CompetitionData, metric: Metric, has_class_columns: bool) -> None:
    """With these metrics, the wrong one of two labels gives a wrong score or an inverted submission."""
    matters = not has_class_columns if metric.needs_scores else not metric.treats_labels_alike
    if data.origin["positive_is_a_guess"] and matters:
        labels = reversed(data.train.encoding.spellings)
        raise Question(
            f"{data.train_name}: the metric depends on which label is the positive one (--positive-label)",
            *(Answer(f"{label} is the positive label", {"positive_label": label}) for label in labels),
        )


def with_queries(task: Task, data: CompetitionData, metric: Metric) -> Task:
    """A metric by query needs each query whole in one fold. A query is the group column, or else the first text."""
    if not metric.per_group or task.group:
        return task
    pairs, titles = data.train.pairs, data.train.text_titles
    if len(set(pairs.first)) > 2 * len(set(pairs.second)):
        raise Question(
            f"{data.train_name}: a query is the first text, but {titles[1]!r} repeats far more (--group-column)",
            *(Answer(f"the queries are in {title}", {"group_column": title}) for title in reversed(titles)),
        )
    return replace(task, group=titles[0])
