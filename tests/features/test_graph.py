from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kit.data.pairs import Pairs
from kit.data.reading.pair_files import read_test_file, read_training_file
from kit.data.tables import ReadOptions
from kit.features.graph import UNKNOWN, PairGraph
from kit.features.order import PairOrder


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7), st.integers(-1, 1)), min_size=1, max_size=25))
def test_a_pairs_graph_features_are_those_it_would_have_without_its_label(edges):
    graph, labels = (
        PairGraph(Pairs([f"q{e[0]}" for e in edges], [f"q{e[1]}" for e in edges])),
        np.array([e[2] for e in edges]),
    )
    for row in range(len(edges)):
        hidden = np.where(np.arange(len(edges)) == row, UNKNOWN, labels)
        np.testing.assert_array_equal(graph.features(labels, [row]), graph.features(hidden, [row]))
        around = (PairOrder(graph).labels_around(shown, np.array([row])) for shown in (labels, hidden))
        np.testing.assert_array_equal(*around)


def test_graph_features_hide_the_own_label_around_a_hub_too():
    chance = np.random.default_rng(0)
    graph = PairGraph(
        Pairs(["hub"] * 80 + [f"q{n}" for n in chance.integers(80, size=80)], [f"q{n % 80}" for n in range(160)])
    )
    labels = (chance.random(160) < 0.7).astype(int)
    for row in range(0, 160, 3):
        hidden = np.where(np.arange(160) == row, UNKNOWN, labels)
        np.testing.assert_array_equal(graph.features(labels, [row]), graph.features(hidden, [row]))


def pairs_of(*edges):
    return Pairs([edge[0] for edge in edges], [edge[1] for edge in edges])


def test_common_neighbours_are_sorted_by_the_direction_of_their_edges():
    order = PairOrder(PairGraph(pairs_of("ab", "ca", "cb", "ad", "db", "ae", "be", "af", "bf", "bg", "ga", "ba")))
    assert order.structure(np.array([0]))[0, :9].tolist() == [1, 1, 2, 1, 1, 3, 2, 3, 2]


def test_the_order_rule_finds_the_odd_question_at_the_end_of_a_group():
    edges = [*combinations("abcd", 2), "xy"]
    assert PairOrder(PairGraph(pairs_of(*edges))).rule.tolist() == [int("d" not in edge) for edge in edges]


def test_the_order_rule_on_nsurl(shared):
    train = read_training_file(shared / "nsurl/train.csv", ReadOptions()).pairs
    test = read_test_file(shared / "nsurl/test.csv", ReadOptions()).pairs
    assert round((PairOrder(PairGraph(train + test)).rule[: len(train)] == train.labels).mean(), 3) == 0.948


def test_questions_that_differ_in_a_symbol_are_two_nodes():
    assert len(PairGraph(pairs_of(("What is C++?", "What is C#?"), ("what is c++", "?"))).texts) == 3
