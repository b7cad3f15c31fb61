"""Competitions that are scored by query, or by kappa."""

from pathlib import Path

import numpy as np
import pandas
import pytest
import toy_tasks
import toys
from sklearn.metrics import cohen_kappa_score

from kit import api


def test_the_submission_holds_scores_and_the_worst_queries_come_first(here):
    toy_tasks.write_task(here / "data", "search", 100, 30)
    api.prepare(metric="mrr", folds=2)
    scores = np.tile([0.45, 0.1, 0.2, 0.3, 0.4], 20)
    scores[[10, 35]] = 0.35, 0.05
    toys.add_member("ada", scores, scores[:30])
    result = api.blend(method="mean")
    assert result.metrics["mrr"] == pytest.approx((18 + 1 / 2 + 1 / 5) / 20)
    assert toys.column(result.path, "label").tolist() == scores[:30].tolist()
    assert api.errors().to_frame()[["id", "label", "rank", "query score"]].values.tolist() == [
        [39, 0, "1 of 5", 0.2],
        [35, 1, "5 of 5", 0.2],
        [14, 0, "1 of 5", 0.5],
        [10, 1, "2 of 5", 0.5],
    ]
    page = api.report().path.read_text()
    assert 0 < page.index("5 of 5") < page.index("2 of 5")


def test_kappas_cut_points_are_fitted_without_the_scored_fold(here, refused):
    truth = np.array(toy_tasks.write_task(here / "data", "whole", 600, 600))
    api.prepare(metric="kappa", folds=2)
    data, chance = toys.prepared(), np.random.default_rng(0)
    timid = [(2 + 0.3 * chance.normal(part - 2, 0.7)).round(3) for part in (data.train.labels, truth)]
    toys.add_member("timid", *timid)
    result = api.blend(method="mean")
    submitted = pandas.read_csv(result.path).label
    assert submitted.dtype.kind == "i"
    tested, rounded = (cohen_kappa_score(truth, one, weights="quadratic") for one in (submitted, timid[1].round()))
    assert result.metrics["kappa"] == pytest.approx(tested, abs=0.03)
    assert tested > rounded + 0.15
    others = data.metric.fit_decision(data.truth.take(data.folds == 1), timid[0][data.folds == 1])
    decided = api.probabilities(result.name).prediction[data.folds == 0]
    assert decided.tolist() == others.decide(data.task.target, timid[0][data.folds == 0]).tolist()
    toys.write_csv(Path("halves.csv"), ["id", "label"], [(name, 2.5) for name in data.test_ids])
    assert "2.5" in refused("leaderboard", "check", "halves.csv")


def test_predict_cuts_as_the_blend_does_and_scores_by_kappa(here):
    toy_tasks.write_task(here / "data", "whole", 100, 30)
    api.prepare(metric="kappa", folds=2)
    api.train("lexical")
    result = api.blend(method="mean")
    api.predict("data/test.csv", blend=result.name, submission="blend.csv")
    api.predict("lexical", "data/test.csv", submission="member.csv")
    assert Path("blend.csv").read_bytes() == Path("member.csv").read_bytes() == result.path.read_bytes()
    assert api.predict("data/train.csv", blend=result.name).rows[0]["kappa"] > 0.8


def test_kappa_refuses_grades_with_fractions(here, refused):
    toy_tasks.write_task(here / "data", "graded")
    assert "--metric" in refused("prepare", "--metric", "kappa")
