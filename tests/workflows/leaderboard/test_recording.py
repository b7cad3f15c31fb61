import shutil
from pathlib import Path

import accidents
import pytest
import toys

from kit import api


def ledger():
    return toys.read_csv("ledger.csv")


def test_record_takes_both_scales_and_shows_the_place(blended, as_nsurl, refused):
    row = api.leaderboard("record", "a", public="96.499", private=0.9620).rows[0]
    assert (row["public"], row["private"], row["place among published"]) == (
        0.96499,
        0.962,
        "public 1/11, private 2/11",
    )
    assert "--force" in refused("leaderboard", "record", "a", "--public", 0.9)
    assert "0.96499 or 96.499" in refused("leaderboard", "record", "a", "--private", 150)
    assert "unknown submission" in refused("leaderboard", "record", "c", "--public", 0.9)
    api.leaderboard("record", "a", public=0.9, force=True)
    assert (ledger()[0]["public"], ledger()[0]["note"]) == ("0.9", "public was 0.96499")


def test_a_score_belongs_to_a_files_hash(blended):
    api.leaderboard("record", "a", public=0.91)
    api.blend("lexical", method="mean", name="twin")
    api.blend(files="submissions/b.csv", name="a", force=True)
    assert [(row["name"], row["public"]) for row in ledger()] == [("a", "0.91"), ("twin", "0.91"), ("a", "")]
    assert "already been sent" in str(api.leaderboard())
    api.leaderboard("record", f"a@{ledger()[0]['sha256'][:8]}", private=0.92)
    assert [row["private"] for row in ledger()] == ["0.92", "0.92", ""]


def test_a_ledger_that_a_spreadsheet_saved_loses_nothing_and_holds_no_formula(blended):
    api.leaderboard("record", "a", public=0.91, note="=1+1 ملاحظة")
    (row,) = ledger()
    assert row["note"] == "'=1+1 ملاحظة"
    saved = row | {"public": "0,91", "cv": row["cv"].replace(".", ","), "my column": "kept"}
    toys.write_csv("ledger.csv", saved, [saved.values()], "cp1256", delimiter=";")
    as_saved = Path("ledger.csv").read_bytes()
    assert api.leaderboard("record", "b", public=0.5).rows[0]["note"] == "=1+1 ملاحظة"
    assert ledger()[0] == row | {"my column": "kept"}
    assert [copy.read_bytes() for copy in Path().glob("ledger-*.csv")] == [as_saved]


def test_a_log_loss_stays_as_it_is_under_any_later_metric(blended, refused):
    assert "prepare --metric logloss" in refused("leaderboard", "record", "b", "--public", 5.5)
    api.prepare(metric="logloss")
    api.leaderboard("record", "a", public=5.5, private="120,5")
    assert (ledger()[0]["public"], ledger()[0]["private"]) == ("5.5", "120.5")
    api.prepare(metric="accuracy")
    shown = api.leaderboard("record", "a", note="later").rows[0]
    assert (shown["public"], shown["private"]) == (5.5, 120.5)


def test_a_note_that_is_part_of_an_earlier_one_is_kept(blended, tmp_path):
    other = shutil.copytree(blended, tmp_path / "other")
    for note in ("seed 10", "seed 1", "seed 10"):
        api.leaderboard("record", "a", note=note)
    api.leaderboard("record", "a", note="seed", workspace=other)
    assert api.leaderboard(from_=other).rows[0]["note"] == "seed 10; seed 1; seed"


def test_a_note_stays_text_in_a_terminal(blended, cli):
    api.leaderboard("record", "a", note="\x1b[2J\0 two\nlines")
    assert "\\x1b[2J\\x00 two lines" in cli("leaderboard").out


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_other_line_ends_make_no_second_row(blended, ending):
    path = Path("submissions/a.csv")
    path.write_bytes(path.read_bytes().replace(b"\n", ending))
    shown = api.leaderboard("record", "a", public=0.9)
    assert [(row["name"], row["public"]) for row in shown.rows] == [("a", 0.9)]
    assert shown.notes[0].startswith("Final picks: a ")


def test_a_linked_ledger_stays_a_link_with_its_mode(blended, tmp_path):
    shared = Path(shutil.move("ledger.csv", tmp_path / "team.csv"))
    shared.chmod(0o664)
    Path("ledger.csv").symlink_to(shared)
    api.leaderboard("record", "a", public=0.9)
    assert (toys.read_csv(shared)[0]["public"], shared.stat().st_mode & 0o777) == ("0.9", 0o664)


def test_after_a_stop_at_any_write_no_score_is_lost(blended):
    api.leaderboard("record", "a", public=0.9)
    shutil.rmtree("folds/plain")

    def record(folder):
        return api.leaderboard("record", "b", public=0.5, note="once", competition="cup", workspace=folder)

    for folder in accidents.after_each_accident(blended, record):
        rows = [(row["name"], row["public"], row["note"]) for row in record(folder).rows]
        assert rows == [("a", 0.9, ""), ("b", 0.5, "once")]
        assert toys.prepared(folder).manifest.competition == "cup"
