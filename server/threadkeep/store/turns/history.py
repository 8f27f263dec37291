"""Loads what a prompt or a fold is built from. Each read is bounded by tokens, never by the history."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, bindparam, select

from threadkeep.context.attachments import Attachment
from threadkeep.context.budget import Budget
from threadkeep.context.history import HistoryMessage, message_tokens, next_group
from threadkeep.context.pictures import marked
from threadkeep.context.ranges import without
from threadkeep.objects import OPEN_STATUSES, SeqRange, Statement, ToolCall
from threadkeep.store.conversations.records import ConversationRecord, get_conversation
from threadkeep.store.db.cache import cache_of
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import IS_IN_FORCE, IS_OPEN, IS_PINNED, messages, retirements
from threadkeep.store.summaries.versions import current_statements
from threadkeep.store.turns.attachments import attachments_in, document_rows, openings, to_attachment
from threadkeep.store.turns.pictures import pictures_of
from threadkeep.store.turns.steadiness import as_last_shown, note_shown
from threadkeep.text.tokens import MESSAGE_OVERHEAD, TokenCounter

_PAGE_ROWS = 128

_FIELDS = messages.c[
    "role", "content", "seq", "name", "created_at", "images", "tool_calls", "tool_call_id", "is_error"
]
_IN_CONVERSATION = messages.c.conversation_id == bindparam("conversation")
_BETWEEN = (
    select(*_FIELDS, messages.c.tokens, messages.c.tokenizer, messages.c.status)
    .where(
        _IN_CONVERSATION,
        messages.c.seq > bindparam("after"),
        messages.c.seq < bindparam("before"),
        ~messages.c.retired,
    )
    .limit(_PAGE_ROWS)
)
_NEWEST_FIRST = Prepared(_BETWEEN.order_by(messages.c.seq.desc()))
_OLDEST_FIRST = Prepared(_BETWEEN.order_by(messages.c.seq))
_PINNED = Prepared(select(*_FIELDS).where(_IN_CONVERSATION, IS_PINNED).order_by(messages.c.seq))
_OLDEST_OPEN = Prepared(
    select(messages.c.seq).where(_IN_CONVERSATION, IS_OPEN).order_by(messages.c.seq).limit(1)
)
_RETIRED = select(retirements.c.first_seq, retirements.c.last_seq).where(
    retirements.c.conversation_id == bindparam("conversation"),
    retirements.c.last_seq > bindparam("after"),
    IS_IN_FORCE,
)


@dataclass(frozen=True)
class Recollection:
    """A conversation as it stood just before one `seq`."""

    conversation: ConversationRecord
    before_seq: int
    pinned: list[HistoryMessage]
    statements: Sequence[Statement]
    messages: list[HistoryMessage]
    """The newest messages that are unsummarised or in the recent share, oldest first."""
    has_older: bool
    retired: list[SeqRange]
    documents: Sequence[Attachment]
    has_newer_summary: bool = False

    def room(self, budget: Budget) -> int:
        return budget.room(self.conversation.system, self.pinned, self.documents)

    def first_seq(self, recent: Sequence[HistoryMessage]) -> int:
        return recent[0].seq if recent else self.before_seq

    def gap_before(self, recent: Sequence[HistoryMessage]) -> list[SeqRange]:
        """The live messages between the summary's end and these."""
        return without(self.conversation.summary_through_seq + 1, self.first_seq(recent) - 1, self.retired)


def _to_history(
    connection: Connection, conversation_id: str, row: Any, tokens: int | None = None
) -> HistoryMessage:
    message = HistoryMessage(row.role, row.content, row.seq, row.name, row.created_at, tokens)
    if row.images:
        message.content = marked(row.content, row.images)
        message.images = pictures_of(connection, conversation_id, row.images)
    if row.tool_calls or row.tool_call_id:
        message.tool_calls = [ToolCall(**call) for call in row.tool_calls or ()]
        message.tool_call_id, message.is_error = row.tool_call_id, row.is_error
    return message


def pinned_messages(connection: Connection, conversation_id: str) -> list[HistoryMessage]:
    return [
        _to_history(connection, conversation_id, row)
        for row in _PINNED.rows(connection, conversation=conversation_id)
    ]


def pinned_in(connection: Connection, conversation: ConversationRecord) -> list[HistoryMessage]:
    """Asks the database only if the record says that there are any."""
    return pinned_messages(connection, conversation.id) if conversation.has_pins else []


