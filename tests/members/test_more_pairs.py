"""`train --extra` and `train --pseudo`."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toys
from hypothesis import given
from hypothesis import strategies as st

from kit import api
from kit.core.files import spreadsheet_bytes
from kit.data.augmentation.augment import augment
from kit.data.augmentation.more_pairs import TrainingSide
from kit.data.pairs import labelled_pairs, rows_of
from kit.models import Model

HEADER = ["question1", "question2", "label"]
NEW = [("نجم قمر", "قمر نجم", 1), ("نجم", "خبز", 0)]


@pytest.fixture
def spy():
    """A model that notes the rows of each fit in `seen`."""

    class Spy(Model):
        seen = []

        def fit(self, pairs, context):
            assert set(pairs.questions()) <= set(context.questions)
            self.seen.append(rows_of(pairs))

        def predict(self, pairs):
            return np.full(len(pairs), 0.5)

    return Spy


def frame(rows):
    return pd.DataFrame(rows, columns=HEADER)


def fold_rows(fold):
    data = toys.prepared()
    return rows_of(data.train.take(data.rows_in(fold)))


def counts(row):
    return row["extra"], row["corrected"], row["withheld"]


def predictions(workspace, name, fold):
    return [(workspace / f"folds/{name}/seed0/fold{fold}/{file}").read_bytes() for file in ("oof.csv", "test.csv")]


def test_extra_pairs_are_added_corrected_or_withheld(toy, spy):
    (a, b, label), (c, d, _) = fold_rows(1)[0], fold_rows(0)[0]
    file = toys.write_csv("more.csv", HEADER, [*NEW, (b, a, 1 - label)])
    before = toys.snapshot(toy / "prepared")
    result = api.train(spy, fold=[0, 1], extra=[file, frame([(f"{d}؟", f"  {c}", 1), NEW[0]])])
    assert [counts(row) for row in result.rows] == [(2, 1, 1), (3, 0, 1)]
    assert sorted(spy.seen[0]) == sorted([(a, b, 1 - label), *fold_rows(1)[1:], *fold_rows(2), *NEW])
    assert not any({a, b} == set(row[:2]) for row in spy.seen[1])
    assert toys.snapshot(toy / "prepared") == before
    assert result.rows[1]["accuracy"] == np.mean([row[2] for row in fold_rows(1)]), "it is scored on the old labels"


_ROWS = st.lists(st.tuples(st.sampled_from("abcdefg"), st.sampled_from("abcdefg"), st.integers(0, 1)), max_size=8)


@given(
    own=_ROWS, held_out=_ROWS, extra=_ROWS, guessed=_ROWS, names=st.sampled_from(["transitive", "tha3aroon", "none"])
)
def test_added_pairs_never_bring_in_a_held_out_pair_even_by_implication(own, held_out, extra, guessed, names):
    def held_out_among(pairs):
        hidden = {frozenset(row[:2]) for row in held_out}
        return {(frozenset(row[:2]), row[2]) for row in rows_of(pairs) if frozenset(row[:2]) in hidden}

    own = labelled_pairs([*own, ("a", "z", 0)])
    side = TrainingSide(own, labelled_pairs(held_out).without_labels())
    side.add_extra(labelled_pairs(extra))
    side.add_pseudo(labelled_pairs(guessed))
    assert held_out_among(side.augmented(names, 0)) <= held_out_among(augment(own, names, 0))


def test_a_correction_stands_against_the_labels_that_imply_the_old_one():
    own = labelled_pairs([("a", "b", 1), ("b", "c", 1), ("a", "c", 1), ("a", "z", 0)])
    side = TrainingSide(own, labelled_pairs([]))
    side.add_extra(labelled_pairs([("c", "a", 0), ("z", "y", 1)]))
    rows = rows_of(side.augmented("transitive", 0))
    assert {row[2] for row in rows if set(row[:2]) == {"a", "c"}} == {0}
    assert ("a", "y", 0) in rows, "extra pairs are augmented too"


def test_flipping_a_folds_labels_moves_nothing_that_predicts_it(trained, tmp_path):
    flipped = toys.with_flipped_fold(trained, tmp_path / "flipped", 1)
    api.train("lexical", workspace=flipped)
    for workspace in (trained, flipped):
        swapped = [(second, first, label) for first, second, label in rows_of(toys.prepared(workspace).train)]
        api.train("lexical", name="more", fold=[0, 1], extra=frame(swapped + NEW), workspace=workspace)
        taught = api.train("lexical", name="taught", fold=[0, 1], pseudo="lexical", workspace=workspace)
        assert taught.rows[1]["pseudo"] > 10
    for name in ("more", "taught"):
        assert predictions(trained, name, 1) == predictions(flipped, name, 1) != predictions(trained, "lexical", 1)
        assert predictions(trained, name, 0) != predictions(flipped, name, 0)


def test_each_fold_learns_what_its_own_teachers_are_sure_of(toy, spy):
    class Moody(Model):
        """It is sure of other pairs in each fold and seed."""

        def fit(self, pairs, context):
            self.seed = [context.seed, len("".join(pairs.first))]

        def predict(self, pairs):
            return np.random.default_rng(self.seed).beta(0.05, 0.01, len(pairs))

    api.train(Moody, name="twice", seed=[0, 1])
    api.train(Moody, name="once", seed=2)
    test = toys.prepared().test
    api.train(spy, fold=[0, 2], pseudo=["twice", "once"])
    api.train(spy, name="whole", full=True, pseudo="once")

    def said(*runs):
        return np.mean([toys.column(f"folds/{run}/test.csv") for run in runs], 0)

    opinions = [
        (said(f"twice/seed0/fold{fold}", f"twice/seed1/fold{fold}") + said(f"once/seed2/fold{fold}")) / 2
        for fold in (0, 2)
    ] + [said(*(f"once/seed2/fold{fold}" for fold in range(3)))]
    labelled = set(rows_of(toys.prepared().train))
    known = [set(row[:2]) for row in labelled]
    for rows, opinion in zip(spy.seen, opinions, strict=True):
        sure = {(test.first[at], test.second[at], round(p)) for at, p in enumerate(opinion) if not 0.1 < p < 0.9}
        assert set(rows) - labelled == {row for row in sure if set(row[:2]) not in known}
        assert 0 < len(sure) < len(test)


def test_extra_pairs_and_teachers_are_part_of_the_recipe_and_a_record_repeats_them(trained, refused, cli, tmp_path):
    file = toys.write_csv("more.csv", HEADER, NEW)
    command = ("train", "--model", "lexical", "--name", "both", "--fold", 0)
    assert cli(*command, "--extra", file, "--pseudo", "plain:0").status == 0
    again = api.train("lexical", name="both", fold=0, extra=frame(NEW), pseudo="plain:0")
    assert again.rows[0]["status"] == "already done"
    toys.write_csv(file, HEADER, NEW[:1])
    assert "extra pairs: 2 with" in refused(*command, "--extra", file, "--pseudo", "plain:0")
    assert "teachers: plain:0" in refused(*command)
    file.unlink()
    elsewhere = api.train(
        config="folds/both/seed0/fold0/run.json", name="both", from_=trained, workspace=tmp_path / "new"
    )
    assert [(row["status"], row["extra"]) for row in elsewhere.rows] == [("already done", 2), *[("trained", 2)] * 2]
    api.train("lexical", name="plain", fold=0, force=True)
    assert "teachers: plain:0" in refused("train", "--config", "folds/both/seed0/fold0/run.json", *command[3:])


def test_a_teacher_that_would_leak_or_lacks_a_fold_is_refused(trained, refused, cli):
    data = toys.prepared()
    toys.add_member("outside", np.where(data.train.labels, 0.6, 0.4), np.full(len(data.test), 0.95))
    api.blend("lexical", method="mean", name="mixed")
    shutil.rmtree("folds/plain/seed1/fold2")
    student = ("train", "--model", "lexical", "--name", "student", "--pseudo")
    reasons = {"outside": "added from files", "mixed": "Name its members", "student": "own teacher", "plan": "'plain'"}
    for teacher, reason in reasons.items():
        assert reason in refused(*student, teacher)
    message = refused(*student, "plain")
    assert "plain:1 lacks fold 2" in message
    assert cli("train", *shlex.split(re.search("`python -m kit.train (.*?)`", message)[1])).status == 0
    assert cli(*student, "plain", "--fold", 2).status == 0


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        (frame([*NEW, ("a", "b", 2)]), "expected 0 or 1"),
        (frame([*NEW, ("a", "b", None)]), "label"),
        (frame(NEW).drop(columns="label"), "label"),
        ("none.csv", "none.csv"),
        (3, "DataFrame"),
    ],
)
def test_bad_extra_pairs_are_refused_before_any_training(toy, spy, extra, named):
    with pytest.raises(api.InputError, match=named):
        api.train(spy, extra=extra)
    assert not spy.seen


def test_corrections_that_leave_one_label_are_refused(toy, spy):
    with pytest.raises(api.InputError, match="one label"):
        api.train(spy, extra=frame(rows_of(toys.prepared().train)).assign(label=1))


@pytest.mark.parametrize(("no", "yes"), [("1", "0"), ("apart", "alike")])
def test_extra_pairs_speak_as_the_training_file_or_an_errors_file_does(here, spy, no, yes):
    rows = [(f"=1+{row}", f"-b {row}", (no, yes)[row % 2]) for row in range(12)]
    train = toys.write_csv("t.csv", ["this", "that", "verdict"], rows, delimiter=";")
    read = api.ReadOptions(first_column="this", second_column="that", label_column="verdict", positive_label=yes)
    api.prepare(train=train, test=train, folds=2, read=read)
    alike = toys.write_csv("alike.csv", ["this", "that", "verdict"], [("new", "pair", yes), ("other", "pair", no)])
    first, second, label = fold_rows(1)[0]
    edited = [(7, first, second, (yes, no)[label], 0.2, no, 1, "")]
    Path("errors.csv").write_bytes(
        spreadsheet_bytes(["id", *HEADER, "probability", "prediction", "fold", "suspect"], edited)
    )
    result = api.train(spy, fold=0, extra=[alike, "errors.csv"], settings={"preprocess": "none"})
    assert counts(result.rows[0]) == (2, 1, 0)
    assert {("new", "pair", 1), ("other", "pair", 0), (first, second, 1 - label)} <= set(spy.seen[0])
    with pytest.raises(api.InputError, match='label is "2"'):
        api.train(spy, name="typo", extra=frame([("x", "y", 2)]))


def test_grouped_folds_withhold_extra_pairs_that_share_a_question_with_the_held_out_fold(here, toy_data, spy):
    api.prepare(toy_data, folds=2, split="grouped")
    rows = api.train(spy, extra=frame([(fold_rows(0)[0][0], "نجم", 0)])).rows
    assert [(row["extra"], row["withheld"]) for row in rows] == [(0, 1), (1, 0)]
