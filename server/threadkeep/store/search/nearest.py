"""Finds the embeddings that are nearest to a question's.

The process keeps a sketch of each embedding: one bit a dimension. The sketches pick a shortlist, and only
its embeddings are read and compared, by pgvector where it is and else by numpy.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from threadkeep.store.db.cache import bulk_cache_of
from threadkeep.store.search.listings import Block
from threadkeep.store.search.packing import TRAITS, offsets_in, sizes_in
from threadkeep.store.search.postings import Edition
from threadkeep.store.search.tables import MESSAGES, STATEMENTS

SHORTLIST = 400
SKETCHED_AT_ONCE = 20_000
"""One search sketches about this many more passages, the newest first."""
_SKETCH_BITS = 512
_VALUES_A_READ = 2_000_000
"""Or one block's, if that is more. From PostgreSQL a value takes 20 bytes until it is sketched."""
# A few texts say little of what is usual, so their mean is shrunk as if there were this many more, all zero.
_DOUBT = 20
_ENOUGH_FOR_A_MEAN = 256

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]


class Neighbour(NamedTuple):
    block_id: int
    offset: int
    start: int
    similarity: float


class Nearest(NamedTuple):
    neighbours: list[Neighbour]
    """By cosine, best first."""
    unembedded: set[str]
    """The ids of the conversations that were seen to lack embeddings."""


@dataclass(frozen=True)
class _Sketches:
    places: Integers
    """A row for each embedding: its block's id, its offset there, and its `start`."""
    bits: NDArray[np.uint64]
    """A column for each, so that one word of all of them lies together."""
    usual: Floats
    """What all the texts share, such as their language and their speakers' names, tells none from another."""
    behind_usual: int = 0
    through: dict[int, tuple[int, int]] = field(default_factory=dict)
    """By block id: its lineage, and the last offset that is sketched."""
    whole_for: int | None = None
    """The name of the edition of which nothing is missing."""

    @classmethod
    def none(cls, dimensions: int) -> "_Sketches":
        bits = _sketch(np.zeros((0, dimensions), np.float32))
        return cls(np.zeros((0, 3), np.int64), bits, np.zeros(dimensions, np.float32))


def nearest(
    connection: Connection, edition: Edition, model: str, embedding: Sequence[float], limit: int
) -> Nearest:
    cache, key = bulk_cache_of(connection), ("sketches", edition.scope, model, len(embedding))
    sketches, unembedded = cache.get(key) or _Sketches.none(len(embedding)), set[str]()
    if sketches.whole_for != edition.name:
        sketches, unembedded = _brought_up_to_date(connection, sketches, edition, model)
        size = sketches.places.nbytes + sketches.bits.nbytes + sketches.usual.nbytes
        cache.put(key, sketches, size + 200 * len(sketches.through))
    usual, texts = sketches.usual, sketches.behind_usual
    question = np.asarray(embedding, np.float32) / math.hypot(*embedding)
    # A question holds less of what is usual than a message. Taking all of it away would favour odd texts.
    if usual.any():
        question -= usual * (question @ usual) / (usual @ usual) * texts / (texts + _DOUBT)
    places = _shortlist(sketches, question)
    found = _compared(connection, places, model, usual, question, limit) if len(places) else []
    return Nearest(found, unembedded)


def _sketch(centred: Floats) -> NDArray[np.uint64]:
    packed = np.packbits(centred[:, :_SKETCH_BITS] > 0, axis=1)
    words = np.zeros((len(packed), math.ceil(packed.shape[1] / 8) * 8), np.uint8)
    words[:, : packed.shape[1]] = packed
    return np.ascontiguousarray(words.view(np.uint64).T)


def _shortlist(sketches: _Sketches, question: Floats) -> Integers:
    """The places whose signs differ least from the question's, in its dimensions that weigh most."""
    if len(sketches.places) <= SHORTLIST:
        return sketches.places
    weights = np.abs(question[:_SKETCH_BITS])
    signs, heavy = _sketch(question[None]), _sketch(weights[None] - np.quantile(weights, 0.4))
    distances = np.zeros(len(sketches.places), np.uint16)
    for words, sign, mask in zip(sketches.bits, signs, heavy, strict=True):
        distances += np.bitwise_count((words ^ sign) & mask)
    farthest = np.partition(distances, SHORTLIST - 1)[SHORTLIST - 1]
    close = np.flatnonzero(distances <= farthest)
    # Of equals, those that were said last.
    places = sketches.places[close]
    return places[np.lexsort((-places[:, 1], -places[:, 0], distances[close]))[:SHORTLIST]]


