"""A stored table as CSV."""

from pathlib import Path

import pyarrow.parquet as pq

from estimators import spreadsheet


def write_csv(file: pq.ParquetFile, target: Path) -> None:
    spreadsheet.write_csv(file.schema_arrow, file.iter_batches(use_threads=False), target)
