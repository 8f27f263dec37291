"""Ranks texts by what the index knows of them, without reading any. No I/O.

The weights were set with `benchmarks/recall.py`. None is sharp: halving or doubling one costs little.
"""

import math
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from operator import itemgetter

from threadkeep.memory.recall.question import NamedDate
from threadkeep.store.search.packing import (
    NO_TRAITS,
    SIZE_BYTES,
    TRAITS,
    date_of,
    days_in,
    sizes_in,
    speaker_key,
    speakers_in,
)
from threadkeep.store.search.reads import Block, Place
from threadkeep.store.search.tables import MESSAGES
from threadkeep.text.terms import possible_speaker_words

Scores = dict[int, float]
"""By slot on the shelf."""
Postings = Sequence[tuple[int, bytes]]
"""Where one term occurs: block ids, each with its packed offsets."""

# An answer rarely repeats its question's words, so a match lends a share of its score to what follows it,
# and less to what led up to it.
_NEIGHBOURS = ((1, 0.35), (2, 0.3), (-1, 0.3), (-2, 0.15), *((step, 0.1) for step in (3, 4, 5, -3, -4, -5)))
_GAP = NO_TRAITS * 5
_LENDERS = 40
_SCANNED_POSTINGS = 3000
_MATCHES = 150
_DATED = 300
_SAMPLE = 512
_WORTH = [(length + 16) ** -0.2 for length in SIZE_BYTES]


