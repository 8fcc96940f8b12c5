"""Reads CSV and its kin, holding one block of the text at a time."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from service.problems import ProblemError
from service.readers import text
from service.readers.body import MOST_NOTES, as_batch, data_rows, is_note
from service.readers.cells import any_true, typed_columns
from service.readers.columns import TypedTable, assemble
from service.readers.context import Context
from service.readers.header import ADVICE, SAMPLE_ROWS, Header, Row, find_header, has_numbers

_DELIMITERS = "\t;|,"  # Of two that split a file equally well, the first is less likely to be part of a value.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08]")
_EXCEL_HINT = re.compile(r'"?sep=([ -~\t])"?\s*')
_CELLS_PER_BATCH = 2**18

csv.field_size_limit(text.BLOCK_SIZE)


@dataclass(frozen=True)
class _Layout:
    path: Path
    encoding: str
    delimiter: str
    names: list[str]
    header_lines: int


def read_delimited(path: Path, start: str, context: Context) -> TypedTable:
    """`start` is the file's first block, decoded."""
    lines = _first_lines(start, context)
    delimiter = context.options.delimiter
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])):
        lines[0], delimiter = "\n", delimiter or hint[1].replace('"', "")
    delimiter = delimiter or _likeliest_delimiter(lines[max((context.options.header_row or 0) - 1, 0) :])
    context.found["delimiter"] = delimiter
    header = find_header(_rows(lines, delimiter), context)
    layout = _Layout(path, context.found["encoding"], delimiter, _aligned_names(header, lines, delimiter), header.lines)

    def read(batches: Callable[[], Iterable[pa.RecordBatch]]) -> list[pa.ChunkedArray]:
        return typed_columns(layout.names, lambda: data_rows(batches(), context), context)

    if delimiter != " ":
        with suppress(pa.ArrowInvalid):
            columns = read(partial(_quick_batches, layout))
            if not any(map(_may_be_misquoted, columns)):
                return assemble(layout.names, columns, context)
            del columns
    return assemble(layout.names, read(partial(_careful_batches, layout, context)), context)


def _first_lines(start: str, context: Context) -> list[str]:
    lines = list(islice(io.StringIO(start, newline=""), (context.options.header_row or 0) + SAMPLE_ROWS))
    if any(map(_CONTROL_CHARACTER.search, lines)):
        raise text.not_text("binary: it holds control characters such as NUL")
    if len(start) == text.BLOCK_SIZE == sum(map(len, lines)):
        lines.pop()  # The block ended within it.
        if len(lines) < 2:
            raise _long_line()
    return [line.removeprefix("\ufeff") for line in lines]


def _long_line() -> ProblemError:
    detail = f"A line is longer than {text.BLOCK_SIZE:,} characters. Send a file with curl's --data-binary, not -d."
    return ProblemError("malformed_csv", detail)


