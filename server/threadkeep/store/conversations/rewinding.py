"""Rewinding a conversation, and undoing that."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, exists, select

from threadkeep.context.budget import Budget
from threadkeep.errors import ConflictError, InvalidRequestError
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.messages import find_messages, title_from
from threadkeep.store.conversations.records import (
    ConversationRecord,
    change_conversation,
    get_conversation,
    lock_conversation,
)
from threadkeep.store.db.schema import IS_IN_FORCE, messages, retirements, summaries
from threadkeep.store.profiles.withdrawing import offer_again, withdraw
from threadkeep.store.search import indexing
from threadkeep.store.summaries.earlier import summary_at, summary_from
from threadkeep.store.summaries.folds import revoke_fold
from threadkeep.store.summaries.versions import add_version
from threadkeep.store.turns.groups import before_its_group
from threadkeep.store.turns.history import pinned_messages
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
    *,
    is_edit: bool = False,
) -> Rewound:
    """A plain rewind stops every open reply, and takes a call with its results.

    An edit stops only those that it retires, and may give a call other results.
    """
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    check_epoch(conversation, epoch)
    check_seq(conversation, seq)
    seq = seq if is_edit else before_its_group(connection, conversation_id, seq)
    cancelled = cancel_now(connection, conversation_id, messages.c.seq > (seq if is_edit else 0))
    retired = _retire_after(connection, conversation, seq, by_undo=False)
    if conversation.summary_version:
        _mark_stale(connection, conversation_id, seq + 1)
        add_version(connection, conversation, summary_at(connection, conversation, seq), count)
    record_event(connection, actor, "rewind", conversation_id, seq=seq, retired=retired)
    return Rewound(conversation, cancelled)


def unrewind(
    connection: Connection, conversation_id: str, actor: Actor, epoch: int | None, budget: Budget
) -> Rewound:
    """Undoes the latest rewind that still stands, so a second call undoes the one before."""
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    check_epoch(conversation, epoch)
    undone = _latest_rewind(connection, conversation_id)
    cancelled = cancel_now(connection, conversation_id, messages.c.seq > undone.last_seq)
    retired = _retire_after(connection, conversation, undone.last_seq, by_undo=True)
    restored = _bring_back(connection, conversation, undone)
    if undone.pins:
        budget.check_standing(conversation.system, pinned_messages(connection, conversation_id))
    if conversation.summary_version:
        _mark_stale(connection, conversation_id, undone.first_seq)
        summary = summary_from(
            connection, conversation, "rewind", summaries.c.version <= undone.after_version
        )
        add_version(connection, conversation, summary, budget.count)
    counts = {"restored": restored, "retired": retired}
    record_event(connection, actor, "unrewind", conversation_id, seq=undone.first_seq - 1, **counts)
    return Rewound(get_conversation(connection, conversation_id), cancelled)


def check_epoch(conversation: ConversationRecord, epoch: int | None) -> None:
    if epoch not in (None, conversation.epoch):
        raise ConflictError(
            f"The conversation has changed: its epoch is now {conversation.epoch}. Read it again first."
        )


def check_seq(conversation: ConversationRecord, seq: int, field: str = "seq") -> None:
    if seq > conversation.last_seq:
        raise InvalidRequestError(f"`{field}` is past the last message, which is {conversation.last_seq}.")


def _retire_after(
    connection: Connection, conversation: ConversationRecord, seq: int, *, by_undo: bool
) -> int:
    indexing.forget_messages(connection, conversation, [(seq + 1, conversation.last_seq)])
    withdraw(connection, conversation, seq + 1, conversation.last_seq, "rewind")
    offer_again(connection, conversation, seq)
    pins = [message.seq for message in pinned_messages(connection, conversation.id) if message.seq > seq]
    later = (messages.c.conversation_id == conversation.id, messages.c.seq > seq, ~messages.c.retired)
    retired = connection.execute(messages.update().where(*later).values(retired=True, pinned=False)).rowcount
    change_conversation(connection, conversation, epoch=conversation.epoch + 1)
    if retired:
        connection.execute(
            retirements.insert().values(
                conversation_id=conversation.id,
                epoch=conversation.epoch,
                first_seq=seq + 1,
                last_seq=conversation.last_seq,
                after_version=conversation.summary_version,
                pins=pins or None,
                by_undo=by_undo,
            )
        )
    if (conversation.title_seq or 0) > seq:
        change_conversation(connection, conversation, title=None, title_seq=None)
    revoke_fold(connection, conversation)
    return retired


def _latest_rewind(connection: Connection, conversation_id: str) -> Row[Any]:
    # A fork inherits its parent's rewinds but not the messages that they retired, so cannot undo them.
    has_messages = exists().where(
        messages.c.conversation_id == conversation_id,
        messages.c.seq.between(retirements.c.first_seq, retirements.c.last_seq),
        messages.c.retired,
    )
    query = select(retirements).where(
        retirements.c.conversation_id == conversation_id, IS_IN_FORCE, ~retirements.c.by_undo, has_messages
    )
    latest = connection.execute(query.order_by(retirements.c.epoch.desc()).limit(1)).first()
    if latest is None:
        raise ConflictError("This conversation has no rewind or edit to undo.")
    return latest


def _bring_back(connection: Connection, conversation: ConversationRecord, undone: Row[Any]) -> int:
    """Makes live what a rewind retired, except what an earlier one had retired already."""
    own = retirements.c.conversation_id == conversation.id
    connection.execute(
        retirements.update()
        .where(own, retirements.c.epoch == undone.epoch)
        .values(undone_after=conversation.summary_version)
    )
    stays_retired = exists().where(
        own, IS_IN_FORCE, messages.c.seq.between(retirements.c.first_seq, retirements.c.last_seq)
    )
    in_range = messages.c.seq.between(undone.first_seq, undone.last_seq)
    has_text = messages.c.status != "erased"
    restored = connection.execute(
        messages.update()
        .where(messages.c.conversation_id == conversation.id, in_range, ~stays_retired)
        .values(retired=False, pinned=messages.c.seq.in_(undone.pins or ()) & has_text)
    ).rowcount
    indexing.reopen_from(connection, conversation, undone.first_seq)
    offer_again(connection, conversation, undone.first_seq - 1)
    if conversation.title is None:
        said = (in_range, has_text, ~messages.c.retired, messages.c.role == "user")
        if title := title_from(find_messages(connection, conversation.id, *said, limit=1)):
            change_conversation(connection, conversation, **title)
    return restored


def _mark_stale(connection: Connection, conversation_id: str, changed_from: int) -> None:
    """A version is stale if it read messages that are retired now, or passed over ones that are back.

    Only those that read as far as the message `changed_from` can have changed.
    """
    was_made_before = summaries.c.version <= retirements.c.after_version
    is_stale = exists().where(
        retirements.c.conversation_id == conversation_id,
        summaries.c.read_seq >= retirements.c.first_seq,
        (IS_IN_FORCE & was_made_before)
        | (~was_made_before & (summaries.c.version <= retirements.c.undone_after)),
    )
    reached = (summaries.c.conversation_id == conversation_id, summaries.c.read_seq >= changed_from)
    connection.execute(summaries.update().where(*reached).values(stale=is_stale))
