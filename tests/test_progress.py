"""Each step that can take long draws a bar in a terminal, and none in a log."""

import io
import sys

import pytest
import toys

from kit import api
from kit.core import console
from kit.training import loop

STEPS = ["reading train.csv", "preparing texts", "listing terms", "comparing texts", "stacking", "predicting"]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_reading_encoding_stacking_and_predicting_draw_bars_only_in_a_terminal(
    here, toy_data, monkeypatch, is_terminal
):
    stream, bar = io.StringIO(), console._bar
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(console, "_bar", lambda **options: bar(**options | {"delay": 0}))
    api.prepare(toy_data, folds=2)
    api.train("lexical")
    api.predict(toy_data / "test.csv", blend=api.blend(method="stack").name)
    assert [step for step in STEPS if f"\r{step}" in stream.getvalue()] == (STEPS if is_terminal else [])
    assert ("\r" in stream.getvalue()) == is_terminal


def test_a_log_gets_a_line_for_each_long_epoch(toy, cli, monkeypatch):
    monkeypatch.setattr(loop, "_LONG_EPOCH_SECONDS", 0)
    assert "epoch 2/2" in cli("train", "--model", "cnn", "--fold", 0, *toys.flags({"epochs": 2})).err
