"""The GPU benchmark's runner, and those of its stages that tests/training does not already cover."""

import json
import sys
import time
from functools import partial

import pytest
import toys

from benchmarks.gpu.__main__ import main, run_stages
from benchmarks.gpu.stages import COUNTED, Bench, Stage


def run(tmp_path, seconds, *stages):
    stages = [Stage(("machine",), dict), *stages]
    went_well = run_stages(stages, {}, time.monotonic() + seconds, tmp_path / "gpu.json")
    return went_well, json.loads((tmp_path / "gpu.json").read_text())


def test_results_are_written_as_they_come_and_a_broken_stage_stops_no_other(tmp_path):
    went_well, results = run(
        tmp_path,
        600,
        Stage(("race", "kit"), partial(dict, pairs_a_second=9)),
        Stage(("broken",), partial(int, "x")),
        Stage(("so far",), partial(lambda path: json.loads(path.read_text()), tmp_path / "gpu.json")),
        Stage(("race", "Trainer"), partial(dict, pairs_a_second=2)),
    )
    assert not went_well
    assert results["broken"]["error"].startswith("ValueError")
    assert list(results["so far"]) == ["machine", "race", "broken"]
    assert results["race"]["kit"]["times_the_trainer"] == 4.5


@pytest.mark.parametrize(("place", "expected"), [("timings", True), ("checks", False)])
def test_a_check_that_hangs_has_not_passed(tmp_path, monkeypatch, place, expected):
    outcomes = iter([{}, {"unfinished": "stopped"}])
    monkeypatch.setattr("benchmarks.gpu.__main__._outcome", lambda *_: next(outcomes))
    assert run(tmp_path, 600, Stage((place, "slow"), dict))[0] is expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--rehearse --out .", "cannot be written"), ("--out a --data gone", "gone does not exist")],
)
def test_bad_flags_are_refused_at_once(here, monkeypatch, capsys, flags, message):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(sys, "argv", ["gpu", *flags.split()])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert message in capsys.readouterr().err


@pytest.mark.skipif(toys.ON_GPU, reason="there the benchmark itself is the test")
def test_the_rehearsal_makes_its_own_checkpoints_and_times_the_kit_beside_the_trainer(tmp_path, toy_data):
    stages = {stage.place: stage.work for stage in Bench(toy_data, tmp_path, is_rehearsal=True).stages()}
    assert {place[1] for place in stages if place[0] == "steps"} == set(COUNTED)
    assert stages["machine",]()["device"] == "cpu"
    for side in ("kit, captured", "Trainer, grouped by length"):
        timing = stages["timings", "mbert, batch 8", side]()
        assert timing["pairs_a_second"] * timing["ms_a_step"] == pytest.approx(8000)
    assert stages["steps", "minilm"]()["waits"] == 0
    assert stages["large", "deberta-large, 128 pieces", "plain"]()["reckoned_gib"] > 5
