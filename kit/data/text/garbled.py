"""Questions that an earlier program damaged: repaired where that is certain, and otherwise named."""

import re
from itertools import filterfalse

from kit.core.console import in_progress, log
from kit.core.failures import InputError
from kit.data.tables import Table
from kit.data.tables.decoding import SAVE_AS_UTF8

# Every Arabic letter in UTF-8 opens with a byte that cp1256 shows as ط or ظ. Misread twice, these become ط· or ط¸.
_READ_AS_CP1256 = re.compile("(?:[طظ][^\0-\x7f\u0621-\u0652،؛؟]){2}|ط[·¸][آâ]")
# ftfy is slow, and has nothing to undo in ASCII, Arabic, Indic or East Asian letters.
_OF_A_CODE_PAGE = re.compile("[^\0-\x7f\u0600-\u1dff\u2e80-\ud7ff\uff00-\uffef]")
_LOST_LETTERS = re.compile(r"[?\ufffd]{2}\s+[?\ufffd]{2}|^[?\ufffd]{6,}$")
_FORMULA_ERRORS = {"#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#ERROR!"}
_MOST_DAMAGED_SHARE = 0.1
_FEW_ROWS = 5


def _repair(text: str) -> str:
    """Undo UTF-8 that was once read as a code page. A letter that was lost on the way becomes U+FFFD."""
    while _READ_AS_CP1256.search(text):  # ftfy does not know this code page, in which Arabic Windows opens files.
        text = text.encode("cp1256", "replace").decode(errors="replace")
    if not _OF_A_CODE_PAGE.search(text):
        return text
    from ftfy import fix_encoding

    return fix_encoding(text)


def _refuse_damaged_utf8(table: Table) -> None:
    """One stray byte makes a UTF-8 file look like a code page, which garbles all its other lines."""
    rows = zip(table["first"], table["second"], strict=True)
    texts = [(row, text) for row, pair in enumerate(rows) for text in pair if not text.isascii()]
    unsound = [
        row for row, text in texts if "\ufffd" in text.encode(table.encoding, "replace").decode(errors="replace")
    ]
    if texts and len(unsound) <= len(texts) / 2:
        place = table.place(unsound[0]) if unsound else table.name
        remedy = f"mend that line, or {SAVE_AS_UTF8}" if unsound else "--encoding utf-8 names the line to mend"
        raise InputError(f"{place}: damaged bytes, or another encoding, in a file that is otherwise UTF-8; {remedy}")


def _refuse_columns_without_text(table: Table) -> None:
    for role in ("first", "second") if len(table) > _FEW_ROWS else ():
        column = f"{table.name}: the column {table.title(role)}"
        if not any(map(str.strip, table[role])):
            raise InputError(f"{column} is empty in every row; export it again")
        is_named = not (table.options.column_for(role) or "0").isdecimal()
        if all(map(str.isdigit, table[role])) and not is_named:
            raise InputError(
                f"{column} holds only numbers, like ids. Give the title of the text's column to --{role}-column, "
                "even if it is this one"
            )


def refuse_empty_questions(table: Table) -> None:
    """For training pairs. A few empty questions do no harm, but many mean that text was lost."""
    empty = [row for row in range(len(table)) if not (table["first"][row].strip() and table["second"][row].strip())]
    if len(empty) >= _FEW_ROWS and len(empty) > _MOST_DAMAGED_SHARE * len(table):
        raise table.error(
            empty[0],
            f"a question is empty here, as in {len(empty):,} of {len(table):,} pairs. If cells were merged, or a "
            "question is written once for several rows, repeat it in each row; otherwise remove those rows",
        )


def _rows_with(table: Table, texts: set[str]) -> list[int]:
    pairs = zip(table["first"], table["second"], strict=True) if texts else ()
    return [row for row, pair in enumerate(pairs) if not texts.isdisjoint(pair)]


def sound_questions(table: Table) -> tuple[list[str], list[str]]:
    _refuse_columns_without_text(table)
    if not table.encoding.startswith("utf"):
        _refuse_damaged_utf8(table)
    texts = {*table["first"], *table["second"]}
    foreign = in_progress("checking letters", list(filterfalse(str.isascii, texts)))
    repaired = {text: better for text in foreign if (better := _repair(text)) != text}
    first, second = ([repaired.get(text, text) for text in table[role]] for role in ("first", "second"))
    broken = {text for text, better in repaired.items() if "\ufffd" in better}
    lost = _rows_with(table, broken.union(filter(_LOST_LETTERS.search, texts)))
    if len(lost) > _MOST_DAMAGED_SHARE * len(table):
        cause = "UTF-8 was read as Latin-1 or a Windows code page, and letters were lost"
        if repaired.keys().isdisjoint(table[role][lost[0]] for role in ("first", "second")):
            cause = "the text was saved in an encoding without its letters, which became question marks"
        raise table.error(lost[0], f"{cause}; {SAVE_AS_UTF8}")
    if lost:
        log.warning(f"{table.place(lost[0])}: {len(lost):,} row(s) seem to have lost their letters")
    if whole := len(repaired) - len(broken):
        log.warning(f"{table.name}: {whole:,} text(s) in UTF-8 had once been read as a code page, and were repaired")
    if run := _rows_with(table, _FORMULA_ERRORS & texts):
        log.warning(f"{table.place(run[0])}: in {len(run):,} row(s) a spreadsheet ran a question as a formula")
    return first, second
