"""The real scheduler, plan and blends on a fake clock. Stand-ins for the workers take stated times and copy runs."""

import json
import shutil
import time
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from types import SimpleNamespace

import pytest
import toys
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from kit import api
from kit.core.failures import InputError, KitError, OutOfMemory
from kit.members import runner
from kit.members.fold_loop import TrainOptions
from kit.models.pretrained.encoders import LABSE, MINILM
from kit.training import pool
from kit.training.runtime import CaptureFailed
from kit.workflows.auto import jobs, roster, scheduler, survey, trials
from kit.workflows.auto.submission import Submission
from kit.workflows.blend.options import BlendOptions
from kit.workspace.layout import Workspace

FOLD_SECONDS = {"lexical": 5, "align": 8, "frozen_cross": 4, "bert_esim": 120, "transformer": 400}
BLEND_SECONDS = 5


@dataclass
class Machine:
    template: Path
    cores: int = 2
    gpus: int = 0
    # From when on everything takes how many times as long.
    slowdown: tuple[float, float] = (inf, 1)
    reading_seconds: dict = field(default_factory=lambda: {MINILM: 60, LABSE: 240})
    # Checkpoints that the hub does not give.
    lacking: tuple = ()
    gains: dict = field(default_factory=dict)
    overlap_tells: bool = True
    download_seconds: float = 0
    fault: object = lambda candidate, runtime: None
    now: float = 0
    # (start, end, device, candidate) of each fold, and the end of each blend.
    folds: list = field(default_factory=list)
    blends: list = field(default_factory=list)
    fetched: set = field(default_factory=set)
    read: set = field(default_factory=set)

    def slowed(self, seconds):
        return seconds * (self.slowdown[1] if self.now >= self.slowdown[0] else 1)

    def locate(self, checkpoint, download=True):
        if checkpoint in self.lacking or (self.download_seconds and checkpoint not in self.fetched):
            raise InputError("not downloaded")

    def perform(self, work, device):
        """Yields the seconds that pass."""
        if work.func is jobs.train_folds:
            return (yield from self.train(*work.args, device))
        elif work.func is jobs.try_encoder:
            yield 5
            candidate, found, runtime = work.args
            if candidate.is_fine_tuned and (error := self.fault(candidate, runtime)):
                raise error
            name, gain = candidate.encoder.checkpoint, self.gains.get(candidate.encoder.name, 0)
            seconds = self.reading_seconds.get(
                name, self.reading_seconds[MINILM] * candidate.encoder.work / 12 / 384**2
            )
            return jobs.Trial(seconds / found.characters, gain if candidate.encoder.use == "cross" else inf)
        elif work.func is jobs.blend_runs:
            runner.prepared_once.cache_clear()
            result = work()
            yield self.slowed(BLEND_SECONDS)
            self.blends.append(self.now)
            return result
        else:
            yield self.download_seconds
            if work.args[0] in self.lacking:
                raise InputError("no hub")
            self.fetched.add(work.args[0])

    def train(self, candidate, folds, options, runtime, device):
        if candidate.encoder not in self.read:
            yield self.slowed(candidate.pass_seconds / 2)
            self.read.add(candidate.encoder)
        for place, fold in enumerate(folds):
            if error := self.fault(candidate, runtime):
                yield 1
                raise error
            started, seconds = self.now, self.slowed(FOLD_SECONDS.get(candidate.model, 60))
            if candidate.is_network:
                seconds = min(seconds, (runtime.allowance.end - started) / (len(folds) - place))
            yield seconds
            folder = candidate.key.run(fold).folder(runtime.workspace)
            shutil.copytree(self.template / f"folds/lexical/seed0/fold{fold}", folder)
            record = toys.read_json(folder / "run.json") | {"total_seconds": seconds}
            (folder / "run.json").write_text(json.dumps(record))
            self.folds.append((started, self.now, device, candidate))
        return folds

    def new_worker(self, environment, *_):
        machine = self

        class Worker:
            device, job = environment["CUDA_VISIBLE_DEVICES"], None

            def submit(self, job):
                self.job, self.due = job, machine.now
                self.steps = iter([3]) if job.work is jobs.import_encoders else machine.perform(job.work, self.device)

            def wait(self, seconds):
                try:
                    while machine.now >= self.due:
                        self.due = machine.now + next(self.steps)
                    return False
                except StopIteration as stop:
                    self.job.result = stop.value
                except KitError as error:
                    self.job.error = error
                self.job = None
                return True

            def close(self):
                self.job = None

        return Worker()

    def auto(self, budget, folder="."):
        """The names of the complete seeds, in the order in which they were finished."""
        workspace = Workspace.at(folder)
        if not Path(folder, "prepared").exists():
            shutil.copytree(self.template, folder, ignore=shutil.ignore_patterns("lexical"), dirs_exist_ok=True)
        self.now, self.folds = 0, []
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "monotonic", lambda: self.now)
            patch.setattr(scheduler, "time", SimpleNamespace(monotonic=time.monotonic, sleep=self.sleep))
            patch.setattr(runner, "Worker", self.new_worker)
            patch.setattr(pool, "cpu_cores", lambda: self.cores)
            patch.setattr(pool, "visible_gpus", lambda: list(map(str, range(self.gpus))))
            patch.setattr(runner, "runs_per_gpu", lambda gpus: 3)
            patch.setattr(scheduler, "gpu_bytes", lambda: 15 * 2**30)
            patch.setattr(survey, "_TELLING", 0.7 if self.overlap_tells else 2)
            patch.setattr(trials, "locate_checkpoint", self.locate)
            self.submission = Submission(workspace, toys.prepared(folder), BlendOptions(method="mean"), BLEND_SECONDS)
            running = self.scheduler = scheduler.Scheduler(self.submission, TrainOptions(), budget)
            running.run(lambda doing: None)
        self.notes = dict(note.split(" ", 1) for note in running.roster.notes())
        finished = {str(candidate): end for _, end, _, candidate in self.folds if not running.roster.missing(candidate)}
        return sorted(finished, key=finished.get)

    def sleep(self, seconds):
        self.now += 1


