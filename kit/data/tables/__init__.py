"""The one reader of every table: unpack, decode, split into rows, find the header, check the cells."""

from kit.data.tables import columns
from kit.data.tables.columns import Column
from kit.data.tables.reader import read_table
from kit.data.tables.sources import TableSource, as_table, as_tables, files_on_disk
from kit.data.tables.table import ReadOptions, Table

__all__ = [
    "Column",
    "ReadOptions",
    "Table",
    "TableSource",
    "as_table",
    "as_tables",
    "columns",
    "files_on_disk",
    "read_table",
]
