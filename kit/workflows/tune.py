"""`tune`: an Optuna study over the search space that a model declares."""

import math
import statistics
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import optuna
from filelock import Timeout
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalStorage
from optuna.trial import TrialState

from kit.core.console import log
from kit.core.failures import InputError, KitError, TimeLimitReached
from kit.core.files import write_json
from kit.core.metrics.own import MetricError
from kit.core.results import FileResult
from kit.members.fitter import Fitter
from kit.members.fold_loop import TrainOptions
from kit.members.recipes import ModelRequest, make_recipe
from kit.models import Range
from kit.training.runtime import Runtime
from kit.workspace.journal import Journal
from kit.workspace.layout import FORMAT, check_name
from kit.workspace.prepared import Prepared
from kit.workspace.recipes import TrainingRecord
from kit.workspace.records import load_record
from kit.workspace.runs import train_command

_COUNTED = (TrialState.COMPLETE, TrialState.PRUNED, TrialState.RUNNING)
_STEPS_PER_FOLD = 10_000


@dataclass(frozen=True, kw_only=True)
class StudyRecord(TrainingRecord):
    folds: list[int]
    metric: str | None = None

    @classmethod
    def upgraded(cls, raw: dict[str, Any]) -> dict[str, Any]:
        """The first release did not note which settings were asked for, so its studies keep them all."""
        return {"asked": {"preset": "default", "keys": []}, "hashes": {}} | raw