def _rows(lines: list[str], delimiter: str) -> list[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            rows.append(Row(line, reader.line_num, stripped))
        line = reader.line_num + 1
    return rows


def _usual_width(rows: list[Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _likeliest_delimiter(lines: list[str]) -> str:
    best = max(_DELIMITERS, key=lambda delimiter: _fitness(_rows(lines, delimiter)))
    if _usual_width(_rows(lines, best)) > 1:
        return best
    spaced = _rows(lines, " ")
    if _usual_width(spaced) > 1 and len(spaced[0].cells) > 1 and has_numbers(spaced):
        return " "
    return max(reversed(_DELIMITERS), key=lambda delimiter: sum(len(row.cells) for row in _rows(lines, delimiter)[:1]))


def _fitness(rows: list[Row]) -> tuple[bool, bool, int]:
    """Best is a delimiter that splits the most rows alike, the first of them into names."""
    width = _usual_width(rows)
    alike = [row for row in rows if len(row.cells) == width]
    if width < 2:
        return False, False, 0
    return True, not any(cell[:1].isdigit() for cell in alike[0].cells), len(alike)


def _aligned_names(header: Header, lines: list[str], delimiter: str) -> list[str]:
    """A name for each cell of a row, where the header or the rows alone have an unnamed cell at one end."""
    names, width = header.names, _usual_width(header.body)
    if delimiter == " " and names[0] == "#" and len(names) == width + 1:
        return names[1:]  # NumPy's savetxt
    if not any(names[width:]):
        names = names[:width]
    if all(len(row.cells) == len(names) + 1 for row in header.body):
        if not any(row.cells[-1] for row in header.body):
            return [*names, ""]
        firsts = [row.cells[0] for row in header.body]
        are_row_names = delimiter == "\t" or all(lines[row.first_line - 1].startswith('"') for row in header.body)
        if are_row_names and len(set(firsts)) == len(firsts):
            return ["", *names]  # R's write.table
    return names


def _quick_batches(layout: _Layout) -> Iterator[pa.RecordBatch]:
    """Raises ArrowInvalid at an uneven row, and at a line break in a value where a block ends."""
    labels = [str(place) for place in range(len(layout.names))]
    with (
        pyarrow.csv.open_csv(
            layout.path,
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=text.BLOCK_SIZE,
                skip_rows=layout.header_lines,
                column_names=labels,
                encoding=layout.encoding,
            ),
            pyarrow.csv.ParseOptions(delimiter=layout.delimiter),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(labels, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        ) as reader,
        ThreadPoolExecutor(1) as splitter,
    ):
        # The next block is split while the caller types this one.
        following = splitter.submit(next, reader, None)
        while (batch := following.result()) is not None:
            following = splitter.submit(next, reader, None)
            yield batch


def _may_be_misquoted(column: pa.ChunkedArray) -> bool:
    """Arrow lets a quote that is never closed swallow the rows after it, and takes one after a space for text."""
    return column.type == pa.string() and any_true(pc.match_substring_regex(column.unique(), '^".*"$|[\r\n]'))


def _careful_batches(layout: _Layout, context: Context) -> Iterator[pa.RecordBatch]:
    width = len(layout.names)
    rows = _careful_rows(layout, context.options.footer_rows)
    while batch := list(islice(rows, _CELLS_PER_BATCH // width + 1)):
        yield as_batch(batch, width)


def _careful_rows(layout: _Layout, footer_rows: int | None) -> Iterator[list[str | None]]:
    """A slow, strict reading, which forgives uneven ends and a footer, and can name the line of a fault."""
    width, line = len(layout.names), layout.header_lines + 1
    fault: ProblemError | None = None
    room = MOST_NOTES if footer_rows is None else footer_rows
    with layout.path.open(encoding=layout.encoding, newline="") as file:
        lines = islice(_bounded_lines(file), layout.header_lines, None)
        reader = csv.reader(lines, delimiter=layout.delimiter, strict=True, skipinitialspace=True)
        try:
            for cells in reader:
                if "".join(cells).strip():
                    if fault is None and (len(cells) < width or "".join(cells[width:]).strip()):
                        fault = _ragged(layout, line, len(cells))
                    if fault is not None:
                        room -= 1
                        if room < 0 or (footer_rows is None and not (width > 1 and is_note(cells))):
                            raise fault
                if len(cells) > 1 or "".join(cells).strip():
                    yield [cell or None for cell in cells[:width]] + [None] * (width - len(cells))
                line = layout.header_lines + reader.line_num + 1
        except csv.Error as error:
            raise ProblemError("malformed_csv", f"A quote on line {line} is not closed properly ({error}).") from None


def _bounded_lines(file: io.TextIOBase) -> Iterator[str]:
    while line := file.readline(text.BLOCK_SIZE):
        if len(line) == text.BLOCK_SIZE:
            raise _long_line()
        yield line.removeprefix("\ufeff")


def _ragged(layout: _Layout, line: int, n_cells: int) -> ProblemError:
    return ProblemError(
        "ragged_rows",
        f"Line {line} has {n_cells} cells, but the header has {len(layout.names)}. Every row needs a cell for each "
        f"column, and a value that contains {layout.delimiter!r} needs double quotes. {ADVICE} "
        "If the line is below the table, set footer_rows.",
    )
