"""The failures that a user is told about in one message, each with its exit status."""

import difflib
from collections.abc import Iterable


class KitError(Exception):
    """The work failed for a reason that the message explains."""

    exit_status = 1


class InputError(KitError):
    """A file, flag or setting is wrong. Nothing was changed."""

    exit_status = 2


class OutOfMemory(KitError):
    """A run lacked memory, or its process was killed, as the system does then. It may fit beside fewer others."""


class TimeLimitReached(KitError):
    """Training stopped at its time limit. The same command goes on from there."""

    exit_status = 3


def is_lack_of_memory(error: BaseException) -> bool:
    """torch and CUDA's libraries say so only in their messages."""
    messages = ("out of memory", "can't allocate memory", "_STATUS_ALLOC_FAILED")
    return isinstance(error, MemoryError) or any(words in str(error) for words in messages)


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a misspelt name that suggests the nearest one and lists the rest."""
    names = list(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"unknown {kind} {name!r}.{hint} Known: {', '.join(names) or 'none'}")
