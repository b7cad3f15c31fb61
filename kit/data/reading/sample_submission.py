"""Reading the competition's sample submission."""

from dataclasses import dataclass, field, replace

from kit.core.console import some
from kit.core.failures import InputError
from kit.data.tables import ReadOptions, TableSource, columns, read_table

_MOST_COLUMNS = 500


@dataclass(frozen=True)
class SampleSubmission:
    """Its rows may be fewer than the test file's. `values` are the cells of its first column beside the ids."""

    header: list[str]
    id_position: int = 0
    separator: str = ","
    ids: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)

    @property
    def id_title(self) -> str:
        return self.header[self.id_position]

    @property
    def value_titles(self) -> list[str]:
        return [title for position, title in enumerate(self.header) if position != self.id_position]


def read_sample_submission(source: TableSource, options: ReadOptions) -> SampleSubmission:
    id_column = replace(columns.ID, flagged=False)
    options = ReadOptions(encoding=options.encoding)
    try:
        wanted = (id_column, replace(columns.PREDICTION, parse=str, flagged=False))
        table = read_table(source, wanted, options, allow_empty=True, spare=_MOST_COLUMNS)
    except InputError:  # A column for each class has no usual name. The ids then come first, unless they have one.
        table = read_table(source, (id_column.optional(),), options, allow_empty=True, spare=_MOST_COLUMNS)
        if len(table.header) < 3 or not any(map(str.isalpha, "".join(table.header))):
            raise
    id_at = table.found["id"][0] if "id" in table else 0
    kept = [at for at, title in enumerate(table.header) if at == id_at or not columns.is_index_title(title)]
    if len(kept) < 2:
        raise InputError(f"{source} has the columns {some(table.header)}; expected an id and a prediction")
    value_at = table.found["label"][0] if "label" in table else next(at for at in kept if at != id_at)
    ids, values = ([cell.strip() for cell in table.cells[at]] for at in (id_at, value_at))
    return SampleSubmission([table.header[at] for at in kept], kept.index(id_at), table.separator, ids, values)
