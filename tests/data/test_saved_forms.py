"""Tables as Windows, spreadsheets, R and `datasets` save them, and advice that works when it is followed."""

import csv
import gzip
import lzma
import tarfile

import datasets
import openpyxl
import pytest
import toys

from kit.core.failures import InputError
from kit.data.reading import locate
from kit.data.tables import ReadOptions, columns, read_table
from kit.data.text.garbled import sound_questions

HEADER = ["question1", "question2", "label"]
ROWS = toys.easy_rows(24)
QUESTIONS = {
    "cp1251": ["Где находится вокзал?", "Когда начнётся урок?", "Как починить крышу?"],
    "cp1254": ["Kapı nasıl silinir?", "Işık ne şekilde seçilir?", "İğne hangi gün alınır?"],
    "gbk": ["火车票在哪里买？", "怎么修理我的电脑？", "明天的天气怎么样？"],
    "cp950": ["火車票在哪裡買？", "如何修理電腦？", "請告訴我明天的天氣"],
    "cp932": ["電車の切符はどこで買えますか？", "パソコンを修理する方法は？", "明日の天気を教えてください"],
    "cp949": ["기차표는 어디서 살 수 있나요?", "컴퓨터를 고치는 방법은?", "내일 날씨를 알려 주세요"],
    "cp1252": ["What’s the time?", "Where is the café?", "Who’s there?"],
}


def rows_in(encoding):
    texts = QUESTIONS[encoding]
    return [(texts[row % 3], texts[(row + 1) % 3], row % 2) for row in range(12)]


