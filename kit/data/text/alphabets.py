"""Whether the test pairs are written like the training pairs. If not, a model's out-of-fold score says nothing."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Set
from functools import cache

from kit.core.failures import InputError
from kit.data.pairs import Pairs
from kit.data.tables.decoding import SAVE_AS_UTF8
from kit.data.text.steps import word_text

_MOST_PAIRS = 2000
_FEWEST_CHARACTERS = 20
_SHOWN_CHARACTERS = 70
_EMPTY, _ESCAPED, _SIGNS = "empty", "escaped", "digits and signs"
_LONGEST_FORMULA = 15
_FEWEST_PAIRS = 8  # In fewer, an empty text, an escape or a rare letter may be what was meant.
_ESCAPES = {
    r"\\u[0-9a-fA-F]{4}|\\x[0-9a-f]{2}": "has escapes such as \\u0645 in place of letters; export it without them",
    r"&#x?[0-9a-fA-F]+;|&[A-Za-z]{4,6};": "has HTML entities such as &#1605; for letters; export it without them",
    r"(%[0-9A-F]{2}){2}|%20\w+%20": "has URL escapes such as %D9%85 in place of letters; export it without them",
    r"[a-z]\?[a-z]|\ufffd": f"has lost letters, which became question marks; {SAVE_AS_UTF8}",
}
_ANY_ESCAPE = re.compile("|".join(_ESCAPES))
_CAUSES = _ESCAPES | {r"^ \| | \| $": "has empty questions; if cells were merged, repeat the question in each row"}


@cache
def _script(character: str) -> str:
    """Japanese mixes three scripts, so they count as one."""
    name = re.split("[ -]", unicodedata.name(character, ""))[0] if character.isalpha() else _SIGNS
    return "CJK" if name in ("HIRAGANA", "KATAKANA", "IDEOGRAPHIC") else name


def _main_script(text: str) -> str | None:
    """None for a text that any language could have, such as 7-3."""
    counts = Counter(map(_script, text.replace(" ", "")))
    signs = counts.pop(_SIGNS, 0)
    if counts:
        return max(counts, key=counts.__getitem__)
    return _SIGNS if signs > _LONGEST_FORMULA else None if signs else _EMPTY


class _Sample:
    """Evenly spaced pairs, with the main script of each side, and the characters of both."""

    def __init__(self, pairs: Pairs) -> None:
        step = 1 + len(pairs) // _MOST_PAIRS
        self.rows = list(zip(pairs.first[::step], pairs.second[::step], strict=True))
        texts = [[word_text(text[:200]) or text.strip() for text in row] for row in self.rows]
        self.scripts = [set(map(_main_script, row)) - {None} for row in texts]
        for scripts, row in zip(self.scripts, self.rows, strict=True):
            scripts.update(_ESCAPED for text in row if _ANY_ESCAPE.search(text[:_SHOWN_CHARACTERS]))
        self.characters = [set("".join(row)) for row in texts]

    def shares(self, sets: list[set]) -> defaultdict[str, float]:
        """For each item, the share of the pairs that have it."""
        counts = Counter(item for items in sets for item in items)
        return defaultdict(float, {item: count / len(self.rows) for item, count in counts.items()})

    def line(self, sets: list[set], wanted: Set) -> str:
        """The first pair whose set has one of the wanted items."""
        row = next((row for row, items in zip(self.rows, sets, strict=True) if items & wanted), self.rows[0])
        return " | ".join(text.strip()[:_SHOWN_CHARACTERS] for text in row)


def _other_script(train: _Sample, test: _Sample) -> tuple[str, str] | None:
    """A line of each, if many test pairs are in a script that training pairs hardly have."""
    usual, found = train.shares(train.scripts), test.shares(test.scripts)
    least = 0.1 + 0.8 / len(test.rows) ** 0.5  # A small file must show it plainly.
    foreign = {script for script, share in found.items() if share > max(least, 10 * usual[script])}
    if not foreign or (foreign <= {_EMPTY, _ESCAPED} and len(test.rows) < _FEWEST_PAIRS):
        return None
    return train.line(train.scripts, {max(usual, key=usual.__getitem__)}), test.line(
        test.scripts, foreign & {_ESCAPED} or foreign
    )


def _own_letters(one: _Sample, other: _Sample) -> set[str]:
    """The letters that most pairs of one sample have and the other lacks, as when ş is read as þ."""
    usual, found = one.shares(one.characters), other.shares(other.characters)
    own = {letter for letter, share in usual.items() if share > max(0.15, 30 * found[letter]) and not letter.isascii()}
    own = {letter for letter in own if _script(letter) not in (_SIGNS, "CJK", "HANGUL")}  # These go with the topic.
    with_own = sum(not own.isdisjoint(characters) for characters in one.characters)
    return own if len(own) > 1 and with_own > 0.6 * len(one.rows) else set()


def _other_letters(train: _Sample, test: _Sample) -> tuple[str, str] | None:
    lost, new = _own_letters(train, test), _own_letters(test, train)
    if len(test.rows) < _FEWEST_PAIRS or not (lost or new):
        return None
    return train.line(train.characters, lost), test.line(test.characters, new)


def check_same_script(train: Pairs, test: Pairs, train_name: str, test_name: str) -> None:
    if not len(train) or sum(map(len, [*test.first, *test.second])) < _FEWEST_CHARACTERS:
        return
    samples = _Sample(train), _Sample(test)
    if not (lines := _other_script(*samples) or _other_letters(*samples)):
        return
    causes = [
        f"{name} {cause}"
        for pattern, cause in _CAUSES.items()
        for name, line in zip((train_name, test_name), lines, strict=True)
        if re.search(pattern, line)
    ]
    misread = "they are from two competitions, or one was read in the wrong encoding: name it with --encoding"
    shown = ["".join(sign if sign.isprintable() else "\ufffd" for sign in line) for line in lines]
    raise InputError(
        f"{test_name} is not written in the letters of {train_name}, so its predictions would be wrong.\n"
        f"  training: {shown[0]}\n  test:     {shown[1]}\n"
        f"Most likely {causes[0] if causes else misread}. "
        "If the test pairs really are in another language, give --any-script"
    )
