"""The metrics of two labels and of classes."""

from math import nan

import numpy as np

from kit.core.metrics.metric import Metric, Terms, Truth, from_sklearn, share, share_below
from kit.core.task import Binary, Classes, Target

# Kaggle clips so before it takes a logarithm, and scikit-learn does not.
_LEAST_PROBABILITY = 1e-15
_BINARY, _LABELS = (Binary.kind,), (Binary.kind, Classes.kind)


def _class_counts(truth: Truth, decided: np.ndarray) -> np.ndarray:
    """For each class: whether the row was found in it, belongs to it, and was put in it."""
    classes = np.arange(max(2, truth.target.outputs))
    true, said = truth.labels[:, None] == classes, decided[:, None] == classes
    return np.hstack([true & said, true, said])


def _f1_by_class(means: np.ndarray) -> np.ndarray:
    found, true, said = np.split(means, 3, axis=-1)
    return share(2 * found, true + said)


def _macro_f1(means: np.ndarray) -> np.ndarray:
    """A class that is in neither the labels nor the predictions does not count."""
    _, true, said = np.split(means, 3, axis=-1)
    return share(_f1_by_class(means).sum(-1), (true + said > 0).sum(-1))


def _matthews(means: np.ndarray) -> np.ndarray:
    found, true, said = np.split(means, 3, axis=-1)
    spreads = [(1 - np.square(shares).sum(-1)).round(12).clip(min=0) for shares in (true, said)]
    return share(found.sum(-1) - (true * said).sum(-1), np.sqrt(spreads[0] * spreads[1]))


def _losses(truth: Truth, probabilities: np.ndarray) -> np.ndarray:
    by_class = np.column_stack([1 - probabilities, probabilities]) if probabilities.ndim == 1 else probabilities
    of_label = by_class[np.arange(len(by_class)), truth.labels] / by_class.sum(1)
    return -np.log(of_label.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))[:, None]


def _placements(truth: Truth, scores: np.ndarray) -> np.ndarray:
    """Where each row ranks among the other label's. A resample's AUC follows to first order (DeLong et al. 1988)."""
    positive = truth.labels == 1
    wins, losses = share_below(scores, scores[~positive]), share_below(scores, scores[positive])
    whole = np.full(len(scores), wins[positive].mean() if 0 < positive.sum() < len(scores) else nan)
    return np.column_stack([(wins - whole) * positive, positive, (1 - losses - whole) * ~positive, ~positive, whole])


def _auc(means: np.ndarray) -> np.ndarray:
    above, positives, below, negatives, whole = means.T
    return (whole + share(above, positives) + share(below, negatives)).clip(0, 1)


ACCURACY = Metric(
    "accuracy",
    from_sklearn("accuracy_score"),
    _LABELS,
    needs="labels",
    terms=Terms(lambda truth, decided: (truth.labels == decided)[:, None]),
    fraction_from=0,
    treats_labels_alike=True,
    follows_likelihood=True,
)
F1 = Metric(
    "f1",
    from_sklearn("f1_score", zero_division=0),
    _BINARY,
    needs="labels",
    terms=Terms(_class_counts, lambda means: _f1_by_class(means)[..., 1]),
    fraction_from=0,
)
MACRO_F1 = Metric(
    "macro_f1",
    from_sklearn("f1_score", average="macro", zero_division=0),
    _LABELS,
    needs="labels",
    terms=Terms(_class_counts, _macro_f1),
    fraction_from=0,
    treats_labels_alike=True,
)
LOGLOSS = Metric("logloss", None, _LABELS, False, "scores", terms=Terms(_losses), rewards_calibration=True)
AUC = Metric(
    "auc",
    from_sklearn("roc_auc_score"),
    _BINARY,
    needs="scores",
    terms=Terms(_placements, _auc),
    fraction_from=0,
    needs_both_labels=True,
)
MCC = Metric(
    "mcc",
    from_sklearn("matthews_corrcoef"),
    _LABELS,
    needs="labels",
    terms=Terms(_class_counts, _matthews),
    fraction_from=-1,
    needs_both_labels=True,
    treats_labels_alike=True,
)
METRICS = (ACCURACY, F1, MACRO_F1, MCC, LOGLOSS, AUC)
# These are shown, but no competition is scored by one alone.
PRECISION, RECALL = (
    Metric(name, from_sklearn(f"{name}_score", zero_division=0), _BINARY) for name in ("precision", "recall")
)


def auc(labels: np.ndarray, scores: np.ndarray) -> float:
    return AUC.score(Truth(Binary(), labels), scores)


def one_against_rest(target: Target, labels: np.ndarray, values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Binary labels with their scores, so that any target has an AUC: each class, or the grades above the mean."""
    truth = target.as_predictions(labels).reshape(len(labels), -1)
    sides = zip((truth > truth.mean(0)).astype(np.int64).T, values.reshape(len(labels), -1).T, strict=True)
    return [(side, scores) for side, scores in sides if side.any()]


def chance_error_of_auc(labels: np.ndarray) -> float:
    """The standard error of the AUC of random scores, for binary labels of which both occur."""
    positives = int(labels.sum())
    return ((len(labels) + 1) / (12 * positives * (len(labels) - positives))) ** 0.5
