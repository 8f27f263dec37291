"""An imported conversation is filled in short transactions, and stays hidden until it is whole."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, select

from threadkeep.errors import ConflictError
from threadkeep.objects import Conversation, Message, new_id
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.audit.verifying import Verdict, verify_conversation
from threadkeep.store.conversations.messages import new_row
from threadkeep.store.conversations.records import (
    add_revision,
    change_conversation,
    find_by_key,
    get_conversation,
    lock_conversation,
)
from threadkeep.store.conversations.staging import holder_for, lease, move_messages, reveal, stage_messages
from threadkeep.store.db.database import Database
from threadkeep.store.db.dialects import insert_unless_present
from threadkeep.store.db.schema import conversations


def find_import(connection: Connection, owner: str, source: str) -> str | None:
    """The id of the conversation that an earlier import made from this source."""
    query = select(conversations.c.id, conversations.c.importing_until).filter_by(owner=owner, source=source)
    row = connection.execute(query).first()
    if row and row.importing_until is not None:
        raise _busy()
    return row.id if row else None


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


def begin_chat(connection: Connection, /, owner: str, source: str, system: str | None, **columns: Any) -> str:
    conversation_id = begin_import(connection, owner, source, columns)
    add_revision(connection, conversation_id, 1, system, None)
    return conversation_id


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
    change_conversation(connection, conversation, isolated=bool(conversation.overrides.isolated))
    record_event(connection, actor, "import", conversation_id, format=format, messages=conversation.last_seq)
    return conversation.public()


def faults_of_import(connection: Connection, conversation_id: str) -> list[str]:
    verify_conversation(connection, conversation_id, verdict := Verdict())
    return [fault.partition(": ")[2] for fault in verdict.faults]


def _busy() -> ConflictError:
    return ConflictError("Another import of this conversation is running, or just died. Try in two minutes.")
