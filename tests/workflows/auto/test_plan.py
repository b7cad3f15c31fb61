from dataclasses import replace
from itertools import chain

import numpy as np
import pytest
import toys

from kit import api
from kit.core.task import Classes, Graded, Task
from kit.members.member import load_seeds
from kit.members.recipes import make_request
from kit.models.pretrained.encoders import ARABIC, ENGLISH, LANGUAGES, MULTILINGUAL, encoders_for, language_of
from kit.workflows.auto.plan import plan
from kit.workflows.auto.survey import survey
from kit.workspace.layout import Workspace

TASKS = [Task(), Task(ordered=True, context=("topic",)), Task(Classes(("a", "b", "c")), True), Task(Graded(0, 5))]


def surveyed(language=None, gpu_gib=0, **changes):
    baseline = load_seeds(Workspace.at("."), toys.prepared(), ["lexical:0"])[0]
    found = survey(toys.prepared(), baseline.out_of_fold, 0.1, [], gpu_gib * 2**30)
    encoders = encoders_for(language, gpu=gpu_gib > 0) if language else found.encoders
    return replace(found, is_sample=False, encoders=encoders, **changes)


def planned(found, seconds):
    return plan(found, {encoder: encoder.work / 30_000 / found.characters for encoder in found.encoders}, seconds)


def test_every_member_serves_the_task_and_a_name_is_one_recipe_at_any_budget(trained):
    for language in LANGUAGES:
        encoders = encoders_for(language, gpu=True)
        for task, tells in [(Task(), True), *((task, False) for task in TASKS)]:
            situation, recipes = surveyed(language, 15, overlap_tells=tells, ordered=task.ordered), {}
            for candidate in chain(*(planned(situation, seconds) for seconds in (50, 200, 400, 5000))):
                request = make_request(candidate.model, "default", None, candidate.values)
                assert request.entry.kind.serves(task)
                assert request.entry.managed.is_network == candidate.is_network
                assert recipes.setdefault(candidate.name, request.settings()) == request.settings()
                assert set(candidate.values.get("checkpoint", "").split(",")) <= {
                    "",
                    *(one.checkpoint for one in encoders),
                }


def test_where_overlap_says_little_frozen_encoders_for_the_language_come_first(here):
    rows = [(f"is item {n} ready", f"has order {n * 7 % 11} come", n * 37 % 101 % 2) for n in range(200)]
    toys.write_competition(here / "data", rows, rows[:5])
    api.train("lexical")
    members = planned(surveyed(ordered=False), 3000)
    assert planned(surveyed(ordered=True), 3000)[0].name == "cross-reranker"
    assert [member.name for member in members[:3]] == ["align-small", "cross-reranker", "cross-nli"]
    assert members[0].values["checkpoint"] == encoders_for(ENGLISH)[0].checkpoint
    assert "align-small-multi-mpnet" in [member.name for member in members]
    assert not any("mpnet" in member.name for member in planned(surveyed(), 300) if not member.is_fine_tuned)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("How do I learn to cook in a week? It’s a naïve question, and " + "nothing else matters here " * 6, ENGLISH),
        ("abatement of pollution, gas turbine, dc motor, method of cooling, resistant to heat", ENGLISH),
        ("Bagaimana cara pergi ke pasar di pagi hari?", MULTILINGUAL),
        ("Qual e il modo migliore di imparare la lingua in un mese?", MULTILINGUAL),
        ("Hoe kan ik de trein op tijd halen en is er een bus?", MULTILINGUAL),
        ("ما هو أفضل طريق إلى المطار؟", ARABIC),
        ("بهترین راه برای رفتن به فرودگاه کدام است؟", MULTILINGUAL),
        ("Kuinka paljon lippu maksaa huomenna?", MULTILINGUAL),
        ("Edelstahl Wasserkocher kabellos schwarz, " * 40 + "made in Germany", MULTILINGUAL),
        ("lg hd tv 42 x 30 cd rw drive in black, up to 3 gb", ENGLISH),
        ("Kako se ide u grad i da li je to daleko?", MULTILINGUAL),
        ("12 + 30", MULTILINGUAL),
    ],
)
def test_a_language_is_told_from_others_in_the_same_letters(text, expected):
    assert language_of([text]) == expected


@pytest.mark.parametrize("seconds", [50, 5000])
def test_where_overlap_tells_each_network_is_a_member_of_its_own(trained, seconds):
    first_four = planned(surveyed(ARABIC, overlap_tells=True), seconds)[:4]
    recipes = [make_request(member.model, "default", None, member.values).settings() for member in first_four]
    assert [(recipe.networks, recipe.wary_networks, "contrasts" in recipe.augment) for recipe in recipes] == [
        ("attention", "none", False),
        ("attention", "none", True),
        ("none", "attention", False),
        ("lstm", "none", False),
    ]


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        (ENGLISH, {"tuned-deberta-base", "tuned-deberta-large"}),
        (MULTILINGUAL, {"tuned-xlmr-base", "tuned-xlmr-large"}),
        (ARABIC, {"tuned-arabert", "mbert", "tuned-xlmr-large"}),
    ],
)
def test_a_gpu_adds_the_strong_models_for_the_language(trained, language, expected):
    on_cpu, on_gpu = ({member.name for member in planned(surveyed(language, gib), 9000)} for gib in (0, 15))
    assert on_gpu - on_cpu == expected


@pytest.mark.parametrize(
    ("gib", "pieces", "expected"),
    [(80, 512, (16, 1, False)), (15, 64, (16, 1, False)), (15, 512, (4, 4, False)), (11, 512, (16, 1, True))],
)
def test_a_large_model_is_fitted_to_the_card_with_the_same_updates(trained, gib, pieces, expected):
    large = next(one for one in planned(surveyed(ENGLISH, gib, longest_pair=pieces), 9000) if "large" in one.name)
    settings = make_request(large.model, "default", None, large.values).settings()
    assert (settings.batch_size, settings.gradient_accumulation, settings.gradient_checkpointing) == expected


def test_only_logits_that_know_more_than_the_baseline_gain(here):
    rows = [(f"is item {n} ready", f"has order {n * 7 % 11} come", int(n * 37 % 101 < 8)) for n in range(900)]
    api.prepare(toys.write_competition(here / "data", rows, rows[:5]), folds=2, metric="auc")
    api.train("lexical")
    found = surveyed()
    noise = np.random.default_rng(0).normal(size=(len(found.tried), 3))
    assert found.tried.labels.mean() > 0.2
    assert abs(found.gain_from(np.column_stack([noise, 3 * found.baseline]))) < 0.04
    assert found.gain_from(noise - 2 * found.truth[:, None]) > 0.3
