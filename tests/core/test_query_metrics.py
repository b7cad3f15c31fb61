"""Against plain definitions, which try every order of the tied candidates."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, label_ranking_average_precision_score, ndcg_score

from kit.api import InputError
from kit.core.bootstrap import Bootstrap
from kit.core.metrics import Truth, find_metric
from kit.core.task import Binary, Graded


def average_precision(ranked, top):
    hits = [sum(ranked[: place + 1]) / (place + 1) for place, label in enumerate(ranked[:top]) if label]
    return sum(hits) / min(sum(ranked), top)


def reciprocal_rank(ranked, top):
    return next((1 / (place + 1) for place, label in enumerate(ranked[:top]) if label), 0)


def over_tied_orders(function, rows, top):
    orders = (sorted(order, key=lambda row: -row[1]) for order in permutations(rows))
    return np.mean([function([label for label, _ in order], top) for order in orders])


def queries(most_label):
    rows = st.tuples(st.integers(0, most_label), st.sampled_from([0.1, 0.5, 0.9]))
    return st.lists(st.lists(rows, min_size=1, max_size=5), min_size=1, max_size=4)


def scored(name, top, target, lists):
    rows = np.array([(7 * query, *row) for query, own in enumerate(lists) for row in own])
    groups, labels, scores = np.random.default_rng(0).permutation(rows).T
    truth = Truth(target, labels.astype(target.label_type), groups.astype(int))
    return find_metric(f"{name}@{top}" if top else name).score(truth, scores)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(queries(1), st.sampled_from([None, 1, 2, 3]))
def test_map_and_mrr_count_the_queries_that_have_a_right_answer(lists, top):
    answered = [rows for rows in lists if any(label for label, _ in rows)]
    for name, function in {"map": average_precision, "mrr": reciprocal_rank}.items():
        expected = np.mean([over_tied_orders(function, rows, top or 99) for rows in answered] or np.nan)
        assert scored(name, top, Binary(), lists) == pytest.approx(expected, nan_ok=True), name


@settings(max_examples=40, derandomize=True, deadline=None)
@given(queries(3), st.sampled_from([None, 1, 3]))
def test_ndcg_is_that_of_scikit_learn(lists, top):
    # scikit-learn refuses a query of one candidate, so each gets a last one without gain.
    expected = np.mean([ndcg_score(*np.array([*rows, (0, 0)]).T[:, None], k=top) for rows in lists])
    assert scored("ndcg", top, Graded(0, 3), lists) == pytest.approx(expected)


def test_without_ties_map_is_that_of_scikit_learn_and_its_interval_resamples_queries():
    random = np.random.default_rng(0)
    labels = (random.random((200, 8)) < 0.3) | (np.arange(8) == 0)
    scores, groups = labels + random.normal(size=labels.shape), np.arange(1600) // 8
    bootstrap = Bootstrap(find_metric("map"), Truth(Binary(), labels.ravel().astype(int), groups), groups)
    described = bootstrap.describe(Binary().link(scores.ravel()))
    assert described["map"] == pytest.approx(label_ranking_average_precision_score(labels, scores))
    spread = np.std(list(map(average_precision_score, labels, scores))) / 200**0.5
    assert np.ptp(described["map_interval"]) == pytest.approx(3.92 * spread, rel=0.15)


@pytest.mark.parametrize("name", ["map@0", "map@", "map@K", "f1@3", "map@3@3"])
def test_only_a_metric_by_query_takes_a_number_from_one(name):
    with pytest.raises(InputError, match="metric"):
        find_metric(name)
