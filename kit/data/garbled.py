"""Questions that an earlier program damaged: repaired where that is certain, and otherwise named."""

import re

from kit.core.console import log
from kit.core.failures import InputError
from kit.data.tables import Table
from kit.data.tables.decoding import SAVE_AS_UTF8

# Every Arabic letter in UTF-8 opens with one of two bytes, which cp1256 shows as these.
_READ_AS_CP1256 = re.compile("(?:[طظ][^\0-\x7f\u0621-\u0652،؛؟]){2}")
_LOST_LETTERS = re.compile(r"[?\ufffd]{2}\s+[?\ufffd]{2}|^[?\ufffd]{6,}$")
_FORMULA_ERRORS = {"#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#ERROR!"}
_MOST_DAMAGED_SHARE = 0.1
_FEW_ROWS = 5


def _as_utf8(text: str, encoding: str) -> str | None:
    """The text, if its bytes in this encoding are sound UTF-8."""
    try:
        return text.encode(encoding).decode()
    except UnicodeError:
        return None


def _repair(text: str) -> str:
    """Undo UTF-8 that was once read as a code page. A letter that was lost on the way becomes U+FFFD."""
    if text.isascii():
        return text
    if _READ_AS_CP1256.search(text):  # ftfy does not know this code page.
        return _as_utf8(text, "cp1256") or text.encode("cp1256", "replace").decode(errors="replace")
    import ftfy

    return ftfy.fix_encoding(text)


def _refuse_damaged_utf8(table: Table, rows: list[tuple[str, str]]) -> None:
    """One stray byte makes a UTF-8 file look like a code page, which garbles all its other lines."""
    if table.encoding.startswith("utf"):
        return
    texts = [(row, text) for row, pair in enumerate(rows) for text in pair if not text.isascii()]
    unsound = [row for row, text in texts if _as_utf8(text, table.encoding) is None]
    if texts and len(unsound) <= len(texts) / 2:
        place = table.place(unsound[0]) if unsound else table.name
        raise InputError(
            f"{place}: damaged bytes, or text in another encoding, in a file that is otherwise UTF-8; "
            + (f"mend that line, or {SAVE_AS_UTF8}" if unsound else "--encoding utf-8 names the line to mend")
        )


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
    pairs = zip(table["first"], table["second"], strict=True)
    empty = [row for row, pair in enumerate(pairs) if not all(map(str.strip, pair))]
    if len(empty) >= _FEW_ROWS and len(empty) > _MOST_DAMAGED_SHARE * len(table):
        raise table.error(
            empty[0],
            f"a question is empty here, as in {len(empty):,} of {len(table):,} pairs. If cells were merged, or a "
            "question is written once for several rows, repeat it in each row; otherwise remove those rows",
        )


def sound_questions(table: Table) -> tuple[list[str], list[str]]:
    _refuse_columns_without_text(table)
    given = list(zip(table["first"], table["second"], strict=True))
    _refuse_damaged_utf8(table, given)
    repaired = {text: better for text in {*table["first"], *table["second"]} if (better := _repair(text)) != text}

    def has_lost_letters(text: str) -> bool:
        return "\ufffd" in repaired.get(text, "") or bool(_LOST_LETTERS.search(text))

    lost = [row for row, pair in enumerate(given) if any(map(has_lost_letters, pair))]
    if len(lost) > _MOST_DAMAGED_SHARE * len(table):
        cause = "UTF-8 was read as Latin-1 or a Windows code page, and letters were lost"
        if repaired.keys().isdisjoint(given[lost[0]]):
            cause = "the text was saved in an encoding without its letters, which became question marks"
        raise table.error(lost[0], f"{cause}; {SAVE_AS_UTF8}")
    if lost:
        log.warning(f"{table.place(lost[0])}: {len(lost):,} row(s) seem to have lost their letters")
    if whole := sum("\ufffd" not in text for text in repaired.values()):
        log.warning(f"{table.name}: {whole:,} text(s) in UTF-8 had once been read as a code page, and were repaired")
    if run := [row for row, pair in enumerate(given) if _FORMULA_ERRORS.intersection(pair)]:
        log.warning(f"{table.place(run[0])}: in {len(run):,} row(s) a spreadsheet ran a question as a formula")
    first, second = ([repaired.get(text, text) for text in table[role]] for role in ("first", "second"))
    return first, second
