"""A submission in the competition's own layout: its header, separator, ids and labels."""

import codecs
import csv
import hashlib
import io
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from kit.core.console import some
from kit.core.failures import InputError, KitError
from kit.core.metrics import DECIMALS
from kit.core.task import Binary, Target
from kit.data.reading.sample_submission import Keys, key_columns, keys_in
from kit.data.tables import ReadOptions, Table, TableSource, columns, read_table
from kit.workspace.codecs import ZERO_AND_ONE, Codec, class_shares, codec_of, decimals, parse_prediction, says_no
from kit.workspace.manifest import Manifest

DEFAULT_HEADER = ("QuestionPairID", "Prediction")
# A stated 0 or 1 that is wrong would make a log loss infinite.
_LEAST_PROBABILITY = 10.0**-DECIMALS
_IN_A_NUMBER = set("0123456789.eE+-")


def hash_submission(content: bytes) -> str:
    """The same for a file whose line ends git or an editor has changed."""
    lines = content.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n").splitlines()
    return hashlib.sha256(b"\n".join(lines) + b"\n").hexdigest()


def row_numbers(count: int, first: int = 0) -> list[str]:
    return [str(row) for row in range(first, first + count)]


def in_numbers(positive_label: str | None) -> tuple[str, ...]:
    """The kit's 0 and 1 as the competition's numbers: swapped if the positive label is its 0, or a word such as no."""
    return ZERO_AND_ONE[::-1] if says_no(positive_label) else ZERO_AND_ONE


