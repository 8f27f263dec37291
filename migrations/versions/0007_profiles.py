"""People's profiles, and how far each conversation has fed one."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for flag in ("is_profile", "isolated"):
        op.add_column(
            "conversations", sa.Column(flag, sa.Boolean(), nullable=False, server_default=sa.false())
        )
    op.add_column("conversations", sa.Column("fed_seq", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("conversations", sa.Column("role_play_seq", sa.Integer()))
    op.create_index(
        "ix_conversations_profile", "conversations", ["owner", "user"], unique=True, **_where("is_profile")
    )
    op.create_table(
        "sayings",
        sa.Column("conversation_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("source_id", sa.Text(), nullable=False),
        sa.Column("source_seq", sa.Integer(), nullable=False),
        sa.Column("said_at", sa.DateTime(), nullable=False),
        sa.Column("standing", sa.Boolean(), nullable=False),
        sa.Column("unread", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("conversation_id", "seq", name="pk_sayings"),
        sa.ForeignKeyConstraint(
            ["conversation_id"], ["conversations.id"], name="fk_sayings_conversation_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_sayings_source", "sayings", ["source_id", "source_seq"])
    op.create_index("ix_sayings_unread", "sayings", ["conversation_id", "said_at"], **_where("unread"))


def _where(condition: str) -> dict[str, sa.TextClause]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}
