"""What listing and deleting datasets need."""

import sqlalchemy as sql
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("datasets", sql.Column("listing", sql.Text))
    op.create_index("datasets_by_table", "datasets", ["table_ref"])
