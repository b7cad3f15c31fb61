"""Where a table comes from: a file, the numbered shards of one, or a DataFrame."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kit.core.failures import InputError
from kit.data.tables.shards import shards_of
from kit.data.tables.unpack import file_on_disk


@dataclass(frozen=True, eq=False)
class Frame:
    """A pandas DataFrame, and what messages call it."""

    name: str
    data: Any

    def __str__(self) -> str:
        return f"the {self.name} frame"

    @property
    def variable(self) -> str:
        """What a call in a message names it."""
        return re.sub(r"\W|^(?=\d)", "_", self.name)


TableSource = Path | Frame


def as_table(value: Any, name: str) -> TableSource:
    """A path or a DataFrame, as a caller gave it for the argument `name`. A Series counts as a frame of one column."""
    if isinstance(value, Frame):
        return value
    if isinstance(value, str | os.PathLike):
        return Path(os.path.expanduser(value))
    pandas = sys.modules.get("pandas")  # Whoever holds a frame has imported it.
    if pandas and isinstance(value, pandas.DataFrame | pandas.Series):
        return Frame(name, pandas.DataFrame(value))
    raise InputError(f"{name} is a {type(value).__name__}; expected the path of a table, or a pandas DataFrame")


def as_tables(values: Any, name: str) -> list[TableSource]:
    """One table or several. Several frames are numbered from 1."""
    if isinstance(values, str | os.PathLike | Frame) or hasattr(values, "shape") or not hasattr(values, "__iter__"):
        return [as_table(values, name)]
    listed = list(values)
    return [as_table(value, f"{name} {at}" if len(listed) > 1 else name) for at, value in enumerate(listed, 1)]


def files_on_disk(source: TableSource) -> list[Path]:
    """The files that hold the table: its own, its shards, or its zip. None for a frame, or for a file that is gone."""
    shards = shards_of(source) if isinstance(source, Path) else []
    return list(filter(Path.is_file, dict.fromkeys(map(file_on_disk, shards))))
