"""Character n-grams, which let models relate the many forms of an Arabic word."""

_MOST_LETTERS = 30


def character_ngrams(word: str) -> list[str]:
    """The 2-, 3- and 4-grams of a word whose ends are marked."""
    marked = f"<{word[:_MOST_LETTERS]}>"
    return [marked[start : start + size] for size in (2, 3, 4) for start in range(len(marked) - size + 1)]
