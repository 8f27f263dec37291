"""What recall reads of statements: those that matched as keys, and which messages have been superseded."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select, bindparam, exists, func, or_, select

from threadkeep.store.db.cache import cache_of
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import (
    IS_REPLACEMENT,
    POSITIONS_PER_VERSION,
    intervals,
    statements,
    summaries,
)
from threadkeep.store.search.reads import among, listed

_SOURCES_OF_A_CHANGE = 2


class Key(NamedTuple):
    """A statement, as a way to its sources."""

    text: str
    sources: Sequence[int]


class State(NamedTuple):
    """Of a conversation. Its statements are the same for as long as this is."""

    number: int
    summary_version: int
    epoch: int


class Changes(NamedTuple):
    successors: Mapping[int, Sequence[Key]] = {}
    """By the `seq` of a superseded message: the latest form of what it said, with only the new sources."""
    corrected: Collection[int] = ()
    """The sources of statements that a person has rewritten."""


def keys_at(
    connection: Connection, conversation_id: str, places: Collection[tuple[int, int]]
) -> dict[tuple[int, int], Key]:
    """By version and place in it. Those that a rewind took back are left out."""
    positions = [version * POSITIONS_PER_VERSION + index for version, index in places]
    rows = _KEYS.rows(connection, id=conversation_id, positions=listed(connection.dialect.name, positions))
    return {divmod(at, POSITIONS_PER_VERSION): Key(text, sources or ()) for at, text, sources in rows}


def changes_in(connection: Connection, conversation_id: str, state: State) -> Changes:
    if not state.summary_version:
        return Changes()
    cache, key = cache_of(connection), ("changes", state)
    changes: Changes | None = cache.get(key)
    if changes is None:
        cache.put(key, changes := _read_changes(connection, conversation_id))
    return changes


def replacements(connection: Connection, conversation_id: str) -> list[tuple[Row[Any], Row[Any]]]:
    """Each statement that a fold replaced, with the one that took its place. Oldest first."""
    return _pairs(connection, conversation_id, _REPLACING.rows(connection, id=conversation_id))


def _pairs(connection: Connection, conversation_id: str, replacing: list[Any]) -> list[tuple[Any, Any]]:
    ids = {old for new in replacing if not new.locked for old in new.replaces}
    if not ids:
        return []
    rows = _REPLACED.rows(connection, id=conversation_id, ids=listed(connection.dialect.name, ids))
    replaced = {row.id: row for row in rows}
    return [(replaced[old], new) for new in replacing for old in new.replaces if old in replaced]


def _read_changes(connection: Connection, conversation_id: str) -> Changes:
    replacing = _REPLACING.rows(connection, id=conversation_id)
    pairs = _pairs(connection, conversation_id, replacing)
    latest: dict[str, Key] = {}
    successors = defaultdict(list)
    # The last change first, so that a fact which changed many times leads straight to its last form.
    for old, new in sorted(pairs, key=lambda pair: max(pair[1].sources or [0]), reverse=True):
        sources = sorted(set(new.sources or ()) - set(old.sources or ()))[-_SOURCES_OF_A_CHANGE:]
        key = latest.get(new.id) or Key(new.text, sources)
        if key.sources:
            latest.setdefault(old.id, key)
            for seq in set(old.sources or ()) - set(key.sources):
                successors[seq].append(key)
    corrected = {seq for new in replacing if new.locked and new.is_held for seq in new.sources or ()}
    return Changes(dict(successors), corrected)


_OWN = statements.c.conversation_id == bindparam("id")
_ITS_INTERVALS = (
    intervals.c.conversation_id == statements.c.conversation_id,
    intervals.c.statement_id == statements.c.id,
)
_IS_HELD = exists().where(*_ITS_INTERVALS, intervals.c.removed_in.is_(None))
# Some version that no rewind took back has held it, if only within one fold.
_STANDS = exists().where(
    *_ITS_INTERVALS,
    or_(
        intervals.c.removed_in.is_(None),
        exists()
        .where(
            summaries.c.conversation_id == intervals.c.conversation_id,
            summaries.c.version.between(intervals.c.added_in, intervals.c.removed_in),
            or_(summaries.c.version < intervals.c.removed_in, summaries.c.version == intervals.c.added_in),
            ~summaries.c.stale,
        )
        .correlate(intervals),
    ),
)
_LAST_WHY = (
    select(func.coalesce(intervals.c.why, ""))
    .where(*_ITS_INTERVALS)
    .order_by(intervals.c.added_in.desc())
    .limit(1)
    .scalar_subquery()
)


def _select_keys(dialect: str) -> Select[*tuple[Any, ...]]:
    wanted = among(dialect, statements.c.position, "positions")
    return select(*statements.c["position", "text", "sources"]).where(_OWN, wanted, _STANDS)


def _select_replaced(dialect: str) -> Select[*tuple[Any, ...]]:
    # Compression also names the statements that it merged, and a restored statement holds again.
    return select(statements).where(_OWN, among(dialect, statements.c.id, "ids"), _LAST_WHY == "replaced")


_KEYS, _REPLACED = Prepared(_select_keys), Prepared(_select_replaced)
_REPLACING = Prepared(
    select(statements, _IS_HELD.label("is_held"))
    .where(_OWN, IS_REPLACEMENT, _STANDS)
    .order_by(statements.c.position)
)
