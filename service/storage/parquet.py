"""Tables on disk: Parquet files named by their content. Only workers import this."""

import hashlib
import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from estimators.table import Table

_ROWS_PER_GROUP = 2**18
_NULLABLE_TYPES = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def write_table(table: pa.Table, folder: Path, scratch: Path) -> str:
    """Store a table durably and return its reference. `scratch` is on the same disk as `folder`."""
    draft = scratch / "table.parquet"
    pq.write_table(
        table,
        draft,
        row_group_size=_ROWS_PER_GROUP,
        # Measurements barely compress, and reading them plain is several times faster.
        compression="none",
        use_dictionary=[column.name for column in table.schema if column.type != pa.float64()],
        write_statistics=False,
    )
    with draft.open("rb") as file:
        reference = hashlib.file_digest(file, "sha256").hexdigest()
    _sync(draft)
    draft.replace(_path(folder, reference))
    _sync(folder)
    return reference


def open_table(folder: Path, reference: str) -> Table:
    path = _path(folder, reference)
    with pq.ParquetFile(path) as file:
        return Table(file.schema_arrow.names, file.metadata.num_rows, partial(_read_column, path))


def release_arrow_memory() -> None:
    pa.default_memory_pool().release_unused()


def _read_column(path: Path, name: str) -> pd.Series:
    with pq.ParquetFile(path) as file:
        if file.schema_arrow.field(name).type != pa.float64():
            column = file.read([name], use_threads=False).column(name)
            series: pd.Series = column.to_pandas(types_mapper=_NULLABLE_TYPES.get)
            return series
        # Filled a group at a time, so that Arrow never holds a second copy of the column.
        values = np.empty(file.metadata.num_rows)
        start = 0
        for group in range(file.num_row_groups):
            part = file.read_row_group(group, [name], use_threads=False).column(name).to_numpy()
            values[start : start + len(part)] = part
            start += len(part)
        return pd.Series(values, copy=False)


def _path(folder: Path, reference: str) -> Path:
    return folder / f"{reference}.parquet"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
