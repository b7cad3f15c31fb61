"""What is written, and where: never over a workspace's own files, and with the links and modes that were there."""

import os
import shutil
import stat
from pathlib import Path

import pytest
import toys

from kit import api
from kit.core.files import write_bytes

OWN = [
    *("ledger.csv", "countries.csv", "folds/assignment.csv", "folds/quick/seed0/fold0/oof.csv", "folds/new.csv"),
    *("prepared/train.csv", "blends/first/test.csv", "submissions/first.csv", "data/train.csv", "studies/x/best.json"),
    *("extras/x.json", "submissions/../ledger.csv", "alias.csv", "door/manifest.json", "../other/ledger.csv"),
]


@pytest.fixture
def writers(worked, quick, parallel):
    predict = ("predict", "data/test.csv", "--run", "quick", "--model", quick)
    return {
        "predict": (*predict, "--out"),
        "submission": (*predict, "--submission"),
        "errors": ("errors", "--out"),
        "report": ("report", "--out"),
        "dialect": ("dialect", "build", parallel, "--out"),
    }


@pytest.mark.parametrize("writer", ["predict", "submission", "errors", "report", "dialect"])
def test_no_output_replaces_a_workspaces_own_file(worked, writers, writer, refused, cli):
    shutil.copytree(worked, worked.with_name("other"))
    Path("alias.csv").symlink_to("ledger.csv")
    Path("door").symlink_to("prepared")
    for place in OWN:
        assert "workspace's own" in refused(*writers[writer], place)
    assert "is a folder" in refused(*writers[writer], "submissions")
    assert "is a file" in refused(*writers[writer], "ledger.csv/inside.csv")
    if writer != "report":
        assert [cli(*writers[writer], "submissions/mine.csv").status for _ in range(2)] == [0, 0]


def test_no_output_folder_lies_among_a_workspaces_own(worked, quick, parallel, refused):
    api.dialect("build", parallel)
    for command in (("dialect", "score", "--run", "quick", "--model", quick), ("bundle",)):
        for place in ("folds/new", "embeddings", "blends/first"):
            assert "workspace's own" in refused(*command, "--out", place)


def test_the_competitions_files_are_safe_wherever_they_lie(here, toy_data, quick, refused, tmp_path):
    data = shutil.copytree(toy_data, tmp_path / "elsewhere")
    api.prepare(data, folds=2)
    api.train(quick)
    assert "workspace's own" in refused("errors", "--out", data / "train.csv")


def test_a_linked_ledger_stays_a_link_and_keeps_its_mode(worked, tmp_path):
    shared = Path(shutil.move("ledger.csv", tmp_path / "team-ledger.csv"))
    shared.chmod(0o660)
    Path("ledger.csv").symlink_to(shared)
    api.leaderboard("record", "first", note="for the team")
    assert Path("ledger.csv").is_symlink()
    assert "for the team" in shared.read_text()
    assert stat.S_IMODE(shared.stat().st_mode) == 0o660


def test_a_private_file_stays_private(tmp_path):
    (file := tmp_path / "private.csv").touch(0o600)
    write_bytes(file, b"new")
    assert (file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (b"new", 0o600)


def test_teammates_can_read_weights_embeddings_and_checkpoints(worked, monkeypatch):
    from kit.members import fold_loop

    def interrupt(*_):
        raise KeyboardInterrupt

    earlier = os.umask(0o002)
    try:
        api.train("lexical", fold=0)
        api.pretrain("word2vec", settings={"size": 4, "epochs": 1})
        monkeypatch.setattr(fold_loop.FoldLoop, "_store", interrupt)
        with pytest.raises(KeyboardInterrupt):
            api.train("cnn", fold=0, settings=toys.SMALL_CNN)
    finally:
        os.umask(earlier)
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in worked.rglob("*.safetensors")}
    assert modes == dict.fromkeys(["lexical.safetensors", "weights.safetensors", "checkpoint.safetensors"], 0o664)
