"""Tables from Parquet files, and from the Arrow files that `datasets` saves."""

import io
from collections.abc import Iterator
from itertools import repeat
from typing import Any

from kit.data.tables import limits
from kit.data.tables.frames import read_columns, read_frame
from kit.data.tables.request import Request
from kit.data.tables.table import Table


def read_dataset(request: Request, content: bytes) -> Table:
    import datasets
    import pyarrow

    return read_frame(request, datasets.Dataset.from_buffer(pyarrow.py_buffer(content)).to_pandas())


def read_parquet(request: Request, content: bytes) -> Table:
    from pyarrow import parquet, types

    file = parquet.ParquetFile(io.BytesIO(content))
    # An object's fields become columns such as labels.label.
    schema, sizes = file.schema_arrow.empty_table().flatten().schema, file.metadata
    limits.check_rows(request.name, sizes.num_rows)
    # pandas stores an index that merely counts as a range, and not as a column.
    counted = next(
        (one for one in (file.schema_arrow.pandas_metadata or {}).get("index_columns", []) if "step" in one), None
    )
    index = range(counted["start"], counted["stop"], counted["step"]) if isinstance(counted, dict) else range(0)
    named = [str(counted["name"])] if isinstance(counted, dict) and counted["name"] not in (None, *schema.names) else []

    def column(position: int) -> Iterator[Any]:
        """`pandas.read_parquet` unpacks a column whole, and a file of 1 kB can hold 10 GB of repeated text."""
        if position == len(schema.names):
            yield from index
        elif types.is_nested(schema.types[position]):
            yield from repeat([], sizes.num_rows)
        else:
            name = schema.names[position]
            leaf = [file.schema.column(at).path for at in range(sizes.num_columns)].index(name)
            chunks = [sizes.row_group(group).column(leaf) for group in range(sizes.num_row_groups)]
            limits.check_size(request.name, sum(chunk.total_uncompressed_size for chunk in chunks), "unpacks to")
            shared = not any("DELTA" in encoding for chunk in chunks for encoding in chunk.encodings)
            reader = parquet.ParquetFile(io.BytesIO(content), metadata=sizes, read_dictionary=[name] * shared)
            for batch in reader.iter_batches(1 << 20 if shared else 128, columns=[name], use_threads=False):
                values = batch.column(0)
                yield from _values(values.flatten()[0] if types.is_struct(values.type) else values)

    return read_columns(request, [*schema.names, *named], column, index if len(index) == sizes.num_rows else None)


def _values(array: Any) -> list[Any]:
    """A text that the file stores once is held once."""
    if not hasattr(array, "dictionary"):
        return array.to_pylist()
    distinct = array.dictionary.to_pylist()
    return [None if at is None else distinct[at] for at in array.indices.to_pylist()]
