"""Each dataset's description, and the table that holds its rows."""

import sqlalchemy as sql

from service.schemas.data import Dataset, ListedDataset
from service.storage.database import FORMAT_VERSION, Database, metadata

_datasets = sql.Table(
    "datasets",
    metadata,
    sql.Column("id", sql.Text, primary_key=True),
    sql.Column("format_version", sql.Integer, nullable=False),
    sql.Column("table_ref", sql.Text, nullable=False),
    sql.Column("document", sql.Text, nullable=False),
    sql.Column("listing", sql.Text),
    sql.Index("datasets_by_table", "table_ref"),
)


class DatasetRecords:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection = database.connection
        # A description's warnings quote cells, so a deleted one is overwritten.
        self._connection.exec_driver_sql("PRAGMA secure_delete = ON")

    def add(self, dataset: Dataset, table: str) -> None:
        listing = ListedDataset(
            id=dataset.id, created_at=dataset.created_at, n_rows=dataset.n_rows, n_columns=len(dataset.columns)
        )
        documents = {"document": dataset.model_dump_json(), "listing": listing.model_dump_json()}
        row = {"id": dataset.id, "format_version": FORMAT_VERSION, "table_ref": table} | documents
        with self._database.synced():
            self._connection.execute(_datasets.insert(), row)

    def document(self, dataset_id: str) -> str | None:
        return self._field(_datasets.c.document, dataset_id)

    def table(self, dataset_id: str) -> str | None:
        return self._field(_datasets.c.table_ref, dataset_id)

    def newest(self, limit: int, older_than: str | None) -> list[ListedDataset]:
        """An id begins with its time, so a page holds its place whatever is added or deleted."""
        query = sql.select(_datasets.c.listing).order_by(_datasets.c.id.desc()).limit(limit)
        if older_than is not None:
            query = query.where(_datasets.c.id < older_than)
        return list(map(ListedDataset.model_validate_json, self._connection.scalars(query)))

    def count_using(self, table: str) -> int:
        query = sql.select(sql.func.count()).where(_datasets.c.table_ref == table)
        return self._connection.execute(query).scalar_one()

    def delete(self, dataset_id: str) -> None:
        with self._database.synced():
            self._connection.execute(_datasets.delete().where(_datasets.c.id == dataset_id))
            self._connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()

    def _field(self, column: sql.ColumnElement[str], dataset_id: str) -> str | None:
        return self._connection.scalar(sql.select(column).where(_datasets.c.id == dataset_id))
