import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

from kit.core.bootstrap import Bootstrap
from kit.core.metrics import METRICS, all_scores, best_threshold, decide, metrics_for, score
from kit.core.task import Binary, Classes, Graded

ROWS = st.lists(
    st.tuples(st.integers(0, 1), st.integers(1, 99).map(lambda value: value / 100)), min_size=1, max_size=20
)
TARGETS = [Binary(), Classes(("a", "b", "c")), Graded(1, 5)]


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
    scores = {name: value for name, value in all_scores(labels, values).items() if name in METRICS}
    assert scores == pytest.approx({name: expected[name]() for name in metrics_for(target)})


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.kind)
def test_an_interval_is_as_wide_as_the_scores_of_fresh_samples_spread(target):
    labels, values = noisy(target, 0)
    described = Bootstrap(labels, np.arange(len(labels))).describe(target.decide(values), values)
    fresh = [all_scores(*noisy(target, seed)) for seed in range(150)]
    for name in metrics_for(target):
        spread = 2 * 1.96 * np.std([scores[name] for scores in fresh])
        assert np.ptp(described[f"{name}_interval"]) == pytest.approx(spread, rel=0.3), name


def test_an_undefined_score_is_none():
    assert all_scores(np.array([1, 1]), np.array([0.2, 0.7]))["auc"] is None
    constant = all_scores(np.array([1.0, 2.0, 3.0]), np.full(3, 0.1))
    assert (constant["pearson"], constant["spearman"]) == (None, None)


@given(ROWS, st.sampled_from(["f1", "macro_f1"]))
def test_no_cut_beats_the_best_threshold(rows, metric):
    labels, probabilities = map(np.array, zip(*rows, (0, 0.3), (1, 0.3), strict=True))
    best = score(labels, decide(probabilities, best_threshold(labels, probabilities, metric)))[metric]
    assert all(best >= score(labels, decide(probabilities, cut))[metric] - 1e-12 for cut in [0.5, *probabilities])


def test_intervals_resample_groups():
    labels, predictions = np.ones(2000, int), np.arange(2000) // 100 % 2
    widths = [
        np.ptp(Bootstrap(labels, groups).describe(predictions)["accuracy_interval"])
        for groups in (np.arange(2000), np.arange(2000) // 100)
    ]
    assert widths == pytest.approx([3.92 * 0.5 / 2000**0.5, 3.92 * 0.5 / 20**0.5], rel=0.15)
