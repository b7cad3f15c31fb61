"""How `train` uses GPUs and shows its progress. Stand-ins replace the GPU, and the workers run in this process."""

import io
import pickle
import sys
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import loky
import psutil
import pytest
import torch
import toys

from benchmarks.gpu.stand_ins import on_a_gpu
from kit import api
from kit.members import runner
from kit.models.inception import Siamese
from kit.models.transformer import CrossEncoder
from kit.training import capture, devices, loop, pool
from kit.workflows.train import display

pytestmark = pytest.mark.skipif(toys.ON_GPU, reason="these set their own GPUs")
CNN = toys.SMALL_CNN | {"epochs": 1, "batch_size": 64}
GIB = 2**30


@pytest.fixture
def workers(monkeypatch):
    """The GPU of each worker that was started."""
    started = []

    def submit(work):
        future = Future()
        runner.prepared_once.cache_clear()  # A real worker serves one workspace.
        try:
            future.set_result(pickle.loads(pickle.dumps(work))())
        except Exception as error:
            future.set_exception(error)
        return future

    def start(count, env, **options):
        started.append(env["CUDA_VISIBLE_DEVICES"])
        return SimpleNamespace(submit=submit, shutdown=lambda kill_workers: None)

    monkeypatch.setattr(loky, "ProcessPoolExecutor", start)
    monkeypatch.setattr(pool, "cpu_cores", lambda: 8)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=30 * GIB))
    with on_a_gpu():
        yield started
        monkeypatch.undo()  # Later, it would put back stand-ins that a test had replaced.


def predictions(name):
    return Path(f"folds/{name}/seed0/fold0/oof.csv").read_bytes()


@pytest.mark.parametrize(
    ("gpus", "cores", "host", "free", "expected"),
    [(1, 16, 100, 80, 4), (2, 4, 29, 15, 2), (1, 16, 100, 5, 2), (1, 16, 10, 80, 3), (2, 1, 1, 1, 1)],
)
def test_small_runs_share_a_gpu_within_its_memory_and_the_hosts(monkeypatch, gpus, cores, host, free, expected):
    monkeypatch.setattr(pool, "cpu_cores", lambda: cores)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=host * GIB))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(devices, "gpu_works", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda index: ((free + index) * GIB, 99 * GIB))
    assert runner.runs_per_gpu(list("01"[:gpus])) == expected


def test_small_runs_are_spread_over_all_gpus_and_large_ones_get_one_each(toy, workers, checkpoint, monkeypatch):
    monkeypatch.setattr(pool, "visible_gpus", lambda: ["4", "7"])
    api.train("cnn", settings=CNN)
    assert workers == ["4", "7", "4"]
    api.train("minilm", settings={"checkpoint": checkpoint, "epochs": 1})
    assert workers[3:] == ["4", "7"]


def test_running_out_of_memory_means_fewer_at_once_and_in_the_end_a_message(toy, workers, cli, monkeypatch):
    forward, fits_from = Siamese.forward, 4

    def crowded(self, batch):
        if len(workers) < fits_from:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(self, batch)

    monkeypatch.setattr(Siamese, "forward", crowded)
    status, out, err = cli("train", "--model", "cnn", *toys.flags(CNN))
    assert (status, out.count("trained"), len(workers)) == (0, 3, 4)
    assert err.count("warning:") == 1
    fits_from = 99
    status, _, err = cli("train", "--model", "cnn", "--name", "more", *toys.flags(CNN))
    assert status == 1
    assert "gradient_accumulation=2" in err.partition("error:")[2]


def test_a_failed_capture_goes_on_in_a_new_worker_and_loses_no_epoch(toy, workers, cli, checkpoint, monkeypatch):
    command = ["train", "--model", "minilm", "--fold", 0, *toys.flags({"checkpoint": checkpoint, "epochs": 2})]
    cli(*command, "--name", "eager")
    with monkeypatch.context() as patch:
        patch.setattr(loop._Training, "_time_is_up", lambda training: training.position.epoch == 1)
        assert cli(*command, "--capture", "on", "--time-limit", "1h").status == 3
    forward = CrossEncoder.forward
    monkeypatch.setattr(CrossEncoder, "forward", lambda self, batch: (loss := forward(self, batch)) + 0 * loss.item())
    status, _, err = cli(*command, "--capture", "on")
    assert (status, len(workers)) == (0, 3)
    assert err.count("warning:") == 1
    assert "1 of 2" in err.partition("eager")[2]
    assert predictions("minilm") == predictions("eager")


@pytest.mark.parametrize(
    ("model", "settings", "reason"),
    [
        ("lexical", {"augment": "none"}, "only a transformer"),
        ("cnn", CNN, "only a transformer"),
        ("minilm", {"gradient_accumulation": 2}, "gradient_accumulation"),
        ("minilm", {"optimizer": "adagrad"}, "adagrad"),
        ("minilm", {"fast_path": False}, "own forward pass"),
        ("minilm", {}, "no GPU"),
    ],
)
def test_what_cannot_be_captured_says_so_in_one_line(toy, workers, cli, checkpoint, model, settings, reason):
    settings = settings | ({"checkpoint": checkpoint, "epochs": 1, "batch_size": 64} if model == "minilm" else {})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(capture, "CapturedStep", None)
        patch.setattr(devices, "is_asynchronous", lambda device: reason != "no GPU")
        status, _, err = cli("train", "--model", model, "--fold", 0, 1, "--capture", "on", *toys.flags(settings))
    (line,) = [line for line in err.splitlines() if "capture" in line]
    assert status == 0
    assert reason in line


def test_a_log_gets_a_line_for_each_run_and_the_result_ends_with_the_next_command(toy, cli):
    command = ["train", "--model", "cnn", *toys.flags(CNN)]
    assert cli(*command, "--fold", 0).out.endswith("Next: python -m kit.runs\n")
    _, out, err = cli(*command)
    assert [line.partition(":")[0] for line in err.splitlines()] == ["cnn/seed0/fold1", "cnn/seed0/fold2"]
    assert out.endswith("Next: python -m kit.blend\n")


@pytest.mark.parametrize("gpus", [[], ["0"]])
def test_a_terminal_gets_one_bar_for_all_runs_wherever_they_train(toy, workers, monkeypatch, gpus):
    terminal, progress = io.StringIO(), display.progress
    terminal.isatty = lambda: True

    def drawn_at_every_step(*arguments, **options):
        bar = progress(*arguments, **options)
        bar.delay = bar.mininterval = 0
        return bar

    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(display, "progress", drawn_at_every_step)
    monkeypatch.setattr(display, "_SECONDS_BETWEEN_POSTS", 0)
    monkeypatch.setattr(pool, "visible_gpus", lambda: gpus)
    api.train("cnn", fold=[0, 1], settings=CNN)
    bars = [line for line in terminal.getvalue().replace("\r", "\n").splitlines() if "|" in line]
    assert all(line.startswith("cnn: ") and "of 2 run(s)" in line and line.rstrip().endswith("left") for line in bars)
    assert list(dict.fromkeys(line.split()[1] for line in bars)) == ["0%", "12%", "38%", "50%", "62%", "88%", "100%"]
