"""A long imported conversation is filled in short transactions, and stays hidden until it is whole."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from threadkeep.errors import ConflictError
from threadkeep.objects import Conversation, Message, new_id
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.audit.verifying import Verdict, verify_conversation
from threadkeep.store.conversations.messages import INSERT, new_row
from threadkeep.store.conversations.records import (
    ConversationRecord,
    change_conversation,
    find_by_key,
    get_conversation,
    is_isolated,
    lock_conversation,
)
from threadkeep.store.conversations.staging import holder_for, lease, move_messages, reveal, stage_messages
from threadkeep.store.db.database import Database
from threadkeep.store.db.dialects import insert_unless_present
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import conversations, revisions

_ADD = Prepared(lambda dialect: insert_unless_present(conversations, dialect))
_ADD_REVISION = Prepared(revisions.insert())


class NewChat(NamedTuple):
    """Made before the writer is taken."""

    format: str
    columns: dict[str, Any]
    system: str | None
    rows: list[dict[str, Any]]


def find_imports(connection: Connection, owner: str, sources: Sequence[str]) -> dict[str, str]:
    """By source, the ids of the conversations that earlier imports made."""
    query = select(*conversations.c["source", "id", "importing_until"]).filter_by(owner=owner)
    rows = connection.execute(query.where(conversations.c.source.in_(sources))).all()
    # A dry run does not first sweep away what a dead process left.
    if any((row.importing_until or 0) >= time.time() for row in rows):
        raise _busy()
    return {row.source: row.id for row in rows if row.importing_until is None}


def begin_import(connection: Connection, owner: str, source: str, columns: Mapping[str, Any]) -> str:
    """Returns the new id. An `id` or a `key` among the columns is kept unless it is in use."""
    row = {"revision": 1, **columns, "owner": owner, "source": source, "importing_until": lease()}
    if "id" not in row or connection.scalar(select(conversations.c.id).filter_by(id=row["id"])):
        row["id"] = new_id("c")
    if row.get("key") and find_by_key(connection, owner, row["key"]):
        row["key"] = None
    row.setdefault("family", row["id"])
    inserted = insert_unless_present(conversations, connection.dialect.name).returning(conversations.c.id)
    if connection.scalar(inserted, row) is None:
        raise _busy()
    return str(row["id"])


def add_chats(connection: Connection, actor: Actor, chats: Sequence[NewChat]) -> list[Conversation]:
    """Short ones, which need not be hidden."""
    _add(connection, actor.owner, chats, hidden_until=None)
    INSERT.run(connection, *(row for chat in chats for row in chat.rows))
    return [
        _announce(connection, get_conversation(connection, chat.columns["id"]), actor, chat.format)
        for chat in chats
    ]


def begin_chat(connection: Connection, owner: str, chat: NewChat) -> str:
    _add(connection, owner, [chat], hidden_until=lease())
    return str(chat.columns["id"])


def extend_chat(database: Database, conversation_id: str, messages: Sequence[Message]) -> None:
    """Adds what a later export of the same chat has gained, unless the conversation has moved on."""

    def finish(connection: Connection, holder_id: str) -> None:
        conversation = lock_conversation(connection, conversation_id)
        if conversation.last_seq + 1 != messages[0].seq:
            raise _busy()
        move_messages(connection, holder_id, conversation_id)
        updated_at = max(conversation.updated_at, messages[-1].created_at)
        change_conversation(connection, conversation, last_seq=messages[-1].seq, updated_at=updated_at)

    with holder_for(database, database.read_and_wait(get_conversation, conversation_id)) as holder_id:
        stage_messages(database, holder_id, (new_row(holder_id, message) for message in messages))
        database.write_and_wait(finish, holder_id)


def finish_import(connection: Connection, conversation_id: str, actor: Actor, format: str) -> Conversation:
    reveal(connection, conversation_id)
    conversation = get_conversation(connection, conversation_id)
    change_conversation(connection, conversation, isolated=is_isolated(conversation.settings))
    return _announce(connection, conversation, actor, format)


def faults_of_import(connection: Connection, conversation_id: str) -> list[str]:
    verify_conversation(connection, conversation_id, verdict := Verdict())
    return [fault.partition(": ")[2] for fault in verdict.faults]


def _add(connection: Connection, owner: str, chats: Sequence[NewChat], hidden_until: float | None) -> None:
    shared = {"owner": owner, "revision": 1, "importing_until": hidden_until}
    rows = [chat.columns | shared | {"family": chat.columns["id"]} for chat in chats]
    if _ADD.run(connection, *rows) < len(rows):
        raise _busy()
    _ADD_REVISION.run(
        connection,
        *({"conversation_id": chat.columns["id"], "revision": 1, "system": chat.system} for chat in chats),
    )


def _announce(
    connection: Connection, conversation: ConversationRecord, actor: Actor, format: str
) -> Conversation:
    record_event(connection, actor, "import", conversation.id, format=format, messages=conversation.last_seq)
    return conversation.public()


def _busy() -> ConflictError:
    return ConflictError("Another import of this conversation is running, or just died. Try in two minutes.")
