"""Each dataset's description, and the table that holds its rows."""

import sqlalchemy as sql

from service.schemas.data import Dataset
from service.storage.database import FORMAT_VERSION, Database, metadata

_datasets = sql.Table(
    "datasets",
    metadata,
    sql.Column("id", sql.Text, primary_key=True),
    sql.Column("format_version", sql.Integer, nullable=False),
    sql.Column("table_ref", sql.Text, nullable=False),
    sql.Column("document", sql.Text, nullable=False),
)


class DatasetRecords:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection = database.connection

    def add(self, dataset: Dataset, table: str) -> None:
        row = {"id": dataset.id, "format_version": FORMAT_VERSION, "table_ref": table}
        with self._database.synced():
            self._connection.execute(_datasets.insert(), row | {"document": dataset.model_dump_json()})

    def get(self, dataset_id: str) -> tuple[str, Dataset] | None:
        """The reference of the dataset's table, and the dataset."""
        row = self._connection.execute(_datasets.select().where(_datasets.c.id == dataset_id)).first()
        return None if row is None else (row.table_ref, Dataset.model_validate_json(row.document))
