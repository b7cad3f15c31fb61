"""Workspaces with classes, grades, ordered pairs and further columns must open in every later release."""

import shutil
from pathlib import Path

import pandas
import pytest
import toys

from kit import api

FORMATS = {"classes": 2, "graded": 2, "ordered": 1}


@pytest.fixture(params=FORMATS)
def kind(request, here, monkeypatch):
    shutil.unpack_archive(toys.ROOT / "tests/fixtures/format-2.zip", here)
    monkeypatch.chdir(request.param)
    return request.param


def assert_same(path, expected):
    pandas.testing.assert_frame_equal(pandas.read_csv(path), pandas.read_csv(expected), atol=1e-4)


def test_its_members_and_blends_predict_as_they_did(kind):
    names = [row["name"] for row in api.runs().rows]
    assert sorted([*names, "mean", "stack"]) == sorted(path.stem for path in Path("expected").iterdir())
    for name in names:
        api.predict(name, "new.csv", out="again.csv")
        assert_same("again.csv", f"expected/{name}.csv")
        again = api.train(config=f"folds/{name}/seed0/fold0/run.json", name=name)
        assert [row["status"] for row in again.rows] == ["already done"] * 2
    for blend in ("mean", "stack"):
        api.predict("new.csv", blend=blend, out="again.csv")
        assert_same("again.csv", f"expected/{blend}.csv")
        api.predict("data/test.csv", blend=blend, submission="again.csv")
        assert_same("again.csv", f"submissions/{blend}.csv")


def test_its_study_and_ledger_go_on_and_its_format_stays(kind):
    assert sorted(row["trial"] for row in api.tune("lexical", trials=3).rows) == [0, 1, 2]
    assert {row["name"]: row["public"] for row in api.leaderboard().rows}["stack"] == 0.41
    api.prepare(folds=2, group_column="topic", feature_column="hint")
    assert toys.read_json("prepared/manifest.json")["format"] == FORMATS[kind]
    assert {row["status"] for row in api.train("lexical").rows} == {"already done"}
