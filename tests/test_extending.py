"""The examples of docs/development.md work as they stand."""

import re

import numpy as np
import toy_tasks
import toys

from kit import api
from kit.core.metrics import METRICS, Metric
from kit.core.metrics.metric import from_sklearn
from kit.core.task import TARGETS, Graded


def example(heading):
    return re.search(rf"## {heading}\n.*?```python\n(.*?)```", (toys.ROOT / "docs/development.md").read_text(), re.S)[1]


def test_a_new_metric(here, monkeypatch):
    metric = eval(example("Adding a metric"), {"Metric": Metric, "from_sklearn": from_sklearn})
    monkeypatch.setitem(METRICS, metric.name, metric)
    toy_tasks.write_task(here / "data", "classes", 90, 24)
    api.prepare(metric=metric.name, folds=2)
    api.train("lexical")
    assert api.blend(method="mean").metrics[metric.name] > 0.7


def test_a_new_kind_of_target(here, monkeypatch):
    exec(example("Adding a kind of target"), defined := {"Graded": Graded, "np": np})
    monkeypatch.setitem(TARGETS, "counts", defined["Counts"])
    truth = toy_tasks.write_task(here / "data", "graded", 100, 30)
    api.prepare(target="counts", folds=2)
    api.train("lexical")
    api.prepare(metric="rmse")
    assert toys.prepared().task.target == defined["Counts"](0, 5)
    assert np.abs(toys.column(api.blend(method="stack").path, "label") - truth).mean() < 0.6
    assert api.report().path.is_file()
