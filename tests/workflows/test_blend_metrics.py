"""Blending under each competition's own metric, and scores that stay true."""

import re

import numpy as np
import pandas
import pytest
import toys
from sklearn.metrics import log_loss

from kit import api
from kit.core.metrics import METRICS, Metric, Truth, sigmoid
from kit.core.task import Binary
from kit.workflows.blend.command import blend
from kit.workflows.blend.options import BlendOptions
from kit.workspace.layout import Workspace

TEXT_METHODS = ("mean", "vote", "greedy", "stack")


def compete(here, metric, train=2000, test=2000, rates=(0.45, 0.45), **options):
    """Pairs whose text says nothing. Returns the training and test labels, and a function that adds a member."""
    chance = np.random.default_rng(0)
    labels = [chance.permutation(count) < rate * count for count, rate in zip((train, test), rates, strict=True)]
    rows = [(f"a{row}", f"b{row}", int(label)) for row, label in enumerate(np.concatenate(labels))]
    toys.write_competition(here / "data", rows[:train], rows[train:])
    api.prepare(metric=metric, folds=2, **options)

    def add(name, skill, distort=sigmoid):
        toys.add_member(name, *(distort(chance.normal(skill * (2 * part - 1))) for part in labels))

    return labels[1], add


def on_test(result, truth, metric):
    answers = toys.column(result.path, "Prediction")
    return METRICS[metric].score(Truth(Binary(), truth.astype(int)), answers)


def cost(labels, predictions):
    """A miss costs five false alarms."""
    return np.mean(5 * (labels > predictions) + (labels < predictions))


def test_a_metric_that_is_added_from_outside_drives_the_blend_and_the_ledger(here, monkeypatch):
    monkeypatch.setitem(METRICS, "cost", Metric("cost", cost, higher_is_better=False))
    truth, add = compete(here, "cost")
    add("good", 1)
    add("poor", 0.2)
    poor, good = api.blend("poor", method="mean"), api.blend("good", method="mean")
    assert toys.read_json(f"blends/{good.name}/blend.json")["threshold"] < 0.4
    low, high = good.metrics["cost_interval"]
    assert cost(truth, toys.column(good.path, "Prediction")) == pytest.approx(good.metrics["cost"], abs=high - low)
    assert {row["name"]: row["cv rank"] for row in api.leaderboard().rows} == {good.name: 1, poor.name: 2}
    monkeypatch.delitem(METRICS, "cost")
    for command in (api.blend, api.leaderboard):
        with pytest.raises(api.InputError, match="cost"):
            command()


@pytest.mark.parametrize("metric", ["f1", "macro_f1", "logloss", "auc"])
def test_each_method_claims_what_it_gets_and_the_choice_follows_the_metric(here, metric):
    truth, add = compete(here, metric, train=5000, rates=(0.2, 0.2))
    add("timid", 1.2, lambda scores: 0.3 * sigmoid(scores))
    add("poor", 0.1)
    results = {method: api.blend(method=method, top=1 if method == "vote" else None) for method in TEXT_METHODS}
    for result in results.values():
        low, high = result.metrics[f"{metric}_interval"]
        assert on_test(result, truth, metric) == pytest.approx(result.metrics[metric], abs=high - low), result
        assert {"accuracy", "f1", "macro_f1", "logloss", "auc"} <= set(result.metrics)
    assert list(toys.read_json(f"blends/{results['vote'].name}/blend.json")["weights"]) == ["timid:0"]
    assert ("converted" in str(results["vote"])) == METRICS[metric].needs_scores
    chosen, gain = api.blend(text_only=True), METRICS[metric].gain
    assert gain(chosen.metrics[metric]) > gain(results["mean"].metrics[metric]) + 0.05
    poor, timid = (row[metric] for row in api.runs().rows)
    assert gain(timid) > gain(poor)
    assert f"{timid - poor:+.4f}" in str(api.runs("timid", "poor"))


def test_log_loss_calibrates_and_clips_a_member_that_is_too_sure(here):
    truth, add = compete(here, "logloss")
    add("sure", 1, lambda scores: sigmoid(20 * scores))
    result = api.blend(method="mean")
    answers = toys.column(result.path, "Prediction")
    assert 0 < answers.min() < answers.max() < 1
    assert log_loss(truth, answers) < 0.42 < 1 < api.runs().rows[0]["logloss"]


