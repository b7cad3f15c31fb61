"""Mistakes, the ledger, the report and dialect scores on tasks other than 0/1."""

import re
from pathlib import Path

import numpy as np
import pandas
import pytest
import toy_tasks
import toys

from kit import api


@pytest.fixture(params=["classes", "graded"])
def kind(request, here):
    """A blend on a task whose training row 0 has the label furthest from its right one."""
    toy_tasks.write_task(here / "data", request.param, columns=True)
    train = pandas.read_csv("data/train.csv")
    train.loc[0, "label"] = train.label.max()
    train.to_csv("data/train.csv", index=False)
    api.prepare(folds=2)
    api.train("lexical")
    api.train("lexical", name="other", settings={"inverse_penalty": 3})
    api.blend(method="mean", name="both")
    return request.param


def test_the_wrong_label_comes_first_and_the_report_has_the_kinds_panels(kind):
    frame, label = api.errors(out="errors.csv").to_frame(), pandas.read_csv("data/train.csv").label[0]
    assert frame.loc[0, ["id", "label", "suspect"]].tolist() == [0, label, "rejected"]
    assert ("probability" in frame, "context" in frame) == (kind == "classes", True)
    assert api.errors().rows[0]["context"] == frame.context[0]
    frame.assign(label=frame.prediction).head(1).to_csv("errors.csv", index=False)
    api.train("lexical", name="corrected", fold=1 - int(frame.fold[0]), extra="errors.csv")
    (record,) = Path("folds/corrected").rglob("run.json")
    assert toys.read_json(record)["added_pairs"]["corrected"] == 1

    titles = re.findall("<h2>(.*?)</h2>", api.report().path.read_text())
    assert titles[0] == "Final picks"
    assert {"classes": "Confusion matrix of both", "graded": "Predicted against true for both"}[kind] in titles
    assert ("Calibration" in titles) == (kind == "classes")
    assert "Warning" not in str(api.leaderboard("check", "submissions/both.csv"))


@pytest.mark.parametrize("kind", ["graded"], indirect=True)
def test_the_ledger_takes_negative_correlations_and_ranks_a_loss_lowest_first(kind, refused):
    assert api.leaderboard("record", "both", public=-0.25, private=-1e-5).rows[0]["public"] == -0.25
    assert api.leaderboard().rows[0]["private"] == -1e-5
    assert "expected pearson" in refused("leaderboard", "record", "both", "--force", "--public", 1.5)
    api.prepare(metric="rmse")
    losses = [api.blend(name, method="mean", name=f"of-{name}").metrics["rmse"] for name in ("lexical", "other")]
    shown = api.leaderboard("record", "of-other", public=1.5)
    assert [row["cv rank"] for row in shown.rows] == [None, *(np.argsort(losses) + 1)]
    assert [row["public"] for row in shown.rows] == [-0.25, None, 1.5]
    assert "expected rmse" in refused("leaderboard", "record", "of-lexical", "--public", -0.5)


@pytest.mark.parametrize(("kind", "rows"), [("classes", 3), ("graded", 1)])
def test_dialect_pairs_are_scored_by_the_grade_or_by_each_class(here, kind, rows):
    toy_tasks.write_task(here / "data", kind)
    api.train("lexical", fold=0)
    pairs = [("a", *row[:2], int(row[2] == "same")) for row in toy_tasks.class_rows(30, 1) if row[2] != "part"]
    file = toys.write_csv("pairs.csv", ["dialect", "question1", "question2", "label"], pairs)
    scores = [row for row in api.dialect("score", file, run="lexical", out="scores").rows if row["dialect"] == "all"]
    assert len(scores) == rows
    assert scores[-1]["accuracy"] > 0.9
