import optuna
import pytest
import toys

from kit import api
from kit.members.recipes import make_request
from kit.training.runtime import Runtime
from kit.workflows.tune import Study


def study(model="lexical", **values):
    opened = Study(toys.prepared(), make_request(model, "default", None, values), model, [0, 1], Runtime())
    opened.open()
    return opened


def test_tune_resumes_without_repeating_and_writes_settings_for_train(toy, refused):
    api.tune("lexical", trials=2)
    study().study.ask()  # What a killed worker leaves behind.
    result = api.tune("lexical", trials=4)
    trials = study().study.trials
    assert [trial.state.name == "FAIL" for trial in trials] == [False, False, True, False, False]
    assert len({trial.params.get("inverse_penalty") for trial in trials}) == 4
    assert "optimistic" in str(result)
    trained = api.train(config=result.path, fold=[0, 1])
    assert sum(row["accuracy"] for row in trained.rows) / 2 == pytest.approx(result.rows[0]["accuracy"])
    assert "--name" in refused("tune", "--model", "lexical", "--fold", 2)


def test_several_workers_share_one_study(toy):
    for process in [toys.start("-m", "kit.tune", "--model", "lexical", "--trials", 7) for _ in range(2)]:
        toys.finish(process)
    assert len({str(trial.params) for trial in study().study.trials}) == len(study().study.trials) == 7


def test_a_trial_below_the_median_is_pruned_after_its_first_epoch(toy):
    search = study("cnn", **{key: value for key, value in toys.SMALL_CNN.items() if key != "dropout"})
    for _ in range(3):
        search.study.add_trial(optuna.trial.create_trial(value=1.1, intermediate_values={1: 1.1}))
    search.search(4)
    assert (search.study.trials[-1].state.name, list(search.study.trials[-1].intermediate_values)) == ("PRUNED", [1])
