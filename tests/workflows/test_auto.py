import time
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

import pytest
import toys
from hypothesis import given
from hypothesis import strategies as st

from kit import api
from kit.core.console import progress
from kit.core.failures import KitError
from kit.members import jobs
from kit.members.fold_loop import TrainOptions
from kit.training import pool
from kit.training.runtime import Runtime
from kit.workflows.auto import command, scheduler
from kit.workflows.auto.candidates import Candidate, Ladder, describe_workload, offered_ladders
from kit.workflows.auto.planner import Planner, probe
from kit.workflows.auto.scheduler import Scheduler, finishing_time
from kit.workspace.layout import Workspace
from kit.workspace.prepared import load_prepared

SMALL = Candidate("small", "cnn", toys.SMALL_CNN)


class PoolInThisProcess(pool.Pool):
    """Does each job at once, so that a test pays for no start of a worker."""

    stuck: ClassVar[bool] = False

    def _send(self, worker, work):
        future = Future()
        jobs._prepared_once.cache_clear()  # A real worker serves one workspace.
        try:
            if not self.stuck:
                future.set_result(work())
        except KitError as error:
            future.set_exception(error)
        return future


class SilentHub(PoolInThisProcess):
    stuck = True


def schedule(ladders, seconds, downloader=PoolInThisProcess):
    workspace, prepared, end = Workspace.at("."), toys.prepared(), time.monotonic() + seconds
    planner = Planner(workspace, prepared, describe_workload(prepared, overlap_tells=True, has_gpu=False), SMALL)
    pools = PoolInThisProcess([{}]), downloader([{}])
    running = Scheduler(planner, *pools, TrainOptions(), Runtime(workspace=workspace, deadline=end), end)
    running.run(ladders, lambda doing: None)
    return running.reasons


def trained_seeds():
    return [(row["name"], row["seed"]) for row in api.runs().rows]


def test_a_budget_too_small_for_lexical_is_refused(toy, refused):
    assert "too small" in refused("auto", "--budget", "1s")


def test_auto_reuses_runs_trains_what_fits_and_names_what_it_passes_over(trained, monkeypatch, cli):
    huge = Candidate("huge", "esim", {"epochs": 10**7})
    ladders = [
        Ladder([SMALL], 4),
        Ladder([huge], 3),
        Ladder([replace(huge, name="large"), replace(SMALL, name="lesser")], 2),
        Ladder([Candidate("offline", "frozen", {"checkpoint": "no/such-model"})], 1),
    ]
    monkeypatch.setattr(command, "offered_ladders", lambda workload: ladders)
    monkeypatch.setattr(command, "_ladders_for_the_sample", lambda ladders: ladders)
    monkeypatch.setattr(pool, "Pool", PoolInThisProcess)
    before = toys.snapshot(trained / "folds/lexical")
    status, out, err = cli("auto", "--budget", "1h", "--text-only")
    assert status == 0
    assert [name for name, _ in trained_seeds()] == ["lesser", "lexical", "plain", "plain", "small"]
    assert "huge was passed over: it needs" in out
    assert "offline was passed over: the checkpoint no/such-model" in out
    assert [line.split(":")[0] for line in err.splitlines() if "accuracy" in line and "/" not in line] == [
        "small",
        "lesser",
    ]
    assert toys.snapshot(trained / "folds/lexical") == before


def test_a_timing_draws_no_bar_beside_the_countdown(toy, monkeypatch):
    hidden = []

    def recording(*arguments, **options):
        hidden.append(options["hidden"])
        return progress(*arguments, **options)

    monkeypatch.setattr("kit.training.loop.progress", recording)
    workspace = Workspace(Path())
    probe(workspace, load_prepared(workspace), SMALL, 16)
    assert set(hidden) == {True}


def test_a_member_that_overruns_is_stopped_and_named(toy, monkeypatch):
    monkeypatch.setattr(Planner, "seconds_per_run", lambda self, candidate: 0)
    # The time runs out once the first fold has learned something, however slow the machine is.
    clock, begun = time.monotonic, partial(Path("folds").glob, "endless/*/partial-*/checkpoint.safetensors")
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 7200 * any(begun()))
    ladders = [Ladder([Candidate("endless", "cnn", toys.SMALL_CNN | {"epochs": 10**6})], 2), Ladder([SMALL], 1)]
    reasons = schedule(ladders, 3600)
    assert any(begun())
    assert reasons["endless"].startswith("was stopped by the budget with 3 fold(s) left")
    assert reasons["small"] == "was passed over: the time was spent"


def test_spare_time_goes_to_further_seeds_of_the_rung_that_fitted(toy, monkeypatch):
    monkeypatch.setattr(scheduler, "_MOST_SEEDS", 2)
    assert schedule([Ladder([Candidate("huge", "esim", {"epochs": 10**7}), SMALL], 2, seed_worth=1)], 3600) == {}
    assert trained_seeds() == [("small", 0), ("small", 1)]


def test_a_rung_that_barely_fits_is_taken_only_when_it_is_the_last(toy, monkeypatch):
    monkeypatch.setattr(Scheduler, "_finishing_time", lambda self, candidate: 3300)
    assert schedule([Ladder([replace(SMALL, name="tight"), SMALL], 1)], 3600) == {}
    assert trained_seeds() == [("small", 0)]


