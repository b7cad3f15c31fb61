"""Messages name commands and flags. For Python, this writes them as calls and keywords of `kit.api`."""

import inspect
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import fields
from typing import Any

_Parameters = Mapping[str, inspect.Parameter]
_FUNCTIONS: dict[str, _Parameters] = {}
IN_SHELL = ContextVar("whether a command of the kit called its function", default=False)
_HINT = re.compile(
    r"(?<=Next: )python -m kit\.(?P<next>.+)|`(?:python -m kit\.)?(?P<quoted>[^`\n]+)`"
    r"|(?<![^\s(])(?P<flag>--[a-z][a-z-]*)(?![\w./-]*[\w/])"
)
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")


def register(function: Callable[..., Any]) -> None:
    """Each function's own signature says what its flags are called in Python."""
    _FUNCTIONS[function.__name__] = inspect.signature(function).parameters


def as_python(text: str) -> str:
    """Whatever is no command or flag of the kit stays as it is."""
    return _HINT.sub(_rewritten, text)


def for_caller(text: str) -> str:
    return text if IN_SHELL.get() else as_python(text)


def as_flags(keywords: Mapping[str, object]) -> str:
    """Keywords of `kit.api` as a shell reads them."""
    words = []
    for name, value in keywords.items():
        flag = f"--{name.rstrip('_').replace('_', '-')}"
        values = [] if value is True else list(map(str, value if isinstance(value, list | tuple) else [value]))
        # After a space, a value such as -x would be taken for a flag.
        are_flags = any(one.startswith("-") and not _NUMBER.fullmatch(one) for one in values)
        words += [f"{flag}={one}" for one in values] if are_flags else [flag, *values]
    return shlex.join(words)


def as_command(command: str, keywords: Mapping[str, object]) -> str:
    """What the caller can run as it stands: a shell command, or a call."""
    if IN_SHELL.get():  # `make` does not activate its environment, and names that Python.
        return f"{os.environ.get('KIT_PYTHON', 'python')} -m kit.{command} {as_flags(keywords)}"
    literals = {name: _literal(value) for name, value in keywords.items()}
    return f"api.{command}({_keywords(literals, _FUNCTIONS[command])})"


def _literal(value: Any) -> str:
    if isinstance(value, list | tuple) and hasattr(value[0], "source"):  # The tables of --lookup.
        tables = {one.key: _literal([other.source for other in value if other.key == one.key]) for one in value}
        return f"{{{', '.join(f'{key!r}: {table}' for key, table in tables.items())}}}"
    if isinstance(value, list | tuple):
        return _literal(value[0]) if len(value) == 1 else f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, os.PathLike | str | int):
        return repr(os.fspath(value) if isinstance(value, os.PathLike) else value)
    if hasattr(value, "__index__"):  # NumPy's integers.
        return str(value)
    # A frame or a function cannot be spelt, so it goes by its name. A metric's object is all that has none.
    name = getattr(value, "variable", None) or getattr(value, "__name__", "")
    return name if name.isidentifier() else "metric"


def _keywords(literals: Mapping[str, str], parameters: _Parameters) -> str:
    given = [f"{name}={value}" for name, value in literals.items() if name in parameters]
    if reading := [f"{name}={value}" for name, value in literals.items() if name not in parameters]:
        given.append(f"read=api.ReadOptions({', '.join(reading)})")
    return ", ".join(given)


def _rewritten(hint: re.Match[str]) -> str:
    every = {name: parameter for own in _FUNCTIONS.values() for name, parameter in own.items()}
    try:
        if hint["flag"]:
            name, value = _keyword(hint["flag"], [], every)
            return f"`{name}={value}`" if isinstance(value, bool) else f"`{name}=`"
        words = shlex.split(hint["next"] or hint["quoted"])
        if words[0].startswith("--"):
            return f"`{_arguments(words, every)}`"
        if len(words) == 1 and not (hint["next"] or hint[0].startswith("`python")):
            return hint[0]
        call = _call(words[0], words[1:])
    except (LookupError, ValueError):
        return hint[0]
    return call if hint["next"] else f"`{call}`"


def _call(command: str, words: Sequence[str]) -> str:
    if "--list" in words:  # The one flag that has a function of its own.
        return f"api.models({_arguments([word for word in words if word != '--list'], _FUNCTIONS[command])})"
    return f"api.{command}({_arguments(words, _FUNCTIONS[command])})"


def _arguments(words: Sequence[str], parameters: _Parameters) -> str:
    positional: list[str] = []
    flags: dict[str, list[str]] = {}
    values = positional
    for word in words:
        if word.startswith("--"):
            values = flags.setdefault(word, [])
        else:
            values.append(word)
    keywords = dict(_keyword(flag, values, parameters) for flag, values in flags.items())
    literals = {name: repr(value) for name, value in keywords.items()}
    return ", ".join(filter(None, [*map(repr, positional), _keywords(literals, parameters)]))


def _keyword(flag: str, words: Sequence[str], parameters: _Parameters) -> tuple[str, object]:
    """Raises KeyError for a flag that the function does not take."""
    name = flag.removeprefix("--").replace("-", "_")
    if name == "set":
        return "settings", {key: _number_or_text(value) for key, value in (word.split("=", 1) for word in words)}
    if name.startswith("no_") and name[3:] in parameters:
        return name[3:], False
    name = f"{name}_" if f"{name}_" in parameters else name
    if name in parameters:
        annotation = str(parameters[name].annotation)
    else:
        annotation = str({field.name: field.type for field in fields(parameters["read"].default)}[name])
    if "bool" in annotation:
        return name, True
    takes_numbers = re.search(r"\b(int|float|SupportsIndex|Numbers)\b", annotation)
    values = [_number_or_text(word) if takes_numbers else word for word in words]
    return name, values[0] if len(values) == 1 else values or ...


def _number_or_text(word: str) -> object:
    if not _NUMBER.fullmatch(word):
        return word
    return float(word) if "." in word else int(word)