@pytest.fixture(scope="module")
def template(tmp_path_factory, toy_data):
    folder = tmp_path_factory.mktemp("template")
    api.prepare(toy_data, folds=5, workspace=folder)
    api.train("lexical", weights=False, workspace=folder)
    return folder


@pytest.fixture
def machine(here, template):
    return Machine(template)


@pytest.mark.parametrize(
    ("budget", "member"), [(120, "bert_esim-small6"), (300, "bert_esim-small"), (600, "bert_esim-labse")]
)
def test_the_encoder_is_chosen_by_its_pace(machine, budget, member):
    assert member in machine.auto(budget)
    assert 0.85 * budget < machine.now < budget - BLEND_SECONDS


@settings(max_examples=6, phases=[Phase.generate])
@given(st.integers(100, 700), st.integers(1, 4), st.integers(30, 400), st.floats(1, 1.7))
def test_on_a_machine_that_slows_down_the_best_member_ends_within_the_budget(
    template, tmp_path_factory, budget, cores, since, slower
):
    machine = Machine(template, cores=cores + 1, slowdown=(since, slower))
    assert any(name.startswith("bert_esim") for name in machine.auto(budget, tmp_path_factory.mktemp("slowed")))
    assert machine.now + BLEND_SECONDS < 1.05 * budget


def test_a_submission_is_there_before_the_first_network_ends_and_keeps_its_name(machine):
    machine.auto(1500)
    assert machine.blends[0] < min(end for _, end, _, candidate in machine.folds if candidate.is_network)
    assert len(machine.blends) > 1
    assert list(Path("submissions").glob("*.csv")) == [Path("submissions", machine.submission.best.path.name)]


def test_a_second_call_goes_further_and_trains_nothing_again(machine):
    first, second = machine.auto(600), machine.auto(600)
    assert second
    assert not set(first) & set(second)


def test_a_member_that_cannot_be_hurried_is_stopped_and_named(machine, monkeypatch):
    monkeypatch.setitem(FOLD_SECONDS, "align", 5000)
    monkeypatch.setitem(FOLD_SECONDS, "bert_esim", 60)
    machine.auto(1500)
    assert "stopped" in machine.notes["align-labse"]
    assert machine.now + BLEND_SECONDS < 1.03 * 1500


def test_a_hub_that_never_answers_leaves_the_time_to_members_that_need_none(machine):
    machine.download_seconds = inf
    assert machine.auto(600)[:2] == ["lexical", "esim"]
    assert "downloading" in machine.notes[MINILM]


def test_an_encoder_that_arrives_late_is_still_used_and_one_that_is_too_slow_is_not_fetched(machine):
    machine.download_seconds, machine.reading_seconds = 100, {MINILM: 150}
    finished = machine.auto(700)
    assert finished[1] == "esim"
    assert any(name.startswith("bert_esim-small") for name in finished)
    assert LABSE not in machine.fetched


def test_members_are_planned_within_the_free_disk(machine, monkeypatch):
    monkeypatch.setattr(roster.shutil, "disk_usage", lambda path: SimpleNamespace(free=2 * 10**9))
    monkeypatch.setitem(FOLD_SECONDS, "bert_esim", 10)
    machine.reading_seconds = {MINILM: 2, LABSE: 8}
    finished = machine.auto(500)
    assert "esim" in finished
    assert "tuned-small" not in finished
    assert "disk" in machine.notes["tuned-small"]


