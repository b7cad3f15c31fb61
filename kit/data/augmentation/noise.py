"""Distorted variants of a text, which stand in for dialects and topics that the training pairs lack."""

import random
from collections.abc import Sequence

_ROOT_LETTERS = ("بجدحخرزسشصضطعغفقك", "bcdfgklmnprstvw")
_NEXT_LETTER = str.maketrans("".join(_ROOT_LETTERS), "".join(letters[3:] + letters[:3] for letters in _ROOT_LETTERS))
_PREFIXES = ("ب", "ال", "و", "ل", "ع", "ح", "ك", "م")
_SUFFIXES = ("ي", "و", "ه", "ش", "ها", "ت", "ك", "وا")
_SOUND_CHANGES = str.maketrans("ثذظقءئؤ", "تدضكايو")


def _unseen(word: str) -> str:
    """The word with its last root letter changed: unknown to the model, yet shaped like a real one."""
    place = max((place for place, letter in enumerate(word) if ord(letter) in _NEXT_LETTER), default=0)
    return word[:place] + word[place].translate(_NEXT_LETTER) + word[place + 1 :]


def _respelt(word: str, chance: random.Random) -> str:
    place, stem = chance.randrange(len(word)), word.removeprefix("ال") or word
    return chance.choice(
        (
            chance.choice(_PREFIXES) + stem,
            word[: max(2, len(word) - 1)] + chance.choice(_SUFFIXES),
            chance.choice(_PREFIXES) + stem + chance.choice(_SUFFIXES),
            word[:place] + word[place + 1 :] or word,
            word[:place] + chance.choice("اوي") + word[place:],
            stem.translate(_SOUND_CHANGES),
        )
    )


def on_another_topic(words: Sequence[str], chance: random.Random) -> list[str]:
    """Some longer words become unseen ones. The opening word stays, as question words do on any topic."""
    return [
        _unseen(word) if place and len(word) > 3 and chance.random() < 0.4 else word for place, word in enumerate(words)
    ]


def in_a_dialect(words: Sequence[str], vocabulary: Sequence[str], chance: random.Random) -> list[str]:
    """Respells, replaces, drops and moves words. Short and opening words change most, as they do between dialects."""
    strength, changed = chance.uniform(0.6, 1.1), []
    for place, word in enumerate(words):
        draw, replaced = chance.random() / strength, 0.55 if not place or len(word) < 4 else 0.25
        if draw < replaced:
            changed.append(_unseen(chance.choice(vocabulary).removeprefix("ال")[: len(word) + 1] or word))
        elif draw < 0.65:
            changed.append(_respelt(word, chance))
        elif draw > 0.85:
            changed.append(word)
    if len(changed) > 3 and chance.random() < 0.5:
        changed.insert(chance.randrange(len(changed)), changed.pop(chance.randrange(len(changed))))
    return changed or list(words)