class Shelf:
    """Everything that one search may return, laid end to end, so that a text is just a slot number."""

    def __init__(self, blocks: Sequence[Block], own_id: str, before_seq: int) -> None:
        self.blocks = blocks
        self._starts: list[int] = []
        parts: list[bytes] = []
        slots = 0
        for block in blocks:
            # The gap keeps a match from lending to another conversation or document.
            lead = b"" if block.first else _GAP
            traits = block.traits
            if (block.conversation_id, block.document_id) == (own_id, MESSAGES):
                traits = traits[: max(before_seq - block.first, 0) * TRAITS.size].ljust(len(traits), b"\0")
            self._starts.append(slots + len(lead) // TRAITS.size)
            slots = self._starts[-1] + len(traits) // TRAITS.size
            parts += lead, traits
        self._traits = b"".join([*parts, _GAP])
        self._start_of = {block.id: start for block, start in zip(blocks, self._starts, strict=True)}
        self.sizes = sizes_in(self._traits)
        """By slot. Zero where there is nothing that may be returned."""
        texts = self.sizes.replace(b"\0", b"")
        self.texts = len(texts)
        sample = texts[:: 1 + len(texts) // 64]
        self._usual_bytes = sum(SIZE_BYTES[size] for size in sample) / len(sample) if sample else 1

    def slot(self, block_id: int, offset: int) -> int:
        return self._start_of[block_id] + offset

    def place(self, slot: int) -> Place:
        index = bisect_right(self._starts, slot) - 1
        block = self.blocks[index]
        return Place(block.conversation_id, block.document_id, block.first + slot - self._starts[index])

    def speakers_named(self, text: str) -> set[str]:
        """The words of `text` that are names of speakers here."""
        speakers = speakers_in(self._traits)
        known = {*speakers[-_SAMPLE:], *speakers[:: 1 + len(speakers) // _SAMPLE | 1]} - {0}
        return (
            {word for word in possible_speaker_words(text) if speaker_key(word) in known} if known else set()
        )

    def rarity(self, postings: Postings) -> float:
        """What a term is worth. The added texts keep a small shelf from making every term look common."""
        return float(math.log(1 + (self.texts + 20) / (_count(postings) + 0.5)) ** 1.5)

    def match(self, weighted: Iterable[tuple[Postings, float]]) -> Scores:
        """For the best matches, the summed weights of the terms that each holds.

        The rarest terms find the matches. Once their postings pass a limit, commoner terms are only looked
        up for the matches already found, which keeps the time nearly level as the history grows.
        """
        sums: Scores = defaultdict(float)
        allowance = _SCANNED_POSTINGS
        common = []
        counted = [(_count(postings), postings, weight) for postings, weight in weighted]
        for count, postings, weight in sorted(counted, key=itemgetter(0)):
            if sums and count > allowance:
                common.append((postings, weight))
                continue
            for slot in islice(self.slots(postings), allowance):
                sums[slot] += weight
            allowance -= count
        sizes = self.sizes
        leading = islice(filter(sizes.__getitem__, best(sums)), _MATCHES * (2 if common else 1))
        matches = {slot: sums[slot] for slot in leading}
        if common:
            self._add_to_matches(matches, common)
        return matches

    def slots(self, postings: Postings) -> Iterator[int]:
        """Newest block first."""
        return chain.from_iterable(
            map(self._start_of[block_id].__add__, array("H", packed))
            for block_id, packed in sorted(postings, reverse=True)
        )

    def by_density(self, matches: Scores) -> Scores:
        """From 0 to 1. A long text holds more terms by chance, so it scores less for the same ones."""
        sizes, per_byte = self.sizes, 0.7 / self._usual_bytes
        return scaled(
            {
                slot: (total / (1 + per_byte * SIZE_BYTES[sizes[slot]])) ** 1.3
                for slot, total in matches.items()
            }
        )

    def rank(
        self, scores: Scores, speaker: int | None, dates: Collection[NamedDate], wanted: int
    ) -> list[int]:
        """Best first, with the neighbours of the best, and with regard to who spoke and when."""
        # The fewer that are wanted, the fewer need ranking.
        lenders = min(_LENDERS, wanted)
        leading = best(scores)[: lenders * 4]
        spread = defaultdict(float, {slot: scores[slot] for slot in leading})
        for slot in leading[:lenders]:
            score = scores[slot]
            for step, share in _NEIGHBOURS:
                spread[slot + step] += share * score
        day_factors = self._day_factors(dates) if dates else {}
        for slot in self._slots_on(day_factors) if day_factors else ():
            spread[slot] += 0.1
        worth = {}
        traits, unpack, width = self._traits, TRAITS.unpack_from, TRAITS.size
        for slot, score in spread.items():
            who, day, size, asks = unpack(traits, slot * width)
            if size:
                factor = (2.3 if who == speaker else 1) * (0.8 if asks else 1) * day_factors.get(day, 1)
                worth[slot] = score * factor * _WORTH[size]
        return best(worth)

    def _add_to_matches(self, matches: Scores, weighted: Iterable[tuple[Postings, float]]) -> None:
        offsets_by_block = defaultdict(list)
        for slot in matches:
            index = bisect_right(self._starts, slot) - 1
            offsets_by_block[self.blocks[index].id].append(slot - self._starts[index])
        wanted = {block_id: set(offsets) for block_id, offsets in offsets_by_block.items()}
        for postings, weight in weighted:
            for block_id, packed in postings:
                if block_id in wanted:
                    for offset in wanted[block_id].intersection(array("H", packed)):
                        matches[self._start_of[block_id] + offset] += weight

    def _day_factors(self, dates: Collection[NamedDate]) -> dict[int, float]:
        factors = {}
        for number in set(days_in(self._traits)) - {0}:
            day = date_of(number)
            # People tell of a thing for some days after it, and plan it for a few before.
            near = [named for named in dates if named.holds(day, before=3 if named.day else 0, after=7)]
            if near:
                factors[number] = max(3.3 if not n.day else 5.5 if n.holds(day) else 2 for n in near)
        return factors

    def _slots_on(self, day_factors: Mapping[int, float]) -> list[int]:
        days = days_in(self._traits).tolist()
        slots = [slot for slot, day in enumerate(days) if day in day_factors]
        return sorted(slots, key=lambda slot: day_factors[days[slot]])[-_DATED:]


def best(scores: Scores) -> list[int]:
    """Highest first, and of equals the later slot, since what was said last is likeliest still true."""
    return sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)


def scaled(scores: Scores) -> Scores:
    top = max(scores.values(), default=0)
    return {slot: score / top for slot, score in scores.items()} if top > 0 else {}


def add(scores: Scores, more: Scores, share: float) -> None:
    for slot, score in more.items():
        scores[slot] = scores.get(slot, 0) + share * score


def _count(postings: Postings) -> int:
    return sum(len(packed) for _, packed in postings) // 2
