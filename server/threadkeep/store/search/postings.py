"""Where terms occur. A term that was looked up before is read again only in the blocks that have changed."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from threadkeep.store.db.cache import bulk_cache_of
from threadkeep.store.search.listings import Block
from threadkeep.store.search.reads import term_offsets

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
        self._changes: dict[int, tuple[list[int], set[int]]] = {}

    def changes_since(self, name: int, marks: Mapping[int, int]) -> tuple[list[int], set[int]]:
        """The ids of the blocks to read, and of those whose earlier rows no longer hold."""
        if name not in self._changes:
            differing = {block_id for block_id, _ in self.marks.items() ^ marks.items()}
            self._changes[name] = sorted(differing & self.marks.keys()), differing & marks.keys()
        return self._changes[name]


def postings_in(connection: Connection, edition: Edition, keys: Iterable[int]) -> dict[int, Postings]:
    cache, found = bulk_cache_of(connection), {}
    outdated: defaultdict[int, dict[int, Postings]] = defaultdict(dict)
    for key in keys:
        name, postings = cache.get(("postings", edition.scope, key)) or (0, Postings())
        if name == edition.name:
            found[key] = postings
        else:
            outdated[name][key] = postings
    if outdated:
        cache.put(("marks", edition.name), edition.marks, _ROW_BYTES * (1 + len(edition.marks)))
    for ids, dropped, earlier in _by_changes(connection, edition, outdated):
        read = term_offsets(connection, ids, earlier) if ids else {}
        for key, before in earlier.items():
            by_block = dict(before.by_block)
            for block_id in dropped & by_block.keys():
                del by_block[block_id]
            by_block.update(read.get(key, ()))
            found[key] = postings = Postings.of(by_block)
            size = _ENTRY_BYTES + _ROW_BYTES * len(by_block) + 2 * postings.occurrences
            cache.put(("postings", edition.scope, key), (edition.name, postings), size)
    return found


def _by_changes(
    connection: Connection, edition: Edition, outdated: Mapping[int, dict[int, Postings]]
) -> Iterable[tuple[Collection[int], set[int], dict[int, Postings]]]:
    """Two reads at most: all blocks for the terms that are new, and the changed ones for the rest."""
    cache = bulk_cache_of(connection)
    new: dict[int, Postings] = {}
    known: dict[int, Postings] = {}
    changed, dropped = set[int](), set[int]()
    for name, earlier in outdated.items():
        if marks := cache.get(("marks", name)):
            to_read, to_drop = edition.changes_since(name, marks)
            changed.update(to_read)
            dropped.update(to_drop)
            known |= earlier
        else:
            new |= dict.fromkeys(earlier, Postings())
    if new:
        yield edition.marks, set(), new
    if known:
        yield changed, dropped, known
