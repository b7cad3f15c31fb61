"""Distorted variants of a question, which stand in for dialects and topics that the training pairs lack.

A variant depends on the text and its number alone, so each has a fixed few and a frozen encoder can cache them.
"""

import random

_ROOT_LETTERS = ("بجدحخرزسشصضطعغفقك", "bcdfgklmnprstvw")
_OTHER_TOPIC, _OTHER_WORD = (
    str.maketrans("".join(_ROOT_LETTERS), "".join(letters[shift:] + letters[:shift] for letters in _ROOT_LETTERS))
    for shift in (3, 7)
)
_PREFIXES = ("ب", "ال", "و", "ل", "ع", "ح", "ك", "م")
_SUFFIXES = ("ي", "و", "ه", "ش", "ها", "ت", "ك", "وا")
_SOUND_CHANGES = str.maketrans("ثذظقءئؤ", "تدضكايو")


def _respelt(word: str, chance: random.Random) -> str:
    place = chance.randrange(len(word))
    return chance.choice(
        (
            chance.choice(_PREFIXES) + word.removeprefix("ال"),
            word[: max(2, len(word) - 1)] + chance.choice(_SUFFIXES),
            word[:place] + word[place + 1 :] or word,
            word[:place] + chance.choice("اوي") + word[place:],
            word.translate(_SOUND_CHANGES).removeprefix("ال") or word,
        )
    )


def _unseen(word: str) -> str:
    """The word with its last root letter changed: unknown to the model, yet shaped like a real one."""
    place = max((place for place, letter in enumerate(word) if ord(letter) in _OTHER_TOPIC), default=0)
    return word[:place] + word[place].translate(_OTHER_TOPIC) + word[place + 1 :] if len(word) > 3 else word


def distort(text: str, variant: int) -> str:
    """All variants turn longer words into the same unseen ones. From 1 on, they also respell, replace, drop and move."""
    words = list(map(_unseen, text.split()))
    if variant == 0:
        return " ".join(words)
    chance = random.Random(f"{variant} {text}")
    strength, changed = chance.uniform(0.7, 1.2), []
    for word in words:
        draw = chance.random() / strength
        if draw < 0.3:
            changed.append(_respelt(word, chance))
        elif draw < 0.65:
            changed.append(word.translate(_OTHER_WORD)[::-1])
        elif draw > 0.8:
            changed.append(word)
    if len(changed) > 3 and chance.random() < 0.5:
        changed.insert(chance.randrange(len(changed)), changed.pop(chance.randrange(len(changed))))
    return " ".join(changed or words)
