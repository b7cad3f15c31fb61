import functools
import http.server
import shutil
import threading
import zipfile

import numpy as np
import pytest
import toys

from kit import api
from kit.core.files import hash_files
from kit.data.folds.assignment import split_groups
from kit.data.reading import download


def facts(result):
    return {row["data"]: row["value"] for row in result.rows}


def test_description_counts_duplicates_conflicts_and_overlap(here):
    train = [("a", "b", 1), ("b", "a", 1), ("c", "d", 0), ("C?", "d", 1), ("e", "", 0), ("f", "g", 0)]
    toys.write_competition(here / "data", train, [("a", "x"), ("y", "z")])
    described = facts(api.prepare(folds=2))
    assert described["duplicate pairs"] == "2"
    assert described["pairs with conflicting labels"] == described["empty questions"] == "1"
    assert described["test pairs that share a question with training"] == "1 (50.0%)"


def test_hashes_are_pinned_and_the_same_for_a_tsv_copy(here):
    toys.write_competition(here / "data", [("مَا", "b", 1), ("c", "d", 0)] * 2, [("a", "x")])
    toys.write_csv("folds.csv", ["id", "fold"], enumerate([0, 0, 1, 1]))
    toys.write_csv("copy.tsv", ["q1", "q2", "label"], [("مَا", "b", "1.0"), ("c", "d", 0)] * 2, delimiter="\t")
    api.prepare(assignment="folds.csv")
    api.prepare(train="copy.tsv", test="data/test.csv", assignment="folds.csv", workspace="other")
    assert toys.prepared().hashes == toys.prepared("other").hashes
    assert {part: value[:16] for part, value in toys.prepared().hashes.items()} == {
        "train": "6e1419f08fccf6b7",
        "test": "ca028d8c1cc832a8",
        "folds": "55e96119df52fce3",
    }


def test_stratified_folds_are_balanced_and_grouped_ones_share_no_question(here):
    api.prepare(sample=True)
    data = toys.prepared()
    assert np.ptp(np.bincount(data.folds, data.train.labels)) <= 1
    assert split_groups(data.folds, data.groups) > 0
    api.prepare(sample=True, split="grouped", workspace="grouped")
    data = toys.prepared("grouped")
    questions = [set(data.train.take(data.rows_in(fold)).questions()) for fold in range(5)]
    assert sum(map(len, questions)) == len(set.union(*questions))
    shutil.rmtree("grouped/prepared")
    assert facts(api.prepare(sample=True, workspace="grouped"))["folds"] == "5, grouped"


def test_an_assignment_that_is_there_is_kept(toy, toy_data, refused):
    before = (toy / "folds/assignment.csv").read_bytes()
    api.prepare(toy_data, metric="f1")
    api.prepare(toy_data)
    assert (toy / "folds/assignment.csv").read_bytes() == before
    assert toys.prepared().metric.name == "f1"
    assert "--folds" in refused("prepare", "--data", toy_data, "--folds", 5)
    assert "--seed 9" in refused("prepare", "--data", toy_data, "--seed", 9)


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        ([(row, row % 2) for row in range(179)], "missing: '179'"),
        ([(row, 1 + row % 2) for row in range(180)], "count from 0"),
        ([(row, row % 2) for row in range(180)], "without fold"),
    ],
)
def test_a_bad_assignment_is_refused(here, toy_data, refused, rows, named):
    assert named in refused(
        "prepare", "--data", toy_data, "--assignment", toys.write_csv("f.csv", ["id", "fold"], rows)
    )


def test_missing_data_names_the_ways_to_get_it(here, refused):
    assert "--download" in refused("train", "--model", "lexical")
    assert "no such file" in refused("prepare", "--train", "a.csv", "--test", "b.csv")
    assert "together with --test" in refused("prepare", "--train", "a.csv")
    assert "kit.prepare" in refused("blend")


