"""The text index holds passages and statements. Its blocks stay searchable until the server rebuilds them."""

from array import array

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_OLD_BYTES, _NEW_BYTES = 8, 16
_NOON = 48
_SOME_BLOCKS = sa.text("SELECT id, traits FROM search_blocks WHERE id > :after ORDER BY id LIMIT 200")
_SET_TRAITS = sa.text("UPDATE search_blocks SET traits = :traits WHERE id = :id")


def upgrade() -> None:
    op.add_column("search_blocks", sa.Column("version", sa.Text(), nullable=False, server_default="1"))
    op.add_column(
        "search_blocks", sa.Column("draft", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.drop_index("ix_search_blocks_place", "search_blocks")
    place = ["conversation_id", "document_id", "draft", "first"]
    op.create_index("ix_search_blocks_place", "search_blocks", place, unique=True)
    connection, after = op.get_bind(), 0
    while rows := connection.execute(_SOME_BLOCKS, {"after": after}).all():
        connection.execute(_SET_TRAITS, [{"id": row.id, "traits": _widened(row.traits)} for row in rows])
        after = rows[-1].id

    with op.batch_alter_table("vectors") as vectors:
        vectors.add_column(sa.Column("start", sa.Integer(), nullable=False, server_default="0"))
        vectors.drop_constraint("pk_vectors")
        vectors.create_primary_key(
            "pk_vectors", ["conversation_id", "model", "document_id", "position", "start"]
        )

    replacing = sa.text("replaces IS NOT NULL")
    by_position = ["conversation_id", "position"]
    op.create_index("ix_statements_position", "statements", by_position)
    op.create_index(
        "ix_statements_replacing",
        "statements",
        by_position,
        sqlite_where=replacing,
        postgresql_where=replacing,
    )
    op.create_index("ix_intervals_statement", "intervals", ["conversation_id", "statement_id", "added_in"])


def _widened(old: bytes) -> bytes:
    """Each text becomes one passage, said at noon."""
    slots = len(old) // _OLD_BYTES
    new, offsets = bytearray(slots * _NEW_BYTES), array("H", range(slots)).tobytes()
    # The speaker, the day, the size and whether it asks.
    for source, target in enumerate((0, 1, 2, 3, 10, 11, 13, 14)):
        new[target::_NEW_BYTES] = old[source::_OLD_BYTES]
    new[8::_NEW_BYTES], new[9::_NEW_BYTES] = offsets[::2], offsets[1::2]
    new[12::_NEW_BYTES] = bytes([_NOON]) * slots
    return bytes(new)
