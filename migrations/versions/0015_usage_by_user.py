"""Calls name their user, so that totals outlive a conversation. Erased messages keep only a hash of a key."""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("calls", sa.Column("user", sa.Text()))
    op.execute(
        'UPDATE calls SET "user" = (SELECT "user" FROM conversations WHERE id = calls.conversation_id)'
    )
    is_named = sa.text('"user" IS NOT NULL')
    op.create_index(
        "ix_calls_user", "calls", ["owner", "user", "at"], sqlite_where=is_named, postgresql_where=is_named
    )

    connection = op.get_bind()
    erased = sa.text(
        "SELECT conversation_id, seq, key FROM messages WHERE status = 'erased' AND key IS NOT NULL"
    )
    for id, seq, key in connection.execute(erased).all():
        connection.execute(
            sa.text("UPDATE messages SET key = :key WHERE conversation_id = :id AND seq = :seq"),
            {"id": id, "seq": seq, "key": "sealed-key:" + hashlib.sha256(key.encode()).hexdigest()[:32]},
        )
