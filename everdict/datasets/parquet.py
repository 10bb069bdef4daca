"""This module reads the rows of a Parquet file, a batch at a time."""

import math
from collections.abc import Iterator
from datetime import date, time
from typing import IO, Any

import carquet

from everdict.core import limits
from everdict.core.text import storable
from everdict.datasets.cases import refuse_too_many
from everdict.datasets.tables import Row, readable, refuse_wide
from everdict.errors import BadRequest, TooLarge


def parquet_rows(file: IO[bytes], name: str) -> Iterator[Row]:
    with readable(name, "Parquet", "Download or save it again."), carquet.ParquetFile(file) as table:
        number = size = 0
        for batch in table.iter_batches(batch_size=_checked_batch_size(table.metadata, name), use_threads=False):
            for row in batch.to_pylist():
                number += 1
                where = f"{name}, row {number}"
                # pandas saves a table's index in a column of this name.
                row.pop("__index_level_0__", None)
                values = {storable(column): _as_json(value, column, where) for column, value in row.items()}
                # A text that many rows share is in the file only once, so the stated sizes do not bound this one.
                size += sum(len(str(value)) for value in values.values())
                _refuse_large(size, name)
                yield where, values


def _checked_batch_size(metadata: carquet.FileMetaData, name: str) -> int:
    """Refuses a file that says it is past a limit. A batch fits in memory even if each row is as large as its group."""
    refuse_too_many(metadata.num_rows, name)
    refuse_wide(metadata.num_columns, name)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    _refuse_large(sum(group.total_byte_size for group in groups), name)
    for group in groups:
        if sum(group.column(index).num_values for index in range(metadata.num_columns)) > limits.ROW_GROUP_VALUES:
            raise TooLarge(f"{name} has a row group of over {limits.ROW_GROUP_VALUES:,} values. Save smaller groups.")
    largest = max((group.total_byte_size for group in groups), default=0)
    return max(1, min(1000, limits.WHOLE_DATASET_BYTES // max(largest, 1)))


def _refuse_large(size: int, name: str) -> None:
    if size > limits.DATASET_BYTES:
        raise TooLarge(f"{name} holds over {limits.in_mib(limits.DATASET_BYTES)}, the limit for this format.")


def _as_json(value: Any, column: str, where: str) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, dict):
        return {storable(key): _as_json(item, column, where) for key, item in value.items()}
    if isinstance(value, list):
        if value and isinstance(value[0], tuple):
            # A map comes as a list of pairs.
            return {storable(str(key)): _as_json(item, column, where) for key, item in value}
        return [_as_json(item, column, where) for item in value]
    if isinstance(value, bytes):
        try:
            return storable(value.decode())
        except UnicodeDecodeError:
            raise BadRequest(f"{where}: the column {column!r} holds bytes, such as an image. Remove it.") from None
    return value.isoformat() if isinstance(value, date | time) else storable(str(value))
