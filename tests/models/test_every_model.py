"""The checks that every model passes, on every kind of task that it serves. They share two fits of each case."""

import shutil
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import toy_tasks
import toys

from kit import api
from kit.members.loading import load_model
from kit.members.recipes import ModelRequest
from kit.models import Classes, Context, Graded, Pairs, Task
from kit.models.registry import MODELS, find_model
from kit.training.runtime import Runtime
from kit.workspace.layout import Workspace
from kit.workspace.runs import RunKey, load_run

TASKS = {
    "binary": Task(),
    "ordered": Task(ordered=True),
    "classes": Task(Classes(toy_tasks.CLASSES)),
    "graded": Task(Graded(0, 5), context=("context",)),
}
# These are `transformer` with other defaults.
PRESET_ONLY = ("minilm", "mbert")
CASES = {
    f"{name}-{kind}": (kind, name, {})
    for kind, task in TASKS.items()
    for name in MODELS
    if find_model(name).kind.serves(task) and (kind == "binary" or name not in PRESET_ONLY)
} | {
    f"{name}-prose": ("binary", name, {"reading": "prose", "subwords": False}) for name in ("cnn", "bigru", "attention")
}
AWKWARD = Pairs(["", "😀🎉", "خبز " * 3000, "x" * 50_000, "نجم قمر", "؟"], ["", "خبز", "عسل", "", "نجم", "!!"])


@pytest.fixture(scope="module")
def workspaces(tmp_path_factory):
    """For each kind, a workspace, and its twin in which the labels of fold 0 are shuffled."""
    made = {}
    for kind, task in TASKS.items():
        plain, shuffled = made[kind] = tmp_path_factory.mktemp(kind), tmp_path_factory.mktemp("shuffled")
        toy_tasks.write_task(plain / "data", kind, columns=bool(task.context))
        order = "ordered" if task.ordered else "symmetric"
        api.prepare(folds=3, order=order, workspace=plain)
        assert toys.prepared(plain).task == task
        file = shutil.copytree(plain / "data", shuffled / "data") / "train.csv"
        frame, rows = pd.read_csv(file), toys.prepared(plain).rows_in(0)
        frame.loc[rows, "label"] = np.random.default_rng(0).permutation(frame.label[rows])
        frame.to_csv(file, index=False)
        api.prepare(assignment=plain / "folds/assignment.csv", order=order, workspace=shuffled)
    return made


@pytest.fixture(scope="module", params=CASES)
def runs(request, workspaces, checkpoint):
    kind, model, changes = CASES[request.param]
    small = {"epochs": 4, "batch_size": 16, "hidden_size": 16, "embedding_size": 16, "checkpoint": checkpoint}
    fields = find_model(model).kind.settings_type.__dataclass_fields__
    settings = {key: value for key, value in small.items() if key in fields} | changes
    if "both_orders" in fields:  # A random network's states say little, and need a looser fit.
        settings["inverse_penalty"] = 1.0
    if "reading" in fields:
        settings["epochs"] = 15
    if "fast_path" in fields:
        settings |= {"learning_rate": 5e-3, "epochs": 4 if kind == "binary" else 8}
    for folder in workspaces[kind]:
        api.train(model, fold=0, name=request.param, settings=settings, precision="fp32", workspace=folder)
    return [load_run(Workspace.at(folder), RunKey(request.param, 0, 0)) for folder in workspaces[kind]]


def score(run):
    return run.record.metrics.get("pearson") or run.record.metrics["accuracy"]


def test_every_trainable_parameter_gets_a_gradient(runs):
    stored = load_model(runs[0])
    if not stored.is_network:
        assert not hasattr(stored, "network")
        return
    model, pairs = (
        type(stored)(stored.settings, Runtime(workspace=runs[0].workspace)),
        toys.prepared(runs[0].workspace.root).train,
    )
    reached, trainable = set(), set()

    def train_one_step(network, examples, *_):
        network.train()(examples.batch(np.arange(len(pairs)), np.random.default_rng(0))).backward()
        for name, weights in network.named_parameters():
            trainable.update([name] if weights.requires_grad else [])
            reached.update([name] if weights.grad is not None and weights.grad.any() else [])

    with mock.patch("kit.models.base.network.train_network", train_one_step):
        model.fit(pairs, Context(questions=pairs.questions(), task=stored.task))
    assert trainable
    assert trainable - reached == set()


