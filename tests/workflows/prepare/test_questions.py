"""What the files do not prove is asked in one message, whose commands work. The layouts are model-written copies."""

import json
import random
from pathlib import Path

import numpy as np
import pandas
import pytest
import toys

from kit import api
from kit.core.task import Binary, Classes, Graded

WORDS = [f"{a}{b}{c}" for a in "bdklmnprst" for b in "aeiou" for c in ("ten", "mok")]
NLI = ("contradiction", "entailment", "neutral")


def text(row, salt):
    return " ".join(random.Random(f"{row} {salt}").sample(WORDS, 6))


def cell(kind, row):
    """A kind is a list of values to repeat, or says what the column holds."""
    if not isinstance(kind, str):
        return kind[row % len(kind)]
    made = {"id": row, "code": f"x{row * 7919}", "query": text(row // 4, "query"), "noise": row * 37 % 101 / 101}
    return made.get(kind, text(row, kind))


def write(layout, *, hidden=(), sample=None, header=True, separator=","):
    Path("data").mkdir()
    for name, rows in (("train", range(120)), ("test", range(200, 240))):
        kept = {title: kind for title, kind in layout.items() if name == "train" or title not in hidden}
        table = pandas.DataFrame({title: [cell(kind, row) for row in rows] for title, kind in kept.items()})
        table.to_csv(f"data/{name}.csv", index=False, header=header, sep=separator)
    if sample:
        toys.write_csv("data/sample_submission.csv", list(sample), [(row, *[*sample.values()][1:]) for row in rows])


def pairs_are(first, second):
    train = toys.prepared().train
    return (train.first[5], train.second[5]) == tuple(
        " ".join(cell(kind, 5) for kind in side) for side in (first, second)
    )


MNLI = {"index": "id", "promptID": [7, 7, 8], "pairID": "code", "genre": ["fiction", "slate"], "sentence1_parse": "p"}
PLAIN = {
    "mrpc": ({"Quality": [0, 1], "#1 ID": "id", "#2 ID": "id", "#1 String": "a", "#2 String": "b"}, ["Quality"]),
    "qqp": ({"id": "id", "qid1": "id", "qid2": "id", "question1": "a", "question2": "b", "is_duplicate": [0, 1]}, []),
    "qnli": ({"index": "id", "question": "a", "sentence": "b", "label": ["entailment", "not_entailment"]}, ["label"]),
    "mnli": (MNLI | {"sentence1": "a", "sentence2": "b", "label1": NLI, "gold_label": NLI}, ["label1", "gold_label"]),
    "anli": ({"uid": "code", "premise": "a", "hypothesis": "b", "label": NLI, "reason": "r"}, []),
    "klue": ({"guid": "code", "source": ["a", "b"], "sentence1": "a", "sentence2": "b", "label": NLI}, ["label"]),
    "words that are titles": ({"id": "id", "anchor": "a", "target": ["anchor", *WORDS], "y": [0, 1]}, ["y"]),
}


@pytest.mark.parametrize("name", PLAIN)
def test_what_the_files_prove_needs_no_flag(here, name):
    write(PLAIN[name][0], hidden=PLAIN[name][1], separator="\t")
    api.prepare(folds=2)
    assert toys.prepared().train.first[5] == cell("a", 5)


EXAMPLES = {f"{side}_example_{number}": f"{side}{number}" for side in ("positive", "negative") for number in (1, 2)}
OPEN = {
    "jigsaw": (
        {"row_id": "id", "body": "b", "rule": "query", **EXAMPLES, "rule_violation": [0, 1]},
        {"hidden": ["rule_violation"], "sample": {"row_id": 0, "rule_violation": 0.5}},
        (["query"], ["b"], Binary()),
    ),
    "numbered classes": (
        {"id": "id", "text1": "a", "text2": "b", "label": range(12)},
        {"hidden": ["label"], "sample": {"id": 0, "label": 0}},
        (["a"], ["b"], Classes(tuple(map(str, range(12))))),
    ),
    "matching in wide rows": (
        {"title_left": "a", "brand_left": "c", "title_right": "b", "brand_right": "d", "match": [0, 1]},
        {"hidden": ["match"]},
        (["a", "c"], ["b", "d"], Binary()),
    ),
    "anli with reasons": (
        {"uid": "code", "context": "a", "hypothesis": "b", "reason": "r", "label": ["c", "e", "n"]},
        {},
        (["a"], ["b"], Classes(("c", "e", "n"))),
    ),
    "two choices for a premise": (
        {"premise": "query", "choice1": "a", "choice2": "b", "label": [0, 1]},
        {"hidden": ["label"]},
        (["a"], ["b"], Binary()),
    ),
    "a search engine's score": (
        {"query": "query", "passage": "b", "score": "noise", "is_selected": [0, 1, 0]},
        {"hidden": ["is_selected"]},
        (["query"], ["b"], Binary()),
    ),
    "sts-b without a header": (
        {"genre": ["news", "forum"], "year": [2012], "id": range(30), "score": [0, 2.4, 5], "1": "a", "2": "b"},
        {"header": False, "separator": "\t"},
        (["a"], ["b"], Graded(0, 5)),
    ),
    "several open points": (
        {
            "id": range(9),
            "query": "query",
            "title": "b",
            "about": "c",
            "mark": [0, 1, 2, 3, 0, 1, -1],
            "variance": "noise",
        },
        {"hidden": ["mark", "variance"]},
        (["query"], ["b", "c"], Classes(("0", "1", "2", "3"))),
    ),
    "two targets": (
        {"id": "id", "text1": "a", "text2": "b", "meaning": [0, 0.5, 1], "fluency": "noise"},
        {"hidden": ["meaning", "fluency"], "sample": {"id": 0, "meaning": 0.5, "fluency": 0.5}},
        (["a"], ["b"], Graded(0, 1)),
    ),
}


@pytest.mark.parametrize("name", OPEN)
def test_one_message_ends_with_commands_that_work(here, cli, refused, name):
    layout, options, (first, second, target) = OPEN[name]
    write(layout, **options)
    message = refused("prepare", "--folds", 2, "--order", "ordered")
    assert message.splitlines()[-1].startswith("python -m kit.prepare --folds 2 --order ordered ")
    assert cell(first[0], 0) in message
    likeliest, *others = toys.offered(message)
    for number, command in enumerate(others):
        assert cli("prepare", "--data", "data", *command, "--workspace", f"other{number}").status == 0
    assert cli("prepare", *likeliest).status == 0
    assert pairs_are(first, second)
    assert toys.prepared().task.target == target
    hashes = toys.prepared().hashes
    assert cli("prepare", "--data", "data").status == 0
    assert toys.prepared().hashes == hashes


def test_a_command_that_trains_passes_the_question_on_and_goes_on_from_the_answer(here, cli, refused):
    write({"id": "id", "question": "query", "the user's answer": "b", "a b": [0] * 9 + [1]}, hidden=["a b"])
    Path("data").rename("my data")
    command = ("--model", "lexical", "--fold", 0, "--data", "my data", "--workspace", "it's here")
    assert cli("prepare", *toys.offered(refused("train", *command))[0]).status == 0
    assert cli("train", *command).status == 0
    assert toys.prepared("it's here").metric.name != "accuracy"


def test_python_gets_a_call_with_its_own_frames(here):
    write(OPEN["jigsaw"][0], hidden=["rule_violation"])
    train, test = map(pandas.read_csv, ("data/train.csv", "data/test.csv"))
    with pytest.raises(api.InputError) as question:
        api.prepare(train=train, test=test, folds=3, read=api.ReadOptions(id_column="row_id"))
    assert " --" not in str(question.value)
    eval(str(question.value).splitlines()[-1], {"api": api, "train": train, "test": test})
    assert pairs_are(["query"], ["b"])
    assert toys.prepared().fold_numbers == [0, 1, 2]


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        (
            {"id": "id", "prompt": "q", **{letter: letter for letter in "ABCDE"}, "answer": list("ABCDE")},
            "not supported",
        ),
        ({"id": "id", "text": [f"{text(row, 1)}\n{text(row, 2)}" for row in range(50)], "label": [0, 1]}, "both texts"),
    ],
)
def test_a_layout_that_is_not_read_is_named_and_gets_no_command(here, refused, layout, cause):
    write(layout)
    assert cause in (message := refused("prepare"))
    assert not toys.offered(message)


