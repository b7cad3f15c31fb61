"""Kills, time limits, full disks, several processes, and going on in another workspace."""

import socket
import time
from pathlib import Path

import loky
import numpy as np
import pytest
import torch
import toys
from hypothesis import given
from hypothesis import strategies as st

from kit import api
from kit.members import runner
from kit.models.inception import Siamese
from kit.training import loop, pool
from kit.training.batching import LengthBatches

CNN = toys.SMALL_CNN | {"gradient_accumulation": 2}
RUN = "folds/cnn/seed0/fold0"
# A user's model that pauses for good in its second epoch, or logs what each process sees.
WATCHED = """
import os, pathlib, time
from kit.models.inception import Cnn

class Watched(Cnn):
    def predict(self, pairs):
        while os.environ.get("PAUSE") and list(pathlib.Path().glob("folds/*/*/partial-*/checkpoint.safetensors")):
            pathlib.Path("paused").touch()
            time.sleep(1)
        return super().predict(pairs)

    def _encode(self, pairs):
        examples = super()._encode(pairs)

        class Logged:
            lengths = examples.lengths

            def batch(self, rows, random):
                if random:
                    with open(f"rows-{os.environ.get('RANK')}", "a") as log:
                        print(*rows, file=log)
                return examples.batch(rows, random)

        return Logged()
"""


def predictions(folder, run=RUN):
    return [Path(folder, run, file).read_bytes() for file in ("oof.csv", "test.csv")]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, toy_data):
    folder = tmp_path_factory.mktemp("unbroken")
    api.prepare(toy_data, folds=3, workspace=folder)
    api.train("cnn", settings=CNN, workspace=folder)
    return folder


@given(st.lists(st.integers(1, 9), min_size=1, max_size=80), st.integers(1, 9))
def test_batches_hold_every_row_once_and_only_the_last_is_short(lengths, size):
    batches = list(LengthBatches(np.array(lengths), size, np.random.default_rng(0)))
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    assert all(len(batch) == size for batch in batches[:-1])


def test_after_a_kill_the_same_command_ends_like_an_unbroken_run(toy, unbroken, cli):
    Path("watched.py").write_text(WATCHED)
    command = ["--model", "watched.py:Watched", "--name", "cnn", "--fold", 0, *toys.flags(CNN)]
    process = toys.start("-m", "kit.train", *command, PAUSE="1")
    while not Path("paused").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.1)
    process.kill()
    process.communicate()
    assert not api.runs().rows
    assert "resuming after 1 of 3 epochs" in cli("train", *command).err
    assert predictions(toy) == predictions(unbroken)
    assert not list(toy.rglob("checkpoint*"))


@pytest.mark.parametrize("steps", [2, 4, 6, 12])
def test_a_time_limit_stops_inside_an_epoch_and_from_goes_on_elsewhere(
    toy, unbroken, cli, monkeypatch, tmp_path, steps
):
    with monkeypatch.context() as patch:
        checks = iter(range(1, 99))
        patch.setattr(loop._Training, "_time_is_up", lambda self: next(checks) >= steps)
        status, _, err = cli("train", "--model", "cnn", "--fold", 0, "--time-limit", "1h", *toys.flags(CNN))
    assert status == 3
    assert "1 of 1 runs left: cnn/seed0/fold0" in err
    before = toys.snapshot(toy)
    outcome = cli(
        "train", "--model", "cnn", "--fold", 0, "--from", toy, "--workspace", tmp_path / "next", *toys.flags(CNN)
    )
    assert "resuming" in outcome.err
    assert predictions(tmp_path / "next") == predictions(unbroken)
    assert toys.snapshot(toy) == before


def test_running_out_of_memory_names_the_setting(toy, cli, monkeypatch):
    def exhausted(self, batch):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(Siamese, "forward", exhausted)
    status, _, err = cli("train", "--model", "cnn")
    assert status == 1
    assert "out of memory at batch_size 128" in err
    assert "batch_size=64 gradient_accumulation=2" in err


def test_accumulation_equals_a_larger_batch(toy):
    whole = toys.SMALL_CNN | {"dropout": 0, "schedule": "constant", "epochs": 2}
    api.train("cnn", fold=0, name="one", settings=whole | {"batch_size": 120})
    api.train("cnn", fold=0, name="three", settings=whole | {"batch_size": 40, "gradient_accumulation": 3})
    assert toys.column("folds/three/seed0/fold0/oof.csv") == pytest.approx(
        toys.column("folds/one/seed0/fold0/oof.csv"), abs=2e-3
    )


def test_two_launched_processes_train_one_fold_and_give_every_id_once(here):
    toys.write_competition(here / "data", toys.easy_rows(211), toys.easy_rows(401, seed=1))
    api.prepare(folds=3)
    Path("watched.py").write_text(WATCHED)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    team = {
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
    }
    command = ["-m", "kit.train", "--model", "watched.py:Watched", "--name", "cnn", "--fold", 0, *toys.flags(CNN)]
    processes = [toys.start(*command, RANK=rank, LOCAL_RANK=rank, **team) for rank in "01"]
    assert ["accuracy" in toys.finish(process) for process in processes] == [True, False]
    assert toys.read_json(f"{RUN}/run.json")["device"] == "2 x cpu"
    first_epochs = [set(" ".join(Path(f"rows-{rank}").read_text().splitlines()[:5]).split()) for rank in "01"]
    assert max(map(len, first_epochs)) <= 80
    assert len(set.union(*first_epochs)) == 140
    assert toys.column(f"{RUN}/oof.csv", "id").tolist() == toys.prepared().rows_in(0).tolist()
    api.predict("cnn", "data/test.csv", out="alone.csv", model="watched.py:Watched")
    assert toys.column(f"{RUN}/test.csv") == pytest.approx(toys.column("alone.csv"), abs=1e-5)


def test_runs_that_share_a_gpu_each_get_a_process_and_their_own_result(toy, unbroken, monkeypatch, capsys):
    started, original = [], loky.ProcessPoolExecutor

    def start_on_the_cpu(workers, env, **options):
        started.append(env.pop("CUDA_VISIBLE_DEVICES"))
        return original(workers, env=env, **options)

    monkeypatch.setattr(pool, "visible_gpus", lambda: ["4"])
    monkeypatch.setattr(runner, "runs_per_gpu", lambda gpus: 2)
    monkeypatch.setattr(loky, "ProcessPoolExecutor", start_on_the_cpu)
    assert [row["status"] for row in api.train("cnn", settings=CNN).rows] == ["trained"] * 3
    assert started == ["4", "4"]
    assert capsys.readouterr().err.count(": accuracy") == 3
    for run in (f"folds/cnn/seed0/fold{fold}" for fold in range(3)):
        assert predictions(toy, run) == predictions(unbroken, run)
