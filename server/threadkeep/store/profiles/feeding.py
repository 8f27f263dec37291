"""Copies into a profile what a person said of themselves in a conversation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from threadkeep.context.history import HistoryMessage
from threadkeep.objects import Message
from threadkeep.store.conversations.messages import INSERT, new_row
from threadkeep.store.conversations.records import (
    ConversationRecord,
    change_conversation,
    create_conversation,
    find_profile,
    get_conversation,
    lock_conversation,
    revise,
)
from threadkeep.store.db.schema import conversations, messages, revisions, sayings
from threadkeep.store.summaries.earlier import resume_corrections
from threadkeep.text.tokens import load_counter

# People tell of themselves at the start of a message. What follows in a long one is seldom theirs.
_MESSAGE_CHARS = 6000
AROUND_CHARS = 600
_PAGE_MESSAGES = 100
_FOLLOWED = ("timezone", "model")


class Saying(NamedTuple):
    source: HistoryMessage
    text: str
    standing: bool


@dataclass(frozen=True)
class Unfed:
    """The user's next messages that the profile has not been offered."""

    conversation: ConversationRecord
    messages: list[HistoryMessage]
    through_seq: int
    around: list[HistoryMessage]
    """The replies among them and the exchange before them, which show whose voice they are in."""


def read_unfed(connection: Connection, conversation_id: str) -> Unfed:
    conversation = get_conversation(connection, conversation_id)
    theirs = (messages.c.conversation_id == conversation_id, messages.c.role == "user", ~messages.c.retired)
    head = func.substr(messages.c.content, 1, _MESSAGE_CHARS)
    query = select(messages.c.role, head, *messages.c["seq", "name", "created_at"]).where(*theirs)
    query = query.where(messages.c.seq > conversation.fed_seq).order_by(messages.c.seq).limit(_PAGE_MESSAGES)
    page = [HistoryMessage(*row) for row in connection.execute(query)]
    through_seq = page[-1].seq if len(page) == _PAGE_MESSAGES else conversation.last_seq
    around = _around(connection, conversation_id, page[0].seq, page[-1].seq) if page else []
    if any(message.name for message in page):
        names = select(messages.c.name).where(*theirs, messages.c.name.is_not(None)).distinct().limit(2)
        # Where several people speak as `user`, only the one who bears the person's name is the person.
        if len(connection.execute(names).all()) > 1:
            own = (conversation.user or "").casefold()
            page = [each for each in page if each.name is None or each.name.casefold() == own]
    return Unfed(conversation, page, through_seq, around)


def _around(connection: Connection, conversation_id: str, first: int, last: int) -> list[HistoryMessage]:
    head = func.substr(messages.c.content, 1, AROUND_CHARS)
    live = select(messages.c.role, head, messages.c.seq).filter_by(
        conversation_id=conversation_id, retired=False
    )
    before = live.where(messages.c.seq < first).order_by(messages.c.seq.desc()).limit(2)
    rows = connection.execute(before).all()
    if first < last:
        among = live.where(messages.c.seq.between(first, last), messages.c.role == "assistant")
        rows = [*rows, *connection.execute(among)]
    return [HistoryMessage(*row) for row in rows if row.role in ("user", "assistant")]


def store_sayings(
    connection: Connection, unfed: Unfed, found: Sequence[Saying], role_play_seq: int | None
) -> None:
    """Does nothing if the conversation was fed, rewound, erased from or isolated since it was read."""
    source, seen = lock_conversation(connection, unfed.conversation.id), unfed.conversation
    if (source.fed_seq, source.epoch, source.revision) != (seen.fed_seq, seen.epoch, seen.revision):
        return
    change_conversation(connection, source, fed_seq=unfed.through_seq, role_play_seq=role_play_seq)
    if not found:
        return
    profile = lock_conversation(connection, ensure_profile(connection, source.owner, source.user).id)
    # A conversation may have its own zone and model. The profile is folded as the latest one would be.
    followed = {name: value for name, value in (source.settings or {}).items() if name in _FOLLOWED}
    revise(connection, profile, None, followed)
    known = _take_back(connection, profile, source.id, [each.source.seq for each in found])
    new = [each for each in found if each.source.seq not in known]
    for seq, (said, text, standing) in enumerate(new, profile.last_seq + 1):
        assert said.created_at
        copy = Message(seq=seq, role="user", content=text, status="complete", created_at=said.created_at)
        INSERT.run(connection, new_row(profile.id, copy))
        origin = {"source_id": source.id, "source_seq": said.seq, "said_at": said.created_at}
        place = {"conversation_id": profile.id, "seq": seq}
        connection.execute(sayings.insert(), place | origin | {"standing": standing, "unread": True})
    change_conversation(connection, profile, last_seq=profile.last_seq + len(new))


def ensure_profile(connection: Connection, owner: str, user: str | None) -> ConversationRecord:
    return (
        find_profile(connection, owner, user)
        or create_conversation(connection, owner, user=user, is_profile=True)[0]
    )


def _take_back(
    connection: Connection, profile: ConversationRecord, source_id: str, seqs: list[int]
) -> set[int]:
    """Of these messages, those that it has sayings from. Any that were withdrawn are to be read again.

    They keep their numbers, so that a person's corrections of them still hold.
    """
    held = (
        sayings.c.conversation_id == profile.id,
        sayings.c.source_id == source_id,
        sayings.c.source_seq.in_(seqs),
    )
    rows = connection.execute(select(sayings.c.seq, sayings.c.source_seq).where(*held)).all()
    if rows:
        copies = (messages.c.conversation_id == profile.id, messages.c.seq.in_([row.seq for row in rows]))
        back = (
            messages.update()
            .where(*copies, messages.c.retired)
            .values(retired=False)
            .returning(messages.c.seq)
        )
        mark_unread(connection, profile.id, connection.scalars(back).all(), True)
        resume_corrections(connection, profile, load_counter("estimate"))
    return {row.source_seq for row in rows}


def mark_unread(connection: Connection, profile_id: str, seqs: Sequence[int], unread: bool) -> None:
    if seqs:
        marked = sayings.update().where(
            sayings.c.conversation_id == profile_id, sayings.c.seq == bindparam("at")
        )
        connection.execute(marked.values(unread=unread), [{"at": seq} for seq in seqs])


def conversations_behind(connection: Connection, owner: str, user: str, default: str) -> list[str]:
    """Those that feed the person's profile and have more to offer it, last active first."""
    query = (
        select(conversations.c.id, revisions.c.settings)
        .join(revisions, revisions.c.conversation_id == conversations.c.id)
        .where(
            revisions.c.revision == conversations.c.revision,
            conversations.c.owner == owner,
            conversations.c.user == user,
            conversations.c.fed_seq < conversations.c.last_seq,
            conversations.c.importing_until.is_(None),
            ~conversations.c.is_profile,
            ~conversations.c.isolated,
        )
    )
    rows = connection.execute(query.order_by(conversations.c.updated_at.desc()))
    return [id for id, settings in rows if (settings or {}).get("profile", default) == "on"]
