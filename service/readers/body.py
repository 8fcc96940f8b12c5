"""Leaves out of a table's body what is not data: blank rows anywhere, and totals and notes at its end."""

import re
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from service.readers.cells import any_true
from service.readers.context import Context, quoted
from service.readers.header import is_number

MOST_NOTES = 20

_TAIL_ROWS = 200
_NOTE = re.compile(r"```|#.*|\(\d+ rows.*|.*[^\W\d]: .*|(\S+ +){3}.*", re.DOTALL)
_TOTAL = re.compile(r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|summa|gesamt|average|mean):?", re.IGNORECASE)


def is_note(cells: Sequence[str]) -> bool:
    """Whether a row holds just a remark, such as "Source: census"."""
    filled = list(filter(None, cells))
    return len(filled) == 1 and _NOTE.fullmatch(filled[0]) is not None


def as_batch(rows: Sequence[Sequence[str | None]], width: int) -> pa.RecordBatch:
    columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)] or [pa.array([], pa.string())] * width
    return pa.record_batch(columns, names=list(map(str, range(width))))


def data_rows(batches: Iterable[pa.RecordBatch], context: Context) -> Iterator[list[pa.Array]]:
    tail_rows = _TAIL_ROWS + (context.options.footer_rows or 0)
    held: list[pa.RecordBatch] = []
    context.found["blank_rows"] = 0
    for whole in batches:
        batch = _without_blank_rows(whole)
        context.found["blank_rows"] += len(whole) - len(batch)
        if len(batch) > tail_rows:
            yield from (part.columns for part in (*held, batch[:-tail_rows]))
            held, batch = [], batch[-tail_rows:]
        held.append(batch)
    if held:
        tail = pa.concat_batches(held)
        footer = _count_footer(tail, context) if context.options.footer_rows is None else context.options.footer_rows
        context.found["footer_rows"] = footer
        yield tail[: max(len(tail) - footer, 0)].columns


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    blank = pa.scalar(True)
    for cells in batch.columns:
        blank = pc.and_(blank, pc.fill_null(pc.utf8_is_space(cells), True))
        if not any_true(blank):
            return batch
    return batch.filter(pc.invert(blank))


def _count_footer(tail: pa.RecordBatch, context: Context) -> int:
    columns = [[(cell or "").strip() for cell in cells[-_TAIL_ROWS:].to_pylist()] for cells in tail.columns]
    rows = list(zip(*columns, strict=True))
    first_used = next((place for place, cells in enumerate(columns) if any(cells)), 0)
    count = 0
    while count < min(MOST_NOTES, len(rows) - 1) and len(columns) > 1:
        row, above = rows[-1 - count], rows[: -1 - count]
        place, label = next(((place, cell) for place, cell in enumerate(row) if cell), (0, ""))
        others = list(filter(None, row[place + 1 :]))
        is_remark = place == first_used and is_note(row)
        is_total = _TOTAL.fullmatch(label) and others and all(map(is_number, others))
        if not (is_remark or is_total) or any(earlier[place] == label for earlier in above):
            break
        count += 1
        context.warn(
            "rows_skipped",
            f"A row at the end begins {quoted(label)}, so it was left out as a total or a note. "
            "To keep it, set the option footer_rows=0.",
        )
    return count