@dataclass(frozen=True)
class SubmissionLayout:
    """`labels` spells each of the kit's labels, and is empty for grades.

    `class_positions` gives each label's place in the header, if there is one column a class. `sample_ids` replace the
    row numbers under which older runs are stored. The columns at `copied_positions` repeat the test file's, whose cells
    are the `keys`. With those, there may be no id.
    """

    header: tuple[str, ...] = DEFAULT_HEADER
    id_position: int | None = 0
    separator: str = ","
    labels: tuple[str, ...] = ZERO_AND_ONE
    needs_scores: bool = False
    sample_ids: tuple[str, ...] = ()
    target: Target = field(default_factory=Binary)
    class_positions: tuple[int, ...] = ()
    copied_positions: tuple[int, ...] = ()
    keys: Keys = ()

    @classmethod
    def of(cls, manifest: Manifest, keys: Keys = ()) -> "SubmissionLayout":
        return cls(
            tuple(manifest.header or DEFAULT_HEADER),
            manifest.id_position,
            manifest.separator or ",",
            tuple(in_numbers(manifest.reading.positive_label) if manifest.labels is None else manifest.labels),
            manifest.scored_by.needs_scores,
            tuple(manifest.sample_ids or ()),
            manifest.task.target,
            tuple(manifest.class_positions or ()),
            tuple(manifest.copied_positions or ()),
            keys,
        )

    @classmethod
    def of_file(cls, path: TableSource, options: ReadOptions | None = None) -> tuple["SubmissionLayout", list[str]]:
        """A finished binary submission's layout and ids, for a workspace that has no prepared data."""
        table = cls().table(path, options, quiet=True)
        if len([title for title in table.header if not columns.is_index_title(title)]) > 2:
            raise InputError(f"{path} has the columns {some(table.header)}; run `prepare` first, to say what they hold")
        id_position = int(table.found["id"][0] > table.found["label"][0])
        header = (table.title("id"), table.title("label"))[:: -1 if id_position else 1]
        # Commas and semicolons differ by the spreadsheet that saved the file, and not by the competition.
        separator = "\t" if table.separator == "\t" else ","
        try:
            holds_fractions = any(0 < value < 1 for value in table.parse("label"))
        except InputError as error:
            raise InputError(f"{error}. If these are classes or grades, run `prepare` first") from None
        return cls(header, id_position, separator, needs_scores=holds_fractions), table.ids()

    @property
    def codec(self) -> Codec:
        return codec_of(self.target, self.labels, self.needs_scores)

    @property
    def holds_probabilities(self) -> bool:
        return self.codec.holds_probabilities

    @property
    def shown_header(self) -> str:
        return ",".join(self.header) + ("" if self.separator == "," else f" (separated by {self.separator!r})")

    @property
    def cell_meaning(self) -> str:
        """What a row holds, in words."""
        if self.class_positions:
            return "the probability of each class" if self.holds_probabilities else "1 for one class and 0 for the rest"
        return self.codec.meaning

    @property
    def id_title(self) -> str:
        return "" if self.id_position is None else self.header[self.id_position]

    @property
    def copied_titles(self) -> list[str]:
        return [self.header[position] for position in self.copied_positions]

    @property
    def value_titles(self) -> list[str]:
        """The columns of answers. One column a class is listed in the order of the kit's labels."""
        return [self.header[position] for position in self._value_positions]

    @property
    def value_title(self) -> str:
        return self.value_titles[-1]

    @property
    def _value_positions(self) -> tuple[int, ...]:
        return self.class_positions or tuple({*range(len(self.header))} - {self.id_position, *self.copied_positions})

    def own_ids(self, ids: Sequence[str]) -> list[str]:
        renamed = self.sample_ids and list(ids) == row_numbers(len(self.sample_ids))
        return list(self.sample_ids if renamed else ids)

    def content(self, ids: Sequence[str], predictions: np.ndarray, decided: np.ndarray) -> bytes:
        """The file, once it is known to hold one sound prediction for each id. `decided` are the chosen labels."""
        if self.holds_probabilities:
            is_sound = predictions.shape == self.target.shape(len(ids)) and self.target.are_valid(predictions)
        else:
            allowed = np.isin(decided, range(len(self.labels))) if self.labels else np.isfinite(decided)
            is_sound = decided.shape == (len(ids),) and bool(allowed.all())
        if not is_sound or len(set(ids)) != len(ids):
            raise KitError(
                f"there is not one sound prediction for each of the {len(ids):,} test ids; nothing was written"
            )
        cells: dict[int | None, Sequence[str]] = {self.id_position: self.own_ids(ids)}
        cells.update(zip(self._value_positions, self._value_cells(predictions, decided), strict=True))
        cells.update(zip(self.copied_positions, zip(*self.keys, strict=True), strict=True))
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.separator, lineterminator="\n")
        writer.writerow(self.header)
        writer.writerows(zip(*(cells[position] for position in range(len(self.header))), strict=True))
        return text.getvalue().encode()

    def _value_cells(self, predictions: np.ndarray, decided: np.ndarray) -> list[list[str]]:
        if not self.holds_probabilities and self.class_positions:
            return [np.where(decided == label, "1", "0").tolist() for label in range(len(self.labels))]
        if not self.holds_probabilities:
            return [self.codec.spell(decided)]
        shares = self.codec.to_shares(predictions).T
        stated = shares if self.class_positions else [shares[0 if self.codec.is_inverted else 1]]
        return [decimals(np.clip(column, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)) for column in stated]

    def could_have_written(self, content: bytes) -> bool:
        """Judged by the header and the first row, which is quick on any size."""
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace", newline="")
        rows = map(tuple, csv.reader(text, delimiter=self.separator))
        header, first = next(rows, ()), next(rows, ())
        if header != self.header or len(first) != len(header):
            return False
        is_a_label = first[self._value_positions[0]] in self._label_cells
        has_its_ids = self.id_position is None or self.sample_ids[:1] in ((), (first[self.id_position],))
        return is_a_label == self._holds_labels and has_its_ids

    @property
    def _holds_labels(self) -> bool:
        return bool(self.labels) and not self.holds_probabilities

    @property
    def _label_cells(self) -> tuple[str, ...]:
        return ZERO_AND_ONE if self.class_positions else self.labels

    def read(self, path: TableSource, ids: Sequence[str], options: ReadOptions | None = None) -> np.ndarray:
        """A file's predictions in the order of `ids` and in the kit's terms. A label reads as a sure prediction."""
        return self.values(self.table(path, options), ids)

    def table(self, path: TableSource, options: ReadOptions | None = None, *, quiet: bool = False) -> Table:
        """A file with one column beside the ids has the role `label`. Otherwise it has a column for each class."""
        of_rows = key_columns(self.copied_titles)
        of_rows += [replace(columns.ID, names=(self.id_title, *columns.ID.names))] * (self.id_position is not None)
        if titles := self._class_titles:
            wanted = (*(column.optional() for column in of_rows), *map(columns.titled, titles))
            table = read_table(path, wanted, options, quiet=True)
            missing = [title for title in titles if table.titled(title) is None]
            if len(missing) < len(titles) and (missing or (self.id_position is not None and "id" not in table)):
                raise InputError(
                    f"{path} has no column {some(missing or [self.id_title])}; the header must be {self.shown_header}"
                )
            if not missing:
                return table
        names = (self.value_title, *columns.PREDICTION.names, *columns.PROBABILITY.names)
        value_column = replace(columns.PREDICTION, names=names, parse=self.codec.parse, expected=self.codec.meaning)
        return read_table(path, (*of_rows, value_column), options, quiet=quiet)

    @property
    def _class_titles(self) -> Sequence[str]:
        return self.value_titles if self.class_positions else self.codec.class_titles

    def values(self, table: Table, ids: Sequence[str]) -> np.ndarray:
        values = self.codec.values(table) if "label" in table else self._class_values(table)
        return values[self.rows_in(table, ids)]

    def rows_in(self, table: Table, ids: Sequence[str]) -> list[int]:
        """The table's row for each pair. Pairs with the same key take its rows in their order."""
        if "id" in table:
            return table.order_of(self.own_ids(ids), "test pairs")
        places = defaultdict[tuple[str, ...], deque[int]](deque)
        for row, key in enumerate(keys_in(table, self.copied_titles)):
            places[_stripped(key)].append(row)
        rows = [places[key].popleft() if places[key] else -1 for key in map(_stripped, self.keys)]
        titles = " and ".join(self.copied_titles)
        if extra := [row for left in places.values() for row in left]:
            raise table.error(min(extra), f"no test pair, or no further one, has this row's {titles}")
        if missing := [",".join(key) for key, row in zip(self.keys, rows, strict=True) if row < 0]:
            raise InputError(f"{table.name} lacks {len(missing):,} test pair(s), with the {titles} {some(missing, 3)}")
        return rows

    def as_in(self, table: Table) -> tuple["SubmissionLayout", list[str]]:
        """The layout and ids with which to read files about the same pairs as this one."""
        ids = table.ids() if "id" in table else row_numbers(len(table))
        return replace(self, keys=keys_in(table, self.copied_titles)), ids

    def _class_values(self, table: Table) -> np.ndarray:
        shares = class_shares(table, {title: table.titled(title) or () for title in self._class_titles})
        return shares[:, -self.target.outputs :].reshape(self.target.shape(len(table)))

    def check(
        self, path: TableSource, ids: Sequence[str], options: ReadOptions | None = None, advice: str = ""
    ) -> tuple[np.ndarray, bool]:
        """The predictions of a valid submission, and whether it is spelt just as the competition spells one.

        `advice` ends the refusal of a file that can be read, but has the wrong form.
        """
        table = self.table(path, options)
        values = self.values(table, ids)
        cells = [table["label"]] if "label" in table else [table.titled(title) or [] for title in self._class_titles]
        if self._holds_labels and not np.isin(values, (0, 1)).all():
            row, cell = next(
                (row, cell) for column in cells for row, cell in enumerate(column) if 0 < parse_prediction(cell) < 1
            )
            title = table.title("label") if "label" in table else "a cell"
            raise table.error(
                row, f'{title} is "{cell}"; expected {self.cell_meaning}, as the metric scores labels. {advice}'
            )
        if sorted(map(columns.header_key, table.header)) != sorted(map(columns.header_key, self.header)):
            raise InputError(
                f"{path}: its header is {','.join(table.header)}, "
                f"but the competition wants {self.shown_header}. {advice}"
            )
        written = {cell for column in cells for cell in column}
        is_plain = written <= set(self._label_cells) if self._holds_labels else set("".join(written)) <= _IN_A_NUMBER
        is_plain = is_plain and ("id" not in table or set(table["id"]) == set(self.own_ids(ids)))
        is_plain = is_plain and sorted(keys_in(table, self.copied_titles)) == sorted(self.keys)
        return values, is_plain and (not isinstance(path, Path) or self._is_plain_text(path))

    def _is_plain_text(self, path: Path) -> bool:
        """Whether it is UTF-8 with the sample's header and separator, and no cell that needs a guess."""
        try:
            with path.open(encoding="utf-8-sig", newline="") as text:
                first, *rows = filter(None, csv.reader(text, delimiter=self.separator))
        except (OSError, ValueError, csv.Error):
            return False
        return tuple(first) == self.header and all(len(row) == len(first) for row in rows)


def _stripped(key: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(str.strip, key))
