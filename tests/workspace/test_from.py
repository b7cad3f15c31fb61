"""`--from` with folders and zips, and folders that were copied by hand."""

import re
import shlex
import shutil
import tempfile
import zipfile
from pathlib import Path

import pytest
import toys

from kit import api
from kit.workspace import archives


def packed(workspace, path, prefix="", more=()):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file, content in toys.snapshot(workspace).items():
            archive.writestr(prefix + file.relative_to(workspace).as_posix(), content)
        for name, content in more:
            archive.writestr(name, content)
    return path


def test_later_runs_prepare_text_as_the_adopted_ones_did(worked, quick, tmp_path):
    api.train(quick, name="unified", fold=0, settings={"preprocess": "inception"})
    later = api.train(
        quick, name="unified", settings={"preprocess": "inception"}, from_=worked, workspace=tmp_path / "new"
    )
    assert [row["status"] for row in later.rows] == ["already done", "trained"]
    assert (
        toys.read_json(tmp_path / "new/folds/unified/seed0/fold1/run.json")["recipe"]["text"]["countries"]["خبز"]
        == "عيش"
    )


def test_the_competitions_rules_come_along_when_its_files_are_prepared_anew(worked, quick, tmp_path):
    sample = toys.write_csv(tmp_path / "sample.tsv", ["is_duplicate", "QuestionPairID"], [(0.5, "t0")], delimiter="\t")
    api.prepare(sample_submission=sample, metric="logloss")
    api.train(quick, data=worked / "data", from_=worked, workspace=tmp_path / "new")
    old, new = toys.prepared(), toys.prepared(tmp_path / "new")
    assert (new.metric.name, new.split, new.layout, new.hashes) == ("logloss", old.split, old.layout, old.hashes)


@pytest.mark.parametrize(
    ("file", "prefix", "given"),
    [("w.zip", "", "w.zip"), ("w.zip", "kaggle/working/", "w.zip"), ("output/_output_.zip", "", "output")],
)
def test_a_zip_gives_what_its_folder_gives(worked, tmp_path, monkeypatch, file, prefix, given):
    packed(worked, tmp_path / file, prefix, [("__MACOSX/._folds", b"")])
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    for source, target in ((worked, "plain"), (tmp_path / given, "unpacked")):
        assert api.leaderboard(from_=source, workspace=tmp_path / target).rows[0]["public"] == 0.9
    plain, unpacked = (
        {path.relative_to(tmp_path / name): data for path, data in toys.snapshot(tmp_path / name).items()}
        for name in ("plain", "unpacked")
    )
    assert plain == unpacked
    assert Path("folds/quick/seed0/fold1/weights/nothing.json") in unpacked
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ([("../outside.txt", b"x")], "points outside"),
        ([("/outside.txt", b"x")], "points outside"),
        ([("folds\\..\\..\\outside.txt", b"x")], "points outside"),
        ([("folds/big/weights.safetensors", bytes(2 << 20))], "over the limit"),
        ([("folds/quick", b"a file where a folder is")], "zip"),
    ],
)
def test_an_unsafe_or_oversized_zip_is_refused(worked, tmp_path, refused, monkeypatch, more, named):
    monkeypatch.setattr(archives, "_ALWAYS_UNPACKED_BYTES", 1 << 20)
    archive = packed(worked, tmp_path / "bad.zip", more=more)
    message = refused("runs", "--from", archive, "--workspace", tmp_path / "new")
    assert named in message
    assert "bad.zip" in message


def test_a_zip_that_is_cut_off_or_holds_no_one_workspace_is_refused(worked, tmp_path, refused):
    whole = packed(worked, tmp_path / "whole.zip").read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[: len(whole) // 2])
    assert "fetch it again" in refused("runs", "--from", tmp_path / "cut.zip")
    assert "not a workspace" in refused("runs", "--from", packed(worked / "data", tmp_path / "data.zip"))
    two = packed(worked, tmp_path / "two.zip", "a/", [("b/folds/assignment.csv", b"")])
    assert "several workspaces" in refused("runs", "--from", two)
    Path("folds/quick/seed0/fold0/run.json").write_text('{"format": 2}')
    newer = packed(worked, tmp_path / "newer.zip")
    assert f"{newer}/folds/quick" in refused("runs", "--from", newer, "--workspace", tmp_path / "new")


@pytest.mark.parametrize("name", ["stratified", "grouped"])
def test_a_reference_archive_opens_beside_the_public_data(here, shared, name):
    archive = toys.ROOT / f"benchmarks/nsurl/{name}.zip"
    shutil.copytree(shared / "nsurl", here / "data")
    assert "lexical" in [row["name"] for row in api.runs(from_=archive).rows]
    assert toys.prepared().split == name


def test_folds_of_two_recipes_under_one_name_are_refused_with_a_repair(worked, quick, refused, cli, tmp_path):
    api.train(quick, name="other", settings={"middle": 0.6})
    shutil.copytree("folds/other/seed0/fold1", "folds/quick/seed0/fold1", dirs_exist_ok=True)
    commands = [
        ("blend", "--runs", "quick", "--method", "mean"),
        ("predict", "data/test.csv", "--run", "quick", "--model", quick, "--out", "p.csv"),
        ("train", "--model", quick, "--name", "student", "--pseudo", "quick"),
        ("runs", "--from", worked, "--workspace", tmp_path / "new"),
    ]
    for command in commands:
        message = refused(*command)
        assert re.search(r"middle: 0.3 -> 0.6", message)
    assert cli("train", *shlex.split(re.search("`python -m kit.train (.*?)`", message)[1])).status == 0
    assert [cli(*command).status for command in commands] == [0] * len(commands)
