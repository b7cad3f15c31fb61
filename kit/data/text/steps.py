"""Text preparation as named steps, and chains of them. Stored runs name their steps, so a step never changes."""

import re
import string
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise

from kit.core.failures import unknown

Step = Callable[[str], str]

_MARKS = re.compile("[\u00ad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_DIACRITICS = re.compile("[\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed]")
_LETTERS = str.maketrans("أإآٱةىیک", "ااااهييك")
_DIGITS = str.maketrans("٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "0123456789" * 2)
_NOT_WORD = re.compile(r"[^\w\s]|_")
_THA3AROON_MARKS = re.compile(f"([{re.escape(string.punctuation)}\u060c\u061b\u061f\u2018\u2019\u201c\u201d])")
# Signs that belong to the word beside them, as in C++, C# and -5; or else any one sign.
_SIGNS = re.compile(r"((?<=[a-zA-Z])[+#]{1,2}(?![\w+#])|(?<!\S)-(?=\d))|[^\w\s]|_")
_SYLLABLES = re.compile(  # Han, kana, Bopomofo and Yi
    "[\u3005-\u3007\u3040-\u312f\u31f0-\u31ff\u3400-\u4dbf\u4e00-\ua48f\uf900-\ufaff\U00020000-\U0003ffff]"
)
_UNSPACED_LETTERS = re.compile(  # Thai, Lao, Tibetan, Myanmar, Khmer, the Tai scripts, Balinese and Javanese
    "[\u0e00-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua980-\ua9ff\uaa60-\uaadf]+"
)

# Unlike `_LETTERS`, this leaves alef with madda, which is a letter of its own in Persian and Urdu.
_VARIANTS = str.maketrans("أإٱةىیک", "اااهييك")
_EXPONENT = re.compile("[⁰¹²³⁴-⁹⁺⁻⁼⁽⁾ⁿⁱˣ]+")
_BASE = re.compile(r"(?<=\d)[₀-₉]+")
_FRACTION = re.compile(r"(?<=\d)[¼-¾⅐-⅞]")
_PLAIN_SIGNS = str.maketrans("‐‒–—―−⁄∕٪٫٬’′", "------//%.,''")
_TURKISH_CAPITALS = str.maketrans("Iİ", "ıi")
_TURKISH_LETTER = re.compile("[İıĞğŞş]")
_PIECES = re.compile(
    r"""(?P<in_word>
        (?<=[a-zA-Z])[+\#]{1,2}(?![\w+\#]) | (?<!\S)-(?=\d) | (?<=\d)[.,:،](?=\d)    # C++, -5, 3.5
    ) | (?P<joining> (?<=[^\W\d]{2})-(?=[^\W\d]) | (?<=[^\W\d])-(?=[^\W\d]{2})       # well-known, e-mail
    ) | (?P<meaningful>
        [!:]*[-+*/<>=&|^%~]+ | :: | [:;](?=[()](?!\w))                               # !=, :)
        | (?<=\d)[!'"] | (?<=\b[a-zA-Z])(?:!|'+(?!\w))                               # 5!, 6', n!, f'
        | (?<![^\s(])[.!](?=[a-zA-Z\d]) | (?<=[a-zA-Z])[.:](?=[a-zA-Z]) | (?<=\d\ ):  # .5, !x, a.b, 7 : 3
    ) | [^\w\s] | _""",
    re.VERBOSE,
)
_IN_NUMBER = re.compile(r"(?<=\d)[.,:،](?=\d)")
_PARTS_NUMBERS = re.compile(r"(?<=\d)([^\w\s.,:،])(?=\d)")
_PROSE_MARKS = frozenset(".,;:!?¡¿'\"‘‚“”„«»‹›،؛؟۔、。・「」『』《》।॥։።፣។၊။")


def _spaces(text: str) -> str:
    return " ".join(text.split())


def _strip_punctuation(text: str, keep: str = "") -> str:
    def replace(match: re.Match[str]) -> str:
        mark = match[0]
        if mark in keep:
            return f" {mark} "
        # `\w` misses combining marks, which belong to their word.
        return mark if unicodedata.category(mark).startswith("M") else " "

    return _spaces(_NOT_WORD.sub(replace, text))


def _symbols(text: str) -> str:
    def replace(match: re.Match[str]) -> str:
        sign, category = match[0], unicodedata.category(match[0][0])
        if match[1] or category.startswith("M"):
            return sign
        return f" {sign} " if category in ("Sm", "Sc", "So") or sign in "#%&*@^" else " "

    return _spaces(_SIGNS.sub(replace, text))


def _forms(text: str) -> str:
    """NFKC alone would make 102 of 10², and 11/2 of 1½."""
    if text.isascii():
        return text
    text = _FRACTION.sub(r" \g<0>", _BASE.sub(r"_\g<0>", _EXPONENT.sub(r"^\g<0>", text)))
    return unicodedata.normalize("NFKC", text)


def _turkish(text: str) -> str:
    return text.translate(_TURKISH_CAPITALS)


def _case(text: str) -> str:
    """The small form of I is ı in a word, or a text in capitals, that has a Turkish letter."""
    if _TURKISH_LETTER.search(text):
        parts = [text] if text.isupper() else text.split(" ")
        text = " ".join(_turkish(part) if _TURKISH_LETTER.search(part) else part for part in parts)
    return text.lower()


def _signs(text: str) -> str:
    """Every sign becomes a word, except the punctuation of prose."""

    def replace(match: re.Match[str]) -> str:
        sign = match[0]
        if match["in_word"] or unicodedata.category(sign[0]).startswith("M"):
            return sign
        return " " if match["joining"] or (sign in _PROSE_MARKS and not match["meaningful"]) else f" {sign} "

    return _spaces(_PIECES.sub(replace, text.translate(_PLAIN_SIGNS)))


def _number_signs(text: str) -> str:
    """As `_signs`, and any sign between two digits is a word too. One inside a number, as in 3.5, follows it."""
    parts = _PARTS_NUMBERS.split(text.translate(_PLAIN_SIGNS))
    parts[::2] = map(_signs, parts[::2])
    return " ".join(term for word in " ".join(parts).split() for term in (word, *_IN_NUMBER.findall(word)))


def _overlapping_letters(run: re.Match[str]) -> str:
    """One letter says too little to stand for a word, so each comes with the next."""
    letters = "".join(sign if unicodedata.category(sign).startswith("M") else f" {sign}" for sign in run[0]).split()
    return f" {' '.join(map(''.join, pairwise(letters))) or run[0]} "


def _unspaced(text: str) -> str:
    return _spaces(_UNSPACED_LETTERS.sub(_overlapping_letters, _SYLLABLES.sub(r" \g<0> ", text)))


def _single_long_vowels(text: str) -> str:
    return text.replace("وو", "و").replace("يي", "ي").replace("اا", "ا")


def _elongation(text: str) -> str:
    return _single_long_vowels(re.sub(r"([^\W\d_])\1{2,}", r"\1\1", text))


def _mawdoo3(text: str) -> str:
    return _elongation(_strip_punctuation(_DIACRITICS.sub("", text).replace("\u0640", ""), keep="،؛؟."))


def _aravec(text: str) -> str:
    """AraVec's rules in their published order. A second pass changes the text again, so apply them once."""
    text = re.sub("[\u0617-\u061a\u064b-\u0652]", "", text)
    text = _single_long_vowels(re.sub(r"(.)\1{2,}", r"\1\1", text))
    text = text.translate(str.maketrans("أإآة_-", "اااه  ", "/.،"))
    text = text.replace(" و ", " و").replace(" يا ", " يا")
    text = text.translate(str.maketrans("ى\n\t", "ي  ", "\"\u0640'\\")).replace("&quot;", " ")
    return re.sub("([?؟!])", r" \1 ", text).strip()


STEPS: dict[str, Step] = {
    "forms": _forms,
    "variants": lambda text: text.translate(_VARIANTS),
    "madda": lambda text: text.replace("آ", "ا"),
    "turkish": _turkish,
    "case": _case,
    "signs": _signs,
    "number_signs": _number_signs,
    "nfkc": lambda text: unicodedata.normalize("NFKC", text),
    "marks": lambda text: _MARKS.sub("", text),
    "diacritics": lambda text: _DIACRITICS.sub("", text),
    "tatweel": lambda text: text.replace("\u0640", ""),
    "spaces": _spaces,
    "letters": lambda text: text.translate(_LETTERS),
    "digits": lambda text: text.translate(_DIGITS),
    "lowercase": str.lower,
    "punctuation": _strip_punctuation,
    "symbols": _symbols,
    "unspaced": _unspaced,
    "elongation": _elongation,
    "mawdoo3": _mawdoo3,
    "aravec": _aravec,
    "tha3aroon": lambda text: _spaces(_THA3AROON_MARKS.sub(r" \1 ", text)),
}
_LIGHT = ("nfkc", "marks", "diacritics", "tatweel", "spaces")
_CLEAN = ("forms", *_LIGHT[1:])
CHAINS: dict[str, tuple[str, ...]] = {
    "none": (),
    "clean": _CLEAN,
    "words": (*_CLEAN, "variants", "digits", "case", "signs", "unspaced"),
    "terms": (*_CLEAN, "variants", "digits", "case", "number_signs", "unspaced"),
    "light": _LIGHT,
    "folded": (*_LIGHT, "letters", "digits", "lowercase", "punctuation"),
    "tokens": (*_LIGHT, "letters", "digits", "lowercase", "symbols", "unspaced"),
    "inception": ("countries",),
}


def expand_steps(names: str) -> tuple[str, ...]:
    """The steps that a comma-separated list of steps and chains stands for, each once."""
    steps: list[str] = []
    for name in filter(None, map(str.strip, names.split(","))):
        if name not in (known := [*CHAINS, *STEPS, "countries"]):
            raise unknown("preprocess step", name, known)
        steps += CHAINS.get(name, (name,))
    return tuple(dict.fromkeys(steps))


def _is_turkish(questions: Sequence[str]) -> bool:
    return sum("ı" in question or "İ" in question for question in questions) > len(questions) / 5


def _madda_is_optional(questions: Sequence[str]) -> bool:
    """Whether the questions are Arabic, not Persian or Urdu, and spell several words both with آ and with ا."""
    if sum(bool(re.search("[ةأإ]", question)) for question in questions) < len(questions) / 3:
        return False
    words = set(re.findall(r"\w+", " ".join(questions).translate(_VARIANTS)))
    return sum("آ" in word and STEPS["madda"](word) in words for word in words) > 2


def steps_for(names: str, questions: Sequence[str]) -> tuple[str, ...]:
    """As `expand_steps`, with the steps that the questions' language needs: a word alone need not show it."""
    steps = list(expand_steps(names))
    for general, special, is_needed in (("case", "turkish", _is_turkish), ("variants", "madda", _madda_is_optional)):
        if general in steps and is_needed(questions):
            steps.insert(steps.index(general), special)
    return tuple(dict.fromkeys(steps))


@dataclass(frozen=True)
class TextSteps:
    """A chain of steps, with the table that its `countries` step uses."""

    steps: tuple[str, ...]
    countries: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _functions(self) -> list[Step]:
        functions: list[Step] = []
        for position, name in enumerate(self.steps):
            functions.append(self._country_step(self.steps[:position]) if name == "countries" else STEPS[name])
        return functions

    def _country_step(self, earlier: tuple[str, ...]) -> Step:
        # The table goes through the earlier steps too, or it would not match their output.
        prepare = TextSteps(earlier)
        table = {_spaces(prepare(name)): prepare(unified) for name, unified in self.countries.items()}
        table.pop("", None)
        if not table:
            return str
        names = (r"\s+".join(map(re.escape, name.split())) for name in sorted(table, key=len, reverse=True))
        pattern = re.compile(rf"(?<!\w)([وبف]?)({'|'.join(names)})(?!\w)")
        return lambda text: pattern.sub(lambda match: match[1] + table[_spaces(match[2])], text)

    def __call__(self, text: str) -> str:
        for function in self._functions:
            text = function(text)
        return text


# A blend folds each question for its groups, its links and its similarities.
fold_text = lru_cache(maxsize=1 << 16)(TextSteps(CHAINS["folded"]).__call__)
token_text = lru_cache(maxsize=1 << 16)(TextSteps(CHAINS["tokens"]).__call__)
word_text = lru_cache(maxsize=1 << 16)(TextSteps(CHAINS["words"]).__call__)


def word_text_for(questions: Sequence[str]) -> Step:
    """`word_text`, with the steps that the questions' language needs."""
    steps = steps_for("words", questions)
    return word_text if steps == CHAINS["words"] else lru_cache(maxsize=1 << 16)(TextSteps(steps).__call__)


@lru_cache
def keeps_meaning(preprocess: str) -> bool:
    """Whether a model with these steps should match words by `word_text`. Runs with other steps used lossier keys."""
    return "forms" in expand_steps(preprocess)


@lru_cache(maxsize=1 << 17)
def _word_key(word: str) -> str | None:
    """None where the words around it matter: for a colon, as in 7 : 3, and for Turkish capitals."""
    plain = _forms(word)
    return None if ":" in plain or _TURKISH_LETTER.search(plain) else word_text.__wrapped__(word)


def question_key(text: str) -> str:
    """What two spellings of one question have in common. A question of symbols alone keeps them."""
    words = list(map(_word_key, text.split()))  # Words repeat far more often than texts.
    return (word_text(text) if None in words else " ".join(filter(None, words))) or text.strip()