@pytest.mark.parametrize("form", ["json", "jsonl", "parquet", "frame"])
def test_a_label_inside_an_object_is_named_with_a_dot(here, form):
    rows = [
        {"context": {"start": row}, "s1": text(row, 1), "s2": text(row, 2), "labels": {"label": row % 6 / 2, "b": 1}}
        for row in range(30)
    ]
    Path("json").write_text(json.dumps(rows))
    Path("jsonl").write_text("\n".join(map(json.dumps, rows)))
    pandas.DataFrame(rows).to_parquet("parquet")
    source = pandas.DataFrame(rows) if form == "frame" else form
    api.prepare(train=source, test=source, folds=2, read=api.ReadOptions(label_column="labels.label"))
    assert toys.prepared().train.labels.tolist() == [row["labels"]["label"] for row in rows]
    assert toys.prepared().task.context == ()


@pytest.mark.parametrize("longer", [range(0, 30, 3), range(20, 30)])
def test_fields_after_the_last_column_are_ignored_where_many_rows_have_them(here, longer):
    rows = [[row % 2, text(row, 1), text(row, 2), *["a.org", "b.org"] * (row in longer)] for row in range(30)]
    Path("pairs.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    read = api.ReadOptions(label_column=1, first_column=2, second_column=3)
    api.prepare(train="pairs.tsv", test="pairs.tsv", folds=2, read=read)
    assert toys.prepared().train.second == toys.prepared().test.second == [row[2] for row in rows]


@pytest.mark.parametrize("filler", ["", 0])
def test_a_column_that_the_pairs_to_predict_do_not_fill_is_never_trusted(here, refused, filler):
    write({"id": "id", "text1": "a", "text2": "b", "context": NLI, "votes": "noise", "label": NLI}, hidden=["label"])
    api.prepare("data", folds=2, feature_column="votes", workspace="sound")
    api.train("lexical", fold=0, workspace="sound")
    test = pandas.read_csv("data/test.csv")
    with pytest.raises(api.InputError, match="'context'"):
        api.predict(test.assign(context=filler), run="lexical", workspace="sound")
    assert len(api.predict(test[:2].assign(context=filler), run="lexical", workspace="sound").to_frame()) == 2
    test.assign(context=filler, votes=filler).to_csv("data/test.csv", index=False)
    assert toys.offered(refused("prepare", "--feature-column", "votes")) == [["--feature-column", "none"]]
    assert toys.offered(refused("prepare", "--context-column", "context")) == [["--context-column", "none"]]
    api.prepare(folds=2)
    assert toys.prepared().task.columns == []


@pytest.mark.parametrize("test_has_copies", [False, True])
def test_reworded_copies_share_a_fold_unless_test_pairs_have_them_too(here, test_has_copies):
    def reworded(row, copy):
        sides = (text(row, salt).split() for salt in "ab")
        return [" ".join(words[:copy] + words[copy + 1 :]) for words in sides]

    train = [(*reworded(row, copy), row % 2) for copy in (6, 1, 2) for row in range(80)]
    toys.write_competition(here / "data", train, [reworded(row + 80 * (not test_has_copies), 3) for row in range(60)])
    api.prepare()
    parted = np.ptp(toys.prepared().folds.reshape(3, 80), axis=0) > 0
    assert parted.mean() > 0.8 if test_has_copies else parted.mean() < 0.05
