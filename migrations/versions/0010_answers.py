"""The answers that `ask` keeps under a key."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    serial, json = sa.BigInteger().with_variant(sa.Integer(), "sqlite"), sa.JSON(none_as_null=True)
    op.create_table(
        "answers",
        sa.Column("id", serial, primary_key=True),
        sa.Column(
            "conversation_id",
            sa.Text(),
            sa.ForeignKey("conversations.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("key", sa.Text()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("lease_until", sa.Double()),
        sa.Column("status", sa.Text()),
        sa.Column("usage", json),
        sa.Column("sha256", sa.LargeBinary()),
        sa.Column("plan", json),
        sa.Column("request", json),
        sa.Column("content", sa.Text()),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_answers_key", "answers", ["conversation_id", "key"], unique=True)
    op.create_table(
        "answer_links",
        sa.Column("answer_id", serial, sa.ForeignKey("answers.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("source_id", sa.Text(), primary_key=True),
    )
    op.create_index("ix_answer_links_source", "answer_links", ["source_id"])
