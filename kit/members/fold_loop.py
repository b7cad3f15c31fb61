"""Every asked seed and fold of one recipe, each claimed, fitted and stored on its own."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from filelock import BaseFileLock, Timeout

from kit.core.console import log
from kit.core.failures import InputError, TimeLimitReached
from kit.core.files import hash_values, remove, write_csv
from kit.core.metrics import usual_metrics
from kit.core.settings import check_seed
from kit.core.task import Task
from kit.members.fitter import Fitter, FoldResult, environment, report_cut
from kit.members.recipes import ModelRequest, make_recipe
from kit.members.repeating import stored_clock
from kit.members.teachers import load_teachers
from kit.training import distributed
from kit.training.runtime import Runtime
from kit.workspace.extras import keep_extra
from kit.workspace.layout import DamagedRecord, check_name
from kit.workspace.prepared import Prepared
from kit.workspace.runs import CHECKPOINT, Run, RunKey, RunRecord, load_run, publish_together, run_keys, write_run


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """Which runs to make. No `folds` means all."""

    name: str | None = None
    folds: Sequence[int] = ()
    seeds: Sequence[int] = (0,)
    full: bool = False
    weights: bool = True
    force: bool = False

    def keys(self, name: str, prepared: Prepared) -> list[RunKey]:
        if self.full and self.folds:
            raise InputError("--full trains on all folds at once; give it or --fold, not both")
        for fold in self.folds:
            if fold not in prepared.fold_numbers:
                raise InputError(f"there is no fold {fold}; the folds are 0 to {prepared.fold_numbers[-1]}")
        for seed in self.seeds:
            check_seed(seed)
        parts: Sequence[int | None] = [None] if self.full else self.folds or prepared.fold_numbers
        return list(dict.fromkeys(RunKey(check_name(name), seed, part) for seed in self.seeds for part in parts))


class FoldLoop:
    """Call `check`, `fetch_pretrained` and `run` in this order, so that a refusal comes before any slow step."""

    def __init__(self, prepared: Prepared, request: ModelRequest, options: TrainOptions, runtime: Runtime) -> None:
        self.prepared, self.request, self.options = prepared, request, options
        self.runtime, self.workspace = runtime, runtime.workspace
        self.name = request.default_name() if options.name is None else options.name
        self.keys = options.keys(self.name, prepared)
        self.trained: list[RunKey] = []
        self.started = time.time()

    @cached_property
    def fitter(self) -> Fitter:
        earlier = next((run.record for run in self._stored()), None)
        recipe = make_recipe(self.workspace, self.prepared, self.request, earlier)
        if words := self.request.teachers:
            folds = dict.fromkeys(key.fold for key in self.keys)
            recipe = replace(recipe, teachers=load_teachers(self.workspace, self.prepared, words, self.name, folds))
        return Fitter(self.prepared, recipe, self.runtime)

    def check(self) -> None:
        """Refuse all that can be refused from the settings alone."""
        entry = self.request.entry
        self.request.check_serves(self.prepared.task)
        if distributed.size() > 1 and not entry.managed.is_network:
            raise InputError(f"{entry.recorded} runs in one process; start it without `accelerate launch`")
        self._clashes(sources_known=False)
        for fold in {key.fold for key in self.keys} if self.request.extra else ():
            if len(self.fitter.training_side(fold).labels) < 2:
                raise InputError("the extra pairs correct every training pair to one label; training needs both")

    def fetch_pretrained(self) -> None:
        self.fitter.fetch_pretrained()
        self._clashes()

    def train(self) -> list[RunKey]:
        """All three steps, in this process. Returns the runs that it trained."""
        self.check()
        self.fetch_pretrained()
        self.run()
        return self.trained

    def _stored(self) -> list[Run]:
        runs = []
        for key in run_keys(self.workspace, self.name):
            try:
                runs.append(load_run(self.workspace, key))
            except DamagedRecord:
                if not (self.options.force and key in self.keys):
                    raise
        return runs

    def _clashes(self, *, sources_known: bool = True) -> list[Run]:
        """The name's runs of another recipe or other data. Without --force they are refused."""
        clashes = []
        for run in self._stored():
            changed = self.fitter.recipe.differences_from(run.recipe, sources_known=sources_known)
            if not self.options.force:
                run.check_data(self.prepared)
                if changed:
                    raise InputError(
                        f"the name {self.name} already stands for another recipe ({'; '.join(changed)}). Give this one "
                        f"its own --name, repeat the old one with --config {run.folder / 'run.json'}, "
                        "or replace all its runs with --force"
                    )
            if changed or run.record.hashes != self.prepared.hashes:
                clashes.append(run)
        return clashes

    def is_done(self, key: RunKey) -> bool:
        record = key.folder(self.workspace) / "run.json"
        if self.options.force:
            return key in self.trained or (record.exists() and record.stat().st_mtime > self.started)
        return record.exists()

    def pending(self) -> list[RunKey]:
        return distributed.leader_does(lambda: [key for key in self.keys if not self.is_done(key)])

    def check_finished(self) -> None:
        for run in self._stored():
            if run.key in self.keys and self.is_done(run.key):
                run.test(self.prepared)
                if run.key.fold is not None:
                    run.out_of_fold(self.prepared)

    def run(self) -> None:
        """Runs that another command holds are passed over at first, and waited for at the end."""
        with suppress(TimeLimitReached):
            for keys in self.trained_together(self.pending()):
                self._train(keys, wait=False)
            for key in self.pending():  # One by one: waiting for a lock while holding another could deadlock.
                self._train([key], wait=True)
        self._clashes()  # Another command may have finished some of them, with its own settings.

    def trained_together(self, keys: list[RunKey]) -> list[list[RunKey]]:
        """A seed's folds share one pass over a large test set. Otherwise each run stands alone."""
        if not self.fitter.streams_test:
            return [[key] for key in keys]
        return [list(folds) for _, folds in groupby(keys, lambda key: key.seed)]

    def _train(self, keys: list[RunKey], *, wait: bool) -> None:
        fits: dict[RunKey, tuple[FoldResult, float]] = {}
        with ExitStack() as locks:
            try:
                for key in keys:
                    lock = self.workspace.lock(key.lock_name)
                    locks.callback(lock.release)
                    if distributed.leader_does(partial(self._claim, key, lock, wait)):
                        fits[key] = self._fit(key, runs_left=len(self.pending()) - len(fits))
            except TimeLimitReached:
                self._finish(fits)
                raise
            self._finish(fits)

    def _claim(self, key: RunKey, lock: BaseFileLock, wait: bool) -> bool:
        deadline = self.runtime.deadline
        if deadline is not None and time.monotonic() >= deadline:
            return False
        if wait:
            log.info(f"{key}: waiting for the other command that trains it")
        longest = max(0, deadline - time.monotonic()) if deadline else -1
        try:
            lock.acquire(timeout=longest if wait else 0)
        except Timeout:
            return False
        self._clashes()
        return not self.is_done(key)

    @cached_property
    def _cut(self) -> int:
        return report_cut(self.fitter.recipe.new_model(self.runtime), self.fitter.train + self.fitter.test)

    def _draft(self, key: RunKey) -> Path:
        work = [self.fitter.recipe.identity(), self.prepared.hashes, distributed.size()]
        return key.draft_folder(self.workspace, hash_values(work)[:12])

    def _fit(self, key: RunKey, runs_left: int) -> tuple[FoldResult, float]:
        """The result, and the seconds that it took."""
        draft, _ = self._draft(key), self._cut  # Say what is cut before the training, not after it.
        started = time.monotonic()
        clock = stored_clock(config, key, self.fitter.recipe, self.prepared) if (config := self.request.config) else []
        if clock:
            log.info(f"{key}: repeating the schedule of the stored run, which was hurried by the clock")
        fit = self.fitter.fit(key.fold, key.seed, str(key), draft / CHECKPOINT, None, runs_left, clock)
        return fit, time.monotonic() - started

    def _finish(self, fits: dict[RunKey, tuple[FoldResult, float]]) -> None:
        if not fits:
            return
        started = time.monotonic()
        tests = self.fitter.predict_test([fit.model for fit, _ in fits.values()])
        predicting = (time.monotonic() - started) / len(fits)
        for (key, (fit, seconds)), test in zip(fits.items(), tests, strict=True):
            self._publish(key, fit, test, seconds + predicting)

    def _publish(self, key: RunKey, fit: FoldResult, test: np.ndarray, seconds: float) -> None:
        task = self.prepared.task
        record = RunRecord(
            recipe=self.fitter.recipe.as_record(),
            hashes=self.prepared.hashes,
            asked=self.request.asked,
            task=None if task == Task() else task.to_json(),
            metrics=self._metrics(key, fit),
            train_seconds=round(fit.train_seconds, 3),
            total_seconds=round(max(seconds, fit.train_seconds), 3),
            cut_pairs=self._cut,
            added_pairs=fit.added_pairs,
            clock=fit.model.log.clock,
            **environment(fit.model),
        )
        distributed.leader_does(lambda: self._store(key, self._draft(key), fit, test, record))
        self.trained.append(key)
        if self.runtime.on_progress:
            self.runtime.on_progress(str(key), 1.0)

    def _metrics(self, key: RunKey, fit: FoldResult) -> dict[str, Any]:
        if key.fold is None:
            return {}
        return self.prepared.bootstrap(self.prepared.rows_in(key.fold)).describe(fit.out_of_fold)

    def _store(self, key: RunKey, draft: Path, fit: FoldResult, test: np.ndarray, record: RunRecord) -> None:
        draft.mkdir(parents=True, exist_ok=True)
        _keep_only_the_checkpoint(draft)
        try:
            if self.options.weights:
                (draft / "weights").mkdir()
                fit.model.save(draft / "weights")
            self._write_history(draft / "history.csv", fit, record)
            write_run(draft, key, self.prepared, fit.out_of_fold, test, record)
            if self.request.extra:
                keep_extra(self.workspace, self.request.extra)
            with self.workspace.lock(self.name):
                publish_together(self.workspace, {key: draft}, [run.key for run in self._clashes()])
        finally:
            _keep_only_the_checkpoint(draft)  # After a failed write, partial weights would keep the disk full.
        remove(key.folder(self.workspace) / CHECKPOINT)
        score = record.metrics.get(self.prepared.metric.name)
        scored = "" if score is None else f"{self.prepared.metric} {score:.4f}, "
        log.info(f"{key}: {scored}{record.total_seconds:.1f} s")

    def _write_history(self, path: Path, fit: FoldResult, record: RunRecord) -> None:
        *history, last = fit.model.log.history or [{"epoch": 1, "seconds": fit.train_seconds}]
        target, rows = self.prepared.task.target, [*history, last | record.metrics]
        usual = map(str, usual_metrics(target)[:2])
        titles = list(dict.fromkeys(["epoch", "loss", *usual, "seconds", self.prepared.metric.name]))
        write_csv(
            path, titles, (["" if row.get(name) is None else round(row[name], 5) for name in titles] for row in rows)
        )


def _keep_only_the_checkpoint(draft: Path) -> None:
    for leftover in draft.glob("*"):
        if leftover.name != CHECKPOINT:
            remove(leftover)
