"""Reads rows that came as JSON."""

import pyarrow as pa

from service.readers.columns import ColumnBuilder, TypedTable, text_column
from service.schemas.data import Cell, Data
from service.validation import invalid_field


def read_inline(data: Data) -> TypedTable:
    columns = data.columns or _as_columns(data.records or [])
    first = next(iter(columns), "")
    for name, cells in columns.items():
        if not name.strip():
            raise invalid_field("data", "A column has no name.")
        if len(cells) != len(columns[first]):
            message = f"It has {len(cells)} values, but '{first}' has {len(columns[first])}."
            raise invalid_field(f"data.columns.{name}", message)
    return TypedTable(pa.table({name: _typed(cells) for name, cells in columns.items()}))


def _as_columns(records: list[dict[str, Cell]]) -> dict[str, list[Cell]]:
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def _typed(cells: list[Cell]) -> pa.Array | pa.ChunkedArray:
    """JSON's own type where the cells agree on one. A mixture, such as numbers and "NA", is read as in a file."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds in ({str}, {bool}, {float}):
        return pa.array(cells)
    spelt = pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
    builder = ColumnBuilder()
    builder.add(spelt)
    column = builder.finish()
    return text_column(pa.chunked_array([spelt])) if column is None else column
