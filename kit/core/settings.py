"""Typed settings: a dataclass declares them, and values from flags or files are checked against it."""

import dataclasses
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from kit.core.failures import InputError, unknown

Declared = TypeVar("Declared")


@dataclasses.dataclass(frozen=True)
class Allowed:
    described: str
    holds: Callable[[float], bool]


Count = Annotated[int, Allowed("a whole number from 1", lambda value: value >= 1)]
Whole = Annotated[int, Allowed("a whole number from 0", lambda value: value >= 0)]
Positive = Annotated[float, Allowed("a number above 0", lambda value: value > 0)]
NonNegative = Annotated[float, Allowed("a number from 0", lambda value: value >= 0)]
Fraction = Annotated[float, Allowed("a number from 0 to below 1", lambda value: 0 <= value < 1)]


def setting(default: Declared, meaning: str) -> Declared:
    """Declares a setting with what it does. A subclass that only changes the default inherits the meaning."""
    return dataclasses.field(default=default, metadata={"meaning": meaning})


def meaning_of(declared: type, name: str) -> str:
    fields = (vars(base).get("__dataclass_fields__", {}).get(name) for base in declared.__mro__)
    return next((field.metadata["meaning"] for field in fields if field and "meaning" in field.metadata), "")


_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_DESCRIBED = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def _without_zero_fraction(value: object) -> str:
    """Tuners, pandas and JSON writers spell 16 as 16.0, and 1000 as 1e3."""
    with suppress(ValueError):
        if (number := float(str(value))).is_integer() and abs(number) < 2**53:
            return str(int(number))
    return str(value)


def _converted(key: str, value: object, hint: Any) -> object:
    if get_origin(hint) is Literal:
        choices = {str(choice): choice for choice in get_args(hint)}
        spelt = str(value) if str(value) in choices else _without_zero_fraction(value)
        if spelt not in choices:
            raise InputError(f"the setting {key} is {value!r}; expected one of {', '.join(choices)}")
        return choices[spelt]
    kind, allowed = get_args(hint)[:2] if get_origin(hint) is Annotated else (hint, None)
    if kind not in _DESCRIBED:
        raise InputError(f"the setting {key} is declared as {kind}; use bool, int, float, str or a Literal")
    try:
        spelt = _without_zero_fraction(value) if kind in (int, bool) else str(value)
        result = _TRUTH[spelt.lower()] if kind is bool else kind(spelt)
        if value is None or (kind is float and not math.isfinite(result)) or (allowed and not allowed.holds(result)):
            raise ValueError(value)
    except (KeyError, ValueError):
        expected = allowed.described if allowed else _DESCRIBED[kind]
        raise InputError(f"the setting {key} is {value!r}; expected {expected}") from None
    return result


def build_settings(declared: type[Declared], values: Mapping[str, object]) -> Declared:
    hints = get_type_hints(declared, include_extras=True)
    names = [field.name for field in dataclasses.fields(declared)]  # type: ignore[arg-type]
    for key in values:
        if key not in names:
            raise unknown("setting", key, sorted(names))
    return declared(**{key: _converted(key, value, hints[key]) for key, value in values.items()})


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """`key=value` words from the command line."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes key=value, as in epochs=3; got {assignment!r}")
        values[key.strip()] = value
    return values


def parse_duration(duration: str | float) -> float:
    """Seconds, from a number of them or from text such as 90s, 10m or 1h30m."""
    number, text = r"(\d+(?:\.\d+)?)", str(duration).strip().lower()
    match = re.fullmatch(f"(?:{number}h)?(?:{number}m(?:in)?)?(?:{number}s?)?", text)
    seconds = (
        sum(float(part or 0) * unit for part, unit in zip(match.groups(), (3600, 60, 1), strict=True)) if match else 0
    )
    if seconds <= 0:
        raise InputError(f"{duration!r} is not a length of time; write it as 90s, 10m or 1h30m")
    return seconds


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed is {seed}; expected a whole number from 0 to {2**32 - 1}")
