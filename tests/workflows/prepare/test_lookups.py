"""Texts that the pairs name by keys."""

import shutil
import tracemalloc
from pathlib import Path

import pandas
import pytest
import toys

from kit import api

ROWS = toys.easy_rows(60)
LEFT = pandas.DataFrame({"id": range(60), "name": [row[0] for row in ROWS], "price": ["9", ""] * 30, "shop_id": 4})
RIGHT = pandas.DataFrame({"id": range(60), "name": [row[1] for row in ROWS]})
PAIRS = pandas.DataFrame({"ltable_id": range(60), "rtable_id": range(60), "label": [row[2] for row in ROWS]})
FIRST = [f"{name} {price}".strip() for name, price in zip(LEFT.name, LEFT.price, strict=True)]
LOOKUP = ["ltable_id=data/tableA.csv", "rtable_id=data/tableB.csv"]


@pytest.fixture
def data(here):
    Path("data").mkdir()
    for name, table in {"tableA": LEFT, "tableB": RIGHT, "train": PAIRS, "test": PAIRS.iloc[::-2, :2]}.items():
        table.to_csv(f"data/{name}.csv", index=False)


@pytest.mark.parametrize("named", [[], ["--first-column", "ltable_id", "--second-column", "rtable_id"]])
def test_keys_are_no_texts_and_the_question_offers_their_tables(data, cli, refused, named):
    (command,) = toys.offered(refused("prepare", *named))
    assert cli("prepare", *command).status == 0
    prepared = toys.prepared()
    assert (prepared.train.first, prepared.train.second) == (FIRST, list(RIGHT.name))
    assert prepared.test.first == FIRST[::-2]
    assert prepared.manifest.format == 3
    for again in ([], ["--data", "data"]):
        assert cli("prepare", *again).status == 0
        assert toys.prepared().hashes == prepared.hashes


def test_tables_without_a_header_have_their_keys_first(data, cli, refused):
    RIGHT.to_csv("data/tableB.csv", index=False, header=False)
    assert cli("prepare", *toys.offered(refused("prepare"))[0]).status == 0
    assert (toys.prepared().train.first, toys.prepared().train.second) == (FIRST, list(RIGHT.name))


@pytest.mark.parametrize(("own", "sides"), [("itemID", ("itemID_1", "itemID_2")), ("sku", ("left_sku", "right_sku"))])
def test_both_sides_find_their_keys_in_one_table_before_its_row_numbers(here, cli, refused, own, sides):
    Path("data").mkdir()
    items = pandas.DataFrame({"id": range(120), own: range(119, -1, -1), "name": [*FIRST, *RIGHT.name]})
    pairs = pandas.DataFrame({sides[0]: items[own][:60].values, sides[1]: items[own][60:].values, "label": PAIRS.label})
    for name, table in {"items": items, "train": pairs, "test": pairs.iloc[::-2, :2]}.items():
        table.to_csv(f"data/{name}.csv", index=False)
    assert cli("prepare", *toys.offered(refused("prepare"))[-1]).status == 0
    assert (toys.prepared().train.first, toys.prepared().train.second) == (FIRST, list(RIGHT.name))


def test_a_catalogue_in_overlapping_parts_is_offered_whole(data, cli, refused):
    RIGHT[:40].to_csv("data/tableB.csv", index=False)
    RIGHT[20:].to_csv("data/tableB_test.csv", index=False)
    assert cli("prepare", *toys.offered(refused("prepare"))[-1]).status == 0
    assert (toys.prepared().train.first, toys.prepared().train.second) == (FIRST, list(RIGHT.name))


@pytest.mark.parametrize(
    ("name", "resaved"),
    [
        ("train", PAIRS.iloc[:, ::-1].to_csv(index=False)),
        ("train", PAIRS.rename(columns=str.upper).to_csv(index=False)),
        ("test", PAIRS.iloc[::-2, :2].rename(columns=str.upper).to_csv(index=False)),
        ("tableB", "Our catalogue,\n,\n" + RIGHT.to_csv(index=False)),
    ],
    ids=["reversed", "upper", "test-upper", "titled"],
)
def test_files_that_are_saved_otherwise_give_the_same_pairs(data, name, resaved):
    Path(f"data/{name}.csv").write_text(resaved)
    api.prepare(lookup=LOOKUP)
    prepared = toys.prepared()
    assert (prepared.train.first, prepared.train.second, prepared.test.first) == (FIRST, list(RIGHT.name), FIRST[::-2])


def test_an_empty_training_file_is_not_blamed_on_the_lookup(data, refused):
    Path("data/train.csv").write_text("")
    assert "train.csv" in refused("prepare", "--lookup", *LOOKUP)


