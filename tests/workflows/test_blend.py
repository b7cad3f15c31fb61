import random
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import toys
from hypothesis import given, settings
from hypothesis import strategies as st

from kit import api
from kit.blends.methods.crossfit import METHODS
from kit.core.metrics import decide


def test_vote_over_files_needs_no_data_and_joins_by_id(here, refused):
    toys.write_csv("a.csv", ["Key", "Answer"], [("007", 1), ("7", 0), ("NA", 1)])
    toys.write_csv("b.csv", ["Key", "Answer"], [("NA", 1), ("7", 1), ("007", 0)])
    assert api.blend(method="vote", files=["a.csv", "b.csv"]).path.read_text() == "Key,Answer\n007,1\n7,0\nNA,1\n"
    toys.write_csv("c.csv", ["Key", "Answer"], [("7", 1), ("NA", 1)])
    assert "missing: '007'" in refused("blend", "--method", "vote", "--files", "a.csv", "c.csv")


def add_noisy_seeds(name, error_rates):
    data, chance = toys.prepared(), np.random.default_rng(0)
    for seed, rate in enumerate(error_rates):
        noisy = np.abs(data.train.labels - (chance.random(len(data.train)) < rate))
        toys.add_member(name, 0.1 + 0.8 * noisy, 0.1 + 0.8 * (chance.random(len(data.test)) < 0.5), seed)


def test_top_keeps_the_best_seeds_by_cv_or_by_public_score_when_all_have_one(trained):
    add_noisy_seeds("m", [0.3, 0.05, 0.2])

    def voters(**options):
        return list(toys.read_json(f"blends/{api.blend('m', method='vote', **options).name}/blend.json")["weights"])

    assert voters(top=2) == ["m:1", "m:2"]
    for seed, public in enumerate([0.9, 0.7, 0.8]):
        assert voters(top=1) == ["m:1"]
        api.leaderboard("record", api.blend(f"m:{seed}", method="mean").name, public=public)
    assert voters(top=2) == ["m:0", "m:2"]


def test_a_collapsed_seed_is_named_and_left_out(trained):
    data = toys.prepared()
    toys.add_member("flat", *(np.linspace(0.4, 0.41, len(part)) for part in (data.train, data.test)))
    result = api.blend(method="mean")
    assert result.members == ["lexical:0", "plain:0", "plain:1"]
    assert "flat:0 collapsed" in str(result)


def test_mean_weighs_names_equally_and_each_blend_gets_a_fresh_name(trained, refused):
    first, second = api.blend(method="mean"), api.blend(method="mean")
    means = [
        np.mean([toys.column(path) for path in Path("folds", name).glob("*/*/test.csv")], 0)
        for name in ("lexical", "plain")
    ]
    assert toys.column(f"blends/{first.name}/test.csv") == pytest.approx(np.mean(means, 0), abs=1e-6)
    assert toys.column(first.path, "Prediction").tolist() == decide(np.mean(means, 0)).tolist()
    assert first.path != second.path
    assert "--force" in refused("blend", "--name", first.name)
    assert "not allowed" in refused("blend", "--name", "../x")
    assert "unknown seed" in refused("blend", "--runs", "plain:7")


def test_members_that_lack_folds(trained, refused):
    shutil.rmtree("folds/lexical/seed0/fold1")
    result = api.blend(method="mean")
    assert result.members == ["plain:0", "plain:1"]
    assert "python -m kit.train --model lexical --seed 0 --fold 1" in str(result)
    assert "lacks fold(s) 1" in refused("blend", "--runs", "lexical", "plain")
    alone = api.blend("lexical", method="stack")
    assert alone.method == "mean"
    assert f"{(toys.prepared().folds != 1).sum()} of 545" in str(alone)


def test_full_runs_alone_vote_without_a_score(toy):
    api.train("lexical", full=True, seed=[0, 1])
    result = api.blend(method="vote")
    assert (result.method, result.metrics) == ("vote", {})
    assert toys.column(result.path, "Prediction").tolist() == [row % 2 for row in range(31)]


@settings(max_examples=3)
@given(seed=st.integers(0, 999))
def test_shuffling_the_rows_of_prediction_files_changes_no_blend(trained, seed):
    before = api.blend(method="stack")
    for path in [
        *trained.glob("folds/*/*/*/oof.csv"),
        *trained.glob("folds/*/*/*/test.csv"),
        trained / "folds/assignment.csv",
    ]:
        header, *rows = path.read_text().splitlines()
        path.write_text("\n".join([header, *random.Random(seed).sample(rows, len(rows)), ""]))
    after = api.blend(method="stack")
    for file in ("oof.csv", "test.csv"):
        assert Path("blends", before.name, file).read_bytes() == Path("blends", after.name, file).read_bytes()


def test_the_graphs_score_stands_beside_the_text_only_one(trained, refused):
    stack, graph = api.blend(method="stack"), api.blend(method="graph")
    assert f"text only {stack.metrics['accuracy']:.4f}" in str(graph)
    assert float(toys.read_csv("ledger.csv")[-1]["cv_text"]) == pytest.approx(stack.metrics["accuracy"], abs=1e-6)
    assert [row["method"] for row in api.blend(text_only=True).rows] == ["mean", "vote", "greedy", "stack"]
    api.prepare(sample=True, split="grouped", folds=2, workspace="g")
    api.train("lexical", workspace="g")
    assert [row["method"] for row in api.blend(workspace="g").rows] == list(METHODS)


def test_exclude_and_the_note_on_a_full_run(trained, refused):
    api.train("lexical", full=True)
    Path("folds/plain/seed1/fold0/run.json").write_text("damaged")
    result = api.blend(exclude="plain:1", method="mean")
    assert result.members == ["lexical:0", "plain:0"]
    assert any("--full" in note and "lexical:0" in note for note in result.notes)
    assert result.notes[-1].startswith("Next: python -m kit.")
    assert "leaves no run" in refused("blend", "--exclude", "plain", "lexical")
    assert "unknown run name" in refused("blend", "--exclude", "plane")


def test_folds_of_two_recipes_are_never_blended_as_one(trained, refused):
    shutil.copytree("folds/plain/seed0/fold1", "folds/lexical/seed0/fold1", dirs_exist_ok=True)
    assert "two recipes" in refused("blend")
    assert "two recipes" in refused("runs")


def test_a_missing_openmp_library_is_named(trained, monkeypatch):
    def find_spec(name, *_):
        if name == "lightgbm":
            raise OSError("Library not loaded: libomp.dylib")

    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    monkeypatch.setattr(sys, "meta_path", [SimpleNamespace(find_spec=find_spec), *sys.meta_path])
    with pytest.raises(api.KitError, match="brew install libomp"):
        api.blend()
    assert api.blend(method="greedy").path.exists()


def test_a_vote_of_two_is_not_chosen_since_the_weaker_voter_has_no_say(toy):
    data, random = toys.prepared(), np.random.default_rng(0)
    noise = random.random(len(data.train)), random.random(len(data.test))
    api.train("lexical")
    toys.add_member("noise", *noise)
    result = api.blend(["lexical", "noise"])
    assert "vote" in [row["method"] for row in result.rows]
    assert result.method != "vote"


def test_files_of_grades_ask_for_prepared_data(here, refused):
    toys.write_csv("grades.csv", ["id", "label"], [(1, 4.5), (2, 1.5)])
    assert "run `prepare` first" in refused("blend", "--files", "grades.csv", "grades.csv")
