"""Intervals hold the true score about 95 times in 100, however the pairs share their texts."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from kit.core.bootstrap import Bootstrap
from kit.core.metrics import METRICS, Truth
from kit.core.task import Binary
from kit.data.folds.units import resampling_units
from kit.data.pairs import Pairs

ROWS, SAMPLES, ACCURACY = 600, 150, 0.8
ROW = np.arange(ROWS)
# Each gives the texts of the pairs, and their folds.
LAYOUTS = {
    "independent": lambda random: (ROW, ROWS + ROW, ROW % 5),
    "small groups": lambda random: (ROW // 6, ROWS + ROW, ROW // 6 % 5),
    "ten queries": lambda random: (ROW // 60, ROWS + ROW, ROW // 60 % 5),
    "two catalogues": lambda random: (random.integers(90, size=ROWS), 90 + random.integers(90, size=ROWS), ROW % 5),
    "one catalogue": lambda random: (*random.integers(150, size=(2, ROWS)), ROW % 5),
    "one first text": lambda random: (np.full(ROWS, -1), ROW, ROW % 5),
}


def samples(layout, pull):
    """Whether each pair is right, where each text makes its pairs easier or harder. Text -1 is the task's own."""
    random = np.random.default_rng(0)
    first, second, folds = LAYOUTS[layout](random)
    names = [[f"text {'-'.join(str(number + 1))}" for number in side] for side in (first, second)]
    units = resampling_units(Pairs(*names), folds)
    spread = np.sqrt(1 + pull**2 * ((first >= 0) + 1 + 2 * (first == second)))
    effects = (np.append(random.normal(0, pull, 2 * ROWS), 0) for _ in range(SAMPLES))
    hidden = [effect[first] + effect[second] + random.normal(size=ROWS) for effect in effects]
    return units, (np.array(hidden) / spread < norm.ppf(ACCURACY)).astype(float)


@pytest.mark.parametrize("pull", [0, 0.8])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_interval_holds_the_true_score_and_is_no_wider_than_that_needs(layout, pull):
    units, hits = samples(layout, pull)
    metric = replace(METRICS["accuracy"], function=None)
    bootstrap = Bootstrap(metric, Truth(Binary(), np.ones(ROWS, int)), units)
    low, high = np.array([bootstrap._interval(metric, right.mean(), right, None) for right in hits]).T
    assert ((low <= ACCURACY) & (high >= ACCURACY)).mean() >= 0.9
    assert np.mean(high - low) == pytest.approx(3.92 * hits.mean(1).std(), rel=0.25)


def test_a_metric_without_terms_gets_the_same_standard_error():
    units, hits = samples("two catalogues", 0.8)
    truth = Truth(Binary(), np.ones(ROWS, int))
    plain = replace(METRICS["accuracy"], function=lambda labels, said: np.mean(labels == said), terms=None)
    fast, slow = (Bootstrap(metric, truth, units).difference(*hits[:2]) for metric in (METRICS["accuracy"], plain))
    assert slow == pytest.approx(fast, rel=0.2)
