"""How the text index is packed into bytes."""

import struct
from datetime import date, datetime
from functools import lru_cache
from hashlib import blake2b

BLOCK_PLACES = 4096
"""Bounds both what an append rewrites and what an erasure reads."""

TRAITS = struct.Struct("<IHBB")
"""Speaker, day, size and shape. All are zero where there is no searchable text."""
NO_TRAITS = bytes(TRAITS.size)

_DAY_ZERO = date(1970, 1, 1).toordinal()


@lru_cache(maxsize=50_000)
def term_key(term: str) -> int:
    return int.from_bytes(blake2b(term.encode(), digest_size=6).digest(), signed=True)


def pack_traits(text: str, terms: int, speaker: str | None, created_at: datetime | None) -> bytes:
    day = min(max(created_at.toordinal() - _DAY_ZERO, 0), 0xFFFF) if created_at else 0
    return TRAITS.pack(0, day, min(1 + len(text.encode()) // 16, 255), 0)
