"""What the files leave open, with the flags that would settle it."""

from collections.abc import Mapping
from typing import NamedTuple

from kit.core.failures import InputError
from kit.core.hints import as_flags


class Answer(NamedTuple):
    """`meaning` completes "If ...". `flags` are keywords of `prepare` or of `ReadOptions`."""

    meaning: str
    flags: Mapping[str, object]


class Question(InputError):
    """The likeliest answer comes first. `prepare` tries each, to find the questions that would follow."""

    def __init__(self, text: str, *answers: Answer) -> None:
        super().__init__(text, *answers)
        self.text, self.answers = text, answers

    def __str__(self) -> str:
        return ". ".join([self.text, *(f"If {meaning}, give {as_flags(flags)}" for meaning, flags in self.answers)])
