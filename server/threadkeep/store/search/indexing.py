"""Keeps the text index in step with messages and documents, and serves `q=` from it.

Writers run inside the caller's transaction, with the conversation's row locked. The index is plain rows
keyed by conversation, so both databases give the same answers, and other owners' text is never read.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby, takewhile
from typing import Any, Protocol

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    and_,
    bindparam,
    delete,
    exists,
    false,
    func,
    insert,
    select,
    update,
)

from threadkeep.objects import OPEN_STATUSES
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import conversations, documents, messages, passages
from threadkeep.store.search.packing import BLOCK_PLACES, NO_TRAITS, TRAITS, describe, term_key
from threadkeep.store.search.tables import MESSAGES, vectors
from threadkeep.store.search.tables import search_blocks as blocks
from threadkeep.store.search.tables import search_terms as terms
from threadkeep.text.terms import exact_terms, plain

_PAGE_MESSAGES, _PAGE_PASSAGES = 1000, 250
_MAX_QUERY_TERMS = 64

Entry = tuple[int, str, str | None, datetime | None]
"""A place, its text, and a message's name and time."""


class Identified(Protocol):
    @property
    def id(self) -> str: ...


def index_messages(connection: Connection, conversation: Identified) -> None:
    """Index what was stored since the last call, up to the first open reply."""
    while _index_page(connection, conversation.id):
        pass


def index_some(connection: Connection, conversation_id: str) -> bool:
    """Lock a conversation and index a bounded part of its backlog. True if there may be more."""
    lock(connection, conversation_id)
    if unindexed := unindexed_document(connection, conversation_id):
        _index_passages(connection, conversation_id, *unindexed)
        return True
    return _index_page(connection, conversation_id)


def unindexed_document(connection: Connection, conversation_id: str) -> tuple[str, int] | None:
    """A document that is not wholly indexed, and the position to go on from."""
    row = connection.execute(_UNINDEXED_DOCUMENT, {"id": conversation_id}).first()
    return (row[0], row[1]) if row else None


def forget_messages(connection: Connection, conversation: Identified, first_seq: int, last_seq: int) -> None:
    own = {"conversation_id": conversation.id, "document_id": MESSAGES}
    connection.execute(
        delete(vectors).filter_by(**own).where(vectors.c.position.between(first_seq, last_seq))
    )
    touched = select(blocks).filter_by(**own).where(blocks.c.first <= last_seq, blocks.c.last >= first_seq)
    for block in connection.execute(touched).all():
        low, high = max(first_seq, block.first) - block.first, min(last_seq, block.last) - block.first
        traits = bytearray(block.traits)
        traits[low * TRAITS.size : (high + 1) * TRAITS.size] = NO_TRAITS * (high + 1 - low)
        connection.execute(update(blocks).filter_by(id=block.id).values(traits=bytes(traits)))
        _remove_offsets(connection, block.id, low, high)


def reopen_from(connection: Connection, conversation: Identified, seq: int) -> None:
    """Cuts the index back to before a message, so that it and all later ones are taken in again."""
    own = {"conversation_id": conversation.id, "document_id": MESSAGES}
    connection.execute(delete(vectors).filter_by(**own).where(vectors.c.position >= seq))
    connection.execute(delete(blocks).filter_by(**own).where(blocks.c.first >= seq))
    block = _NEWEST_BLOCK.first(connection, id=conversation.id, document=MESSAGES)
    if block and block.last >= seq:
        kept = seq - block.first
        _GROW_BLOCK.run(
            connection, {"block": block.id, "last": seq - 1, "traits": block.traits[: kept * TRAITS.size]}
        )
        _remove_offsets(connection, block.id, kept, BLOCK_PLACES)


def forget_document(connection: Connection, conversation: Identified, document_id: str) -> None:
    for table in (blocks, vectors):
        connection.execute(delete(table).filter_by(conversation_id=conversation.id, document_id=document_id))


def forget_conversation(connection: Connection, conversation: Identified) -> None:
    for table in (blocks, vectors):
        connection.execute(delete(table).filter_by(conversation_id=conversation.id))


