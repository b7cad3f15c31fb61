"""Whether the labels of extra pairs mean what the training labels mean."""

from dataclasses import replace

import numpy as np

from kit.data.pairs import Pairs, rows_of
from kit.members.fitter import valid_predictions
from kit.members.recipes import ModelRequest, make_recipe
from kit.models import Context
from kit.models.registry import BASELINE, find_model
from kit.training.runtime import Runtime
from kit.workspace.layout import Workspace
from kit.workspace.prepared import Prepared

_MOST_PAIRS = 10_000
# Pairs that are merely hard, or from another field, lie near 0.
_CLEARLY_OPPOSED = -0.25
_STANDARD_ERRORS = 3


def opposing_correlation(workspace: Workspace, prepared: Prepared, extra: Pairs) -> float | None:
    """How the labels correlate with what a quick model learns from the training pairs, if that is clearly negative.

    Rows that only repeat a training pair are not judged: a file from `errors` is full of those that models get wrong.
    """
    target, training_rows = prepared.task.target, rows_of(prepared.train)
    known, random = set(training_rows), np.random.default_rng(0)
    changes = [number for number, row in enumerate(rows_of(extra)) if row not in known]
    judged = extra.take(random.permutation(changes)[:_MOST_PAIRS].astype(int).tolist())
    if len(judged) <= 3 or not np.ptp(judged.labels):
        return None
    # A model that had learnt a corrected pair's old label would oppose every correction.
    corrected = {frozenset(row[:2]) for row in rows_of(judged)}
    others = [number for number, row in enumerate(training_rows) if frozenset(row[:2]) not in corrected]
    train = prepared.train.take(random.permutation(others)[:_MOST_PAIRS].astype(int).tolist())
    if len(others) < len(training_rows) / 2:  # Changing most labels is an inversion, not a correction.
        train = prepared.train.take(random.permutation(len(training_rows))[:_MOST_PAIRS].tolist())
    if len(np.unique(train.labels)) < max(2, target.outputs):
        return None
    predicted = _predict_quickly(workspace, prepared, train, judged.without_labels()).reshape(len(judged), -1)
    given = target.as_predictions(judged.labels).reshape(len(judged), -1)
    # Of several classes, two may be swapped, so each is judged alone.
    varying = [(said, true) for said, true in zip(predicted.T, given.T, strict=True) if np.ptp(said) and np.ptp(true)]
    lowest = min((float(np.corrcoef(said, true)[0, 1]) for said, true in varying), default=0.0)
    by_chance = np.tanh(-_STANDARD_ERRORS / np.sqrt(len(judged) - 3))
    return lowest if lowest < min(_CLEARLY_OPPOSED, by_chance) else None


def _predict_quickly(workspace: Workspace, prepared: Prepared, train: Pairs, pairs: Pairs) -> np.ndarray:
    recipe = make_recipe(workspace, prepared, ModelRequest(find_model(BASELINE)))
    train, pairs = train.map_text(recipe.text), pairs.map_text(recipe.text)
    model = recipe.new_model(Runtime(workspace=workspace, quiet=True))
    model.fit(train, Context(0, (train + pairs).questions(), replace(prepared.task, context=())))
    return valid_predictions(model.predict(pairs), len(pairs), prepared.task.target)
