"""Workspaces with a metric by query, cut points, a metric of one's own or look-ups must open in every later release."""

import shutil

import pandas
import pytest
import toys

from kit import api

METRICS = {"search": "map@3", "whole": "kappa", "binary": "mine.py:profit"}


@pytest.fixture(params=METRICS)
def metric(request, here, monkeypatch):
    shutil.unpack_archive(toys.ROOT / "tests/fixtures/format-3.zip", here)
    monkeypatch.chdir(request.param)
    return METRICS[request.param]


def assert_same(path, expected):
    pandas.testing.assert_frame_equal(pandas.read_csv(path), pandas.read_csv(expected), atol=1e-4)


def test_it_predicts_as_it_did_and_its_study_and_ledger_go_on(metric):
    api.predict("lexical", "new.csv", out="again.csv")
    assert_same("again.csv", "expected/lexical.csv")
    for blend in ("mean", "stack"):
        api.predict("new.csv", blend=blend, out="again.csv")
        assert_same("again.csv", f"expected/{blend}.csv")
        api.predict("data/test.csv", blend=blend, submission="again.csv")
        assert_same("again.csv", f"submissions/{blend}.csv")
    assert sorted(row["trial"] for row in api.tune("lexical", trials=3, metric=metric).rows) == [0, 1, 2]
    assert {row["name"]: row["public"] for row in api.leaderboard().rows if row["cv rank"]}["stack"] == 0.41
    assert toys.read_json("prepared/manifest.json")["format"] == 3
