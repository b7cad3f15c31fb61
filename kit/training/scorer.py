"""The kit's scorer as a local `evaluate` module, which needs no hub."""

import uuid
from typing import Any

import datasets
import evaluate
import numpy as np

from kit.workspace.prepared import Prepared


class PairMetric(evaluate.Metric):
    """A fold's scores. A row's prediction is a list: of one value, or of one for each class."""

    def _info(self) -> evaluate.MetricInfo:
        number = datasets.Value("float64")
        features = datasets.Features({"predictions": datasets.Sequence(number), "references": number})
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)

    def _compute(self, predictions: Any, references: Any, prepared: Prepared, fold: int) -> dict[str, float]:
        return prepared.fold_scores(fold, np.array(predictions).reshape(prepared.task.target.shape(len(references))))


def score_epoch(prepared: Prepared, fold: int, predictions: np.ndarray) -> dict[str, float]:
    metric = PairMetric(keep_in_memory=True, experiment_id=uuid.uuid4().hex)
    rows, labels = predictions.reshape(len(predictions), -1).tolist(), prepared.train.labels[prepared.rows_in(fold)]
    return metric.compute(predictions=rows, references=labels.tolist(), prepared=prepared, fold=fold)
