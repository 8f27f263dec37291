"""The life of a reply: claimed under a lease, saved as it streams, and finished.

Each claim raises the row's fence, and every later write names the fence and the status `streaming`. So a
worker that stalled, or whose reply was ended by an erasure or a rewind, can write nothing more.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import ColumnElement, Connection, Row, and_, bindparam, func, select

from threadkeep.bodies import TurnOptions
from threadkeep.context.layout import prompt_sha256
from threadkeep.objects import Error, Message, Status, Usage
from threadkeep.store.audit.rebuilding import rebuild_prompt
from threadkeep.store.audit.receipts import (
    NewReceipt,
    Plan,
    outside_sources_stand,
    own_sources_stand,
    save_receipt,
)
from threadkeep.store.audit.usage import ProviderCall, record_calls
from threadkeep.store.conversations.messages import (
    IS_THE_MESSAGE,
    calls_column,
    digest_of,
    get_message,
    to_message,
)
from threadkeep.store.conversations.records import (
    ConversationRecord,
    get_conversation,
    lock_conversation,
    remember_factors,
)
from threadkeep.store.db.database import without_snapshot
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import IS_OPEN, conversations, messages, receipts
from threadkeep.store.summaries.folds import FoldLease, take_fold_lease
from threadkeep.store.turns.vendor_states import State, drop_states, keep_state

MAX_RUNS = 3

STOPPED = Error(
    code="unavailable", message="The server stopped before this reply was finished. Ask for it again."
)
_OPEN = (
    select(messages)
    .where(messages.c.conversation_id == bindparam("conversation"), IS_OPEN)
    .order_by(messages.c.seq)
)
_OLDEST_OPEN = _OPEN.limit(1).with_for_update()
_WANTED = select(messages.c.conversation_id, messages.c.seq, messages.c.fence).where(
    messages.c.conversation_id.in_(bindparam("ids", expanding=True)), IS_OPEN, ~messages.c.cancel_requested
)
# As `lock_row`, with all that most endings need to know.
_STANDING = Prepared(
    select(conversations.c.last_seq, conversations.c.token_factors)
    .where(conversations.c.id == bindparam("conversation"))
    .with_for_update(key_share=True)
)
_CHANGE = messages.update().where(IS_THE_MESSAGE)
_IS_HELD = and_(messages.c.fence == bindparam("held"), messages.c.status == "streaming")
_HELD = Prepared(select(messages.c.seq).where(IS_THE_MESSAGE, _IS_HELD))
_IF_HELD = _CHANGE.where(_IS_HELD)
_CHANGE_IF_HELD = Prepared(_IF_HELD)
_SAVE_PROGRESS = Prepared(_IF_HELD.values(content=func.coalesce(bindparam("text"), messages.c.content)))


class ReplyEnded(Exception):
    """An erasure, a rewind or another process has taken the lease."""


class SourceErased(Exception):
    """The prompt holds something that is gone, and may be built again without it."""


@dataclass(frozen=True)
class Lease:
    conversation_id: str
    seq: int
    fence: int

    def parameters(self, **values: Any) -> dict[str, Any]:
        return {"conversation": self.conversation_id, "at": self.seq, "held": self.fence, **values}

    def taken_for(self, seconds: float) -> dict[str, Any]:
        return {"status": "streaming", "fence": self.fence, "lease_until": time.time() + seconds}


@dataclass(frozen=True)
class Lapsed:
    seq: int
    lease_until: float


@dataclass(frozen=True)
class Claim:
    lease: Lease
    conversation: ConversationRecord
    reply: Message
    options: TurnOptions

    @classmethod
    def of(cls, conversation: ConversationRecord, reply: Message, fence: int, options: TurnOptions) -> Self:
        streaming = reply.model_copy(update={"status": "streaming"})
        return cls(Lease(conversation.id, reply.seq, fence), conversation, streaming, options)


@dataclass(frozen=True)
class Ending:
    """All that is stored when a reply ends."""

    reply: Message
    tokens: int | None
    tokenizer: str | None
    receipt: NewReceipt | None
    """If a request was sent and its receipt is not stored yet."""
    calls: Sequence[ProviderCall]
    token_factors: dict[str, float]
    fold_lease_seconds: float | None
    """Set if a fold is due."""
    vendor_state: State | None = None
    is_in_a_loop: bool = False
    """Whether it went on from earlier calls."""
    due_through_seq: int | None = None
    """Where the prompt's summary ended. If a fold has gone further since, another is not due after all."""


