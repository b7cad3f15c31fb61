from pathlib import Path

import pandas
import toys

from kit import api


def test_check_validates_any_submission(blended, refused):
    assert "Warning" not in str(api.leaderboard("check", "submissions/a.csv"))
    text = Path("submissions/a.csv").read_text()
    for changed, named in [
        (text.replace("\n5,", "\nx,"), "missing: '5'"),
        (text + "5,1\n", "also on line 7"),
        (text[:-1] + ".5", "expected 0 or 1"),
        (text.replace("Prediction", "label"), "header"),
    ]:
        Path("bad.csv").write_text(changed)
        assert named in refused("leaderboard", "check", "bad.csv")
    Path("semi.csv").write_text(text.replace(",", ";"))
    assert "Kaggle may refuse it" in str(api.leaderboard("check", "semi.csv"))


def answer(*values):
    ids = toys.prepared().test_ids
    rows = [(pair, values[row % len(values)]) for row, pair in enumerate(ids)]
    return toys.write_csv("mine.csv", ["QuestionPairID", "Prediction"], rows)


def test_probabilities_are_valid_where_the_metric_scores_them(toy, refused):
    assert "as the metric scores labels" in refused("leaderboard", "check", answer(0.9, 0.2))
    api.prepare(metric="logloss")
    for given in (answer(0.9, "1e-3", 1), pandas.read_csv("mine.csv")):
        said = api.leaderboard("check", given).notes
        assert [note.partition(":")[0] for note in said] == ["Valid", "Next"]
    assert "labels only" in str(api.leaderboard("check", answer(0, 1)))
    assert "every prediction is 0.5" in str(api.leaderboard("check", answer(0.5)))
    assert "Kaggle may refuse it" in str(api.leaderboard("check", answer("90%", "20%")))
    for wrong in (1.2, -0.1, "nan", ""):
        assert "line 3" in refused("leaderboard", "check", answer(0.5, wrong))


def test_labels_are_checked_against_the_competitions_own(here, refused):
    rows = [(*row[:2], row[2] + 1) for row in toys.easy_rows(12)]
    api.prepare(toys.write_competition(here / "data", rows, rows[:4]), read=api.ReadOptions(positive_label="2"))
    assert "3 of them 2" in str(api.leaderboard("check", answer(1, 2, 2, 2)))
    assert "expected 1 or 2" in refused("leaderboard", "check", answer(0, 2))
    assert "expected 1 or 2" in refused("leaderboard", "check", answer(0, 1))
