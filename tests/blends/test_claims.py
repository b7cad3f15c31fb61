"""What the default blend claims is what it gets, whatever the shape of the test file.

The pairs come in groups that share a text and a label. A pair's words tell its label three times in four. The graph
tells more, since large groups are mostly positive, but only if the test file holds whole groups.
"""

import random

import numpy as np
import pytest
import toys

from kit import api
from kit.workspace.blends import read_blend
from kit.workspace.layout import Workspace


def grouped_pairs(count, seed):
    chance, rows = random.Random(seed), []
    while len(rows) < count:
        label, topic = int(chance.random() < 0.3), f"{chance.getrandbits(32):x}"
        for _ in range(4 if label == (chance.random() < 0.95) else 1):
            words = toys.FOOD if label == (chance.random() < 0.75) else toys.TRAVEL
            rows.append((f"{topic} {' '.join(toys.FOOD)}", f"{topic} {chance.getrandbits(16):x} {words[0]}", label))
    return rows


TRAIN, NEW = grouped_pairs(1600, 0), grouped_pairs(3000, 1)
SHUFFLED = random.Random(0).sample(NEW, len(NEW))
SHAPES = {
    "new questions": (TRAIN, NEW),
    "sampled": (TRAIN, SHUFFLED[:1000]),
    "whole": (SHUFFLED[:2000], SHUFFLED[2000:]),
}


def default_blend(here, train, test):
    toys.write_competition(here / "data", train, test)
    api.prepare(folds=3)
    api.train("lexical")
    return api.blend()


def accuracy(path, rows):
    return np.mean(toys.column(path, "Prediction") == [row[2] for row in rows])


@pytest.mark.parametrize("shape", SHAPES)
def test_the_claim_holds_and_the_graph_is_used_only_where_it_helps(here, shape):
    train, test = SHAPES[shape]
    result = default_blend(here, train, test)
    truth, graph_used = accuracy(result.path, test), read_blend(Workspace(here), result.name).graph_used
    assert result.metrics["accuracy"] - truth <= 0.03
    assert graph_used == (shape != "sampled")
    assert not graph_used or truth > accuracy(api.blend(text_only=True).path, test)


def test_after_a_tiny_test_file_the_claim_is_cautious_and_predict_judges_the_hidden_one(here, caplog):
    result, text = default_blend(here, TRAIN, NEW[:5]), api.blend(text_only=True)
    assert result.metrics == text.metrics
    gains = []
    for hidden in (NEW, SHUFFLED[:1000]):
        assert "text alone" not in caplog.text
        file = toys.write_csv("hidden.csv", ["question1", "question2", "label"], hidden)
        truth, of_text = (api.predict(file, blend=blend.name).rows[0]["accuracy"] for blend in (result, text))
        assert result.metrics["accuracy"] - truth <= 0.03
        gains.append(truth - of_text)
    assert gains[0] > 0.05
    assert gains[1] == 0
    assert "text alone" in caplog.text


def test_the_claim_holds_when_only_a_part_of_the_test_file_is_new(here):
    train, test = SHUFFLED[:2000], SHUFFLED[2000:] + TRAIN[:600]
    toys.write_competition(here / "data", train, test)
    api.prepare(folds=5)
    data, chance = toys.prepared(), np.random.default_rng(0)
    assert data.split == "stratified"

    def memorised(rows, seen):
        """Right about a group that it has seen, and guessing elsewhere."""
        return [0.1 + 0.8 * label if first in seen else chance.random() for first, _, label in rows]

    held_out = np.empty(len(train))
    for fold in data.fold_numbers:
        rows, seen = data.rows_in(fold), set(np.array(data.train.first)[data.folds != fold])
        held_out[rows] = memorised([train[row] for row in rows], seen)
    toys.add_member("memory", held_out, memorised(test, set(data.train.first)))
    result = api.blend("memory", method="mean")
    truth = accuracy(result.path, test)
    assert api.runs().rows[0]["accuracy"] - truth > 0.06
    assert result.metrics["accuracy"] == pytest.approx(truth, abs=0.03)


def test_corrections_that_follow_the_model_do_not_lift_a_stacks_claim(here):
    toys.write_competition(here / "data", TRAIN, NEW[:200])
    api.prepare(folds=3)
    api.train("lexical")
    plain, said = api.blend(method="stack"), api.probabilities("lexical", "oof")
    followed = said[said.label != said.prediction].assign(label=said.prediction)[["question1", "question2", "label"]]
    api.train("lexical", name="corrected", extra=followed)
    assert api.blend(method="stack").metrics == plain.metrics
    alone = api.blend("corrected", method="stack")
    assert read_blend(Workspace(here), alone.name).stacked_corrections == ["corrected:0"]
