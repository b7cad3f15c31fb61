"""An added member is used only if its test predictions are made like its out-of-fold ones."""

import json

import numpy as np
import pytest
import toys
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestRegressor

from kit import api
from kit.blends.screening import differing_scales, has_false_lead, lost_correlation
from kit.core.metrics import sigmoid
from kit.core.task import Binary, Graded
from kit.workspace.blends import read_blend, unranked_reason
from kit.workspace.layout import Workspace

TRAIN, TEST = 600, 400


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """A workspace in which `lexical` is right about nine pairs in ten. Returns it, and all the labels."""
    folder, random = tmp_path_factory.mktemp("noisy"), np.random.default_rng(0)
    easy = toys.easy_rows(TRAIN + TEST)
    labels = np.array([row[2] for row in easy]) ^ (random.random(len(easy)) < 0.1)
    rows = [(f"{first} a{row}", f"{second} a{row}", labels[row]) for row, (first, second, _) in enumerate(easy)]
    api.prepare(toys.write_competition(folder / "data", rows[:TRAIN], rows[TRAIN:]), folds=2, workspace=folder)
    api.train("lexical", weights=False, workspace=folder)
    return folder, labels


def member(labels, skill, seed=1):
    return sigmoid(2 * np.random.default_rng(seed).normal(skill * (2 * labels - 1)))


def blend_with(noisy, out_of_fold, test, *runs):
    folder, labels = noisy
    toys.add_member("sara", out_of_fold, test, workspace=folder, force=True)
    result = api.blend(runs, method="greedy", workspace=folder)
    return result, (toys.column(result.path, "Prediction") == labels[TRAIN:]).mean()


@pytest.mark.parametrize(
    "spoil",
    [lambda test: 1 - test, np.random.default_rng(0).permutation, lambda test: rankdata(test) / TEST, np.zeros_like],
    ids=["inverted", "shuffled", "ranks", "constant"],
)
def test_a_member_with_a_spoilt_test_file_is_left_out(noisy, spoil):
    held_out, test = np.split(member(noisy[1], 2), [TRAIN])
    result, truth = blend_with(noisy, held_out, spoil(test))
    assert result.members == ["lexical:0"]
    assert "sara:0" in str(result)
    assert result.metrics["accuracy"] - truth < 0.03


@pytest.mark.parametrize("skill", [2, 4])
def test_a_member_that_was_predicted_in_sample_is_left_out_and_a_sound_one_is_used(noisy, skill):
    held_out, test = np.split(member(noisy[1], skill), [TRAIN])
    result, _ = blend_with(noisy, held_out, member(noisy[1], 0.9)[TRAIN:])
    assert result.members == ["lexical:0"]
    result, truth = blend_with(noisy, held_out, test)
    assert "sara:0" in result.members
    assert truth > 0.95


def test_a_copy_of_a_trained_member_with_the_labels_mixed_in_is_left_out(noisy):
    held_out, test = (api.probabilities("lexical", part, workspace=noisy[0]).probability for part in ("oof", "test"))
    assert "sara:0" in blend_with(noisy, held_out, test)[0].members
    assert blend_with(noisy, 0.85 * held_out + 0.15 * noisy[1][:TRAIN], test)[0].members == ["lexical:0"]


def test_a_named_member_is_used_but_its_score_is_not_ranked(noisy):
    held_out, test = np.split(member(noisy[1], 2), [TRAIN])
    result, _ = blend_with(noisy, held_out, 1 - test, "sara")
    assert "Warning" in str(result)
    record = read_blend(Workspace(noisy[0]), result.name)
    assert record.untrusted == ["sara:0"]
    assert unranked_reason(record, record.hashes, TRAIN)


def test_scales_differ_when_rescaled_and_hardly_ever_by_chance():
    random = np.random.default_rng(0)
    out_of_fold, test = random.beta(0.2, 0.3, (2, 2000))
    ranks = test.argsort().argsort() / 2000
    for other in (test / 2, test[:20] / 2, 0.5 + test / 2, sigmoid(test), ranks, np.full(50, 0.5)):
        assert differing_scales(out_of_fold, other, Binary())
    assert differing_scales(out_of_fold / 2, test, Binary())
    draws = [random.choice(test, count) for count in (1, 2, 3, 6, 20, 100, 1000) for _ in range(30)]
    assert sum(bool(differing_scales(out_of_fold, draw, Binary())) for draw in draws) <= 4


def test_a_sound_member_is_hardly_ever_doubted_by_chance():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=3000)
    own, reference = member(labels, 1.5, seed=1), member(labels, 1, seed=2)
    draws = [random.choice(np.arange(1000, 3000), count) for count in (20, 40, 100, 300) for _ in range(25)]
    parts = [((own[:1000], own[rows]), (reference[:1000], reference[rows])) for rows in draws]
    assert sum(bool(lost_correlation(*part) or has_false_lead(*part, labels[:1000], Binary())) for part in parts) <= 2


def test_grades_predicted_in_sample_lose_their_lead_and_those_of_a_better_model_do_not():
    random = np.random.default_rng(0)
    seen, other, unseen = random.normal(0, 0.15, (3, 4000))
    grades, reference = 0.5 + seen + other + unseen, np.split(0.5 + seen + other, 2)
    features = np.column_stack([seen, other / 2 + random.normal(0, 0.1, 4000)])
    in_sample = RandomForestRegressor(20, random_state=0).fit(features[:2000], grades[:2000]).predict(features)
    better = grades + random.normal(0, 0.1, 4000)
    assert has_false_lead(np.split(in_sample, 2), reference, grades[:2000], Graded(0, 1))
    assert not has_false_lead(np.split(better, 2), reference, grades[:2000], Graded(0, 1))


@pytest.mark.parametrize("noise", [0.01, 0.03, 0.1])
def test_grades_known_by_heart_are_found_though_the_member_is_too_sure_on_the_test_pairs(noise):
    random = np.random.default_rng(0)
    easy, hard, guess = random.normal(0, [[0.2], [0.15], [0.12]], (3, 4000))
    grades, reference = 0.5 + easy + hard, np.split(0.5 + easy, 2)
    by_heart = grades[:2000] + random.normal(0, 0.03, 2000), (0.5 + 1.1 * easy + guess)[2000:]
    # The mean of five folds has less of their noise.
    sound = grades[:2000] + random.normal(0, noise, 2000), grades[2000:] + random.normal(0, noise / 5**0.5, 2000)
    assert has_false_lead(by_heart, reference, grades[:2000], Graded(0, 1))
    assert not has_false_lead(sound, reference, grades[:2000], Graded(0, 1))


@pytest.mark.parametrize("model", ["frozen_cross", "transformer", "minilm", "align"])
@pytest.mark.parametrize("knows_the_test_pairs", [False, True])
def test_a_checkpoint_that_has_learnt_only_the_training_pairs_gives_no_claim(noisy, model, knows_the_test_pairs):
    folder, labels = noisy
    test = member(labels, 3 if knows_the_test_pairs else 0.9)[TRAIN:]
    toys.add_member("sara", member(labels, 3)[:TRAIN], test, workspace=folder, force=True)
    for path in folder.glob("folds/sara/seed0/*/run.json"):
        record = toys.read_json(path)
        record["recipe"] |= {"model": model, "settings": {"checkpoint": "someone/trained-on-this-competition"}}
        path.write_text(json.dumps(record))
    result = api.blend(method="greedy", workspace=folder)
    api.runs(delete="sara", force=True, workspace=folder)
    assert ("sara:0" in result.members) == knows_the_test_pairs
