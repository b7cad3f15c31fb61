"""`add`, `blend` and a stored blend, on classes and on grades."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest
import toy_tasks
import toys

from kit import api
from kit.blends.stored import load_blend
from kit.workspace.layout import Workspace

ADD = ("add", "--name", "sara", "--oof", "oof.csv", "--test", "test.csv", "--force")


def compete(kind, options=None, **layout):
    """Returns the test labels, and a teammate's two frames."""
    truth = toy_tasks.write_task(Path("data"), kind, train=120, test=60, **layout)
    api.prepare(folds=2, **options or {})
    data, random, frames = toys.prepared(), np.random.default_rng(0), []
    target = data.task.target
    coded = np.array([target.names.index(label) for label in truth] if kind == "classes" else truth)
    for ids, labels in ((range(120), data.train.labels), (data.test_ids, coded)):
        shares = target.scaled(target.as_predictions(labels))
        values = target.link(4 * shares - 2 + random.normal(0, 1.5, shares.shape))
        titles = [f"p_{name}" for name in target.names] if kind == "classes" else ["pred"]
        frames.append(pandas.DataFrame(values, columns=titles).iloc[:, ::-1].assign(id=ids, label=labels)[::-1])
    return truth, [frames[0].assign(fold=data.folds[::-1]), frames[1]]


def write(frames):
    for frame, file in zip(frames, ("oof.csv", "test.csv"), strict=True):
        frame.to_csv(file, index=False)


@pytest.mark.parametrize(("kind", "metric"), [("classes", "accuracy"), ("graded", "pearson")])
def test_every_method_submits_the_competitions_labels_and_repeats_itself(here, kind, metric):
    truth, frames = compete(kind)
    assert api.add("sara", oof=frames[0], test=frames[1]).rows[0][metric] > 0.6
    api.train("lexical")
    result = api.blend()
    assert result.members == ["lexical:0", "sara:0"]
    assert ("vote" in [row["method"] for row in result.rows]) == (kind == "classes")
    said = pandas.read_csv(result.path)["label"]
    assert ((said == truth).mean() if kind == "classes" else np.corrcoef(said, truth)[0, 1]) > 0.9
    stack = api.blend(method="stack")
    api.predict("data/test.csv", blend=api.blend("lexical", method="stack", name="own").name, submission="again.csv")
    again, first = (pandas.read_csv(path) for path in ("again.csv", "submissions/own.csv"))
    pandas.testing.assert_frame_equal(again, first, atol=1e-3)
    assert len(api.probabilities(stack.name, "oof").dropna()) == 120
    merged = pandas.read_csv(api.blend(files=[result.path, result.path, stack.path]).path)["label"]
    assert (merged == said).all() if kind == "classes" else np.corrcoef(merged, said)[0, 1] > 0.99


def test_class_columns_are_matched_by_name_and_calibrated(here, refused):
    truth, frames = compete("classes", class_columns=True)
    api.add("sara", oof=frames[0], test=frames[1])
    for method in ("mean", "vote"):
        submitted = pandas.read_csv(api.blend(method=method).path, index_col="id")
        assert submitted.sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-4)
        assert (submitted.idxmax(axis=1) == truth).mean() > 0.85
    numbered = {title: f"LABEL_{place}" for place, title in enumerate(frames[0].columns[:3])}
    write([frame.rename(columns=numbered) for frame in frames])
    assert "ambiguous" in refused(*ADD)
    write([frames[0], frames[1].assign(p_same=0.9)])
    assert "add up to" in refused(*ADD)
    assert "two labels" in refused("blend", "--positive-rate", "0.2")


def test_grades_in_another_unit_or_the_true_ones_are_refused(here, refused):
    _, frames = compete("graded")
    write([frames[0], frames[1].assign(pred=frames[1].pred * 20)])
    assert "unit" in refused(*ADD)
    write([frames[0].drop(columns="pred"), frames[1]])
    assert "--probability-column" in refused(*ADD)
    assert "--method" in refused("blend", "--method", "vote")


def test_finished_files_on_two_scales_are_not_averaged(here, refused):
    truth = np.array(compete("graded")[0])
    for name, grades in {"whole": truth, "timid": (truth + truth.mean()) / 2, "shares": truth / truth.max()}.items():
        pandas.DataFrame({"id": toys.prepared().test_ids, "label": grades}).to_csv(f"{name}.csv", index=False)
    assert api.blend(files=["whole.csv", "timid.csv"]).path.exists()
    assert "shares.csv" in refused("blend", "--files", "whole.csv", "shares.csv", "timid.csv")


def test_a_feature_column_reaches_the_stored_stacker_until_it_changes(here):
    compete("graded", {"feature_column": "hint"}, columns=True)
    data, noise = toys.prepared(), np.random.default_rng(0).uniform(0, 5, 180)
    api.add(
        "noise",
        oof=pandas.DataFrame({"id": range(120), "grade": noise[:120], "fold": data.folds}),
        test=pandas.DataFrame({"id": data.test_ids, "grade": noise[120:]}),
    )
    stored = load_blend(Workspace(here), data, api.blend(method="stack", name="stack").name)
    low, high = data.test.take([2]), data.test.take([2])
    low.columns["hint"][:], high.columns["hint"][:] = 0, 4
    grades = [stored.predict(pair, {"noise:0": noise[:1]})[0][0] for pair in (low, high)]
    assert grades[1] - grades[0] > 0.02
    changed = replace(data.train, columns={**data.train.columns, "hint": -data.train.columns["hint"]})
    with pytest.raises(api.InputError, match="feature columns"):
        load_blend(Workspace(here), replace(data, train=changed), "stack")
