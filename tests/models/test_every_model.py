"""The checks that every registered model passes. Each is fitted twice, and the checks share the fits."""

from unittest import mock

import numpy as np
import pytest
import toys

from kit import api
from kit.members.loading import load_model
from kit.members.recipes import ModelRequest
from kit.models import Context, Pairs
from kit.models.registry import MODELS, find_model
from kit.training.runtime import Runtime
from kit.workspace.layout import Workspace
from kit.workspace.runs import RunKey, load_run

CASES = {name: (name, {}) for name in MODELS} | {
    f"{name}-prose": (name, {"reading": "prose", "subwords": False}) for name in ("cnn", "bigru", "attention")
}
AWKWARD = Pairs(["", "😀🎉", "خبز " * 3000, "x" * 50_000, "نجم قمر", "؟"], ["", "خبز", "عسل", "", "نجم", "!!"])


@pytest.fixture(scope="module")
def workspaces(tmp_path_factory, toy_data):
    plain = tmp_path_factory.mktemp("plain")
    api.prepare(toy_data, folds=3, workspace=plain)
    return plain, toys.with_flipped_fold(plain, tmp_path_factory.mktemp("flipped"), 0)


@pytest.fixture(scope="module", params=CASES)
def runs(request, workspaces, checkpoint):
    model, changes = CASES[request.param]
    small = {"epochs": 4, "batch_size": 16, "hidden_size": 16, "embedding_size": 16, "checkpoint": checkpoint}
    fields = find_model(model).kind.settings_type.__dataclass_fields__
    settings = {key: value for key, value in small.items() if key in fields} | changes
    if "reading" in fields:
        settings["epochs"] = 15
    if "fast_path" in fields:
        settings["learning_rate"] = 5e-3
    for folder in workspaces:
        api.train(model, fold=0, name=request.param, settings=settings, precision="fp32", workspace=folder)
    return [load_run(Workspace.at(folder), RunKey(request.param, 0, 0)) for folder in workspaces]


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
        model.fit(pairs, Context(questions=pairs.questions()))
    assert trainable
    assert trainable - reached == set()


def test_learns(runs):
    assert runs[0].record.metrics["accuracy"] >= 0.75


def test_is_repeatable_and_blind_to_its_held_out_labels(runs):
    plain, flipped = runs
    for file in ("oof.csv", "test.csv"):
        assert (plain.folder / file).read_bytes() == (flipped.folder / file).read_bytes()
    assert flipped.record.metrics["accuracy"] == pytest.approx(1 - plain.record.metrics["accuracy"])


def test_saved_weights_give_the_stored_predictions(runs, toy_data, tmp_path):
    run = runs[0]
    api.predict(run.key.name, toy_data / "test.csv", out=tmp_path / "out.csv", workspace=run.workspace.root)
    assert toys.column(tmp_path / "out.csv") == pytest.approx(toys.column(run.folder / "test.csv"), abs=1e-5)
    assert {file.suffix for file in (run.folder / "weights").iterdir()} <= {".json", ".safetensors", ".txt"}


def test_scores_a_pair_alike_in_any_batch_however_awkward(runs):
    model, pairs = load_model(runs[0]), toys.prepared(runs[0].workspace.root).test.take(range(6)) + AWKWARD
    together = model.predict(pairs)
    assert ((together >= 0) & (together <= 1)).all()
    assert np.concatenate([model.predict(pairs.take([row])) for row in range(len(pairs))]) == pytest.approx(
        together, abs=1e-5
    )
    assert model.predict(pairs.take(reversed(range(len(pairs)))))[::-1] == pytest.approx(together, abs=1e-5)
    assert model.predict(Pairs([], [])).shape == (0,)
    assert model.count_cut(AWKWARD) >= 1
    assert model.count_cut(pairs.take(range(6))) == 0


@pytest.mark.parametrize("name", MODELS)
def test_presets_and_search_space_are_valid_settings(name):
    found = find_model(name)
    our_own = ("lexical", "align", "esim", "bert_esim", "frozen", "minilm", "transformer")
    assert ("paper" in found.kind.presets) == (name not in our_own)
    for preset in found.kind.presets:
        ModelRequest(found, preset).settings()
    assert found.kind.search_space
    for key, span in found.kind.search_space.items():
        for value in (span.low, span.high) if hasattr(span, "low") else span:
            assert getattr(ModelRequest(found, values={key: value}).settings(), key) == value