def test_a_key_with_a_texts_usual_name_needs_no_column_flag(here):
    pairs = pandas.DataFrame({"text1": FIRST, "text2": range(60), "label": PAIRS.label})
    pairs.to_csv("pairs.csv", index=False)
    RIGHT.to_csv("texts.csv", index=False)
    for lookup in ("text2=texts.csv", (), "text2=texts.csv"):
        api.prepare(train="pairs.csv", test="pairs.csv", lookup=lookup)
        assert (toys.prepared().train.first, toys.prepared().train.second) == (FIRST, list(RIGHT.name))


def test_predict_builds_the_texts_as_prepare_did(data, here):
    api.prepare(folds=2, lookup=LOOKUP)
    api.train("lexical")
    expected = pytest.approx(api.probabilities("lexical", "test").probability.tolist(), abs=1e-5)

    def predicted(pairs, **more):
        return api.predict(pairs, run="lexical", **more).to_frame().probability.tolist()

    test = pandas.read_csv("data/test.csv")
    assert predicted(test) == expected
    other = LEFT.assign(id=LEFT.id + 500, more="words")[["price", "more", "name", "id"]]
    assert predicted(test.assign(ltable_id=test.ltable_id + 500), lookup={"ltable_id": other}) == expected
    assert predicted(pandas.DataFrame({"text1": FIRST[::-2], "text2": list(RIGHT.name)[::-2]})) == expected
    shutil.copytree("data", "hidden")
    LEFT.assign(id=59 - LEFT.id).to_csv("hidden/tableA.csv", index=False)
    test.assign(ltable_id=59 - test.ltable_id).to_csv("hidden/test.csv", index=False)
    assert predicted("hidden/test.csv") == expected
    shutil.rmtree("data")
    with pytest.raises(api.InputError, match="lookup"):
        predicted(test)


def test_frames_several_tables_for_a_key_and_single_columns(here):
    lookup = {"ltable_id": [LEFT[:40], LEFT[30:], RIGHT.rename(columns={"name": "twin"})]}
    read = api.ReadOptions(first_column=["ltable_id.price", "ltable_id.name"], second_column="ltable_id.twin")
    api.prepare(train=PAIRS, test=PAIRS.astype(float), lookup=lookup, read=read)
    assert toys.prepared().test.first[:2] == [f"9 {ROWS[0][0]}", ROWS[1][0]]
    assert toys.prepared().train.second == list(RIGHT.name)


@pytest.mark.parametrize(
    ("table", "place"), [(RIGHT.drop(7), "train.csv line 9"), (RIGHT.iloc[[*range(60), 3]], "tableB.csv line 62")]
)
def test_a_missing_or_repeated_key_is_refused_with_its_line(data, refused, table, place):
    table.to_csv("data/tableB.csv", index=False)
    assert place in refused("prepare", "--lookup", *LOOKUP)


def test_training_rows_without_a_text_can_be_left_out(data):
    RIGHT.drop(8).to_csv("data/tableB.csv", index=False)
    api.prepare(lookup=LOOKUP, read=api.ReadOptions(skip_bad_rows=True))
    assert toys.prepared().train.first == FIRST[:8] + FIRST[9:]
    assert toys.prepared().train.labels.tolist() == PAIRS.label.drop(8).tolist()


def test_a_table_that_changes_is_noticed(data, refused):
    api.prepare(lookup=LOOKUP)
    RIGHT[::-1].to_csv("data/tableB.csv", index=False)
    assert toys.prepared().train.second == list(RIGHT.name)
    RIGHT.assign(id=59 - RIGHT.id).to_csv("data/tableB.csv", index=False)
    assert "tableB.csv has changed" in refused("runs")


def test_memory_and_files_grow_with_the_tables_and_not_with_the_pairs(here):
    bodies = pandas.DataFrame({"id": range(20), "body": [f"w{row}x " + "a long text " * 2000 for row in range(20)]})
    pairs = pandas.DataFrame({"headline": [f"head {row}" for row in range(4000)], "key": [*range(20)] * 200})
    pairs["label"] = pairs.index // 20 % 2
    options = {
        "lookup": {"key": bodies},
        "order": "ordered",
        "read": api.ReadOptions(first_column="key", second_column="headline"),
    }
    api.prepare(train=pairs[:200], test=pairs[:200], workspace="imports", **options)
    tracemalloc.start()
    api.prepare(train=pairs, test=pairs, group_column="key", **options)
    assert len(toys.prepared().train.first[0]) * len(pairs) > 90e6
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert sum(file.stat().st_size for file in Path("prepared").iterdir()) < 1e6
