"""What the functions of `kit.api` return. Each prints as the text that its command shows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kit.core.console import for_reader, format_cell, format_table, printable
from kit.core.hints import as_python

if TYPE_CHECKING:
    import pandas

_ROWS_IN_A_NOTEBOOK = 50


class Html(str):
    """Markup in which every user's text is already escaped."""


def as_html(value: object) -> str:
    return value if isinstance(value, Html) else escape(format_cell(value))


def _html_table(rows: list[dict[str, Any]]) -> str:
    def line(tag: str, values: Iterable[object]) -> str:
        cells = (f'<{tag} dir="auto" style="text-align:start">{as_html(value)}</{tag}>' for value in values)
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line("td", row.values()) for row in rows)
    return f"<table><thead>{line('th', rows[0])}</thead><tbody>{body}</tbody></table>"


@dataclass(repr=False)
class Result:
    """A table, as `rows` with the same keys, and the `notes` under it."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        table = format_table(list(self.rows[0]), (list(row.values()) for row in self.rows)) if self.rows else ""
        return "\n\n".join(filter(None, [table, printable(for_reader("\n".join(self.notes)))]))

    def _repr_html_(self) -> str:
        """What a notebook shows. A long table is cut, and `to_frame()` has all of it."""
        notes = list(self.notes)
        if len(self.rows) > _ROWS_IN_A_NOTEBOOK:
            notes.insert(0, f"The first {_ROWS_IN_A_NOTEBOOK} of {len(self.rows):,} rows; to_frame() has them all.")
        table = _html_table(self._notebook_rows()) if self.rows else ""
        text = escape(printable(as_python("\n".join(notes))))
        # Notes can hold a table that is aligned with spaces.
        style = "white-space:pre-wrap;word-break:normal;font-family:monospace"
        # These classes stop a notebook from reading the text between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}<pre style="{style}">{text}</pre></div>'

    def _notebook_rows(self) -> list[dict[str, Any]]:
        return self.rows[:_ROWS_IN_A_NOTEBOOK]

    def to_frame(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self.rows)


@dataclass(repr=False, kw_only=True)
class FileResult(Result):
    """A result that wrote the file or folder `path`."""

    path: Path


@dataclass(repr=False, kw_only=True)
class BlendResult(FileResult):
    """`path` is the submission. `metrics` is empty when no out-of-fold prediction backs it."""

    name: str
    method: str
    members: list[str]
    metrics: dict[str, Any]
    # The note that says what was written. Only the next step follows it.
    written: str

    def add_notes(self, notes: Iterable[str]) -> None:
        place = self.notes.index(self.written)
        self.notes[place:place] = notes


@dataclass(repr=False, kw_only=True)
class ReportResult(FileResult):
    """Shows the page itself in a notebook. Viewers that drop frames, such as GitHub's, still show the notes."""

    def _repr_html_(self) -> str:
        page, notes = escape(self.path.read_text(encoding="utf-8")), super()._repr_html_()
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:900px;border:0"></iframe>{notes}'
