"""Writes the index's blocks: adds prepared entries to them, and takes places out.

No function here touches more than a step's worth of terms. A larger block is filled under another name, and
its terms are removed by `sweep_some` after its slots have been blanked.
"""

import json
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, filterfalse
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Text, bindparam, cast, delete, insert, select, update

from threadkeep.store.db import steps
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.search.packing import (
    BLOCK_PLACES,
    BLOCK_SLOTS,
    INDEX_VERSION,
    TERM_BITS,
    TRAITS,
    Entry,
    Traits,
    describe,
    offsets_in,
    sizes_in,
    term_key,
)
from threadkeep.store.search.tables import IS_UNSWEPT
from threadkeep.store.search.tables import search_blocks as blocks
from threadkeep.store.search.tables import search_terms as terms

Postings = dict[int, bytes]
"""Each term's packed slots."""

# What a block's `document_id` begins with while it is being filled, and once it is only waiting to go.
_FILLING, _SCRAPPED = "+", "-"
_FIRST_TERM = -(2 ** (TERM_BITS - 1))

_NEWEST = Prepared(
    select(*blocks.c["id", "first", "last", "traits", "version"])
    .filter_by(conversation_id=bindparam("id"), document_id=bindparam("document"), draft=bindparam("draft"))
    .order_by(blocks.c.first.desc())
    .limit(1)
)
_CHANGE = Prepared(update(blocks).filter_by(id=bindparam("block")))
_TERMS_FROM = Prepared(
    select(*terms.c["term", "offsets"])
    .where(terms.c.block_id == bindparam("block"), terms.c.term >= bindparam("start"))
    .order_by(terms.c.term)
    .limit(bindparam("most"))
)
# One statement for all the rows: `executemany` gives up the GIL for each, and must then wait to get it back.
_PUT_SQLITE = """
    INSERT INTO search_terms
    SELECT ?, CAST(key AS INTEGER), substr(?, (value >> 20) + 1, value & 1048575) FROM json_each(?) WHERE true
    ON CONFLICT (block_id, term) DO UPDATE SET offsets = CAST({} AS BLOB)"""
_PUT_POSTGRESQL = """
    INSERT INTO search_terms SELECT %s, * FROM unnest(%b::bigint[], %b::bytea[])
    ON CONFLICT (block_id, term) DO UPDATE SET offsets = {}"""
_REMOVE_SQLITE = "DELETE FROM search_terms WHERE block_id = ? AND term IN (SELECT value FROM json_each(?))"
_REMOVE_POSTGRESQL = "DELETE FROM search_terms WHERE block_id = %s AND term = ANY(%b::bigint[])"


class Run(NamedTuple):
    """A line of blocks: a conversation's messages, its statements, or a document."""

    conversation_id: str
    document_id: str
    draft: bool = False


class End(NamedTuple):
    """A run's newest block."""

    id: int | None = None
    first: int = 0
    last: int = -1
    """The last place that is filed."""
    traits: bytes = b""
    version: str = ""


def end_of(connection: Connection, run: Run) -> End:
    newest = _NEWEST.first(connection, id=run.conversation_id, document=run.document_id, draft=run.draft)
    return End(*newest or ())


class Addition:
    """What to file next in a run: as many of the entries as make a block. Making one needs no database."""

    def __init__(self, run: Run, end: End, entries: Iterable[Entry]) -> None:
        self.run = run
        self.first = self.last = end.last
        self.took_all = True
        self._block_id: int | None = None
        self._traits = bytearray()
        # Lists, which grow at twice the speed of arrays.
        slots: defaultdict[str, list[int]] = defaultdict(list)
        self._slots = slots
        for entry in entries:
            if self.first == end.last:
                self.first = entry.place
            if _is_full(self._traits, entry.place - self.first):
                self.took_all = False
                break
            for found, record in describe(entry, entry.place - self.first):
                slot = len(self._traits) // TRAITS.size
                self._traits += record
                for term in found:
                    slots[term].append(slot)
            self.last = entry.place
        self.is_empty = self.last == end.last
        self.is_small = len(self._slots) <= steps.STEP_TERMS
        has_room = end.version == INDEX_VERSION and not _is_full(end.traits, self.last - end.first)
        if self.is_small and has_room and not self.is_empty:
            self._go_on_from(end)

    def parts(self) -> list[Postings]:
        """By ranges of terms, so that each step writes next to the last."""
        count = len(self._slots) // (steps.STEP_TERMS + 1) + 1
        parts: list[Postings] = [{} for _ in range(count)]
        while self._slots:
            term, slots = self._slots.popitem()
            key = term_key(term)
            parts[(key - _FIRST_TERM) * count >> TERM_BITS][key] = array("H", slots).tobytes()
        return parts

    def store(self, connection: Connection, postings: Postings) -> None:
        """A small one, whole."""
        if self._block_id is None:
            self._block_id = self._insert(connection, self.run)
        else:
            _CHANGE.run(
                connection, {"block": self._block_id, "last": self.last, "traits": bytes(self._traits)}
            )
        _put(connection, self._block_id, postings, "search_terms.offsets || excluded.offsets")

    def fill(self, connection: Connection, postings: Postings) -> bool:
        """A part of a large one, where no search reads it. False if its block has been scrapped meanwhile.

        Two that are filing the same entries share the block, so neither undoes the other's work.
        """
        filling = Run(self.run.conversation_id, _FILLING + self.run.document_id, draft=True)
        found = end_of(connection, filling)
        if self._block_id is None and found[1:] == (
            self.first,
            self.last,
            bytes(self._traits),
            INDEX_VERSION,
        ):
            self._block_id = found.id
        elif self._block_id is None:
            scrap(connection, filling.conversation_id, blocks.c.document_id == filling.document_id)
            self._block_id = self._insert(connection, filling)
        elif self._block_id != found.id:
            return False
        assert self._block_id is not None
        _put(connection, self._block_id, postings, "excluded.offsets")
        return True

    def reveal(self, connection: Connection) -> None:
        """In the transaction of the last `fill`."""
        place = {"document_id": self.run.document_id, "draft": self.run.draft}
        _CHANGE.run(connection, {"block": self._block_id, **place})

    def _insert(self, connection: Connection, run: Run) -> int:
        row = {
            "first": self.first,
            "last": self.last,
            "traits": bytes(self._traits),
            "version": INDEX_VERSION,
        }
        return int(
            connection.execute(insert(blocks).returning(blocks.c.id), run._asdict() | row).scalar_one()
        )

    def _go_on_from(self, end: End) -> None:
        earlier, traits = len(end.traits) // TRAITS.size, bytearray(end.traits + self._traits)
        with offsets_in(traits) as offsets:
            for slot in range(earlier, len(offsets)):
                offsets[slot] += self.first - end.first
        for slots in self._slots.values():
            slots[:] = list(map(earlier.__add__, slots))
        self._block_id, self._traits = end.id, traits