def matching_conversations(
    connection: Connection, owner: str, user: str | None, query: str
) -> ColumnElement[bool]:
    """True of a conversation whose indexed messages hold every word of `query`."""
    wanted = list(dict.fromkeys(exact_terms(plain(query))))[:_MAX_QUERY_TERMS]
    if not wanted:
        return false()
    found = (
        select(func.count(terms.c.term.distinct()))
        .select_from(blocks.join(terms))
        .where(blocks.c.conversation_id == conversations.c.id, blocks.c.document_id == MESSAGES)
        .where(terms.c.term.in_(map(term_key, wanted)))
    )
    return and_(belongs_to(owner, user), found.scalar_subquery() == len(wanted))


def behind_conversations(
    connection: Connection, owner: str, user: str | None, except_family: str = ""
) -> list[str]:
    """The ids of those with text that could be indexed and is not."""
    query = select(conversations.c.id).where(belongs_to(owner, user), conversations.c.family != except_family)
    return list(connection.scalars(query.where(_IS_BEHIND)))


def lock(connection: Connection, conversation_id: str) -> None:
    connection.execute(
        select(conversations.c.id).filter_by(id=conversation_id).with_for_update(key_share=True)
    )


def belongs_to(owner: str, user: str | None) -> ColumnElement[bool]:
    condition = and_(conversations.c.owner == owner, conversations.c.importing_until.is_(None))
    return condition if user is None else and_(condition, conversations.c.user == user)


_NEXT_POSITION = (
    select(func.coalesce(func.max(blocks.c.last) + 1, 0))
    .where(blocks.c.conversation_id == documents.c.conversation_id, blocks.c.document_id == documents.c.id)
    .correlate(documents)
    .scalar_subquery()
)
_UNINDEXED_DOCUMENT = (
    select(documents.c.id, _NEXT_POSITION)
    .where(documents.c.conversation_id == bindparam("id"))
    .where(
        exists().where(
            passages.c.conversation_id == documents.c.conversation_id,
            passages.c.document_id == documents.c.id,
            passages.c.position >= _NEXT_POSITION,
        )
    )
    .limit(1)
)
_INDEXED_THROUGH = (
    select(func.coalesce(func.max(blocks.c.last), 0))
    .where(blocks.c.conversation_id == conversations.c.id, blocks.c.document_id == MESSAGES)
    .correlate(conversations)
    .scalar_subquery()
)
_IS_BEHIND = (
    select(messages.c.status)
    .where(messages.c.conversation_id == conversations.c.id, messages.c.seq > _INDEXED_THROUGH)
    .order_by(messages.c.seq)
    .limit(1)
    .scalar_subquery()
    .not_in(OPEN_STATUSES)
)
_NEWEST_BLOCK = Prepared(
    select(blocks)
    .filter_by(conversation_id=bindparam("id"), document_id=bindparam("document"))
    .order_by(blocks.c.first.desc())
    .limit(1)
)
_NEXT_MESSAGES = Prepared(
    select(*messages.c["seq", "content", "name", "created_at", "status", "retired"])
    .where(messages.c.conversation_id == bindparam("id"), messages.c.seq > bindparam("after"))
    .order_by(messages.c.seq)
    .limit(_PAGE_MESSAGES)
)
_GROW_BLOCK = Prepared(update(blocks).filter_by(id=bindparam("block")))
_ADD_OFFSETS_SQLITE = """
    INSERT INTO search_terms VALUES (?, ?, ?)
    ON CONFLICT (block_id, term) DO UPDATE SET offsets = CAST(offsets || excluded.offsets AS BLOB)"""
_ADD_OFFSETS_POSTGRESQL = """
    INSERT INTO search_terms SELECT %s, * FROM unnest(%b::bigint[], %b::bytea[])
    ON CONFLICT (block_id, term) DO UPDATE SET offsets = search_terms.offsets || excluded.offsets"""


