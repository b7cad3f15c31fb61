"""What is asked of one file, and the header that provides it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kit.data.tables.columns import Column
from kit.data.tables.table import ReadOptions


@dataclass(frozen=True)
class Request:
    """`spare` is how many columns without a role are kept too. `guesses` grows as the file is read."""

    name: str
    wanted: Sequence[Column]
    options: ReadOptions
    spare: int = 0
    skips_bad_rows: bool = False
    in_python: bool = False  # The table is a caller's DataFrame.
    guesses: list[str] = field(default_factory=list)

    @property
    def required(self) -> list[Column]:
        return [column for column in self.wanted if column.required]

    def position_for(self, role: str) -> int | None:
        """The position from 0, if the role's flag is a number from 1."""
        chosen = (self.options.column_for(role) or "").strip()
        return int(chosen) - 1 if chosen.isdecimal() and len(chosen) < 10 and int(chosen) else None


@dataclass(frozen=True)
class Header:
    """`line` is 0 where no line holds the titles. `kept` are the positions of the columns that are read."""

    line: int
    titles: list[str]
    found: dict[str, tuple[int, Column]]
    kept: list[int]

    @classmethod
    def of(cls, request: Request, line: int, cells: Sequence[str], positions: dict[str, int]) -> "Header":
        found = {column.role: (positions[column.role], column) for column in request.wanted if column.role in positions}
        spare = [position for position in range(len(cells)) if position not in positions.values()][: request.spare]
        return cls(line, [cell.strip() for cell in cells], found, sorted({*positions.values(), *spare}))

    @property
    def width(self) -> int:
        """Without the empty titles at the end, which a spreadsheet leaves."""
        return max((position + 1 for position, title in enumerate(self.titles) if title), default=0)
