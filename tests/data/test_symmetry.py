import random

import numpy as np
import pytest
import toy_tasks
import toys

from kit import api
from kit.api import ReadOptions
from kit.core.task import Binary
from kit.data.pairs import labelled_pairs
from kit.data.reading.labels import LabelHints
from kit.data.reading.pair_files import read_training_file
from kit.data.symmetry import decide_order

QUESTIONS, PLAIN, ROLES = ("question1", "question2"), ("text_a", "text_b"), ("premise", "hypothesis")


def paraphrases(count):
    return [(first, second, int(grade > 2.5)) for first, second, grade in toy_tasks.graded_rows(count)]


def duels(count):
    """The text with the stronger word wins, whatever its length."""
    chance, rows = random.Random(0), []
    for row in range(count):
        one, other = chance.sample(range(len(toys.FOOD)), 2)
        rows.append((f"{toys.FOOD[one]} a{row}", f"{toys.FOOD[other]} b{row}", int(one > other)))
    return rows


def is_ordered(rows, titles):
    return decide_order(labelled_pairs(rows), Binary(), titles, ["label"]).ordered


@pytest.mark.parametrize("titles", [QUESTIONS, PLAIN, ROLES])
def test_labels_that_show_an_order_outweigh_any_names(titles):
    assert is_ordered(toy_tasks.ordered_rows(60), titles)
    assert is_ordered(duels(200), titles)
    assert is_ordered(paraphrases(1000), titles) == (titles == ROLES)


def test_names_decide_what_the_labels_cannot():
    few = paraphrases(20)
    assert [is_ordered(few, titles) for titles in (QUESTIONS, PLAIN, ROLES)] == [False, False, True]
    assert is_ordered(few, ("response_a", "response_b"))


def test_pairs_in_both_orders_decide_where_words_tell_nothing():
    labels = np.random.default_rng(0).integers(2, size=60).tolist()
    rows = [(f"x{row}", f"y{row}", label) for row, label in enumerate(labels)]
    assert is_ordered(rows + [(second, first, 1 - label) for first, second, label in rows], QUESTIONS)
    assert not is_ordered(rows + [(second, first, label) for first, second, label in rows], ROLES)


def test_labels_that_no_likeness_explains_are_not_taken_as_symmetric():
    prices = np.random.default_rng(0).integers(5000, size=(300, 2)).tolist()
    assert is_ordered([(f"it costs {one}", f"it costs {other}", int(one > other)) for one, other in prices], PLAIN)


@pytest.mark.parametrize(
    ("file", "titles", "ordered"),
    [
        ("nsurl/train.csv", ROLES, False),
        ("tasks/stsb/train.csv", PLAIN, False),
        ("paws/train.tsv", PLAIN, False),
        ("tasks/farstail/train.csv", PLAIN, True),
        ("tasks/sick-entailment/train.csv", QUESTIONS, True),
    ],
)
def test_real_data_is_judged_rightly_under_misleading_names(shared, file, titles, ordered):
    read = read_training_file(shared / file, ReadOptions(), LabelHints(sample_titles=["entailment_judgment"]))
    assert decide_order(read.pairs, read.encoding.target, titles, ["label"]).ordered == ordered


def test_one_wrong_label_on_a_reversed_pair_does_not_make_a_task_ordered(here):
    rows = toys.easy_rows(180)
    toys.write_competition(here / "data", [*rows, (rows[1][1], rows[1][0], 0)], toys.easy_rows(31, seed=1))
    api.prepare()
    assert not toys.prepared().task.ordered
