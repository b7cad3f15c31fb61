"""Tables as dataset hubs, pandas and other programs write them."""

import csv
import gzip
import tracemalloc

import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
import toys

from kit import api
from kit.core.failures import InputError
from kit.data.pairs import rows_of
from kit.data.reading import locate
from kit.data.reading.pair_files import read_test_file, read_training_file
from kit.data.tables import ReadOptions, as_table
from kit.workspace.new_pairs import read_pairs_to_predict
from kit.workspace.predictions import read_probabilities

ROWS = toys.easy_rows(24)
TRAIN = pandas.DataFrame(ROWS, columns=["sentence1", "sentence2", "label"])
TEST = TRAIN.head(6).assign(label=-1, idx=range(10, 16))


def read(source, **options):
    return rows_of(read_training_file(as_table(source, "train"), ReadOptions(**options)).pairs)


def write_hub(root, train_names, test_name):
    size = len(TRAIN) // len(train_names)
    for name, frame in [*((name, TRAIN[at * size :][:size]) for at, name in enumerate(train_names)), (test_name, TEST)]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        frame.to_parquet(root / name) if name.endswith("parquet") else frame.to_csv(root / name, index=False)
    return root


@pytest.mark.parametrize(
    ("train_names", "test_name"),
    [
        ([f"data/train-0000{at}-of-00003.parquet" for at in range(3)], "data/test-00000-of-00001.parquet"),
        (["mrpc/train-00000-of-00001-5f1c0a.parquet"], "mrpc/test-00000-of-00001-77aa.parquet"),
        ([f"default/train/000{at}.parquet" for at in range(2)], "default/test/0000.parquet"),
        ([f"train_{at}.csv.gz" for at in range(1, 13)], "test.csv"),
    ],
)
def test_a_hubs_shards_are_one_table_in_their_order(here, tmp_path, train_names, test_name):
    api.prepare(write_hub(tmp_path / "hub", train_names, test_name), folds=2)
    assert rows_of(toys.prepared().train) == ROWS
    assert toys.prepared().test_ids == [str(number) for number in range(10, 16)]


def test_a_missing_shard_and_two_configurations_are_refused(here, tmp_path, refused):
    write_hub(tmp_path / "hub/a", ["train-00000-of-00003.csv", "train-00002-of-00003.csv"], "test.csv")
    assert "number 1" in refused("prepare", "--data", tmp_path / "hub")
    write_hub(tmp_path / "hub/b", ["train.csv"], "test.csv")
    assert "--data" in refused("prepare", "--data", tmp_path / "hub")


@pytest.mark.parametrize("mount", ["competitions/c", "c", "datasets/me/d", "datasets/me/d/data", "notebooks/me/n/data"])
def test_data_is_found_in_any_of_kaggles_inputs_but_not_in_a_workspaces_copy(tmp_path, monkeypatch, mount):
    monkeypatch.setenv("KIT_KAGGLE_INPUT", str(tmp_path))
    write_hub(tmp_path / "notebooks/me/earlier/prepared", ["train.csv"], "test.csv")
    assert locate.discover(tmp_path / "none") is None
    folder = write_hub(tmp_path / mount, ["train.csv"], "test.csv")
    assert locate.discover(tmp_path / "none").train == folder / "train.csv"


def test_the_sentences_own_ids_are_neither_the_text_nor_the_pairs_id(tmp_path):
    rows = [(label, 100 + row, 900 + row, first, second) for row, (first, second, label) in enumerate(ROWS)]
    path = toys.write_csv(
        tmp_path / "mrpc.txt", ["Quality", "#1 ID", "#2 ID", "#1 String", "#2 String"], rows, delimiter="\t"
    )
    assert read(path) == ROWS
    assert read_test_file(path, ReadOptions()).ids == [str(row) for row in range(len(ROWS))]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records", "table"])
def test_json_in_each_of_pandas_shapes(tmp_path, orient):
    TRAIN.to_json(tmp_path / "train.json", orient=orient)
    assert read(tmp_path / "train.json") == ROWS


@pytest.mark.parametrize(
    "save",
    [
        lambda values, path: pandas.Series(values).to_csv(path),
        lambda values, path: pandas.DataFrame({"pred": values}).to_csv(path),
        lambda values, path: pandas.DataFrame({"pred": values}).to_parquet(path),
        lambda values, path: pandas.DataFrame([[1 - value, value] for value in values]).to_csv(path),
    ],
)
def test_predictions_with_an_unnamed_index_and_a_rounding_error(tmp_path, save):
    save([0.25, 1.0000001, 0.5], tmp_path / "p")
    assert read_probabilities(tmp_path / "p", ["0", "1", "2"], "pairs").tolist() == [0.25, 1.0, 0.5]


