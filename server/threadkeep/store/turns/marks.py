"""The index by which a resent history finds its conversation. A mark is a hint: matches are checked."""

import time
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, bindparam, exists, select

from threadkeep.context.matching import ENOUGH
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db.dialects import insert_unless_present
from threadkeep.store.db.schema import conversations, history_marks, messages, reply_marks

Place = tuple[str, int, float]
"""A conversation, a `seq` and a time."""

CANDIDATES = 8
_LAST_ACTIVE = 4
_REFUSED = 0
# A retired reply keeps its mark, so that an undo makes the conversation findable again.
_IS_LIVE = exists().where(
    messages.c.conversation_id == history_marks.c.conversation_id,
    messages.c.seq == history_marks.c.seq,
    ~messages.c.retired,
)
_WITH_MARK = (
    select(history_marks)
    .where(history_marks.c.mark == bindparam("mark"), _IS_LIVE)
    .order_by(history_marks.c.waiting_since.desc())
    .limit(CANDIDATES)
)
_OF_A_REPLY = (
    select(*reply_marks.c["conversation_id", "seq", "made_at"])
    .join(
        messages,
        (messages.c.conversation_id == reply_marks.c.conversation_id) & (messages.c.seq == reply_marks.c.seq),
    )
    .where(reply_marks.c.mark == bindparam("mark"), ~messages.c.retired)
    .order_by(reply_marks.c.made_at.desc())
    .limit(CANDIDATES)
)


def places_marked(connection: Connection, mark: int) -> list[Place]:
    """A few conversations and seqs, those that last waited for a next message first."""
    rows = connection.execute(_WITH_MARK, {"mark": mark})
    return [(row.conversation_id, row.seq, row.waiting_since) for row in rows]


def places_of_reply(connection: Connection, mark: int) -> list[Place]:
    """A few, the newest first."""
    return [(id, seq, at) for id, seq, at in connection.execute(_OF_A_REPLY, {"mark": mark})]


def those_stored(connection: Connection, wanted: Collection[int]) -> set[int]:
    query = select(history_marks.c.mark).where(history_marks.c.mark.in_(wanted)).distinct()
    return set(connection.scalars(query)) if wanted else set()


def replies_stored(connection: Connection, wanted: Collection[int]) -> set[int]:
    return set(connection.scalars(select(reply_marks.c.mark).where(reply_marks.c.mark.in_(wanted))))


def last_active(connection: Connection, owner: str, user: str | None) -> list[Place]:
    """The ends of a user's latest conversations that have had an erasure or an edit."""
    query = select(*conversations.c["id", "last_seq"]).filter_by(owner=owner, user=user, is_profile=False)
    query = query.where(conversations.c.epoch > 0).order_by(conversations.c.updated_at.desc())
    return [(id, seq, 0) for id, seq in connection.execute(query.limit(_LAST_ACTIVE))]


def later_forks(connection: Connection, conversation: ConversationRecord, seq: int) -> list[Place]:
    """That place in a few of its family that were active after it."""
    query = select(*conversations.c["id", "updated_at"]).filter_by(
        owner=conversation.owner, family=conversation.family
    )
    query = query.where(conversations.c.updated_at > conversation.updated_at)
    rows = connection.execute(query.order_by(conversations.c.updated_at.desc()).limit(_LAST_ACTIVE))
    return [(id, seq, at.timestamp()) for id, at in rows]


def add_marks(connection: Connection, conversation_id: str, by_seq: Mapping[int, int]) -> None:
    if by_seq:
        key = {"conversation_id": conversation_id, "waiting_since": 0}
        rows = [key | {"seq": seq, "mark": mark} for seq, mark in by_seq.items()]
        connection.execute(insert_unless_present(history_marks, connection.dialect.name), rows)


def mark_reply(
    connection: Connection, conversation_id: str, seq: int, mark: int | None, alone: Collection[int]
) -> None:
    """By the history that it ends, and alone. Unless the reply has been erased or retired since it ended."""
    stands = select(messages.c.seq).filter_by(conversation_id=conversation_id, seq=seq, retired=False)
    if not connection.scalar(stands.where(messages.c.status != "erased").with_for_update(read=True)):
        return
    _add_reply_marks(connection, conversation_id, seq, alone)
    if mark is not None:
        row = {"conversation_id": conversation_id, "seq": seq, "mark": mark, "waiting_since": time.time()}
        connection.execute(insert_unless_present(history_marks, connection.dialect.name), row)


def note_refusal(connection: Connection, conversation_id: str, seq: int) -> None:
    """Of a request that may have held this erased message's text."""
    if connection.scalar(select(conversations.c.id).filter_by(id=conversation_id).with_for_update(read=True)):
        _add_reply_marks(connection, conversation_id, seq, [_REFUSED])


def was_refused(connection: Connection, conversation_id: str, seq: int) -> bool:
    query = select(reply_marks.c.seq).filter_by(conversation_id=conversation_id, seq=seq, mark=_REFUSED)
    return connection.scalar(query) is not None


def _add_reply_marks(connection: Connection, conversation_id: str, seq: int, alone: Collection[int]) -> None:
    place = {"conversation_id": conversation_id, "seq": seq, "made_at": time.time()}
    if rows := [place | {"mark": mark} for mark in alone]:
        connection.execute(insert_unless_present(reply_marks, connection.dialect.name), rows)


def stop_waiting(connection: Connection, conversation_id: str, seq: int) -> None:
    change = history_marks.update().filter_by(conversation_id=conversation_id, seq=seq)
    connection.execute(change.values(waiting_since=0))


def forget_marks_of(connection: Connection, conversation: ConversationRecord, seq: int) -> None:
    """Drops every hash that a message may have gone into."""
    connection.execute(reply_marks.delete().filter_by(conversation_id=conversation.id, seq=seq))
    later = (history_marks.c.conversation_id == conversation.id, history_marks.c.seq >= seq)
    touched = history_marks.delete().where(*later)
    if conversation.user:
        # A known user's mark is of the last few messages that were live when it was made.
        is_of_text = _IS_LIVE.where(messages.c.tool_calls.is_(None))
        next_few = select(history_marks.c.seq).where(*later, is_of_text).order_by(history_marks.c.seq)
        touched = touched.where(~_IS_LIVE | history_marks.c.seq.in_(next_few.limit(ENOUGH).correlate(None)))
    connection.execute(touched)
