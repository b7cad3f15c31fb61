import codecs
from pathlib import Path

import numpy as np
import pytest
import toys

from kit import api
from kit.core.metrics import sigmoid
from kit.data.reading.pair_files import read_training_file

# The first three contradict each other, and the fourth is a formula with a wrong label.
PLANTED = [("قمر أول", "قمر ثان", 1), ("قمر ثان", "قمر ثالث", 1), ("قمر أول", "قمر ثالث", 0), ("=1+1", "@نجم", 1)]
ROWS = [*PLANTED, *((f"سؤال {number}", f"آخر {number}", number % 2) for number in range(36))]
LABELS = np.array([row[2] for row in ROWS])


def add_members(**wrong):
    """Each is right everywhere but in its rows, for which it gives these probabilities."""
    for name, mistakes in wrong.items():
        column = [mistakes.get(row, 0.1 + 0.8 * label) for row, label in enumerate(LABELS)]
        toys.add_member(name, column, [0.2, 0.7])


@pytest.fixture
def judged(here):
    toys.write_competition(here / "data", ROWS, toys.easy_rows(2))
    api.prepare(folds=2, split="stratified")
    add_members(ada={2: 0.7, 3: 0.0, 4: 0.9}, bo={2: 0.8, 3: 0.1, 4: 0.9}, label={2: 0.9, 3: 0.2, 4: 0.3, 5: 0.4})
    api.blend(["ada", "bo", "label"], method="mean", name="b")


def test_the_best_blends_mistakes_come_worst_first_with_what_is_suspect(judged):
    frame = api.errors().to_frame()
    assert frame.id.tolist() == [3, 2, 4]
    assert frame.suspect.tolist() == ["rejected", "rejected, contradicted", ""]
    assert frame.probability.tolist() == pytest.approx([0.1, 0.8, 0.7])
    assert frame.fold.tolist() == toys.prepared().folds[[3, 2, 4]].tolist()
    assert frame.loc[0, ["question1", "label", "ada", "bo", "member label"]].tolist() == ["=1+1", 1, 0.0, 0.1, 0.2]
    assert api.errors("label:0").to_frame().id.tolist() == [2, 3, 5]


def test_the_file_suits_a_spreadsheet_and_can_be_trained_on(judged, cli, refused):
    assert "--extra errors.csv" in cli("errors", "--out", "errors.csv").out
    assert Path("errors.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert [(row["question1"], row["question2"]) for row in toys.read_csv("errors.csv")[:2]] == [
        ("'=1+1", "'@نجم"),
        PLANTED[2][:2],
    ]
    assert read_training_file(Path("errors.csv"), api.ReadOptions()).pairs.labels.tolist() == [1, 0, 0]
    assert "own" in refused("errors", "--out", "ledger.csv")
    assert "ada" in refused("errors", "adda")


@pytest.mark.parametrize("spellings", [("1", "0"), ("apart", "alike")])
def test_labels_are_spelt_as_in_the_training_file(here, spellings):
    toys.write_competition(here / "data", [(*row[:2], spellings[row[2]]) for row in ROWS], toys.easy_rows(2))
    api.prepare(folds=2, split="stratified", read=api.ReadOptions(positive_label=spellings[1]))
    add_members(ada={3: 0.0, 4: 0.9})
    api.errors(out="errors.csv")
    assert [row["label"] for row in toys.read_csv("errors.csv")] == [spellings[1], spellings[0]]


@pytest.mark.parametrize(("rate", "skill", "planted"), [(0.12, 0.6, 0), (0.02, 0.1, 0), (0.12, 4, 30), (0.5, 4, 200)])
def test_a_label_is_suspect_only_where_the_members_know_the_others_of_its_kind(here, rate, skill, planted):
    random = np.random.default_rng(0)
    true = (random.random(2000) < rate).astype(int)
    is_planted = np.arange(2000) < planted
    toys.write_competition(
        here / "data", [(f"سؤال {i}", f"آخر {i}", y) for i, y in enumerate(true ^ is_planted)], ROWS[:2]
    )
    api.prepare(folds=2, metric="f1")
    seen = np.log(rate / (1 - rate)) + skill * (2 * true - 1) + random.normal(size=2000)
    for name in ("ada", "bo"):
        toys.add_member(name, sigmoid(seen + random.normal(0, 0.3, 2000)), [0.2, 0.7])
    frame = api.errors("ada").to_frame()
    suspects = is_planted[frame.id[frame.suspect == "rejected"]]
    assert len(frame) > 25
    assert suspects.sum() >= 0.9 * planted
    assert (~suspects).sum() <= 8


