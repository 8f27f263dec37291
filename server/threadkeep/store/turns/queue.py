"""The work queue, which is the rows of open replies."""

import time
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, bindparam, case, func, select

from threadkeep.errors import RateLimitedError
from threadkeep.objects import Message, Turn
from threadkeep.store.conversations.messages import INSERT, new_row, title_columns
from threadkeep.store.conversations.records import ConversationRecord, change_conversation
from threadkeep.store.db.database import without_snapshot
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import IS_OPEN, messages
from threadkeep.store.turns.replies import Claim
from threadkeep.store.turns.submission import Placement, Submission

MAX_QUEUED_TURNS = 32

_OPEN_COUNT = Prepared(
    select(func.count()).where(messages.c.conversation_id == bindparam("conversation"), IS_OPEN)
)
_SURVEY = Prepared(
    select(
        messages.c.conversation_id,
        func.max(messages.c.lease_until).label("lease_until"),
        func.sum(case((messages.c.status == "queued", 1), else_=0)).label("queued"),
    )
    .where(IS_OPEN)
    .group_by(messages.c.conversation_id)
)


def queue_turn(
    connection: Connection,
    conversation: ConversationRecord,
    submission: Submission,
    place: Placement,
    size: tuple[int, str],
    lease_seconds: float,
) -> tuple[Turn, Claim | None]:
    """Stores the user's message, whose `size` is by a named tokenizer, and a queued reply.

    A reply that has none ahead of it is claimed at once.
    """
    ahead = 0
    if conversation.has_open_replies:
        [[ahead]] = _OPEN_COUNT.rows(connection, conversation=conversation.id)
    # The oldest open reply is running, or is about to, so it does not count as waiting.
    if ahead > MAX_QUEUED_TURNS:
        raise RateLimitedError(
            f"This conversation has {MAX_QUEUED_TURNS} turns waiting. Send again once one has finished."
        )

    now = datetime.now(UTC)
    labels: dict[str, Any] = {"key": submission.key, "metadata": submission.metadata, "created_at": now}
    seq = conversation.last_seq + 1
    if place.content is None:
        message = None
        reply = Message(
            seq=seq, role="assistant", content="", status="queued", reply_to=place.answers, **labels
        )
    else:
        message = Message(
            seq=seq,
            role="user",
            name=place.name,
            content=place.content,
            images=list(place.images),
            pinned=place.pinned,
            status="complete",
            **labels,
        )
        reply = Message(
            seq=seq + 1, role="assistant", content="", status="queued", reply_to=seq, created_at=now
        )

    extras = submission.options.model_dump(exclude_defaults=True)
    unheld = {"extras": None, "fence": 0, "lease_until": None}
    rows = [new_row(conversation.id, message, *size) | unheld] if message else []
    rows.append(new_row(conversation.id, reply) | unheld | {"extras": extras or None})
    claim = None if ahead else Claim.of(conversation, reply, 1, submission.options)
    if claim:
        rows[-1] |= claim.lease.taken_for(lease_seconds)
    INSERT.run(connection, *rows)
    title = title_columns(conversation, [message] if message else [])
    change_conversation(connection, conversation, last_seq=reply.seq, updated_at=now, **title)
    conversation.has_open_replies = True
    return Turn(message=message, reply=reply), claim


@without_snapshot
def survey_queue(connection: Connection) -> tuple[list[str], int]:
    """The conversations with open replies but no lease, and how many replies are queued in all."""
    rows, now = _SURVEY.rows(connection), time.time()
    unattended = [row.conversation_id for row in rows if (row.lease_until or 0) < now]
    return unattended, sum(row.queued for row in rows)
