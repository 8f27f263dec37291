"""A turn that brings more messages than one transaction should write.

Its admission is undone, the messages are staged in steps, and a second admission takes them in at once.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, TypeVar

from sqlalchemy import Connection

from threadkeep.bodies import NewMessage
from threadkeep.context.budget import Budget
from threadkeep.objects import Message
from threadkeep.store.conversations import appending, staging
from threadkeep.store.conversations.appending import Staged
from threadkeep.store.conversations.messages import after_append, append_messages, digest_of, plan_append
from threadkeep.store.conversations.records import ConversationRecord, create_conversation, get_conversation
from threadkeep.store.db.database import Database
from threadkeep.store.db.schema import messages
from threadkeep.store.turns.submission import ErasedMessage, images_of

T = TypeVar("T")


class TooLong(Exception):
    def __init__(self, conversation: ConversationRecord, new: Sequence[NewMessage], *, is_new: bool) -> None:
        self.conversation, self.new, self.is_new = conversation, new, is_new


class NewConversation(Staged):
    """Its holder becomes the conversation, so that no row has to be moved."""


def append_unseen(
    connection: Connection,
    conversation: ConversationRecord,
    unseen: Sequence[NewMessage],
    budget: Budget,
    staged: Staged | None,
    *,
    is_new: bool,
) -> list[Message]:
    """Raises `TooLong` if they need staging, and `Abandoned` if what was staged is no longer what is new."""
    # The first results answer a stored call, which only this transaction can check.
    results = next((n for n, each in enumerate(unseen) if each.role != "tool"), len(unseen))
    now, rest = (
        (unseen, []) if appending.fits_a_step(unseen[results:]) else (unseen[:results], unseen[results:])
    )
    added = append_messages(connection, conversation.id, None, now, [None] * len(now), budget) if now else []
    if not (rest or staged):
        return added
    conversation = get_conversation(connection, conversation.id)
    if not staged:
        raise TooLong(conversation, rest, is_new=is_new)
    if len(rest) != len(staged.new):
        raise staging.Abandoned
    if staged.holder_id == conversation.id:
        after_append(connection, conversation, stored := staged.appendix.added, budget, datetime.now(UTC))
    else:
        stored = appending.append_staged(connection, conversation, staged, budget)
    for wanted, was, message in zip(rest, staged.new, stored, strict=True):
        if wanted is not was:
            _renew_images(connection, conversation.id, wanted, was, message)
    return [*added, *stored]


def _renew_images(
    connection: Connection, conversation_id: str, wanted: NewMessage, was: NewMessage, message: Message
) -> None:
    """Those that the first admission stored were undone with it, so these have other ids."""
    if (type(wanted), wanted.role, wanted.content) != (type(was), was.role, was.content):
        raise staging.Abandoned
    if not isinstance(wanted, ErasedMessage):
        message.images = images_of(wanted)
        change = messages.update().filter_by(conversation_id=conversation_id, seq=message.seq)
        connection.execute(change.values(images=message.images or None, digest=digest_of(message)))


def in_steps(database: Database, admit: Callable[[Connection, Staged | None], T], first: TooLong) -> T:
    """Blocking. `first` is what an admission with nothing staged has raised."""
    known = [first]

    def attempt() -> T:
        try:
            if not known:
                return database.write_and_wait(admit, None)
        except TooLong as again:
            known.append(again)
        with _staged(database, known.pop()) as staged:
            return database.write_and_wait(admit, staged)

    return staging.persistently(attempt)


@contextmanager
def _staged(database: Database, batch: TooLong) -> Iterator[Staged]:
    conversation, new, now = batch.conversation, batch.new, datetime.now(UTC)
    appendix = database.read_and_wait(plan_append, conversation, new, now)
    sizes = [None] * len(new)
    if not batch.is_new:
        with appending.staged(database, conversation, new, appendix, now, sizes, "") as staged:
            yield staged
        return
    names: dict[str, Any] = {"key": conversation.key, "user": conversation.user}
    hidden, is_ours = database.write_and_wait(
        create_conversation, conversation.owner, importing_until=staging.lease(), **names
    )
    if not is_ours:
        raise staging.Abandoned  # Another request has just taken the key.
    with staging.swept_unless_revealed(database, hidden.id):
        staging.stage_messages(database, hidden.id, appendix.rows(hidden.id, sizes, ""))
        yield NewConversation(hidden.id, new, appendix, now, (0, 0))
