import json
import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest
import toys

from kit import api
from kit.members import saved_models
from kit.models.lexical import Lexical

TEST = "prepared/test.csv"
OWN_MODEL = """
import numpy as np
from kit.models import Model

class Overlap(Model):
    def fit(self, pairs, context): ...
    def save(self, folder): (folder / "nothing").touch()
    def load(self, folder, context): ...
    def predict(self, pairs):
        shares = [len(set(a.split()) & set(b.split())) / len(set(b.split())) for a, b in zip(pairs.first, pairs.second)]
        return np.array(shares)
"""


@pytest.fixture
def loads(monkeypatch):
    """The weights folder of every `lexical` that is loaded."""
    folders, load = [], Lexical.load
    monkeypatch.setattr(
        Lexical, "load", lambda self, folder, context: folders.append(folder) or load(self, folder, context)
    )
    return folders


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(saved_models.SavedModels, "predict_by_seed", lambda *_: pytest.fail("a member predicted"))


@pytest.mark.parametrize("method", ["mean", "vote", "greedy", "stack", "graph"])
def test_a_moved_blend_repeats_its_submission_and_writes_nothing(trained, tmp_path, method):
    api.blend(method=method, name="b")
    moved = shutil.copytree(trained, tmp_path / "moved", ignore=shutil.ignore_patterns(".locks"))
    before = toys.snapshot(moved), set(moved.rglob("*"))
    result = api.predict(TEST, blend="b", out="p.csv", submission="s.csv", workspace=moved)
    assert (toys.snapshot(moved), set(moved.rglob("*"))) == before
    assert toys.column("p.csv") == pytest.approx(toys.column("blends/b/test.csv"), abs=1e-4)
    assert Path("s.csv").read_bytes() == Path("submissions/b.csv").read_bytes()
    assert result.to_frame().probability.tolist() == toys.column("p.csv").tolist()


def test_released_blends_predict_from_elsewhere_and_find_their_encoder(here, refused):
    shutil.unpack_archive(archive := toys.ROOT / "tests/fixtures/format-1-whole.zip", released := here / "released")
    file = released / "data/test.csv"
    for method in ("mean", "vote", "greedy", "stack", "graph"):
        api.predict(file, blend=method, submission=f"{method}.csv", workspace=released)
        assert Path(f"{method}.csv").read_bytes() == (released / f"submissions/{method}.csv").read_bytes()
    message = refused("predict", file, "--blend", "mean", "--out", "p.csv", "--workspace", archive)
    assert "frozen/seed0/fold0" in message
    assert "--checkpoint" in message
    (released / "tiny-bert").rename(released / "renamed")
    api.predict(file, blend="mean", submission="s.csv", checkpoint=released, workspace=archive)
    assert Path("s.csv").read_bytes() == Path("mean.csv").read_bytes()


def test_an_earlier_blend_reads_a_test_file_that_was_swapped(here, tmp_path):
    data = toys.write_competition(tmp_path / "data", toys.easy_rows(60), toys.easy_rows(3, seed=1))
    api.prepare(data, folds=2, workspace=tmp_path / "earlier")
    api.train("lexical", workspace=tmp_path / "earlier")
    api.blend(method="mean", name="b", workspace=tmp_path / "earlier")
    toys.write_competition(data, toys.easy_rows(60), toys.easy_rows(40, seed=2))
    api.predict(data / "test.csv", blend="b", submission="s.csv", from_=tmp_path / "earlier")
    assert toys.column("s.csv", "Prediction").tolist() == [row % 2 for row in range(40)]
    assert list(here.iterdir()) == [here / "s.csv"]


def test_every_way_to_call_it_gives_the_same_frame(trained):
    frame = pandas.read_csv(TEST, dtype=str)
    api.blend("lexical", method="mean", name="b")
    before = toys.snapshot(trained)
    results = [
        api.predict("lexical", TEST),
        api.predict("lexical", file=frame),
        api.predict(frame, run="lexical"),
        api.predict(frame, blend="b"),
        api.predict(file=Path(TEST), blend="b"),
    ]
    stored = api.probabilities("lexical", part="test")
    for result in results:
        pandas.testing.assert_frame_equal(result.to_frame(), stored[["id", "probability", "prediction"]], atol=2e-6)
    assert toys.snapshot(trained) == before
    for wrong in ({}, {"run": "lexical", "blend": "b"}):
        with pytest.raises(api.InputError, match="either a blend"):
            api.predict(file=frame, **wrong)


def test_parts_change_no_answer_and_only_needed_runs_are_loaded_once(trained, loads, monkeypatch):
    whole = api.predict("plain", "prepared/train.csv").to_frame()
    monkeypatch.setattr(saved_models, "PAIRS_AT_ONCE", 100)
    monkeypatch.setattr(saved_models, "_SMALL_RUN_BYTES", 0)
    monkeypatch.setattr(saved_models, "_LOADED_BYTES", 1)
    loads.clear()
    pandas.testing.assert_frame_equal(api.predict("plain", "prepared/train.csv").to_frame(), whole, atol=2e-6)
    assert len(loads) == len(set(loads)) == 6
    api.blend(method="vote", top=1, name="b")
    loads.clear()
    api.predict(TEST, blend="b")
    assert len(loads) == 3


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: shutil.rmtree("folds/plain"), "deleted"),
        (lambda: api.train("lexical", name="plain", settings={"inverse_penalty": 9}, force=True), "replaced"),
        (lambda: shutil.rmtree("folds/plain/seed1/fold2/weights"), "--no-weights"),
        (lambda: Path("folds/plain/seed1/fold2/weights/lexical.safetensors").write_text("cut"), "damaged"),
    ],
)
def test_a_spoilt_member_is_named_before_any_work(trained, refused, no_work, spoil, cause):
    api.blend(method="mean", name="b")
    spoil()
    message = refused("predict", TEST, "--blend", "b", "--out", "p.csv")
    assert "plain" in message
    assert cause in message