def test_learns(runs):
    assert score(runs[0]) >= 0.75


def test_is_repeatable_and_blind_to_its_held_out_labels(runs):
    plain, shuffled = runs
    for file in ("oof.csv", "test.csv"):
        assert (plain.folder / file).read_bytes() == (shuffled.folder / file).read_bytes()
    assert score(shuffled) < 0.7


def test_saved_weights_give_the_stored_predictions(runs):
    run, root = runs[0], runs[0].workspace.root
    api.predict(run.key.name, root / "data/test.csv", out=root / "out.csv", workspace=root)
    stored = pd.read_csv(run.folder / "test.csv").drop(columns="id")
    assert pd.read_csv(root / "out.csv")[stored.columns].to_numpy() == pytest.approx(stored.to_numpy(), abs=1e-5)
    assert {file.suffix for file in (run.folder / "weights").iterdir()} <= {".json", ".safetensors", ".txt"}


def test_scores_a_pair_alike_in_any_batch_however_awkward(runs):
    model, pairs = load_model(runs[0]), toys.prepared(runs[0].workspace.root).test.take(range(6)) + AWKWARD
    together = model.predict(pairs)
    shares = model.task.target.scaled(together)
    assert ((shares >= 0) & (shares <= 1)).all()
    assert np.concatenate([model.predict(pairs.take([row])) for row in range(len(pairs))]) == pytest.approx(
        together, abs=1e-5
    )
    assert model.predict(pairs.take(reversed(range(len(pairs)))))[::-1] == pytest.approx(together, abs=1e-5)
    assert model.count_cut(AWKWARD) >= 1
    assert model.count_cut(pairs.take(range(6))) == 0


def test_only_an_ordered_task_makes_the_order_of_a_pair_matter_much(runs):
    model, pairs = load_model(runs[0]), toys.prepared(runs[0].workspace.root).test
    if type(model).serves(TASKS["ordered"]):
        moved = model.predict(pairs) - model.predict(replace(pairs, first=pairs.second, second=pairs.first))
        assert (np.abs(moved).mean() > 0.4) == model.task.ordered


@pytest.mark.parametrize("name", ["align", "frozen", "frozen_cross", "bert_esim"])
def test_the_context_reaches_the_models_on_a_frozen_encoder(name, checkpoint, tmp_path):
    labels, kind = np.arange(64) // 2 % 2, find_model(name).kind
    first, second, _ = map(list, zip(*toys.easy_rows(64), strict=True))
    pairs = Pairs(first, second, labels, {"code": np.array(toys.UNSEEN, dtype=object)[labels]})
    values = {"epochs": 6, "batch_size": 16, "hidden_size": 8, "embedding_size": 16} if kind.is_network else {}
    values |= {"frozen": {"vector_weight": 1.0}, "frozen_cross": {"inverse_penalty": 1.0}}.get(name, {})
    model = kind(kind.settings_type(checkpoint=str(checkpoint), **values), Runtime(workspace=Workspace(tmp_path)))
    model.fit(pairs.take(range(48)), Context(task=Task(context=("code",))))
    assert np.mean((model.predict(pairs.take(range(48, 64))) > 0.5) == labels[48:]) > 0.85


@pytest.mark.parametrize("kind", ["ordered", "classes", "graded"])
def test_a_model_that_cannot_learn_a_task_says_so_at_once(kind, workspaces, refused):
    assert "lexical" in refused("train", "--model", "elmo_focus", "--workspace", workspaces[kind][0])


@pytest.mark.parametrize("name", MODELS)
def test_every_setting_says_what_it_does(name):
    assert [row["setting"] for row in api.models(name).rows if not row["what it does"]] == []


@pytest.mark.parametrize("name", MODELS)
def test_presets_and_search_space_are_valid_settings(name):
    found = find_model(name)
    our_own = ("lexical", "align", "esim", "bert_esim", "frozen", "frozen_cross", "minilm", "transformer")
    assert ("paper" in found.kind.presets) == (name not in our_own)
    for preset in found.kind.presets:
        ModelRequest(found, preset).settings()
    assert found.kind.search_space
    for key, span in found.kind.search_space.items():
        for value in (span.low, span.high) if hasattr(span, "low") else span:
            assert getattr(ModelRequest(found, values={key: value}).settings(), key) == value