def _brought_up_to_date(
    connection: Connection, sketches: _Sketches, edition: Edition, model: str
) -> tuple[_Sketches, set[str]]:
    embedded = [block for block in edition.blocks if block.document_id != STATEMENTS]
    sketches, dimensions = _only_of(sketches, embedded), len(sketches.usual)
    lacking = _lacking(sketches, embedded)
    places, heads, total, read = _read_more(connection, sketches, lacking, model, dimensions)
    if len(places) and sketches.behind_usual < _ENOUGH_FOR_A_MEAN:
        if len(sketches.places):
            return _brought_up_to_date(connection, _Sketches.none(dimensions), edition, model)
        total /= len(places) + _DOUBT
        sketches = replace(sketches, usual=total, behind_usual=len(places))
    if len(places):
        lineages = {block.id: block.lineage for block in read}
        in_order = places[np.argsort(places[:, 1]), :2].tolist()
        sketches = replace(
            sketches,
            places=np.concatenate([sketches.places, places]),
            bits=np.hstack(
                [sketches.bits, *(_sketch(each - sketches.usual[:_SKETCH_BITS]) for each in heads)]
            ),
            through=sketches.through | {id: (lineages[id], last) for id, last in dict(in_order).items()},
        )
    unembedded = {block.conversation_id for block in _lacking(sketches, read)}
    is_whole = not unembedded and len(read) == len(lacking)
    return replace(sketches, whole_for=edition.name if is_whole else None), unembedded


def _only_of(sketches: _Sketches, blocks: Sequence[Block]) -> _Sketches:
    lineages = {block.id: block.lineage for block in blocks}
    through = {id: mark for id, mark in sketches.through.items() if lineages.get(id) == mark[0]}
    if len(through) == len(sketches.through):
        return sketches
    kept = ~np.isin(sketches.places[:, 0], list(sketches.through.keys() - through.keys()))
    bits = np.ascontiguousarray(sketches.bits[:, kept])
    return replace(sketches, places=sketches.places[kept], bits=bits, through=through)


def _lacking(sketches: _Sketches, blocks: Sequence[Block]) -> list[Block]:
    """Texts are embedded in order, so a block is whole once its last text is sketched."""

    def lacks(block: Block) -> bool:
        through = _through(sketches, block)
        if through == block.last - block.first:
            return False
        slots = len(sizes_in(block.traits).rstrip(b"\0"))
        return slots > 0 and through < offsets_in(block.traits)[slots - 1]

    return list(filter(lacks, blocks))


def _through(sketches: _Sketches, block: Block) -> int:
    return sketches.through.get(block.id, (0, -1))[1]


def _read_more(
    connection: Connection, sketches: _Sketches, lacking: Sequence[Block], model: str, dimensions: int
) -> tuple[Integers, list[Floats], Floats, list[Block]]:
    """Documents first, then the newest messages.

    Returns their places, the dimensions that are sketched, their sum, and the blocks that were read.
    """
    waiting = sorted(lacking, key=lambda block: block.document_id != MESSAGES)
    read: list[Block] = []
    places, heads, total = np.zeros((0, 3), np.int64), [], np.zeros(dimensions, np.float32)
    while waiting and len(places) < SKETCHED_AT_ONCE:
        wanted, slots = [], 0
        while waiting and slots < min(SKETCHED_AT_ONCE - len(places), _VALUES_A_READ / dimensions):
            read.append(block := waiting.pop())
            wanted.append((block.id, _through(sketches, block), 0))
            slots += len(block.traits) // TRAITS.size
        more, matrix = _unpacked(connection, _rows(connection, _LATER, wanted, model, dimensions), dimensions)
        places = np.concatenate([places, more])
        heads.append(np.ascontiguousarray(matrix[:, :_SKETCH_BITS]))
        total += matrix.sum(axis=0)
    return places, heads, total, read


