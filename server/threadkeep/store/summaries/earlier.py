"""The summary to go on from when messages are retired, brought back or erased."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from threadkeep.objects import Reason
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db.schema import summaries
from threadkeep.store.summaries.corrections import in_force_at, live_sources
from threadkeep.store.summaries.versions import (
    NewVersion,
    add_version,
    coverage_of,
    current_coverage,
    current_statements,
    statements_in,
    with_corrections,
)
from threadkeep.text.tokens import TokenCounter


def summary_at(connection: Connection, conversation: ConversationRecord, seq: int) -> NewVersion:
    return summary_from(connection, conversation, "rewind", summaries.c.read_seq <= seq)


def summary_from(
    connection: Connection, conversation: ConversationRecord, reason: Reason, is_clean: ColumnElement[bool]
) -> NewVersion:
    """The newest clean version again."""
    query = select(summaries).filter_by(conversation_id=conversation.id).where(~summaries.c.stale, is_clean)
    base = connection.execute(query.order_by(summaries.c.version.desc()).limit(1)).first()
    return again(connection, conversation.id, reason, base)


def again(connection: Connection, conversation_id: str, reason: Reason, row: Row[Any] | None) -> NewVersion:
    """A version, with what it lacks because of a removal that has ended since.

    No fold would bring such a statement back, since the version has read its sources.
    """
    coverage, version = coverage_of(row), row.version if row else 0
    ended = [
        each
        for each in in_force_at(connection, conversation_id, version)
        if each.ended_in and each.action != "added"
        if max(each.statement.sources, default=0) <= coverage.read_seq
    ]
    live = live_sources(connection, conversation_id, ended)
    held = statements_in(connection, conversation_id, version)
    held += [each.statement for each in ended if live.issuperset(each.statement.sources)]
    statements = list({each.id: each for each in held}.values())
    return NewVersion(reason, statements, coverage, model=row.model if row else None)


def resume_corrections(connection: Connection, conversation: ConversationRecord, count: TokenCounter) -> None:
    """After messages came back with no new version: makes one, if that revived a correction."""
    held = current_statements(connection, conversation)
    as_it_is = NewVersion("rewind", held, current_coverage(connection, conversation))
    new = with_corrections(connection, conversation, as_it_is)
    if set(new.statements) != set(held):
        add_version(connection, conversation, new, count)
