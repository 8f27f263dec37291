"""Tells which texts wait for an embedding, and stores the embeddings."""

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    delete,
    func,
    insert,
    select,
)

from threadkeep.objects import OPEN_STATUSES
from threadkeep.store.db.schema import IS_OPEN, documents, messages, passages
from threadkeep.store.search.indexing import lock
from threadkeep.store.search.tables import MESSAGES, vectors
from threadkeep.text.passages import passages_of

_MESSAGE_CHARS = 100_000


class Batch(NamedTuple):
    """Texts of one document, or of the conversation itself, by position and start."""

    conversation_id: str
    document_id: str
    texts: dict[tuple[int, int], str]


def next_batch(
    connection: Connection, conversation_id: str, model: str, limit: int, chars: int
) -> Batch | None:
    """The oldest texts that have no embedding by this model, each cut to `chars`. A message comes whole."""
    unfinished = select(documents.c.id).where(
        documents.c.conversation_id == conversation_id,
        _embedded_through(conversation_id, model, documents.c.id) < documents.c.passages - 1,
    )
    if document_id := connection.scalar(unfinished.limit(1)):
        rows = connection.execute(
            select(passages.c.position, func.substr(passages.c.text, 1, chars))
            .filter_by(conversation_id=conversation_id, document_id=document_id)
            .where(passages.c.position > _embedded_through(conversation_id, model, document_id))
            .order_by(passages.c.position)
            .limit(limit)
        )
        texts = {(position, 0): content for position, content in rows}
    else:
        first_open = (
            select(func.min(messages.c.seq)).filter_by(conversation_id=conversation_id).where(IS_OPEN)
        )
        said = connection.execute(
            select(messages.c.seq, messages.c.name, func.substr(messages.c.content, 1, _MESSAGE_CHARS))
            .where(*_waiting_messages(conversation_id, model))
            .where(messages.c.seq < func.coalesce(first_open.correlate(None).scalar_subquery(), 2**31 - 1))
            .order_by(messages.c.seq)
            .limit(limit)
        )
        texts = {}
        for seq, name, content in said.all():
            speaker = f"{name}: " if name else ""
            texts |= {(seq, start): speaker + passage[:chars] for start, passage in passages_of(content)}
            if len(texts) >= limit:
                break
    return Batch(conversation_id, document_id or MESSAGES, texts) if texts else None


def save(connection: Connection, batch: Batch, model: str, embeddings: Sequence[Sequence[float]]) -> None:
    """Keep the embeddings of those texts that still exist, in place of any by another model."""
    conversation_id, document_id, texts = batch
    lock(connection, conversation_id)
    # While the model worked, a text may have been erased, or another process may have embedded it.
    if document_id == MESSAGES:
        wanted = select(messages.c.seq).where(*_waiting_messages(conversation_id, model))
        wanted = wanted.where(messages.c.seq.in_({seq for seq, _ in texts}))
    else:
        wanted = select(passages.c.position).filter_by(
            conversation_id=conversation_id, document_id=document_id
        )
        wanted = wanted.where(passages.c.position > _embedded_through(conversation_id, model, document_id))
    positions = set(connection.scalars(wanted))
    place = {"conversation_id": conversation_id, "document_id": document_id, "model": model}
    rows = [
        place | {"position": position, "start": start, "embedding": stored_form(connection, embedding)}
        for (position, start), embedding in zip(texts, embeddings, strict=True)
        if position in positions
    ]
    if rows:
        connection.execute(insert(vectors), rows)
        # Two ranges of the key, where `!=` would read every row.
        for other in (vectors.c.model < model, vectors.c.model > model):
            connection.execute(delete(vectors).filter_by(conversation_id=conversation_id).where(other))


def stored_form(connection: Connection, embedding: Sequence[float]) -> bytes | list[float]:
    if connection.dialect.name == "postgresql":
        length = math.hypot(*embedding)
        return [value / length for value in embedding]
    # A cosine ignores scale, and a byte a dimension moves it by less than a hundredth.
    scale = 127 / max(map(abs, embedding))
    return array("b", [round(value * scale) for value in embedding]).tobytes()


def _waiting_messages(conversation_id: str, model: str) -> list[ColumnElement[bool]]:
    return [
        messages.c.conversation_id == conversation_id,
        messages.c.seq > _embedded_through(conversation_id, model, MESSAGES),
        messages.c.status.not_in((*OPEN_STATUSES, "erased")),
        ~messages.c.retired,
        messages.c.content != "",
    ]


def _embedded_through(
    conversation_id: str, model: str, document_id: str | ColumnElement[str]
) -> ColumnElement[int]:
    """Texts are embedded in order, so the highest position that has an embedding marks the progress."""
    return (
        select(func.coalesce(func.max(vectors.c.position), -1))
        .filter_by(conversation_id=conversation_id, model=model, document_id=document_id)
        .correlate_except(vectors)
        .scalar_subquery()
    )
