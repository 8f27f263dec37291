"""Reads as events: at most one an hour for each key and conversation."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, exists, select

from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.records import lock_row
from threadkeep.store.db.schema import conversations, events

_ONCE_IN = timedelta(hours=1)


def unrecorded_reads(connection: Connection, actor: Actor, ids: Collection[str]) -> list[str]:
    is_recorded = exists().where(
        events.c.conversation_id == conversations.c.id,
        events.c.action == "read",
        events.c.key_id == actor.key_id,
        events.c.at > datetime.now(UTC) - _ONCE_IN,
    )
    own = select(conversations.c.id).where(conversations.c.owner == actor.owner, conversations.c.id.in_(ids))
    return sorted(connection.scalars(own.where(~is_recorded)))


def record_reads(connection: Connection, actor: Actor, ids: Collection[str]) -> None:
    for id in ids:
        lock_row(connection, id)
    for id in unrecorded_reads(connection, actor, ids):
        record_event(connection, actor, "read", id)
