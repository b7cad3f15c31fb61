"""A workspace of the second release, with `bert_esim`, extra pairs, teachers, fitted blends and log loss."""

import shutil

import pytest
import toys

from kit import api

NAMES = ["bert_esim", "lexical", "more", "student"]
METHODS = ["mean", "vote", "greedy", "stack", "graph"]


@pytest.fixture
def released(here):
    shutil.unpack_archive(toys.ROOT / "tests/fixtures/format-1-later.zip", here)
    return here


@pytest.mark.parametrize("name", NAMES)
def test_a_member_predicts_unseen_pairs_as_it_did_and_is_still_its_recipe(released, name):
    api.predict(name, "new.csv", out="again.csv")
    assert toys.column("again.csv") == pytest.approx(toys.column(f"expected/{name}.csv"), abs=1e-5)
    result = api.train(config=released / f"folds/{name}/seed0/fold0/run.json", name=name)
    assert [row["status"] for row in result.rows] == ["already done"] * 2


@pytest.mark.parametrize("method", METHODS)
def test_a_blend_computes_its_submission_again(released, method):
    api.predict("data/test.csv", blend=method, out="again.csv")
    assert toys.column("again.csv") == pytest.approx(toys.column(f"blends/{method}/test.csv"), abs=1e-4)
    api.predict("new.csv", blend=method, out="again.csv")
    # Ten new pairs are too few to check the graph on, so a graph blend predicts them from text, as a stack does.
    expected = toys.column(f"expected/{'stack' if method == 'graph' else method}.csv")
    assert toys.column("again.csv") == pytest.approx(expected, abs=1e-4)


def test_its_runs_study_and_ledger_go_on(released):
    rows = api.runs().rows
    assert list(dict.fromkeys(row["name"] for row in rows)) == NAMES
    assert all(row["logloss"] > 0 for row in rows)
    assert sorted(row["trial"] for row in api.tune("lexical", trials=3).rows) == [0, 1, 2]
    ledger = {row["name"]: row for row in api.leaderboard().rows}
    assert (set(ledger), ledger["stack"]["public"], ledger["stack"]["note"]) == (set(METHODS), 0.41, "kept")
    assert api.blend().metrics["logloss"] < 0.69
    page = api.report().path.read_text()
    assert all(name in page for name in NAMES + METHODS)
