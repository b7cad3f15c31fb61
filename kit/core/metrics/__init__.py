"""The metrics by name, and which of them are shown. Each module lists its own in `METRICS`."""

import re
from math import isnan

import numpy as np

from kit.core.failures import unknown
from kit.core.metrics import grades, labels, queries
from kit.core.metrics.decisions import Decision
from kit.core.metrics.labels import auc, chance_error_of_auc, one_against_rest
from kit.core.metrics.metric import Metric, Truth
from kit.core.task import Binary, Target

__all__ = ["Decision", "Metric", "Truth", "auc", "chance_error_of_auc", "one_against_rest"]

DECIMALS = 6
METRICS = {metric.name: metric for module in (labels, grades, queries) for metric in module.METRICS}
# Records hold those that serve the target, whatever the competition's metric is. Tables show the first two.
_USUAL = (
    *(labels.ACCURACY, labels.F1, labels.MACRO_F1, labels.LOGLOSS, labels.AUC, labels.PRECISION, labels.RECALL),
    *(grades.PEARSON, grades.SPEARMAN, grades.RMSE),
)


def known_metric(name: str) -> Metric | None:
    if not (cut := re.fullmatch(r"(.+)@([1-9][0-9]{0,8})", name)):
        return METRICS.get(name)
    whole = METRICS.get(cut[1])
    return whole.at(int(cut[2])) if whole and whole.at else None


def metric_names() -> list[str]:
    return [*METRICS, *(f"{name}@K" for name, metric in METRICS.items() if metric.at), "FILE.py:FUNCTION"]


def find_metric(name: str) -> Metric:
    if not (metric := known_metric(name)):
        raise unknown("metric", name, metric_names())
    return metric


def metrics_for(target: Target) -> list[str]:
    return [name for name, metric in METRICS.items() if metric.serves(target)]


def usual_metrics(target: Target, *others: Metric) -> list[Metric]:
    """The first is assumed where nothing names one."""
    return list({metric.name: metric for metric in (*_USUAL, *others) if metric.serves(target)}.values())


def shown_metrics(target: Target, metric: Metric) -> list[Metric]:
    """The columns of a table of scores."""
    return list({shown.name: shown for shown in (*usual_metrics(target)[:2], metric)}.values())


def scores_by(
    metrics: list[Metric], truth: Truth, scores: np.ndarray, decided: np.ndarray | None = None
) -> dict[str, float | None]:
    """An undefined score is None."""
    values = {metric.name: metric.score(truth, scores, decided) for metric in metrics}
    return {name: None if isnan(value) else value for name, value in values.items()}


def decide(probabilities: np.ndarray, threshold: float = 0.5) -> np.ndarray:
    """Labels from probabilities. Where they may be grades, ask `Target.decide`."""
    return probabilities.argmax(1) if probabilities.ndim == 2 else Binary().decide(probabilities, threshold)


def rounded(probabilities: np.ndarray) -> np.ndarray:
    """The values as they are stored, so that a score never differs from that of its file."""
    return np.round(np.asarray(probabilities, dtype=np.float64), DECIMALS)


logit, sigmoid = Binary().logits, Binary().link
