"""Reads what the index is made from, a bounded page at a time."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from sqlalchemy import Connection, Integer, Text, bindparam, func, select

from threadkeep.objects import OPEN_STATUSES
from threadkeep.settings import EXTRACTIVE
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import POSITIONS_PER_VERSION, messages, passages, statements, summaries
from threadkeep.store.search.packing import Entry
from threadkeep.store.search.tables import MESSAGES, STATEMENTS

_PAGE_MESSAGES, _PAGE_TOKENS, _PAGE_PASSAGES, _PAGE_VERSIONS = 1000, 250_000, 250, 50
_FEW_MESSAGES, _FEW_TOKENS = 100, 2000
NO_END = 2**31 - 1


class Page(NamedTuple):
    entries: Iterable[Entry]
    """Made as they are read, which need not be inside the transaction."""
    is_full: bool


def next_page(
    connection: Connection, conversation_id: str, document_id: str, after: int, through: int = NO_END
) -> Page:
    span = {"id": conversation_id, "after": after, "through": through}
    if read := _READERS.get(document_id):
        return read(connection, span)
    rows = _PASSAGES.rows(connection, document=document_id, **span)
    return Page([Entry(position, [(0, text)]) for position, text in rows], len(rows) == _PAGE_PASSAGES)


def are_few(tokens: Sequence[int]) -> bool:
    """Whether messages of these sizes are so few that finding their terms keeps no writer waiting."""
    return len(tokens) < _FEW_MESSAGES and sum(tokens) <= _FEW_TOKENS


def few_messages(connection: Connection, conversation_id: str, after: int) -> Iterable[Entry] | None:
    """All that wait, if they are few."""
    span = {"id": conversation_id, "after": after, "through": NO_END}
    sizes = _sizes(connection, span, _FEW_MESSAGES)
    if not are_few([size for _, _, size in sizes]):
        return None
    return _entries(connection, span | {"through": sizes[-1].seq}) if sizes else ()


def _sizes(connection: Connection, span: dict[str, Any], most: int) -> list[Any]:
    """Up to the first open reply."""
    rows = _SIZES.rows(connection, most=most, **span)
    return list(takewhile(lambda row: row.status not in OPEN_STATUSES, rows))


def _entries(connection: Connection, span: dict[str, Any]) -> Iterable[Entry]:
    return (
        Entry.of_message(seq, "" if retired else content, role, name, created_at)
        for seq, content, role, name, created_at, retired in _MESSAGES.rows(connection, **span)
    )


def _messages(connection: Connection, span: dict[str, Any]) -> Page:
    through, tokens = None, 0
    sizes = _sizes(connection, span, _PAGE_MESSAGES)
    for through, _, size in sizes:  # noqa: B007  (the last one is used)
        if (tokens := tokens + size) >= _PAGE_TOKENS:
            break
    entries = _entries(connection, span | {"through": through}) if sizes else ()
    return Page(entries, tokens >= _PAGE_TOKENS or len(sizes) == _PAGE_MESSAGES)


def _statements(connection: Connection, span: dict[str, Any]) -> Page:
    """One entry a version. What `extractive` copied from a message adds no word to it, and is left out."""
    models = dict(_VERSIONS.rows(connection, **span))
    if not models:
        return Page([], False)
    # By position, since an erasure may have deleted the version that first held a statement.
    low, high = ((version + 1) * POSITIONS_PER_VERSION for version in (span["after"], max(models)))
    written: dict[int, list[tuple[int, str]]] = {version: [] for version in models}
    for position, text, locked in _STATEMENTS.rows(connection, id=span["id"], low=low, high=high):
        version, index = divmod(position, POSITIONS_PER_VERSION)
        if locked or models.get(version) != EXTRACTIVE:
            written.setdefault(version, []).append((index, text))
    return Page([Entry(*each) for each in sorted(written.items())], len(models) == _PAGE_VERSIONS)


_READERS: dict[str, Callable[[Connection, dict[str, Any]], Page]] = {
    MESSAGES: _messages,
    STATEMENTS: _statements,
}
_ID, _AFTER, _THROUGH = (
    bindparam("id", type_=Text),
    bindparam("after", type_=Integer),
    bindparam("through", type_=Integer),
)
_IN_SPAN = (messages.c.conversation_id == _ID, messages.c.seq > _AFTER, messages.c.seq <= _THROUGH)
_SIZES = Prepared(
    select(*messages.c["seq", "status"], func.coalesce(messages.c.tokens, func.length(messages.c.content)))
    .where(*_IN_SPAN)
    .order_by(messages.c.seq)
    .limit(bindparam("most"))
)
_MESSAGES = Prepared(
    select(*messages.c["seq", "content", "role", "name", "created_at", "retired"])
    .where(*_IN_SPAN)
    .order_by(messages.c.seq)
)
_PASSAGES = Prepared(
    select(passages.c.position, passages.c.text)
    .filter_by(conversation_id=_ID, document_id=bindparam("document"))
    .where(passages.c.position > _AFTER, passages.c.position <= _THROUGH)
    .order_by(passages.c.position)
    .limit(_PAGE_PASSAGES)
)
_VERSIONS = Prepared(
    select(summaries.c.version, summaries.c.model)
    .where(summaries.c.conversation_id == _ID, summaries.c.version > _AFTER, summaries.c.version <= _THROUGH)
    .order_by(summaries.c.version)
    .limit(_PAGE_VERSIONS)
)
_STATEMENTS = Prepared(
    select(*statements.c["position", "text", "locked"])
    .where(statements.c.conversation_id == _ID, statements.c.sources.is_not(None))
    .where(statements.c.position >= bindparam("low"), statements.c.position < bindparam("high"))
    .order_by(statements.c.position)
)
