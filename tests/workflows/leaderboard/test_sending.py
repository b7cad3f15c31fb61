import json
import os
import sys

import accidents
import pytest
import toys

from kit import api
from kit.workflows.leaderboard import sending


def ledger():
    return toys.read_csv("ledger.csv")


@pytest.fixture
def kaggle(blended, tmp_path, monkeypatch):
    program, state = tmp_path / "bin/kaggle", tmp_path / "state.json"
    program.parent.mkdir()
    program.write_text(f"#!{sys.executable}\n" + (toys.ROOT / "tests/stand_in_kaggle.py").read_text())
    program.chmod(0o755)
    state.write_text(json.dumps({"version": "2.2.5", "rows": []}))
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN_STATE", str(state))
    monkeypatch.setattr(sending, "CONFIRMATION_WAITS", (0,))

    def change(**values):
        state.write_text(json.dumps(toys.read_json(state) | values))
        return toys.read_json(state)["rows"]

    return change


def scored(row, public, private=""):
    return row | {"status": "SubmissionStatus.COMPLETE", "publicScore": public, "privateScore": private}


@pytest.mark.parametrize("version", ["1.8.3", "2.2.5"])
def test_submit_and_sync_put_each_score_on_its_own_file(kaggle, as_nsurl, refused, version):
    kaggle(version=version)
    assert api.leaderboard("sync").rows[0]["public"] is None
    assert "arrived" in str(api.leaderboard("submit", "a", note='with "quotes", too'))
    api.leaderboard("submit", "b")
    assert "already been sent" in refused("leaderboard", "submit", "a")
    api.blend("plain", method="vote", name="a", force=True)
    first, second = kaggle()
    foreign = second | {"ref": 9, "fileName": "a.csv", "description": "=from the site", "date": "2026-09-08 10:00:00"}
    kaggle(rows=[scored(first, "0.95"), scored(second, "0.5"), scored(foreign, "0.7")])
    api.leaderboard("sync")
    kaggle(rows=[scored(second, "", "0.55"), scored(foreign, "0.7")])
    api.leaderboard("sync")
    rows = [(row["name"], row["public"], row["private"]) for row in ledger()]
    assert rows[:2] + rows[-1:] == [("a", "0.95", ""), ("b", "0.5", "0.55"), ("a.csv", "0.7", "")]
    assert len(rows) == 4


@pytest.mark.parametrize("fault", ["credentials", "upload", "cancel", "lost", "scoring"])
@pytest.mark.parametrize("version", ["1.8.3", "2.2.5"])
def test_a_failed_submission_is_a_failure_and_can_be_sent_again(kaggle, as_nsurl, cli, fault, version):
    kaggle(fault=fault, version=version)
    assert cli("leaderboard", "submit", "a")[:2] == (1, "")
    assert ledger()[0]["status"] == ("error" if fault == "scoring" else "")
    kaggle(fault=None)
    assert cli("leaderboard", "submit", "a").status == 0
    assert api.leaderboard("sync").rows[0]["status"] == "pending"


def test_a_disk_that_fills_after_the_upload_costs_no_second_submission(kaggle, cli, refused):
    def fail_once_sent(_):
        if kaggle():
            raise OSError("No space left on device")

    with accidents.before_each_write(fail_once_sent):
        status, _, err = cli("leaderboard", "submit", "a", "--competition", "cup")
    assert status == 1
    assert "leaderboard sync --competition cup" in err
    api.leaderboard("sync", competition="cup")
    assert "already been sent" in refused("leaderboard", "submit", "a")


@pytest.mark.parametrize("fault", ["listing", "reply"])
@pytest.mark.parametrize("sent", [["a"], ["a", "--notebook", "sara/pairs", "--version", 1]])
def test_an_upload_that_was_never_confirmed_is_not_repeated(kaggle, as_nsurl, cli, refused, fault, sent):
    kaggle(fault=fault)
    assert cli("leaderboard", "submit", *sent).status == 1
    assert api.leaderboard().rows[0]["status"] == "unconfirmed"
    kaggle(fault="listing")
    assert cli("leaderboard", "submit", *sent).status == 1
    kaggle(fault=None)
    assert "had already arrived" in cli("leaderboard", "submit", *sent).out
    assert "already been sent" in refused("leaderboard", "submit", *(sent[1:] or sent))
    assert len(kaggle()) == 1
    assert cli("leaderboard", "submit", *sent, "--force").status == 0
    assert len(kaggle()) == 2


def test_other_data_names_its_competition_once(kaggle, refused):
    assert "--competition" in refused("leaderboard", "submit", "a")
    assert "--competition" in refused("leaderboard", "sync")
    assert "address" in refused("leaderboard", "record", "a", "--public", 0.9, "--competition", "kaggle.com/c/cup")
    api.leaderboard("submit", "a", competition="cup")
    api.prepare(sample=True, folds=3, force=True)
    api.leaderboard("submit", "b")
    assert [row["sent"][0] for row in kaggle()] == ["cup", "cup"]


def test_nsurl_is_sent_to_nsurl(kaggle, as_nsurl):
    api.leaderboard("submit", "a")
    assert kaggle()[0]["sent"][0] == "nsurl-2019-task8"


def test_sync_keeps_a_log_loss(kaggle):
    api.prepare(metric="logloss")
    api.leaderboard("submit", "b", competition="cup")
    kaggle(rows=[scored(kaggle()[0], "5.5")])
    assert api.leaderboard("sync").rows[-1]["public"] == 5.5


def test_a_notebook_is_entered_by_its_version(kaggle, as_nsurl, cli, refused):
    submit = ("leaderboard", "submit", "--notebook", "sara/predict-pairs", "--version")
    assert cli(*submit, 3).status == cli(*submit, 4, "a").status == 0
    assert kaggle()[0]["sent"][1:7] == ["-k", "sara/predict-pairs", "-v", "3", "-f", "submission.csv"]
    assert "already been sent" in refused(*submit, 3)
    assert "already been sent" in refused(*submit, 4)
    kaggle(rows=[scored(row, score) for row, score in zip(kaggle(), ("0.7", "0.8"), strict=True)])
    rows = [(row["name"], row["public"]) for row in api.leaderboard("sync").rows]
    assert rows == [("a", 0.8), ("predict-pairs-v3", 0.7)]


def test_a_notebook_needs_its_owner_and_version(kaggle, as_nsurl, refused):
    assert "--version" in refused("leaderboard", "submit", "--notebook", "sara/pairs")
    assert "--notebook" in refused("leaderboard", "submit", "a", "--version", 2)
    assert "owner" in refused("leaderboard", "submit", "--notebook", "pairs", "--version", 2)
    assert "belong to" in refused("leaderboard", "sync", "--notebook", "sara/pairs", "--version", 2)
