"""The summary to go on from when messages are retired, brought back or erased."""

from collections.abc import Callable

from sqlalchemy import ColumnElement, Connection, select

from threadkeep.objects import Reason, Statement
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db.schema import intervals, summaries
from threadkeep.store.summaries.versions import NewVersion, coverage_of, current_statements, statements_in


def summary_at(connection: Connection, conversation: ConversationRecord, seq: int) -> NewVersion:
    return summary_from(
        connection,
        conversation,
        "rewind",
        summaries.c.read_seq <= seq,
        lambda each: max(each.sources, default=0) <= seq,
    )


def summary_from(
    connection: Connection,
    conversation: ConversationRecord,
    reason: Reason,
    is_clean: ColumnElement[bool],
    may_stay: Callable[[Statement], bool],
    comes_back: Callable[[Statement], bool] = lambda _: False,
) -> NewVersion:
    """The newest clean version's statements, under those of people's corrections that may stay.

    `comes_back` picks the corrections in that version which went only because their sources did.
    """
    own = summaries.c.conversation_id == conversation.id
    query = select(summaries).where(own, ~summaries.c.stale, is_clean)
    base = connection.execute(query.order_by(summaries.c.version.desc()).limit(1)).first()
    inherited = statements_in(connection, conversation.id, base.version) if base else []
    locked = [each for each in current_statements(connection, conversation) if each.locked and may_stay(each)]

    edits_since = select(summaries.c.version).where(
        own, summaries.c.reason == "edit", summaries.c.version > (base.version if base else 0)
    )
    removed = select(intervals.c.statement_id).where(
        intervals.c.conversation_id == conversation.id, intervals.c.removed_in.in_(edits_since)
    )
    gone = {*connection.scalars(removed), *(old for each in locked for old in (each.id, *each.replaces))}
    kept = [each for each in inherited if each.id not in gone and (not each.locked or comes_back(each))]
    return NewVersion(reason, [*kept, *locked], coverage_of(base), model=base.model if base else None)
