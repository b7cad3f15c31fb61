"""The commands of docs/layouts.md, on small model-written copies of those competitions' files."""

import random
import re
import shlex

import pandas
import pytest
import toys

from kit import api
from kit.data.folds.assignment import split_groups

PAGE = (toys.ROOT / "docs/layouts.md").read_text()
COMMANDS = dict(re.findall(r"^\*\*([\w-]+).*?```sh\npython -m kit.prepare ([^\n]+)", PAGE, re.MULTILINE | re.DOTALL))
WORDS = [f"{a}{b}{c}" for a in "bdklmnprst" for b in "aeiou" for c in ("ten", "mok")]
ROWS = range(160)
QUERY = [" ".join(random.Random(row // 4).sample(WORDS, 3)) for row in ROWS]
GRADE = [row % 4 for row in ROWS]
TITLE = [" ".join([*QUERY[row].split()[: GRADE[row]], *random.Random(-row).sample(WORDS, 3)]) for row in ROWS]
ABOUT = [f'The "{WORDS[row % 100]}", in a box.' for row in ROWS]
BOTH = [f"{title} {about}" for title, about in zip(TITLE, ABOUT, strict=True)]


def write(columns, hidden, train="train.csv", test="test.csv", **form):
    table = pandas.DataFrame(columns)
    table[:120].to_csv(train, index=False, **form)
    table[120:].drop(columns=hidden).to_csv(test, index=False, **form)


def home_depot():
    keys = [100_001 + row for row in ROWS]
    columns = {"id": ROWS, "product_uid": keys, "product_title": TITLE, "search_term": QUERY}
    write(columns | {"relevance": [(1, 1.67, 2.33, 3)[grade] for grade in GRADE]}, "relevance")
    toys.write_csv("product_descriptions.csv", ["product_uid", "product_description"], zip(keys, ABOUT, strict=True))
    toys.write_csv("attributes.csv", ["product_uid", "name", "value"], [(key, "Bullet", "a b") for key in keys * 2])
    toys.write_csv("sample_submission.csv", ["id", "relevance"], [(row, 1) for row in ROWS[120:]])
    return BOTH, "rmse"


def crowdflower():
    columns = {"id": ROWS, "query": QUERY, "product_title": TITLE, "product_description": ABOUT}
    labels = {"median_relevance": [grade + 1 for grade in GRADE], "relevance_variance": [0, 0.471, 0.943, 0] * 40}
    write(columns | labels, list(labels))
    toys.write_csv("sampleSubmission.csv", ["id", "prediction"], [(row, 3) for row in ROWS[120:]])
    return BOTH, "kappa"


def wikiqa():
    columns = {"QuestionID": [f"Q{row // 4}" for row in ROWS], "Question": QUERY}
    columns |= {"DocumentID": [f"D{row // 4}" for row in ROWS], "DocumentTitle": [query[:8] for query in QUERY]}
    columns |= {"SentenceID": [f"D{row // 4}-{row % 4}" for row in ROWS], "Sentence": TITLE}
    write(columns | {"Label": [grade // 3 for grade in GRADE]}, [], "WikiQA-train.tsv", "WikiQA-test.tsv", sep="\t")
    return TITLE, "map"


def abt_buy():
    write({"ltable_id": [row // 4 for row in ROWS], "rtable_id": ROWS, "label": [one // 3 for one in GRADE]}, [])
    header = ["id", "name", "description", "price"]
    toys.write_csv("tableA.csv", header, [(key, query, "", "") for key, query in enumerate(QUERY[::4])])
    toys.write_csv("tableB.csv", header, [(row, TITLE[row], ABOUT[row], "") for row in ROWS])
    return BOTH, "f1"


def fnc():
    stances = [("unrelated", "disagree", "discuss", "agree")[grade] for grade in GRADE]
    columns = {"Headline": QUERY, "Body ID": [row // 120 * 1000 + row % 120 for row in ROWS], "Stance": stances}
    write(columns, "Stance", "train_stances.csv", "competition_test_stances_unlabeled.csv")
    write({"Body ID": columns["Body ID"], "articleBody": BOTH}, [], "train_bodies.csv", "competition_test_bodies.csv")
    return BOTH, "macro_f1"


LAYOUTS = {"Home": home_depot, "CrowdFlower": crowdflower, "WikiQA": wikiqa, "Abt-Buy": abt_buy, "Fake": fnc}


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() | LAYOUTS.keys()))
def test_the_pages_command_leads_to_a_valid_submission(here, cli, name):
    second, metric = LAYOUTS[name]()
    status, _, errors = cli("prepare", *shlex.split(COMMANDS[name]))
    assert status == 0, errors
    prepared = toys.prepared()
    pairs = prepared.train + prepared.test
    assert (pairs.first, pairs.second, prepared.metric.name) == (QUERY, second, metric)
    assert split_groups(prepared.folds, pandas.factorize(pandas.Series(QUERY[:120]))[0]) == 0
    api.train("lexical")
    assert cli("leaderboard", "check", api.blend(method="mean").path).status == 0


@pytest.mark.parametrize("name", ["Home", "CrowdFlower", "Abt-Buy", "Fake"])
def test_without_flags_the_question_finds_the_same_texts(here, cli, refused, name):
    second, _ = LAYOUTS[name]()
    files = shlex.split(COMMANDS[name])[: 4 if name == "Fake" else 2]
    status, _, errors = cli("prepare", *toys.offered(refused("prepare", *files))[0])
    assert status == 0, errors
    pairs = toys.prepared().train + toys.prepared().test
    assert (pairs.first, pairs.second) == (QUERY, second)
