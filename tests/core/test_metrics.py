from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

from kit.core.bootstrap import Bootstrap
from kit.core.metrics import METRICS, Truth, decide, scores_by, usual_metrics
from kit.core.task import Binary, Classes, Graded

ROWS = st.lists(
    st.tuples(st.integers(0, 1), st.integers(1, 99).map(lambda value: value / 100)), min_size=1, max_size=20
)
TARGETS = [Binary(), Classes(("a", "b", "c")), Graded(1, 5)]


def all_scores(target, labels, values):
    return scores_by([one for one in usual_metrics(target) if one.name in METRICS], Truth(target, labels), values)


def noisy(target, seed, rows=400):
    """Labels, and predictions that know something of them and have ties."""
    random = np.random.default_rng(seed)
    labels = target.decide(target.link(random.normal(size=target.shape(rows)))).round(1)
    shares = target.scaled(target.as_predictions(labels))
    return labels, target.link((2 * shares - 1 + random.normal(size=shares.shape)).round(1))


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.kind)
def test_the_scores_are_those_of_scikit_learn_and_scipy(target):
    labels, values = noisy(target, 0)
    said = target.decide(values)
    expected = {
        "accuracy": lambda: reference.accuracy_score(labels, said),
        "f1": lambda: reference.f1_score(labels, said),
        "macro_f1": lambda: reference.f1_score(labels, said, average="macro"),
        "logloss": lambda: reference.log_loss(labels, values),
        "auc": lambda: reference.roc_auc_score(labels, values),
        "pearson": lambda: stats.pearsonr(labels, values)[0],
        "spearman": lambda: stats.spearmanr(labels, values)[0],
        "rmse": lambda: reference.mean_squared_error(labels, values) ** 0.5,
    }
    for name, value in all_scores(target, labels, values).items():
        metric = METRICS[name]
        by_terms = replace(metric, function=None).score(Truth(target, labels), values)
        assert [value, by_terms] == pytest.approx([expected[name]()] * 2), name


def test_macro_f1_leaves_out_a_class_that_is_in_neither_the_labels_nor_the_predictions():
    truth, said = Truth(TARGETS[1], np.tile([0, 0, 1, 1], 50)), np.tile([0, 1, 1, 1], 50)
    described = Bootstrap(METRICS["macro_f1"], truth, np.arange(200)).describe(truth.target.as_predictions(said))
    low, high = described["macro_f1_interval"]
    assert low < described["macro_f1"] == pytest.approx(reference.f1_score(truth.labels, said, average="macro"))
    assert described["macro_f1"] < high


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.kind)
def test_an_interval_is_as_wide_as_the_scores_of_fresh_samples_spread(target):
    labels, values = noisy(target, 0)
    described = Bootstrap(usual_metrics(target)[0], Truth(target, labels), np.arange(len(labels))).describe(values)
    fresh = [all_scores(target, *noisy(target, seed)) for seed in range(150)]
    for name in fresh[0]:
        spread = 2 * 1.96 * np.std([scores[name] for scores in fresh])
        assert np.ptp(described[f"{name}_interval"]) == pytest.approx(spread, rel=0.3), name


def test_an_undefined_score_is_none():
    assert all_scores(Binary(), np.array([1, 1]), np.array([0.2, 0.7]))["auc"] is None
    constant = all_scores(TARGETS[2], np.array([1.0, 2.0, 3.0]), np.full(3, 0.1))
    assert (constant["pearson"], constant["spearman"]) == (None, None)


@given(ROWS, st.sampled_from(["f1", "macro_f1"]))
def test_no_cut_beats_the_best_threshold(rows, metric):
    labels, probabilities = map(np.array, zip(*rows, (0, 0.3), (1, 0.3), strict=True))
    truth, by_terms = Truth(Binary(), labels), replace(METRICS[metric], function=None)
    best = by_terms.score(truth, probabilities, by_terms.fit_cuts(truth, probabilities).decide(Binary(), probabilities))
    assert all(best >= by_terms.score(truth, decide(probabilities, cut)) - 1e-12 for cut in [0.5, *probabilities])


def test_a_metric_without_terms_finds_nearly_as_good_a_threshold():
    labels, values = noisy(Binary(), 0)
    truth, exact = Truth(Binary(), labels), METRICS["f1"]
    cuts = [metric.fit_cuts(truth, values / 2).threshold for metric in (exact, replace(exact, terms=None))]
    best, found = (exact.score(truth, decide(values / 2, cut)) for cut in cuts)
    assert found == pytest.approx(best, abs=0.005)


@pytest.mark.parametrize("seed", range(3))
def test_kappa_mcc_and_mae_are_those_of_scikit_learn_by_function_and_by_terms(seed):
    random = np.random.default_rng(seed)
    labels, said = random.choice([0, 1, 3], (2, 200))  # Nobody gives a 2.
    said, weights = np.where(random.random(200) < 0.5, labels, said), random.random(200)
    four = Classes(tuple("abcd"))
    cases = [
        ("kappa", Graded(0, 3), said, partial(reference.cohen_kappa_score, labels=range(4), weights="quadratic")),
        ("mae", Graded(0, 3), said, reference.mean_absolute_error),
        ("mcc", four, four.as_predictions(said), reference.matthews_corrcoef),
    ]
    for name, target, scores, expected in cases:
        for metric in (METRICS[name], replace(METRICS[name], function=None)):
            value = metric.score(Truth(target, labels, weights=weights), scores)
            assert value == pytest.approx(expected(labels, said, sample_weight=weights)), name


@pytest.mark.parametrize("terms", [METRICS["kappa"].terms, None])
def test_cut_points_beat_rounding_on_new_rows(terms):
    random, metric = np.random.default_rng(0), replace(METRICS["kappa"], terms=terms)
    labels = random.choice([1.0, 2, 3, 4], 4000, p=[0.1, 0.15, 0.15, 0.6])
    scores, truth = 3.2 + 0.4 * (labels - 3.2 + random.normal(0, 0.8, 4000)), Truth(Graded(1, 4), labels)
    decision, new = metric.fit_decision(truth.take(slice(2000)), scores[:2000]), truth.take(slice(2000, None))
    assert decision.cut_points == sorted(decision.cut_points)
    decided = decision.decide(new.target, scores[2000:])
    assert metric.score(new, scores[2000:], decided) > metric.score(new, scores[2000:]) + 0.1
