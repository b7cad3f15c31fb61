"""Workspaces that a release wrote must open, resume and predict as they did."""

import shutil
import zipfile

import pytest
import toys

from kit import api

WHOLE = toys.ROOT / "tests/fixtures/format-1-whole.zip"
with zipfile.ZipFile(WHOLE) as archive:
    NAMES = sorted({name.split("/")[1] for name in archive.namelist() if name.endswith("seed0/fold0/run.json")})


@pytest.fixture
def released(here):
    shutil.unpack_archive(WHOLE, here)
    return here


def test_a_workspace_without_networks_opens_and_can_be_extended(here):
    shutil.unpack_archive(toys.ROOT / "tests/fixtures/format-1.zip", here)
    assert [(row["name"], row["folds"]) for row in api.runs().rows] == [("lexical", "0,1")]
    assert [row["status"] for row in api.train("lexical", seed=[0, 1]).rows] == ["already done"] * 2 + ["trained"] * 2
    assert api.blend("lexical:0", method="mean").path.read_bytes() == (here / "submissions/first.csv").read_bytes()
    assert [row["public"] for row in api.leaderboard().rows] == [0.9, 0.9]
    assert "first" in api.report().path.read_text()


@pytest.mark.parametrize("name", NAMES)
def test_saved_weights_predict_as_they_did(released, name):
    stored = [toys.column(path) for path in released.glob(f"folds/{name}/seed0/fold*/test.csv")]
    api.predict(name, "data/test.csv", out="again.csv")
    assert toys.column("again.csv") == pytest.approx(sum(stored) / len(stored), abs=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_still_its_recipe(released, name):
    record = released / f"folds/{name}/seed0/fold0/run.json"
    assert api.train(config=record, name=name, fold=0).rows[0]["status"] == "already done"


def test_an_unfinished_run_resumes_to_the_same_end(released, cli):
    outcome = cli("train", "--config", "folds/esim/seed0/fold0/run.json", "--seed", 1, "--fold", 0)
    assert "resuming after 1 of 2 epochs" in outcome.err
    for file in ("oof.csv", "test.csv"):
        assert toys.column(f"folds/esim/seed1/fold0/{file}") == pytest.approx(toys.column(f"unbroken/{file}"), abs=1e-4)


@pytest.mark.parametrize(
    ("model", "options"), [("lexical", {}), ("cnn", {"fold": 0, "settings": {"epochs": 1, "embedding_size": 8}})]
)
def test_a_study_goes_on(released, model, options):
    journal = (released / f"studies/{model}/journal.log").read_bytes()
    assert sorted(row["trial"] for row in api.tune(model, trials=3, **options).rows) == [0, 1, 2]
    assert (released / f"studies/{model}/journal.log").read_bytes().startswith(journal)


def test_blends_and_the_ledger_are_all_there(released):
    methods = ["mean", "vote", "greedy", "stack", "graph"]
    rows = api.leaderboard().rows
    assert [(row["name"], row["public"], row["private"]) for row in rows] == [(name, 0.91, 0.92) for name in methods]
    assert rows[-1]["note"] == "kept"
    page = api.report().path.read_text()
    assert all(f"<td>{name}</td>" in page for name in methods + NAMES)
    for method in methods:
        again = api.blend(["lexical", "esim:0", "frozen"], method=method)
        assert again.path.read_bytes() == (released / f"submissions/{method}.csv").read_bytes()
