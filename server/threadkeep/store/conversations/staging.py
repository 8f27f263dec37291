"""Hidden conversations: how a large write becomes visible at once, and how a large one is deleted.

A job fills a hidden conversation in steps, under a lease. Its last step reveals it, or moves its messages
into another. One that is abandoned, by its job, by an erasure or by a dead process, is swept away in steps.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Table, bindparam, select, tuple_

from threadkeep.errors import ConflictError, ThreadkeepError
from threadkeep.store.conversations.images import remove_images
from threadkeep.store.conversations.messages import INSERT, bytes_of_message
from threadkeep.store.conversations.records import ConversationRecord, create_conversation, lock_row
from threadkeep.store.conversations.taints import settle_taints
from threadkeep.store.db import schema, steps
from threadkeep.store.db.database import Database
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import IS_HIDDEN, conversations, images, messages
from threadkeep.store.search.backlog import sweep_terms
from threadkeep.store.search.blocks import scrap, sweep_some
from threadkeep.store.search.tables import search_blocks, vectors

T = TypeVar("T")
LEASE_SECONDS = 120
_TRIES = 3
_ABANDONED = 0
_IMAGES_A_STEP = 2


class Abandoned(ConflictError):
    def __init__(self) -> None:
        super().__init__(
            "This was overtaken by an erasure, or stalled for too long, and is undone. Try again."
        )


def lease() -> float:
    """The `importing_until` of a new hidden conversation."""
    return time.time() + LEASE_SECONDS


def begin_hidden(connection: Connection, /, owner: str, **columns: Any) -> ConversationRecord:
    """Give it the `user`, and as `forked_from` the conversation that it is for, so that erasures find it."""
    return create_conversation(connection, owner, importing_until=lease(), **columns)[0]


def keep_hidden(connection: Connection, conversation_id: str) -> None:
    """Each step begins with this."""
    _set_lease(connection, conversation_id, lease())


def reveal(connection: Connection, conversation_id: str) -> None:
    _set_lease(connection, conversation_id, None)


def stage_messages(database: Database, conversation_id: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """Stores `new_row`s in a hidden conversation. Those of a generator are made between steps. Blocking."""
    for step in steps.in_steps(rows, steps.size_of):
        database.write_and_wait(_insert, conversation_id, step)


@contextmanager
def swept_unless_revealed(database: Database, conversation_id: str) -> Iterator[None]:
    try:
        yield
    except BaseException:
        # If the database is what failed, the lease runs out instead.
        with suppress(ThreadkeepError):
            if database.write_and_wait(abandon, conversations.c.id == conversation_id):
                sweep_away(database, conversation_id)
        raise


@contextmanager
def holder_for(database: Database, conversation: ConversationRecord) -> Iterator[str]:
    """The id of a hidden conversation, for messages that are to join this one. The block empties it."""
    links = {"user": conversation.user, "family": conversation.family, "forked_from": conversation.id}
    holder = database.write_and_wait(begin_hidden, conversation.owner, **links)
    with swept_unless_revealed(database, holder.id):
        yield holder.id


def move_messages(connection: Connection, holder_id: str, conversation_id: str) -> None:
    """Neither database writes a long text again to move its row."""
    keep_hidden(connection, holder_id)
    _MOVE.run(connection, {"holder": holder_id, "conversation_id": conversation_id})
    discard(connection, holder_id)


def persistently(attempt: Callable[[], T]) -> T:
    """Begins a job again if an erasure has overtaken it."""
    for _ in range(_TRIES - 1):
        with suppress(Abandoned):
            return attempt()
    return attempt()


def abandon(connection: Connection, *conditions: ColumnElement[bool]) -> int:
    """Those hidden conversations that match. Their jobs' next steps fail."""
    return _hide(connection, IS_HIDDEN, *conditions)


def abandon_copies(connection: Connection, conversation: ConversationRecord) -> None:
    """For an erasure: whatever is being staged from or for this conversation, or was until a kill."""
    is_for_a_new_one = conversations.c.forked_from.is_(None) & (conversations.c.user == conversation.user)
    abandon(
        connection,
        conversations.c.owner + "" == conversation.owner,  # Not by the index of owners, which is far larger.
        conversations.c.source.is_(None),
        (conversations.c.forked_from == conversation.id) | is_for_a_new_one,
    )


def abandon_staged(connection: Connection, ids: Sequence[str]) -> None:
    """Not imports, which cannot begin again by themselves."""
    abandon(connection, conversations.c.id.in_(ids), conversations.c.source.is_(None))


def abandon_for_user(connection: Connection, owner: str | None, user: str) -> None:
    """Imports too. A profile that is being imported has its user only in its source."""
    is_theirs = (conversations.c.user == user) | conversations.c.source.endswith(f":{user}", autoescape=True)
    abandon(connection, is_theirs, *[conversations.c.owner == owner] if owner else [])


