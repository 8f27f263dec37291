"""Appends more messages than one transaction should write: staged in steps, and moved in by the last."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection

from threadkeep.bodies import NewMessage
from threadkeep.context.budget import Budget
from threadkeep.objects import Message
from threadkeep.store.conversations import staging
from threadkeep.store.conversations.messages import (
    IS_THE_MESSAGE,
    Appendix,
    after_append,
    check_open,
    digest_of,
    plan_append,
)
from threadkeep.store.conversations.records import ConversationRecord, get_conversation, lock_conversation
from threadkeep.store.db import steps
from threadkeep.store.db.database import Database
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import messages

_MOVE_ONE = Prepared(messages.update().where(IS_THE_MESSAGE))


@dataclass(frozen=True)
class Staged:
    holder_id: str
    new: Sequence[NewMessage]
    appendix: Appendix
    now: datetime
    basis: tuple[int, int]
    """The conversation's `last_seq` and epoch, by which the batch was numbered."""


def fits_a_step(new: Sequence[NewMessage]) -> bool:
    return (
        len(new) <= steps.STEP_ROWS
        and sum(
            steps.size_of([each.content, each.metadata, [call.arguments for call in each.tool_calls]])
            for each in new
        )
        <= steps.STEP_BYTES
    )


def append_in_steps(
    database: Database,
    conversation_id: str,
    owner: str,
    new: Sequence[NewMessage],
    sizes: Sequence[int | None],
    budget: Budget,
) -> list[Message]:
    """As `append_messages`. Blocking."""

    def finish(connection: Connection, batch: Staged) -> list[Message]:
        return append_staged(connection, lock_conversation(connection, conversation_id, owner), batch, budget)

    def attempt() -> list[Message]:
        with database.transaction(write=False) as connection:
            conversation = get_conversation(connection, conversation_id, owner)
            appendix = plan_append(connection, conversation, new, now := datetime.now(UTC))
        if not appendix.added:
            return appendix.result
        with staged(database, conversation, new, appendix, now, sizes, budget.count.name) as batch:
            return database.write_and_wait(finish, batch)

    return staging.persistently(attempt)


@contextmanager
def staged(
    database: Database,
    conversation: ConversationRecord,
    new: Sequence[NewMessage],
    appendix: Appendix,
    now: datetime,
    sizes: Sequence[int | None],
    tokenizer: str,
) -> Iterator[Staged]:
    """Stores a `plan_append`, out of sight. The block calls `append_staged`, or raises. Blocking."""
    with staging.holder_for(database, conversation) as holder_id:
        staging.stage_messages(database, holder_id, appendix.rows(holder_id, sizes, tokenizer))
        yield Staged(holder_id, new, appendix, now, (conversation.last_seq, conversation.epoch))


def append_staged(
    connection: Connection, conversation: ConversationRecord, batch: Staged, budget: Budget
) -> list[Message]:
    """The last step, in a locked conversation."""
    check_open(conversation)
    appendix = batch.appendix
    if batch.basis != (conversation.last_seq, conversation.epoch):
        # To begin again instead might never end, in a conversation that is busy.
        appendix = plan_append(connection, conversation, batch.new, batch.now)
        if appendix.places != batch.appendix.places:
            raise staging.Abandoned
        moves = [
            {"conversation": batch.holder_id, "at": was.seq, "conversation_id": conversation.id}
            | {"seq": message.seq, "reply_to": message.reply_to, "digest": digest_of(message)}
            for was, message in zip(batch.appendix.added, appendix.added, strict=True)
        ]
        _MOVE_ONE.run(connection, *moves)
    staging.move_messages(connection, batch.holder_id, conversation.id)
    after_append(connection, conversation, appendix.added, budget, datetime.now(UTC))
    return appendix.result
