import bz2
import csv
import gzip
import io
import json
import zipfile
from contextlib import suppress

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kit.core.failures import InputError
from kit.data.pairs import rows_of
from kit.data.reading.pair_files import read_test_file, read_training_file
from kit.data.reading.sample_submission import read_sample_submission
from kit.data.tables import ReadOptions, limits
from kit.workspace.predictions import read_probabilities

HEADER = ("question1", "question2", "label")
ROWS = [("ما لون البحر؟", "كيف يبدو البحر, نهارا؟", 1), ('"أين المفتاح؟', "متى يبدأ الدرس؟", 0), ("NA", "007", 1)]


def text(rows=ROWS, header=HEADER, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows([header, *rows])
    return buffer.getvalue()


def workbook(*sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if isinstance(cell.value, str)):
            cell.data_type = "s"
    book.save(buffer)
    return buffer.getvalue()


def parquet(rows):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist([dict(zip(HEADER, row, strict=True)) for row in rows]), buffer
    )
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def labelled(*labels):
    return text([(*row[:2], label) for row, label in zip(ROWS, labels, strict=True)]).encode()


FORMS = {
    "csv": lambda rows: text(rows).encode(),
    "bom": lambda rows: text(rows).encode("utf-8-sig"),
    "utf-16 tabs": lambda rows: text(rows, delimiter="\t").encode("utf-16"),
    "utf-16 without a mark": lambda rows: text(rows).encode("utf-16-be"),
    "utf-32": lambda rows: text(rows).encode("utf-32"),
    "semicolons": lambda rows: ("sep=;\n" + text(rows, delimiter=";")).encode(),
    "pipes, all quoted": lambda rows: text(rows, delimiter="|", quoting=csv.QUOTE_ALL).encode(),
    "old mac": lambda rows: text(rows).replace("\r\n", "\r").encode(),
    "title and gaps": lambda rows: ('"My 5 pairs\n,,\n\n' + text(rows) + ",,\n\n").encode(),
    "joined files": lambda rows: text(rows[:1]).encode("utf-8-sig") + text(rows[1:]).encode("utf-8-sig"),
    "trailing separators": lambda rows: text([(*row, "") for row in rows], (*HEADER, "")).encode(),
    "other names": lambda rows: text(
        [(row[2], 5, *row[:2]) for row in rows], (" Target", "", "Text A", "text_b")
    ).encode(),
    "code fence": lambda rows: f"```csv\n{text(rows)}```\n".encode(),
    "gzip": lambda rows: gzip.compress(text(rows).encode()),
    "bzip2": lambda rows: bz2.compress(text(rows).encode()),
    "zip": lambda rows: zipped({"__MACOSX/x": "", "a.csv": text(rows)}),
    "json lines": lambda rows: "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in rows).encode(),
    "json": lambda rows: json.dumps([dict(zip(HEADER, row, strict=True)) for row in rows], indent=1).encode(),
    "xlsx": lambda rows: workbook([["notes"]], [["title"], HEADER, *rows]),
    "parquet": parquet,
}
SAME = {name: write(ROWS) for name, write in FORMS.items()} | {
    **{page: text().encode(page) for page in ("cp1256", "iso8859-6")},
    "mojibake": text().encode().decode("latin-1").encode(),
    "arabic mojibake": text().encode().decode("cp1256").encode(),
    "arabic mojibake, twice": text().encode().decode("cp1256").encode().decode("cp1256").encode(),
    "gzip, twice": gzip.compress(gzip.compress(text().encode())),
    "unquoted tabs": "\n".join("\t".join(map(str, row)) for row in [HEADER, *ROWS]).encode(),
    "words": labelled("Duplicate", "not_duplicate", "TRUE"),
    "arabic labels": labelled("نعم", "٠", "\u200f١"),
    "decimals": labelled("1.0", "0,0", " 1 "),
}


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return rows_of(read_training_file(tmp_path / "file", ReadOptions(**options)).pairs)

    return run


@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_the_same(read, form):
    assert read(SAME[form]) == ROWS


