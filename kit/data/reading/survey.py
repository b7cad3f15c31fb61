"""A look at all the columns of a table, for when their names do not say what they hold."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kit.core.console import format_table, shortened
from kit.data.reading.labels import is_number
from kit.data.tables import ReadOptions, TableSource, read_table
from kit.data.tables.columns import header_key, is_id_title, is_index_title

_MOST_COLUMNS, _ROWS_LOOKED_AT = 60, 200
# Chinese, Japanese and Thai need no space between their words.
_SEVERAL_WORDS = re.compile(r"\S\s+\S|[\u0e00-\u0eff\u3040-\u9fff]{4}")
_CODE = re.compile(r"(?=.*\d)[!-~]+")


def _spread(cells: Sequence[str]) -> Sequence[str]:
    return cells[:: 1 + len(cells) // _ROWS_LOOKED_AT]


def has_prose(cells: Sequence[str]) -> bool:
    return any(map(_SEVERAL_WORDS.search, _spread(cells)))


@dataclass(frozen=True)
class Survey:
    """`cells` has each column under the name that a flag takes: its title, or else its position from 1."""

    cells: dict[str, list[str]]
    has_header: bool

    @classmethod
    def of(cls, source: TableSource, options: ReadOptions) -> "Survey":
        table = read_table(source, (), options.for_any_table(), quiet=True, spare=_MOST_COLUMNS, skip_bad_rows=True)
        titled = [(title, table.cells[at]) for at, title in enumerate(table.header) if at in table.cells]
        is_value = [
            is_number(title) or (bool(title) and cells.count(title) > len(cells) / 10) for title, cells in titled
        ]
        is_sentence = [len(title.split()) > 3 or title.endswith(tuple(".?。？؟")) for title, _ in titled]
        if isinstance(source, Path) and (any(is_value) or sum(is_sentence) > 1):
            return cls({str(at + 1): [title, *cells] for at, (title, cells) in enumerate(titled)}, False)
        return cls({title: cells for title, cells in titled if not is_index_title(title)}, True)

    def spelt_as(self, names: Iterable[str]) -> "Survey":
        """Tables match titles without their case and signs, so a column goes by the name that it has elsewhere."""
        spelling = {header_key(name): name for name in names if name not in self.cells}
        cells = {spelling.pop(header_key(title), title): cells for title, cells in self.cells.items()}
        return Survey(cells, self.has_header)

    def is_text(self, name: str) -> bool:
        cells = _spread(self.cells.get(name, ()))
        worded = sum(any(map(str.isalpha, cell)) and not _CODE.fullmatch(cell.strip()) for cell in cells)
        is_category = len(set(cells)) < min(10, len(cells) / 3) and not has_prose(cells)
        return worded > len(cells) / 2 and not is_category and not is_id_title(name)

    def distinct(self, name: str) -> int:
        return len(set(self.cells[name]))

    def shown(self, test: "Survey") -> str:
        """Each column with a value."""

        def row(name: str) -> list[str]:
            value = " ".join(next(filter(str.strip, self.cells[name]), "(empty)")[:200].split())
            is_tested = "yes" if name in test.cells else "no"
            return [name, f"{self.distinct(name):,}", is_tested if self.has_header else "-", shortened(value, 60)]

        return format_table(["column", "values", "in test", "for example"], map(row, self.cells))
