"""What a graph blend learns, and what it must not."""

import random
import zlib
from itertools import combinations

import numpy as np
import pytest
import toys

from kit import api
from kit.blends.methods import stacking
from kit.blends.methods.crossfit import METHODS
from kit.blends.stored import load_blend
from kit.data.pairs import Pairs, labelled_pairs
from kit.workspace.layout import Workspace


def clustered_pairs(count, seed):
    """Pairs of meaningless questions, labelled 1 when they belong to one hidden cluster."""
    chance, rows = random.Random(seed), []
    for _ in range(count):
        topic, clusters = chance.randrange(count // 12), (chance.randrange(2), chance.randrange(2))
        first, second = (
            f"{zlib.crc32(f'{topic} {cluster} {member}'.encode()):x}"
            for cluster, member in zip(clusters, chance.sample(range(3), 2), strict=True)
        )
        rows.append((first, second, int(clusters[0] == clusters[1])))
    return rows


def test_the_claimed_score_holds_on_labelled_pairs_moved_into_the_test_file(here):
    rows = clustered_pairs(3000, 0)
    toys.write_competition(here / "data", rows[:2300], rows[2300:])
    api.train("lexical", settings={"augment": "none"})
    result = api.blend()
    truth = (toys.column(result.path, "Prediction") == [row[2] for row in rows[2300:]]).mean()
    assert result.method == "graph"
    assert truth > 0.85
    assert result.metrics["accuracy"] - truth <= 2 * (truth * (1 - truth) / 700) ** 0.5


@pytest.fixture(scope="module")
def coin_flips(tmp_path_factory):
    """4,000 pairs that share questions, with labels drawn at random, and a real member that can memorise them."""
    folder, chance = tmp_path_factory.mktemp("coins"), random.Random(0)
    rows = [(first, second, chance.randrange(2)) for first, second, _ in clustered_pairs(6000, 1)]
    toys.write_competition(folder / "data", rows[:4000], rows[4000:])
    api.train("lexical", settings={"augment": "none"}, weights=False, workspace=folder)
    return folder


def assert_every_method_scores_chance(folder):
    rows = api.blend(workspace=folder).rows
    assert {row["method"] for row in rows} == set(METHODS)
    assert [row for row in rows if abs(row["accuracy"] - 0.5) > 3 * 0.5 / 4000**0.5] == []


def test_every_method_scores_chance_on_coin_flips(coin_flips):
    assert_every_method_scores_chance(coin_flips)


def test_the_coin_flip_check_fails_when_the_known_leak_is_put_back(coin_flips, monkeypatch):
    def leaky_features(self, inputs, known, rows):
        """Weights the test edges at a pair's questions by the members' probabilities."""
        ends = inputs.graph.ends
        weights = (inputs.members["lexical"] - 0.5) * (np.arange(len(ends)) >= inputs.training_rows)
        return np.bincount(ends.ravel(), weights.repeat(2))[ends[rows]]

    monkeypatch.setattr(stacking.GraphUse, "features", leaky_features)
    with pytest.raises(AssertionError, match="graph"):
        assert_every_method_scores_chance(coin_flips)


def test_hidden_pairs_join_the_graph_and_strangers_are_judged_on_text(here):
    rows = clustered_pairs(1500, 0)
    toys.write_competition(here / "data", rows[:1100], rows[1100:1103])
    api.prepare(folds=2, split="stratified")
    toys.add_member("coin", np.random.default_rng(0).random(1100), [0.1, 0.5, 0.9])
    graph, stack = (
        load_blend(Workspace(here), toys.prepared(), api.blend(method=method).name) for method in ("graph", "stack")
    )
    hidden, said = labelled_pairs(rows[1100:]), {"coin:0": np.random.default_rng(1).random(400)}
    assert (graph.predict(hidden.without_labels(), said)[1] == hidden.labels).mean() > 0.8
    strangers = Pairs([f"one {row}" for row in range(400)], [f"other {row}" for row in range(400)])
    assert graph.predict(strangers, said)[0].tolist() == stack.predict(strangers, said)[0].tolist()


def test_on_grouped_folds_the_graph_learns_from_order_and_reads_no_neighbours_label(here):
    rows = [
        (f"{zlib.crc32(bytes([group, one])):x}", f"{zlib.crc32(bytes([group, other])):x}", int(other < 3))
        for group in range(100)
        for one, other in combinations(range(4), 2)
    ]
    toys.write_competition(here / "data", rows[:480], rows[480:])
    api.prepare(folds=2)
    toys.add_member("coin", *np.split(np.random.default_rng(0).random(600), [480]))
    result = api.blend()
    assert (toys.prepared().split, result.method, result.metrics["accuracy"]) == ("grouped", "graph", 1)
    assert toys.column(result.path, "Prediction").tolist() == [row[2] for row in rows[480:]]
    assert not load_blend(Workspace(here), toys.prepared(), result.name).fitted.combiner.graph.labels


def candidates(queries, seed):
    """Each query has four candidates, and the right one shares the most words with it. How many that is varies."""
    chance, rows = random.Random(seed), []
    for _ in range(queries):
        words, most = [f"w{chance.randrange(10**6):x}" for _ in range(20)], chance.randint(3, 8)
        for place, shared in enumerate([most, most - 1, most - 1, most - 2]):
            other = [*chance.sample(words[:8], shared), *chance.sample(words[8:], 8 - shared)]
            rows.append((" ".join(words[:8]), " ".join(other), int(place == 0)))
    return rows


@pytest.mark.parametrize("kept", ["all", "a sample", "three rows"])
def test_rivals_are_used_only_for_pairs_that_come_with_theirs(here, kept):
    rows, hidden = candidates(150, 0), candidates(150, 1)
    shown = {"all": hidden, "a sample": random.Random(0).sample(hidden, 200), "three rows": hidden[:3]}[kept]
    toys.write_competition(here / "data", rows, shown)
    api.prepare(folds=2, order="ordered", split="grouped")
    api.train("lexical")
    result = api.blend()
    assert (result.metrics["accuracy"] > 0.95) == (kept == "all")
    if kept != "three rows":
        truth = (toys.column(result.path, "Prediction") == [row[2] for row in shown]).mean()
        assert result.metrics["accuracy"] - truth < 0.06
    if kept != "a sample":
        file = toys.write_csv("hidden.csv", ["question1", "question2", "label"], candidates(100, 2))
        assert api.predict(file, blend=result.name).rows[0]["accuracy"] > 0.95
