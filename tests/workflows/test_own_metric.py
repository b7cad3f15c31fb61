"""A metric of the user's own, from `prepare` to the ledger."""

from pathlib import Path

import numpy as np
import pytest
import toy_tasks
import toys
from sklearn.metrics import average_precision_score

from kit import api
from kit.core.metrics import sigmoid

SOURCE = """
from pathlib import Path
import numpy as np

Path("imported").touch()

def profit(labels, predictions):
    return -np.mean(5 * (labels > predictions) + (labels < predictions))
"""
GIVEN = "mine.py:profit"


def cost(labels, predictions):
    return np.mean(5 * (labels > predictions) + (labels < predictions))


@pytest.fixture
def labels(here):
    Path("mine.py").write_text(SOURCE)
    return np.array(toy_tasks.write_task(here / "data", "binary", 600, 600))


def add_members(test_labels, **skills):
    chance, parts = np.random.default_rng(0), (toys.prepared().train.labels, test_labels)
    for name, skill in skills.items():
        toys.add_member(name, *(sigmoid(chance.normal(skill * (2 * part - 1))) for part in parts))


@pytest.mark.parametrize("metric", [GIVEN, api.Metric("cost", cost, higher_is_better=False)], ids=str)
def test_it_chooses_the_threshold_and_ranks_the_ledger(labels, metric):
    api.prepare(metric=metric, folds=2)
    add_members(labels, good=1, poor=0.3)
    poor, good = (api.blend(name, method="mean", metric=metric) for name in ("poor", "good"))
    record = toys.read_json(f"blends/{good.name}/blend.json")
    assert (record["threshold"] < 0.4, toys.read_json("prepared/manifest.json")["format"]) == (True, 3)
    assert cost(labels, toys.column(good.path, "label")) == pytest.approx(abs(good.metrics[record["metric"]]), abs=0.1)
    assert "more than noise" in str(api.runs(good.name, poor.name, metric=metric))
    api.leaderboard("record", good.name, public=-2.5)
    ranks = {row["name"]: (row["cv rank"], row["public"]) for row in api.leaderboard().rows}
    assert ranks == {good.name: (1, -2.5), poor.name: (2, None)}


def test_no_stored_record_imports_it_and_the_commands_that_need_it_say_so(labels, refused):
    api.prepare(metric=GIVEN, folds=2)
    api.train("lexical")
    study = api.tune("lexical", trials=2, metric=GIVEN)
    assert "profit" in study.rows[0]
    made = api.blend(method="mean", metric=GIVEN)
    Path("imported").unlink()
    for command in (["blend"], ["runs"], ["auto"], ["tune", "--model", "lexical"]):
        assert "--metric" in refused(*command)
    api.prepare(), api.train("lexical", name="more"), api.errors(), api.report(), api.leaderboard()
    api.predict("data/test.csv", blend=made.name, submission="again.csv")
    assert Path("again.csv").read_bytes() == made.path.read_bytes()
    assert not Path("imported").exists()


@pytest.mark.parametrize("body", ["1 / 0", "float('nan')", "'high'"])
def test_one_that_fails_gets_an_error_and_nothing_is_lost(labels, refused, body):
    Path("bad.py").write_text(f"def profit(labels, predictions):\n    return {body}")
    assert "bad.py:profit" in refused("prepare", "--metric", "bad.py:profit")
    assert not Path("prepared").exists()
    # This one fails only on real predictions.
    Path("mine.py").write_text(
        SOURCE.replace("return", f"return {body} if Path('fail').exists() and len(labels) < 600 else")
    )
    api.prepare(metric=GIVEN, folds=2)
    Path("fail").touch()
    with pytest.raises(api.InputError, match=GIVEN):
        api.tune("lexical", trials=2, metric=GIVEN)
    Path("mine.py").write_text(SOURCE.replace("return", f"return {body} or"))
    add_members(labels, good=1)
    before = toys.snapshot(".")
    assert GIVEN in refused("blend", "--metric", GIVEN)
    assert toys.snapshot(".") == before


def test_a_changed_function_is_not_ranked_with_the_old_one(labels, refused):
    api.prepare(metric=GIVEN, folds=2)
    add_members(labels, good=1)
    old = api.blend(method="mean", metric=GIVEN)
    Path("mine.py").write_text(SOURCE.replace("5 *", "9 *"))
    assert "prepare" in refused("blend", "--metric", GIVEN)
    api.prepare(metric=GIVEN)
    new = api.blend(method="mean", metric=GIVEN)
    assert {row["name"]: row["cv rank"] for row in api.leaderboard().rows} == {old.name: None, new.name: 1}


@pytest.mark.parametrize("metric", [cost, "mine.py", "mine.py:loss", "mine.py:np", "none.py:profit", 3])
def test_a_loss_without_its_direction_and_what_is_no_function_are_refused(labels, metric):
    with pytest.raises(api.InputError):
        api.prepare(metric=metric)


def test_classes_come_by_name(here):
    def same_found(labels, predictions):
        return np.mean(predictions[labels == "same"] == "same") + np.mean(labels == predictions)

    toy_tasks.write_task(here / "data", "classes", 90, 24)
    api.prepare(metric=same_found, folds=2)
    api.train("lexical")
    assert api.blend(method="mean", metric=same_found).metrics["same_found"] > 1.8


def test_one_by_query_is_called_for_each_query(here):
    metric = api.Metric("ap", average_precision_score, needs="scores", per_group=True)
    toy_tasks.write_task(here / "data", "search", 100, 30)
    api.prepare(metric=metric, folds=2)
    add_members(np.arange(30) % 5 == 0, good=0.7)
    own = api.blend(method="mean", metric=metric).metrics["ap"]
    api.prepare(metric="map")
    assert own == pytest.approx(api.blend(method="mean").metrics["map"])