def test_one_refusal_names_every_member_that_cannot_predict(trained, refused, no_work):
    toys.add_member("sara", *(api.probabilities("plain", part).probability for part in ("oof", "test")))
    shutil.rmtree("folds/plain/seed0/fold0/weights")
    api.blend(method="mean", name="b")
    message = refused("predict", TEST, "--blend", "b", "--submission", "s.csv")
    assert "sara" in message
    assert "plain/seed0/fold0" in message
    assert "--submission" in refused("predict", TEST, "--blend", "b")
    assert "two files" in refused("predict", TEST, "--blend", "b", "--out", "s.csv", "--submission", "s.csv")
    assert "own" in refused("predict", TEST, "--blend", "b", "--submission", "submissions/b.csv")


def test_an_edited_model_is_told_and_stops_a_blend_once_its_answers_differ(toy, cli, refused):
    Path("mine.py").write_text(OWN_MODEL)
    api.train("mine.py:Overlap")
    api.blend(method="mean", name="b")
    flags = (TEST, "--model", "mine.py:Overlap", "--out", "p.csv")
    assert "changed" not in cli("predict", "--blend", "b", *flags).err
    Path("mine.py").write_text(f"{OWN_MODEL}\n# a remark")
    assert "stored predictions" in cli("predict", "--blend", "b", *flags).err
    Path("mine.py").write_text(OWN_MODEL.replace("return np", "return 1 - np"))
    assert "overlap" in refused("predict", "--blend", "b", *flags)
    assert "31 of 31" in cli("predict", "--run", "overlap", *flags).err
    assert toys.column("p.csv", "prediction").tolist() == [1 - row % 2 for row in range(31)]


def test_a_class_from_a_cell_predicts(toy):
    cell = {"__name__": "__main__"}
    exec(OWN_MODEL, cell)
    api.train(cell["Overlap"])
    result = api.predict(TEST, blend=api.blend(method="mean").name, model=[cell["Overlap"]])
    assert result.to_frame().prediction.tolist() == [row % 2 for row in range(31)]


@pytest.mark.parametrize("precision", ["bf16", "fp32"])
def test_predictions_are_computed_and_never_taken_from_the_stored_files(trained, precision):
    computed = api.predict("lexical", TEST).to_frame()
    for run in trained.glob("folds/lexical/seed0/*"):
        (run / "run.json").write_text(json.dumps(toys.read_json(run / "run.json") | {"precision": precision}))
        rounded = toys.column(run / "test.csv").round(2)
        toys.write_csv(run / "test.csv", ["id", "probability"], zip(computed.id, rounded, strict=True))
    assert api.predict("lexical", TEST).to_frame().equals(computed)
    assert not np.allclose(api.probabilities("lexical", "test").probability, computed.probability, atol=1e-4)


def test_an_incomplete_seed_counts_neither_in_predict_nor_in_probabilities(trained):
    api.train("lexical", name="uneven")
    whole = api.predict("uneven", TEST).to_frame().probability
    api.train("lexical", name="uneven", seed=1, fold=0)
    assert api.predict("uneven", TEST).to_frame().probability.equals(whole)
    assert np.allclose(api.probabilities("uneven", "test").probability, whole, atol=2e-6)
    assert not np.allclose(api.predict("uneven:1", TEST).to_frame().probability, whole, atol=1e-3)


def test_the_competitions_labels_columns_and_ids_need_no_flags_again(here):
    rows = [(first, second, 1 - label) for first, second, label in toys.easy_rows(60)]
    Path("data").mkdir()
    toys.write_csv("data/train.csv", ["asked", "archived", "label"], rows)
    toys.write_csv("data/test.csv", ["asked", "archived"], [row[:2] for row in rows[:4]])
    toys.write_csv("data/sample_submission.csv", ["nr", "differs"], [(number, 0) for number in range(1, 5)])
    api.prepare(folds=2, read=api.ReadOptions(first_column="asked", second_column="archived", positive_label="0"))
    api.train("lexical")
    api.blend(method="mean", name="b")
    assert api.predict("data/train.csv", blend="b", submission="s.csv").rows[0]["accuracy"] == 1
    assert toys.read_csv("s.csv") == [{"nr": str(at), "differs": str(row[2])} for at, row in enumerate(rows, 1)]


def test_predict_scores_labelled_pairs_and_keeps_its_input(trained, refused):
    result = api.predict("plain:1", "prepared/train.csv", out="p.csv")
    assert result.rows[0]["accuracy"] == (toys.column("p.csv", "prediction") == toys.prepared().train.labels).mean()
    assert "input itself" in refused("predict", "--run", "plain", "prepared/test.csv", "--out", "prepared/test.csv")
