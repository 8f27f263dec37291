"""Summary versions as the API shows them: each with what it added, removed and missed."""

from datetime import tzinfo
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from threadkeep.context.layout import summary_text
from threadkeep.errors import NotFoundError
from threadkeep.objects import Page, RemovedStatement, Summary
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.db.paging import numbered_page
from threadkeep.store.db.schema import intervals, summaries
from threadkeep.store.summaries.corrections import live_among
from threadkeep.store.summaries.missed import missed_in
from threadkeep.store.summaries.statement_rows import to_statement
from threadkeep.store.summaries.versions import IN_VERSION, WITH_INTERVALS, version_row

_REMOVED_BY_VERSION = WITH_INTERVALS.where(intervals.c.removed_in == bindparam("version"))


def get_summary(
    connection: Connection, conversation_id: str, owner: str | None, version: int | None = None
) -> Summary:
    """With no version, the latest. Version 0 is the empty summary that every conversation starts with."""
    conversation = get_conversation(connection, conversation_id, owner)
    version = conversation.summary_version if version is None else version
    if version == 0:
        return Summary()
    row = version_row(connection, conversation_id, version)
    if row is None:
        raise NotFoundError(
            f"There is no summary version {version}. An erasure removes those that covered the message."
        )
    return _to_summary(connection, conversation.zone, row)


def list_summaries(
    connection: Connection,
    conversation_id: str,
    owner: str | None,
    *,
    after: int | None = None,
    before: int | None = None,
    limit: int = 100,
) -> Page[Summary]:
    zone = get_conversation(connection, conversation_id, owner).zone
    query = select(summaries).where(summaries.c.conversation_id == conversation_id)
    to_item = partial(_to_summary, connection, zone)
    return numbered_page(
        connection, query, summaries.c.version, to_item, after=after, before=before, limit=limit
    )


def _to_summary(connection: Connection, zone: tzinfo, row: Row[Any]) -> Summary:
    at = {"conversation": row.conversation_id, "version": row.version}
    held = connection.execute(IN_VERSION, at).all()
    listed = [to_statement(statement) for statement in held]
    removed = connection.execute(_REMOVED_BY_VERSION, at).all()
    live = live_among(
        connection, row.conversation_id, {seq for gone in removed for seq in gone.sources or ()}
    )
    return Summary(
        version=row.version,
        through_seq=row.through_seq,
        reason=row.reason,
        model=row.model,
        tokens=row.tokens,
        attempts=row.attempts,
        created_at=row.created_at,
        text=summary_text(listed, zone),
        statements=listed,
        added=[statement.id for statement in held if statement.added_in == row.version],
        removed=[
            RemovedStatement(
                id=gone.id, text=gone.text, why=gone.why, retired=not live.issuperset(gone.sources or ())
            )
            for gone in removed
        ],
        missed=missed_in(connection, row),
        stepped_in=row.stepped_in or {},
        restorable=not row.stale,
    )
