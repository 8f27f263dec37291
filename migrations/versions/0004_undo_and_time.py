"""What undoing a rewind needs, and what a statement says of time and of the user's wishes."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("retirements", sa.Column("pins", sa.JSON(none_as_null=True)))
    op.add_column(
        "retirements", sa.Column("by_undo", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("retirements", sa.Column("undone_after", sa.Integer()))
    op.add_column("statements", sa.Column("said_at", sa.DateTime()))
    op.add_column(
        "statements", sa.Column("standing", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("statements", sa.Column("dates", sa.JSON(none_as_null=True)))
    op.add_column("summaries", sa.Column("shown_after", sa.Integer()))
    op.add_column("summaries", sa.Column("stepped_in", sa.JSON(none_as_null=True)))