def test_changed_data_is_noticed_and_never_mixed_with_old_runs(here, refused):
    toys.write_competition(here / "data", toys.easy_rows(60), toys.easy_rows(5))
    api.train("lexical", fold=0)
    (here / "data/train.csv").write_bytes(b"\xef\xbb\xbf" + (here / "data/train.csv").read_bytes())
    assert api.runs().rows
    toys.write_competition(here / "data", toys.easy_rows(60, seed=5), toys.easy_rows(5))
    assert "has changed" in refused("train", "--model", "lexical")
    assert "other data" in refused("prepare")
    api.prepare(force=True)
    assert "lexical/seed0/fold0" in refused("blend")
    assert "other data" in refused("train", "--model", "lexical")


def test_kaggles_zip_with_other_names_gives_the_users_header(here):
    rows = [(f"how do i fix item {n}", f"fixing item {n if n % 2 else 'none'}", n % 2) for n in range(40)]
    with zipfile.ZipFile("quora.zip", "w") as archive:
        archive.write(toys.write_csv("train.csv", ["sentence1", "sentence2", "is_duplicate"], rows))
        archive.write(
            toys.write_csv(
                "test.csv", ["test_id", "sentence1", "sentence2"], [(i, "a", "b") for i in ("007", "7", "NA")]
            )
        )
        archive.write(toys.write_csv("sample_submission.csv", ["test_id", "is_duplicate"], [(1, 0)]))
    api.train("lexical", data="quora.zip")
    submission = toys.read_csv(api.blend(method="mean").path)
    assert [list(row) for row in submission] == [["test_id", "is_duplicate"]] * 3
    assert [row["test_id"] for row in submission] == ["007", "7", "NA"]


@pytest.fixture
def served(tmp_path, toy_data, monkeypatch):
    folder = shutil.copytree(toy_data, tmp_path / "served")
    toys.write_csv(folder / "sampleSubmission.csv", ["QuestionPairID", "Prediction"], [(0, 1)])
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("KIT_DOWNLOAD_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "PINNED", {name: hash_files(folder / name) for name in download.PINNED})
        yield folder
        server.shutdown()


def test_download_shows_the_licence_and_never_overwrites(here, served, cli, refused):
    status, _, err = cli("prepare", "--download")
    assert status == 0
    assert "CC BY-NC-SA" in err
    assert (here / "data/train.csv").read_bytes() == (served / "train.csv").read_bytes()
    (here / "data/test.csv").write_text("mine")
    assert "pinned" in refused("prepare", "--download")


@pytest.mark.parametrize("damage", [lambda path: path.write_text("other"), lambda path: path.unlink()])
def test_a_failed_download_keeps_nothing(here, served, cli, damage):
    damage(served / "test.csv")
    status, _, err = cli("prepare", "--download")
    assert status == 1
    assert "test.csv" in err.splitlines()[-1]
    assert not toys.snapshot(here)


def test_real_files_match_their_pins_and_their_tsv_copy(here, shared):
    assert {name: hash_files(shared / "nsurl" / name) for name in download.PINNED} == download.PINNED
    assert facts(api.prepare(shared / "nsurl"))["test pairs"] == "3,715"
    api.prepare(train=next((shared / "nsurl-tsv").glob("*.tsv")), test=shared / "nsurl/test.csv", workspace="tsv")
    assert toys.prepared().hashes == toys.prepared("tsv").hashes


def test_messy_files_give_the_clean_files_predictions(here, shared):
    def predictions(train):
        api.prepare(train=train, test=shared / "messy/test.csv", workspace=train.name)
        api.train("lexical", fold=0, workspace=train.name)
        return [
            (here / train.name / "folds" / file).read_text()
            for file in ("assignment.csv", "lexical/seed0/fold0/oof.csv")
        ]

    clean = predictions(shared / "messy/train.csv")
    for file in (shared / "messy/same").iterdir():
        assert predictions(file) == clean, file


@pytest.mark.parametrize(
    ("name", "named"),
    {
        "label-2": "line 7: label",
        "label-missing": "line 7: label",
        "one-class": "only label 1",
        "question-marks": "CSV UTF-8",
        "unclosed-quote": "line 7",
        "extra-comma": "line 4:",
        "header-only": "no rows",
        "login-page": "web page",
    }.items(),
)
def test_messy_files_are_refused(here, shared, refused, name, named):
    assert named in refused(
        "prepare", "--train", shared / f"messy/refused/{name}.csv", "--test", shared / "messy/test.csv"
    )
