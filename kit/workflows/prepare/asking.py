"""All of `prepare`'s open questions in one message, which ends with commands that have been tried."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from kit.core.console import logging_from
from kit.core.failures import InputError
from kit.core.hints import as_command, for_caller
from kit.core.questions import Answer, Question
from kit.workflows.prepare.options import PrepareOptions

_MOST_COMMANDS, _MOST_DETOURS = 8, 2


@dataclass
class _Search:
    """Follows each answer to the next question, until `attempt` has none."""

    attempt: Callable[[PrepareOptions], object]
    questions: dict[str, str] = field(default_factory=dict)  # by what their answers mean
    faults: list[str] = field(default_factory=list)

    def ways(self, question: Question, choices: PrepareOptions, detours: int = 0) -> Iterator[tuple[int, list[Answer]]]:
        """The answers that work together, with how many of them are not the likeliest."""
        self.questions.setdefault(" ".join(sorted(answer.meaning for answer in question.answers)), question.text)
        has_worked = False
        for answer in question.answers:
            if detours + has_worked > _MOST_DETOURS or (answered := choices.answered(answer.flags)) == choices:
                continue
            try:
                self.attempt(answered)
                following: list[tuple[int, list[Answer]]] = [(detours + has_worked, [])]
            except Question as further:
                following = list(self.ways(further, answered, detours + has_worked))
            except InputError as fault:
                self.faults.append(str(fault))
                continue
            has_worked = has_worked or bool(following)
            yield from ((count, [answer, *rest]) for count, rest in following)


def gathered(
    question: Question,
    choices: PrepareOptions,
    attempt: Callable[[PrepareOptions], object],
    columns: str,
    place: dict[str, Any],
) -> InputError:
    """`columns` shows the training file, and `place` holds the keyword that names the workspace."""
    search = _Search(attempt)
    with logging_from(logging.ERROR):
        ways = sorted(search.ways(question, choices), key=lambda way: way[0])[:_MOST_COMMANDS]
    asked = [*search.questions.values(), *([] if ways else search.faults[:1])]
    lines = [asked[0]] if len(asked) == 1 else ["the files leave these points open:", *(f"- {one}" for one in asked)]
    lines = [for_caller("\n".join(lines)), *(["", columns] if columns else [])]
    if ways and choices.goes_on:
        lines += ["", "Prepare the workspace once, as below. Your first command then works as it is."]
    said = {name: value for name, value in choices.said.items() if value is not None}
    for _, way in reversed(ways):  # The likeliest stands last, beside the prompt.
        flags = {name: value for answer in way for name, value in answer.flags.items()}
        lines += ["", f"If {'; '.join(answer.meaning for answer in way)}:", as_command("prepare", said | flags | place)]
    return InputError("\n".join(lines))
