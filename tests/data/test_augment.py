"""Where augmentations apply, and what they carry along."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from kit.core.task import Graded, Task
from kit.data.augmentation.augment import augment, suitable_augmentations
from kit.data.pairs import Pairs, labelled_pairs, rows_of
from kit.data.transitivity import is_transitive


def near(alike):
    """Numbers from 0 to 39 against their next five."""
    return labelled_pairs((str(a), str(b), int(alike(a, b))) for a, b in combinations(range(40), 2) if b - a <= 5)


SAME_GROUP, CLOSE = near(lambda a, b: a // 4 == b // 4), near(lambda a, b: b - a <= 3)


def test_transitivity_needs_evidence_and_survives_a_wrong_label():
    assert is_transitive(SAME_GROUP)
    assert is_transitive(replace(SAME_GROUP, labels=np.concatenate([[0], SAME_GROUP.labels[1:]])))
    assert not is_transitive(CLOSE)
    assert not is_transitive(labelled_pairs([("a", "b", 1), ("b", "c", 1), ("x", "y", 0)]))


@pytest.mark.parametrize(
    ("pairs", "task", "expected"),
    [
        (SAME_GROUP, Task(), "positive_transitive,negative_transitive,symmetric,reflexive"),
        (CLOSE, Task(), "symmetric,reflexive"),
        (SAME_GROUP, Task(Graded(0, 1)), "symmetric"),
        (SAME_GROUP, Task(context=("code",)), "symmetric"),
        (SAME_GROUP, Task(ordered=True), "none"),
    ],
)
def test_only_augmentations_that_give_true_labels_apply(pairs, task, expected):
    assert suitable_augmentations("tha3aroon", pairs, task) == expected


def test_grades_and_columns_stay_with_their_pairs():
    columns = {"code": np.array(["x", "y", "z"], dtype=object), "hint": np.arange(3.0)}
    pairs = Pairs(["a", "a", "c"], ["b", "b", "d"], np.array([0.5, 0.5, 2.25]), columns)
    both = augment(pairs, "symmetric", 0)
    assert rows_of(both)[3:] == [("b", "a", 0.5), ("b", "a", 0.5), ("d", "c", 2.25)]
    assert both.columns["code"].tolist() == [*"xyzxyz"]
    made_up = augment(replace(pairs, labels=np.array([1, 1, 0])), "reflexive", 0)
    assert made_up.columns["code"].tolist() == [*"xyz", *[""] * 4]
    assert np.isnan(made_up.columns["hint"][3:]).all()
