"""A conversation's messages as a client that resends its history would hold them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Row, Select, or_, select

from threadkeep.context.matching import ENOUGH, Alignment, Run, Said, said_in
from threadkeep.objects import OPEN_STATUSES, ToolCall
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db.schema import messages
from threadkeep.store.turns.pictures import pictures_of
from threadkeep.store.turns.submission import Resent

SPARE_ROWS = 16


@dataclass
class Stored:
    """A stretch of a conversation's messages, without its notes."""

    conversation: ConversationRecord
    rows: list[Row[Any]]
    is_whole: bool
    """Whether it begins with the first."""
    call_ids: set[str]
    """Those in the client's history. Some clients drop a loop's calls and results once it has ended."""
    urls: dict[str, str] = field(default_factory=dict)
    """Of the rows' images in a prompt, by what a row lists."""
    spoken: list[Row[Any]] = field(init=False)
    """Those that a client's history would hold."""

    def __post_init__(self) -> None:
        final = (row for row in self.rows if row.status not in OPEN_STATUSES)
        self.spoken = [row for row in final if self._is_known(row)]

    def _is_known(self, row: Row[Any]) -> bool:
        if row.tool_calls or row.tool_call_id:
            ids = [call["id"] for call in row.tool_calls or ()] or [row.tool_call_id]
            return not self.call_ids.isdisjoint(ids)
        return row.status == "erased" or bool(row.content.strip() or row.images)

    @cached_property
    def said(self) -> list[Said]:
        return [
            Said(row.role, None)
            if row.status == "erased"
            else said_in(
                row.role,
                row.content,
                [ToolCall(**each) for each in row.tool_calls or ()],
                row.tool_call_id,
                [self.urls.get(each) for each in row.images] if row.images else (),
            )
            for row in self.spoken
        ]

    def seq_at(self, run: Run) -> int:
        return self.spoken[run.stored_end - 1].seq if run.stored_end else 0

    def after(self, run: Run) -> list[Row[Any]]:
        """What the client does not know of. A reply that failed is nothing to know."""
        seq = self.seq_at(run)
        later = (row for row in self.rows if row.seq > seq)
        return [
            row
            for row in later
            if row.content or row.images or row.tool_calls or row.tool_call_id or row.status in OPEN_STATUSES
        ]


@dataclass(frozen=True)
class Found:
    """A locked conversation, and how a request lines up with it."""

    stored: Stored
    alignment: Alignment
    continues: bool = False
    """The request ends with the conversation's last reply."""
    is_new: bool = False

    @cached_property
    def later(self) -> list[Row[Any]]:
        return self.stored.after(self.alignment.last)

    def may_be_a_strangers(self, resent: Resent) -> bool:
        """It has no more than a short opening in common with the request."""
        in_common = sum(run.length for run in self.alignment.runs)
        return not (resent.name or resent.user) and in_common < ENOUGH


def load(
    connection: Connection,
    conversation: ConversationRecord,
    resent: Resent,
    limit: int | None,
    below: int | None = None,
) -> Stored:
    """The newest live ones. With `below`, those before it, and enough to tell that more follow."""
    query = _live(conversation.id).where(messages.c.seq < (below or conversation.last_seq + 1))
    rows = connection.execute(query.order_by(messages.c.seq.desc()).limit(limit)).all()
    following = (
        _next_live(connection, conversation.id, below) if below and below <= conversation.last_seq else []
    )
    return _stored(connection, conversation, resent, [*reversed(rows), *following], len(rows) != limit)


def load_opening(
    connection: Connection, conversation: ConversationRecord, resent: Resent, limit: int
) -> Stored:
    rows = connection.execute(_live(conversation.id).order_by(messages.c.seq).limit(limit)).all()
    return _stored(connection, conversation, resent, rows, True)


def load_retired(connection: Connection, conversation: ConversationRecord, resent: Resent) -> Stored:
    query = _spoken(conversation.id).where(messages.c.retired).order_by(messages.c.seq)
    return _stored(connection, conversation, resent, connection.execute(query).all(), False)


def has_erased(connection: Connection, conversation: ConversationRecord) -> bool:
    erased = select(messages.c.seq).filter_by(conversation_id=conversation.id, status="erased")
    return conversation.epoch > 0 and connection.scalar(erased.limit(1)) is not None


def _stored(
    connection: Connection,
    conversation: ConversationRecord,
    resent: Resent,
    rows: Sequence[Row[Any]],
    is_whole: bool,
) -> Stored:
    entries = [each for row in rows if row.images for each in row.images]
    pictures = zip(entries, pictures_of(connection, conversation.id, entries), strict=True)
    urls = {entry: picture.url for entry, picture in pictures if picture}
    return Stored(conversation, list(rows), is_whole, resent.call_ids, urls)


def _next_live(connection: Connection, conversation_id: str, first_seq: int) -> list[Row[Any]]:
    has_text = or_(
        messages.c.content != "",
        messages.c.images.is_not(None),
        messages.c.tool_calls.is_not(None),
        messages.c.status.in_(OPEN_STATUSES),
    )
    query = _live(conversation_id).where(messages.c.seq >= first_seq, has_text)
    return list(connection.execute(query.order_by(messages.c.seq).limit(2)))


def _live(conversation_id: str) -> Select[*tuple[Any, ...]]:
    return _spoken(conversation_id).where(~messages.c.retired)


def _spoken(conversation_id: str) -> Select[*tuple[Any, ...]]:
    return select(
        *messages.c["seq", "role", "status", "content", "images", "tool_calls", "tool_call_id"]
    ).where(messages.c.conversation_id == conversation_id, messages.c.role != "system")
