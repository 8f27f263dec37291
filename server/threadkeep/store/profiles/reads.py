"""A profile as the API, a prompt, a receipt and a fold each read it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, and_, bindparam, exists, select, true

from threadkeep.bodies import MAX_SEQ
from threadkeep.context.history import HistoryMessage, in_zone
from threadkeep.context.layout import summary_text
from threadkeep.errors import NotFoundError
from threadkeep.objects import Profile, ProfileSource, ProfileStatement, Statement
from threadkeep.store.conversations.records import ConversationRecord, find_profile
from threadkeep.store.db.cache import cache_of
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import (
    IS_PROFILE,
    IS_UNREAD,
    conversations,
    corrections,
    messages,
    sayings,
    statements,
)
from threadkeep.store.profiles.feeding import conversations_behind
from threadkeep.store.summaries.versions import statements_in, version_row

_MOST_STANDING_IN = 200
_MOST_FOLDED = 500

_WITH_TEXT = sayings.join(
    messages, and_(messages.c.conversation_id == sayings.c.conversation_id, messages.c.seq == sayings.c.seq)
)
_SAYING = (sayings.c.seq, sayings.c.said_at, sayings.c.standing, messages.c.content)
_IS_THE_PROFILE = (
    conversations.c.owner == bindparam("owner"),
    conversations.c.user == bindparam("user"),
    IS_PROFILE,
)
_NEWEST_UNREAD = (
    select(*_SAYING)
    .select_from(_WITH_TEXT)
    .where(
        sayings.c.conversation_id
        == select(conversations.c.id).where(*_IS_THE_PROFILE).correlate(None).scalar_subquery(),
        sayings.c.source_id != bindparam("reader"),
        IS_UNREAD,
    )
    .order_by(sayings.c.said_at.desc())
    .limit(_MOST_STANDING_IN)
    .subquery()
)
_FOR_A_PROMPT = Prepared(
    select(*conversations.c["id", "number", "summary_version"], _NEWEST_UNREAD)
    .select_from(conversations.outerjoin(_NEWEST_UNREAD, true()))
    .where(*_IS_THE_PROFILE)
)
_EDITS = Prepared(
    select(conversations.c.id, statements.c.sources, corrections.c.through_seq)
    .select_from(corrections.join(statements).join(conversations))
    .where(*_IS_THE_PROFILE, corrections.c.ended_in.is_(None), corrections.c.action != "added")
    .order_by(corrections.c.through_seq)
)


@dataclass(frozen=True)
class Known:
    """What is known of a person, for one of their conversations."""

    profile_id: str
    version: int
    statements: Sequence[Statement]
    unread: Sequence[Statement]
    """Their words in other conversations that no fold has read yet, newest first."""


def read_known(connection: Connection, reader: ConversationRecord) -> Known | None:
    """One query, however many conversations the person has. A new version takes one more, once."""
    rows = _FOR_A_PROMPT.rows(connection, owner=reader.owner, user=reader.user, reader=reader.id)
    if not rows:
        return None
    id, number, version, *_ = rows[0]
    cache, key = cache_of(connection), ("statements", number, version)
    if (held := cache.get(key) if version else ()) is None:
        cache.put(key, held := tuple(statements_in(connection, id, version)))
    unread = sorted((row for row in rows if row.seq), key=lambda row: (row.said_at, row.seq), reverse=True)
    return Known(id, version, held, list(map(_standing_in, unread)))


def sayings_at(connection: Connection, profile_id: str, seqs: Sequence[int]) -> list[Statement]:
    """Withdrawn or not, since a receipt names what stood at its time. Erased ones are left out."""
    query = select(*_SAYING).select_from(_WITH_TEXT).where(sayings.c.conversation_id == profile_id)
    return list(map(_standing_in, connection.execute(query.where(sayings.c.seq.in_(seqs)))))


def _standing_in(row: Any) -> Statement:
    return Statement(
        id=str(row.seq),
        text=f"user: {row.content}",
        sources=(row.seq,),
        supported=True,
        said_at=row.said_at,
        standing=row.standing,
    )


def oldest_unread(connection: Connection, profile: ConversationRecord) -> tuple[list[HistoryMessage], bool]:
    """In the order in which they were said, and whether there are more."""
    query = select(*_SAYING).select_from(_WITH_TEXT).where(sayings.c.conversation_id == profile.id, IS_UNREAD)
    rows = connection.execute(query.order_by(sayings.c.said_at, sayings.c.seq).limit(_MOST_FOLDED + 1)).all()
    said = [
        HistoryMessage("user", row.content, row.seq, None, in_zone(row.said_at, profile.zone)) for row in rows
    ]
    return said[:_MOST_FOLDED], len(said) > _MOST_FOLDED


def has_unread(connection: Connection, profile_id: str, through_seq: int = MAX_SEQ) -> bool:
    unread = exists().where(sayings.c.conversation_id == profile_id, sayings.c.seq <= through_seq, IS_UNREAD)
    return bool(connection.scalar(select(unread)))


def get_profile(connection: Connection, owner: str, user: str, version: int | None, default: str) -> Profile:
    """`default` is the server's `PROFILE`. Version 0 is the empty profile that everyone starts with."""
    profile = find_profile(connection, owner, user)
    pending = bool(conversations_behind(connection, owner, user, default))
    pending = pending or bool(profile and has_unread(connection, profile.id))
    if version is None:
        version = profile.summary_version if profile else 0
    if version == 0:
        return Profile(user=user, pending=pending)
    if not profile or version_row(connection, profile.id, version) is None:
        raise NotFoundError(
            f"There is no profile version {version}. An erasure removes those that held its words."
        )
    held = statements_in(connection, profile.id, version)
    cited = select(sayings.c.seq, sayings.c.source_id, sayings.c.source_seq).where(
        sayings.c.conversation_id == profile.id,
        sayings.c.seq.in_({seq for each in held for seq in each.sources}),
    )
    origins = {seq: ProfileSource(conversation_id=id, seq=at) for seq, id, at in connection.execute(cited)}

    def shown(statement: Statement) -> ProfileStatement:
        sources = dict.fromkeys(origins[seq] for seq in statement.sources if seq in origins)
        return ProfileStatement(**vars(statement) | {"sources": list(sources)})

    return Profile(
        user=user,
        version=version,
        text=summary_text(held, profile.zone),
        pending=pending,
        statements=list(map(shown, held)),
    )


def struck_sayings(connection: Connection, owner: str, user: str | None) -> dict[datetime, list[str]]:
    """The person's words behind the statements that were rewritten or removed, by when they were said.

    A fork's copy of a message has the same time. The same words said again before the edit count too.
    """
    edits = _EDITS.rows(connection, owner=owner, user=user)
    through = {seq: edit.through_seq for edit in edits for seq in edit.sources or ()}
    if not through:
        return {}
    query = select(*_SAYING).select_from(_WITH_TEXT).where(sayings.c.conversation_id == edits[0].id)
    cited = connection.execute(query.where(sayings.c.seq.in_(through))).all()
    until = {row.content: through[row.seq] for row in sorted(cited, key=lambda row: through[row.seq])}
    struck = defaultdict(list)
    for row in connection.execute(query.where(messages.c.content.in_(until))):
        if row.seq <= until[row.content]:
            struck[row.said_at].append(row.content)
    return struck
