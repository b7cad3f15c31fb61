import shutil
from pathlib import Path

import pandas
import toy_tasks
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
    assert "blend --files" in str(api.leaderboard("check", "semi.csv"))


def answer(*values):
    ids = toys.prepared().test_ids
    rows = [(pair, values[row % len(values)]) for row, pair in enumerate(ids)]
    return toys.write_csv("mine.csv", ["QuestionPairID", "Prediction"], rows)


def test_probabilities_are_valid_where_the_metric_scores_them(toy, refused):
    assert "0.9" in refused("leaderboard", "check", answer(0.9, 0.2))
    api.prepare(metric="logloss")
    for given in (answer(0.9, "1e-3", 1), pandas.read_csv("mine.csv")):
        said = api.leaderboard("check", given).notes
        assert [note.partition(":")[0] for note in said] == ["Valid", "Next"]
    assert "labels only" in str(api.leaderboard("check", answer(0, 1)))
    assert "is 0.5" in str(api.leaderboard("check", answer(0.5)))
    assert "blend --files" in str(api.leaderboard("check", answer("90%", "20%")))
    for wrong in (1.2, -0.1, "nan", ""):
        assert "line 3" in refused("leaderboard", "check", answer(0.5, wrong))


def test_labels_are_checked_against_the_competitions_own(here, refused):
    rows = [(*row[:2], row[2] + 1) for row in toys.easy_rows(12)]
    api.prepare(toys.write_competition(here / "data", rows, rows[:4]), read=api.ReadOptions(positive_label="2"))
    assert "3 of them 2" in str(api.leaderboard("check", answer(1, 2, 2, 2)))
    assert "1 or 2" in refused("leaderboard", "check", answer(0, 2))
    assert "1 or 2" in refused("leaderboard", "check", answer(0, 1))


def test_a_copy_of_a_blend_is_sent_by_its_name_and_no_vote_is_suggested(blended, as_nsurl):
    shutil.copy("submissions/a.csv", "submission.csv")
    assert api.leaderboard("check", "submission.csv").notes[-1] == "Next: python -m kit.leaderboard submit a"
    assert "vote" not in str(api.leaderboard("check", answer(0, 1)))


def test_a_file_that_lacks_a_class_column_is_refused(here, refused):
    toy_tasks.write_task(here / "data", "classes", class_columns=True)
    api.prepare(folds=2)
    frame = pandas.read_csv("data/sample_submission.csv")
    assert "is 0.333" in str(api.leaderboard("check", frame))
    frame.drop(columns="part").to_csv("short.csv", index=False)
    assert "part" in refused("leaderboard", "check", "short.csv")
    frame[["id"]].assign(label="same").to_csv("labels.csv", index=False)
    assert "id,same,part,other" in refused("leaderboard", "check", "labels.csv")
