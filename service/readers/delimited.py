"""Reads CSV and its kin with semicolons, tabs or bars, holding one block of the text at a time."""

import codecs
import csv
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_low

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from service.problems import ProblemError
from service.readers.columns import MISSING, ColumnBuilder, TypedTable, text_column
from service.validation import invalid_field

_DELIMITERS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BLOCK_SIZE = 4 * 2**20
_SAMPLE_LINES = 50
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08]")
_NUMBER = re.compile(r"[+-]?\d*\.?\d+([eE][+-]?\d+)?")
_HEADER_ADVICE = "The first row must name every column, with no title above it."
_ENCODING_ADVICE = "If it is text, name its encoding with ?encoding=, or save it as UTF-8."

csv.field_size_limit(_BLOCK_SIZE)


@dataclass(frozen=True)
class _Layout:
    path: Path
    encoding: str
    delimiter: str
    names: list[str]
    header_lines: int


def read_delimited(path: Path, encoding: str | None) -> TypedTable:
    encoding = _named_encoding(encoding) if encoding else _encoding_of(path)
    try:
        layout = _layout_of(path, encoding)
        try:
            columns = _read_columns(layout)
        except pa.ArrowInvalid as error:
            _check_rows(layout)
            raise ProblemError("malformed_csv", f"The file cannot be read as CSV: {error}") from None
        # Arrow lets a quote that is never closed swallow the rows after it.
        if any(_spans_lines(column) for column in columns):
            _check_rows(layout)
    except UnicodeError:
        raise ProblemError("unreadable_text", f"The file is not all {encoding} text. {_ENCODING_ADVICE}") from None
    except csv.Error as error:
        raise ProblemError("malformed_csv", f"The first lines cannot be read as CSV: {error}.") from None
    return TypedTable(pa.table(_by_name(layout.names, columns)))


def _named_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise invalid_field("encoding", f"{name!r} is not a known text encoding.") from None
    return codecs.lookup(name).name


def _encoding_of(path: Path) -> str:
    # Its scores suit prose. On tables of numbers they reject good text, and can rank Windows-1252 above valid UTF-8.
    matches = charset_normalizer.from_bytes(_telling_block(path), cp_isolation=_ENCODINGS, threshold=math.inf)
    if not matches:
        raise ProblemError("unreadable_text", f"The file is binary, or in an unknown encoding. {_ENCODING_ADVICE}")
    return codecs.lookup(min((match.encoding for match in matches), key=_ENCODINGS.index)).name


def _telling_block(path: Path) -> bytes:
    """The first block that is not plain ASCII, which is the same in UTF-8 and Windows-1252."""
    with path.open("rb") as file:
        while (block := file.read(_BLOCK_SIZE)) and block.isascii():
            pass
    end = len(block)
    if end == _BLOCK_SIZE:  # Do not end inside a character.
        end = next((even for even in range(end, 0, -2) if block[even - 1] < 0x80), end)
    return block[:end]


def _layout_of(path: Path, encoding: str) -> _Layout:
    with path.open(encoding=encoding, newline="") as file:
        lines = list(islice(file, _SAMPLE_LINES))
    if any(map(_CONTROL_CHARACTER.search, lines)):
        raise ProblemError("unreadable_text", f"The file is binary: it holds control characters. {_ENCODING_ADVICE}")
    if not any(line.strip("\ufeff \t\r\n") for line in lines):
        raise ProblemError("empty_data", "The file is empty.")
    lines[0] = lines[0].removeprefix("\ufeff")
    delimiter = max(_DELIMITERS, key=lambda candidate: _fitness(lines, candidate))
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    names = [name.strip() for name in next((row for row in rows if "".join(row).strip()), [])]
    _check_names(names)
    return _Layout(path, encoding, delimiter, names, rows.line_num)


def _fitness(lines: list[str], delimiter: str) -> tuple[bool, int, int]:
    """Best is a delimiter that splits the header and the rows alike; then the one that splits them most."""
    widths = [len(row) for row in csv.reader(lines, delimiter=delimiter) if not _is_blank(row)] or [0]
    return widths[0] == median_low(widths) > 1, widths[0], median_low(widths)


def _is_blank(row: list[str]) -> bool:
    return len(row) <= 1 and not "".join(row).strip()


def _check_names(names: list[str]) -> None:
    given = [name for name in names if name]
    if all(_NUMBER.fullmatch(name) or name in MISSING for name in given):
        raise ProblemError("invalid_header", "The first row must name the columns, but it holds only numbers.")
    name, count = Counter(given).most_common(1)[0]
    if count > 1:
        raise ProblemError("invalid_header", f"The first row names {count} columns {name!r}. Rename all but one.")


def _read_columns(layout: _Layout) -> list[pa.ChunkedArray]:
    builders = [ColumnBuilder() for _ in layout.names]
    for batch in _batches(layout, list(range(len(builders)))):
        for builder, cells in zip(builders, batch.columns, strict=True):
            builder.add(cells)
    columns = [builder.finish() for builder in builders]
    if late_text := [place for place, column in enumerate(columns) if column is None]:
        again = pa.Table.from_batches(_batches(layout, late_text))
        for place, cells in zip(late_text, again.columns, strict=True):
            columns[place] = text_column(cells)
    return columns


def _batches(layout: _Layout, places: list[int]) -> Iterator[pa.RecordBatch]:
    """The cells of the columns at these places, all as text."""
    labels = [str(place) for place in range(len(layout.names))]
    with pyarrow.csv.open_csv(
        layout.path,
        pyarrow.csv.ReadOptions(
            block_size=_BLOCK_SIZE, skip_rows=layout.header_lines, column_names=labels, encoding=layout.encoding
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(labels, pa.string()),
            include_columns=[labels[place] for place in places],
            null_values=MISSING,
            strings_can_be_null=True,
        ),
    ) as reader:
        yield from reader


def _spans_lines(column: pa.ChunkedArray) -> bool:
    return column.type == pa.string() and bool(pc.any(pc.match_substring_regex(column.unique(), "[\r\n]")).as_py())


def _check_rows(layout: _Layout) -> None:
    """A slow, strict reading, which can name the line of a fault."""
    with layout.path.open(encoding=layout.encoding, newline="") as file:
        rows = csv.reader(islice(file, layout.header_lines, None), delimiter=layout.delimiter, strict=True)
        line, has_rows = layout.header_lines + 1, False
        try:
            for row in rows:
                if len(row) != len(layout.names) and not _is_blank(row):
                    raise ProblemError(
                        "ragged_rows",
                        f"Line {line} has {len(row)} cells, but the header on line {layout.header_lines} has "
                        f"{len(layout.names)}. {_HEADER_ADVICE} Every row needs a cell for each column, "
                        f"and a value that contains {layout.delimiter!r} needs double quotes.",
                    )
                line, has_rows = layout.header_lines + rows.line_num + 1, True
        except csv.Error as error:
            raise ProblemError("malformed_csv", f"A quote on line {line} is not closed properly ({error}).") from None
    if not has_rows:
        raise ProblemError("empty_data", "The file has a header but no rows.")


def _by_name(names: list[str], columns: list[pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    named = {}
    for place, (name, column) in enumerate(zip(names, columns, strict=True), start=1):
        if name:
            named[name] = column
        elif column.null_count == len(column):
            continue  # A trailing delimiter.
        elif place == 1 and "row_name" not in names:
            named["row_name"] = column  # R and pandas write their row names under an empty header.
        else:
            raise ProblemError("invalid_header", f"Column {place} has values but no name. {_HEADER_ADVICE}")
    return named
