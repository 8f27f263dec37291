"""A conversation's documents, stored as passages."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection, select

from threadkeep.context.budget import Budget
from threadkeep.errors import NotFoundError
from threadkeep.objects import Document, new_id
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.messages import check_open
from threadkeep.store.conversations.records import get_conversation, lock_conversation
from threadkeep.store.db.schema import documents, passages
from threadkeep.store.turns.attachments import document_rows, read_passages
from threadkeep.store.turns.history import check_pins
from threadkeep.text.documents import Passage, page_texts


def add_document(
    connection: Connection,
    conversation_id: str,
    actor: Actor,
    name: str,
    pages: int,
    texts: Sequence[Passage],
    tokens: int,
) -> Document:
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    check_open(conversation)
    document = Document(id=new_id("d"), name=name, pages=pages, passages=len(texts), tokens=tokens)
    key = {"conversation_id": conversation_id}
    connection.execute(documents.insert(), key | document.model_dump() | {"created_at": datetime.now(UTC)})
    connection.execute(
        passages.insert(),
        [
            key | {"document_id": document.id, "position": position, **passage._asdict()}
            for position, passage in enumerate(texts)
        ],
    )
    record_event(connection, actor, "add_document", conversation_id, document_id=document.id)
    return document


def list_documents(connection: Connection, conversation_id: str, owner: str | None) -> list[Document]:
    """Oldest first. `tokens` is 0 for one that has not been counted yet."""
    get_conversation(connection, conversation_id, owner)
    return [Document.model_validate(row._asdict()) for row in document_rows(connection, conversation_id)]


def pages_of(connection: Connection, conversation_id: str, document_id: str) -> list[tuple[int, str]]:
    return page_texts(read_passages(connection, conversation_id, document_id))


def get_page(connection: Connection, conversation_id: str, owner: str, document_id: str, page: int) -> str:
    get_conversation(connection, conversation_id, owner)
    for number, text in pages_of(connection, conversation_id, document_id):
        if number == page:
            return text
    raise NotFoundError("This conversation has no such document, or it has no text on that page.")


def set_tokens(connection: Connection, conversation_id: str, document_id: str, tokens: int) -> None:
    this_one = documents.update().filter_by(conversation_id=conversation_id, id=document_id)
    connection.execute(this_one.values(tokens=tokens))


def set_pinned(
    connection: Connection,
    conversation_id: str,
    actor: Actor,
    document_id: str,
    pinned: bool | None,
    budget: Budget,
) -> Document:
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    key = {"conversation_id": conversation_id, "id": document_id}
    row = connection.execute(select(documents).filter_by(**key)).first()
    if row is None:
        raise NotFoundError("This conversation has no such document.")
    if row.pinned is not pinned:
        connection.execute(documents.update().filter_by(**key).values(pinned=pinned))
        if pinned:
            check_pins(connection, conversation, budget)
        record_event(
            connection, actor, "pin_document", conversation_id, document_id=document_id, pinned=pinned
        )
    return Document.model_validate(row._asdict() | {"pinned": pinned})
