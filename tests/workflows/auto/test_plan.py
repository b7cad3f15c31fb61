from dataclasses import replace
from itertools import chain

import pytest
import toys

from kit import api
from kit.core.task import Classes, Graded, Task
from kit.members.member import load_seeds
from kit.members.recipes import make_request
from kit.models.pretrained.encoders import ENGLISH, MULTILINGUAL, encoders_for, language_of
from kit.workflows.auto.plan import plan
from kit.workflows.auto.survey import survey
from kit.workspace.layout import Workspace

TASKS = [Task(), Task(ordered=True, context=("topic",)), Task(Classes(("a", "b", "c")), True), Task(Graded(0, 5))]


def surveyed():
    found = survey(toys.prepared(), load_seeds(Workspace.at("."), toys.prepared(), ["lexical:0"])[0])
    return replace(found, is_sample=False, encoders=found.encoders or encoders_for(MULTILINGUAL))


def planned(found, seconds):
    return plan(found, {encoder: encoder.work / 30_000 / found.characters for encoder in found.encoders}, seconds)


def test_every_member_serves_the_task_and_a_name_is_one_recipe_at_any_budget(trained):
    found = surveyed()
    for encoders in map(encoders_for, (ENGLISH, MULTILINGUAL)):
        for task, tells in [(Task(), True), *((task, False) for task in TASKS)]:
            situation, recipes = replace(found, encoders=encoders, overlap_tells=tells), {}
            for candidate in chain(*(planned(situation, seconds) for seconds in (50, 200, 400, 5000))):
                request = make_request(candidate.model, "default", None, candidate.values)
                assert request.entry.kind.serves(task)
                assert request.entry.managed.is_network == candidate.is_network
                assert recipes.setdefault(candidate.name, request.settings()) == request.settings()
                assert set(candidate.values.get("checkpoint", "").split(",")) <= {
                    "",
                    *(one.checkpoint for one in encoders),
                }


def test_where_overlap_says_little_align_finishes_first_on_an_encoder_for_the_language(here):
    rows = [(f"is item {n} ready", f"has order {n * 7 % 11} come", n * 37 % 101 % 2) for n in range(200)]
    toys.write_competition(here / "data", rows, rows[:5])
    api.train("lexical")
    first, second, third = planned(surveyed(), 1000)[:3]
    assert (first.name, second.name, third.name) == ("align-small", "align-small-multi", "align-small-multi-mpnet")
    assert first.values["checkpoint"] == encoders_for(ENGLISH)[0].checkpoint
    assert planned(surveyed(), 300)[2].name == "bert_esim-multi"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("How do I learn to cook in a week? It’s a naïve question, and " + "nothing else matters here " * 6, True),
        ("abatement of pollution, gas turbine, dc motor, method of cooling, resistant to heat", True),
        ("Bagaimana cara pergi ke pasar di pagi hari?", False),
        ("Qual e il modo migliore di imparare la lingua in un mese?", False),
        ("Hoe kan ik de trein op tijd halen en is er een bus?", False),
        ("ما هو أفضل طريق إلى المطار؟", False),
    ],
)
def test_english_is_told_from_other_languages_in_latin_letters_too(text, expected):
    assert language_of([text]) == (ENGLISH if expected else MULTILINGUAL)


@pytest.mark.parametrize("seconds", [50, 5000])
def test_where_overlap_tells_each_network_is_a_member_of_its_own(trained, seconds):
    first_four = planned(replace(surveyed(), overlap_tells=True), seconds)[:4]
    recipes = [make_request(member.model, "default", None, member.values).settings() for member in first_four]
    assert [(recipe.networks, recipe.wary_networks, "contrasts" in recipe.augment) for recipe in recipes] == [
        ("attention", "none", False),
        ("attention", "none", True),
        ("none", "attention", False),
        ("lstm", "none", False),
    ]
