"""The methods on arrays, for every kind of target."""

import json
from dataclasses import replace

import numpy as np
import pytest

from kit.blends.methods import crossfit, stacking
from kit.blends.methods.crossfit import METHODS, Blend, CrossFit
from kit.blends.methods.fitted import FittedBlend
from kit.blends.methods.inputs import BlendInputs, KnownRows, Seed
from kit.blends.methods.voting import vote_shares
from kit.core.bootstrap import Bootstrap
from kit.core.metrics import METRICS, Truth, decide
from kit.core.task import Binary, Classes, Graded, Task
from kit.data.pairs import Pairs

THREE, GRADES = Classes(("a", "b", "c")), Graded(1, 5)
SETTINGS = [(Binary(), "accuracy"), (Binary(), "f1"), (THREE, "logloss"), (THREE, "macro_f1"), (GRADES, "rmse")]


def compete(target, metric, noises, rows=600, bias=0.0):
    """Members that see the same hidden logits through their own noise. The last third of the rows is the test set."""
    random = np.random.default_rng(0)
    hidden = random.normal(0, 1.5, target.shape(rows)) + bias
    seeds = [
        Seed(name, 0, target.link(hidden + random.normal(0, noise, hidden.shape))) for name, noise in noises.items()
    ]
    pairs = Pairs([f"a{row}" for row in range(rows)], [f"b{row}" for row in range(rows)])
    measure = METRICS[metric]
    inputs = BlendInputs(seeds, pairs, rows * 2 // 3, measure, measure.rewards_calibration, task=Task(target))
    return inputs, target.decide(target.link(hidden))


def blend(method, inputs, labels):
    known = labels[: inputs.training_rows]
    rounds = crossfit.rounds_of(known, np.arange(len(known)) % 2, len(labels) - len(known))
    return CrossFit.of(METHODS[method].fit, inputs, rounds).finish()


def on_test(result, inputs, labels):
    return inputs.metric.score(
        Truth(inputs.task.target, labels[inputs.training_rows :]), result.test, result.test_predictions
    )


def known_rows(inputs, labels):
    return KnownRows(np.arange(inputs.training_rows), labels[: inputs.training_rows])


@pytest.mark.parametrize(("target", "metric"), SETTINGS)
def test_no_method_sees_the_labels_of_the_fold_that_it_predicts(target, metric):
    inputs, labels = compete(target, metric, {"one": 1, "two": 1, "three": 1}, rows=300)
    changed = labels.copy()
    changed[1::2] = np.roll(labels[1::2], 1)
    for method in (name for name, method in METHODS.items() if method.serves(inputs.task)):
        before, after = blend(method, inputs, labels), blend(method, inputs, changed)
        assert np.array_equal(before.probabilities[1::2], after.probabilities[1::2]), method
        assert np.array_equal(before.predictions[1::2], after.predictions[1::2]), method
        assert method in ("mean", "vote") or not np.array_equal(before.probabilities, after.probabilities), method


@pytest.mark.parametrize(("target", "metric"), SETTINGS)
@pytest.mark.parametrize("method", ["greedy", "stack"])
def test_a_fitted_method_passes_over_a_useless_member_and_survives_json(target, metric, method):
    inputs, labels = compete(target, metric, {"good": 0.5, "useless": 30})
    result, known, gain = blend(method, inputs, labels), known_rows(inputs, labels), inputs.metric.gain
    assert gain(on_test(result, inputs, labels)) > gain(on_test(blend("mean", inputs, labels), inputs, labels))
    shares = result.fitted.combiner.shares(inputs, known)
    assert sum(shares.values()) == pytest.approx(1)
    assert shares["good"] > 0.8
    loaded = FittedBlend.from_data(json.loads(json.dumps(result.fitted.as_data())))
    assert np.array_equal(loaded.predict(inputs, known, np.arange(400, 600))[0], result.test)


@pytest.mark.parametrize(("target", "metric"), [(Binary(), "logloss"), (THREE, "logloss"), (GRADES, "rmse")])
def test_calibration_mends_a_member_that_is_too_timid(target, metric):
    inputs, labels = compete(target, metric, {"timid": 0.5})
    timid = target.link(target.logits(inputs.members["timid"]) / 4)
    inputs = replace(inputs, seeds=[Seed("timid", 0, timid)])
    assert on_test(blend("mean", inputs, labels), inputs, labels) < 0.7 * inputs.metric.score(
        Truth(inputs.task.target, labels), timid
    )


def test_macro_f1_favours_the_classes_that_a_member_rarely_chooses():
    inputs, labels = compete(THREE, "macro_f1", {"shy": 0.5}, rows=1500, bias=np.array([2, 0, 0]))
    shy = THREE.link(THREE.logits(inputs.members["shy"]) + np.array([2, 0, 0]))
    inputs = replace(inputs, seeds=[Seed("shy", 0, shy)])
    assert (
        on_test(blend("mean", inputs, labels), inputs, labels)
        > inputs.metric.score(Truth(inputs.task.target, labels), shy) + 0.1
    )


def test_a_stacker_reads_a_feature_column_in_any_unit_and_with_gaps():
    inputs, labels = compete(GRADES, "pearson", {"useless": 30})
    hint = np.where(np.arange(600) % 20, 1e-9 * np.exp(2 * labels), np.nan)
    task, pairs = Task(GRADES, features=("hint",)), replace(inputs.pairs, columns={"hint": hint})
    assert on_test(blend("stack", inputs, labels), inputs, labels) < 0.3
    assert on_test(blend("stack", replace(inputs, task=task, pairs=pairs), labels), inputs, labels) > 0.9


def test_a_stacker_copes_with_a_class_that_its_rows_lack():
    inputs, labels = compete(THREE, "accuracy", {"good": 0.1}, bias=np.array([0, -50, 0]))
    assert on_test(blend("stack", inputs, labels), inputs, labels) > 0.9


def test_a_stacker_takes_corrected_members_only_if_there_are_no_others():
    inputs, _ = compete(Binary(), "accuracy", {"plain": 1, "corrected": 1})
    plain, corrected = inputs.seeds[0], replace(inputs.seeds[1], is_corrected=True)
    assert stacking.stacked_names(replace(inputs, seeds=[plain, corrected])) == ["plain"]
    assert stacking.stacked_names(replace(inputs, seeds=[corrected])) == ["corrected"]


@pytest.mark.parametrize(
    ("labels", "task", "expected"),
    [((1, 1, 1), Task(), True), ((1, 1, 0), Task(), False), ((1, 1, 1), Task(ordered=True), False)],
)
def test_the_graph_reads_paths_of_labels_only_where_they_are_transitive(labels, task, expected):
    ends = [(f"{one}{group}", f"{other}{group}") for group in range(40) for one, other in ("ab", "bc", "ac", "ad")]
    inputs = BlendInputs(
        [Seed("m", 0, np.linspace(0, 1, 160))], Pairs(*map(list, zip(*ends, strict=True))), 160, task=task
    )
    fitted = stacking.stack_with_graph(inputs, KnownRows(np.arange(160), np.tile([*labels, 0], 40)))
    assert fitted.combiner.graph.labels == expected


@pytest.mark.parametrize(
    ("votes", "expected"), [((0, 1, 1, 0), 0), ((1, 0, 0, 1), 1), ((0, 1, 1, 1), 1), ((0, 2, 1, 1, 2), 2)]
)
def test_a_tie_goes_to_the_better_voter(votes, expected):
    target = THREE if 2 in votes else Binary()
    assert decide(vote_shares([target.as_predictions(np.array([vote])) for vote in votes])).tolist() == [expected]


def test_auto_takes_the_simplest_method_within_one_standard_error():
    labels = np.arange(1000) % 2

    def wrong_on(rows):
        answers = np.where(np.isin(np.arange(1000), rows), 1 - labels, labels)
        return Blend(np.arange(1000), answers, answers, None, labels, labels)

    blends = {"mean": wrong_on(range(200)), "greedy": wrong_on(range(100)), "graph": wrong_on(range(50, 148))}
    bootstrap = Bootstrap(METRICS["accuracy"], Truth(Binary(), labels), np.arange(1000))
    assert crossfit.choose(blends, bootstrap) == "greedy"
    assert crossfit.choose(blends, bootstrap, floor=0.901) == "graph"


def test_a_stack_of_many_classes_grows_no_more_trees_than_one_of_five_and_still_learns():
    trees = {}
    for count in (5, 25):
        inputs, labels = compete(Classes(tuple(map(str, range(count)))), "accuracy", {"good": 0.1, "poor": 9}, 900)
        stack = blend("stack", inputs, labels)
        trees[count] = stack.fitted.combiner.trees.count("\nTree=")
        assert (stack.test_predictions == labels[600:]).mean() > 3 / count
    assert 0 < trees[25] <= trees[5]