def test_guesses_are_said_in_one_line_and_flags_override_them(read, capsys):
    content = ("title\n" + text(delimiter=";")).encode("cp1256")
    read(content)
    (line,) = capsys.readouterr().err.splitlines()
    assert all(part in line for part in ("cp1256", "--encoding", "';'", "line 2"))
    assert read(content, encoding="latin-1")[0][0] == ROWS[0][0].encode("cp1256").decode("latin-1")
    odd = text([(*row[:2], "ab"[row[2]]) for row in ROWS], ("x", "y", "z"), delimiter="~")
    assert read(odd, separator="~", first_column="x", second_column="y", label_column="z", positive_label="b") == ROWS


def test_skipping_is_not_advised_where_most_rows_are_bad(read):
    with pytest.raises(InputError, match=r"line 2: .*bad$"):
        read("q1,q2,label\na,b,c,1\nd,e,f,0\ng,h,1\n")


def test_a_few_words_among_many_ids_tell_the_code_page_and_a_control_character_does_no_harm(read):
    rows = [(f"{hash((row, 7)):x}", f"s{row}", row % 2) for row in range(40)] + [("ملاحظة", "a\x12b", 1)]
    assert read(text(rows).encode("cp1256")) == rows


def test_western_code_page_is_not_taken_for_arabic(read):
    rows = [("Where is the café?", "It’s near", 1), ("naïve", "x", 0)]
    assert read(text(rows).encode("cp1252")) == rows


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (labelled(1, 2, 0), 'line 3: .*"2"'),
        (labelled(1, "", 0), "line 3: .*empty"),
        (labelled(1, -1, 0), 'line 3: .*"-1"'),
        (labelled(1, 1, 1), "only label 1"),
        (text().encode("ascii", "replace"), "question marks"),
        (text().encode().decode("cp1252", "replace").replace("„", "?").encode(), "read as Latin-1"),
        (text().encode().replace("الدرس".encode(), b"\xd8"), "line 3: damaged"),
        ('q1,q2,label\na,b,1\n"c,d,0\ne,f,1\n', "line 3: .*quote"),
        ('q1,q2,label\n"a,b,1\nc,d,0\ne",f,1\ng,h,0\n', "line 2: .*quote"),
        ("q1,q2,label\na,b,1\nc,d,e,0\n", "line 3: .*4 fields"),
        ("q1,q2,label\na,b,1\nc,0\n", "line 3: .*2 fields"),
        ("q1,q2,label,label\na,b,1,0\n", "occurs 2 times"),
        ("q1,q2,label\n", "no rows"),
        ("q1,q2,label\n" + ",a,1\n,b,0\n" * 3, "q1 .*empty"),
        ("", "empty"),
        ("a,b,1\nc,d,0\n", "--first-column"),
        ("<!DOCTYPE html><p>Sign in", "web page"),
        ('{"q1": "a", "q2": "b", "label": 1}\n{"q1": ', "line 2: .*JSON"),
        (gzip.compress(text().encode())[:-9], "cut off"),
        (zipped({"a.csv": "", "b.csv": ""}), "a.csv, b.csv"),
        (workbook([HEADER, *ROWS], [HEADER, *ROWS]), "--sheet"),
        (b"\xd0\xcf\x11\xe0", "Excel"),
        (text().encode() + bytes(9), "zero bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "file",
)
def test_refusal_names_its_cause(read, content, named):
    with pytest.raises(InputError, match=named):
        read(content)


@pytest.mark.parametrize(
    ("limit", "value", "form", "named"),
    [
        ("MOST_BYTES", 50, "csv", "limit"),
        ("MOST_BYTES", 9000, "gzip", "unpacks to more"),
        ("MOST_BYTES", 9000, "zip", "unpacks to more"),
        ("MOST_BYTES", 9000, "parquet", "unpacks to more"),
        *(("MOST_ROWS", 100, form, "limit of 100 rows") for form in ("csv", "gzip", "xlsx", "parquet", "json")),
        *(("MOST_CELL_CHARACTERS", 15, form, "limit of 15 characters") for form in ("csv", "parquet", "json lines")),
    ],
)
def test_limits(read, monkeypatch, limit, value, form, named):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=named):
        read(FORMS[form](ROWS * 200))


