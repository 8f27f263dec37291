"""What a subscriber reads to catch up with a conversation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from threadkeep.objects import Message
from threadkeep.store.conversations.messages import find_messages, get_message, messages_at, messages_that_fit
from threadkeep.store.conversations.records import ConversationRecord, get_conversation
from threadkeep.store.db.database import without_snapshot
from threadkeep.store.db.schema import IS_OPEN, conversations, messages

REPLAY_MESSAGES = 50
MAX_BEHIND = 1000

_POSITIONS = select(
    *conversations.c["id", "last_seq", "epoch", "summary_version"],
    select(func.min(messages.c.seq))
    .where(messages.c.conversation_id == conversations.c.id, IS_OPEN)
    .scalar_subquery(),
).where(conversations.c.id.in_(bindparam("ids", expanding=True)), conversations.c.importing_until.is_(None))


class Position(NamedTuple):
    last_seq: int
    epoch: int
    summary_version: int
    oldest_open_seq: int | None


@dataclass(frozen=True)
class Changes:
    conversation: ConversationRecord
    messages: list[Message]
    is_reset: bool


def changes_since(
    connection: Connection,
    conversation_id: str,
    after: int | None,
    epoch: int | None,
    open_seqs: Sequence[int],
) -> Changes:
    """The messages past `after` and those at `open_seqs`; or the last few, for a subscriber to start over."""
    conversation = get_conversation(connection, conversation_id)
    is_reset = epoch not in (None, conversation.epoch) or (after or 0) > conversation.last_seq
    if after is not None and not is_reset:
        is_later, most = (messages.c.seq > after) & ~messages.c.retired, MAX_BEHIND
        # Starting over would bring no fewer than a replay's.
        if conversation.last_seq - after > REPLAY_MESSAGES:
            most = max(messages_that_fit(connection, conversation_id, is_later, limit=most), REPLAY_MESSAGES)
        later = find_messages(connection, conversation_id, is_later, limit=most + 1)
        if len(later) <= most:
            earlier = messages_at(connection, conversation_id, open_seqs) if open_seqs else []
            return Changes(conversation, earlier + later, is_reset=False)
        is_reset = True
    last = find_messages(
        connection, conversation_id, ~messages.c.retired, limit=REPLAY_MESSAGES, newest_first=True
    )[::-1]
    if len(last) == REPLAY_MESSAGES:
        last[:0] = find_messages(connection, conversation_id, IS_OPEN, messages.c.seq < last[0].seq)
    return Changes(conversation, last, is_reset)


@without_snapshot
def positions(connection: Connection, conversation_ids: Sequence[str]) -> dict[str, Position]:
    return {
        row.id: Position._make(row[1:]) for row in connection.execute(_POSITIONS, {"ids": conversation_ids})
    }


def read_message(connection: Connection, conversation_id: str, seq: int) -> Message:
    get_conversation(connection, conversation_id)
    return get_message(connection, conversation_id, seq)
