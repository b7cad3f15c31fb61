import numpy as np
import pytest

from kit.blends.methods.calibration import Calibration, estimate_rate
from kit.core.metrics import sigmoid


def scored(chance, count, rate):
    """Labels, and scores whose true logit is twice their own at a rate of one half."""
    labels = (chance.random(count) < rate).astype(int)
    return labels, sigmoid(chance.normal(2 * labels - 1))


def test_many_rows_find_the_true_line_and_a_few_right_answers_are_not_made_worse():
    found = Calibration.fit(*scored(np.random.default_rng(0), 20_000, 0.5))
    assert (found.slope, found.intercept) == pytest.approx((2, 0), abs=0.08)
    labels, scores = np.arange(12) % 2, np.tile([0.03, 0.97], 6)
    assert np.abs(Calibration.fit(labels, scores).apply(scores) - labels).max() <= 0.03


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_the_interval_of_an_estimated_rate_holds_it_about_as_often_as_it_says(rate):
    chance = np.random.default_rng(0)
    estimates = [estimate_rate(*scored(chance, 1500, 0.5), scored(chance, 500, rate)[1]) for _ in range(30)]
    assert sum(estimate.low <= rate <= estimate.high for estimate in estimates) >= 26
    assert max(estimate.high - estimate.low for estimate in estimates) < 0.16
