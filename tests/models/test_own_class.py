"""A model that is a class in a notebook's cell, and arguments as a notebook holds them."""

import pickle
import sys
import types
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import toys

from kit import api
from kit.models import Model, Settings
from kit.models.lexical import Lexical
from kit.models.registry import find_model

CELL = """
import json
from dataclasses import dataclass
import numpy as np
from kit.models import Model, Range, Settings

SLOPE, PARAMETERS, CACHE = 8.0, {"middle": 0.3}, {}

@dataclass(frozen=True)
class Knobs(Settings):
    shift: float = 0.0
    place: str = ""

def overlap(first, second):
    a, b = set(first.split()), set(second.split())
    return CACHE.setdefault((first, second), len(a & b) / len(a | b))

class Overlap(Model):
    settings_type = Knobs
    search_space = {"shift": Range(-0.2, 0.2)}
    fits = 0

    def fit(self, pairs, context):
        Overlap.fits += 1
        self.middle = PARAMETERS["middle"] + self.settings.shift

    def predict(self, pairs):
        shared = np.array([overlap(*pair) for pair in zip(pairs.first, pairs.second)])
        return 1 / (1 + np.exp(-SLOPE * (shared - self.middle)))

    def save(self, folder):
        (folder / "middle.json").write_text(json.dumps(self.middle))

    def load(self, folder, context):
        self.middle = json.loads((folder / "middle.json").read_text())
"""


def run_cell(source=CELL, name="__main__"):
    namespace = {"__name__": name} if name else {}
    exec(compile(source, "<cell>", "exec"), namespace)
    return namespace["Overlap"]


def statuses(result):
    return {row["status"] for row in result.rows}


def test_a_class_trains_tunes_and_predicts(toy):
    kind = run_cell()
    assert min(row["accuracy"] for row in api.train(kind).rows) > 0.9
    assert statuses(api.train(kind)) == {"already done"}, "its cache and its counter have changed, but not its code"
    assert statuses(api.train(run_cell(f"# Run again, further down.\n\n{CELL}"))) == {"already done"}
    assert "shift" in str(api.models(kind))
    api.predict("overlap", "prepared/test.csv", model=kind, out="p.csv")
    assert toys.column("p.csv") == pytest.approx(toys.column("folds/overlap/seed0/fold0/test.csv"))
    following = api.tune(kind, trials=np.int64(2)).notes[-1].removeprefix("Next: ")
    assert statuses(eval(following, {"api": api, "Overlap": kind})) == {"trained"}


@pytest.mark.parametrize("module", ["__main__", None])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("shared - self.middle", "self.middle - shared"),
        ("a | b", "a ^ b"),
        ("8.0", "9.0"),
        ("0.3", "0.4"),
        ("shift: float = 0.0", "shift: float = 0.1"),
    ],
)
def test_an_edit_of_the_class_or_of_what_it_uses_changes_its_hash(old, new, module):
    first, again, edited = (find_model(run_cell(source, module)) for source in (CELL, CELL, CELL.replace(old, new)))
    assert first.file_hash == again.file_hash != edited.file_hash


def test_an_edited_class_is_another_recipe_and_its_new_default_counts(toy):
    api.train(run_cell(), fold=0)
    with pytest.raises(api.InputError, match="the content of the class"):
        api.train(run_cell(CELL.replace("8.0", "9.0")))
    api.train(run_cell(CELL.replace("shift: float = 0.0", "shift: float = 0.1")), fold=0, force=True)
    assert toys.read_json("folds/overlap/seed0/fold0/run.json")["recipe"]["settings"]["shift"] == 0.1


def test_a_worker_trains_a_class_from_a_cell_and_a_new_kernel_knows_its_runs(toy):
    script = """
from kit import api
from kit.training.runtime import Runtime
from kit.members import fold_loop, recipes, runner
from kit.training import pool

request, options = recipes.make_request(Overlap, "default", None, {}), fold_loop.TrainOptions(folds=[0])
with pool.Worker({}) as worker:
    worker.submit(job := pool.Job("overlap", lambda: runner.train_runs(request, options, Runtime())))
    worker.wait()
    print(*job.result)
"""
    assert toys.finish(toys.start("-c", CELL + script, PYTHONHASHSEED="1")).strip() == "overlap/seed0/fold0"
    assert statuses(api.train(run_cell(), fold=0)) == {"already done"}


def test_an_imported_class_is_the_same_model_as_its_name_or_file(toy, monkeypatch):
    assert find_model(Lexical) == find_model("lexical")
    Path("mine.py").write_text(CELL)
    module = types.ModuleType("mine")
    module.__file__ = "mine.py"
    monkeypatch.setitem(sys.modules, "mine", module)
    exec(CELL, vars(module))
    api.train(module.Overlap, fold=0)
    assert statuses(api.train("mine.py:Overlap", fold=0)) == {"already done"}
    sent = cloudpickle.dumps(find_model("mine.py:Overlap"))
    assert b"kit_user_model" not in sent
    assert pickle.loads(sent).recorded == "mine.py:Overlap"


def test_what_is_no_model_is_refused_with_the_reason(toy):
    class Half(Model):
        def fit(self, pairs, context): ...

    class Undecorated(Settings):
        size: int = 3

    whole = run_cell()
    unsettled = type("Unsettled", (whole,), {"settings_type": Undecorated})
    reasons = {Half: "must define predict", dict: "must extend", whole(None): "class itself", unsettled: "a dataclass"}
    for model, reason in reasons.items():
        with pytest.raises(api.InputError, match=reason):
            api.train(model)


def test_numpy_numbers_paths_and_the_home_folder_are_taken(toy, monkeypatch):
    monkeypatch.setenv("HOME", str(toy.parent))
    kind, place = run_cell(), Path("~/workspace")
    settings = {"shift": np.float32(0.1), "place": Path("~/vectors")}
    api.train(kind, fold=np.arange(2), seed=np.int64(3), settings=settings, workspace=place)
    record = toys.read_json("folds/overlap/seed3/fold1/run.json")
    assert (record["seed"], record["fold"]) == (3, 1)
    assert record["recipe"]["settings"].items() >= {"shift": 0.1, "place": str(toy.parent / "vectors")}.items()
    config = "~/workspace/folds/overlap/seed3/fold1/run.json"
    again = api.train(kind, config=config, settings={"place": "~/vectors"}, fold=np.int8(0), seed=[np.uint32(3)])
    assert statuses(again) == {"already done"}
