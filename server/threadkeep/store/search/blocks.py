"""Writes the index's blocks: adds entries to them, and takes places out."""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import filterfalse
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update

from threadkeep.store.db.prepared import Prepared
from threadkeep.store.search.packing import (
    BLOCK_PLACES,
    BLOCK_SLOTS,
    INDEX_VERSION,
    TRAITS,
    Entry,
    Traits,
    describe,
    offsets_in,
    term_key,
)
from threadkeep.store.search.tables import search_blocks as blocks
from threadkeep.store.search.tables import search_terms as terms

_NEWEST = Prepared(
    select(blocks)
    .filter_by(conversation_id=bindparam("id"), document_id=bindparam("document"), draft=bindparam("draft"))
    .order_by(blocks.c.first.desc())
    .limit(1)
)
_GROW = Prepared(update(blocks).filter_by(id=bindparam("block")))
_ADD_SLOTS_SQLITE = """
    INSERT INTO search_terms VALUES (?, ?, ?)
    ON CONFLICT (block_id, term) DO UPDATE SET offsets = CAST(offsets || excluded.offsets AS BLOB)"""
_ADD_SLOTS_POSTGRESQL = """
    INSERT INTO search_terms SELECT %s, * FROM unnest(%b::bigint[], %b::bytea[])
    ON CONFLICT (block_id, term) DO UPDATE SET offsets = search_terms.offsets || excluded.offsets"""


class Appender:
    """The end of one run of blocks: a conversation's messages, its statements, or a document."""

    def __init__(
        self, connection: Connection, conversation_id: str, document_id: str, *, draft: bool = False
    ) -> None:
        self._connection = connection
        self._run = {"conversation_id": conversation_id, "document_id": document_id, "draft": draft}
        newest = _NEWEST.first(connection, id=conversation_id, document=document_id, draft=draft)
        self.last: int = newest.last if newest else -1
        """The last place that is filed."""
        self._id: int | None = newest.id if newest and newest.version == INDEX_VERSION else None
        self._first: int = newest.first if newest else 0
        self._traits = bytearray(newest.traits if newest else b"")
        self._slots: defaultdict[str, array[int]] = defaultdict(lambda: array("H"))

    def add(self, entries: Iterable[Entry]) -> None:
        saved_through = self.last
        for entry in entries:
            is_full = len(self._traits) >= BLOCK_SLOTS * TRAITS.size
            if self._id is None or is_full or entry.place - self._first >= BLOCK_PLACES:
                if self.last != saved_through:
                    self._save()
                self._open(entry.place)
            for found, record in describe(entry, entry.place - self._first):
                slot = len(self._traits) // TRAITS.size
                self._traits += record
                for term in found:
                    self._slots[term].append(slot)
            self.last = entry.place
        if self.last != saved_through:
            self._save()

    def _open(self, first: int) -> None:
        row = self._run | {"first": first, "last": first, "traits": b"", "version": INDEX_VERSION}
        self._id = self._connection.execute(insert(blocks).returning(blocks.c.id), row).scalar_one()
        self._first, self._traits = first, bytearray()

    def _save(self) -> None:
        connection, block_id = self._connection, self._id
        _GROW.run(connection, {"block": block_id, "last": self.last, "traits": bytes(self._traits)})
        # A dict, since two terms with one hash must not be two rows of one statement.
        rows = {term_key(term): packed.tobytes() for term, packed in self._slots.items()}
        self._slots.clear()
        if rows and connection.dialect.name == "postgresql":
            connection.exec_driver_sql(_ADD_SLOTS_POSTGRESQL, (block_id, list(rows), list(rows.values())))
        elif rows:
            connection.exec_driver_sql(
                _ADD_SLOTS_SQLITE, [(block_id, key, rows[key]) for key in sorted(rows)]
            )


def cut_back(connection: Connection, block: Row[Any], place: int) -> None:
    """Ends the block just before this place."""
    remove_places(connection, block, [(place, block.last)])
    kept = bisect_left(offsets_in(block.traits), place - block.first) * TRAITS.size
    _GROW.run(connection, {"block": block.id, "last": place - 1, "traits": block.traits[:kept]})


def remove_places(connection: Connection, block: Row[Any], ranges: Iterable[tuple[int, int]]) -> None:
    offsets, traits = offsets_in(block.traits), bytearray(block.traits)
    gone = {
        slot
        for first, last in ranges
        for slot in range(
            bisect_left(offsets, first - block.first), bisect_right(offsets, last - block.first)
        )
    }
    if not gone:
        return
    for slot in gone:
        # A blank slot keeps its offset, so that the block stays in order.
        TRAITS.pack_into(traits, slot * TRAITS.size, *Traits(offset=offsets[slot]))
    connection.execute(update(blocks).filter_by(id=block.id).values(traits=bytes(traits)))

    # Reads the whole block rather than split the text again, which a newer stemmer might do differently.
    emptied, shortened = [], []
    held = select(*terms.c["term", "offsets"]).filter_by(block_id=block.id)
    for term, packed in connection.execute(held).all():
        slots = array("H", packed)
        if gone.isdisjoint(slots):
            continue
        if kept := array("H", filterfalse(gone.__contains__, slots)):
            shortened.append({"key": term, "offsets": kept.tobytes()})
        else:
            emptied.append({"key": term})
    for statement, rows in ((delete(terms), emptied), (update(terms), shortened)):
        if rows:
            connection.execute(statement.filter_by(block_id=block.id, term=bindparam("key")), rows)
