"""What the text index holds for one passage, and how that is packed into bytes."""

import math
import struct
import zlib
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from hashlib import blake2b
from typing import NamedTuple

from threadkeep.text.memo import memoized
from threadkeep.text.passages import passages_of
from threadkeep.text.questions import tells_a_wish
from threadkeep.text.terms import TERMS_VERSION, plain, speaker_word, tells_news, text_terms

INDEX_VERSION = f"3.{TERMS_VERSION}"
"""Raise the first number with any change to what `describe` returns. Other versions' blocks are rebuilt."""

BLOCK_SLOTS = 4096
"""A block with this many takes no more. A text is never split between blocks."""
BLOCK_PLACES = 2**16
TERM_BITS = 48

TRAITS = struct.Struct("=IIHHBBBB")
"""The fields of `Traits`. Stale blocks are searched too, so a change needs a migration."""
NO_TRAITS = bytes(TRAITS.size)

ASKS, BY_ASSISTANT, IS_PART, IS_LATER_PART, WISH = 1, 2, 4, 8, 16
WISH_TERM = "@wish"
"""Marks the passages that have that flag. No typed word can equal it."""

SIZE_BYTES = (0, *(2 ** (size / 8) for size in range(255)))
"""About how long a text of each size is. The scale is logarithmic, so that a size fits in a byte."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_QUARTER = timedelta(minutes=15)
QUARTERS_A_DAY = 96


class Traits(NamedTuple):
    speaker: int = 0
    start: int = 0
    """In code points from the start of its message. For a statement, its place in its version."""
    offset: int = 0
    """Of its text's place from the block's first."""
    day: int = 0
    quarter: int = 0
    """The quarter of an hour in that day of UTC, which is enough to tell the day in any zone."""
    size: int = 0
    """Zero where there is no text."""
    flags: int = 0
    continues: int = 0
    """1 if the slot before holds the same message."""


class Entry(NamedTuple):
    """What is filed under one place: a message, a document's passage, or one version's new statements."""

    place: int
    passages: list[tuple[int, str]]
    """Each with its `start`."""
    speaker: int = 0
    said_at: datetime | None = None
    flags: int = 0

    @classmethod
    def of_message(cls, seq: int, content: str, role: str, name: str | None, said_at: datetime) -> "Entry":
        passages = passages_of(content) if content and not content.isspace() else []
        speaker = speaker_key(speaker_word(plain(name))) if name else 0
        flags = (role == "assistant") * BY_ASSISTANT | (len(passages) > 1) * IS_PART
        return cls(seq, passages, speaker, said_at, flags)


def describe(entry: Entry, offset: int) -> Iterator[tuple[set[str], bytes]]:
    """Each passage's terms and packed traits."""
    quarters = quarter_number(entry.said_at) if entry.said_at else 0
    day, quarter = divmod(min(max(quarters, 0), 0xFFFF * QUARTERS_A_DAY), QUARTERS_A_DAY)
    for start, passage in entry.passages:
        size = 1 + round(8 * math.log2(len(passage.encode()) or 1))
        text = plain(passage)
        terms = text_terms(text)
        if entry.speaker and tells_news(text):
            terms.add(news_term(entry.speaker))
        flags = entry.flags | text.rstrip().endswith("?") * ASKS
        if not flags & BY_ASSISTANT and tells_a_wish(text):
            flags |= WISH
            terms.add(WISH_TERM)
        continues = bool(start and flags & IS_PART)
        flags |= continues * IS_LATER_PART
        yield terms, TRAITS.pack(entry.speaker, start, offset, day, quarter, size, flags, continues)


@memoized(50_000)
def term_key(term: str) -> int:
    return int.from_bytes(blake2b(term.encode(), digest_size=TERM_BITS // 8).digest(), signed=True)


def speaker_key(word: str) -> int:
    return zlib.crc32(word.encode())


def news_term(speaker: int) -> str:
    """Marks the messages in which this speaker tells of their own life. No typed word can equal it."""
    return f"@{speaker}"


def quarter_number(moment: datetime) -> int:
    return (moment - _EPOCH) // _QUARTER


def day_number(day: date) -> int:
    return (day - _EPOCH.date()).days


def date_of(day: int) -> date:
    return _EPOCH.date() + timedelta(day)


def speakers_in(traits: bytes) -> memoryview:
    return memoryview(traits).cast("I")[::4]


def starts_in(traits: bytes) -> memoryview:
    return memoryview(traits).cast("I")[1::4]


def offsets_in(traits: bytes | bytearray) -> memoryview:
    return memoryview(traits).cast("H")[4::8]


def days_in(traits: bytes) -> memoryview:
    return memoryview(traits).cast("H")[5::8]


def quarters_in(traits: bytes) -> memoryview:
    return memoryview(traits)[12 :: TRAITS.size]


def sizes_in(traits: bytes) -> bytes:
    return traits[13 :: TRAITS.size]


def flags_in(traits: bytes) -> bytes:
    return traits[14 :: TRAITS.size]


def continuations_in(traits: bytes) -> bytes:
    return traits[15 :: TRAITS.size]
