import optuna
import pytest
import toys

from kit import api
from kit.workflows import automatic, planning, scheduling, tuning, workers
from kit.workflows.planning import Candidate, Planner
from kit.workflows.recipes import make_request
from kit.workspace.layout import Workspace


def study(model="lexical", **values):
    return tuning.Study(
        Workspace.at("."), toys.prepared(), make_request(model, "default", None, values), model, [0, 1], "auto"
    )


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
    search.search(4, None)
    assert (search.study.trials[-1].state.name, list(search.study.trials[-1].intermediate_values)) == ("PRUNED", [1])


def test_a_budget_too_small_for_lexical_is_refused(toy, refused):
    assert "too small" in refused("auto", "--budget", "1s")


def test_auto_reuses_runs_trains_what_fits_and_survives_a_member_that_fails(trained, monkeypatch):
    ladders = [
        [Candidate("huge", "esim", {"epochs": 10**6}), Candidate("small", "cnn", toys.SMALL_CNN)],
        [Candidate("offline", "frozen", {"checkpoint": "no/such-model"})],
    ]
    monkeypatch.setattr(Planner, "ladders", lambda self, overlap_tells: iter(ladders))
    monkeypatch.setattr(workers, "cpu_cores", lambda: 1)
    before = toys.snapshot(trained / "folds/lexical")
    result = api.auto("1h")
    assert result.members == ["lexical:0", "plain:0", "plain:1", "small:0"]
    assert "offline was passed over" in str(result)
    assert toys.snapshot(trained / "folds/lexical") == before


def test_a_member_that_overruns_is_stopped_and_a_submission_still_comes(trained, monkeypatch):
    monkeypatch.setattr(
        Planner, "ladders", lambda self, overlap_tells: iter([[Candidate("endless", "cnn", {"epochs": 10**6})]])
    )
    monkeypatch.setattr(Planner, "seconds_per_job", lambda self, candidate: 0)
    monkeypatch.setattr(automatic, "_LEAST_TRAINING_SECONDS", 0)
    monkeypatch.setattr(automatic, "probe", lambda *_: 0)
    assert len(toys.read_csv(api.auto("12s").path)) == 130


def test_an_odd_fold_shares_its_round_with_the_next_member():
    assert scheduling.finishing_time([0, 0], 5, 10) == 30
    assert scheduling.finishing_time([10, 0], 5, 10) == 30
    assert scheduling.finishing_time([60, 0], 5, 10) == 50


def test_pretrained_models_come_first_where_overlap_says_little(here):
    rows = [(f"is item {n} ready", f"has order {n * 7 % 11} come", n * 37 % 101 % 2) for n in range(200)]
    toys.write_competition(here / "data", rows, rows[:5])
    api.train("lexical")
    assert not automatic.overlap_tells(Workspace.at("."), toys.prepared())
    planner = Planner(Workspace.at("."), toys.prepared(), 2, 1, False)
    assert [next(planner.ladders(tells))[0].model for tells in (True, False)] == ["esim", "frozen"]
    assert next(planner.ladders(False))[0].values == {"checkpoint": planning._ENGLISH_MINILM}
