"""The task that `prepare` decides and stores, on the layouts of real competitions."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import toy_tasks
import toys

from kit import api
from kit.core.task import Binary, Classes, Graded, Task
from kit.data.folds.assignment import split_groups
from kit.workspace.new_pairs import read_extra_pairs, read_pairs_to_predict

CLASSES, GRADES = toy_tasks.class_rows(90), toy_tasks.graded_rows(100)
WINNERS = ("winner_model_a", "winner_model_b", "winner_tie")


def write(header, rows, hidden, sample):
    """The test file has the first 25 rows reversed, without the `hidden` columns."""
    Path("data").mkdir()
    toys.write_csv("data/train.csv", ["id", *header], [(f"p{row}", *cells) for row, cells in enumerate(rows)])
    kept = [at for at, title in enumerate(header) if title not in hidden]
    tested = [(f"t{row}", *(str(cells[at])[::-1] for at in kept)) for row, cells in enumerate(rows[:25])]
    toys.write_csv("data/test.csv", ["id", *(header[at] for at in kept)], tested)
    toys.write_csv("data/sample_submission.csv", ["id", *sample], [(f"t{row}", *sample.values()) for row in range(25)])


LAYOUTS = {
    "watson": (
        ["premise", "hypothesis", "lang_abv", "language", "label"],
        [
            (a, b, "ar", "Arabic", label if row % 3 else 2)
            for row, (a, b, label) in enumerate(toy_tasks.ordered_rows(90))
        ],
        ["label"],
        {"prediction": 1},
    ),
    "lmsys": (
        ["model_a", "model_b", "prompt", "response_a", "response_b", *WINNERS],
        [("x", "y", f"ask {row}", a, b, *np.eye(3, dtype=int)[row % 3]) for row, (a, b, _) in enumerate(CLASSES)],
        ["model_a", "model_b", *WINNERS],
        dict.fromkeys(WINNERS[::-1], 1 / 3),
    ),
    "patent": (
        ["anchor", "target", "context", "score"],
        [
            (f"{toys.FOOD[0]} {row // 5}x", b, f"A{row % 2 * 11}A", grade / 5)
            for row, (_, b, grade) in enumerate(GRADES)
        ],
        ["score"],
        {"score": 0},
    ),
}


@pytest.mark.parametrize(
    ("layout", "target", "context", "metric"),
    [
        ("watson", Classes(("0", "1", "2")), (), "accuracy"),
        ("lmsys", Classes(WINNERS), ("prompt",), "logloss"),
        ("patent", Graded(0, 1), ("context",), "pearson"),
    ],
)
def test_real_layouts_need_no_flag_in_any_command(here, layout, target, context, metric):
    write(*LAYOUTS[layout])
    api.prepare(folds=3)
    data = toys.prepared()
    assert (data.task.target, data.task.ordered, data.task.context, data.metric.name) == (target, True, context, metric)
    assert toys.read_json("prepared/manifest.json")["format"] == 2
    for read in (read_extra_pairs, lambda *arguments: read_pairs_to_predict(*arguments)[1]):
        pairs = read(Path("data/train.csv"), api.ReadOptions(), data)
        assert (pairs.second, pairs.labels.tolist()) == (data.train.second, data.train.labels.tolist())
        assert all(pairs.columns[title].tolist() == data.train.columns[title].tolist() for title in context)
    spelt = zip(data.train.first, data.train.second, data.spell_labels(data.train.labels), strict=True)
    plain = toys.write_csv("plain.csv", ["question1", "question2", "label"], spelt)
    assert read_extra_pairs(plain, api.ReadOptions(), data).labels.tolist() == data.train.labels.tolist()
    perfect = target.as_predictions(data.train.labels[:25])
    Path("mine.csv").write_bytes(data.layout.content(data.test_ids, perfect, data.train.labels[:25]))
    assert list(toys.read_csv("mine.csv")[0]) == list(toys.read_csv("data/sample_submission.csv")[0])
    assert data.layout.read(Path("mine.csv"), data.test_ids) == pytest.approx(perfect, abs=1e-5)
    stored = toys.snapshot("prepared")
    api.prepare()
    Path("data/train.csv").write_bytes(Path("data/train.csv").read_bytes() + b"\n")
    assert toys.prepared().hashes == data.hashes
    shutil.rmtree("data")
    api.prepare()
    assert toys.snapshot("prepared") == stored


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_same_files_give_the_same_task_again_and_when_a_text_is_the_group(here, layout):
    write(*LAYOUTS[layout])
    api.prepare(folds=3)
    first = toys.prepared()
    for again in ({}, {"force": True}):
        api.prepare("data", folds=3, **again)
        assert (toys.prepared().task, toys.prepared().hashes) == (first.task, first.hashes)
    if layout == "patent":
        api.prepare("data", folds=3, group_column="anchor", workspace="named")
        assert toys.read_json("named/prepared/manifest.json")["hashes"] == first.hashes


def test_one_column_a_class_is_named_by_a_flag_without_a_sample(here, cli, refused):
    write(*LAYOUTS["lmsys"])
    Path("data/sample_submission.csv").unlink()
    assert "--label-column" in refused("prepare")
    assert cli("prepare", "--label-column", *WINNERS, "--metric", "logloss").status == 0
    assert toys.prepared().layout.header == ("id", *WINNERS)
    assert toys.prepared().train.labels.tolist() == [0, 1, 2] * 30


def test_the_texts_are_found_beside_a_column_of_codes(here):
    write(
        ["query", "locale", "title", "kind"],
        [(a, "us", b, label) for a, b, label in CLASSES],
        ["kind"],
        {"kind": "same"},
    )
    api.prepare(folds=3)
    assert (toys.prepared().train.first[0], toys.prepared().train.second[0]) == CLASSES[0][:2]


def test_a_sample_with_a_column_that_the_test_file_lacks_is_refused(here, refused):
    write(["text1", "text2", "label"], CLASSES, ["label"], {"text1": "a b", "remark": "c d", "label": "same"})
    assert "'remark'" in refused("prepare")


def test_a_full_sample_with_other_ids_than_the_test_files_is_refused(here, refused):
    write(*LAYOUTS["watson"])
    toys.write_csv("data/sample_submission.csv", ["id", "prediction"], [(f"t{row:03}", 1) for row in range(25)])
    assert "'t000'" in refused("prepare")


@pytest.mark.parametrize("names", [("-1", "0", "1"), ("A<B", "A=B", "A>B")])
def test_classes_that_differ_only_by_a_sign_stay_apart(here, names):
    rows = [(a, b, names[toy_tasks.CLASSES.index(label)]) for a, b, label in CLASSES]
    write(["text1", "text2", "label"], rows, ["label"], dict.fromkeys(names[::-1], 1 / 3))
    api.prepare(folds=2)
    api.train("lexical")
    blend = api.blend(method="mean")
    assert "Valid" in str(api.leaderboard("check", blend.path))
    assert (api.probabilities(blend.name).prediction.astype(str) == [row[2] for row in rows]).mean() > 0.7


def test_a_class_too_rare_for_the_folds_is_named(here, refused):
    toys.write_competition(here / "data", [*CLASSES, *[(*row[:2], "odd") for row in GRADES[:3]]], GRADES[:3])
    assert "'odd'" in (message := refused("prepare"))
    assert toys.offered(message) == [["--folds", "3"]]
    api.prepare(folds=3)
    assert toys.prepared().task.target.outputs == 4


def test_the_order_is_kept_and_another_one_does_not_mix_with_finished_runs(here, refused):
    toy_tasks.write_task(here / "data", "ordered", train=60)
    api.prepare(folds=2, order="symmetric")
    api.prepare()
    assert toys.prepared().task == Task()
    api.prepare(order="auto")
    assert toys.prepared().task == Task(Binary(), ordered=True)
    assert toys.read_json("prepared/manifest.json")["format"] == 1
    api.train("lexical", fold=0)
    assert "--force" in refused("prepare", "--order", "symmetric")
    api.prepare(order="symmetric", folds=2, force=True)
    assert "other data" in refused("train", "--model", "lexical")


def test_a_feature_column_can_be_added_and_changed_without_losing_runs(here, refused):
    toy_tasks.write_task(here / "theirs", "binary", train=60, columns=True)
    api.prepare("theirs", folds=2)
    api.train("lexical", fold=0)
    runs = toys.snapshot("folds")
    api.prepare(feature_column="hint")
    data = toys.prepared()
    assert (data.task.context, data.task.features) == (("context",), ("hint",))
    assert data.test.columns["hint"].tolist() == toys.column("theirs/test.csv", "hint").tolist()
    rows = toys.read_csv("theirs/test.csv")
    toys.write_csv("theirs/test.csv", list(rows[0]), [(row | {"hint": row["hint"] + "1"}).values() for row in rows])
    assert "further columns" in refused("runs")
    api.prepare("theirs")
    assert toys.prepared().test.columns["hint"].tolist() == [float(row["hint"] + "1") for row in rows]
    assert api.runs().rows
    assert toys.snapshot("folds") == runs
    toys.write_csv("theirs/test.csv", list(rows[0])[:-1], [list(row.values())[:-1] for row in rows])
    assert "'hint'" in refused("prepare", "--data", "theirs")
    assert '"topic 0"' in refused("prepare", "--feature-column", "topic")
    assert "is the label" in refused("prepare", "--feature-column", "label")


def test_a_group_stays_in_one_fold_and_one_resample(here, refused):
    toy_tasks.write_task(here / "data", "graded", train=105, columns=True)
    api.prepare(context_column="none")
    assert "'topic'" in refused("prepare", "--group-column", "topic")
    api.prepare(group_column="topic", force=True)
    data = toys.prepared()
    assert (data.task.context, list(data.train.columns), data.split) == ((), ["topic"], "grouped")
    assert data.groups.tolist() == [row // 7 for row in range(105)]
    assert split_groups(data.folds, data.groups) == 0
    assert "--split auto" in refused("prepare", "--split", "stratified", "--force")


def test_extra_grades_in_another_unit_are_refused(here):
    toy_tasks.write_task(here / "data", "graded", train=50)
    api.prepare()
    extra = toys.write_csv("extra.csv", ["text1", "text2", "label"], [("a", "b", 5.2), ("c", "d", 80)])
    with pytest.raises(api.InputError, match=r"line 3: .*80"):
        read_extra_pairs(extra, api.ReadOptions(), toys.prepared())


def test_a_test_file_in_other_letters_needs_its_flag_once(here, refused):
    tested = [(f"where is station {row}", f"how do I reach station {row}") for row in range(30)]
    toys.write_competition(here / "data", toys.easy_rows(60), tested)
    assert "--any-script" in refused("prepare")
    api.prepare(any_script=True)
    api.prepare()
    assert read_pairs_to_predict(Path("data/test.csv"), api.ReadOptions(), toys.prepared())[1].first[0] == tested[0][0]