def test_ids_stay_text_and_are_unique(tmp_path):
    path = tmp_path / "test.csv"
    path.write_text("pair_id,q1,q2\n007,a,b\n7,NA,null\nNA,,\n1e3,a,b\n")
    assert read_test_file(path, ReadOptions()).ids == ["007", "7", "NA", "1e3"]
    path.write_text("id,q1,q2\n7,a,b\n8,a,b\n7,c,d\n")
    with pytest.raises(InputError, match=r"line 4: .*'7'.*line 2"):
        read_test_file(path, ReadOptions())


def test_long_ids_cut_to_a_spreadsheets_digits_are_refused_unless_the_sample_lists_them(tmp_path):
    path, ids = tmp_path / "test.csv", ["731904558120447000", "731944970466126000"]
    path.write_text("id,q1,q2\n" + "".join(f"{value},a,b\n" for value in ids))
    with pytest.raises(InputError, match=r"line 2: .*731904558120447000"):
        read_test_file(path, ReadOptions())
    assert read_test_file(path, ReadOptions(), "id", ids).ids == ids


def test_an_unusual_id_column_is_named_by_the_sample_submission_or_refused(tmp_path):
    (tmp_path / "test.csv").write_text("Key,q1,q2\nx,a,b\ny,a,b\nz,a,b\n")
    assert read_test_file(tmp_path / "test.csv", ReadOptions(), "key").ids == ["x", "y", "z"]
    with pytest.raises(InputError, match="--id-column Key"):
        read_test_file(tmp_path / "test.csv", ReadOptions())


def test_probabilities_with_decimal_commas_are_joined_by_id(tmp_path):
    (tmp_path / "p.csv").write_text("ID;Prob\n1.0;0,25\n0.0;٠٫٥\n2.0;75%\n")
    assert read_probabilities(tmp_path / "p.csv", ["0", "1", "2"], "pairs").tolist() == [0.5, 0.25, 0.75]


@pytest.mark.parametrize(
    ("content", "expected"),
    [("Key,Answer\n1,0\n", (["Key", "Answer"], 0)), ("is_duplicate;test_id\n", (["is_duplicate", "test_id"], 1))],
)
def test_sample_submission_gives_its_header(tmp_path, content, expected):
    (tmp_path / "sample.csv").write_text(content)
    sample = read_sample_submission(tmp_path / "sample.csv", ReadOptions())
    assert (sample.header, sample.id_position) == expected


QUESTIONS = st.text("ab ,;\t|\"'\n=؟ماهي😀01", max_size=12)


@given(st.lists(st.tuples(QUESTIONS, QUESTIONS), min_size=2, max_size=6), st.sampled_from(sorted(FORMS)))
def test_any_table_in_any_form_reads_back_equal(read, questions, form):
    rows = [(*pair, row % 2) for row, pair in enumerate(questions)]
    # A few random symbols are too little to tell these encodings by.
    encoding = {"utf-16 tabs": "utf-16", "utf-16 without a mark": "utf-16-be", "utf-32": "utf-32"}.get(form)
    assert read(FORMS[form](rows), encoding=encoding) == rows


@pytest.mark.parametrize("form", FORMS)
@given(cut=st.floats(0, 1), junk=st.binary(max_size=12), keeps_the_rest=st.booleans())
@example(cut=0, junk=b"", keeps_the_rest=True)
def test_any_bytes_give_a_table_or_a_clean_refusal(read, form, cut, junk, keeps_the_rest):
    place = int(cut * len(SAME[form]))
    with suppress(InputError):
        rows = read(SAME[form][:place] + junk + (SAME[form][place + len(junk) :] if keeps_the_rest else b""))
        assert {row[2] for row in rows} == {0, 1}
