"""Tool calls, their results, and what a vendor wants back with them."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    json = sa.JSON(none_as_null=True)
    op.add_column("messages", sa.Column("tool_calls", json))
    op.add_column("messages", sa.Column("tool_call_id", sa.Text()))
    op.add_column("messages", sa.Column("is_error", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "vendor_states",
        sa.Column(
            "conversation_id",
            sa.Text(),
            sa.ForeignKey("conversations.id", ondelete="CASCADE", name="fk_vendor_states_conversation_id"),
        ),
        sa.Column("seq", sa.Integer()),
        sa.Column("state", json, nullable=False),
        sa.PrimaryKeyConstraint("conversation_id", "seq", name="pk_vendor_states"),
    )
