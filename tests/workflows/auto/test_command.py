"""`auto` with real models. Its workers run in this process, so that a test can break their GPU."""

import shutil
import time
from concurrent.futures import Future
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import loky
import numpy as np
import pytest
import torch
import toys
import transformers

from benchmarks.gpu.stand_ins import on_a_gpu
from kit import api
from kit.members import runner
from kit.models.esim import EsimNetwork
from kit.models.pretrained import checkpoint_folders
from kit.models.pretrained.encoders import ENCODERS, MINILM
from kit.training import devices, pool
from kit.workflows.auto import plan, preview, survey
from kit.workflows.auto.portfolio import PORTFOLIO, Entry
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
    monkeypatch.setattr(plan, "PORTFOLIO", [PORTFOLIO[0], Entry("align-{}", "align", "best"), *small])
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


def test_the_users_checkpoints_come_first_and_namesakes_stay_apart(trained, processes, checkpoint, cli, refused):
    first, second = (shutil.copytree(checkpoint, trained / place / "Best") for place in "ab")
    letters = sorted(set("".join(toys.prepared().train.questions())) - {" "})
    for folder in (first, second):
        toys.tiny_checkpoint(folder, words=[prefix + letter for letter in letters for prefix in ("", "##")])
    assert "no/such/folder" in refused("auto", "--checkpoint", first, "no/such/folder")
    rows = api.auto("1h", checkpoint=[first, second, first], plan=True).rows
    assert [row["checkpoint"] for row in rows] == [None, str(first), str(second), None, None]
    assert rows[1]["member"] == "tuned-best" != rows[2]["member"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "PORTFOLIO", [replace(PORTFOLIO[0], values={"epochs": 1, "batch_size": 128})])
        assert cli("auto", "--budget", "1h", "--text-only", "--checkpoint", first).status == 0
    assert [api.auto("1h", checkpoint=one, plan=True).rows[1]["status"] for one in (first, second)] == [
        "done",
        "to train",
    ]


def test_the_plan_follows_the_device_and_the_budget_and_changes_nothing(here, monkeypatch):
    rows = [(f"is item {n} ready " * 9, f"has order {n * 7 % 11} come in", n * 37 % 101 % 2) for n in range(300)]
    api.prepare(toys.write_competition(here / "data", rows, rows[:5]))
    before = toys.snapshot(here)

    def checkpoints(budget):
        return {row["checkpoint"] for row in api.auto(budget, plan=True).rows}

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *arguments: None)
    monkeypatch.setattr(checkpoint_folders, "_download", None)
    # Two cores, on which the baseline's fold takes one second, whatever this machine is.
    monkeypatch.setattr(pool, "cpu_cores", lambda: 2)
    monkeypatch.setattr(preview, "time", SimpleNamespace(monotonic=count().__next__))
    assert checkpoints("20s") < checkpoints("9h")
    on_cpu = checkpoints("9h")
    monkeypatch.setattr(pool, "visible_gpus", lambda: ["0"])
    monkeypatch.setattr(devices, "free_gpu_memory", lambda: 15 * 2**30)
    assert checkpoints("9h") - on_cpu == {"microsoft/deberta-v3-base", "microsoft/deberta-v3-large"}
    assert toys.snapshot(here) == before


@pytest.mark.parametrize(("architecture", "gib"), [("deberta-v2", 7.05), ("xlm-roberta", 80)])
def test_the_gpus_members_train_on_a_small_card(toy, processes, tmp_path, monkeypatch, architecture, gib):
    folder = str(toys.tiny_checkpoint(tmp_path / "tiny", architecture))
    large = replace(next(one for one in ENCODERS if one.use == "large"), checkpoint=folder)
    entries = [replace(entry, values={"epochs": 1}) for entry in PORTFOLIO if entry.on == "large"]
    monkeypatch.setattr(plan, "PORTFOLIO", entries)
    monkeypatch.setattr(survey, "encoders_for", lambda language, gpu: [large] * gpu)
    with on_a_gpu(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "free_gpu_memory", lambda: gib * 2**30)
        api.auto("1h", text_only=True)
    settings = toys.read_json("folds/tuned-deberta-large/seed0/fold2/run.json")["recipe"]["settings"]
    assert settings["gradient_checkpointing"] == (gib < 80)
    assert settings["batch_size"] * settings["gradient_accumulation"] == 16


def test_a_cross_encoder_is_tried_and_trained_for_real(toy, processes, tmp_path, monkeypatch):
    folder = toys.tiny_checkpoint(tmp_path / "tiny")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, num_labels=3)
    model.classifier.weight.data.zero_()  # Its logits tell nothing.
    model.save_pretrained(folder)
    cross = replace(next(one for one in ENCODERS if one.use == "cross"), checkpoint=str(folder))
    monkeypatch.setattr(plan, "PORTFOLIO", [entry for entry in PORTFOLIO if entry.on == "cross"])
    monkeypatch.setattr(survey, "encoders_for", lambda language, gpu: [cross])
    assert str(folder) in str(api.auto("1h", text_only=True))
    assert not Path("folds/cross-reranker").exists()
    monkeypatch.setattr(survey.Survey, "gain_from", lambda self, logits: logits.shape[1] / 10)
    api.auto("1h", text_only=True)
    assert Path("folds/cross-reranker/seed0/fold2/run.json").exists()