def check_pins(connection: Connection, conversation: ConversationRecord, budget: Budget) -> None:
    """Refuses a change that has just put the system prompt and what is pinned over their limit."""
    rows = document_rows(connection, conversation.id) if conversation.has_documents else ()
    pinned = [to_attachment(row) for row in rows if row.pinned]
    documents = openings(connection, conversation.id, pinned, budget.count, budget.tokens // 2)
    budget.check_standing(conversation.system, pinned_messages(connection, conversation.id), documents)


def oldest_open_seq(connection: Connection, conversation_id: str) -> int | None:
    return next((seq for (seq,) in _OLDEST_OPEN.rows(connection, conversation=conversation_id)), None)


def recollect(
    connection: Connection,
    conversation_id: str,
    open_seq: int | None,
    count: TokenCounter,
    max_tokens: int,
    *,
    summary: Literal["current", "to show", "steady"] = "current",
) -> Recollection:
    """The conversation as it stood before its oldest open reply, or with no `open_seq`, as it stands now.

    A summary `to show` is the current one, for a prompt. A `steady` one may still be the last prompt's.
    """
    conversation = get_conversation(connection, conversation_id)
    shown = as_last_shown(connection, conversation) if summary == "steady" else None
    conversation, statements = shown or (conversation, current_statements(connection, conversation))
    if open_seq and summary != "current":
        note_shown(connection, conversation, statements)
    before_seq = open_seq or conversation.last_seq + 1
    span = _span(conversation, before_seq)
    if conversation.shown_after is not None:
        span["after"] = conversation.shown_after
    # Messages before that reply are final, and change only with the epoch, so only the new ones are read.
    cache = cache_of(connection)
    key = ("history", conversation.number, conversation.epoch, span["after"], count.name)
    known = [message for message in cache.get(key) or () if message.seq < before_seq]
    unread = span | {"after": known[0].seq} if known else span
    newest, has_older = _take(connection, _NEWEST_FIRST, unread, count, max_tokens)
    newest += known
    is_all = not has_older and _size(newest, count) <= max_tokens
    if known and not is_all:
        newest, has_older = _take(connection, _NEWEST_FIRST, span, count, max_tokens)
    elif open_seq and is_all:
        cache.put(key, newest)
    if newest and newest[-1].role == "tool" and not has_older:
        # The summary took in the call while it was still waiting for these results.
        earlier = span | {"after": 0, "before": newest[-1].seq}
        older = _take(connection, _NEWEST_FIRST, earlier, count, max_tokens)[0]
        newest = newest + older[: next_group(older, 0) + 1]
    return Recollection(
        conversation=conversation,
        before_seq=before_seq,
        pinned=[message for message in pinned_in(connection, conversation) if message.seq < before_seq],
        statements=statements,
        messages=newest[::-1],
        has_older=has_older and newest[-1].seq > conversation.summary_through_seq + 1,
        # A rewind raises the epoch, so at 0 nothing is retired.
        retired=list(connection.execute(_RETIRED, span)) if conversation.epoch else [],
        documents=attachments_in(connection, conversation, count, max_tokens),
        has_newer_summary=bool(shown),
    )


def _size(messages: Iterable[HistoryMessage], count: TokenCounter) -> int:
    return sum(
        message_tokens(each, count) if each.tool_calls else (each.tokens or 0) + MESSAGE_OVERHEAD
        for each in messages
        if each.tokens or each.tool_calls
    )


def _span(conversation: ConversationRecord, before_seq: int) -> dict[str, Any]:
    return {"conversation": conversation.id, "after": conversation.summary_through_seq, "before": before_seq}


def oldest_unsummarised(
    connection: Connection,
    conversation: ConversationRecord,
    before_seq: int,
    count: TokenCounter,
    max_tokens: int,
    read_seq: int = 0,
) -> tuple[list[HistoryMessage], bool]:
    """The messages that a fold takes next, and whether there are more below `before_seq`."""
    span = _span(conversation, before_seq) | {"after": max(conversation.summary_through_seq, read_seq - 1)}
    return _take(connection, _OLDEST_FIRST, span, count, max_tokens)


def history_at(
    connection: Connection, conversation_id: str, ranges: Iterable[SeqRange]
) -> list[HistoryMessage]:
    """Retired or not: a receipt names what was live at its time."""
    query = select(*_FIELDS).where(messages.c.conversation_id == conversation_id).order_by(messages.c.seq)
    return [
        _to_history(connection, conversation_id, row)
        for first, last in ranges
        for row in connection.execute(query.where(messages.c.seq.between(first, last))).all()
    ]


def history_by_seq(
    connection: Connection, conversation_id: str, seqs: Iterable[int], *, live: bool = False
) -> dict[int, HistoryMessage]:
    query = select(*_FIELDS).where(
        messages.c.conversation_id == conversation_id, messages.c.seq.in_(set(seqs))
    )
    if live:
        query = query.where(~messages.c.retired, messages.c.status.not_in((*OPEN_STATUSES, "erased")))
    return {row.seq: _to_history(connection, conversation_id, row) for row in connection.execute(query).all()}


def _take(
    connection: Connection,
    query: Prepared,
    span: dict[str, Any],
    count: TokenCounter,
    max_tokens: int,
) -> tuple[list[HistoryMessage], bool]:
    """Reads up to and including the first message that passes `max_tokens`. Says whether more follow.

    Going back, it reads on to the call of any result, and a group that will be cut counts only in part.
    """
    taken: list[HistoryMessage] = []
    total = results = 0
    while True:
        rows = query.rows(connection, **span)
        for row in rows:
            if total > max_tokens:
                return taken, True
            message = _to_history(connection, span["conversation"], row, row.tokens)
            if row.status in OPEN_STATUSES:
                message.content, message.tokens = "", 0
            elif row.tokenizer != count.name:
                message.tokens = count(message.content, stop_after=max_tokens)
            taken.append(message)
            if not (row.tool_calls or row.role == "tool"):
                total += message.tokens + MESSAGE_OVERHEAD if message.tokens else 0
            elif query is _OLDEST_FIRST:
                total += message_tokens(message, count)
            elif row.role == "tool":
                results += message_tokens(message, count)
            else:
                size, results = results + message_tokens(message, count), 0
                total += size if size <= max_tokens else max_tokens // 4 + 1
        if len(rows) < _PAGE_ROWS:
            return taken, False
        span = span | {"before" if query is _NEWEST_FIRST else "after": taken[-1].seq}
