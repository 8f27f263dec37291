"""Going back: rewinding a conversation, and forking a copy of its past."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, case, literal, null, select

from threadkeep.errors import ConflictError, InvalidRequestError
from threadkeep.objects import Reason, Statement
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.records import (
    ConversationRecord,
    change_conversation,
    create_conversation,
    get_conversation,
    lock_conversation,
)
from threadkeep.store.db.schema import documents, messages, passages, retirements, summaries
from threadkeep.store.search import indexing
from threadkeep.store.summaries.folds import revoke_fold
from threadkeep.store.summaries.versions import (
    NewVersion,
    add_version,
    coverage_of,
    current_statements,
    statements_in,
)
from threadkeep.store.turns import marks
from threadkeep.store.turns.replies import cancel_now
from threadkeep.text.tokens import TokenCounter


@dataclass(frozen=True)
class Rewound:
    conversation: ConversationRecord
    cancelled: list[int]


def rewind(
    connection: Connection,
    conversation_id: str,
    actor: Actor,
    seq: int,
    epoch: int | None,
    count: TokenCounter,
) -> Rewound:
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    if epoch not in (None, conversation.epoch):
        raise ConflictError(
            f"The conversation has changed: its epoch is now {conversation.epoch}. Read it again first."
        )
    _check_seq(conversation, seq)

    cancelled = cancel_now(connection, conversation_id)
    indexing.forget_messages(connection, conversation, seq + 1, conversation.last_seq)
    marks.forget_marks_from(connection, conversation_id, seq + 1)
    later = (messages.c.conversation_id == conversation_id, messages.c.seq > seq, ~messages.c.retired)
    retired = connection.execute(messages.update().where(*later).values(retired=True, pinned=False)).rowcount
    change_conversation(connection, conversation, epoch=conversation.epoch + 1)
    if retired:
        span = {
            "first_seq": seq + 1,
            "last_seq": conversation.last_seq,
            "after_version": conversation.summary_version,
        }
        connection.execute(
            retirements.insert(), {"conversation_id": conversation_id, "epoch": conversation.epoch, **span}
        )
    if (conversation.title_seq or 0) > seq:
        change_conversation(connection, conversation, title=None, title_seq=None)

    revoke_fold(connection, conversation)
    if conversation.summary_version:
        built_on_retired = (summaries.c.conversation_id == conversation_id, summaries.c.read_seq > seq)
        connection.execute(summaries.update().where(*built_on_retired).values(stale=True))
        add_version(connection, conversation, _summary_at(connection, conversation, seq), count)
    record_event(connection, actor, "rewind", conversation_id, seq=seq, retired=retired)
    return Rewound(conversation, cancelled)


def fork(
    connection: Connection, conversation_id: str, actor: Actor, seq: int | None, count: TokenCounter
) -> ConversationRecord:
    parent = lock_conversation(connection, conversation_id, actor.owner)
    seq = parent.last_seq if seq is None else seq
    _check_seq(parent, seq)
    keeps_title = (parent.title_seq or 0) <= seq
    child, _ = create_conversation(
        connection,
        parent.owner,
        system=parent.system,
        settings=parent.settings,
        user=parent.user,
        title=parent.title if keeps_title else None,
        title_seq=parent.title_seq if keeps_title else None,
        metadata=parent.metadata,
        forked_from=parent.id,
        family=parent.family,
        last_seq=seq,
        epoch=parent.epoch,
        token_factors=parent.token_factors,
    )
    # A turn's extras belong to its receipt, which a fork does not have.
    live = (messages.c.seq <= seq, ~messages.c.retired)
    _copy(connection, messages, parent, child, *live, extras=null(), fence=literal(0))
    cancel_now(connection, child.id)
    # Retired messages are not copied. These rows explain the holes in `seq`, to `verify` and to receipts.
    _copy(
        connection,
        retirements,
        parent,
        child,
        retirements.c.first_seq <= seq,
        after_version=literal(0),
        last_seq=case((retirements.c.last_seq > seq, seq), else_=retirements.c.last_seq),
    )
    _copy(connection, documents, parent, child)
    _copy(connection, passages, parent, child)

    summary = _summary_at(connection, parent, seq)
    if summary.statements or summary.coverage.read_seq:
        add_version(connection, child, summary, count)
    record_event(connection, actor, "fork", conversation_id, seq=seq, fork=child.id)
    return get_conversation(connection, child.id)


def summary_from(
    connection: Connection,
    conversation: ConversationRecord,
    reason: Reason,
    is_clean: ColumnElement[bool],
    may_stay: Callable[[Statement], bool],
) -> NewVersion:
    """The newest clean version's statements, under those of people's corrections that may stay."""
    query = select(summaries).where(
        summaries.c.conversation_id == conversation.id, ~summaries.c.stale, is_clean
    )
    base = connection.execute(query.order_by(summaries.c.version.desc()).limit(1)).first()
    locked = [each for each in current_statements(connection, conversation) if each.locked and may_stay(each)]
    corrected = {old for statement in locked for old in statement.replaces}
    inherited = statements_in(connection, conversation.id, base.version) if base else []
    kept = [each for each in inherited if not each.locked and each.id not in corrected]
    return NewVersion(reason, [*kept, *locked], coverage_of(base), model=base.model if base else None)


def _summary_at(connection: Connection, conversation: ConversationRecord, seq: int) -> NewVersion:
    return summary_from(
        connection,
        conversation,
        "rewind",
        summaries.c.read_seq <= seq,
        lambda each: max(each.sources, default=0) <= seq,
    )


def _check_seq(conversation: ConversationRecord, seq: int) -> None:
    if seq > conversation.last_seq:
        raise InvalidRequestError(f"`seq` is past the last message, which is {conversation.last_seq}.")


def _copy(
    connection: Connection,
    table: Table,
    parent: ConversationRecord,
    child: ConversationRecord,
    *conditions: ColumnElement[bool],
    **changed: ColumnElement[Any],
) -> None:
    columns = {**table.c, "conversation_id": literal(child.id), **changed}
    rows = select(*columns.values()).where(table.c.conversation_id == parent.id, *conditions)
    connection.execute(table.insert().from_select(list(columns), rows))
