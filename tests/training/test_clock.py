"""Training by the clock, on a clock that moves only with the steps."""

import time
from dataclasses import replace

import numpy as np
import pytest
import torch
import toys
from hypothesis import given
from hypothesis import strategies as st

from kit import api
from kit.core.failures import TimeLimitReached
from kit.members.fold_loop import FoldLoop, TrainOptions
from kit.members.recipes import make_request
from kit.training.clock import Allowance, Clock
from kit.training.loop import train_network
from kit.training.loop_settings import LoopSettings
from kit.training.runtime import Runtime
from kit.training.step import Step
from kit.workspace.layout import Workspace

# 20 steps an epoch, and 100 in all.
SETTINGS = LoopSettings(epochs=5, batch_size=4)


class Points:
    lengths = np.ones(80, int)

    def batch(self, rows, random):
        return {"x": torch.tensor(rows / 80).float()[:, None]}


class Line(torch.nn.Linear):
    def forward(self, batch):
        return (super().forward(torch.dropout(batch["x"], 0.2, True)) - 3).square().mean()


@pytest.fixture
def rates(monkeypatch):
    """The learning rate of each step. A step takes one second."""
    taken, prepare = [], Step.prepare
    monkeypatch.setattr(Step, "prepare", lambda self, seed, rate: (taken.append(rate), prepare(self, seed, rate)))
    monkeypatch.setattr(time, "monotonic", lambda: float(len(taken)))
    return taken


def train(settings=SETTINGS, **runtime):
    torch.manual_seed(0)
    network = Line(1, 1)
    log = train_network(network, Points(), settings, 0, Runtime(quiet=True, **runtime))
    return [network.weight.item(), network.bias.item()], log


def test_a_slow_run_ends_in_time_and_annealed(rates):
    _, log = train(allowance=Allowance(end=50))
    assert len(rates) == 50
    assert max(rates) == pytest.approx(SETTINGS.learning_rate)
    assert rates[-1] < 0.05 * SETTINGS.learning_rate
    assert [row["epoch"] for row in log.history] == [1, 2, 3]


def test_a_run_whose_time_is_gone_still_takes_a_tenth_of_its_steps_or_is_stopped(rates):
    train(allowance=Allowance(end=0))
    assert len(rates) == 10
    assert max(rates) > 0.9 * SETTINGS.learning_rate
    with pytest.raises(TimeLimitReached):
        train(allowance=Allowance(end=0), deadline=15)


def test_a_run_with_time_enough_is_the_run_without_a_clock(rates):
    weights, log = train(allowance=Allowance(end=500))
    assert (weights, log.clock) == (train()[0], [])


def test_runs_share_the_time_and_leave_some_for_predicting(rates):
    train(allowance=Allowance(end=150, runs=3, pairs_to_predict=300))
    assert len(rates) == 50 - 10


@pytest.mark.parametrize("accumulation", [1, 3])
def test_its_readings_repeat_a_run_exactly_also_through_a_stop(rates, tmp_path, accumulation):
    settings = replace(SETTINGS, gradient_accumulation=accumulation)
    weights, log = train(settings, allowance=Allowance(end=47))
    assert weights != train(settings)[0]
    again = {"clock": log.clock, "checkpoint": tmp_path / "checkpoint"}
    with pytest.raises(TimeLimitReached):
        train(settings, deadline=time.monotonic() + 25, **again)
    repeated, repeated_log = train(settings, **again)
    assert (repeated, [tuple(reading) for reading in repeated_log.clock]) == (weights, log.clock)


def test_a_stopped_run_spreads_the_rest_over_its_new_time_and_can_be_repeated(rates, tmp_path):
    with pytest.raises(TimeLimitReached):
        train(allowance=Allowance(end=50), deadline=25, checkpoint=tmp_path / "checkpoint")
    weights, log = train(allowance=Allowance(end=25 + 10), checkpoint=tmp_path / "checkpoint")
    assert len(rates) == 35
    assert rates[10:] == sorted(rates[10:], reverse=True)
    assert train(clock=log.clock)[0] == weights


def test_its_run_json_repeats_each_fold_of_a_hurried_member_and_no_other_recipe(toy, rates):
    runtime = Runtime(workspace=Workspace.at(toy), allowance=Allowance(end=30))
    request = make_request("cnn", "default", None, toys.SMALL_CNN)
    FoldLoop(toys.prepared(), request, TrainOptions(folds=[0, 1]), runtime).train()
    config = "folds/cnn/seed0/fold0/run.json"
    api.train(config=config, name="again")
    api.train(config=config, name="longer", fold=0, settings={"epochs": 4})
    for fold in ("fold0", "fold1"):
        assert toys.read_json(f"folds/cnn/seed0/{fold}/run.json")["clock"][-1][1] == 1
        first, again = ((toy / "folds" / name / "seed0" / fold / "test.csv").read_text() for name in ("cnn", "again"))
        assert first == again
    for run in ("again/seed0/fold2", "longer/seed0/fold0"):
        assert "clock" not in toys.read_json(f"folds/{run}/run.json")


@given(st.lists(st.floats(0, 5), min_size=1, max_size=300), st.floats(-5, 200))
def test_readings_rise_are_few_and_end_the_run_once_its_time_is_over(pauses, seconds):
    with pytest.MonkeyPatch.context() as patch:
        now = 0.0
        patch.setattr(time, "monotonic", lambda: now)
        clock = Clock([], 1, Allowance(seconds))
        for step, pause in enumerate(pauses, 1):
            now += pause
            clock.read(step, step / 1000)
            assert (clock.share == 1) == (now >= seconds and step >= 100)
    shares = [share for _, share in clock.readings]
    assert shares == sorted(set(shares))
    assert len(shares) <= 100
