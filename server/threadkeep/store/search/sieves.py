"""Looks terms up in very many blocks, without asking the database about those that cannot hold them.

A block's sieve has a bit set for each of its terms. Sieves are kept only in memory, and change no result.
"""

from collections.abc import Collection, Hashable, Mapping

from sqlalchemy import Connection, Text, cast, select

from threadkeep.store.db.cache import bulk_cache_of
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.search.reads import among, joined, listed, term_offsets
from threadkeep.store.search.tables import search_terms as terms

FEW_BLOCKS = 64
_BITS = 2**14
_TERMS_AT_ONCE, _BLOCKS_A_READ = 50_000, 16


def sifted_offsets(
    connection: Connection, scope: Hashable, marks: Mapping[int, int], keys: Collection[int]
) -> dict[int, list[tuple[int, bytes]]]:
    """As `term_offsets`. `marks` has, by block id, a number that changes whenever the block does."""
    if len(marks) <= FEW_BLOCKS:
        return term_offsets(connection, marks, keys)
    by_mark = _sieves(connection, scope, marks)
    sieves = [(block_id, by_mark[mark]) for block_id, mark in marks.items() if mark in by_mark]
    unsifted = [block_id for block_id, mark in marks.items() if mark not in by_mark]
    found = term_offsets(connection, unsifted, keys) if unsifted else {}
    for key in keys:
        byte, bit = key % _BITS >> 3, 1 << key % 8
        if likely := [block_id for block_id, sieve in sieves if sieve[byte] & bit]:
            found.setdefault(key, []).extend(term_offsets(connection, likely, [key]).get(key, ()))
    return found


def _sieves(connection: Connection, scope: Hashable, marks: Mapping[int, int]) -> Mapping[int, bytes]:
    """By mark. Each call makes some of those that are missing."""
    cache, key = bulk_cache_of(connection), ("sieves", scope)
    known: Mapping[int, bytes] = cache.get(key) or {}
    missing = [block_id for block_id, mark in marks.items() if mark not in known]
    if not missing:
        return known
    sieves, left = {mark: known[mark] for mark in marks.values() if mark in known}, _TERMS_AT_ONCE
    while missing and left > 0:
        some, missing = missing[:_BLOCKS_A_READ], missing[_BLOCKS_A_READ:]
        held = dict(_BITS_SET.rows(connection, blocks=listed(connection.dialect.name, some)))
        for block_id in some:
            sieve, bits = bytearray(_BITS // 8), held[block_id].split(",") if block_id in held else []
            for bit in map(int, bits):
                sieve[bit >> 3] |= 1 << (bit & 7)
            sieves[marks[block_id]] = bytes(sieve)
            left -= len(bits)
    cache.put(key, sieves, len(sieves) * (_BITS // 8 + 150))
    return sieves


_BITS_SET = Prepared(
    lambda dialect: (
        select(terms.c.block_id, joined(dialect, cast(terms.c.term.bitwise_and(_BITS - 1), Text)))
        .where(among(dialect, terms.c.block_id, "blocks"))
        .group_by(terms.c.block_id)
    )
)
