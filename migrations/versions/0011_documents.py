"""A document's size and pin, and the white space between its passages."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("documents", sa.Column("tokens", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("documents", sa.Column("pinned", sa.Boolean()))
    op.add_column("passages", sa.Column("gap", sa.Text()))
