"""Tables, and references to them."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from estimators.schema import Schema

Cell = bool | int | float | str | None
ColumnType = Literal["integer", "number", "boolean", "text"]


class UploadQuery(Schema):
    encoding: str | None = None
    """The file's character encoding. UTF-8, UTF-16 and Windows-1252 are recognised without it."""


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
    warnings: list[DataWarning]


class Dataset(TableDescription):
    """A stored table."""

    id: str
    created_at: datetime


class Data(Schema):
    """The rows to use. Give exactly one of these fields."""

    dataset: str | None = None
    """The id of a stored dataset."""
    columns: dict[str, Annotated[list[Cell], Field(fail_fast=True)]] | None = None
    """Each column's values, with null for a missing one."""
    records: Annotated[list[dict[str, Cell]], Field(fail_fast=True)] | None = None
    """An object for each row. A name that a row lacks is missing there."""
    example: Literal["mroz"] | None = None
    """A bundled dataset."""
    url: str | None = None
    """Refused: the service fetches nothing."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = [name for name, value in vars(self).items() if value is not None]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise ValueError(f"give exactly one of dataset, columns, records and example, not {found}")
        return self

    @property
    def is_inline(self) -> bool:
        return self.columns is not None or self.records is not None


def data_of(request: BaseModel) -> Data | None:
    """A request that refers to rows does so in its field `data`."""
    return getattr(request, "data", None)
