"""Finds and removes the summary versions that drew on erased text."""

import bisect
from collections.abc import Sequence

from sqlalchemy import Connection, select, true

from threadkeep.context.history import calls_as_text
from threadkeep.objects import Message
from threadkeep.store.conversations.records import (
    ConversationRecord,
)
from threadkeep.store.db.dialects import literals
from threadkeep.store.db.schema import (
    intervals,
    retirements,
    statements,
    summaries,
)
from threadkeep.store.search import indexing
from threadkeep.store.summaries.corrections import delete_unused_statements, erase_corrections
from threadkeep.store.summaries.earlier import summary_from
from threadkeep.store.summaries.versions import add_version
from threadkeep.text.tokens import TokenCounter


def erase_versions(
    connection: Connection,
    conversation: ConversationRecord,
    said: Sequence[Message],
    statement_ids: set[str],
    count: TokenCounter,
) -> tuple[set[int], bool]:
    """Returns the versions that it removed, and whether the latest was among them."""
    if not (said or statement_ids):
        return set(), False
    seqs = {message.seq for message in said}
    tainted = tainted_versions(connection, conversation.id, seqs, statement_ids)
    lost_summary = conversation.summary_version in tainted
    erase_corrections(connection, conversation.id, seqs, statement_ids)
    if lost_summary:
        is_clean = summaries.c.version.not_in(literals(tainted))
        add_version(
            connection, conversation, summary_from(connection, conversation, "erase", is_clean), count
        )
    if tainted:
        remove_versions(connection, conversation.id, tainted)
    text = "\n".join(calls_as_text(message.content, message.tool_calls) for message in said)
    delete_unused_statements(connection, conversation.id, text)
    indexing.forget_statements(connection, conversation)
    return tainted, lost_summary


def tainted_versions(
    connection: Connection, conversation_id: str, seqs: set[int], statement_ids: set[str]
) -> set[int]:
    """Those that read a message while it was live, or hold one of the statements or one that cites it."""
    own = {"conversation_id": conversation_id}
    rewinds = connection.execute(select(retirements).filter_by(**own)).all()
    read_to = select(summaries.c.version, summaries.c.read_seq).filter_by(**own).order_by(summaries.c.version)
    versions = connection.execute(read_to).all()
    tainted = set()
    for seq in seqs:
        while_retired = [
            (row.after_version, row.undone_after) for row in rewinds if row.first_seq <= seq <= row.last_seq
        ]
        tainted |= {
            version
            for version, read_seq in versions
            if read_seq >= seq
            and not any(
                after < version <= (version if until is None else until) for after, until in while_retired
            )
        }

    # Only a person can cite a message that the summary has not read yet.
    held = select(statements.c.id, statements.c.sources, intervals.c.added_in, intervals.c.removed_in).where(
        statements.c.conversation_id == conversation_id,
        true() if statement_ids else statements.c.locked,
        intervals.c.conversation_id == conversation_id,
        intervals.c.statement_id == statements.c.id,
    )
    numbers = [version for version, _ in versions]
    for id, sources, added_in, removed_in in connection.execute(held).all():
        if id in statement_ids or not seqs.isdisjoint(sources or ()):
            # A version lists even what it both wrote and dropped.
            end = bisect.bisect_left(numbers, max(removed_in, added_in + 1)) if removed_in else None
            tainted.update(numbers[bisect.bisect_left(numbers, added_in) : end])
    return tainted


def remove_versions(connection: Connection, conversation_id: str, versions: set[int]) -> None:
    """Intervals that began or ended in one of them move to surviving versions."""
    in_conversation = summaries.c.conversation_id == conversation_id
    connection.execute(summaries.delete().where(in_conversation, summaries.c.version.in_(literals(versions))))
    left = connection.scalars(
        select(summaries.c.version).where(in_conversation).order_by(summaries.c.version)
    ).all()

    def next_left(version: int) -> int:
        return int(left[bisect.bisect_left(left, version)])

    touched = (
        intervals.c.conversation_id == conversation_id,
        intervals.c.added_in.in_(literals(versions)) | intervals.c.removed_in.in_(literals(versions)),
    )
    moved = [
        {
            **row,
            "added_in": next_left(row["added_in"]),
            "removed_in": row["removed_in"] and next_left(row["removed_in"]),
        }
        for row in connection.execute(intervals.delete().where(*touched).returning(intervals))
        .mappings()
        .all()
    ]
    if surviving := [row for row in moved if row["added_in"] != row["removed_in"]]:
        connection.execute(intervals.insert(), surviving)
