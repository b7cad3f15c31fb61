"""Reading the competition's sample submission, and the cells that a submission copies from the test file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kit.core.console import some
from kit.core.failures import InputError
from kit.data.tables import Column, ReadOptions, Table, TableSource, columns, read_table

_MOST_COLUMNS = 500
# For each pair, its cells in the copied columns.
Keys = Sequence[tuple[str, ...]]


@dataclass(frozen=True)
class SampleSubmission:
    """Its rows may be fewer than the test file's. `values` are the cells of its first column of answers.

    The columns at `copied_positions` repeat the test file's, and `keys` are their cells. There may then be no id.
    """

    header: list[str]
    id_position: int | None = 0
    separator: str = ","
    ids: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    copied_positions: Sequence[int] = ()
    keys: Keys = ()
    # Whether the test pairs go by their rows, since neither file has an id for them.
    numbers_rows: bool = False

    @property
    def id_title(self) -> str:
        return "" if self.id_position is None else self.header[self.id_position]

    @property
    def value_positions(self) -> list[int]:
        return [at for at in range(len(self.header)) if at not in (self.id_position, *self.copied_positions)]

    @property
    def value_titles(self) -> list[str]:
        return [self.header[at] for at in self.value_positions]

    @property
    def copied_titles(self) -> list[str]:
        return [self.header[at] for at in self.copied_positions]


def key_columns(titles: Sequence[str]) -> list[Column]:
    return [columns.titled(title) for title in titles]


def keys_in(table: Table, titles: Sequence[str]) -> Keys:
    if missing := [title for title in titles if table.titled(title) is None]:
        raise InputError(f"{table.name} has no column {some(missing)}, which a submission must repeat")
    return list(zip(*(table.titled(title) or () for title in titles), strict=True))


def read_keys(source: TableSource, titles: Sequence[str], options: ReadOptions) -> Keys:
    if not titles:
        return ()
    return keys_in(read_table(source, key_columns(titles), options.for_any_table(), quiet=True), titles)


def read_sample_submission(
    source: TableSource, options: ReadOptions, test: TableSource | None = None
) -> SampleSubmission:
    id_column = replace(columns.ID, flagged=False)
    plain = ReadOptions(encoding=options.encoding)
    try:
        wanted = (id_column, replace(columns.PREDICTION, parse=str, flagged=False))
        table = read_table(source, wanted, plain, allow_empty=True, spare=_MOST_COLUMNS)
    except InputError:  # A column for each class has no usual name. The ids then come first, unless they have one.
        table = read_table(source, (id_column.optional(),), plain, allow_empty=True, spare=_MOST_COLUMNS)
        if len(table.header) < 3 or not any(map(str.isalpha, "".join(table.header))):
            raise
    id_at = table.found["id"][0] if "id" in table else 0
    kept = [at for at, title in enumerate(table.header) if at == id_at or not columns.is_index_title(title)]
    if len(kept) < 2:
        raise InputError(f"{source} has the columns {some(table.header)}; expected an id and a prediction")
    header, cells = [table.header[at] for at in kept], [table.cells[at] for at in kept]
    sample = SampleSubmission(header, kept.index(id_at), table.separator)
    if test and len(header) > 2:
        sample = _with_copied_columns(sample, test, options, has_id="id" in table)
    ids = [] if sample.id_position is None else [cell.strip() for cell in cells[sample.id_position]]
    values = [cell.strip() for cell in cells[sample.value_positions[0]]]
    return replace(sample, ids=ids, values=values, keys=keys_in(table, sample.copied_titles))


def _with_copied_columns(
    sample: SampleSubmission, source: TableSource, options: ReadOptions, *, has_id: bool
) -> SampleSubmission:
    """Those that the test file has too, but never the answer's, which the test file may hold empty or with a filler."""
    test = read_table(source, key_columns(sample.header), options.for_any_table(), quiet=True)
    shared = [at for at, title in enumerate(sample.header) if any(map(str.strip, test.titled(title) or ()))]
    free = sample.value_positions if has_id else range(len(sample.header))
    if set(free) <= set(shared):
        usual = {*map(columns.header_key, (*options.names_for("label"), *columns.PREDICTION.names))}
        shared.remove(max(free, key=lambda at: (columns.header_key(sample.header[at]) in usual, at)))
    if not (copied := [at for at in shared if at != sample.id_position]):
        return sample
    # Of a key of two columns, neither is the id, whatever it is called.
    ids = test.titled(sample.id_title) or ()
    is_unnamed_id = sample.id_position not in shared and len(sample.header) - len(shared) > 1
    if len(set(ids)) == len(ids) if has_id else is_unnamed_id:
        return replace(sample, copied_positions=copied)
    own = {*map(columns.header_key, test.header)} - {*map(columns.header_key, sample.header)}
    numbers_rows = own.isdisjoint(map(columns.header_key, columns.ID.names))
    return replace(sample, id_position=None, copied_positions=shared, numbers_rows=numbers_rows)
