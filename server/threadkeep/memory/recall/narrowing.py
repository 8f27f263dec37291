"""Which passages of a shelf a lookup names. It only ever takes from what recall may return. No I/O."""

from collections.abc import Iterable, Iterator
from datetime import datetime, time
from itertools import islice

from threadkeep.context.history import Quotation
from threadkeep.memory.recall.query import Lookup, Passage, RecallQuery
from threadkeep.memory.recall.shelf import Shelf
from threadkeep.objects import RecalledDocument, RecalledMessage
from threadkeep.store.search.packing import (
    QUARTERS_A_DAY,
    TRAITS,
    days_in,
    offsets_in,
    quarter_number,
    quarters_in,
)
from threadkeep.store.search.tables import MESSAGES


def slots_named(shelf: Shelf, query: RecallQuery, lookup: Lookup) -> list[int] | None:
    """Oldest first. None if it names neither messages nor days."""
    if lookup.seqs:
        (first, last), offsets = lookup.seqs, offsets_in(shelf.traits)
        said = _said(shelf, lookup.conversation_id or query.conversation.id)
        return [slot for slot, base in said if first <= base + offsets[slot] <= last]
    if not lookup.days:
        return None
    first, last = (
        quarter_number(datetime.combine(day, hour, query.now.tzinfo))
        for day, hour in zip(lookup.days, (time.min, time.max), strict=True)
    )
    days, quarters = days_in(shelf.traits), quarters_in(shelf.traits)
    timed = ((days[slot] * QUARTERS_A_DAY + quarters[slot], slot) for slot, _ in _said(shelf))
    return [slot for _, slot in sorted(each for each in timed if first <= each[0] <= last)]


def unseen(shelf: Shelf, slots: Iterable[int], lookup: Lookup, most: int) -> list[int]:
    def passage(slot: int) -> Passage:
        conversation_id, document_id, position = shelf.place(slot)
        if document_id == MESSAGES:
            return conversation_id, position, shelf.span(slot)[0]
        return document_id, position, 0

    return list(islice((slot for slot in slots if passage(slot) not in lookup.seen), most))


def passage_of(quotation: Quotation) -> Passage:
    if isinstance(source := quotation.source, RecalledMessage):
        return source.conversation_id, source.seq, source.span[0] if source.span else 0
    assert isinstance(source, RecalledDocument), "a turn's own passages are not searched"
    return source.document_id, source.position, 0


def _said(shelf: Shelf, conversation_id: str | None = None) -> Iterator[tuple[int, int]]:
    """The slots of messages, each with the first `seq` of its block."""
    for block in shelf.blocks:
        if block.document_id == MESSAGES and conversation_id in (None, block.conversation_id):
            start = shelf.start_of[block.id]
            slots = range(start, start + len(block.traits) // TRAITS.size)
            yield from ((slot, block.first) for slot in slots if shelf.sizes[slot])
