"""Which blocks a search reads. They are remembered, and read again only when one small row says so."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from threadkeep.store.db.cache import bulk_cache_of
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import conversations
from threadkeep.store.search.indexing import belongs_to
from threadkeep.store.search.packing import INDEX_VERSION
from threadkeep.store.search.reads import joined
from threadkeep.store.search.statements import State
from threadkeep.store.search.tables import IS_UNSWEPT, MESSAGES, STATEMENTS
from threadkeep.store.search.tables import search_blocks as blocks

BLOCK_BYTES = 500
"""About what a remembered block takes besides its traits."""


class Block(NamedTuple):
    id: int
    conversation_id: str
    document_id: str
    first: int
    last: int
    traits: bytes
    lineage: int
    """The same for as long as the block only grows. Its id is not enough, since SQLite uses ids again."""


class Listing(NamedTuple):
    stamp: int | None = None
    """Equal stamps mean equal blocks. None while blocks may change unnoticed."""
    blocks: Sequence[Block] = ()
    states: Mapping[str, State] = {}
    """Of each of a user's conversations."""
    unswept: Collection[str] = ()
    """The conversations whose blocks still have terms of retired or erased text."""

    @property
    def size(self) -> int:
        return sum(len(block.traits) + BLOCK_BYTES for block in self.blocks)


def own_blocks(connection: Connection, conversation_id: str) -> Listing:
    row = _OWN_STAMP.first(connection, id=conversation_id)
    cache, key, stamp = bulk_cache_of(connection), ("blocks", conversation_id), hash(row)
    listing: Listing | None = cache.get(key)
    if not listing or listing.stamp != stamp:
        rows = _OWN_BLOCKS.rows(connection, id=conversation_id)
        found = [_block(each, row.number, row.epoch) for each in rows]
        listing = Listing(stamp, found, unswept=_unswept(rows))
        cache.put(key, listing, listing.size + BLOCK_BYTES)
    return listing


def blocks_of_user(connection: Connection, owner: str, user: str, except_family: str) -> Listing:
    """It has no stamp unless all of these conversations are wholly indexed and swept."""
    whose = {"owner": owner, "user": user, "family": except_family}
    cache, key = bulk_cache_of(connection), ("blocks", owner, user, except_family)
    stamp = hash(_THEIR_STAMP.first(connection, **whose))
    listing: Listing | None = cache.get(key)
    if listing and listing.stamp == stamp:
        return listing
    theirs, rows = _THEIRS.rows(connection, **whose), _THEIR_BLOCKS.rows(connection, **whose)
    states = {each.id: State(each.number, each.summary_version, each.epoch) for each in theirs}
    ends = {(row.conversation_id, row.document_id): row.last for row in rows}
    is_indexed = all(row.version == INDEX_VERSION for row in rows) and all(
        ends.get((id, MESSAGES), 0) >= last_seq and ends.get((id, STATEMENTS), 0) >= version
        for id, last_seq, version, *_ in theirs
    )
    unswept = _unswept(rows)
    is_settled = is_indexed and not unswept
    lives = {each.id: (each.number, each.epoch) for each in theirs}
    found = [_block(row, *lives[row.conversation_id]) for row in rows if row.traits]
    listing = Listing(stamp if is_settled else None, found, states, unswept)
    if is_settled:
        cache.put(key, listing, listing.size + BLOCK_BYTES * (1 + len(states)))
    return listing


def _unswept(rows: Sequence[Any]) -> set[str]:
    return {row.conversation_id for row in rows if row.sweep_from is not None}


def _block(row: Any, number: int, epoch: int) -> Block:
    # Only an erasure or a rewind takes anything out of a block, and each raises the epoch.
    # An import can bring back a deleted conversation's id, but not its number.
    return Block._make((*row[:6], hash((*row[:4], number, epoch))))


_COLUMNS = blocks.c["id", "conversation_id", "document_id", "first", "last", "traits", "sweep_from"]
_ARE_OWN = (blocks.c.conversation_id == bindparam("id"), ~blocks.c.draft)
_OWN_BLOCKS = Prepared(select(*_COLUMNS).where(*_ARE_OWN).order_by(blocks.c.document_id, blocks.c.first))
# By its own index: in a row, SQLite reaches that column only by reading all the traits.
_UNSWEPT_COUNT = (
    select(func.count())
    .select_from(blocks)
    .where(blocks.c.conversation_id == bindparam("id"), IS_UNSWEPT)
    .correlate(None)
    .scalar_subquery()
)
_OWN_STAMP = Prepared(
    lambda dialect: select(
        *(
            select(column).filter_by(id=bindparam("id")).scalar_subquery().label(column.name)
            for column in conversations.c["number", "epoch"]
        ),
        func.sum(blocks.c.id),
        func.sum(blocks.c.last),
        _UNSWEPT_COUNT,
        joined(dialect, blocks.c.document_id),
    ).where(*_ARE_OWN)
)

_ARE_THEIRS = (
    belongs_to(bindparam("owner"), bindparam("user")),
    conversations.c.family != bindparam("family"),
    ~conversations.c.isolated,
)
_THEIRS = Prepared(
    select(*conversations.c["id", "last_seq", "summary_version", "epoch", "number"]).where(*_ARE_THEIRS)
)
_THEIR_BLOCKS = Prepared(
    select(*_COLUMNS, blocks.c.version)
    .join(conversations, conversations.c.id == blocks.c.conversation_id)
    .where(*_ARE_THEIRS, ~blocks.c.draft)
    .where((blocks.c.document_id == MESSAGES) | (blocks.c.document_id == STATEMENTS))
    .order_by(conversations.c.number, blocks.c.document_id, blocks.c.first)
)
_THEIR_STAMP = Prepared(
    lambda dialect: select(
        joined(dialect, conversations.c.id),
        # None of these ever falls.
        func.sum(conversations.c.number),
        func.sum(conversations.c.last_seq + conversations.c.summary_version + conversations.c.epoch),
    ).where(*_ARE_THEIRS)
)
