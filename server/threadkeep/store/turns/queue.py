"""Accepting turns. The open reply rows are the work queue."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, bindparam, case, func, select

from threadkeep.bodies import TurnRequest
from threadkeep.context.budget import Budget
from threadkeep.context.history import HistoryMessage
from threadkeep.errors import RateLimitedError
from threadkeep.objects import Message, Turn
from threadkeep.store.conversations.messages import (
    INSERT,
    check_open,
    find_messages,
    get_message,
    key_conflict,
    new_row,
    title_columns,
)
from threadkeep.store.conversations.records import ConversationRecord, change_conversation, lock_conversation
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import IS_OPEN, messages
from threadkeep.store.turns.history import pinned_in, recollect_for_turn
from threadkeep.store.turns.replies import Claim

MAX_QUEUED_TURNS = 32
_MAX_TOKENS_READ_HERE = 32_000

_IN_CONVERSATION = messages.c.conversation_id == bindparam("conversation")
_SEQ_OF_KEY = Prepared(select(messages.c.seq).where(_IN_CONVERSATION, messages.c.key == bindparam("key")))
_OPEN_COUNT = Prepared(select(func.count()).where(_IN_CONVERSATION, IS_OPEN))
_SURVEY = Prepared(
    select(
        messages.c.conversation_id,
        func.max(messages.c.lease_until).label("lease_until"),
        func.sum(case((messages.c.status == "queued", 1), else_=0)).label("queued"),
    )
    .where(IS_OPEN)
    .group_by(messages.c.conversation_id)
)


@dataclass(frozen=True)
class Accepted:
    turn: Turn
    is_new: bool
    claim: Claim | None = None


Admit = Callable[[ConversationRecord, Sequence[HistoryMessage]], Budget]
"""Given a conversation and its pinned messages: the budget of the turn, or the error that refuses it."""


def accept_turn(
    connection: Connection,
    conversation_id: str,
    owner: str,
    request: TurnRequest,
    tokens: int,
    admit: Admit,
    lease_seconds: float,
) -> Accepted:
    """All that comes before the model is called takes this one transaction, if no reply is ahead."""
    conversation = lock_conversation(connection, conversation_id, owner)
    if earlier := _find_turn(connection, conversation_id, request):
        return Accepted(earlier, is_new=False)
    pinned = pinned_in(connection, conversation)
    budget = admit(conversation, pinned)
    accepted = queue_turn(
        connection, conversation, request, tokens, budget.count.name, lease_seconds=lease_seconds
    )
    # A larger history would hold up other writers, so the reply reads that for itself.
    if not (claim := accepted.claim) or budget.tokens > _MAX_TOKENS_READ_HERE:
        return accepted
    past = recollect_for_turn(connection, conversation, pinned, claim.reply.seq, budget.count, budget.tokens)
    return replace(accepted, claim=replace(claim, past=past))


def queue_turn(
    connection: Connection,
    conversation: ConversationRecord,
    request: TurnRequest,
    tokens: int,
    tokenizer: str,
    settings: dict[str, Any] | None = None,
    name: str | None = None,
    lease_seconds: float | None = None,
) -> Accepted:
    """Stores the user's message, of `tokens` tokens, and a queued reply, in a locked conversation.

    `settings` are the reply's. With `lease_seconds`, a reply that has none ahead of it is claimed at once.
    """
    check_open(conversation)
    # One of the open replies is running, or is about to.
    [[ahead]] = _OPEN_COUNT.rows(connection, conversation=conversation.id)
    if ahead > MAX_QUEUED_TURNS:
        raise RateLimitedError(
            f"This conversation has {MAX_QUEUED_TURNS} turns waiting. Send again once one has finished."
        )

    now = datetime.now(UTC)
    labels: dict[str, Any] = {"key": request.key, "metadata": request.metadata, "created_at": now}
    seq = conversation.last_seq + 1
    if request.content is None:
        message = None
        reply = Message(seq=seq, role="assistant", content="", status="queued", **labels)
    else:
        message = Message(
            seq=seq, role="user", name=name, content=request.content, status="complete", **labels
        )
        reply = Message(
            seq=seq + 1, role="assistant", content="", status="queued", reply_to=seq, created_at=now
        )

    given = {"instructions": request.instructions, "passages": request.passages, "settings": settings}
    extras = {field: value for field, value in given.items() if value}
    unheld = {"extras": None, "fence": 0, "lease_until": None}
    rows = [new_row(conversation.id, message, tokens, tokenizer) | unheld] if message else []
    rows.append(new_row(conversation.id, reply) | unheld | {"extras": extras or None})
    claim = None
    if lease_seconds and not ahead:
        claim = Claim.of(conversation, reply, 1, extras)
        rows[-1] |= claim.lease.taken_for(lease_seconds)
    INSERT.run(connection, *rows)
    title = title_columns(conversation, [message] if message else [])
    change_conversation(connection, conversation, last_seq=reply.seq, updated_at=now, **title)
    return Accepted(Turn(message=message, reply=reply), is_new=True, claim=claim)


def _find_turn(connection: Connection, conversation_id: str, request: TurnRequest) -> Turn | None:
    """The turn that this request's key already made. The same key with other content is a conflict."""
    found = request.key and _SEQ_OF_KEY.first(connection, conversation=conversation_id, key=request.key)
    if not found:
        return None
    bearer = get_message(connection, conversation_id, found.seq)
    if request.content is None:
        if bearer.role == "assistant":
            return Turn(message=None, reply=bearer)
    elif bearer.content == request.content or bearer.status == "erased":
        for reply in find_messages(
            connection, conversation_id, messages.c.seq == bearer.seq + 1, messages.c.reply_to == bearer.seq
        ):
            return Turn(message=bearer, reply=reply)
    raise key_conflict()


def survey_queue(connection: Connection) -> tuple[list[str], int]:
    """The conversations with open replies but no lease, and how many replies are queued in all."""
    rows, now = _SURVEY.rows(connection), time.time()
    unattended = [row.conversation_id for row in rows if (row.lease_until or 0) < now]
    return unattended, sum(row.queued for row in rows)
