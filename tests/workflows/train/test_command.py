import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import toys

from kit import api
from kit.core.files import write_json
from kit.models.lexical import Lexical


def test_a_run_has_its_files_and_is_not_trained_twice(toy, cli):
    status, out, _ = cli("train", "--model", "cnn", "--fold", 1, "--seed", 4, *toys.flags(toys.SMALL_CNN))
    folder = toy / "folds/cnn/seed4/fold1"
    record = toys.read_json(folder / "run.json")
    assert status == 0
    assert f"{record['metrics']['accuracy']:.4f}" in out
    assert {"format", "recipe", "hashes", "train_seconds", "versions", "device", "precision", "threads"} <= set(record)
    assert toys.column(folder / "oof.csv", "id").tolist() == toys.prepared().rows_in(1).tolist()
    assert toys.column(folder / "history.csv", "epoch").tolist() == [1, 2, 3]
    assert toys.column(folder / "history.csv", "accuracy")[-1] == pytest.approx(record["metrics"]["accuracy"], abs=1e-4)
    before = toys.snapshot(toy)
    assert "already done" in cli("train", "--config", folder / "run.json", "--fold", 1, "--seed", 4).out
    assert toys.snapshot(toy) == before


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--model lexcal", "Did you mean 'lexical'"),
        ("--model cnn --set epoch=2", "Did you mean 'epochs'"),
        ("--model cnn --set epochs=0", "a whole number from 1"),
        ("--model cnn --set learning_rate=nan", "a number above 0"),
        ("--model cnn --set reading=x", "prose, repository"),
        ("--model cnn --set epochs", "key=value"),
        ("--model cnn --set preprocess=lite", "Did you mean 'light'"),
        ("--model cnn --set augment=x", "unknown augmentation"),
        ("--model attention --set heads=7", "multiple of heads"),
        pytest.param(
            "--model cnn --precision fp16",
            "needs a GPU",
            marks=pytest.mark.skipif(toys.ON_GPU, reason="there is a GPU"),
        ),
        ("--model lexical --fold 3", "folds are 0 to 2"),
        ("--model lexical --fold 0 --full", "not both"),
        ("--model lexical --seed -1", "--seed"),
        ("--model lexical --name ../x", "not allowed"),
        ("--model lexical --preset paper", "no published recipe"),
        ("--model lexical --config none.json", "cannot be read"),
        ("--model lexical --time-limit soon", "length of time"),
        ("--model lexical --set inverse_penalty=1", r"inverse_penalty: 5.0 -> 1.0.*--name"),
        ("--model cnn --name lexical", "model: lexical -> cnn"),
        ("--model lexical --name plain", "augment: none -> transitive"),
        ("--model transformer", "checkpoint=NAME"),
        ("--model transformer --set checkpoint=no/such-model", "(?i)without internet"),
        ("--model none.py:Mine", "no such file"),
        ("--mod lexical", "unrecognized"),
        ("", "--model"),
    ],
)
def test_wrong_input_is_refused_before_training(trained, refused, arguments, named):
    assert re.search(named, refused("train", *arguments.split()))


def test_a_name_keeps_its_settings_when_a_default_changes(toy, monkeypatch):
    api.train("lexical", fold=0)
    monkeypatch.setattr(Lexical, "presets", {"default": {"inverse_penalty": 0.5}})
    api.train("lexical", fold=1)
    api.train("lexical", fold=1, name="new")
    stored = [toys.read_json(f"folds/{name}/seed0/fold1/run.json")["recipe"]["settings"] for name in ("lexical", "new")]
    assert [settings["inverse_penalty"] for settings in stored] == [5.0, 0.5]


def test_an_edited_table_of_countries_is_another_recipe(toy, refused):
    api.train("lexical", fold=0, settings={"preprocess": "inception"})
    Path("countries.csv").write_text("name,unified\nخبز,عيش\n")
    assert "table of countries" in refused("train", "--model", "lexical", "--set", "preprocess=inception")


def test_force_replaces_a_whole_name_only_when_the_recipe_differs(trained):
    api.train("lexical", fold=0, force=True)
    assert len(list(trained.glob("folds/lexical/*/*/run.json"))) == 3
    api.train("lexical", fold=0, force=True, settings={"inverse_penalty": 1})
    assert [path.parent.name for path in trained.glob("folds/lexical/*/*/run.json")] == ["fold0"]


def test_a_full_run_stands_in_for_the_fold_mean(trained):
    api.train("lexical", full=True)
    assert not Path("folds/lexical/seed0/full/oof.csv").exists()
    api.blend("lexical", method="mean", name="b")
    api.predict("lexical", "prepared/test.csv", out="p.csv")
    for path in ("blends/b/test.csv", "p.csv"):
        assert toys.column(path) == pytest.approx(toys.column("folds/lexical/seed0/full/test.csv"), abs=1e-6)


def _replace_line(path, text):
    lines = path.read_text().splitlines()
    path.write_text(
        "\n".join(
            [*lines[:2], *([text.format(id=lines[2].split(",")[0], line=lines[2])] if text else []), *lines[3:], ""]
        )
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda run: (run / "oof.csv").write_bytes((run / "oof.csv").read_bytes()[:200]),
        lambda run: (run / "oof.csv").write_bytes((run / "oof.csv").read_bytes()[:-4]),
        lambda run: _replace_line(run / "oof.csv", "{id},nan"),
        lambda run: _replace_line(run / "test.csv", "{id},1.5"),
        lambda run: _replace_line(run / "test.csv", ""),
        lambda run: _replace_line(run / "oof.csv", "{line}\n{line}"),
        lambda run: (run / "test.csv").unlink(),
        lambda run: (run / "run.json").write_text("{"),
        lambda run: shutil.rmtree(run / "weights"),
        lambda run: (run / "weights/lexical.safetensors").write_text("cut"),
    ],
)
def test_a_damaged_run_is_named_with_a_command_that_repairs_it(trained, refused, cli, damage):
    run = trained / "folds/plain/seed1/fold2"
    damage(run)
    intact = (run / "weights/lexical.safetensors").exists() and (run / "weights/lexical.safetensors").stat().st_size > 9
    command = (
        ("blend", "--method", "mean")
        if intact
        else ("predict", "--run", "plain", "prepared/test.csv", "--out", "p.csv")
    )
    message = refused(*command)
    assert "plain/seed1/fold2" in message
    assert cli("train", *shlex.split(re.search("`python -m kit.train (.*?)`", message)[1])).status == 0
    assert cli(*command).status == 0
    assert len(list(trained.glob("folds/plain/*/*/run.json"))) == 6


@pytest.mark.parametrize("record", ["folds/lexical/seed0/fold0/run.json", "prepared/manifest.json"])
def test_a_newer_format_is_refused_even_with_force(trained, refused, record):
    write_json(Path(record), toys.read_json(record) | {"format": 99})
    assert "upgrade the kit" in refused("blend")
    assert "upgrade the kit" in refused("train", "--model", "lexical", "--force")


def test_edited_folds_are_noticed(trained, refused):
    toys.write_csv("folds/assignment.csv", ["id", "fold"], enumerate(np.roll(toys.prepared().folds, 1)))
    assert "assignment.csv has changed" in refused("blend")
