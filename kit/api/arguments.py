"""From the loose types that callers give to the exact ones that the workflows take."""

import logging
import operator
import os
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, SupportsIndex, TypeVar

from kit.core.console import for_reader, in_notebook, log, logging_from
from kit.core.failures import InputError, KitError
from kit.core.hints import register
from kit.core.settings import parse_duration
from kit.data.tables import ReadOptions
from kit.workspace.layout import Workspace

Place = str | os.PathLike[str]
Places = Place | Sequence[Place]
Numbers = SupportsIndex | Iterable[SupportsIndex]
Names = str | Iterable[str]
GUESS = ReadOptions()
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def with_verbosity(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Applies the function's `quiet` and `verbose` keywords to the kit's logger while it runs.

    In a notebook, a failure's hints become Python calls.
    """
    register(function)

    @wraps(function)
    def logged(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        quiet, verbose = keywords.get("quiet"), keywords.get("verbose")
        if quiet and verbose:
            raise InputError("give --quiet or --verbose, not both")
        # In a notebook without widgets, Hugging Face's libraries give this warning in red when they are imported.
        warnings.filterwarnings("ignore", "IProgress not found")
        with logging_from(logging.WARNING if quiet else logging.DEBUG if verbose else log.level):
            try:
                return function(*arguments, **keywords)
            except KitError as error:
                if in_notebook():
                    error.args = (for_reader(str(error)),)
                raise

    return logged


def as_path(place: Place) -> Path:
    if not isinstance(place, str | os.PathLike):
        raise InputError(f"expected a path, but got a {type(place).__name__}")
    return Path(os.path.expanduser(place))


def optional_path(place: Place | None) -> Path | None:
    return None if place is None else as_path(place)


def as_paths(places: Places) -> list[Path]:
    return [as_path(place) for place in ([places] if isinstance(places, str | os.PathLike) else places)]


def as_number(number: Any) -> int:
    """Also takes NumPy's integers, which JSON could not store, and a float that is whole."""
    try:
        return int(number) if isinstance(number, str) or float(number).is_integer() else operator.index(number)
    except (TypeError, ValueError):
        raise InputError(f"expected a whole number, but got {number!r}") from None


def optional_number(number: SupportsIndex | None) -> int | None:
    return None if number is None else as_number(number)


def as_numbers(numbers: Numbers) -> list[int]:
    several = isinstance(numbers, Iterable) and not isinstance(numbers, str)
    return [as_number(number) for number in numbers] if several else [as_number(numbers)]  # type: ignore[union-attr]


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))


def deadline_after(duration: str | float | None) -> float | None:
    return None if duration is None else time.monotonic() + parse_duration(duration)


def with_earlier_work(workspace: Place, from_: Places) -> Workspace:
    opened = Workspace.at(workspace)
    if earlier := as_paths(from_):
        from kit.workflows.prepare.earlier_work import adopt

        adopt(opened, earlier)
    return opened