def _compared(
    connection: Connection, places: Integers, model: str, usual: Floats, question: Floats, limit: int
) -> list[Neighbour]:
    wanted, dimensions = places.tolist(), len(question)
    if connection.dialect.name == "postgresql" and connection.exec_driver_sql(_HAS_PGVECTOR).scalar():
        arguments = (
            str(usual.tolist()),
            str(question.tolist()),
            json.dumps(wanted),
            model,
            dimensions,
            limit,
        )
        return list(map(Neighbour._make, connection.exec_driver_sql(_BY_PGVECTOR, arguments)))
    rows = _rows(connection, _EXACTLY, wanted, model, dimensions)
    places, matrix = _unpacked(connection, rows, dimensions)
    matrix -= usual
    cosines = np.einsum("ij,j->i", matrix, question) / (_lengths(matrix) * np.linalg.norm(question))
    order = np.argsort(-cosines, kind="stable")[:limit]
    return list(map(Neighbour, *places[order].T.tolist(), cosines[order].tolist()))


def _rows(
    connection: Connection, condition: str, wanted: Sequence[Sequence[int]], model: str, dimensions: int
) -> Sequence[Any]:
    query = _READ[connection.dialect.name].format(condition)
    return connection.exec_driver_sql(query, (json.dumps(wanted), model, dimensions)).all()


def _unpacked(connection: Connection, rows: Sequence[Any], dimensions: int) -> tuple[Integers, Floats]:
    """The rows' places, and their embeddings as unit vectors."""
    *place, packed = zip(*rows, strict=True) if rows else [()] * 4
    if connection.dialect.name == "sqlite":
        matrix = np.frombuffer(b"".join(packed), "i1").reshape(-1, dimensions).astype(np.float32)
    else:
        # The wire form of an array: a header of five words, then a length before each value.
        words = np.frombuffer(b"".join(packed), ">f4").reshape(-1, 5 + 2 * dimensions)
        matrix = words[:, 6::2].astype(np.float32)
    matrix /= _lengths(matrix)[:, None]
    return np.array(place, np.int64).T, matrix


def _lengths(matrix: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))  # type: ignore[no-any-return]


# Each of `wanted` is a block's id, an offset in it and a start. The joins are held to this order, or a
# planner may read all of a conversation's embeddings. A server may have put another model behind the same
# name, so the length is checked.
_LATER = "v.position > b.first + w.place AND v.position <= b.last"
_EXACTLY = "v.position = b.first + w.place AND v.start = w.start"
_FROM_POSTGRESQL = """
    FROM (SELECT (value ->> 0)::bigint AS id, (value ->> 1)::int AS place, (value ->> 2)::int AS start
          FROM jsonb_array_elements(%s::jsonb)) w,
    LATERAL (SELECT * FROM search_blocks WHERE id = w.id OFFSET 0) b,
    LATERAL (SELECT * FROM vectors v WHERE v.conversation_id = b.conversation_id AND v.model = %s
             AND v.document_id = b.document_id AND {} AND cardinality(v.embedding) = %s OFFSET 0) v"""
_READ = {
    "sqlite": """
        SELECT b.id, v.position - b.first, v.start, v.embedding
        FROM (SELECT json_extract(value, '$[0]') AS id, json_extract(value, '$[1]') AS place,
              json_extract(value, '$[2]') AS start FROM json_each(?)) w
        CROSS JOIN search_blocks b CROSS JOIN vectors v
        WHERE b.id = w.id AND v.conversation_id = b.conversation_id AND v.model = ?
        AND v.document_id = b.document_id AND {} AND length(v.embedding) = ?""",
    "postgresql": "SELECT b.id, v.position - b.first, v.start, array_send(v.embedding)" + _FROM_POSTGRESQL,
}
_HAS_PGVECTOR = "SELECT to_regtype('vector') IS NOT NULL"
_BY_PGVECTOR = f"""
    SELECT b.id, v.position - b.first, v.start, 1 - ((v.embedding::vector - %s::vector) <=> %s::vector)
    {_FROM_POSTGRESQL.format(_EXACTLY)} ORDER BY 4 DESC LIMIT %s"""
