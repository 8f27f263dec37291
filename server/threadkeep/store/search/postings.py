"""Where terms occur. A term that was looked up before is read again only in the blocks that have changed."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from threadkeep.store.db.cache import bulk_cache_of
from threadkeep.store.search.listings import Block
from threadkeep.store.search.reads import term_offsets
from threadkeep.store.search.sieves import sifted_offsets

QUICKLY_READ = 4
"""In so few blocks, reading a term costs no more than remembering it."""
_ENTRY_BYTES, _ROW_BYTES = 600, 110


class Postings(NamedTuple):
    """Where one term occurs."""

    by_block: Mapping[int, bytes] = {}
    """Packed slots, by block id."""
    occurrences: int = 0

    @classmethod
    def of(cls, by_block: Mapping[int, bytes]) -> "Postings":
        return cls(by_block, sum(map(len, by_block.values())) // 2)


class Edition:
    """Some blocks, as they were at one moment. What is remembered of one `scope` serves its next edition."""

    def __init__(self, scope: Hashable, blocks: Sequence[Block]) -> None:
        self.scope, self.blocks = scope, blocks
        self.marks = {block.id: block.lineage + block.last for block in blocks if block.traits}
        self.name = hash(tuple(self.marks.values()))
        self._changes: dict[int, set[int]] = {}

    def changes_since(self, name: int, marks: Mapping[int, int]) -> set[int]:
        """The ids of the blocks that have come, gone or grown since another edition."""
        if name not in self._changes:
            self._changes[name] = {block_id for block_id, _ in self.marks.items() ^ marks.items()}
        return self._changes[name]


def postings_in(connection: Connection, edition: Edition, keys: Collection[int]) -> dict[int, Postings]:
    if len(edition.marks) <= QUICKLY_READ:
        read = term_offsets(connection, edition.marks, keys)
        return {key: Postings.of(dict(read.get(key, ()))) for key in keys}
    cache, found = bulk_cache_of(connection), {}
    outdated: defaultdict[int, dict[int, Postings]] = defaultdict(dict)
    for key in keys:
        name, postings = cache.get(("postings", edition.scope, key)) or (0, Postings())
        if name == edition.name:
            found[key] = postings
        else:
            outdated[name][key] = postings
    if not outdated:
        return found
    cache.put(("marks", edition.name), edition.marks, _ROW_BYTES * (1 + len(edition.marks)))
    for key, by_block in _read(connection, edition, outdated):
        found[key] = postings = Postings.of(by_block)
        size = _ENTRY_BYTES + _ROW_BYTES * len(by_block) + 2 * postings.occurrences
        cache.put(("postings", edition.scope, key), (edition.name, postings), size)
    return found


def _read(
    connection: Connection, edition: Edition, outdated: Mapping[int, dict[int, Postings]]
) -> Iterator[tuple[int, dict[int, bytes]]]:
    """`outdated` has what is remembered of each term, by the name of the edition that it is true of."""
    new: list[int] = []
    known: dict[int, Postings] = {}
    changed = set[int]()
    for name, earlier in outdated.items():
        if marks := bulk_cache_of(connection).get(("marks", name)):
            changed |= edition.changes_since(name, marks)
            known |= earlier
        else:
            new += earlier
    if new:
        read = sifted_offsets(connection, edition.scope, edition.marks, new)
        yield from ((key, dict(read.get(key, ()))) for key in new)
    if known:
        read = term_offsets(connection, changed & edition.marks.keys(), known)
        for key, before in known.items():
            by_block = dict(before.by_block)
            for block_id in changed:
                by_block.pop(block_id, None)
            by_block.update(read.get(key, ()))
            yield key, by_block
