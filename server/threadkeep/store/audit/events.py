"""The log of who did what. It holds ids and counts, never conversation text."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection, func, select

from threadkeep.objects import Event, Page
from threadkeep.store.db.database import without_snapshot
from threadkeep.store.db.paging import page_of
from threadkeep.store.db.schema import events


@dataclass(frozen=True)
class Actor:
    """Whose data an operation may touch, and which key asked for it."""

    owner: str
    key_id: str | None = None


def record_event(
    connection: Connection, /, actor: Actor, action: str, conversation_id: str | None, **details: object
) -> None:
    connection.execute(
        events.insert(),
        {
            "owner": actor.owner,
            "key_id": actor.key_id,
            "at": datetime.now(UTC),
            "action": action,
            "conversation_id": conversation_id,
            "details": details,
        },
    )


@without_snapshot
def erasures_after(connection: Connection, event_id: int) -> tuple[int, int]:
    """How many erasures of any owner came after this event, and the id of the newest event."""
    erasures = func.count().filter(
        events.c.action.in_(("erase", "erase_phrase", "delete", "delete_document", "delete_image"))
    )
    count, newest = connection.execute(
        select(erasures, func.max(events.c.id)).where(events.c.id > event_id)
    ).one()
    return count, newest or event_id


def list_events(
    connection: Connection, owner: str, conversation_id: str | None, after: int, limit: int
) -> Page[Event]:
    query = select(events).where(events.c.owner == owner, events.c.id > after)
    if conversation_id is not None:
        query = query.where(events.c.conversation_id == conversation_id)
    rows = connection.execute(query.order_by(events.c.id).limit(limit + 1)).mappings()
    return page_of(
        [Event.model_validate({**row, "id": str(row["id"])}) for row in rows], limit, lambda event: event.id
    )
