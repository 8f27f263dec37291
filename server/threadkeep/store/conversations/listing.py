"""Lists of conversations, last active first."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Text,
    case,
    cast,
    exists,
    func,
    or_,
    tuple_,
)

from threadkeep.objects import Conversation, Page
from threadkeep.store.conversations.records import VISIBLE, to_record
from threadkeep.store.db.dialects import literals
from threadkeep.store.db.paging import page_of, read_time_cursor, time_cursor
from threadkeep.store.db.schema import conversations
from threadkeep.store.search import indexing
from threadkeep.store.search.hits import Scope, named_conversations

Query = Select[*tuple[Any, ...]]


@dataclass(frozen=True)
class Listing:
    owner: str | None
    """With none, everyone's, and then there is no search."""
    user: str | None = None
    query: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    """These two bound the last activity."""
    closed: bool | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)


def list_conversations(
    connection: Connection, wanted: Listing, *, after: str | None = None, limit: int = 100
) -> Page[Conversation]:
    rows = connection.execute(listed(connection, VISIBLE, wanted, after, limit))
    found = [to_record(connection, row).public() for row in rows]
    return page_of(found, limit, lambda last: time_cursor(last.updated_at, last.id))


def listed(connection: Connection, query: Query, wanted: Listing, after: str | None, limit: int) -> Query:
    """Narrows a query of conversations to one page, and a row to spare."""
    equal = {"owner": wanted.owner, "user": wanted.user, "closed": wanted.closed, "is_profile": False}
    query = query.where(
        conversations.c.importing_until.is_(None),
        *(conversations.c[name] == value for name, value in equal.items() if value is not None),
        *(_has_entry(connection, *entry) for entry in wanted.metadata.items()),
    )
    if wanted.since:
        query = query.where(conversations.c.updated_at >= wanted.since)
    if wanted.until:
        query = query.where(conversations.c.updated_at < wanted.until)
    if wanted.owner is not None and wanted.query is not None:
        named = named_conversations(connection, Scope(wanted.owner, wanted.user), wanted.query)
        is_named = conversations.c.number.in_(literals(named))
        matches = indexing.matching_conversations(connection, wanted.owner, wanted.user, wanted.query)
        query = query.where(or_(is_named, matches))
    if after is not None:
        query = query.where(tuple_(conversations.c.updated_at, conversations.c.id) < read_time_cursor(after))
    return query.order_by(conversations.c.updated_at.desc(), conversations.c.id.desc()).limit(limit + 1)


def _has_entry(connection: Connection, key: str, value: str) -> ColumnElement[bool]:
    """A number or a boolean is compared as JSON writes it."""
    if connection.dialect.name != "sqlite":
        return func.json_extract_path_text(conversations.c.metadata, key) == value
    # Not by a path, in which SQLite cannot name every key.
    entry = func.json_each(conversations.c.metadata).table_valued("key", "type", "value").c
    written = case((entry.type.in_(("true", "false")), entry.type), else_=cast(entry.value, Text))
    return exists().where(entry.key == key, written == value)
