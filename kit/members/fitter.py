"""One fit: the training folds go in, and predictions for the held-out fold and the test set come out."""

import platform
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

import kit
from kit.core.console import log
from kit.core.failures import KitError
from kit.core.metrics import rounded
from kit.core.task import Target
from kit.data.augmentation.augment import suitable_augmentations
from kit.data.augmentation.more_pairs import TrainingSide
from kit.data.pairs import Pairs
from kit.members.recipes import Recipe
from kit.models import Context
from kit.models.base.managed import ManagedModel, context_texts
from kit.training.clock import Reading
from kit.training.runtime import Predictor, Runtime
from kit.workspace.prepared import Prepared

# More test pairs than this are predicted part by part: their features would fill the memory, and their states the disk.
LARGE_TEST_SET = 100_000
_TEST_PAIRS_AT_ONCE = 10_000
_LIBRARIES = ("torch", "transformers", "accelerate", "scikit-learn", "numpy")


def valid_predictions(values: Any, count: int, target: Target) -> np.ndarray:
    """What a model gave, as it is stored. A grade beyond the training range is moved to its end."""
    predictions = np.asarray(values, dtype=np.float64)
    if predictions.shape != target.shape(count) or not target.are_valid(predictions):
        raise KitError(f"the model's predict did not give {target.expected} for each pair")
    return rounded(target.unscaled(target.scaled(predictions).clip(0, 1)))


def predict_part(models: Sequence[ManagedModel], pairs: Pairs, target: Target) -> list[np.ndarray]:
    """What the runs of one name say of a part of a long file, of which they keep nothing."""
    by_run = type(models[0]).predict_together(models, pairs)
    for model in models:
        model.forget()
    return [valid_predictions(values, len(pairs), target) for values in by_run]


def report_cut(model: ManagedModel, pairs: Pairs) -> int:
    if cut := model.count_cut(pairs):
        log.info(f"{cut:,} of {len(pairs):,} pairs are longer than the model reads, and were cut")
    return cut


def environment(model: ManagedModel) -> dict[str, Any]:
    from threadpoolctl import threadpool_info

    versions = {"kit": kit.__version__, "python": platform.python_version()}
    return {
        "versions": versions | {name: metadata.version(name) for name in _LIBRARIES},
        "device": model.log.device,
        "precision": model.precision,
        "threads": model.log.threads or max((pool["num_threads"] for pool in threadpool_info()), default=1),
    }


@dataclass
class FoldResult:
    model: ManagedModel
    out_of_fold: np.ndarray
    train_seconds: float
    added_pairs: dict[str, int]


@dataclass
class Fitter:
    """Fits one recipe on any fold. The text is prepared once for all of them."""

    prepared: Prepared
    recipe: Recipe
    runtime: Runtime

    @cached_property
    def train(self) -> Pairs:
        return self.prepared.train.map_text(self.recipe.text)

    @cached_property
    def test(self) -> Pairs:
        return self.prepared.test.map_text(self.recipe.text)

    @cached_property
    def extra(self) -> Pairs:
        return (self.recipe.extra or Pairs([], [])).map_text(self.recipe.text)

    @property
    def streams_test(self) -> bool:
        """Whether the test texts are read as they are predicted, once for all folds."""
        return self.recipe.entry.managed.shares_test_pass and len(self.prepared.test) > LARGE_TEST_SET

    @cached_property
    def _questions(self) -> list[str]:
        pairs = self.train if self.streams_test else self.train + self.test
        contexts = context_texts(pairs, self.prepared.task) if self.recipe.entry.managed.caches_states else []
        return list(dict.fromkeys(pairs.questions() + contexts))

    def training_side(self, fold: int | None) -> TrainingSide:
        held_out = self.train.without_labels().take([] if fold is None else self.prepared.rows_in(fold).tolist())
        own = self.train.take(np.flatnonzero(self.prepared.folds != fold).tolist())
        side = TrainingSide(own, held_out, self.prepared.task, is_grouped=self.prepared.split == "grouped")
        if self.extra:
            side.add_extra(self.extra)
        if self.recipe.teachers:
            side.add_pseudo(self.recipe.teachers.labelled(self.test, fold, self.prepared.task.target))
        return side

    def fetch_pretrained(self) -> None:
        """Slow the first time: it downloads a checkpoint or pretrains embeddings. Their hash joins the recipe."""
        source = self.recipe.new_model(self.runtime).fetch_pretrained(self._questions)
        self.recipe = replace(self.recipe, source=source)

    def predict(self, model: ManagedModel, pairs: Pairs) -> np.ndarray:
        return valid_predictions(model.predict(pairs.without_labels()), len(pairs), self.prepared.task.target)

    def predict_test(self, models: list[ManagedModel]) -> list[np.ndarray]:
        if len(self.test) <= LARGE_TEST_SET:
            return [self.predict(model, self.test) for model in models]
        in_parts = self.test.without_labels().in_parts(_TEST_PAIRS_AT_ONCE, "predicting the test pairs")
        parts = [predict_part(models, part, self.prepared.task.target) for part in in_parts]
        return [np.concatenate(own) for own in zip(*parts, strict=True)]

    def fit(
        self,
        fold: int | None,
        seed: int,
        title: str,
        checkpoint: Path | None = None,
        watch: Callable[[int, dict[str, float]], None] | None = None,
        runs_left: int = 1,
        clock: Sequence[Reading] = (),
    ) -> FoldResult:
        """`watch` sees each epoch's held-out scores. The model never does, nor the labels behind them."""
        side = self.training_side(fold)
        held_out = side.held_out
        if side.counts.get("pseudo") == 0:
            log.warning(f"{title}: the teachers are sure of no new test pair, so --pseudo adds nothing")
        runtime = replace(self.runtime, title=title, checkpoint=checkpoint, clock=clock)
        if runtime.allowance:
            tests = len(self.prepared.fold_numbers) if self.streams_test else runs_left
            to_predict = runs_left * len(held_out) + tests * len(self.test)
            allowance = replace(runtime.allowance, runs=runs_left, pairs_to_predict=to_predict)
            runtime = replace(runtime, allowance=allowance)
        if fold is not None:

            def monitor(epoch: int, predict: Predictor) -> dict[str, float]:
                from kit.training.scorer import score_epoch

                scores = score_epoch(self.prepared, fold, predict(held_out))
                if watch:
                    watch(epoch, scores)
                return scores

            runtime = replace(runtime, monitor=monitor)
        augmentations = suitable_augmentations(self.recipe.settings.augment, side.own, self.prepared.task)
        training = side.augmented(augmentations, seed)
        model, started = self.recipe.new_model(runtime), time.monotonic()
        questions = list(dict.fromkeys(self._questions + self.extra.questions()))
        model.fit(training, Context(seed, questions, self.prepared.task))
        seconds = sum(row["seconds"] for row in model.log.history) or time.monotonic() - started
        out_of_fold = np.empty(0) if fold is None else self.predict(model, held_out)
        return FoldResult(model, out_of_fold, seconds, side.counts)
