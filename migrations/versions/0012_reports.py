"""Reports, and the answers that an unfinished one has had."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    json = sa.JSON(none_as_null=True)
    op.create_table(
        "reports",
        sa.Column(
            "conversation_id",
            sa.Text(),
            sa.ForeignKey("conversations.id", ondelete="CASCADE", name="fk_reports_conversation_id"),
        ),
        sa.Column("id", sa.Text()),
        sa.Column("key", sa.Text()),
        sa.Column("template", sa.Text(), nullable=False),
        sa.Column("form", json, nullable=False),
        sa.Column("criteria", json),
        sa.Column("language", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("seqs", json, nullable=False),
        sa.Column("document_ids", json, nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("calls_done", sa.Integer(), nullable=False),
        sa.Column("calls_planned", sa.Integer(), nullable=False),
        sa.Column("token_factor", sa.Double(), nullable=False),
        sa.Column("fence", sa.Integer(), nullable=False),
        sa.Column("lease_until", sa.Double()),
        sa.Column("usage", json),
        sa.Column("error", json),
        sa.Column("findings", json),
        sa.PrimaryKeyConstraint("conversation_id", "id", name="pk_reports"),
    )
    has_key, is_running = sa.text("key IS NOT NULL"), sa.text("status = 'running'")
    op.create_index(
        "ix_reports_key",
        "reports",
        ["conversation_id", "key"],
        unique=True,
        sqlite_where=has_key,
        postgresql_where=has_key,
    )
    op.create_index(
        "ix_reports_running", "reports", ["lease_until"], sqlite_where=is_running, postgresql_where=is_running
    )
    op.create_table(
        "report_steps",
        sa.Column("conversation_id", sa.Text()),
        sa.Column("report_id", sa.Text()),
        sa.Column("request", sa.LargeBinary()),
        sa.Column("findings", json, nullable=False),
        sa.PrimaryKeyConstraint("conversation_id", "report_id", "request", name="pk_report_steps"),
        sa.ForeignKeyConstraint(
            ["conversation_id", "report_id"],
            ["reports.conversation_id", "reports.id"],
            ondelete="CASCADE",
            name="fk_report_steps_conversation_id",
        ),
    )
