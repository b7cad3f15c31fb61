from pathlib import Path

import pytest
import toys
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from kit import api


def test_tensorboard_gets_each_runs_curves_inside_the_workspace_and_the_run_is_the_same(toy):
    settings = toys.SMALL_CNN | {"batch_size": 4}
    api.train("cnn", fold=0, settings=settings, log_with="tensorboard")
    api.train("cnn", fold=0, settings=settings, name="unlogged")
    assert Path("folds/cnn/seed0/fold0/oof.csv").read_text() == Path("folds/unlogged/seed0/fold0/oof.csv").read_text()
    events = EventAccumulator("logs/tensorboard/cnn/seed0/fold0").Reload()
    for name in ("loss", "accuracy"):
        logged = [event.value for event in events.Scalars(name)]
        assert logged == pytest.approx(toys.column("folds/cnn/seed0/fold0/history.csv", name), abs=1e-4)
    rates = [event.value for event in events.Scalars("learning_rate")]
    assert rates[0] > rates[-1] > 0


def test_a_tracker_that_is_unknown_or_not_installed_is_refused_before_training(toy, refused):
    assert "tensorboard" in refused("train", "--model", "cnn", "--log-with", "tensorbord")
    assert "pip install swanlab" in refused("train", "--model", "cnn", "--log-with", "swanlab")
