"""Tables, how they are read, and references to them."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from estimators.schema import Schema

Cell = bool | int | float | str | None
ColumnType = Literal["integer", "number", "boolean", "text"]
Format = Literal["csv", "json", "jsonl", "excel", "parquet", "arrow", "stata", "spss", "sas"]
Compression = Literal["gzip", "bzip2", "xz", "zip"]

_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " "}


class ReadOptions(Schema):
    """How to read a file, where what it shows of itself is not enough."""

    encoding: str | None = None
    """The character encoding. UTF-8, UTF-16 and Windows-1252 are recognised without it."""
    delimiter: str | None = None
    """The character between cells, or one of comma, semicolon, tab, bar and space."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark. The other mark then separates thousands."""
    header_row: int | None = Field(default=None, ge=0, le=10_000)
    """The line or spreadsheet row that names the columns, counting from 1; or 0 if none does."""
    skip_rows: int | None = Field(default=None, ge=0, le=50)
    """How many rows below the header are not data, such as a row of units. Blank rows do not count."""
    footer_rows: int | None = Field(default=None, ge=0, le=1_000)
    """How many rows at the end are not data, such as totals and notes. Blank rows do not count."""
    missing: tuple[str, ...] = ()
    """More spellings of a missing value, such as -99. In a query, separate them with commas."""
    text: tuple[str, ...] = ()
    """Columns to keep as text, in which only an empty cell is missing. In a query, separate them with commas."""
    sheet: str | None = Field(default=None, coerce_numbers_to_str=True)
    """A workbook's sheet, by name or by number from 1."""
    member: str | None = None
    """The file to read from a zip archive."""

    @field_validator("delimiter")
    @classmethod
    def _is_one_character(cls, name: str | None) -> str | None:
        mark = None if name is None else _DELIMITER_NAMES.get(name, name)
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise ValueError("give one ASCII character, or comma, semicolon, tab, bar or space")
        return mark

    @field_validator("decimal", mode="before")
    @classmethod
    def _takes_the_mark_itself(cls, mark: object) -> object:
        return "point" if mark == "." else "comma" if mark == "," else mark

    @field_validator("missing", "text", mode="before")
    @classmethod
    def _splits_at_commas(cls, items: object) -> object:
        return [item.strip() for item in items.split(",")] if isinstance(items, str) else items


class Reading(Schema):
    """How a file was read. What does not apply to it is null."""

    format: Format
    compression: Compression | None = None
    member: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal["point", "comma"] | None = None
    header_row: int | None = None
    skip_rows: int | None = None
    footer_rows: int | None = None
    blank_rows: int | None = None
    """How many rows of empty cells were left out."""
    missing: tuple[str, ...] = ()
    """The spellings that were found and read as missing, beside an empty cell."""


class Column(Schema):
    name: str
    type: ColumnType
    n_missing: int


class DataWarning(Schema):
    """Something about how the data were read that may not be what was meant."""

    code: str
    column: str | None = None
    message: str


class TableDescription(Schema):
    n_rows: int
    columns: list[Column]
    reading: Reading | None = None
    """Null unless the table came from a file."""
    warnings: list[DataWarning]


class Dataset(TableDescription):
    """A stored table."""

    id: str
    created_at: datetime


class ListQuery(Schema):
    limit: int = Field(default=100, ge=1, le=1_000)
    """The most datasets to return."""
    after: str | None = None
    """The `next` of the page before."""


class ListedDataset(Schema):
    id: str
    created_at: datetime
    n_rows: int
    n_columns: int


class DatasetPage(Schema):
    """Datasets, newest first."""

    datasets: list[ListedDataset]
    next: str | None
    """Send it as `after` for the next page. Null on the last."""


class SummaryQuery(Schema):
    rows: int = Field(default=5, ge=0, le=100)
    """How many of the first rows to show."""


class Level(Schema):
    value: Cell
    label: str | None
    count: int


class ColumnSummary(Column):
    label: str | None
    """The variable label that a Stata, SPSS or SAS file gave it."""
    min: int | float | None = None
    """Like `max` and `mean`, over the finite values of a numeric column."""
    max: int | float | None = None
    mean: float | None = None
    n_infinite: int = 0
    n_distinct: int
    levels: list[Level] | None
    """Up to 50 values in order, the commonest if there are more. Null for an unlabelled numeric column with more."""


class DatasetSummary(Schema):
    """What each column of a dataset holds."""

    n_rows: int
    columns: list[ColumnSummary]
    first_rows: list[dict[str, Cell]]
    """An infinite number is shown as null."""


class DownloadQuery(Schema):
    format: Literal["csv", "parquet"] = "csv"
    """Parquet keeps every value, type and label exactly."""


class Data(Schema):
    """The rows to use. Give exactly one of `dataset`, `columns`, `records`, `example` and `url`."""

    dataset: str | None = None
    """The id of a stored dataset."""
    columns: dict[str, Annotated[list[Cell], Field(fail_fast=True)]] | None = None
    """Each column's values, with null for a missing one."""
    records: Annotated[list[dict[str, Cell]], Field(fail_fast=True)] | None = None
    """An object for each row. A name that a row lacks is missing there."""
    example: Literal["mroz"] | None = None
    """A bundled dataset."""
    url: str | None = Field(default=None, repr=False)
    """A file to fetch and store as a dataset: http, https, or where the operator allows them, file and s3."""
    options: ReadOptions | None = None
    """How to read the file at `url`."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = [name for name, value in vars(self).items() if value is not None and name != "options"]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise ValueError(f"give exactly one of dataset, columns, records, example and url, not {found}")
        if self.options is not None and self.url is None:
            raise ValueError("`options` say how to read a file, so they go with `url` only")
        return self

    @property
    def is_inline(self) -> bool:
        return self.columns is not None or self.records is not None


def data_of(request: BaseModel) -> Data | None:
    """A request that refers to rows does so in its field `data`."""
    return getattr(request, "data", None)
