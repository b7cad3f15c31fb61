"""`train`, `tune`, `runs` and `predict` on classes, grades, ordered pairs and further columns."""

import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest
import toy_tasks
import toys

from kit import api
from kit.models import Model

TITLES = {
    "ordered": ["probability"],
    "classes": [f"probability_{name}" for name in toy_tasks.CLASSES],
    "graded": ["grade"],
}


@pytest.fixture(scope="module", params=TITLES)
def _task(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    truth = toy_tasks.write_task(folder / "data", request.param)
    api.prepare(folds=3, workspace=folder)
    api.train("lexical", workspace=folder)
    return request.param, folder, truth


@pytest.fixture
def task(here, _task):
    """The kind, and the test pairs' labels. The current folder is its workspace, with `lexical` trained."""
    shutil.copytree(_task[1], here, dirs_exist_ok=True)
    return _task[0], _task[2]


def is_right(given, truth):
    if isinstance(truth[0], float):
        return np.abs(np.array(given, dtype=float) - truth).mean() < 0.5
    return np.mean([str(one) == str(other) for one, other in zip(given, truth, strict=True)]) > 0.75


def test_predict_repeats_the_stored_predictions_and_submits_the_competitions_labels(task):
    kind, truth = task
    assert list(toys.read_csv("folds/lexical/seed0/fold0/oof.csv")[0]) == ["id", *TITLES[kind]]
    frame = api.predict("lexical", "data/test.csv", out="p.csv", submission="s.csv").to_frame()
    stored = api.probabilities("lexical", "test")[["id", *TITLES[kind], "prediction"]]
    pandas.testing.assert_frame_equal(frame, stored, atol=1e-5)
    pandas.testing.assert_frame_equal(pandas.read_csv("p.csv"), frame, atol=1e-6, check_dtype=False)
    assert is_right([row["label"] for row in toys.read_csv("s.csv")], truth)
    assert is_right(frame.prediction, truth)


def test_a_blend_repeats_its_submission(task):
    api.blend(name="b")
    api.predict("data/test.csv", blend="b", submission="s.csv")
    pandas.testing.assert_frame_equal(pandas.read_csv("s.csv"), pandas.read_csv("submissions/b.csv"), atol=1e-4)


def test_runs_predict_without_the_prepared_data(task):
    before = api.predict("lexical", "data/test.csv").to_frame()
    shutil.rmtree("prepared")
    assert api.predict("lexical", "data/test.csv").to_frame().equals(before)
    assert api.predict("lexical", "data/train.csv").rows[0][("accuracy", "pearson")[task[0] == "graded"]] > 0.85


def test_train_runs_and_predict_show_the_tasks_own_metric(task):
    metric, kind = toys.prepared().metric.name, task[0]
    (row,) = api.runs().rows
    assert row[metric] > 0.85
    assert f"on 180 pairs: {metric} {row[metric]:.4f}" in api.train("lexical").notes[0]
    toys.write_csv("dev.csv", ["text1", "text2", "label"], toy_tasks.ROWS[kind](30, 7))
    assert api.predict("lexical", "dev.csv").rows[0][metric] > 0.85
    assert api.tune("lexical", trials=2, fold=0).rows[0][metric] > 0.85


def test_teachers_and_extra_pairs_are_learnt_from_and_stay_in_the_recipe(task):
    metric = toys.prepared().metric.name
    toys.write_csv("more.csv", ["text1", "text2", "label"], toy_tasks.ROWS[task[0]](30, 7))
    (row,) = api.train("lexical", name="more", fold=0, pseudo="lexical", extra="more.csv").rows
    assert row["extra"] > 20
    assert row["pseudo"] > 0
    assert row[metric] > 0.85
    again = api.train(config="folds/more/seed0/fold0/run.json", name="more", fold=[0, 1])
    assert [row["status"] for row in again.rows] == ["already done", "trained"]
    assert "lexical minus more" in api.runs("lexical", "more").notes[0]


def test_a_run_that_a_spreadsheet_sorted_and_saved_reads_the_same(task):
    before = api.probabilities("lexical")
    for file in Path("folds/lexical").rglob("oof.csv"):
        pandas.read_csv(file)[::-1].to_csv(file, index=False, sep=";")
    assert api.probabilities("lexical").equals(before)


@pytest.mark.parametrize("command", ["train", "tune"])
def test_a_model_that_cannot_learn_the_task_is_refused_at_once(task, refused, command):
    assert "cnn cannot learn" in refused(command, "--model", "cnn")


def test_a_grade_far_outside_the_range_is_refused(here, refused):
    toy_tasks.write_task(here / "data", "graded")
    api.prepare(folds=3)
    rows = [(*pair, 20 * grade) for *pair, grade in toy_tasks.graded_rows(20, 7)]
    toys.write_csv("percent.csv", ["text1", "text2", "label"], rows)
    message = refused("train", "--model", "lexical", "--extra", "percent.csv")
    assert "percent.csv" in message
    assert "0 to 5" in message


class Constant(Model):
    """Predicts its `value` for any task."""

    @classmethod
    def serves(cls, task):
        return True

    def fit(self, pairs, context): ...

    def predict(self, pairs):
        return np.array([self.value] * len(pairs))


@pytest.mark.parametrize(
    ("kind", "value"), [("classes", 0.5), ("classes", [2, 0, -1]), ("classes", [0.5] * 3), ("graded", np.nan)]
)
def test_predictions_of_the_wrong_form_are_never_stored(here, monkeypatch, kind, value):
    toy_tasks.write_task(here / "data", kind)
    monkeypatch.setattr(Constant, "value", value, raising=False)
    with pytest.raises(api.KitError, match="predict did not give"):
        api.train(Constant)
    assert not list(here.glob("folds/**/run.json"))


class Hint(Model):
    """Reads nothing but a feature column."""

    def fit(self, pairs, context): ...
    def save(self, folder):
        (folder / "nothing").touch()

    def load(self, folder, context): ...
    def predict(self, pairs):
        return pairs.columns["hint"].clip(0, 1)


def test_columns_reach_predict_and_a_feature_column_keeps_the_finished_runs(here, refused):
    truth = toy_tasks.write_task(here / "data", "binary", columns=True)
    api.prepare(folds=3)
    api.train("lexical")
    api.prepare(feature_column="hint")
    assert {row["status"] for row in api.train("lexical").rows} == {"already done"}
    api.train(Hint)
    test = pandas.read_csv("data/test.csv")
    assert is_right(api.predict(test, run="hint", model=Hint).to_frame().prediction, truth)
    with pytest.raises(api.InputError, match="hint"):
        api.predict(test.drop(columns="hint"), run="hint", model=Hint)
    test.drop(columns="context").to_csv("bare.csv", index=False)
    assert "context" in refused("predict", "bare.csv", "--run", "lexical", "--out", "p.csv")
