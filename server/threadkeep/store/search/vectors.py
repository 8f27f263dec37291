"""Stores embeddings, and finds those nearest to a question's: by pgvector where it is, else by numpy."""

import math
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
_SAMPLE = 256
# A few texts say little of what is usual, so their mean is shrunk as if there were this many more, all zero.
_DOUBT = 20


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
    import numpy as np

    dialect, compared = connection.dialect.name, _newest(within)
    arguments = {"blocks": listed(dialect, [block.id for block in compared])}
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
    # What all the texts share, such as their language and their speakers' names, tells none from another.
    stride = sum(len(block.traits) for block in compared) // TRAITS.size // _SAMPLE | 1
    _, sample = _read(connection, places.where(vectors.c.position % stride == 0), arguments, len(embedding))
    usual = sample.sum(axis=0) / (len(sample) + _DOUBT)
    question = np.asarray(embedding, np.float32) / math.hypot(*embedding)
    # A question holds less of that than a message does. Taking all of it away would favour the oddest texts.
    if usual.any():
        question -= usual * (question @ usual) / (usual @ usual) * len(sample) / (len(sample) + _DOUBT)

    if dialect == "postgresql" and connection.scalar(text("SELECT to_regtype('vector') IS NOT NULL")):
        centre, target = (cast(literal(str(each.tolist())), _Vector()) for each in (usual, question))
        centred = cast(vectors.c.embedding, _Vector()).op("-")(centre).self_group()
        distance = centred.op("<=>", return_type=Double)(target).label("distance")
        rows = connection.execute(places.add_columns(distance).order_by(distance).limit(limit), arguments)
        return [Neighbour(block_id, offset, start, 1 - away) for block_id, offset, start, away in rows]

    found, matrix = _read(connection, places, arguments, len(embedding))
    matrix -= usual
    cosines = matrix @ question / (np.linalg.norm(matrix, axis=1) * np.linalg.norm(question))
    return [Neighbour._make((*found[i][:3], float(cosines[i]))) for i in np.argsort(-cosines)[:limit]]


def _read(
    connection: Connection, places: Select[*tuple[Any, ...]], arguments: dict[str, Any], dimensions: int
) -> tuple[Sequence[Any], Any]:
    """The rows, and their embeddings as a matrix of unit vectors."""
    import numpy as np

    if connection.dialect.name == "sqlite":
        found = connection.execute(places.add_columns(vectors.c.embedding), arguments).all()
        matrix = np.frombuffer(b"".join(row[-1] for row in found), "i1").reshape(-1, dimensions)
    else:
        found = connection.execute(places.add_columns(func.array_send(vectors.c.embedding)), arguments).all()
        # The wire form of an array: a header of five words, then a length before each value.
        matrix = np.frombuffer(b"".join(row[-1] for row in found), ">f4").reshape(-1, 5 + 2 * dimensions)[
            :, 6::2
        ]
    floats = matrix.astype(np.float32)
    floats /= np.linalg.norm(floats, axis=1, keepdims=True)
    return found, floats


class _Vector(UserDefinedType[Any]):
    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "vector"


def _newest(within: Sequence[Block]) -> list[Block]:
    chosen, places = [], 0
    embedded = [block for block in within if block.document_id != STATEMENTS]
    for block in reversed(sorted(embedded, key=lambda block: block.document_id != MESSAGES)):  # noqa: C413
        chosen.append(block)
        if (places := places + len(block.traits) // TRAITS.size) >= MAX_COMPARED:
            break
    return chosen


def stored_form(connection: Connection, embedding: Sequence[float]) -> bytes | list[float]:
    if connection.dialect.name == "postgresql":
        length = math.hypot(*embedding)
        return [value / length for value in embedding]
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
