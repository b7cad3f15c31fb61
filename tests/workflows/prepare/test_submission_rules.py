"""A submission speaks in the competition's own header, ids, labels and metric."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import toys

from kit import api

ROWS = toys.easy_rows(12)


def competition(labels=(0, 1), sample=None, ids=("a", "b"), separator=","):
    """Two test pairs, of the kit's labels 0 and 1. `sample` holds the sample submission's rows, header first."""
    Path("data").mkdir(exist_ok=True)
    toys.write_csv("data/train.csv", ["q1", "q2", "label"], [(*row[:2], labels[row[2]]) for row in ROWS])
    tested = [row[:2] for row in toys.easy_rows(2, seed=1)]
    if ids:
        toys.write_csv("data/test.csv", ["q1", "q2", "id"], [(*pair, i) for pair, i in zip(tested, ids, strict=True)])
    else:
        toys.write_csv("data/test.csv", ["q1", "q2"], tested)
    if sample:
        toys.write_csv("data/sample_submission.csv", sample[0], sample[1:], delimiter=separator)


def submission():
    data = toys.prepared()
    return data.layout.content(data.test_ids, np.array([0.25, 0.75]), np.array([0, 1])).decode()


def as_released():
    """Leave only the manifest's keys that the first release wrote."""
    kept = ("format", "rows", "split", "metric", "header", "id_position", "sample", "sources", "read_options", "hashes")
    manifest = toys.read_json("prepared/manifest.json")
    Path("prepared/manifest.json").write_text(json.dumps({key: manifest[key] for key in kept}))


@pytest.mark.parametrize(
    ("labels", "positive", "shown", "written"),
    [
        ((1, 0), "0", None, (1, 0)),
        ((1, 0), "0", (0, 0), (1, 0)),
        ((1, 2), "2", (0, 0), (1, 2)),
        ((1, 2), "2", (0.3, 0.6), (1, 2)),
        ((-1, 1), "1", (1, 1), (-1, 1)),
        (("0.0", "1.0"), None, None, (0, 1)),
        (("no", "yes"), None, None, ("no", "yes")),
        (("no", "yes"), None, ("NO", "YES"), ("NO", "YES")),
        (("no", "yes"), None, (0, 0), (0, 1)),
        (("yes", "no"), "no", (0, 1), (1, 0)),
        ((0, 1), None, ("True", "False"), ("False", "True")),
        (("neutral", "entails"), "entails", ("neutral", "neutral"), ("neutral", "entails")),
        ((0, 1), None, ("?", ""), (0, 1)),
        ((0, 1), None, ("FALSE", "FALSE"), ("FALSE", "TRUE")),
        (("-1", "+1"), None, (-1, -1), ("-1", "+1")),
        (("-1", "+1"), None, (-1, 1), (-1, 1)),
        (("irrelevant", "relevant"), None, (0, 0), (0, 1)),
    ],
)
def test_answers_are_spelt_as_the_competition_spells_them(here, labels, positive, shown, written):
    competition(labels, shown and [("id", "y"), *zip("ab", shown, strict=True)])
    api.prepare(folds=2, metric="accuracy", read=api.ReadOptions(positive_label=positive))
    assert submission().splitlines()[1:] == [f"a,{written[0]}", f"b,{written[1]}"]


@pytest.mark.parametrize(("shown", "written"), [((1, 2), "12"), ((1,), "12"), (("p", "q"), "pq"), ((0,), "01")])
def test_test_pairs_without_ids_take_the_samples(here, shown, written):
    competition(sample=[("Id", "y"), *((i, 0) for i in shown)], ids=None)
    api.prepare(folds=2)
    assert submission() == f"Id,y\n{written[0]},0\n{written[1]},1\n"
    Path("data/sample_submission.csv").unlink()
    api.prepare()
    assert submission() == f"Id,y\n{written[0]},0\n{written[1]},1\n"


def test_a_sample_that_comes_later_renames_the_ids_and_keeps_the_runs(here):
    competition(ids=None)
    api.prepare(folds=2)
    toys.add_member("sara", [row[2] for row in ROWS], [0, 1])
    as_released()
    competition(sample=[("Id", "y"), (1, 0), (2, 0)], ids=None)
    api.prepare()
    assert api.blend(method="mean").path.read_text() == "Id,y\n1,0\n2,1\n"


def test_training_again_corrects_what_a_released_workspace_missed_in_its_sample(here):
    competition(sample=[("id", "y"), ("a", 0)], separator="\t")
    api.prepare(folds=2)
    as_released()
    api.train("lexical", data="data", fold=0)
    assert submission() == "id\ty\na\t0\nb\t1\n"


