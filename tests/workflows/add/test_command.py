"""A teammate's predictions are joined to the right pairs, and read on the right scale."""

import json
import textwrap
from pathlib import Path

import accidents
import numpy as np
import pandas
import pytest
import toys

from kit import api

ROWS = toys.easy_rows(24)
LABELS = np.array([row[2] for row in ROWS])
GOOD = 0.1 + 0.8 * LABELS
SHIFTED_IDS = [(row + 1) % 24 for row in range(24)]
FILES = ("add", "--name", "sara", "--oof", "oof.csv", "--test", "test.csv")
ADD = (*FILES, "--assignment", "folds/assignment.csv")


def prepare(own_ids=None, **options):
    toys.write_competition(Path("data"), ROWS, ROWS[:2])
    if own_ids:
        rows = [(own, *row) for own, row in zip(own_ids, ROWS, strict=True)]
        toys.write_csv("data/train.csv", ["id", "q1", "q2", "label"], rows)
    api.prepare(folds=2, **options)


def write(ids=range(24), **columns):
    """Each column as its out-of-fold values and its test values."""
    columns = columns or {"probability": (GOOD, GOOD[:2])}
    for part, (file, own) in enumerate([("oof.csv", ids), ("test.csv", ["t0", "t1"])]):
        given = {name: values[part] for name, values in columns.items() if values[part] is not None}
        pandas.DataFrame({"id": list(own), **given})[::-1].to_csv(file, index=False)


def add(**options):
    return api.add("sara", oof="oof.csv", test="test.csv", assignment="folds/assignment.csv", **options)


def accuracy(result):
    return np.mean([row["accuracy"] for row in result.rows])


def test_predictions_without_folds_are_refused_with_a_loop_that_makes_them(here, refused):
    prepare(SHIFTED_IDS)
    write()
    message = refused(*FILES)
    assert "--assignment" in message
    assert not Path("folds/sara").exists()
    loop = textwrap.dedent("\n".join(line for line in message.splitlines() if line.startswith("  ")))
    exec(loop, {"pandas": pandas, "fit": len, "predict": lambda _, pairs: 0.1 + 0.8 * pairs.label})
    assert accuracy(api.add("sara", oof="oof.csv", test="test.csv")) == 1


@pytest.mark.parametrize("own_ids", [range(1, 25), [f"p{row}" for row in range(24)], range(24)])
def test_rows_are_joined_by_whichever_ids_fit(here, own_ids):
    prepare(own_ids)
    for ids in (own_ids, range(24)):
        write(ids)
        assert accuracy(add(force=True)) == 1


def test_where_both_joins_fit_the_flag_or_the_folds_choose(here, refused):
    prepare(SHIFTED_IDS)
    write(SHIFTED_IDS)
    assert "--join" in refused(*ADD)
    assert "position" in refused(*ADD, "--join", "row")
    assert [accuracy(add(join=join, force=True)) for join in ("id", "position")] == [1, 0]
    write(SHIFTED_IDS, probability=(GOOD, GOOD[:2]), fold=(toys.prepared().folds, None))
    assert accuracy(add(force=True)) == 1


def test_a_join_that_does_not_fit_is_refused(here, refused):
    prepare()
    write()
    assert "--join" in refused(*ADD, "--join", "id")
    write(range(1, 25))
    assert "missing: '0'" in refused(*ADD)


def test_a_released_workspace_asks_its_training_file_for_the_ids(here, refused):
    prepare(SHIFTED_IDS)
    manifest = toys.read_json("prepared/manifest.json")
    del manifest["has_train_ids"]
    Path("prepared/manifest.json").write_text(json.dumps(manifest))
    Path("prepared/train_ids.csv").unlink()
    write(SHIFTED_IDS)
    assert "--join" in refused(*ADD)
    assert accuracy(add(join="id")) == 1


@pytest.mark.parametrize("spelt", [(0, 1), ("LABEL_0", "LABEL_1"), ("not_duplicate", "duplicate")])
def test_a_confidence_in_the_label_beside_it_becomes_a_probability(here, refused, spelt):
    prepare()
    chosen = [spelt[label] for label in LABELS]
    write(label=(chosen, chosen[:2]), score=([0.9] * 24, [0.9, 0.9]))
    assert accuracy(add()) == 1
    assert toys.column("folds/sara/seed0/fold0/test.csv").tolist() == [0.1, 0.9]
    write(label=(chosen, chosen[:2]), score=([0.9] * 24, [0.1, 0.9]))
    assert "disagree" in refused(*ADD, "--force")


