"""`auto` with real models. Its workers run in this process, so that a test can break their GPU."""

import time
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import loky
import numpy as np
import pytest
import torch
import toys

from kit import api
from kit.members import runner
from kit.models.esim import EsimNetwork
from kit.models.pretrained.encoders import MINILM
from kit.training import pool
from kit.workflows.auto import plan
from kit.workflows.auto.portfolio import Entry
from kit.workflows.auto.scheduler import Scheduler
from kit.workflows.auto.submission import Submission
from kit.workflows.blend.options import BlendOptions
from kit.workspace.layout import Workspace


@pytest.fixture
def processes(monkeypatch):
    """The workers that were started. `auto` wants two small members."""
    started = []

    def submit(work):
        future = Future()
        runner.prepared_once.cache_clear()  # A real worker serves one workspace.
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
        return future

    def start(*arguments, **options):
        started.append(options["env"])
        return SimpleNamespace(submit=submit, shutdown=lambda kill_workers: None)

    small = [Entry("esim", "esim", values={"epochs": 1}), Entry("cnn", "cnn", values=toys.SMALL_CNN)]
    monkeypatch.setattr(plan, "PORTFOLIO", [Entry("align-{}", "align", "best"), *small])
    monkeypatch.setattr(plan, "_MOST_SEEDS", 1)
    monkeypatch.setattr(pool, "cpu_cores", lambda: 1)
    monkeypatch.setattr(loky, "ProcessPoolExecutor", start)
    return started


def test_a_budget_too_small_for_lexical_is_refused(toy, refused):
    assert "--budget" in refused("auto", "--budget", "1s")


def test_a_cuda_error_costs_its_member_and_a_missing_hub_its_encoder(toy, processes, monkeypatch, cli):
    def broken(self, batch):
        raise RuntimeError("CUDA error: an illegal memory access was encountered\nCompile with TORCH_USE_CUDA_DSA")

    monkeypatch.setattr(EsimNetwork, "logits", broken)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *arguments: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *arguments: 1 / 0)
    status, out, _ = cli("auto", "--budget", "1h", "--text-only", "--name", "mine")
    assert status == 0
    (failed,) = [line for line in out.splitlines() if line.startswith("esim failed")]
    assert "CUDA error" in failed
    assert "TORCH_USE_CUDA_DSA" not in out
    assert MINILM in out
    assert [row["name"] for row in api.runs().rows] == ["cnn", "lexical"]
    assert len(toys.read_csv("submissions/mine.csv")) == 31
    assert len(processes) == 4  # Two downloads, and a new worker after the error.


def test_a_member_that_lacks_memory_is_trained_in_smaller_batches(trained, processes, monkeypatch):
    logits = EsimNetwork.logits

    def small_memory(self, batch):
        if self.training and len(batch["labels"]) > 16:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return logits(self, batch)

    monkeypatch.setattr(EsimNetwork, "logits", small_memory)
    before = toys.snapshot(trained / "folds/lexical")
    assert "esim failed" in str(api.auto("1h", text_only=True))
    settings = toys.read_json("folds/esim-small-batches/seed0/fold2/run.json")["recipe"]["settings"]
    assert (settings["batch_size"], settings["gradient_accumulation"]) == (16, 4)
    assert toys.snapshot(trained / "folds/lexical") == before


def test_the_submission_is_replaced_only_by_a_better_one(toy):
    labels, draws = toys.prepared().train.labels, np.random.default_rng(0)
    submission = Submission(Workspace.at("."), toys.prepared(), BlendOptions(method="mean"), 0)

    def blend_with(name, noise):
        signal = (0.3 + 0.4 * np.resize(labels, 211) + draws.normal(0, noise, 211)).clip(0.01, 0.99)
        toys.add_member(name, signal[:180], signal[180:])
        result = submission.finish(time.monotonic() + 60, 1)
        return result.members, result.path.read_bytes()

    first = blend_with("fair", 0.12)
    assert blend_with("poor", 0.6) == first
    api.runs(delete="poor")
    assert blend_with("good", 0.02)[0] != first[0]
    assert len(list(Path("submissions").glob("*.csv"))) == 1


def test_a_killed_auto_leaves_a_submission_and_the_same_command_goes_on(trained, processes, monkeypatch, refused):
    def killed(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Scheduler, "_start_member", lambda self, worker: self.submission.best and killed())
        api.auto("1h", text_only=True, name="mine")
    assert len(toys.read_csv("submissions/mine.csv")) == len(toys.prepared().test)
    left = toys.read_json("blends/mine/blend.json")["metrics"]["accuracy"]
    monkeypatch.setattr(Scheduler, "_start_member", lambda self, worker: None)
    assert api.auto("1h", text_only=True, name="mine").metrics["accuracy"] >= left
    assert "mine" in refused("auto", "--name", "mine")
