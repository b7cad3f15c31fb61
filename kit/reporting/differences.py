"""Two texts as HTML, each with the words marked that the other lacks."""

import unicodedata
from difflib import SequenceMatcher
from html import escape
from itertools import groupby

from kit.core.console import printable
from kit.core.results import Html


def _is_part_of_a_word(sign: str) -> bool:
    """Letters, digits and vowel marks. Chinese and Japanese have no spaces, so their characters stand alone."""
    return unicodedata.category(sign)[0] in "LMN" and unicodedata.east_asian_width(sign) != "W"


def _tokens(text: str) -> list[str]:
    runs = groupby(text, _is_part_of_a_word)
    return [token for is_word, signs in runs for token in (["".join(signs)] if is_word else signs)]


def marked(first: str, second: str) -> tuple[Html, Html]:
    """A word that has moved is marked too. Case and spacing do not count."""
    sides = [_tokens(printable(text)) for text in (first, second)]
    places = [[place for place, token in enumerate(tokens) if not token.isspace()] for tokens in sides]
    words = [[tokens[place].casefold() for place in own] for tokens, own in zip(sides, places, strict=True)]
    sides = [list(map(escape, tokens)) for tokens in sides]
    for change, *ends in SequenceMatcher(None, *words).get_opcodes():  # type: ignore[call-overload]
        for tokens, own, (start, stop) in zip(sides, places, (ends[:2], ends[2:]), strict=True):
            if change != "equal" and start < stop:
                tokens[own[start]] = f"<mark>{tokens[own[start]]}"
                tokens[own[stop - 1]] += "</mark>"
    return Html("".join(sides[0])), Html("".join(sides[1]))


def direction(text: str) -> str:
    """A browser goes by the first letter, which turns an Arabic question that starts with a Latin name around."""
    return "rtl" if any(unicodedata.bidirectional(sign) in ("R", "AL") for sign in text[:400]) else "ltr"
