"""The columns that tables are searched for: their usual names, and how their cells are spelt."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from kit.data.text.steps import STEPS, fold_text

_ROUNDING = 1e-4  # fastText writes a probability of 1 as 1.00001.


@dataclass(frozen=True)
class Column:
    """`names` are header spellings, likeliest first. `parse` raises ValueError for a cell that is not `expected`."""

    role: str
    names: tuple[str, ...]
    parse: Callable[[str], Any] = str
    expected: str = "text"
    required: bool = True
    flagged: bool = True  # False where the column flags are about another file
    title: str | None = None  # the one header that will do

    @property
    def has_flag(self) -> bool:
        return self.flagged and self.role in ("first", "second", "label", "id", "probability")

    def optional(self) -> "Column":
        return replace(self, required=False)

    def accepts(self, cell: str) -> bool:
        try:
            self.parse(cell)
        except ValueError:
            return False
        return True


def titled(title: str) -> Column:
    """The column with this header, if the table has one. Its role is the title in quotes."""
    return Column(repr(title), (title,), required=False, title=title)


def header_key(name: str) -> str:
    """A header without case, spaces, punctuation or a trailing remark in brackets."""
    return fold_text(re.sub(r"(?<=\S)\s*\(.*\)\s*$", "", name[:200])).replace(" ", "")


def is_index_title(title: str) -> bool:
    """What pandas calls an index that has no name: in a CSV file, after reading that back, and in Parquet."""
    return title.strip() in ("", "Unnamed: 0", "__index_level_0__")


def is_id_title(title: str) -> bool:
    return bool(re.search(r"((^|[\W_])(?i:(g?u|uu)?id|idx|index)|[a-z]I[dD]|^[qp]id)(_?\d+)?$", title))


def is_rounded_id(cell: str) -> bool:
    """A spreadsheet shows, and saves, a number of twelve digits or more as 7.31905E+17."""
    return bool(re.fullmatch(r"\d([.,]\d+)?[eE]\+0?(1[1-9]|[2-9]\d)", cell))


def plain(cell: str) -> str:
    return cell.strip() if cell.isascii() else STEPS["marks"](unicodedata.normalize("NFKC", cell)).strip()


def parse_number(cell: str) -> float:
    """Also reads a decimal comma, Arabic digits and a percentage."""
    text = plain(cell).replace(",", ".").replace("\u066b", ".").replace("\u066a", "%")
    value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    if not math.isfinite(value) or "_" in text:
        raise ValueError(cell)
    return value


def parse_whole_number(cell: str) -> int:
    value = parse_number(cell)
    if not value.is_integer() or not 0 <= value < 2**53:
        raise ValueError(cell)
    return int(value)


def parse_probability(cell: str) -> float:
    value = parse_number(cell)
    if not -_ROUNDING <= value <= 1 + _ROUNDING:
        raise ValueError(cell)
    return min(1.0, max(0.0, value))


_YES = "yes y true t same duplicate similar paraphrase match positive pos equivalent نعم صح صحيح متشابه مكرر"
_NO = "no n false f different dissimilar negative neg unique لا خطا مختلف"
_LABEL_WORDS = (
    {prefix + word: 0 for word in _YES.split()[4:] for prefix in ("not", "non", "no", "غير")}
    | dict.fromkeys(_YES.split(), 1)
    | dict.fromkeys(_NO.split(), 0)
)


def parse_label(cell: str) -> int:
    if cell in ("0", "1"):
        return int(cell)
    if (word := fold_text(cell).replace(" ", "")) in _LABEL_WORDS:
        return _LABEL_WORDS[word]
    value = parse_number(cell)
    if value not in (0, 1):
        raise ValueError(cell)
    return int(value)


def parse_id(cell: str) -> str:
    """Ids stay text: `007`, `7` and `NA` are three different ones."""
    text = (cell if cell.isascii() else STEPS["marks"](cell)).strip()
    if not text or "\n" in text:
        raise ValueError(cell)
    # Exports write ="007" so that a spreadsheet keeps the digits.
    return text[2:-1] if text.startswith('="') and text.endswith('"') and len(text) > 3 else text


def _question_names(digit: str, letter: str, words: tuple[str, ...], arabic: str) -> tuple[str, ...]:
    stems = ("question", "sentence", "text", "q", "s", "sent", "query", "string", "phrase", "السؤال", "سؤال")
    # Beside q1_text, q1 is the question's id.
    numbered = [stem + suffix for stem in stems for suffix in (f"{digit}text", digit, letter)]
    worded = [name for word in words for stem in stems[:3] for name in (word + stem, stem + word)]
    return (f"question{digit}", *numbered, *worded, *words, f"{digit}string", f"السؤال {arabic}")


FIRST = Column("first", (*_question_names("1", "a", ("first", "left", "one"), "الأول"), "premise"))
SECOND = Column("second", (*_question_names("2", "b", ("second", "right", "two"), "الثاني"), "hypothesis"))
_LABEL_NAMES = (
    *("label", "labels", "is_duplicate", "target", "duplicate", "is_paraphrase", "is_similar", "is_same", "gold_label"),
    *("class", "y", "same", "similar", "match", "quality", "التصنيف", "تصنيف", "الوسم"),
)
LABEL = Column("label", _LABEL_NAMES, parse_label, "0 or 1")
_ID_NAMES = ("QuestionPairID", "pair_id", "test_id", "id", "row_id", "idx", "index", "uid", "المعرف", "الرقم", "رقم")
ID = Column("id", _ID_NAMES, parse_id, "an id")
_PREDICTION_NAMES = ("prediction", "predictions", "predicted", "pred", *_LABEL_NAMES)
PREDICTION = Column("label", _PREDICTION_NAMES, parse_label, "0 or 1")
NUMBER = Column("number", (), parse_number, "a number")
PROBABILITY = Column(
    "probability",
    ("probability", "probabilities", "prob", "proba", "p", "oof", "score", *_PREDICTION_NAMES[:4]),
    parse_probability,
    "a number from 0 to 1",
)