@pytest.mark.parametrize("test_rate", [0.15, 0.45])
def test_the_positive_rate_is_corrected_for_when_told_or_estimated(here, test_rate):
    truth, add = compete(here, "logloss", rates=(0.45, test_rate))
    add("m", 1)
    plain, told, estimated = (api.blend(method="mean", positive_rate=rate) for rate in (None, test_rate, "auto"))
    losses = [on_test(result, truth, "logloss") for result in (plain, told, estimated)]
    assert "95% interval" in "".join(estimated.notes)
    assert told.metrics["logloss"] == pytest.approx(losses[1], abs=0.03)
    if test_rate == 0.45:
        assert losses[2] == losses[0] == pytest.approx(losses[1], abs=1e-4)
    else:
        assert max(losses[1:]) < 0.9 * losses[0]


@pytest.mark.parametrize("rate", ["0", "1", "1.5", "-0.1", "nan", "often"])
def test_a_rate_that_is_no_share_is_refused(trained, refused, rate):
    assert f"--positive-rate is {rate}" in refused("blend", "--positive-rate", rate)


def test_a_perfect_member_below_one_half_has_not_collapsed(here):
    truth, add = compete(here, "f1", train=200, test=40, rates=(0.05, 0.05))
    add("good", 50, lambda scores: np.where(scores > 0, 0.04, 0.002))
    add("noise", 0)
    add("flat", 0, lambda scores: 0.05 + scores / 1e4)
    result = api.blend()
    assert result.members == ["good:0", "noise:0"]
    assert result.metrics["f1"] == on_test(result, truth, "f1") == 1


def test_files_of_probabilities_are_averaged_and_a_vote_is_a_stated_conversion(here):
    compete(here, "logloss", train=40, test=2)
    first = toys.write_csv("a.csv", ["QuestionPairID", "Prediction"], [("t0", 0.9), ("t1", 0.0)])
    second = pandas.DataFrame({"QuestionPairID": ["t1", "t0"], "Prediction": [0.4, 0.7]})
    for workspace in (here, here / "empty"):
        assert toys.column(api.blend(files=[first, second], workspace=workspace).path, "Prediction").tolist() == [
            0.8,
            0.2,
        ]
    voted = api.blend(files=[first, second], method="vote")
    assert toys.column(voted.path, "Prediction") == pytest.approx([5 / 6, 1 / 6], abs=1e-6)
    assert "converted" in str(voted)


def test_a_submission_speaks_in_the_competitions_labels_and_separator(here):
    rows = [(first, second, 1 - label) for first, second, label in toys.easy_rows(64)]
    data = toys.write_competition(here / "data", rows[:60], rows[60:])
    toys.write_csv(data / "sample_submission.tsv", ["same", "id"], [(0, f"t{row}") for row in range(4)], delimiter="\t")
    api.prepare(folds=2, read=api.ReadOptions(positive_label="0"))
    api.train("lexical")
    assert api.blend(method="mean").path.read_text() == "same\tid\n1\tt0\n0\tt1\n1\tt2\n0\tt3\n"


def test_pairs_with_one_first_text_are_blended_and_compared_with_one_standard_error(here):
    chance = np.random.default_rng(0)
    labels = chance.integers(2, size=900)
    rows = [("the one rule", f"comment {row}", label) for row, label in enumerate(labels)]
    toys.write_competition(here / "data", rows[:600], rows[600:])
    api.prepare(folds=2, order="ordered")
    for name in ("ada", "bo"):
        toys.add_member(name, *np.split(sigmoid(chance.normal(2 * labels - 1)), [600]))
    score, (low, high) = map(api.blend().metrics.get, ("accuracy", "accuracy_interval"))
    assert high - low == pytest.approx(3.92 * (score * (1 - score) / 600) ** 0.5, rel=0.15)
    for method in ("mean", "vote"):
        api.blend(method=method, name=method)
    options = BlendOptions(among=("mean", "vote"))
    shown = blend(Workspace.at("."), toys.prepared(), options), api.runs("mean", "vote")
    assert len({re.search(r"standard error ([\d.]+)", str(result))[1] for result in shown}) == 1
