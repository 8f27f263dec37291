"""Conversations, and the revisions of their system prompt and settings."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Connection, and_, bindparam, case, exists, func, select

from threadkeep.errors import ConflictError, no_such_conversation
from threadkeep.objects import Conversation, ConversationSettings, Error, SummaryState, new_id
from threadkeep.store.db.database import without_snapshot
from threadkeep.store.db.dialects import insert_unless_present
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import (
    IS_OPEN,
    IS_PINNED,
    IS_PROFILE,
    conversations,
    documents,
    messages,
    revisions,
    summaries,
)


@dataclass
class ConversationRecord:
    """A conversation's row, as read. Only changes made through this very record show in it afterwards."""

    number: int
    id: str
    owner: str
    key: str | None
    user: str | None
    title: str | None
    title_seq: int | None
    metadata: dict[str, Any] | None
    revision: int
    closed: bool
    forked_from: str | None
    family: str
    source: str | None
    created_at: datetime
    updated_at: datetime
    last_seq: int
    epoch: int
    summary_version: int
    summary_through_seq: int
    fold_fence: int
    fold_lease_until: float | None
    fold_error: dict[str, str] | None
    fold_failures: int
    fold_bad_answers: int
    fold_retry_at: float | None
    token_factors: dict[str, float] | None
    is_profile: bool
    isolated: bool
    fed_seq: int
    role_play_seq: int | None
    system: str | None
    settings: dict[str, Any] | None
    has_documents: bool
    has_pins: bool
    has_open_replies: bool
    shown_after: int | None
    default_zone: str = "UTC"

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo((self.settings or {}).get("timezone") or self.default_zone)

    @property
    def overrides(self) -> ConversationSettings:
        return ConversationSettings.model_validate(self.settings or {})

    @property
    def is_folding(self) -> bool:
        return (self.fold_lease_until or 0) > time.time()

    def public(self) -> Conversation:
        summary = SummaryState(
            version=self.summary_version,
            through_seq=self.summary_through_seq,
            pending=self.is_folding,
            last_error=Error(**self.fold_error) if self.fold_error else None,
            fell_back="fallback" in (self.fold_error or {}),
        )
        shown = {"metadata": self.metadata or {}, "settings": self.settings or {}, "summary": summary}
        return Conversation.model_validate(vars(self) | shown)


_COLUMNS: dict[str, ColumnElement[Any]] = {
    **conversations.c,
    "system": revisions.c.system,
    "settings": revisions.c.settings,
    "has_documents": exists().where(documents.c.conversation_id == conversations.c.id),
    "has_pins": exists().where(messages.c.conversation_id == conversations.c.id, IS_PINNED),
    "has_open_replies": exists().where(messages.c.conversation_id == conversations.c.id, IS_OPEN),
    "shown_after": select(summaries.c.shown_after)
    .where(
        summaries.c.conversation_id == conversations.c.id,
        summaries.c.version == conversations.c.summary_version,
    )
    .scalar_subquery(),
}
_ALL = select(*(_COLUMNS[field.name].label(field.name) for field in fields(ConversationRecord)[:-1])).join(
    revisions,
    and_(
        revisions.c.conversation_id == conversations.c.id,
        revisions.c.revision == conversations.c.revision,
    ),
)
VISIBLE = _ALL.where(conversations.c.importing_until.is_(None))
_BY_ID = Prepared(VISIBLE.where(conversations.c.id == bindparam("conversation")))
_EVEN_IF_HIDDEN = Prepared(_ALL.where(conversations.c.id == bindparam("conversation")))
# FOR NO KEY UPDATE, which does not block the key checks of other transactions' inserts.
_LOCK = Prepared(
    select(conversations.c.id).where(conversations.c.id == bindparam("id")).with_for_update(key_share=True)
)
_CHANGE = Prepared(conversations.update().where(conversations.c.id == bindparam("conversation")))


@without_snapshot
def get_conversation(
    connection: Connection, conversation_id: str, owner: str | None = None
) -> ConversationRecord:
    """Another owner's is not found, nor is a profile. With no owner, the caller vouches for the access."""
    row = _BY_ID.first(connection, conversation=conversation_id)
    if row is None or (owner is not None and (owner != row.owner or row.is_profile)):
        raise no_such_conversation()
    return to_record(connection, row)


def to_record(connection: Connection, row: Any) -> ConversationRecord:
    record = ConversationRecord(*row)
    record.default_zone = connection.info["default_zone"]
    return record


def get_even_if_importing(connection: Connection, conversation_id: str) -> ConversationRecord | None:
    """None if it is not there, or if its current revision is not."""
    row = _EVEN_IF_HIDDEN.first(connection, conversation=conversation_id)
    return to_record(connection, row) if row else None


def lock_conversation(
    connection: Connection, conversation_id: str, owner: str | None = None
) -> ConversationRecord:
    """Every write to a conversation starts here, so that they happen one after another."""
    lock_row(connection, conversation_id)
    return get_conversation(connection, conversation_id, owner)


def lock_row(connection: Connection, conversation_id: str) -> None:
    # A SQLite writer already holds the whole database.
    if connection.dialect.name != "sqlite":
        _LOCK.rows(connection, id=conversation_id)


