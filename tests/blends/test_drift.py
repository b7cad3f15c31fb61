import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from kit.blends.drift import differing_scales, grown_distance, loses_its_lead, lost_correlation
from kit.core.metrics import sigmoid
from kit.core.task import Binary


def test_scales_differ_when_rescaled_and_hardly_ever_by_chance():
    random = np.random.default_rng(0)
    out_of_fold, test = random.beta(0.2, 0.3, (2, 2000))
    ranks = test.argsort().argsort() / 2000
    for other in (test / 2, test[:20] / 2, 0.5 + test / 2, sigmoid(test), ranks, np.full(50, 0.5)):
        assert differing_scales(out_of_fold, other, Binary())
    assert differing_scales(out_of_fold / 2, test, Binary())
    draws = [random.choice(test, count) for count in (1, 2, 3, 6, 20, 100, 1000) for _ in range(30)]
    assert sum(bool(differing_scales(out_of_fold, draw, Binary())) for draw in draws) <= 4


def test_a_sound_member_hardly_ever_drifts_by_chance_and_an_inverted_one_does():
    random = np.random.default_rng(0)
    own, reference = sigmoid(random.choice([-3, 3], 3000) + random.normal(0, 2, (2, 3000)))
    draws = [random.choice(np.arange(1000, 3000), count) for count in (1, 5, 20, 60, 300) for _ in range(20)]
    parts = [((own[:1000], own[rows]), (reference[:1000], reference[rows])) for rows in draws]
    assert sum(bool(grown_distance(*part) or lost_correlation(*part)) for part in parts) <= 1
    inverted = (own[:1000], 1 - own[-5:]), (reference[:1000], reference[-5:])
    assert grown_distance(*inverted) > 3


def test_grades_predicted_in_sample_lose_their_lead_and_those_of_a_better_model_do_not():
    random = np.random.default_rng(0)
    seen, other, unseen = random.normal(0, 0.15, (3, 4000))
    grades, reference = 0.5 + seen + other + unseen, seen + other

    def regressed(*members):
        columns = np.column_stack(members)
        return np.split(LinearRegression().fit(columns[:2000], grades[:2000]).predict(columns), 2)

    features = np.column_stack([seen, other / 2 + random.normal(0, 0.1, 4000)])
    in_sample = RandomForestRegressor(20, random_state=0).fit(features[:2000], grades[:2000]).predict(features)
    better = grades + random.normal(0, 0.1, 4000)
    assert loses_its_lead(regressed(in_sample, reference), regressed(reference), grades[:2000])
    assert not loses_its_lead(regressed(better, reference), regressed(reference), grades[:2000])