def write(path, rows, encoding="utf-8", header=HEADER, **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows([*filter(None, [header]), *rows])
    return path


def read(path, **options):
    table = read_table(path, (columns.FIRST, columns.SECOND, columns.LABEL), ReadOptions(**options))
    return list(zip(*sound_questions(table), table.parse("label"), strict=True))


@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize("encoding", QUESTIONS)
def test_windows_encodings_need_no_flag_and_the_flag_spares_a_unicode_file(tmp_path, capsys, encoding, count):
    rows = rows_in(encoding)[:count]
    path = write(tmp_path / "a.csv", rows, encoding)
    assert read(path) == read(path, encoding=encoding) == rows
    for unicode in ("utf-8", "utf-8-sig", "utf-16"):
        assert read(write(path, rows, unicode), encoding=encoding) == rows
    assert "repaired" not in capsys.readouterr().err


@pytest.mark.parametrize("encoding", QUESTIONS)
def test_a_stray_byte_in_utf_8_is_refused_with_its_line(tmp_path, encoding):
    path = write(tmp_path / "a.csv", rows_in(encoding))
    path.write_bytes(path.read_bytes() + b"one \xe9 here,two,1\r\n")
    with pytest.raises(InputError, match=r"line 14: damaged bytes"):
        read(path)


@pytest.mark.parametrize(("encoding", "read_as"), [("cp1251", "latin-1"), ("gbk", "latin-1"), ("cp1252", "mac-roman")])
def test_utf_8_that_was_once_read_as_a_code_page_is_repaired(tmp_path, capsys, encoding, read_as):
    rows = rows_in(encoding)
    garbled = [(*(text.encode().decode(read_as) for text in row[:2]), row[2]) for row in rows]
    assert read(write(tmp_path / "a.csv", garbled)) == rows
    assert "3 text(s)" in capsys.readouterr().err


@pytest.mark.parametrize("text", ["Is +AOkA6Q- a key?", "~{<:Ky2;S{#,NpJ)l6HK!#~}", "Is <meta charset=koi8-r> passé?"])
def test_text_that_looks_like_an_encodings_escapes_stays_as_it_is(tmp_path, text):
    assert read(write(tmp_path / "a.csv", [(text, "why", 1)])) == [(text, "why", 1)]


def test_compression_is_known_by_content_and_not_by_name(tmp_path):
    plain = write(tmp_path / "unpacked.csv.gz", ROWS)
    (tmp_path / "a.csv").write_bytes(lzma.compress(plain.read_bytes()))
    (tmp_path / "b.bz2").write_bytes(gzip.compress(plain.read_bytes()))
    assert read(plain) == read(tmp_path / "a.csv") == read(tmp_path / "b.bz2") == ROWS


def test_a_merged_cell_stands_in_each_of_its_rows_and_no_further(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Pairs"], HEADER, ["a", "b", 1], [None, "c", 0], [None, "d", None], [None, "e", 1]]:
        book.active.append(row)
    for cells in ("A1:C1", "A3:A5", "C4:C5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == [("a", "b", 1), ("a", "c", 0), ("a", "d", 0), ("", "e", 1)]


def test_rs_row_names_are_ignored_or_named(tmp_path):
    named = [(str(number), *row) for number, row in enumerate(ROWS, 1)]
    assert read(write(tmp_path / "a", named, delimiter="\t", quoting=csv.QUOTE_NONNUMERIC)) == ROWS
    with pytest.raises(InputError, match=r"row\.names = FALSE"):
        read(write(tmp_path / "a", named, delimiter="\t"))
    # Here the first field is the id, and it is the label that has no title.
    write(tmp_path / "a", named, header=["id", *HEADER[:2]], quoting=csv.QUOTE_ALL)
    with pytest.raises(InputError, match="4 fields"):
        read_table(tmp_path / "a", (columns.ID, columns.FIRST, columns.SECOND))


def test_a_folder_that_datasets_saved(tmp_path):
    train = datasets.Dataset.from_list([dict(zip(HEADER, row, strict=True)) for row in ROWS])
    splits = datasets.DatasetDict(train=train, validation=train, test=train.select(range(5)))
    splits.save_to_disk(tmp_path / "saved", num_shards={"train": 3, "validation": 1, "test": 1})
    datasets.load_from_disk(tmp_path / "saved/train").shuffle(0)  # It leaves a cache file in the folder.
    files = locate.require_files_in(tmp_path / "saved")
    assert (read(files.train), read(files.test)) == (ROWS, ROWS[:5])


@pytest.fixture
def data(here, tmp_path):
    (folder := tmp_path / "given").mkdir()
    write(folder / "train.csv", ROWS)
    write(folder / "test.csv", [row[:2] for row in ROWS[:10]], header=HEADER[:2])
    return folder


def prepared_texts():
    train, test = toys.prepared().train, toys.prepared().test
    return list(zip(train.first, train.second, strict=True)), list(zip(test.first, test.second, strict=True))


EXPECTED = [row[:2] for row in ROWS], [row[:2] for row in ROWS[:10]]


def test_a_tar_archive_is_named_as_one_and_reads_once_unpacked(data, tmp_path, cli, refused):
    with tarfile.open(archive := tmp_path / "pairs.tar.gz", "w:gz") as packed:
        packed.add(data, "pairs")
    assert "tar xf" in refused("prepare", "--data", archive)
    assert "a tar archive" in refused("prepare", "--train", archive, "--test", archive)
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path / "out", filter="data")
    cli("prepare", "--data", tmp_path / "out", "--folds", 2)
    assert prepared_texts() == EXPECTED


@pytest.mark.parametrize(
    ("train_row", "test_row"),
    [("label one two first second", "one two first second"), ("first second label", "one first second")],
)
def test_the_column_flags_advised_for_the_training_file_serve_the_test_file(data, cli, refused, train_row, test_row):
    cells = [
        dict(zip(["one", "two", "first", "second", "label"], (at, 90 + at, *row), strict=True))
        for at, row in enumerate(ROWS)
    ]
    for name, rows, order in (("train.csv", cells, train_row), ("test.csv", cells[:10], test_row)):
        write(data / name, [[row[key] for key in order.split()] for row in rows], header=None)
    cli("prepare", *toys.offered(refused("prepare", "--data", data, "--folds", 2))[0])
    assert prepared_texts() == EXPECTED


def test_many_empty_questions_are_refused_until_they_are_filled(data, cli, refused):
    write(data / "train.csv", [("" if at % 4 else first, *rest) for at, (first, *rest) in enumerate(ROWS)])
    assert "line 3:" in refused("prepare", "--data", data, "--folds", 2)
    write(data / "train.csv", [("", *ROWS[0][1:]), *ROWS[1:]])
    cli("prepare", "--data", data, "--folds", 2)
    assert prepared_texts()[0][1:] == EXPECTED[0][1:]


def test_a_column_of_ids_under_a_questions_name_is_refused_until_the_text_is_named(data, cli):
    write(data / "train.csv", [(at, *row) for at, row in enumerate(ROWS)], header=["q1", "body", *HEADER[1:]])
    write(data / "test.csv", EXPECTED[1], header=["body", "question2"])
    with pytest.raises(InputError, match=r"only numbers.*--first-column"):
        read(data / "train.csv")
    cli("prepare", "--data", data, "--folds", 2, "--first-column", "body")
    assert prepared_texts() == EXPECTED


def test_the_encoding_flag_mends_a_test_file_that_was_misread(data, cli, refused):
    rows = rows_in("cp1251")
    write(data / "train.csv", rows)
    write(data / "test.csv", [row[:2] for row in rows], "cp1251", HEADER[:2])
    assert "--encoding" in refused("prepare", "--data", data, "--folds", 2, "--encoding", "cp1256")
    cli("prepare", "--data", data, "--folds", 2, "--encoding", "cp1251")
    assert prepared_texts() == ([row[:2] for row in rows],) * 2


def test_another_language_needs_any_script_once(data, cli, refused):
    test = write(data / "test.csv", [row[:2] for row in rows_in("cp949")], header=HEADER[:2])
    assert "--any-script" in refused("prepare", "--data", data, "--folds", 2)
    cli("prepare", "--data", data, "--folds", 2, "--any-script")
    cli("train", "--model", "lexical")
    cli("predict", test, "--run", "lexical", "--out", data / "p.csv")
    assert len((data / "p.csv").read_text().splitlines()) == 13


def test_predict_refuses_other_letters_unless_told(data, cli, refused):
    cli("train", "--data", data, "--model", "lexical")
    other = write(data / "other.csv", [row[:2] for row in rows_in("cp1251")], header=HEADER[:2])
    assert "--any-script" in refused("predict", other, "--run", "lexical", "--out", data / "p.csv")
    cli("predict", other, "--run", "lexical", "--out", data / "p.csv", "--any-script")
    assert len((data / "p.csv").read_text().splitlines()) == 13


@pytest.mark.parametrize(
    ("save", "advice", "options"),
    [
        (
            lambda path: write(path, ROWS, header=["a", "b", "label"]),
            "--first-column",
            {"first_column": "a", "second_column": "b"},
        ),
        (lambda path: write(path, ROWS, delimiter="~"), "--separator", {"separator": "~"}),
        (
            lambda path: write(path, [(f'"{a}', *rest) for a, *rest in ROWS], quoting=csv.QUOTE_NONE, quotechar=None),
            "--quoting none",
            {"quoting": "none"},
        ),
    ],
)
def test_a_file_reads_with_the_flag_that_its_refusal_names(tmp_path, save, advice, options):
    save(path := tmp_path / "file")
    with pytest.raises(InputError, match=advice):
        read(path)
    assert [(first.lstrip('"'), *rest) for first, *rest in read(path, **options)] == ROWS


def save_sheets(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in [HEADER[: len(rows[0])], *rows]:
            sheet.append(row)
    book.save(path)
    return path


def test_the_sheet_flag_spares_the_other_file_and_one_workbook_may_hold_both(here, tmp_path, cli, refused):
    train = save_sheets(tmp_path / "a.xlsx", draft=ROWS[:4], final=ROWS)
    files = ["--folds", 2, "--train", train, "--test", save_sheets(tmp_path / "b.xlsx", Sheet1=EXPECTED[1])]
    assert "--sheet" in refused("prepare", *files)
    cli("prepare", *files, "--sheet", "final")
    assert prepared_texts() == EXPECTED
    both = save_sheets(tmp_path / "both.xlsx", Train=ROWS, Test=EXPECTED[1])
    cli("prepare", "--folds", 2, "--train", both, "--test", both, "--force")
    assert prepared_texts() == EXPECTED


def test_two_training_files_are_refused_until_one_is_named(data, cli, refused):
    write(data / "train.tsv", ROWS[:8], delimiter="\t")
    assert "--train" in refused("prepare", "--data", data)
    cli("prepare", "--folds", 2, "--train", data / "train.csv", "--test", data / "test.csv")
    assert prepared_texts() == EXPECTED


def test_damage_outside_the_questions_is_found_by_the_advised_flag(tmp_path):
    path = write(tmp_path / "a.csv", [(*row, "x") for row in rows_in("cp1251")], header=[*HEADER, "note"])
    path.write_bytes(path.read_bytes() + b"one,two,1,caf\xe9\r\n")
    with pytest.raises(InputError, match="--encoding utf-8"):
        read(path)
    with pytest.raises(InputError, match="line 14"):
        read(path, encoding="utf-8")
