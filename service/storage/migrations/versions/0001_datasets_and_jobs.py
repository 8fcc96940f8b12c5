"""Datasets and jobs."""

import sqlalchemy as sql
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "datasets",
        sql.Column("id", sql.Text, primary_key=True),
        sql.Column("format_version", sql.Integer, nullable=False),
        sql.Column("table_ref", sql.Text, nullable=False),
        sql.Column("document", sql.Text, nullable=False),
        sql.Column("listing", sql.Text),
    )
    op.create_index("datasets_by_table", "datasets", ["table_ref"])
    op.create_table(
        "jobs",
        sql.Column("id", sql.Text, primary_key=True),
        sql.Column("format_version", sql.Integer, nullable=False),
        sql.Column("kind", sql.Text, nullable=False),
        sql.Column("status", sql.Text, nullable=False),
        sql.Column("progress", sql.Double, nullable=False),
        sql.Column("attempts", sql.Integer, nullable=False),
        sql.Column("time_limit", sql.Double),
        sql.Column("created_at", sql.Double, nullable=False),
        sql.Column("started_at", sql.Double),
        sql.Column("finished_at", sql.Double),
        sql.Column("in_chunks", sql.Boolean, nullable=False),
        sql.Column("table_ref", sql.Text),
        sql.Column("fit", sql.Text),
        sql.Column("request", sql.Text, nullable=False),
        sql.Column("error", sql.Text),
        sql.Column("result", sql.LargeBinary),
    )
