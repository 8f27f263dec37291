"""The steps of forgetting a phrase, and an index of speakers' names for search."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "forget_steps",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Text()),
        sa.Column("conversation_id", sa.Text(), nullable=False),
        sa.Column("parts", sa.JSON(none_as_null=True)),
        sqlite_autoincrement=True,
    )
    is_named = sa.text("name IS NOT NULL")
    op.create_index(
        "ix_messages_name",
        "messages",
        ["conversation_id", "name", "retired", "seq"],
        sqlite_where=is_named,
        postgresql_where=is_named,
    )
