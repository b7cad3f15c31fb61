"""Negatives that differ from a paraphrase in one telling word, such as "when" against "where"."""

import random

from kit.data.text.steps import fold_text

# Model-written. Each entry has the share of paraphrases to change, and words of which any two ask different things.
_CONTRASTS = (
    (0.4, "متى أين كيف لماذا"),
    (1.0, "أول ثاني ثالث آخر"),
    (1.0, "الأول الثاني الثالث"),
    (1.0, "الأولى الثانية الثالثة"),
    (1.0, "أكبر أصغر"),
    (1.0, "فوائد أضرار"),
    (0.4, "when where how why"),
    (1.0, "first second third last"),
    (1.0, "largest smallest"),
    (1.0, "advantages disadvantages"),
)


def contrasting_negatives(rows: list[tuple[str, str, int]], chance: random.Random) -> list[tuple[str, str, int]]:
    """A new word is spelt as the pairs spell it, since their text has already been prepared."""
    spellings = {fold_text(word): word for row in rows for word in row[1].split() if word.isalpha()}
    groups = [(share, [key for key in fold_text(words).split() if key in spellings]) for share, words in _CONTRASTS]
    group_of, added = {key: group for group in groups for key in group[1]}, []
    for first, second, _ in (row for row in rows if row[2] == 1):
        words, present = second.split(), set(fold_text(f"{first} {second}").split())
        for place, word in enumerate(words):
            share, keys = group_of.get(fold_text(word), (0.0, []))
            if (others := [key for key in keys if key not in present]) and chance.random() < share:
                added.append(
                    (first, " ".join([*words[:place], spellings[chance.choice(others)], *words[place + 1 :]]), 0)
                )
    return added