@dataclass(frozen=True)
class Finish:
    fold: FoldLease | None
    has_more: bool
    """Whether another reply may be waiting."""


def claim_reply(
    connection: Connection, conversation_id: str, lease_seconds: float, lapsed: Lapsed | None
) -> tuple[Claim | Lapsed | None, list[Message]]:
    """Takes the oldest open reply unless it is held. Also returns those that it ended for a dead worker.

    A lease also runs out while the database is locked against its holder. So one that has run out is at first
    only returned, and is taken by a later call that brings it back and finds it still not renewed.
    """
    conversation = lock_conversation(connection, conversation_id)
    ended: list[Message] = []
    while row := connection.execute(_OLDEST_OPEN, {"conversation": conversation_id}).first():
        if (row.lease_until or 0) > time.time():
            break
        if row.lease_until and (found := Lapsed(row.seq, row.lease_until)) != lapsed:
            return found, ended
        if row.cancel_requested:
            ended.append(_end(connection, row, "cancelled", fence=row.fence + 1))
        elif row.content or row.fence >= MAX_RUNS:
            ended.append(
                _end(
                    connection, row, "interrupted" if row.content else "failed", STOPPED, fence=row.fence + 1
                )
            )
        else:
            claim = Claim.of(conversation, to_message(row), row.fence + 1, TurnOptions(**row.extras or {}))
            taken = claim.lease.taken_for(lease_seconds)
            connection.execute(_CHANGE, {"conversation": conversation_id, "at": row.seq, **taken})
            return claim, ended
    return None, ended


@without_snapshot
def check_may_send(connection: Connection, lease: Lease, plan: Plan) -> None:
    """Erasing a part of the conversation itself ends the reply, so its lease vouches for those."""
    if not _HELD.first(connection, **lease.parameters()):
        raise ReplyEnded
    if not outside_sources_stand(connection, lease.conversation_id, plan):
        raise SourceErased


def begin_reply(connection: Connection, lease: Lease, text: str, receipt: NewReceipt) -> bool:
    """Stores the first delta with its receipt. False if the reply must stop instead."""
    if not outside_sources_stand(connection, lease.conversation_id, receipt.plan):
        return False
    if not _CHANGE_IF_HELD.run(connection, lease.parameters(content=text)):
        return False
    save_receipt(connection, lease.conversation_id, lease.seq, receipt, erased=False)
    return True


def begin_step(connection: Connection, lease: Lease, receipt: NewReceipt, *, has_text: bool) -> bool:
    """Before a request that adds a step to the last one. False if the reply must stop instead.

    A reply with text has a stored receipt, which must name all that the model has read.
    """
    if not outside_sources_stand(connection, lease.conversation_id, receipt.plan):
        return False
    if not _CHANGE_IF_HELD.run(connection, lease.parameters(status="streaming")):
        return False
    if has_text:
        connection.execute(receipts.delete().filter_by(conversation_id=lease.conversation_id, seq=lease.seq))
        save_receipt(connection, lease.conversation_id, lease.seq, receipt, erased=False)
    return True


def save_progress(
    connection: Connection, progress: Sequence[tuple[Lease, str | None]], lease_seconds: float
) -> None:
    """Renews the leases, and saves the text of those that have more."""
    until = time.time() + lease_seconds
    _SAVE_PROGRESS.run(
        connection, *(lease.parameters(text=text, lease_until=until) for lease, text in progress)
    )


@without_snapshot
def still_wanted(connection: Connection, conversation_ids: Sequence[str]) -> set[Lease]:
    """The leases in these conversations that still hold, and whose reply nobody has asked to cancel."""
    return {Lease(*row) for row in connection.execute(_WANTED, {"ids": conversation_ids})}


