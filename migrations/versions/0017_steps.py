"""What long jobs leave between their steps: hidden conversations, index terms to remove, and owed scrubs."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("search_blocks", sa.Column("sweep_from", sa.BigInteger()))
    for name, table, column, condition in (
        ("ix_search_blocks_unswept", "search_blocks", "conversation_id", "sweep_from IS NOT NULL"),
        ("ix_conversations_hidden", "conversations", "importing_until", "importing_until IS NOT NULL"),
    ):
        where = sa.text(condition)
        op.create_index(name, table, [column], sqlite_where=where, postgresql_where=where)
    op.create_table(
        "owed_scrubs",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sqlite_autoincrement=True,
    )