def _is_full(traits: bytes | bytearray, offset: int) -> bool:
    return len(traits) >= BLOCK_SLOTS * TRAITS.size or offset >= BLOCK_PLACES


def blank_places(connection: Connection, block: Row[Any], ranges: Iterable[tuple[int, int]]) -> None:
    """No search returns them from now on. Their terms are left to `sweep_some`."""
    offsets, traits = offsets_in(block.traits), bytearray(block.traits)
    for first, last in ranges:
        for slot in range(
            bisect_left(offsets, first - block.first), bisect_right(offsets, last - block.first)
        ):
            # A blank slot keeps its offset, so that the block stays in order.
            TRAITS.pack_into(traits, slot * TRAITS.size, *Traits(offset=offsets[slot]))
    if traits != block.traits:
        _CHANGE.run(connection, {"block": block.id, "traits": bytes(traits), "sweep_from": _FIRST_TERM})


def scrap(connection: Connection, conversation_id: str, *conditions: ColumnElement[bool]) -> None:
    """Takes whole blocks out of their runs, and leaves them to `sweep_some`."""
    these = update(blocks).filter_by(conversation_id=conversation_id).where(*conditions)
    name = _SCRAPPED + cast(blocks.c.id, Text)
    connection.execute(
        these.values(document_id=name, draft=True, traits=b"", version=INDEX_VERSION, sweep_from=_FIRST_TERM)
    )


IS_BEING_FILLED = blocks.c.document_id.startswith(_FILLING)


def of_document(document_id: str) -> ColumnElement[bool]:
    return blocks.c.document_id.in_((document_id, _FILLING + document_id))


def sweep_some(connection: Connection, conversation_id: str) -> bool:
    """In a locked conversation, removes blanked slots from a step's worth of terms. True if more are left."""
    # Each row is read and sifted too.
    left = steps.STEP_TERMS // 3
    for block in _unswept(connection, conversation_id):
        # Reads the whole block rather than split the text again, which a newer stemmer might do differently.
        rows = _TERMS_FROM.rows(connection, block=block.id, start=block.sweep_from, most=left)
        _remove_blank_slots(connection, block, rows)
        if not (left := left - len(rows)):
            _CHANGE.run(connection, {"block": block.id, "sweep_from": rows[-1].term + 1})
            return True
        if block.document_id.startswith(_SCRAPPED):
            connection.execute(delete(blocks).filter_by(id=block.id))
        else:
            _CHANGE.run(connection, {"block": block.id, "sweep_from": None})
    return False


def _unswept(connection: Connection, conversation_id: str) -> Iterator[Row[Any]]:
    query = select(blocks).filter_by(conversation_id=conversation_id).where(IS_UNSWEPT).limit(1)
    while block := connection.execute(query).first():
        yield block


def _remove_blank_slots(connection: Connection, block: Row[Any], rows: list[Any]) -> None:
    blank = {slot for slot, size in enumerate(sizes_in(block.traits)) if not size}
    emptied, shortened = [], {}
    for term, packed in rows:
        if not block.traits:
            emptied.append(term)
        elif not blank.isdisjoint(slots := array("H", packed)):
            if kept := array("H", filterfalse(blank.__contains__, slots)):
                shortened[term] = kept.tobytes()
            else:
                emptied.append(term)
    _put(connection, block.id, shortened, "excluded.offsets")
    if emptied and connection.dialect.name == "postgresql":
        connection.exec_driver_sql(_REMOVE_POSTGRESQL, (block.id, emptied))
    elif emptied:
        connection.exec_driver_sql(_REMOVE_SQLITE, (block.id, json.dumps(emptied)))


def _put(connection: Connection, block_id: int, postings: Postings, if_present: str) -> None:
    keys = sorted(postings)
    packed = list(map(postings.__getitem__, keys))
    if keys and connection.dialect.name == "postgresql":
        connection.exec_driver_sql(_PUT_POSTGRESQL.format(if_present), (block_id, keys, packed))
    elif keys:
        starts = accumulate(map(len, packed), initial=0)
        spans = {key: start << 20 | len(each) for key, start, each in zip(keys, starts, packed, strict=False)}
        arguments = (block_id, b"".join(packed), json.dumps(spans))
        connection.exec_driver_sql(_PUT_SQLITE.format(if_present), arguments)