def test_the_table_has_the_group_column(here):
    rows = [(*row, f"topic {number // 4}") for number, row in enumerate(ROWS)]
    toys.write_competition(here / "data", ROWS, toys.easy_rows(2))
    toys.write_csv(here / "data/train.csv", ("question1", "question2", "label", "topic"), rows)
    api.prepare(folds=2, group_column="topic")
    add_members(ada={9: 0.0})
    result = api.errors()
    assert result.to_frame().topic.tolist() == [result.rows[0]["topic"]] == ["topic 2"]


def test_a_member_without_mistakes_gives_an_empty_frame(judged):
    add_members(right={})
    frame = api.errors("right", out="errors.csv").to_frame()
    assert (len(frame), list(frame.columns[:4])) == (0, ["id", "question1", "question2", "label"])


def test_probabilities_stand_beside_their_pairs(judged):
    held_out, test = api.probabilities("b"), api.probabilities("ada", part="test")
    assert list(zip(held_out.question1, held_out.question2, held_out.label, strict=True)) == ROWS
    assert held_out.probability.tolist() == toys.column("blends/b/oof.csv").tolist()
    assert held_out.id[held_out.contradicted].tolist() == [2]
    assert test[["id", "probability", "prediction"]].values.tolist() == [["t0", 0.2, 0], ["t1", 0.7, 1]]
    with pytest.raises(api.InputError, match="oof"):
        api.probabilities("b", part="train")


def test_pairs_that_no_run_held_out_have_no_probability_and_are_no_mistakes(toy, refused):
    assert "kit.train" in refused("errors")
    api.train("lexical", fold=1)
    frame = api.probabilities("lexical")
    assert (frame.probability.notna() == (frame.fold == 1)).all()
    assert api.errors().to_frame().empty
    api.train("lexical", name="whole", full=True)
    assert "--full" in refused("errors", "whole")


def test_pairs_go_by_the_training_files_own_ids(here):
    toys.write_competition(here / "data", ROWS, toys.easy_rows(2))
    named = [(f"p{place}", *row) for place, row in enumerate(ROWS)]
    toys.write_csv("data/train.csv", ["id", "question1", "question2", "label"], named)
    api.prepare(folds=2, split="stratified")
    api.train("lexical")
    frame = api.errors().to_frame()
    assert len(frame)
    assert set(frame[["id", "question1", "question2", "label"]].itertuples(index=False, name=None)) <= set(named)
    assert api.probabilities("lexical").id.tolist() == [row[0] for row in named]


def test_corrections_in_the_file_are_never_overwritten(judged, cli, refused):
    path = Path("errors.csv")
    api.errors(out=path)
    api.errors("ada", out=path)
    written = path.read_bytes()
    path.write_bytes(written.replace(b",1,", b",0,", 1))
    assert "--force" in refused("errors", "ada", "--out", path)
    assert cli("errors", "ada", "--out", path, "--force").status == 0
    assert path.read_bytes() == written


def test_a_notebook_shows_whole_texts_with_their_differences(here):
    long = " ".join(["word"] * 30)
    toys.write_competition(here / "data", [(f"{long} <b>", f"{long} end", 1), *ROWS[1:]], toys.easy_rows(2))
    api.prepare(folds=2, split="stratified")
    add_members(ada={0: 0.0})
    shown = api.errors()
    assert f">{long} <mark>&lt;b&gt;</mark></td>" in shown._repr_html_()
    assert long not in str(shown)
