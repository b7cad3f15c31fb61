"""Extra pairs whose labels run against the training labels are refused."""

import pytest
import toy_tasks
import toys

from kit import api

HEADER = ["question1", "question2", "label"]
INVERSE = {
    "binary": lambda label: 1 - label,
    "ordered": lambda label: 1 - label,
    "graded": lambda grade: 5 - grade,
    "classes": {"other": "same", "part": "part", "same": "other"}.get,
}
TRAIN = ("train", "--model", "lexical", "--fold", 0, "--extra")


@pytest.mark.parametrize("kind", INVERSE)
def test_inverted_labels_are_refused_even_beside_a_sound_file(here, refused, kind):
    toy_tasks.write_task(here / "data", kind)
    api.prepare(folds=3)
    rows = toy_tasks.ROWS[kind](40, 5)
    toys.write_csv("right.csv", HEADER, toy_tasks.ROWS[kind](200, 6))
    toys.write_csv("wrong.csv", HEADER, [(*pair, INVERSE[kind](label)) for *pair, label in rows])
    assert "wrong.csv run against the training labels" in refused(*TRAIN, "right.csv", "wrong.csv")
    assert api.train("lexical", fold=0, extra="right.csv").rows[0]["extra"] > 150


@pytest.mark.parametrize("count", [30, 180])
def test_an_inverted_copy_of_training_pairs_is_no_correction(toy, refused, count):
    toys.write_csv("wrong.csv", HEADER, [(*pair, 1 - label) for *pair, label in toys.easy_rows(count)])
    assert "run against" in refused(*TRAIN, "wrong.csv")


def test_mistakes_their_corrections_and_hard_negatives_are_accepted(here):
    true = toys.easy_rows(200)
    noisy = [(*pair, 1 - label if row < 30 else label) for row, (*pair, label) in enumerate(true)]
    api.prepare(toys.write_competition(here / "data", noisy, true[:4]), folds=3)
    hard = [(*pair, 0) for *pair, label in toys.easy_rows(60, seed=3) if label]
    for name, rows in {"mistakes": noisy[:30], "corrected": true[:30], "hard": hard}.items():
        result = api.train("lexical", fold=0, name=name, extra=toys.write_csv("extra.csv", HEADER, rows))
        assert result.rows[0]["status"] == "trained"


def test_the_shared_example(here, shared, refused):
    folder = shared / "faults/extra-labels-inverted"
    api.prepare(folder, folds=2)
    assert "run against" in refused(*TRAIN, folder / "extra.csv")
    api.train("lexical", fold=0, extra=folder / "extra-right.csv")
