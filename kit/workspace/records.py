"""Typed JSON records, and the one way in which those of earlier releases are brought up to date."""

from dataclasses import dataclass, fields
from pathlib import Path
from types import UnionType
from typing import Any, ClassVar, TypeVar, get_args, get_origin, get_type_hints

from kit.core.files import read_json
from kit.workspace.layout import FORMAT, DamagedRecord, check_format


@dataclass(frozen=True, kw_only=True)
class Record:
    """Fields are the stored keys and hold plain JSON values. A field's default stands for a key that is absent."""

    newest_format: ClassVar[int] = FORMAT  # that this release can read
    format: int = FORMAT

    @classmethod
    def upgraded(cls, raw: dict[str, Any]) -> dict[str, Any]:
        """Override this to convert what an earlier release stored, where a field's default is not enough."""
        return raw

    def to_json(self) -> dict[str, Any]:
        """A field that is None, as by default, is left out."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value is not None or field.default is not None}


R = TypeVar("R", bound=Record)


def _fits(value: object, annotation: Any) -> bool:
    if isinstance(annotation, UnionType):
        return any(_fits(value, option) for option in get_args(annotation))
    kind = get_origin(annotation) or annotation
    return kind is Any or isinstance(value, (int, float) if kind is float else kind)


def upgrade(raw: dict[str, Any], kind: type[R]) -> R:
    """The record as this release knows it. The file is not changed. A missing or mistyped key is a TypeError."""
    annotations, current = get_type_hints(kind), kind.upgraded(raw)
    values = {field.name: current[field.name] for field in fields(kind) if field.name in current}
    if wrong := [name for name, value in values.items() if not _fits(value, annotations[name])]:
        raise TypeError(f"{', '.join(wrong)} of the wrong type")
    return kind(**values)


def load_record(path: Path, kind: type[R], repair: str = "") -> R:
    """`repair` tells the user what to do when the file is damaged."""
    try:
        raw = read_json(path)
        check_format(path, raw["format"], kind.newest_format)
        return upgrade(raw, kind)
    except (OSError, ValueError, KeyError, TypeError):
        raise DamagedRecord(f"{path} is damaged. {repair}") from None
