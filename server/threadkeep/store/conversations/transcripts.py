"""Reads messages by their place, for protocols whose ids name one."""

from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection, or_, select

from threadkeep.bodies import MAX_SEQ, TurnOptions
from threadkeep.errors import NotFoundError
from threadkeep.objects import Message
from threadkeep.store.audit.rebuilding import turn_of
from threadkeep.store.audit.receipts import Plan
from threadkeep.store.conversations.messages import find_messages, get_message, messages_that_fit
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.db.schema import conversations, messages, receipts

SAYS_SOMETHING = or_(
    messages.c.content != "",
    messages.c.images.is_not(None),
    messages.c.tool_calls.is_not(None),
    messages.c.tool_call_id.is_not(None),
)
"""Neither erased, nor a reply that has no text."""


@dataclass(frozen=True)
class StoredTurn:
    asked: Message | None
    """The user's message that the reply answers."""
    reply: Message
    options: TurnOptions
    model: str | None
    """As its receipt names it, or else the conversation's, unless that is the default."""


def message_at(connection: Connection, conversation_id: str, seq: int, owner: str) -> Message:
    get_conversation(connection, conversation_id, owner)
    return get_message(connection, conversation_id, seq)


def turn_at(connection: Connection, conversation_id: str, seq: int, owner: str) -> StoredTurn | None:
    """None unless the owner has a reply there that is not erased."""
    with suppress(NotFoundError):
        model = get_conversation(connection, conversation_id, owner).overrides.model
        reply = get_message(connection, conversation_id, seq)
        if reply.role == "assistant" and reply.status != "erased":
            asked = get_message(connection, conversation_id, reply.reply_to) if reply.reply_to else None
            options, _ = turn_of(connection, conversation_id, seq)
            planned = select(receipts.c.plan).filter_by(conversation_id=conversation_id, seq=seq)
            if plan := connection.scalar(planned):
                model = Plan.model_validate(plan).model.partition(":")[2]
            return StoredTurn(asked if asked and asked.role == "user" else None, reply, options, model)
    return None


def forks_holding(connection: Connection, conversation_id: str, owner: str, message: Message) -> list[str]:
    """The others of its family that have a copy of this message."""
    family = get_conversation(connection, conversation_id, owner).family
    others = select(conversations.c.id).filter_by(owner=owner, family=family, importing_until=None)
    copies = select(messages.c.conversation_id).where(
        messages.c.conversation_id.in_(others.where(conversations.c.id != conversation_id)),
        messages.c.seq == message.seq,
        messages.c.created_at == message.created_at,
        messages.c.role == message.role,
        messages.c.status != "erased",
    )
    return list(connection.scalars(copies))


def spoken_messages(
    connection: Connection,
    conversation_id: str,
    owner: str,
    *,
    start: int | None,
    below: int | None,
    limit: int,
    newest_first: bool,
) -> tuple[list[Message], bool]:
    """A page of the live ones that say something, from `start` on, and whether there are more."""
    get_conversation(connection, conversation_id, owner)
    first, last = (0, start or MAX_SEQ) if newest_first else (start or 0, MAX_SEQ)
    within = messages.c.seq.between(first, min(last, below - 1) if below else last)
    wanted = (within, ~messages.c.retired, SAYS_SOMETHING)
    fit = messages_that_fit(connection, conversation_id, *wanted, limit=limit, newest_first=newest_first)
    fit = max(fit, 2)  # The one at `start` may have been on the page before.
    found = find_messages(connection, conversation_id, *wanted, limit=fit + 1, newest_first=newest_first)
    return found[:fit], len(found) > fit