def finish_turn(connection: Connection, lease: Lease, owner: str, ending: Ending) -> Finish | None:
    """Stores a reply's end, and claims a fold. None if the reply was no longer this worker's to finish."""
    conversation_id, reply = lease.conversation_id, ending.reply
    last_seq, known_factors = _STANDING.first(connection, conversation=conversation_id) or (0, None)
    final = _final_columns(reply) | {
        "content": reply.content,
        "tokens": ending.tokens,
        "tokenizer": ending.tokenizer,
    }
    if reply.tool_calls:
        # Calls are stored only here, with the reply's end, so that nothing leaves a part of them behind.
        final["tool_calls"] = calls_column(reply)
        if ending.receipt and not outside_sources_stand(connection, conversation_id, ending.receipt.plan):
            cancel_now(
                connection, conversation_id, messages.c.seq == lease.seq, messages.c.fence == lease.fence
            )
    is_held = _CHANGE_IF_HELD.run(connection, lease.parameters(**final)) > 0
    fence = (
        lease.fence
        if is_held
        else connection.scalar(select(messages.c.fence).where(IS_THE_MESSAGE), lease.parameters())
    )
    if fence not in (None, lease.fence):
        return None

    # An erasure, a rewind or a deletion may have ended the reply, but the calls were still made.
    record_calls(connection, owner, conversation_id, ending.calls)
    if ending.receipt and fence is not None:
        plan = ending.receipt.plan
        stands = outside_sources_stand(connection, conversation_id, plan) and (
            is_held or _is_still_rebuilt(connection, lease, ending.receipt)
        )
        save_receipt(connection, conversation_id, lease.seq, ending.receipt, erased=not stands)
    if not is_held:
        return None
    begins_a_loop = reply.tool_calls and not ending.is_in_a_loop
    if begins_a_loop or (ending.is_in_a_loop and reply.content and not reply.tool_calls):
        drop_states(connection, [conversation_id])
    if reply.tool_calls and ending.vendor_state:
        keep_state(connection, conversation_id, lease.seq, ending.vendor_state)
    fold, seconds = None, ending.fold_lease_seconds
    if seconds or not ending.token_factors.items() <= (known_factors or {}).items():
        conversation = get_conversation(connection, conversation_id)
        remember_factors(connection, conversation, ending.token_factors)
        if seconds and ending.due_through_seq in (None, conversation.summary_through_seq):
            fold = take_fold_lease(connection, conversation, seconds)
    return Finish(fold, has_more=last_seq > lease.seq)


def _is_still_rebuilt(connection: Connection, lease: Lease, receipt: NewReceipt) -> bool:
    """Whatever ended the reply may also have erased a part of its prompt, such as of the system prompt."""
    # Nothing would show that it was the reply itself, whose words its steps are.
    if receipt.plan.steps or not own_sources_stand(connection, lease.conversation_id, receipt.plan):
        return False
    prompt = rebuild_prompt(connection, lease.conversation_id, lease.seq, receipt.plan)
    return prompt is not None and prompt_sha256(prompt) == receipt.sha256


def release_reply(connection: Connection, lease: Lease) -> None:
    """Puts a reply that has no text back in the queue, for the next process to run."""
    _CHANGE_IF_HELD.run(connection, lease.parameters(status="queued", lease_until=None))


def request_cancel(
    connection: Connection, conversation_id: str, owner: str, seq: int | None
) -> Message | None:
    """Ends a reply that nobody is running, or asks its worker to. Returns the reply, if one was open.

    `seq` may name the reply or the message that it answers. With none, the oldest open reply is meant.
    """
    lock_conversation(connection, conversation_id, owner)
    if seq is not None:
        get_message(connection, conversation_id, seq)
    rows = connection.execute(_OPEN.with_for_update(), {"conversation": conversation_id}).all()
    row = next((row for row in rows if seq is None or seq in (row.seq, row.reply_to)), None)
    if row is None:
        return None
    if (row.lease_until or 0) < time.time():
        return _end(connection, row, "cancelled", fence=row.fence + 1)
    # The worker has text that is not saved yet, and that clients have already seen.
    connection.execute(_CHANGE, {"conversation": conversation_id, "at": row.seq, "cancel_requested": True})
    return to_message(row)


def cancel_now(connection: Connection, conversation_id: str, *conditions: ColumnElement[bool]) -> list[int]:
    """Ends the matching open replies with the text saved so far, whoever is running them."""
    rows = connection.execute(
        _OPEN.where(and_(True, *conditions)).with_for_update(), {"conversation": conversation_id}
    ).all()
    return [_end(connection, row, "cancelled").seq for row in rows]


def _end(
    connection: Connection, row: Row[Any], status: Status, error: Error | None = None, **columns: Any
) -> Message:
    reply = to_message(row).model_copy(update={"status": status, "error": error})
    connection.execute(
        _CHANGE, {"conversation": row.conversation_id, "at": row.seq} | _final_columns(reply) | columns
    )
    return reply


def _final_columns(reply: Message) -> dict[str, Any]:
    columns = {
        "status": reply.status,
        "error": reply.error and reply.error.model_dump(),
        "digest": digest_of(reply),
        "lease_until": None,
    }
    return columns | _usage_columns(reply.usage) if reply.usage else columns


def _usage_columns(usage: Usage) -> dict[str, Any]:
    return usage.model_dump(exclude={"estimated"}) | {"usage_estimated": usage.estimated}
