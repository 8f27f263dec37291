"""Gives each statement from before `said_at` its time. An import of a version 1 export uses `dating` too."""

from itertools import pairwise

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

# A person's edit, or a statement with no source, takes the time of the version that added it. `position`
# counts that version in millions. An erasure may have removed it, and then the next one stands in.
_DATING = """
UPDATE statements SET said_at = coalesce(
    (SELECT max((
        SELECT created_at FROM messages
        WHERE conversation_id = statements.conversation_id AND seq = CAST(source.value AS INTEGER)
    )) FROM {elements}(statements.sources) AS source WHERE NOT statements.locked),
    (SELECT created_at FROM summaries
     WHERE conversation_id = statements.conversation_id AND version >= statements.position / 1000000
     ORDER BY version LIMIT 1)
) WHERE said_at IS NULL
"""
_BATCH_EDGES = """
SELECT DISTINCT conversation_id FROM (
    SELECT conversation_id, row_number() OVER (ORDER BY conversation_id) AS place
    FROM statements WHERE said_at IS NULL
) AS undated WHERE place % 2000 = 0 ORDER BY conversation_id
"""


def dating(connection: sa.Connection, first: str | None = None, last: str | None = None) -> sa.TextClause:
    """For the conversations with ids from `first` to `last`, or for all."""
    elements = "json_each" if connection.dialect.name == "sqlite" else "json_array_elements_text"
    update = _DATING.format(elements=elements)
    if last is None:
        return sa.text(update)
    return sa.text(f"{update} AND conversation_id BETWEEN :first AND :last").bindparams(
        first=first, last=last
    )


def batches(connection: sa.Connection) -> list[sa.TextClause]:
    edges = connection.scalars(sa.text(_BATCH_EDGES))
    return [dating(connection, first, last) for first, last in pairwise(["", *edges])]


def upgrade() -> None:
    op.execute(dating(op.get_bind()))
