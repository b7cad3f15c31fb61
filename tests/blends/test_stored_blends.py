"""A stored blend on new pairs. Its members' stored test probabilities stand in for their models."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import toys

from kit import api
from kit.blends.methods.crossfit import METHODS
from kit.blends.stored import load_blend
from kit.workspace.blends import load_blends, member_faults
from kit.workspace.layout import Workspace

HERE = Workspace(Path())


def load(name):
    return load_blend(HERE, toys.prepared(), name)


def assert_repeats_its_stored_answers(name):
    blend, stored, test = load(name), toys.column(f"blends/{name}/test.csv"), toys.prepared().test
    for rows in (np.arange(len(test)), np.arange(len(test))[::-3]):
        probabilities, _ = blend.predict(test.take(rows), {str(seed): seed.test[rows] for seed in blend.seeds})
        assert probabilities == pytest.approx(stored[rows], abs=2e-6), name


def faults(name):
    return member_faults(HERE, load_blends(HERE)[name])


@pytest.mark.parametrize(("metric", "rate"), [("accuracy", None), ("f1", 0.2)])
def test_every_method_repeats_its_answers_for_any_part_of_the_test_file(trained, metric, rate):
    api.prepare(sample=True, metric=metric)
    for method in METHODS:
        result = api.blend(method=method, name=method, positive_rate=rate)
        assert_repeats_its_stored_answers(method)
        blend = load(method)
        predictions = blend.predict(toys.prepared().test, {str(seed): seed.test for seed in blend.seeds})[1]
        assert predictions.tolist() == toys.column(result.path, "Prediction").tolist()


def test_released_blends_repeat_their_answers_until_a_member_changes(here):
    shutil.unpack_archive(toys.ROOT / "tests/fixtures/format-1-whole.zip", here)
    api.train("lexical", full=True)
    for method in METHODS:
        assert_repeats_its_stored_answers(method)
        assert faults(method) == []
    api.train("lexical", settings={"inverse_penalty": 0.01}, force=True)
    for method in ("mean", "stack"):
        assert faults(method) == ["its member lexical:0 was replaced"]
        with pytest.raises(api.InputError, match="lexical:0 was replaced"):
            load(method)
    shutil.rmtree("folds/frozen")
    with pytest.raises(api.InputError, match="frozen:0 was deleted"):
        load("graph")


def test_a_changed_member_is_named_and_one_without_a_say_is_not_needed(trained):
    api.blend(method="mean", name="all")
    api.blend(method="vote", top=1, name="best")
    assert load("best").needed == ["lexical:0"]
    for path in Path("folds").glob("*/*/*/*.csv"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    api.train("lexical", full=True)
    assert faults("all") == []
    assert [key.fold for key in load("all").predicting_keys["lexical:0"]] == [0, 1, 2]
    shutil.rmtree("folds/plain/seed1/fold2")
    assert faults("all") == ["its member plain:1 was deleted in part (fold2)"]
    shutil.rmtree("folds/plain")
    toys.add_member("plain", np.linspace(0, 1, 545), np.linspace(0, 1, 130))
    with pytest.raises(api.InputError, match=r"plain:0.*replaced.*plain:1.*deleted"):
        load("all")
    assert_repeats_its_stored_answers("best")


def test_what_cannot_be_loaded_says_why(trained):
    api.blend(files=api.blend(method="stack", name="stack").path, name="files")
    path = Path("blends/stack/fitted.json")
    path.write_text(path.read_text().replace("num_leaves=", "num_leaves=9"))
    for name, why in {"stack": "damaged", "files": "finished files", "stak": "unknown blend"}.items():
        with pytest.raises(api.InputError, match=why):
            load(name)
