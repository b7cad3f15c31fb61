import json
import re
import shutil
from pathlib import Path

import pytest
import toys

from kit import api


def test_final_picks_are_complete_and_say_how_they_differ(trained):
    toys.add_member("perfect", toys.prepared().train.labels, [0.1, 0.9] * 65)
    Path("folds/perfect/seed0/fold0/run.json").unlink()
    api.blend("perfect", name="partial")
    graph, text = api.blend("plain", method="graph"), api.blend("plain", method="mean")
    differing = (toys.column(graph.path, "Prediction") != toys.column(text.path, "Prediction")).sum()
    picks = api.leaderboard().notes[0]
    assert picks.startswith(f"Final picks: {graph.name}")
    assert f"and {text.name}" in picks
    assert f" {differing} of 130" in picks


@pytest.mark.parametrize(("metric", "best"), [("logloss", "low"), ("auc", "high")])
def test_ranks_and_picks_follow_the_metrics_direction(blended, metric, best):
    api.prepare(metric=metric)
    (row,) = toys.read_csv("ledger.csv")
    rows = [row | {"name": name, "metric": metric, "cv": cv} for name, cv in (("high", 0.9), ("low", 0.6))]
    toys.write_csv("ledger.csv", row, [other.values() for other in (row, *rows)])
    for name in ("high", "low"):
        shutil.copy("submissions/a.csv", f"submissions/{name}.csv")
    shown = api.leaderboard()
    assert [row["cv rank"] for row in shown.rows] == ([None, 1, 2] if best == "high" else [None, 2, 1])
    assert shown.notes[0].startswith(f"Final picks: {best} ")


def test_only_nsurl_is_set_beside_the_published_results(blended, request):
    shown = api.leaderboard("record", "a", public=0.96, published=True)
    assert "place among published" not in shown.rows[0]
    assert "Inception" not in str(shown)
    assert shown.notes[-1] == "Next: python -m kit.report"
    request.getfixturevalue("as_nsurl")
    assert "Inception" not in str(api.leaderboard())
    assert all(text in str(api.leaderboard(published=True)) for text in ("Inception 4 seeds", "0.09 points"))


def test_the_next_command_follows_the_ledger(trained, as_nsurl):
    assert api.leaderboard().notes[-1] == "Next: python -m kit.blend"
    api.blend("lexical", method="mean", name="a")
    assert api.leaderboard().notes[-1] == "Next: python -m kit.leaderboard submit a"
    assert api.leaderboard("record", "a", public=0.9).notes[-1] == "Next: python -m kit.report"


@pytest.mark.parametrize("released", [False, True])
def test_flattering_folds_are_marked_in_the_table_and_the_picks(here, released):
    train = [(f"centre {row // 6}", f"ray {row}", row % 2) for row in range(60)]
    test = [(f"new {row}", f"newer {row}") for row in range(40)]
    api.prepare(toys.write_competition(here / "data", train, test), split="stratified")
    api.train("lexical")
    api.blend(method="mean")
    if released:
        manifest, (row,) = toys.read_json("prepared/manifest.json"), toys.read_csv("ledger.csv")
        del manifest["optimistic"]
        row.pop("optimistic", None)
        Path("prepared/manifest.json").write_text(json.dumps(manifest))
        toys.write_csv("ledger.csv", row, [row.values()])
    shown = api.leaderboard()
    assert "optimistic" in shown.rows[0]["warning"]
    assert "optimistic" in shown.notes[0]
    assert "0% of test questions" in shown.notes[1]


def test_a_warning_from_add_keeps_the_blend_out_of_the_picks_also_in_other_workspaces(trained, tmp_path):
    toys.add_member("sara", toys.prepared().train.labels, [0.0, 0.4] * 65)
    api.blend("sara", method="mean", name="doubtful")
    api.blend("plain", method="mean", name="sound")
    for shown in (api.leaderboard(), api.leaderboard(from_=trained, workspace=tmp_path / "new")):
        assert [row["cv rank"] for row in shown.rows] == [None, 1]
        assert shown.notes[0].startswith("Final picks: sound ")
        assert shown.notes[1].startswith("doubtful (1.0000) is no pick; ")
        assert "sara:0" in shown.notes[2]


def test_a_blend_whose_member_was_replaced_or_deleted_is_marked(blended):
    assert "warning" not in api.leaderboard().rows[0]
    api.train("lexical", fold=0, force=True, settings={"inverse_penalty": 1})
    assert "lexical:0 was replaced" in api.leaderboard().notes[0]
    shutil.rmtree("folds/lexical")
    shown = api.leaderboard()
    assert "lexical:0 was deleted" in shown.rows[0]["warning"]
    assert "lexical:0 was deleted" in shown.notes[0]


def test_a_file_in_an_earlier_layout_is_marked_and_loses_a_tie(blended):
    api.prepare(sample_submission=toys.write_csv("sample.csv", ["QuestionPairID", "same"], [(0, 1)]))
    api.blend("lexical", method="mean", name="again")
    shown = api.leaderboard()
    assert [row["warning"] for row in shown.rows] == ["its file has an earlier layout", ""]
    assert shown.notes[0].startswith("Final picks: again ")


def test_a_released_blend_with_0_as_the_positive_label_is_marked_as_inverted(here):
    shutil.unpack_archive(toys.ROOT / "tests/fixtures/format-1.zip", here)
    assert "warning" not in api.leaderboard().rows[0]
    manifest = toys.read_json("prepared/manifest.json") | {"read_options": {"positive_label": "0"}}
    Path("prepared/manifest.json").write_text(json.dumps(manifest))
    assert "inverted" in api.leaderboard().rows[0]["warning"]
    assert api.leaderboard().notes[0].startswith("No final picks")


def test_a_score_at_another_positive_rate_is_not_ranked_anywhere(trained):
    metric = toys.prepared().metric.name
    shifted = api.blend("plain", method="mean", name="shifted", positive_rate=0.02).metrics[metric]
    assert api.leaderboard().notes[0].startswith("No final picks")
    assert api.blend("plain", method="mean", name="usual").metrics[metric] < shifted
    shown, page = api.leaderboard(), api.report().path.read_text()
    assert [row["cv rank"] for row in shown.rows] == [None, 1]
    assert shown.notes[0].startswith("Final picks: usual ")
    assert "0.020" in shown.notes[1]
    assert api.errors().notes[0].startswith("usual gets")
    assert "submissions/shifted.csv" not in page
    assert page.index("<td>shifted</td>") > max(page.index(f"<td>{name}</td>") for name in ("usual", "plain"))
    api.blend("lexical", method="mean", name="shifted", force=True)
    assert api.leaderboard().rows[0]["cv rank"] is None


def test_an_optimistic_score_of_an_earlier_release_is_picked_only_for_lack_of_another(trained):
    best, other = (api.blend(name, method="mean").name for name in ("lexical", "plain"))
    rows = [row | {"optimistic": "It saw the labels." * (row["name"] == best)} for row in toys.read_csv("ledger.csv")]
    toys.write_csv("ledger.csv", rows[0], [row.values() for row in rows])
    shown = api.leaderboard()
    assert [row["cv rank"] for row in shown.rows] == [1, 2]
    assert shown.notes[0].startswith(f"Final picks: {other} ")
    Path(f"submissions/{other}.csv").unlink()
    assert re.match(rf"Final picks: {best} .*optimistic", api.leaderboard().notes[0])
