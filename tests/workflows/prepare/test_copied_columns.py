"""A submission repeats the columns that its sample shares with the test file."""

from pathlib import Path

import pandas
import pytest
import toys

from kit import api

ROWS = pandas.DataFrame(toys.easy_rows(80), columns=["question1", "question2", "label"])
ROWS = ROWS.assign(qid=[f"{row // 4:03}" for row in range(80)], pid=[f"d{row % 4}" for row in range(80)])
# The last test pair comes twice.
TRAIN, TEST = ROWS[:60], ROWS.iloc[[*range(60, 80), 79]].reset_index(drop=True)
LAYOUTS = {
    "two keys": (["qid", "pid", "label"], {}),
    "answer first": (["label", "pid", "qid"], {}),
    "texts": (["question1", "question2", "label"], {}),
    "a filler in the test file": (["qid", "pid", "label"], {"label": 0}),
    "an id that is not submitted": (["qid", "pid", "label"], {"id": range(100, 121)}),
    "an id and a text": (["id", "question1", "label"], {"id": range(100, 121)}),
    "half a key called id": (["id", "pid", "label"], {"id": TEST.qid}),
}


def read(path):
    return pandas.read_csv(path, dtype=str)


def compete(header, more, **options):
    Path("data").mkdir()
    TRAIN.to_csv("data/train.csv", index=False)
    TEST.drop(columns="label").assign(**more).to_csv("data/test.csv", index=False)
    TEST.assign(**more).assign(label=0)[header].to_csv("data/sample_submission.csv", index=False)
    api.prepare(folds=2, **options)
    api.train("lexical")
    return TEST.assign(**more).assign(label=TEST.label)[header].astype(str)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_is_written_checked_and_read_in_any_order(here, layout):
    wanted = compete(*LAYOUTS[layout])
    api.prepare()
    result = api.blend(method="mean")
    assert read(result.path).to_dict("list") == wanted.to_dict("list")
    assert toys.read_json("prepared/manifest.json")["format"] == 3
    wanted[::-1].to_csv("turned.csv", index=False)
    api.leaderboard("check", "turned.csv")
    assert api.blend(files=["turned.csv"]).path.read_text() == result.path.read_text()
    read("data/test.csv")[8:2:-1].to_csv("hidden.csv", index=False)
    api.predict("hidden.csv", blend=result.name, submission="again.csv")
    assert read("again.csv").to_dict("list") == wanted[8:2:-1].to_dict("list")
    api.add("sara", oof=api.probabilities("lexical")[["id", "probability", "fold"]], test="turned.csv")
    assert api.probabilities("sara", "test").prediction.tolist() == TEST.label.tolist()


def test_missing_unknown_and_changed_keys_are_refused(here, refused):
    wanted = compete(*LAYOUTS["two keys"])
    wanted[:-1].to_csv("short.csv", index=False)
    assert "019,d3" in refused("leaderboard", "check", "short.csv")
    wanted.assign(qid=wanted.qid.astype(int)).to_csv("other.csv", index=False)
    assert "line 2" in refused("blend", "--files", "other.csv")
    TEST[["question1", "question2"]].to_csv("bare.csv", index=False)
    assert "'qid'" in refused("predict", "bare.csv", "--run", "lexical", "--submission", "out.csv")
    TEST.drop(columns="label").assign(qid="1").to_csv("data/test.csv", index=False)
    assert "test.csv" in refused("blend")


def test_a_column_for_each_label_may_follow_the_keys(here):
    Path("data").mkdir()
    TRAIN.to_csv("data/train.csv", index=False)
    TEST.drop(columns="label").to_csv("data/test.csv", index=False)
    TEST[["qid", "pid"]].assign(**{"1": 0.5, "0": 0.5})[:3].to_csv("data/sample_submission.csv", index=False)
    api.prepare(folds=2, metric="logloss")
    api.train("lexical")
    result = api.blend(method="mean")
    assert (read(result.path)["1"].astype(float).round() == TEST.label).all()
    api.leaderboard("check", result.path)