def test_small_members_share_a_gpu_and_large_ones_have_it_alone(machine, monkeypatch):
    monkeypatch.setitem(FOLD_SECONDS, "transformer", 30)
    monkeypatch.setitem(FOLD_SECONDS, "bert_esim", 20)
    machine.gpus, machine.cores, machine.reading_seconds = 2, 8, {MINILM: 2, LABSE: 3}
    assert "tuned-small" in machine.auto(500)

    def company(fold):
        return sum(other[2] == fold[2] and other[0] < fold[1] and fold[0] < other[1] for other in machine.folds) - 1

    assert {device for _, _, device, candidate in machine.folds if candidate.is_network} == {"0", "1"}
    assert max(company(fold) for fold in machine.folds if fold[3].model == "bert_esim") >= 2
    assert max(company(fold) for fold in machine.folds if fold[3].is_fine_tuned) == 0


@pytest.mark.parametrize(
    ("lacks_memory", "expected"),
    [
        (lambda candidate, at_once: at_once != 1, "bert_esim-labse"),
        (lambda candidate, at_once: not candidate.has_small_batches, "bert_esim-labse-small-batches"),
        (lambda candidate, at_once: True, "bert_esim-labse-contrasts"),
    ],
)
def test_a_member_that_lacks_memory_tries_alone_then_with_smaller_batches_then_makes_way(
    machine, lacks_memory, expected
):
    def fault(candidate, runtime):
        is_hit = candidate.name in ("bert_esim-labse", "bert_esim-labse-small-batches") and lacks_memory(
            candidate, machine.scheduler.runner.at_once.get(candidate.name)
        )
        return OutOfMemory("out of memory") if is_hit else None

    machine.gpus, machine.cores, machine.fault, machine.reading_seconds = 1, 4, fault, {MINILM: 2, LABSE: 3}
    assert next(name for name in machine.auto(400) if name.startswith("bert_esim")) == expected
    assert ("bert_esim-labse" in machine.notes) == (expected != "bert_esim-labse")


def test_a_member_whose_capture_fails_goes_on_with_eager_steps(machine, monkeypatch):
    monkeypatch.setitem(FOLD_SECONDS, "transformer", 5)
    monkeypatch.setitem(FOLD_SECONDS, "bert_esim", 5)
    machine.gpus, machine.cores, machine.reading_seconds = 1, 4, {MINILM: 2, LABSE: 3}
    machine.fault = lambda candidate, runtime: runtime.capture != "off" and CaptureFailed("no")
    assert "tuned-small" in machine.auto(400)


def test_further_seeds_that_the_disk_cannot_hold_are_named(machine, monkeypatch):
    monkeypatch.setitem(FOLD_SECONDS, "bert_esim", 10)
    monkeypatch.setattr(
        roster.shutil, "disk_usage", lambda path: SimpleNamespace(free=10**12 * (len(machine.folds) < 10))
    )
    machine.auto(1000)
    assert "disk" in machine.notes["bert_esim-labse's"]


def test_without_the_small_encoder_a_larger_one_on_the_disk_is_used(machine):
    machine.lacking = [MINILM]
    assert any(name.startswith("bert_esim-labse") for name in machine.auto(600))
    assert MINILM in machine.notes


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ({"reranker": 0.3, "nli": 0.01}, ["reranker", "reranker-both"]),
        ({"reranker": 0.6, "nli": 0.2}, ["reranker", "nli", "reranker-both"]),
        ({"reranker": 0.3, "nli": 0.2}, ["nli", "reranker", "nli-both"]),  # The reranker takes twice as long.
        ({}, []),
    ],
)
def test_cross_encoders_are_kept_and_ordered_by_what_they_add_in_their_time(machine, monkeypatch, gains, expected):
    monkeypatch.setitem(FOLD_SECONDS, "frozen_cross", 2)
    machine.overlap_tells, machine.gains, machine.reading_seconds = False, gains, {MINILM: 20}
    assert [name for name in machine.auto(600) if name.startswith("cross-")] == [f"cross-{name}" for name in expected]


@pytest.mark.parametrize(
    ("seconds", "lacking", "has_large"), [(1, [], True), (1, ["FacebookAI/xlm-roberta-large"], False), (500, [], False)]
)
def test_a_large_model_is_trained_if_it_can_be_had_and_is_fast_enough(
    machine, monkeypatch, seconds, lacking, has_large
):
    monkeypatch.setitem(FOLD_SECONDS, "transformer", 30)
    monkeypatch.setitem(FOLD_SECONDS, "bert_esim", 5)
    machine.gpus, machine.cores, machine.lacking = 1, 4, lacking
    machine.reading_seconds = {MINILM: 0.1, "FacebookAI/xlm-roberta-large": seconds}
    finished = machine.auto(500)
    assert "tuned-xlmr-base" in finished
    assert ("tuned-xlmr-large" in finished) == has_large
