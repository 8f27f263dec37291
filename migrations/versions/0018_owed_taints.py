"""What an erasure still has to take out of receipts and passages, where they are more than a step."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.create_table(
        "owed_taints",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("taint", sa.JSON(none_as_null=True), nullable=False),
        sqlite_autoincrement=True,
    )
