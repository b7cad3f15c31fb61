"""The kit's scorer as a local `evaluate` module, which needs no hub."""

import uuid
from typing import Any

import datasets
import evaluate
import numpy as np

from kit.core import metrics


class PairMetric(evaluate.Metric):
    """Every metric of the labels' kind. A row's prediction is a list: of one value, or of one for each class."""

    def _info(self) -> evaluate.MetricInfo:
        number = datasets.Value("float64")
        features = datasets.Features({"predictions": datasets.Sequence(number), "references": number})
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)

    def _compute(self, predictions: Any, references: Any, label_type: Any = np.int64) -> dict[str, float]:
        rows = np.array(predictions)
        scores = metrics.all_scores(np.array(references, label_type), rows[:, 0] if rows.shape[1] == 1 else rows)
        return {name: value for name, value in scores.items() if value is not None}


def score_probabilities(labels: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    """An epoch's scores, for any kind of target."""
    metric = PairMetric(keep_in_memory=True, experiment_id=uuid.uuid4().hex)
    rows = predictions.reshape(len(labels), -1).tolist()
    return metric.compute(predictions=rows, references=labels.tolist(), label_type=labels.dtype)
