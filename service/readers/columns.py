"""Gives a column of cells the type that all of its values share, changing none of them."""

from dataclasses import dataclass
from functools import reduce

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from service.problems import ProblemError
from service.schemas.data import Column, ColumnType, DataWarning, TableDescription

MISSING = ("", "NA", ".")
# These could be words in a column of text, so they are missing only among numbers. The dotted ones are Stata's.
_MISSING_AMONG_NUMBERS = pa.array(
    [*MISSING, "N/A", "n/a", "#N/A", "NULL", "null", "<NA>", *(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")]
)
_NO_TEXT = pa.scalar(None, pa.string())
_ZERO_PADDED = r"^[+-]?0\d+$"
_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_NUMBER_AS_TYPED = r"^[-+−(]?[$€£]?\s?[.,]?\d[\d.,'’\s\x{a0}\x{202f}]*([eE][+-]?\d+)?\s?[%$€£)-]?$"
_TYPE_NAMES: dict[pa.DataType, ColumnType] = {
    pa.int64(): "integer",
    pa.float64(): "number",
    pa.bool_(): "boolean",
    pa.string(): "text",
}


@dataclass(frozen=True)
class TypedTable:
    arrow: pa.Table

    def __post_init__(self) -> None:
        if self.arrow.num_rows == 0:
            raise ProblemError("empty_data", "The data have no rows.")

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> "TypedTable":
        """From columns of integers, floats, booleans and text. NaN is missing."""
        table = pa.Table.from_pandas(frame, preserve_index=False)
        kinds = {"i": pa.int64(), "u": pa.int64(), "f": pa.float64(), "b": pa.bool_()}
        return cls(table.cast(pa.schema((name, kinds.get(frame[name].dtype.kind, pa.string())) for name in frame)))

    def describe(self) -> TableDescription:
        named = list(zip(self.arrow.column_names, self.arrow.columns, strict=True))
        warnings = [_empty_rows(self.arrow), *(_numbers_read_as_text(name, column) for name, column in named)]
        return TableDescription(
            n_rows=self.arrow.num_rows,
            columns=[Column(name=name, type=_TYPE_NAMES[c.type], n_missing=c.null_count) for name, c in named],
            warnings=[warning for warning in warnings if warning],
        )


class ColumnBuilder:
    """Takes a column's cells a batch at a time, and keeps them as numbers for as long as all of them are."""

    def __init__(self) -> None:
        self._batches: list[pa.Array] = []
        self._is_text = False
        self._needs_cleaning = False
        self._only_integers = True
        self._beyond_int64 = False
        self._lost_spelling = False

    def add(self, cells: pa.Array) -> None:
        if not self._is_text:
            numbers = self._as_numbers(cells)
            if numbers is not None:
                self._batches.append(numbers)
                return
            self._is_text, self._lost_spelling = True, bool(self._batches)
        if not self._lost_spelling:
            self._batches.append(cells)

    def finish(self) -> pa.ChunkedArray | None:
        """The column; or None if it proved to be text only after cells had been converted, so must be read again."""
        batches, self._batches = self._batches, []
        if self._lost_spelling:
            return None
        if self._is_text:
            return text_column(pa.chunked_array(batches, pa.string()))
        if self._only_integers and self._beyond_int64:
            return None  # Integers this long are identifiers, which a float would merge.
        kind = pa.int64() if self._only_integers else pa.float64()
        return pa.chunked_array([batch.cast(kind, safe=False) for batch in batches], kind)

    def _as_numbers(self, cells: pa.Array) -> pa.Array | None:
        if self._needs_cleaning:
            cells = _trimmed(cells, _MISSING_AMONG_NUMBERS)
        try:
            numbers = cells.cast(pa.float64())
        except pa.ArrowInvalid:
            if self._needs_cleaning:
                return None
            self._needs_cleaning = True
            return self._as_numbers(cells)
        if _any(undefined := pc.is_nan(numbers)):
            cells, numbers = pc.if_else(undefined, None, cells), pc.if_else(undefined, None, numbers)
        whole = pc.equal(pc.floor(numbers), numbers)
        if _has_zero_padding(cells.filter(whole)):
            return None  # 007 is an identifier, and not the same as 7.
        self._only_integers = self._only_integers and _all(whole) and _are_integers(cells)
        if self._only_integers:
            try:
                return pc.ascii_ltrim(cells, "+").cast(pa.int64())
            except pa.ArrowInvalid:
                self._beyond_int64 = True
        return numbers


def text_column(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without the spaces around it; or booleans, if every value is true or false."""
    cells = _trimmed(cells, pa.array(MISSING))
    is_boolean = _all(pc.is_in(pc.ascii_lower(cells.unique().drop_null()), pa.array(["true", "false"])))
    return cells.cast(pa.bool_()) if is_boolean else cells


def _trimmed(cells: pa.Array, missing: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, missing), _NO_TEXT, cells)


def _has_zero_padding(cells: pa.Array) -> bool:
    # A regular expression is slow, so it sees only the few cells that could match.
    leads = reduce(pc.or_, (pc.starts_with(cells, lead) for lead in ("0", "-0", "+0")))
    suspects = cells.filter(pc.and_(leads, pc.greater(pc.binary_length(cells), 1))).unique()
    return _any(pc.match_substring_regex(suspects, _ZERO_PADDED))


def _are_integers(numerals: pa.Array) -> bool:
    return _all(pc.ascii_is_decimal(pc.ascii_ltrim(numerals, "+-")))


def _empty_rows(table: pa.Table) -> DataWarning | None:
    empty = reduce(pc.and_, (column.is_null() for column in table.columns))
    if not _any(empty):
        return None
    count, first = pc.sum(empty).as_py(), pc.index(empty, True).as_py() + 1
    message = f"Rows with no values at all: {count:,}, the first being row {first}. They are kept, as missing values."
    return DataWarning(code="empty_rows", message=message)


def _numbers_read_as_text(name: str, column: pa.ChunkedArray) -> DataWarning | None:
    """Names the cell that made text of a column that mostly looks like numbers."""
    if column.type != pa.string():
        return None
    counts = column.drop_null().value_counts()
    values, repeats = counts.field("values"), counts.field("counts")
    numeric_cells = pc.sum(repeats.filter(pc.match_substring_regex(values, _NUMBER_AS_TYPED)), min_count=0).as_py()
    if 2 * numeric_cells <= len(column) - column.null_count:
        return None
    strays = values.filter(pc.invert(pc.match_substring_regex(values, _PLAIN_NUMBER)))
    padded = values.filter(pc.match_substring_regex(values, _ZERO_PADDED))
    if len(strays):
        culprit, reason = strays[0], "which is not a plain number such as -1234.5"
    elif len(padded):
        culprit, reason = padded[0], "whose leading zero marks an identifier"
    else:
        culprit, reason = values[0], "and its values are too long for integers, or were sent as JSON strings"
    row = pc.index(column, culprit).as_py() + 1
    message = (
        f"Column '{name}' was read as text: row {row} holds {culprit.as_py()[:60]!r}, {reason}. "
        "If the column is meant as numbers, correct it and send the data again."
    )
    return DataWarning(code="numbers_read_as_text", column=name, message=message)


def _any(flags: pa.Array) -> bool:
    return bool(pc.any(flags, min_count=0).as_py())


def _all(flags: pa.Array) -> bool:
    return bool(pc.all(flags, min_count=0).as_py())