def _index_page(connection: Connection, conversation_id: str) -> bool:
    newest = _NEWEST_BLOCK.first(connection, id=conversation_id, document=MESSAGES)
    rows = _NEXT_MESSAGES.rows(connection, id=conversation_id, after=newest.last if newest else 0)
    entries = [
        (row.seq, "" if row.retired or row.status == "erased" else row.content, row.name, row.created_at)
        for row in takewhile(lambda row: row.status not in OPEN_STATUSES, rows)
    ]
    _add_entries(connection, conversation_id, MESSAGES, newest, entries)
    return len(entries) == _PAGE_MESSAGES


def _index_passages(connection: Connection, conversation_id: str, document_id: str, start: int) -> None:
    rows = connection.execute(
        select(passages.c.position, passages.c.text)
        .filter_by(conversation_id=conversation_id, document_id=document_id)
        .where(passages.c.position >= start)
        .order_by(passages.c.position)
        .limit(_PAGE_PASSAGES)
    ).all()
    newest = _NEWEST_BLOCK.first(connection, id=conversation_id, document=document_id)
    _add_entries(connection, conversation_id, document_id, newest, [(*row, None, None) for row in rows])


def _add_entries(
    connection: Connection,
    conversation_id: str,
    document_id: str,
    newest: Row[Any] | None,
    entries: Iterable[Entry],
) -> None:
    for first, run in _by_block(entries):
        if newest and newest.first == first:
            _fill_block(connection, newest.id, first, newest.traits, run)
        else:
            _fill_block(
                connection, _new_block(connection, conversation_id, document_id, first), first, b"", run
            )


def _by_block(entries: Iterable[Entry]) -> Iterable[tuple[int, Iterable[Entry]]]:
    return groupby(entries, lambda entry: entry[0] - entry[0] % BLOCK_PLACES)


def _new_block(connection: Connection, conversation_id: str, document_id: str, first: int) -> int:
    place = {"conversation_id": conversation_id, "document_id": document_id, "first": first, "last": first}
    block_id: int = connection.execute(
        insert(blocks).returning(blocks.c.id), place | {"traits": b""}
    ).scalar_one()
    return block_id


def _fill_block(
    connection: Connection, block_id: int, first: int, known: bytes, run: Iterable[Entry]
) -> None:
    traits = bytearray(known)
    offsets: defaultdict[str, array[int]] = defaultdict(lambda: array("H"))
    for place, text, name, created_at in run:
        offset = place - first
        traits += bytes(offset * TRAITS.size - len(traits))
        found, record = describe(text, name, created_at)
        traits += record
        for term in found:
            offsets[term].append(offset)
    last = first + len(traits) // TRAITS.size - 1
    _GROW_BLOCK.run(connection, {"block": block_id, "last": last, "traits": bytes(traits)})
    # A dict, since two terms with one hash must not be two rows of one statement.
    rows = {term_key(term): packed.tobytes() for term, packed in offsets.items()}
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(_ADD_OFFSETS_POSTGRESQL, (block_id, list(rows), list(rows.values())))
    elif rows:
        connection.exec_driver_sql(_ADD_OFFSETS_SQLITE, [(block_id, key, rows[key]) for key in sorted(rows)])


def _remove_offsets(connection: Connection, block_id: int, low: int, high: int) -> None:
    # Reads the whole block rather than split the text again, which a newer stemmer might do differently.
    emptied, shortened = [], []
    for term, packed in connection.execute(
        select(*terms.c["term", "offsets"]).filter_by(block_id=block_id)
    ).all():
        offsets = array("H", packed)
        start, end = bisect_left(offsets, low), bisect_right(offsets, high)
        if end - start == len(offsets):
            emptied.append({"key": term})
        elif end > start:
            del offsets[start:end]
            shortened.append({"key": term, "offsets": offsets.tobytes()})
    for statement, rows in ((delete(terms), emptied), (update(terms), shortened)):
        if rows:
            connection.execute(statement.filter_by(block_id=block_id, term=bindparam("key")), rows)
