import json

import numpy as np
import pytest

from kit.core.task import Binary, Classes, Graded, Task
from kit.data.pairs import Pairs

TARGETS = [Binary(), Graded(1.0, 5.0), Classes(("no", "maybe", "yes"))]


@pytest.mark.parametrize("target", TARGETS)
def test_logits_invert_the_link(target):
    predictions = target.link(np.random.default_rng(0).normal(size=target.shape(50)))
    assert predictions.shape == target.shape(50)
    assert np.allclose(target.link(target.logits(predictions)), predictions)
    assert ((target.scaled(predictions) > 0) & (target.scaled(predictions) < 1)).all()


@pytest.mark.parametrize(("target", "labels"), list(zip(TARGETS, [[0, 1], [1.5, 4.25], [2, 0, 1]], strict=True)))
def test_perfect_predictions_decide_for_their_labels(target, labels):
    assert target.decide(target.as_predictions(np.array(labels))).tolist() == labels


@pytest.mark.parametrize("target", TARGETS)
def test_a_task_is_the_same_after_json(target):
    task = Task(target, ordered=True, context=("prompt",), group="anchor", features=("length",))
    assert Task.from_json(json.loads(json.dumps(task.to_json()))) == task


def test_columns_follow_their_rows():
    columns = {"topic": np.array(["x", "y"], dtype=object), "size": np.array([1.0, 2.0])}
    pairs = Pairs(["a", "b"], ["c", "d"], np.array([0, 1]), columns)
    joined = pairs.take([1]).map_text(str.upper).without_labels() + Pairs(["e"], ["f"])
    assert joined.columns["topic"].tolist() == ["y", ""]
    assert np.array_equal(joined.columns["size"], [2.0, np.nan], equal_nan=True)
