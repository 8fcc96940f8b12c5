"""A stored table as CSV in which text stays text."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

# A spreadsheet runs a cell that begins so, even in quotes. A signed number is harmless.
_FORMULA = r"^[=+\-@\t\r\n＝＋－＠]"
_SIGNED_NUMBER = r"^[+-][0-9.]*$"


def write_csv(file: pq.ParquetFile, target: Path) -> None:
    names = _defused(pa.array(file.schema_arrow.names)).to_pylist()
    schema = pa.schema(zip(names, file.schema_arrow.types, strict=True))
    # A reader would take a row of empty cells for a blank one, and leave it out.
    with pyarrow.csv.CSVWriter(target, schema, write_options=pyarrow.csv.WriteOptions(null_string="NA")) as writer:
        for batch in file.iter_batches(use_threads=False):
            columns = [_defused(cells) if cells.type == pa.string() else cells for cells in batch.columns]
            writer.write_batch(pa.record_batch(columns, schema=schema))


def _defused(cells: pa.Array) -> pa.Array:
    runs = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _SIGNED_NUMBER))
    return pc.if_else(runs, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
