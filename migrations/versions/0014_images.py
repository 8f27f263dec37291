"""Images, their bytes, and the list of them on a message."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("messages", sa.Column("images", sa.JSON(none_as_null=True)))
    op.create_table(
        "image_files",
        sa.Column("id", sa.Text()),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_image_files"),
    )
    op.create_table(
        "images",
        sa.Column(
            "conversation_id",
            sa.Text(),
            sa.ForeignKey("conversations.id", ondelete="CASCADE", name="fk_images_conversation_id"),
        ),
        sa.Column("id", sa.Text()),
        sa.Column(
            "file_id", sa.Text(), sa.ForeignKey("image_files.id", name="fk_images_file_id"), nullable=False
        ),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("unused_since", sa.DateTime()),
        sa.PrimaryKeyConstraint("conversation_id", "id", name="pk_images"),
    )
    op.create_index("ix_images_file", "images", ["file_id", "conversation_id"], unique=True)
    is_unused = sa.text("unused_since IS NOT NULL")
    op.create_index(
        "ix_images_unused", "images", ["unused_since"], sqlite_where=is_unused, postgresql_where=is_unused
    )