def test_ids_that_the_sample_lacks_are_named(here, cli):
    competition(sample=[("id", "y"), ("007", 0)], ids=("a", "7"))
    assert "lack ('007', where they have '7', 'a')" in cli("prepare", "--folds", 2).err
    Path("mine.csv").write_text(submission())
    assert "Warning: the sample submission has ids" in cli("leaderboard", "check", "mine.csv").out


@pytest.mark.parametrize("separator", ",\t;")
def test_header_order_and_separator_survive_every_later_command(here, separator):
    competition(sample=[("Is Same", "id"), (0, "a"), (0, "b")], separator=separator)
    api.prepare(folds=2, sample_submission=shutil.move("data/sample_submission.csv", "theirs.csv"))
    wanted = "Is Same,id\n0,a\n1,b\n".replace(",", separator)
    assert submission() == wanted
    api.prepare(metric="f1")
    api.prepare(force=True, folds=2)
    toys.write_csv("data/sample_submission.csv", ["id", "other"], [("a", 0)])
    api.train("lexical", data="data", fold=0)
    assert submission() == wanted


def test_fractions_in_the_sample_make_log_loss_the_default(here):
    competition(sample=[("id", "y"), ("a", 0.5), ("b", 0.5)])
    assert sum("log loss" in note for note in api.prepare(folds=2).notes) == 1
    assert (toys.prepared().metric.name, submission()) == ("logloss", "id,y\na,0.250000\nb,0.750000\n")
    api.prepare(metric="auc")
    assert "log loss" not in str(api.prepare())
    assert toys.prepared().metric.name == "auc"


def test_a_released_workspace_keeps_its_metric_though_the_sample_holds_fractions(here):
    competition(sample=[("id", "y"), ("a", 0.5), ("b", 0.5)])
    api.prepare(folds=2, metric="accuracy")
    as_released()
    assert "--metric logloss changes that" in str(api.prepare())
    api.prepare(force=True, folds=2)
    assert (toys.prepared().metric.name, submission()) == ("accuracy", "id,y\na,0\nb,1\n")


def test_the_metric_changes_without_the_files_and_keeps_the_runs(trained, refused):
    runs = toys.snapshot("folds")
    api.prepare(metric="logloss")
    assert toys.prepared().metric.name == "logloss"
    assert toys.snapshot("folds") == runs
    assert "macro_f1" in refused("prepare", "--metric", "rmse")
    assert "--positive-label is about reading" in refused("prepare", "--positive-label", 0)


@pytest.mark.parametrize("titles", [("duplicate", "not_duplicate"), ("1", "0"), ("prob_1", "prob_0")])
def test_every_class_column_of_the_sample_is_filled(here, refused, titles):
    competition(sample=[("id", *titles), ("a", 0.5, 0.5)])
    api.prepare(folds=2)
    assert submission() == f"id,{','.join(titles)}\na,0.250000,0.750000\nb,0.750000,0.250000\n"
    toys.write_csv("half.csv", ["id", titles[0]], [("a", 0.2), ("b", 0.7)])
    assert f"no column {titles[1]!r}" in refused("leaderboard", "check", "half.csv")
    api.prepare(metric="accuracy")
    assert submission().splitlines()[1:] == ["a,0,1", "b,1,0"]


@pytest.mark.parametrize(
    ("sample", "named"),
    [
        ([("id", "label", "confidence"), ("a", 0, 0.5)], "'confidence'"),
        ([("id", "y"), ("a", "cat"), ("b", "dog")], "which stands for which"),
    ],
)
def test_a_sample_that_cannot_be_followed_is_refused(here, refused, sample, named):
    competition(sample=sample)
    assert named in refused("prepare", "--folds", 2)


def test_a_positive_label_is_guessed_only_where_it_cannot_matter(here, refused):
    competition(("far", "near"))
    said = str(api.prepare(folds=2))
    assert "'near' counts as 1" in said
    assert "The metric is only assumed: accuracy" in said
    assert submission().splitlines()[1:] == ["a,far", "b,near"]
    assert "--positive-label" in refused("prepare", "--metric", "auc")
    assert "assumed" not in str(api.prepare(metric="auc", read=api.ReadOptions(positive_label="near")))
    assert submission().splitlines()[1:] == ["a,0.250000", "b,0.750000"]


def test_the_same_file_needs_its_reading_flags_once(here):
    competition((1, 0))
    api.prepare(folds=2, read=api.ReadOptions(positive_label="0"))
    api.prepare(metric="auc")
    assert submission() == "id,Prediction\na,0.750000\nb,0.250000\n"