def test_true_labels_beside_probabilities_change_nothing(here):
    prepare()
    write(label=(LABELS, None), score=(np.where(np.arange(24) < 6, 1 - GOOD, GOOD), GOOD[:2]))
    assert accuracy(add()) == pytest.approx(0.75)


def test_probabilities_of_the_other_label_are_named_or_turned_over(here):
    prepare()
    write(probability=(1 - GOOD, GOOD[:2]))
    assert "AUC" in str(add())
    prepare(force=True, read=api.ReadOptions(positive_label="0"))
    write()
    assert accuracy(add(force=True)) == 1
    assert api.blend(method="mean").path.read_text().endswith("t0,0\nt1,1\n")
    write(probability=(np.arange(24) / 24, [0.1, 0.9]))
    assert "turned" not in str(add(force=True))


def test_differing_scales_are_said_and_never_submitted(here, refused):
    prepare()
    write(probability=(GOOD, GOOD[:2] / 2))
    assert "scales" in str(add())
    assert "scales" in refused("blend")
    write(probability=(GOOD, GOOD[:2] * 100))
    assert "test.csv line" in refused(*ADD, "--force")


def test_a_fold_of_one_value_is_refused(here, refused):
    prepare()
    write(probability=(np.where(toys.prepared().folds == 1, 0, GOOD), GOOD[:2]))
    assert "fold 1" in refused(*ADD)
    assert not Path("folds/sara").exists()


def test_predictions_that_are_too_good_beside_the_kits_own_are_named(here):
    coin_flips = [(*row[:2], label) for row, label in zip(ROWS, [0, 0, 1, 1] * 6, strict=True)]
    api.prepare(toys.write_competition(Path("data"), coin_flips, ROWS[:2]), folds=2)
    api.train("lexical")
    write(probability=([0.1, 0.1, 0.9, 0.9] * 6, GOOD[:2]))
    assert "Warning" in str(add())
    write()
    assert "Warning" not in str(add(force=True))
    Path("folds/lexical/seed0/fold0/run.json").write_text("{")
    assert add(force=True).rows


def test_frames_are_taken_and_the_workspaces_metric_is_shown(here):
    prepare(metric="logloss")
    write()
    oof = pandas.read_csv("oof.csv").merge(pandas.read_csv("folds/assignment.csv"))
    result = api.add("sara", oof=oof, test=pandas.read_csv("test.csv"))
    assert [row["logloss"] for row in result.rows] == pytest.approx([-np.log(0.9)] * 2)
    assert result.notes[-1] == "Next: python -m kit.blend"


def test_after_a_stop_at_any_write_old_and_new_runs_are_never_mixed(here):
    prepare()
    write()
    add()
    write(probability=(LABELS, LABELS[:2]))

    def replace(folder):
        add(force=True, workspace=folder)

    def answers(folder):
        return [toys.column(path)[1] for path in folder.glob("folds/sara/seed0/fold*/test.csv")]

    for folder in accidents.after_each_accident(here, replace):
        assert len(set(answers(folder))) <= 1
        replace(folder)
        assert answers(folder) == [1, 1]


def test_add_checks_ids_and_folds(trained, refused):
    data = toys.prepared()
    test = toys.write_csv("t.csv", ["id", "probability"], [(pair, 0.3) for pair in data.test_ids])

    def oof(folds):
        return toys.write_csv(
            "o.csv", ["id", "probability", "fold"], zip(range(len(folds)), data.train.labels, folds, strict=False)
        )

    add = ("add", "--name", "sara", "--test", test, "--oof")
    assert "--assignment" in refused(*add, oof(np.roll(data.folds, 1)))
    assert "missing" in refused(*add, oof(data.folds[:-1]))
    assert [row["accuracy"] for row in api.add("sara", oof=oof(data.folds + 1), test=test).rows] == [1, 1, 1]
    assert toys.read_json("folds/sara/seed0/fold0/run.json")["external"]
    assert "--force" in refused(*add, "o.csv")
    assert "no model" in refused("predict", "--run", "sara", "prepared/test.csv", "--out", "p.csv")
