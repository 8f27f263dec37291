"""The index by which a resent history finds its conversation. A mark is a hint: matches are checked."""

import time
from collections.abc import Mapping

from sqlalchemy import Connection, bindparam, exists, select

from threadkeep.context.matching import ENOUGH
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db.dialects import insert_unless_present
from threadkeep.store.db.schema import history_marks, messages

_CANDIDATES = 8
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
    .limit(_CANDIDATES)
)


def places_marked(connection: Connection, mark: int) -> list[tuple[str, int, float]]:
    """A few conversations and seqs, those that last waited for a next message first."""
    rows = connection.execute(_WITH_MARK, {"mark": mark})
    return [(row.conversation_id, row.seq, row.waiting_since) for row in rows]


def add_marks(connection: Connection, conversation_id: str, by_seq: Mapping[int, int]) -> None:
    if by_seq:
        key = {"conversation_id": conversation_id, "waiting_since": 0}
        rows = [key | {"seq": seq, "mark": mark} for seq, mark in by_seq.items()]
        connection.execute(insert_unless_present(history_marks, connection.dialect.name), rows)


def mark_reply(connection: Connection, conversation_id: str, seq: int, mark: int) -> None:
    """Unless the reply has been erased or retired since it ended."""
    stands = select(messages.c.seq).filter_by(conversation_id=conversation_id, seq=seq, retired=False)
    if connection.scalar(stands.where(messages.c.status != "erased").with_for_update(read=True)):
        row = {"conversation_id": conversation_id, "seq": seq, "mark": mark, "waiting_since": time.time()}
        connection.execute(insert_unless_present(history_marks, connection.dialect.name), row)


def stop_waiting(connection: Connection, conversation_id: str, seq: int) -> None:
    change = history_marks.update().filter_by(conversation_id=conversation_id, seq=seq)
    connection.execute(change.values(waiting_since=0))


def forget_marks_of(connection: Connection, conversation: ConversationRecord, seq: int) -> None:
    """Drops every hash that a message may have gone into."""
    later = (history_marks.c.conversation_id == conversation.id, history_marks.c.seq >= seq)
    touched = history_marks.delete().where(*later)
    if conversation.user:
        # A known user's mark is of the last few messages that were live when it was made.
        is_of_text = _IS_LIVE.where(messages.c.tool_calls.is_(None))
        next_few = select(history_marks.c.seq).where(*later, is_of_text).order_by(history_marks.c.seq)
        touched = touched.where(~_IS_LIVE | history_marks.c.seq.in_(next_few.limit(ENOUGH).correlate(None)))
    connection.execute(touched)