@dataclass
class Study:
    """Any number of commands can work on one study at once. `trials` counts for the study, not for one command."""

    prepared: Prepared
    request: ModelRequest
    name: str
    folds: Sequence[int]
    runtime: Runtime

    def __post_init__(self) -> None:
        self.workspace = self.runtime.workspace
        self.folder = self.workspace / f"studies/{check_name(self.name)}"
        self.metric = self.prepared.metric

    def open(self) -> None:
        """Slow the first time: it fetches the model's checkpoint or pretrains its embeddings."""
        self._check_request()
        self.earlier = self._stored()
        self.base = Fitter(
            self.prepared, make_recipe(self.workspace, self.prepared, self.request, self.earlier), self.runtime
        )
        self._refuse_changes(sources_known=False)
        self.base.fetch_pretrained()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with self._turn():
            self._refuse_changes()
            if not self._stored():
                record = StudyRecord(
                    recipe=self.base.recipe.as_record(),
                    hashes=self.prepared.hashes,
                    asked=self.request.asked,
                    folds=list(self.folds),
                    metric=self.metric.name,
                )
                write_json(self.folder / "study.json", record.to_json())
            self.study = optuna.create_study(
                storage=JournalStorage(Journal(self.workspace, self.name)),
                study_name="study",
                direction="maximize" if self.metric.higher_is_better else "minimize",
                pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
                load_if_exists=True,
            )
            self.space = self._space()

    def _check_request(self) -> None:
        self.request.check_serves(self.prepared.task)
        TrainOptions(folds=self.folds).keys(self.name, self.prepared)
        if not self.folds:
            raise InputError("a study needs at least one --fold to score its trials on")
        for fold in self.folds:
            if self.metric.needs_both_labels and len(set(self.prepared.train.labels[self.prepared.rows_in(fold)])) < 2:
                raise InputError(f"fold {fold} has one label only, and so no {self.metric.name}; name another --fold")
        if not self.request.entry.kind.search_space.keys() - self.request.values.keys():
            raise InputError(f"{self.request.entry.recorded} declares no search_space, or --set fixes all of it")

    def _turn(self) -> Any:
        return self.workspace.lock(f"study.{self.name}")

    def _stored(self) -> StudyRecord | None:
        path = self.folder / "study.json"
        return load_record(path, StudyRecord, "Start another study with --name") if path.exists() else None

    def _refuse_changes(self, *, sources_known: bool = True) -> None:
        if not (stored := self._stored()):
            return
        changed = self.base.recipe.differences_from(stored.recipe, sources_known=sources_known)
        if stored.hashes != self.prepared.hashes:
            changed.append("the data or its folds")
        if stored.folds != list(self.folds):
            changed.append(f"--fold: {stored.folds} -> {list(self.folds)}")
        if stored.metric != self.metric.name:
            changed.append(f"the workspace's metric: {stored.metric} -> {self.metric.name}")
        if changed:
            raise InputError(
                f"the study {self.name} was begun in another way ({'; '.join(changed)}), so its trials cannot be "
                "compared with new ones; give this one its own --name"
            )

    def _space(self) -> dict[str, BaseDistribution]:
        """A study goes on in the space that it began in, even if this release declares another."""
        declared = {key: _distribution(span) for key, span in self.request.entry.kind.search_space.items()}
        ended = self.study.get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED])
        space = next((trial.distributions for trial in ended if trial.distributions), declared)
        return {key: distribution for key, distribution in space.items() if key not in self.request.values}

    def _trial_lock(self, number: int) -> Any:
        return self.workspace.lock(f"trial.{self.name}.{number}")

    def _fail_abandoned_trials(self) -> None:
        for trial in self.study.get_trials(states=[TrialState.RUNNING]):
            with suppress(Timeout), self._trial_lock(trial.number).acquire(timeout=0):
                self.study.tell(trial.number, state=TrialState.FAIL, skip_if_finished=True)

    def search(self, trials: int | None) -> None:
        deadline = self.runtime.deadline
        while deadline is None or time.monotonic() < deadline:
            with self._turn():
                self._fail_abandoned_trials()
                counted = len(self.study.get_trials(states=_COUNTED))
                if trials is not None and counted >= trials:
                    return
                # With one fixed seed, a reopened study would repeat its first trials.
                self.study.sampler = optuna.samplers.TPESampler(seed=len(self.study.trials), n_startup_trials=5)
                # The first trial keeps the starting settings, so the best one is never worse than they are.
                trial = self.study.ask(self.space if counted else {})
                held = self._trial_lock(trial.number).acquire()
            with held:
                self._try(trial)

    def _try(self, trial: optuna.Trial) -> None:
        try:
            value = self._objective(trial)
        except TimeLimitReached:
            self.study.tell(trial, state=TrialState.FAIL)
        except MetricError:
            self.study.tell(trial, state=TrialState.FAIL)
            raise
        except (optuna.TrialPruned, KitError) as error:  # Settings that diverge are a finding, not a failure.
            self.study.tell(trial, state=TrialState.PRUNED)
            log.info(f"trial {trial.number}: pruned {error}")
        else:
            self.study.tell(trial, value)
            tried = trial.params or "the starting settings"
            log.info(f"trial {trial.number}: {self.metric.name} {value:.4f} with {tried}")

    def _objective(self, trial: optuna.Trial) -> float:
        request = replace(self.request, values=dict(self.request.values) | trial.params)
        recipe = make_recipe(self.workspace, self.prepared, request, self.earlier)
        trial.set_user_attr("settings", asdict(recipe.settings))
        fitter, scores = replace(self.base, recipe=recipe), list[float]()

        def watch(epoch: int, held_out: dict[str, float]) -> None:
            trial.report(held_out.get(self.metric.name, math.nan), len(scores) * _STEPS_PER_FOLD + epoch)
            if trial.should_prune():
                raise optuna.TrialPruned

        for fold in self.folds:
            if self.runtime.deadline is not None and time.monotonic() >= self.runtime.deadline:
                raise TimeLimitReached
            fit = fitter.fit(fold, 0, f"trial {trial.number}", watch=watch)
            held_out = self.prepared.fold_scores(fold, fit.out_of_fold)
            if self.metric.name not in held_out:
                raise optuna.TrialPruned(f"since its predictions have no {self.metric.name}")
            if fold != self.folds[-1]:
                watch(_STEPS_PER_FOLD - 1, held_out)
            scores.append(held_out[self.metric.name])
        return statistics.fmean(scores, [len(self.prepared.rows_in(fold)) for fold in self.folds])

    def result(self) -> FileResult:
        path, model, metric = self.folder / "best.json", self.request.entry.recorded, self.metric.name
        with self._turn():
            finished = sorted(
                self.study.get_trials(states=[TrialState.COMPLETE]), key=lambda trial: -self.metric.gain(trial.value)
            )
            if not finished:
                raise KitError("no trial has finished; give a larger --budget, and the study goes on")
            best = finished[0]
            write_json(
                path, {"format": FORMAT, "model": model, "settings": best.user_attrs["settings"], metric: best.value}
            )
        rows = [
            {"trial": trial.number, metric: trial.value}
            | {key: trial.user_attrs["settings"].get(key) for key in self.space}
            for trial in finished[:10]
        ]
        pruned = len(self.study.get_trials(states=[TrialState.PRUNED]))
        flags = ("--config", path, "--name", f"{self.name}-tuned")
        notes = [
            f"{len(finished)} trials finished and {pruned} were pruned.",
            f"The tuned score is optimistic on the folds that chose it ({', '.join(map(str, self.folds))}); "
            "judge it on the others.",
            f"Wrote {path}.",
            f"Next: {train_command(self.workspace, self.request.entry.argument, *flags)}",
        ]
        return FileResult(rows, notes, path=path)


def _distribution(span: Range | Sequence[Any]) -> BaseDistribution:
    if not isinstance(span, Range):
        return CategoricalDistribution(list(span))
    if isinstance(span.low, int) and isinstance(span.high, int):
        return IntDistribution(span.low, span.high, log=span.log)
    return FloatDistribution(span.low, span.high, log=span.log)
