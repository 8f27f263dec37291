"""What the text index holds for one text, and how that is packed into bytes."""

import math
import struct
import zlib
from datetime import date, datetime
from hashlib import blake2b

from threadkeep.text.memo import memoized
from threadkeep.text.terms import plain, speaker_word, tells_news, text_terms

BLOCK_PLACES = 4096
"""Bounds both what an append rewrites and what an erasure reads."""

TRAITS = struct.Struct("=IHB?")
"""Speaker, day, size, and whether the text ends in a question. All zero where there is no text."""
NO_TRAITS = bytes(TRAITS.size)

SIZE_BYTES = (0, *(2 ** (size / 8) for size in range(255)))
"""About how long a text of each size is. The scale is logarithmic, so that a size fits in a byte."""

_DAY_ZERO = date(1970, 1, 1).toordinal()


def describe(text: str, name: str | None, created_at: datetime | None) -> tuple[set[str], bytes]:
    """A text's terms and its packed traits."""
    if not text or text.isspace():
        return set(), NO_TRAITS
    size = 1 + round(8 * math.log2(len(text.encode())))
    text = plain(text)
    terms = set(text_terms(text))
    speaker = speaker_key(speaker_word(plain(name))) if name else 0
    if speaker and tells_news(text):
        terms.add(news_term(speaker))
    day = day_number(created_at) if created_at else 0
    return terms, TRAITS.pack(speaker, day, size, text.rstrip().endswith("?"))


@memoized(50_000)
def term_key(term: str) -> int:
    return int.from_bytes(blake2b(term.encode(), digest_size=6).digest(), signed=True)


def speaker_key(word: str) -> int:
    return zlib.crc32(word.encode())


def news_term(speaker: int) -> str:
    """Marks the messages in which this speaker tells of their own life. No typed word can equal it."""
    return f"@{speaker}"


def day_number(day: date) -> int:
    return min(max(day.toordinal() - _DAY_ZERO, 0), 0xFFFF)


def date_of(number: int) -> date:
    return date.fromordinal(number + _DAY_ZERO)


def speakers_in(traits: bytes) -> memoryview:
    return memoryview(traits).cast("I")[::2]


def days_in(traits: bytes) -> memoryview:
    return memoryview(traits).cast("H")[2::4]


def sizes_in(traits: bytes) -> bytes:
    return traits[6 :: TRAITS.size]
