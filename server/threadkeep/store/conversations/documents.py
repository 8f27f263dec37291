"""A conversation's documents, stored as passages."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection, select

from threadkeep.objects import Document, new_id
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.messages import check_open
from threadkeep.store.conversations.records import get_conversation, lock_conversation
from threadkeep.store.db.schema import documents, passages


def add_document(
    connection: Connection,
    conversation_id: str,
    actor: Actor,
    name: str,
    pages: int,
    texts: Sequence[tuple[int, str]],
) -> Document:
    """`texts` are the passages, each with its page."""
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    check_open(conversation)
    document = Document(id=new_id("d"), name=name, pages=pages, passages=len(texts))
    key = {"conversation_id": conversation_id}
    connection.execute(documents.insert(), key | document.model_dump() | {"created_at": datetime.now(UTC)})
    connection.execute(
        passages.insert(),
        [
            key | {"document_id": document.id, "position": position, "page": page, "text": text}
            for position, (page, text) in enumerate(texts)
        ],
    )
    record_event(connection, actor, "add_document", conversation_id, document_id=document.id)
    return document


def list_documents(connection: Connection, conversation_id: str, owner: str | None) -> list[Document]:
    get_conversation(connection, conversation_id, owner)
    query = select(documents).filter_by(conversation_id=conversation_id).order_by(documents.c.created_at)
    return [Document.model_validate(dict(row)) for row in connection.execute(query).mappings()]