def plan_for_a_slow_member(monkeypatch, once_timed, **planned):
    """The member named slow is planned at 500 s a run, until one of its runs has been timed."""

    def seconds_per_run(self, candidate):
        if candidate.name == "slow":
            return once_timed if "slow" in self._measured else 500
        return planned.get(candidate.name, 1)

    monkeypatch.setattr(Planner, "seconds_per_run", seconds_per_run)
    monkeypatch.setattr(scheduler, "_MOST_SEEDS", 2)


def test_a_member_that_proves_too_slow_makes_way_for_a_rung_that_fits_at_that_pace(toy, monkeypatch):
    plan_for_a_slow_member(monkeypatch, 2500, middle=400)
    rungs = [replace(SMALL, name="slow"), replace(SMALL, name="middle"), SMALL]
    reasons = schedule([Ladder(rungs, 2, seed_worth=1)], 3600)
    assert list(reasons) == ["slow"]
    assert reasons["slow"].startswith("was given up: it needed 5000 s more")
    assert trained_seeds() == [("slow", 0), ("small", 0), ("small", 1)]
    assert Path("folds/slow/seed0/fold0").exists()
    assert not Path("folds/slow/seed0/fold2").exists()


@pytest.mark.parametrize(("once_timed", "for_the_next_rung"), [(1700, 1), (2500, 500)])
def test_a_slow_member_goes_on_while_it_fits_or_nothing_else_does(toy, monkeypatch, once_timed, for_the_next_rung):
    plan_for_a_slow_member(monkeypatch, once_timed, small=for_the_next_rung)
    assert schedule([Ladder([replace(SMALL, name="slow"), SMALL], 2)], 3600) == {}
    assert trained_seeds() == [("slow", 0)]
    assert Path("folds/slow/seed0/fold2").exists()


@pytest.mark.parametrize(("once_timed", "given_up"), [(2000, []), (2500, ["slow"])])
def test_a_member_with_no_cheaper_rung_makes_way_for_others_only_when_it_is_far_too_slow(
    toy, monkeypatch, once_timed, given_up
):
    plan_for_a_slow_member(monkeypatch, once_timed)
    assert list(schedule([Ladder([replace(SMALL, name="slow")], 2), Ladder([SMALL], 1)], 3600)) == given_up
    assert Path("folds/slow/seed0/fold2").exists() != bool(given_up)
    assert Path("folds/small/seed0/fold2").exists()


def test_a_member_is_not_given_up_for_others_that_cannot_finish_either(toy, monkeypatch):
    plan_for_a_slow_member(monkeypatch, 2500, small=2000)
    assert list(schedule([Ladder([replace(SMALL, name="slow")], 2), Ladder([SMALL], 1)], 3600)) == ["small"]
    assert Path("folds/slow/seed0/fold2").exists()


def test_a_hub_that_never_answers_costs_one_member(toy, monkeypatch):
    clock = time.monotonic
    monkeypatch.setattr(scheduler, "_PATIENCE", 0)
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 7200 * Path("folds/small/seed0/fold2").exists())
    ladders = [Ladder([Candidate("far", "frozen", {"checkpoint": "far/away"})], 2), Ladder([SMALL], 1)]
    assert schedule(ladders, 3600, SilentHub) == {"far": "was passed over: far/away was still downloading"}
    assert trained_seeds() == [("small", 0)]


def test_an_odd_fold_shares_its_round_with_the_next_member():
    assert finishing_time([0, 0], [10] * 5) == 30
    assert finishing_time([10, 0], [10] * 5) == 30
    assert finishing_time([60, 0], [10] * 5) == 50


@given(st.lists(st.floats(0, 50), min_size=1, max_size=4), st.lists(st.floats(0.1, 50), min_size=1, max_size=8))
def test_a_finishing_time_lies_between_perfect_sharing_and_none(busy_for, seconds):
    end = finishing_time(busy_for, seconds) - min(busy_for)
    assert max(*seconds, sum(seconds) / len(busy_for)) - 1e-6 <= end <= sum(seconds) + 1e-6


def test_pretrained_models_for_the_language_come_first_where_overlap_says_little(here):
    rows = [(f"is item {n} ready", f"has order {n * 7 % 11} come", n * 37 % 101 % 2) for n in range(200)]
    toys.write_competition(here / "data", rows, rows[:5])
    api.train("lexical")
    assert not command.overlap_tells(Workspace.at("."), toys.prepared())
    first = offered_ladders(describe_workload(toys.prepared(), overlap_tells=False, has_gpu=False))[0].rungs[0]
    assert first.checkpoint.startswith("sentence-transformers/all-")


@pytest.mark.parametrize("is_english", [False, True])
@pytest.mark.parametrize("overlap_tells", [False, True])
def test_every_offer_has_names_of_its_own_and_falling_costs(toy, is_english, overlap_tells):
    workload = replace(
        describe_workload(toys.prepared(), overlap_tells=overlap_tells, has_gpu=False), is_english=is_english
    )
    planner, ladders = Planner(Workspace.at("."), toys.prepared(), workload, SMALL), offered_ladders(workload)
    names = [rung.name for ladder in ladders for rung in ladder.rungs]
    assert len(names) == len(set(names)) > 4
    for ladder in ladders:
        costs = [planner.cost(rung) for rung in ladder.rungs]
        totals = [1e7 * cost.words + cost.operations + cost.shared_operations for cost in costs]
        assert totals[0] >= totals[-1] > 0
