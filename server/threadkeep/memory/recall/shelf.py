"""Everything that one search may return, laid end to end, so that a passage is just a slot number. No I/O."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from functools import cached_property
from itertools import pairwise
from operator import attrgetter

from threadkeep.store.search.listings import Block
from threadkeep.store.search.packing import (
    NO_TRAITS,
    SIZE_BYTES,
    TRAITS,
    Traits,
    continuations_in,
    days_in,
    flags_in,
    offsets_in,
    sizes_in,
    speaker_key,
    speakers_in,
    starts_in,
)
from threadkeep.store.search.postings import Edition, Postings
from threadkeep.store.search.reads import Place
from threadkeep.store.search.statements import State
from threadkeep.store.search.tables import MESSAGES, STATEMENTS
from threadkeep.text.terms import possible_speaker_words

# Keeps a match from lending to another conversation or document.
_GAP = NO_TRAITS * 6
_SAMPLE = 512


class Shelf:
    def __init__(self, edition: Edition, own_id: str, before_seq: int, states: Mapping[str, State]) -> None:
        self.edition = edition
        self.blocks = blocks = edition.blocks
        self.states = states
        """Of each other conversation."""
        self._by_id = {block.id: block for block in blocks}
        self._messages: dict[str, list[Block]] = {}
        self._starts: list[int] = []
        self._has_statements = any(block.traits for block in blocks if block.document_id == STATEMENTS)
        parts: list[bytes] = []
        slots, run = 0, None
        for block in blocks:
            if run != (run := (block.conversation_id, block.document_id)):
                parts.append(_GAP)
                slots += len(_GAP) // TRAITS.size
            if block.document_id == MESSAGES:
                self._messages.setdefault(block.conversation_id, []).append(block)
            traits = block.traits
            if run == (own_id, MESSAGES) and block.last >= before_seq:
                shown = bisect_left(offsets_in(traits), before_seq - block.first)
                traits = traits[: shown * TRAITS.size].ljust(len(traits), b"\0")
            parts.append(traits)
            self._starts.append(slots)
            slots += len(traits) // TRAITS.size
        self.traits = b"".join([*parts, _GAP])
        self.start_of = {block.id: start for block, start in zip(blocks, self._starts, strict=True)}
        self.sizes = sizes_in(self.traits)
        """By slot. Zero where there is nothing that may be returned."""
        self.flags = flags_in(self.traits)
        self.continues = continuations_in(self.traits)
        self._offsets, self._passage_starts = offsets_in(self.traits), starts_in(self.traits)
        self.texts = len(self.sizes) - self.sizes.count(0)
        sample = self.sizes[:: 1 + self.texts // 64].replace(b"\0", b"")
        self.usual_bytes = sum(map(SIZE_BYTES.__getitem__, sample)) / len(sample) if sample else 100

    def only(self, slots: Iterable[int]) -> "Shelf":
        """The same shelf, where nothing else may be returned."""
        narrowed, sizes = copy(self), bytearray(len(self.sizes))
        for slot in slots:
            sizes[slot] = self.sizes[slot]
        narrowed.sizes = bytes(sizes)
        return narrowed

    def traits_at(self, slot: int) -> Traits:
        return Traits._make(TRAITS.unpack_from(self.traits, slot * TRAITS.size))

    def block_at(self, slot: int) -> Block:
        return self.blocks[bisect_right(self._starts, slot) - 1]

    def statements_among(self, slots: Iterable[int]) -> list[int]:
        """These are keys to messages, and are never returned themselves."""
        if not self._has_statements:
            return []
        blocks, starts = self.blocks, self._starts
        return [slot for slot in slots if blocks[bisect_right(starts, slot) - 1].document_id == STATEMENTS]

    def place(self, slot: int) -> Place:
        block = self.block_at(slot)
        return Place(block.conversation_id, block.document_id, block.first + self._offsets[slot])

    def span(self, slot: int) -> tuple[int, int | None]:
        """Of a passage in its message. The last one has no end."""
        starts = self._passage_starts
        return starts[slot], starts[slot + 1] if self.continues[slot + 1] else None

    def slots_of(self, conversation_id: str, seq: int) -> range:
        """A message's passages. Empty if it may not be returned."""
        run = self._messages.get(conversation_id, [])
        index = bisect_left(run, seq, key=attrgetter("last"))
        if index == len(run):
            return range(0)
        slots = self._slots_in(run[index], seq - run[index].first)
        return slots if slots and self.sizes[slots[0]] else range(0)

    def slot_at(self, block_id: int, offset: int, start: int) -> int | None:
        """The passage that holds this character of a text."""
        slots = self._slots_in(self._by_id[block_id], offset)
        if not slots or not self.sizes[slots[0]]:
            return None
        return bisect_right(self._passage_starts, start, slots.start, slots.stop) - 1 if start else slots[0]

    def slots(self, postings: Postings, most: int) -> list[int]:
        """The newest."""
        found: list[int] = []
        start_of, by_block = self.start_of, postings.by_block
        for block_id in sorted(by_block, key=start_of.__getitem__, reverse=True):
            start = start_of[block_id]
            for offset in memoryview(by_block[block_id]).cast("H")[len(found) - most :]:
                found.append(start + offset)
            if len(found) == most:
                break
        return found

    def slots_on(self, days: Collection[int]) -> Iterator[int]:
        """Those said on these days of UTC, the last on the shelf first."""
        said_on, wanted = days_in(self.traits), set(days)
        for block, held in zip(reversed(self.blocks), reversed(self._days_by_block), strict=True):
            if not wanted.isdisjoint(held):
                start = self.start_of[block.id]
                slots = reversed(range(start, start + len(block.traits) // TRAITS.size))
                yield from (slot for slot in slots if said_on[slot] in wanted and self.sizes[slot])

    @cached_property
    def days(self) -> set[int]:
        """Of UTC, on which anything here was said."""
        return set().union(*self._days_by_block) - {0}

    @cached_property
    def _days_by_block(self) -> list[set[int]]:
        said_on = days_in(self.traits)
        return [set(said_on[start:end]) for start, end in pairwise([*self._starts, len(said_on)])]

    def speakers_named(self, text: str) -> set[str]:
        """The words of `text` that are names of speakers here."""
        known = self._speakers
        return (
            {word for word in possible_speaker_words(text) if speaker_key(word) in known} if known else set()
        )

    @cached_property
    def _speakers(self) -> set[int]:
        speakers = speakers_in(self.traits)
        return {*speakers[-_SAMPLE:], *speakers[:: 1 + len(speakers) // _SAMPLE | 1]} - {0}

    def rarity(self, occurrences: int) -> float:
        """What a term is worth. The added texts keep a small shelf from making every term look common."""
        return float(math.log(1 + (self.texts + 20) / (occurrences + 0.5)) ** 1.5)

    def _slots_in(self, block: Block, offset: int) -> range:
        offsets, first = offsets_in(block.traits), self.start_of[block.id]
        return range(first + bisect_left(offsets, offset), first + bisect_right(offsets, offset))
