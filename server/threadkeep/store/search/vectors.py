"""Stores embeddings, and finds those nearest to a question's: by pgvector where it is, else by numpy."""

from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Select,
    cast,
    delete,
    exists,
    func,
    insert,
    literal,
    select,
    text,
)
from sqlalchemy.types import UserDefinedType

from threadkeep.objects import OPEN_STATUSES
from threadkeep.store.db.schema import IS_OPEN, conversations, documents, messages, passages
from threadkeep.store.search.indexing import belongs_to, lock
from threadkeep.store.search.packing import TRAITS
from threadkeep.store.search.reads import Block, among, listed
from threadkeep.store.search.tables import MESSAGES, STATEMENTS, vectors
from threadkeep.store.search.tables import search_blocks as blocks
from threadkeep.text.passages import passages_of

MAX_COMPARED = 20_000
"""Every embedding is compared, so only about this many of the newest are."""
_MESSAGE_CHARS = 100_000


class Batch(NamedTuple):
    """Texts of one document, or of the conversation itself, by position and start."""

    conversation_id: str
    document_id: str
    texts: dict[tuple[int, int], str]


class Neighbour(NamedTuple):
    block_id: int
    offset: int
    start: int
    similarity: float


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


def waiting_conversations(connection: Connection, owner: str, user: str, model: str) -> list[str]:
    """The ids of the user's conversations that have messages with no embedding by this model."""
    waiting = exists().where(*_waiting_messages(conversations.c.id, model))
    return list(connection.scalars(select(conversations.c.id).where(belongs_to(owner, user), waiting)))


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


def nearest(
    connection: Connection, within: Sequence[Block], model: str, embedding: Sequence[float], limit: int
) -> list[Neighbour]:
    """The texts in these blocks that are most like `embedding`, by cosine, best first."""
    dialect = connection.dialect.name
    arguments = {"blocks": listed(dialect, _newest(within))}
    places: Select[*tuple[Any, ...]] = select(
        blocks.c.id, vectors.c.position - blocks.c.first, vectors.c.start
    ).where(
        among(dialect, blocks.c.id, "blocks"),
        vectors.c.conversation_id == blocks.c.conversation_id,
        vectors.c.model == model,
        vectors.c.document_id == blocks.c.document_id,
        vectors.c.position.between(blocks.c.first, blocks.c.last),
        # A server may have put another model behind the same name.
        (func.length if dialect == "sqlite" else func.cardinality)(vectors.c.embedding) == len(embedding),
    )
    if dialect == "postgresql" and connection.scalar(text("SELECT to_regtype('vector') IS NOT NULL")):
        target = cast(literal(str(list(embedding))), _Vector())
        distance = (
            cast(vectors.c.embedding, _Vector()).op("<=>", return_type=Double)(target).label("distance")
        )
        rows = connection.execute(places.add_columns(distance).order_by(distance).limit(limit), arguments)
        return [Neighbour(block_id, offset, start, 1 - away) for block_id, offset, start, away in rows]

    import numpy as np

    packed = vectors.c.embedding if dialect == "sqlite" else func.array_send(vectors.c.embedding)
    found = connection.execute(places.add_columns(packed), arguments).all()
    if not found:
        return []
    matrix = np.frombuffer(b"".join(row[3] for row in found), "i1" if dialect == "sqlite" else ">f4")
    matrix = matrix.reshape(len(found), -1)
    if dialect == "postgresql":
        # The wire form of an array: a header of five words, then a length before each value.
        matrix = matrix[:, 6::2]
    matrix = matrix.astype(np.float32)
    question = np.asarray(embedding, np.float32)
    cosines = matrix @ question / (np.linalg.norm(matrix, axis=1) * np.linalg.norm(question))
    return [Neighbour._make((*found[i][:3], float(cosines[i]))) for i in np.argsort(-cosines)[:limit]]


class _Vector(UserDefinedType[Any]):
    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "vector"


def _newest(within: Sequence[Block]) -> list[int]:
    chosen, places = [], 0
    embedded = [block for block in within if block.document_id != STATEMENTS]
    for block in reversed(sorted(embedded, key=lambda block: block.document_id != MESSAGES)):  # noqa: C413
        chosen.append(block.id)
        if (places := places + len(block.traits) // TRAITS.size) >= MAX_COMPARED:
            break
    return chosen


def stored_form(connection: Connection, embedding: Sequence[float]) -> bytes | list[float]:
    if connection.dialect.name == "postgresql":
        return list(map(float, embedding))
    # A cosine ignores scale, and a byte a dimension moves it by less than a hundredth.
    scale = 127 / max(map(abs, embedding))
    return array("b", [round(value * scale) for value in embedding]).tobytes()


def _waiting_messages(conversation_id: str | ColumnElement[str], model: str) -> list[ColumnElement[bool]]:
    return [
        messages.c.conversation_id == conversation_id,
        messages.c.seq > _embedded_through(conversation_id, model, MESSAGES),
        messages.c.status.not_in((*OPEN_STATUSES, "erased")),
        ~messages.c.retired,
        messages.c.content != "",
    ]


def _embedded_through(
    conversation_id: str | ColumnElement[str], model: str, document_id: str | ColumnElement[str]
) -> ColumnElement[int]:
    """Texts are embedded in order, so the highest position that has an embedding marks the progress."""
    return (
        select(func.coalesce(func.max(vectors.c.position), -1))
        .filter_by(conversation_id=conversation_id, model=model, document_id=document_id)
        .correlate_except(vectors)
        .scalar_subquery()
    )