def test_an_unnamed_index_that_could_be_rows_or_ids_is_refused_until_it_is_named(tmp_path):
    predictions = pandas.DataFrame({"pred": [0.25, 1.0, 0.5]})
    predictions.to_csv(tmp_path / "p")
    with pytest.raises(InputError, match="column called id"):
        read_probabilities(tmp_path / "p", ["2", "0", "1"], "pairs")
    predictions.to_csv(tmp_path / "p", index_label="id")
    assert read_probabilities(tmp_path / "p", ["2", "0", "1"], "pairs").tolist() == [0.5, 0.25, 1.0]


def test_a_file_without_a_header_reads_by_positions(tmp_path):
    path = toys.write_csv(tmp_path / "train.tsv", ROWS[0], ROWS[1:], delimiter="\t")
    with pytest.raises(InputError, match=r"first_column|--first-column"):
        read(path)
    assert read(path, first_column=1, second_column=2, label_column=3) == ROWS
    TRAIN.to_csv(path, index=False)
    assert read(path, first_column=1, second_column=2, label_column=3) == ROWS


def test_backslash_escapes_are_undone_and_other_backslashes_stay(tmp_path):
    rows = [('what is "a, b" for', r"is C:\temp full", 1), ("one", "two", 0)]
    dialect = {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL}
    assert read(toys.write_csv(tmp_path / "escaped.csv", TRAIN.columns, rows, **dialect)) == rows
    assert read(toys.write_csv(tmp_path / "plain.csv", TRAIN.columns, rows)) == rows


def test_bad_training_rows_are_refused_or_left_out_and_counted(here, tmp_path, cli, refused):
    write_hub(tmp_path, ["train.csv"], "test.csv")
    with open(tmp_path / "train.csv", "a") as file:
        file.write("the end of a question,1\na,b,maybe\n")
    message = refused("prepare", "--data", tmp_path, "--folds", 2)
    assert "line 26" in message and "--skip-bad-rows" in message
    assert "2 bad row(s)" in cli("prepare", "--data", tmp_path, "--folds", 2, "--skip-bad-rows").err
    assert rows_of(toys.prepared().train) == ROWS


@pytest.mark.parametrize(("label", "is_scored"), [(-1, False), ("?", False), ("", False), ([0, 1] * 3, True)])
def test_labels_that_only_mean_hidden_are_no_labels(label, is_scored):
    pairs = read_pairs_to_predict(as_table(TEST.assign(label=label), "test"), ReadOptions(), None)[1]
    assert (len(pairs.labels) > 0) == is_scored


def test_a_frame_reads_like_its_file_and_its_faults_are_named():
    assert read(TRAIN.set_axis(range(50, 50 + len(TRAIN)))) == ROWS
    with pytest.raises(InputError, match=r"train frame .*label_column"):
        read(TRAIN.drop(columns="label"))
    with pytest.raises(InputError, match="iloc 3: sentence2"):
        read(TRAIN.assign(sentence2=TRAIN.sentence2.mask(TRAIN.index == 3)))


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] >> 20
    finally:
        tracemalloc.stop()


def test_a_cell_in_a_workbooks_last_column_costs_no_memory(tmp_path):
    book = openpyxl.Workbook()
    for row in [list(TRAIN.columns), *ROWS * 20]:
        book.active.append(row)
        book.active.cell(book.active.max_row, 16384, "x")
    book.save(tmp_path / "wide.xlsx")
    assert peak_megabytes(lambda: read(tmp_path / "wide.xlsx")) < 20


def test_small_files_that_are_huge_when_read_are_refused_in_little_memory(tmp_path):
    text = pyarrow.DictionaryArray.from_arrays([0] * 20_000, ["a" * 500_000])
    pyarrow.parquet.write_table(pyarrow.table({"q1": text, "q2": text, "label": [0, 1] * 10_000}), tmp_path / "a")
    (tmp_path / "b").write_bytes(gzip.compress(b"[" + b"{}," * 20_000_000 + b"{}]", 1))

    def refuse(name):
        with pytest.raises(InputError, match="limit"):
            read(tmp_path / name)

    assert peak_megabytes(lambda: refuse("a")) < 50
    assert peak_megabytes(lambda: refuse("b")) < 50
