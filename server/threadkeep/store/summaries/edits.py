"""A person's changes to a summary."""

from collections.abc import Callable, Sequence
from datetime import datetime

from sqlalchemy import Connection

from threadkeep.bodies import SummaryEdit
from threadkeep.context.budget import Budget
from threadkeep.context.history import HistoryMessage
from threadkeep.context.layout import summary_block
from threadkeep.errors import ConflictError, ContextOverflowError, InvalidRequestError, NotFoundError
from threadkeep.objects import Statement, Summary
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.records import ConversationRecord, lock_conversation
from threadkeep.store.summaries.reads import get_summary
from threadkeep.store.summaries.versions import (
    NewVersion,
    add_version,
    coverage_of,
    current_coverage,
    current_statements,
    statements_in,
    version_row,
)
from threadkeep.store.turns.history import history_by_seq, pinned_messages

# Folds need the rest of the summary's share.
MAX_LOCKED_SHARE = 0.75

SettleEdit = Callable[[Statement, datetime, Sequence[HistoryMessage], Statement | None], Statement]
"""Checks, dates and marks a statement, given the time, its sources and the one that it replaces."""


def edit_summary(
    connection: Connection,
    conversation_id: str,
    actor: Actor,
    edit: SummaryEdit,
    budget: Budget,
    settle: SettleEdit,
) -> Summary:
    """Of a conversation or a profile, which the caller has found among the actor's."""
    conversation = lock_conversation(connection, conversation_id)
    if edit.base_version != conversation.summary_version:
        raise ConflictError(
            f"The latest summary is version {conversation.summary_version}. Base the change on that."
        )
    if edit.restore is None:
        new = _edited(connection, conversation, edit, settle)
    else:
        new = _restored(connection, conversation, edit.restore)

    # Removing must stay possible after the window was made smaller.
    if edit.add or edit.replace or edit.restore:
        room = budget.room(conversation.system, pinned_messages(connection, conversation_id))
        limit = int(budget.summary_limit(room) * MAX_LOCKED_SHARE)
        if (
            budget.count(summary_block([each for each in new.statements if each.locked]), stop_after=limit)
            > limit
        ):
            raise ContextOverflowError(
                f"Locked statements may take {budget.scaled(limit)} tokens, 75% of the summary's share, "
                "and would take more. Remove or shorten one, or pin a message instead."
            )
    version = add_version(connection, conversation, new, budget.count)
    summary = get_summary(connection, conversation_id, None)
    changes = (
        {"restored": edit.restore}
        if edit.restore is not None
        else {"added": summary.added, "removed": [each.id for each in summary.removed]}
    )
    record_event(connection, actor, new.reason, conversation_id, version=version, **changes)
    return summary


def _edited(
    connection: Connection, conversation: ConversationRecord, edit: SummaryEdit, settle: SettleEdit
) -> NewVersion:
    held = {statement.id: statement for statement in current_statements(connection, conversation)}

    before = dict(held)

    def take(statement_id: str) -> Statement:
        if statement_id not in held:
            raise InvalidRequestError(
                f"Statement {statement_id!r} is not in the latest summary, or is named twice."
            )
        return held.pop(statement_id)

    for statement_id in edit.remove:
        take(statement_id)
    written = [
        Statement(kind=each.kind, text=each.text, sources=tuple(sorted(set(each.sources))))
        for each in edit.add
    ]
    for each in edit.replace:
        old = take(each.id)
        written.append(Statement(kind=old.kind, text=each.text, sources=old.sources, replaces=(old.id,)))

    cited = _live_sources(connection, conversation, written)
    locked = []
    for statement in written:
        if missing := [seq for seq in statement.sources if seq not in cited]:
            raise InvalidRequestError(
                f"Message {missing[0]} cannot be a source: it is missing, unfinished, retired or erased."
            )
        sources = [cited[seq].in_zone(conversation.zone) for seq in statement.sources]
        replaced = before[statement.replaces[0]] if statement.replaces else None
        locked.append(settle(statement, datetime.now(conversation.zone), sources, replaced))
    return NewVersion("edit", [*held.values(), *locked], current_coverage(connection, conversation))


def _restored(connection: Connection, conversation: ConversationRecord, version: int) -> NewVersion:
    row = version_row(connection, conversation.id, version)
    if row is None and version != 0:
        raise NotFoundError(f"There is no summary version {version} to restore.")
    statements = statements_in(connection, conversation.id, version)
    cited = _live_sources(connection, conversation, statements)
    if (row and row.stale) or any(seq not in cited for statement in statements for seq in statement.sources):
        raise ConflictError(
            f"Version {version} was built from messages that a rewind retired. Restore an earlier one."
        )
    return NewVersion("restore", statements, coverage_of(row), model=row.model if row else None)


def _live_sources(
    connection: Connection, conversation: ConversationRecord, statements: Sequence[Statement]
) -> dict[int, HistoryMessage]:
    return history_by_seq(
        connection, conversation.id, (seq for each in statements for seq in each.sources), live=True
    )