def change_conversation(connection: Connection, conversation: ConversationRecord, **values: Any) -> None:
    _CHANGE.run(connection, {"conversation": conversation.id, **values})
    vars(conversation).update(values)


def remember_factors(
    connection: Connection, conversation: ConversationRecord, factors: dict[str, float]
) -> None:
    known = conversation.token_factors or {}
    if not factors.items() <= known.items():
        change_conversation(connection, conversation, token_factors=known | factors)


def find_by_key(connection: Connection, owner: str, key: str) -> ConversationRecord | None:
    query = VISIBLE.where(conversations.c.owner == owner, conversations.c.key == key)
    row = connection.execute(query).first()
    return to_record(connection, row) if row else None


@without_snapshot
def find_profile(connection: Connection, owner: str, user: str | None) -> ConversationRecord | None:
    query = VISIBLE.where(conversations.c.owner == owner, conversations.c.user == user, IS_PROFILE)
    row = connection.execute(query).first() if user else None
    return to_record(connection, row) if row else None


def create_conversation(
    connection: Connection,
    /,
    owner: str,
    *,
    system: str | None = None,
    settings: Mapping[str, Any] | None = None,
    **columns: Any,
) -> tuple[ConversationRecord, bool]:
    """Returns the conversation and whether it is new. A key that is in use gives the existing one."""
    conversation_id = new_id("c")
    now = datetime.now(UTC)
    row = {
        "id": conversation_id,
        "family": conversation_id,
        "owner": owner,
        "revision": 1,
        "isolated": is_isolated(settings),
        "created_at": now,
        "updated_at": now,
    }
    inserted = insert_unless_present(conversations, connection.dialect.name).returning(conversations.c.id)
    if connection.scalar(inserted, row | columns) is None:
        if existing := (
            find_profile(connection, owner, columns["user"])
            if columns.get("is_profile")
            else find_by_key(connection, owner, columns["key"])
        ):
            return existing, False
        raise ConflictError("A conversation with this key is being imported or deleted. Try again shortly.")
    add_revision(connection, conversation_id, 1, system, settings)
    return to_record(connection, _EVEN_IF_HIDDEN.first(connection, conversation=conversation_id)), True


def is_isolated(settings: Mapping[str, Any] | None) -> bool:
    """A group's words and replies are not its `user`'s alone."""
    return bool(settings and (settings.get("isolated") or settings.get("group")))


def revise(
    connection: Connection,
    conversation: ConversationRecord,
    system: str | None,
    settings: Mapping[str, Any] | None,
) -> bool:
    """Old revisions stay, because receipts are rebuilt from them. Returns whether anything changed."""
    settings = {name: value for name, value in (settings or {}).items() if value is not None} or None
    if (system, settings) == (conversation.system, conversation.settings):
        return False
    add_revision(connection, conversation.id, conversation.revision + 1, system, settings)
    isolated = is_isolated(settings)
    change_conversation(connection, conversation, revision=conversation.revision + 1, isolated=isolated)
    conversation.system, conversation.settings = system, settings
    return True


def _is_idle(since: datetime) -> ColumnElement[bool]:
    """Not by `updated_at`: appended and imported messages bring their own dates, in any order."""
    dates = select(messages.c.created_at).where(messages.c.conversation_id == conversations.c.id)
    last = dates.order_by(messages.c.seq.desc()).limit(1).scalar_subquery()
    has_none_since = ~dates.where(messages.c.created_at >= since).exists()
    is_quiet = (func.coalesce(last, conversations.c.created_at) < since) & has_none_since
    return case((conversations.c.is_profile, _is_left_behind(since)), else_=is_quiet)


def _is_left_behind(since: datetime) -> ColumnElement[bool]:
    """Of a profile: its person has no conversation, and it has had no new version."""
    chats = conversations.alias()
    has_a_chat = exists().where(
        chats.c.owner == conversations.c.owner, chats.c.user == conversations.c.user, ~chats.c.is_profile
    )
    has_changed = exists().where(
        summaries.c.conversation_id == conversations.c.id, summaries.c.created_at >= since
    )
    return (conversations.c.created_at < since) & ~has_a_chat & ~has_changed


def conversation_ids(
    connection: Connection,
    *,
    id: str | None = None,
    owner: str | None = None,
    user: str | None = None,
    idle_since: datetime | None = None,
    is_profile: bool | None = False,
) -> list[str]:
    """A condition that is None is not applied."""
    conditions = {"id": id, "owner": owner, "user": user, "is_profile": is_profile}
    given = {name: value for name, value in conditions.items() if value is not None}
    query = select(conversations.c.id).filter_by(importing_until=None, **given)
    if idle_since is not None:
        query = query.where(_is_idle(idle_since))
    return list(connection.scalars(query.order_by(conversations.c.number)))


def add_revision(
    connection: Connection,
    conversation_id: str,
    revision: int,
    system: str | None,
    settings: Mapping[str, Any] | None,
) -> None:
    row = {
        "conversation_id": conversation_id,
        "revision": revision,
        "system": system,
        "settings": settings or None,
    }
    connection.execute(revisions.insert(), row)
