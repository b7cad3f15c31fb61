"""One fit: the training folds go in, and probabilities for the held-out fold and the test set come out."""

import platform
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import metadata
from typing import Any

import numpy as np

import kit
from kit import metrics
from kit.console import say
from kit.data.augment import augment
from kit.data.pairs import Pairs
from kit.errors import KitError
from kit.models import Context, Model
from kit.training.context import Predictor
from kit.workflows.recipes import Recipe
from kit.workspace.layout import Workspace
from kit.workspace.predictions import rounded
from kit.workspace.prepared import Prepared

_LIBRARIES = ("torch", "transformers", "accelerate", "scikit-learn", "numpy")


def checked_probabilities(model: Model, pairs: Pairs) -> np.ndarray:
    probabilities = np.asarray(model.predict(pairs.without_labels()), dtype=np.float64)
    if probabilities.shape != (len(pairs),) or not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise KitError(f"{type(model).__name__}.predict did not give one probability from 0 to 1 for each pair")
    return rounded(probabilities)


def report_cut(model: Model, pairs: Pairs) -> int:
    if cut := model._count_cut(pairs):
        say(f"{cut:,} of {len(pairs):,} pairs are longer than the model reads, and were cut")
    return cut


def environment(context: Context) -> dict[str, Any]:
    from threadpoolctl import threadpool_info

    versions = {"kit": kit.__version__, "python": platform.python_version()}
    return {
        "versions": versions | {name: metadata.version(name) for name in _LIBRARIES},
        "device": context.device,
        "precision": context.precision,
        "threads": context.threads or max((pool["num_threads"] for pool in threadpool_info()), default=1),
    }


@dataclass
class Fit:
    model: Model
    context: Context
    out_of_fold: np.ndarray
    train_seconds: float


@dataclass
class Fitter:
    """Fits one recipe on any fold. The text is prepared once for all of them."""

    workspace: Workspace
    prepared: Prepared
    recipe: Recipe
    precision: str = "auto"

    @cached_property
    def train(self) -> Pairs:
        return self.prepared.train.map_text(self.recipe.text)

    @cached_property
    def test(self) -> Pairs:
        return self.prepared.test.map_text(self.recipe.text)

    @cached_property
    def _questions(self) -> list[str]:
        return (self.train + self.test).questions()

    def context(self, **fields: Any) -> Context:
        return Context(
            questions=list(self._questions),
            precision=self.recipe.new_model()._precision(self.precision),
            embeddings_folder=self.workspace / "embeddings",
            **fields,
        )

    def resolve_source(self, deadline: float | None = None) -> None:
        """Check the checkpoint or embeddings, pretraining small ones where there are none, and note their hash."""
        self.recipe = replace(self.recipe, source=self.recipe.new_model()._source(self.context(deadline=deadline)))

    def score(self, fold: int, probabilities: np.ndarray) -> dict[str, float]:
        labels = self.train.labels[self.prepared.rows_in(fold)]
        if not self.recipe.found.kind._is_network:
            return metrics.score(labels, metrics.decide(probabilities))
        from kit.training.scorer import score_probabilities

        return score_probabilities(labels, probabilities)

    def fit(
        self, fold: int | None, context: Context, watch: Callable[[int, dict[str, float]], None] | None = None
    ) -> Fit:
        """`watch` sees each epoch's held-out scores. The model never does, nor the labels behind them."""
        held_out = self.train.without_labels().take([] if fold is None else self.prepared.rows_in(fold).tolist())
        training = self.train.take(np.flatnonzero(self.prepared.folds != fold).tolist())
        if fold is not None:

            def monitor(epoch: int, predict: Predictor) -> dict[str, float]:
                scores = self.score(fold, predict(held_out))
                if watch:
                    watch(epoch, scores)
                return scores

            context.monitor = monitor
        training = augment(training, self.recipe.settings.augment, context.seed)
        model, started = self.recipe.new_model(), time.monotonic()
        model.fit(training, context)
        seconds = sum(row["seconds"] for row in context.history) or time.monotonic() - started
        return Fit(model, context, np.empty(0) if fold is None else checked_probabilities(model, held_out), seconds)