def discard(connection: Connection, conversation_id: str) -> None:
    """Hides any conversation for good. If it is small, it is gone with that."""
    # The lock that a deletion takes, so that a receipt which quotes it is either seen or refused.
    connection.execute(select(conversations.c.id).filter_by(id=conversation_id).with_for_update())
    _hide(connection, conversations.c.id == conversation_id)
    _delete_some(connection, conversation_id)


def sweep(database: Database) -> None:
    """Removes all that erasures, rewinds and dead processes have left to remove. Blocking."""
    settle_taints(database)
    for conversation_id in database.read_and_wait(_expired):
        if database.write_and_wait(abandon, conversations.c.id == conversation_id, _is_expired()):
            sweep_away(database, conversation_id)
    sweep_terms(database)


def sweep_away(database: Database, conversation_id: str) -> None:
    """What is left of one that has been abandoned or discarded. Blocking."""
    while database.write_and_wait(_delete_some, conversation_id):
        pass


def _insert(connection: Connection, conversation_id: str, rows: list[Mapping[str, Any]]) -> None:
    keep_hidden(connection, conversation_id)
    INSERT.run(connection, *rows)


def _set_lease(connection: Connection, conversation_id: str, until: float | None) -> None:
    if not _SET_LEASE.run(connection, {"conversation": conversation_id, "importing_until": until}):
        raise Abandoned


def _hide(connection: Connection, *conditions: Any) -> int:
    """Its key, its source and its place as a profile are free for another at once."""
    freed = {"key": None, "source": None, "is_profile": False}
    change = conversations.update().where(*conditions).values(importing_until=_ABANDONED, **freed)
    return connection.execute(change).rowcount


def _is_expired() -> ColumnElement[bool]:
    return conversations.c.importing_until < time.time()


def _expired(connection: Connection) -> list[str]:
    return list(connection.scalars(select(conversations.c.id).where(IS_HIDDEN, _is_expired())))


def _delete_some(connection: Connection, id: str) -> bool:
    """True if more is left."""
    lock_row(connection, id)
    if not _IS_ABANDONED.first(connection, id=id):
        return False
    if _HAS_BLOCKS.first(connection, id=id):
        scrap(connection, id, search_blocks.c.sweep_from.is_(None) | ~search_blocks.c.draft)
        if sweep_some(connection, id):
            return True
    if held := _SOME_IMAGES.rows(connection, id=id):
        remove_images(connection, id, images.c.id.in_([each.id for each in held]))
        if len(held) == _IMAGES_A_STEP:
            return True
    sized = select(messages.c.seq, bytes_of_message(connection.dialect.name))
    sized = sized.filter_by(conversation_id=id).order_by(messages.c.seq).limit(steps.STEP_ROWS + 1)
    with connection.execute(sized) as rows:
        first_two = steps.in_steps(rows, lambda row: row[1])
        step, following = next(first_two, None), next(first_two, None)
    if step:
        connection.execute(
            messages.delete().filter_by(conversation_id=id).where(messages.c.seq <= step[-1].seq)
        )
    if following:
        return True
    for some_rows in _SOME_ROWS:
        if some_rows.run(connection, {"id": id, "most": steps.STEP_ROWS}) == steps.STEP_ROWS:
            return True
    connection.execute(conversations.delete().filter_by(id=id))
    return False


def _some_rows(table: Table) -> Prepared:
    key = list(table.primary_key)
    some = select(*key).where(table.c.conversation_id == bindparam("id")).limit(bindparam("most"))
    return Prepared(table.delete().where(tuple_(*key).in_(some.correlate(None))))


_SET_LEASE = Prepared(
    conversations.update().where(
        conversations.c.id == bindparam("conversation"), conversations.c.importing_until > _ABANDONED
    )
)
_MOVE = Prepared(messages.update().where(messages.c.conversation_id == bindparam("holder")))
_IS_ABANDONED = Prepared(select(conversations.c.id).filter_by(id=bindparam("id"), importing_until=_ABANDONED))
_HAS_BLOCKS = Prepared(select(search_blocks.c.id).filter_by(conversation_id=bindparam("id")).limit(1))
_SOME_IMAGES = Prepared(select(images.c.id).filter_by(conversation_id=bindparam("id")).limit(_IMAGES_A_STEP))
# The tables that grow with a conversation. The rest go with its row.
_SOME_ROWS = [
    _some_rows(table)
    for table in (
        vectors,
        schema.passages,
        schema.receipts,
        schema.receipt_links,
        schema.history_marks,
        schema.reply_marks,
        schema.sayings,
        schema.answers,
        schema.intervals,
        schema.statements,
        schema.summaries,
    )
]
