"""For a client that resends its history: finds the conversation, and what in the request is new to it."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, takewhile
from typing import Any

from sqlalchemy import Connection, Row, Select, or_, select

from threadkeep.bodies import NewMessage
from threadkeep.context import matching
from threadkeep.context.matching import ENOUGH, Match, Said, said_in
from threadkeep.context.pictures import ImageFile, ids_in
from threadkeep.errors import NotFoundError
from threadkeep.objects import OPEN_STATUSES, ToolCall, Turn
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations import forking
from threadkeep.store.conversations.images import keep_image, mark_used
from threadkeep.store.conversations.messages import check_open, get_message
from threadkeep.store.conversations.records import (
    ConversationRecord,
    create_conversation,
    find_by_key,
    get_conversation,
    lock_conversation,
    lock_row,
)
from threadkeep.store.db.schema import messages
from threadkeep.store.turns import marks
from threadkeep.store.turns.pictures import pictures_of
from threadkeep.store.turns.submission import ErasedResult, Placement, Resent, images_of
from threadkeep.text.tokens import TokenCounter

_MAX_PROBES = 500
_SPARE_ROWS = 16
_FRESH_SECONDS = 3600


@dataclass
class _Stored:
    """The newest of a conversation's live messages."""

    conversation: ConversationRecord
    rows: list[Row[Any]]
    is_whole: bool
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

    def seq_at(self, match: Match) -> int:
        return self.spoken[match.stored_end - 1].seq if match.stored_end else 0

    def after(self, match: Match) -> list[Row[Any]]:
        """What the client does not know of. A reply that failed is nothing to know."""
        seq = self.seq_at(match)
        later = (row for row in self.rows if row.seq > seq)
        return [
            row
            for row in later
            if row.content or row.images or row.tool_calls or row.tool_call_id or row.status in OPEN_STATUSES
        ]


def _find_named(connection: Connection, owner: str, name: str) -> ConversationRecord | None:
    with suppress(NotFoundError):
        return get_conversation(connection, name, owner)
    return find_by_key(connection, owner, name)


def place_resent(connection: Connection, actor: Actor, resent: Resent, count: TokenCounter) -> Placement:
    said = resent.said
    stored, match = (_named if resent.name else _searched)(connection, actor.owner, resent)
    conversation = stored.conversation
    check_open(conversation)
    kept_seq, later = stored.seq_at(match), stored.after(match)
    is_all_stored = match.sent_end == len(said) and said[-1].role in ("user", "tool")
    if is_all_stored and len(later) == 1 and _is_its_reply(later[0], resent):
        asked, reply = (get_message(connection, conversation.id, seq) for seq in (kept_seq, later[0].seq))
        return Placement(conversation, earlier=Turn(message=asked, reply=reply))

    # With nothing in common there is nothing to depart from, and the messages are simply added.
    departs = later and match.length
    if departs and not resent.name:
        conversation = forking.fork(connection, conversation.id, actor, kept_seq, count, is_edit=True)
    marks.stop_waiting(connection, conversation.id, kept_seq)
    unseen = list(resent.history[match.sent_end :])
    # A reply that failed is unknown to the client, so it must not have closed the calls.
    reopens = match.length and unseen and unseen[0].role == "tool" and conversation.last_seq > kept_seq
    if match.length and stored.spoken[match.stored_end - 1].status == "erased":
        unseen = with_late_results_erased(unseen)
    if resent.files:
        unseen = [with_images_stored(connection, conversation, each, resent.files) for each in unseen]
    newest = unseen.pop() if unseen and unseen[-1].role == "user" else None
    by_index = matching.marks(actor.owner, conversation.user, said) if unseen else {}
    return Placement(
        conversation,
        # One found by its history may have begun with a stranger, whose system prompt must not carry over.
        system=resent.system or (conversation.system if resent.name else None),
        rewind_to=kept_seq if (departs and resent.name) or reopens else None,
        unseen=unseen,
        marks={index - match.sent_end: mark for index, mark in by_index.items() if index >= match.sent_end},
        content=newest.content if newest else None,
        images=images_of(newest) if newest else (),
        name=newest.name if newest else None,
        # So that a reply which is asked for again is sure to be shown them.
        answers=kept_seq if is_all_stored and said[-1].images else None,
        is_unnamed=not resent.name and bool(departs or not match.length),
    )


def with_late_results_erased(unseen: list[NewMessage]) -> list[NewMessage]:
    """A group is erased whole. To refuse its late results would refuse every history that follows."""
    late = len(list(takewhile(lambda each: each.role == "tool", unseen)))
    return [*[ErasedResult.model_construct(role="tool", content="")] * late, *unseen[late:]]


def with_images_stored(
    connection: Connection,
    conversation: ConversationRecord,
    message: NewMessage,
    files: Mapping[str, ImageFile],
) -> NewMessage:
    entries = [
        keep_image(connection, conversation.id, conversation.owner, files[url], None) if url in files else url
        for url in images_of(message)
    ]
    if ids := ids_in(entries):
        mark_used(connection, conversation.id, ids)
    return message.model_copy(update={"images": entries}) if ids else message


def _is_its_reply(row: Row[Any], resent: Resent) -> bool:
    """Whether a request that is all stored repeats one that is being answered, rather than asks anew."""
    if row.status in OPEN_STATUSES:
        return resent.is_retry or bool(resent.name or resent.user)
    return resent.is_retry and row.role == "assistant" and row.status in ("complete", "truncated", "filtered")


def _named(connection: Connection, owner: str, resent: Resent) -> tuple[_Stored, Match]:
    assert resent.name
    said = resent.said
    found = _find_named(connection, owner, resent.name) or _create(connection, owner, resent)
    conversation = lock_conversation(connection, found.id)
    stored = _load(connection, conversation, resent, len(said) + _SPARE_ROWS)
    nothing = Match(0, len(stored.spoken), 0)
    if len(said) == 1 and said[0].role != "tool":
        # Said twice, it is new, unless the first time is still unanswered.
        is_unanswered = stored.said[-1:] == said and stored.rows[-1].status != "cancelled"
        match = matching.match_at_the_end(said, stored.said, is_retry=resent.is_retry or is_unanswered)
        return stored, match or nothing
    # A call has one result, so one that comes again is never new.
    may_be_stored = resent.is_retry or said[-1].role == "tool"
    if match := matching.match_at_the_end(said, stored.said, is_retry=may_be_stored):
        return stored, match
    stored = stored if stored.is_whole else _load(connection, conversation, resent, None)
    return stored, matching.match_anywhere(said, stored.said) or Match(0, len(stored.spoken), 0)


def _searched(connection: Connection, owner: str, resent: Resent) -> tuple[_Stored, Match]:
    newest_first = reversed(matching.marks(owner, resent.user, resent.said).items())
    for index, mark in islice(newest_first, _MAX_PROBES):
        found = []
        # Locked in one order, and before they are read: two strangers must not both continue one.
        for conversation_id, seq, waiting_since in sorted(marks.places_marked(connection, mark)):
            lock_row(connection, conversation_id)
            if candidate := _checked(connection, owner, resent, index, conversation_id, seq):
                found.append((_fitness(resent, *candidate, waiting_since), candidate))
        if found:
            return max(found, key=lambda each: each[0])[1]
    return _Stored(_create(connection, owner, resent), [], True, set()), Match(0, 0, 0)


def _checked(
    connection: Connection, owner: str, resent: Resent, index: int, conversation_id: str, seq: int
) -> tuple[_Stored, Match] | None:
    """The match, if the sent reply at `index` really is the marked one at `seq`."""
    try:
        conversation = get_conversation(connection, conversation_id, owner)
    except NotFoundError:
        return None
    # Strangers who share a short opening must not be turned away because one of them has finished.
    if conversation.user != resent.user or (conversation.closed and not resent.user and index < ENOUGH - 1):
        return None
    rows = 2 * len(resent.said) + _SPARE_ROWS
    stored = _load(connection, conversation, resent, rows, below=seq + rows)
    if not stored.is_whole and not resent.user:
        stored = _load(connection, conversation, resent, None, below=seq + rows)
    if stored.rows and stored.rows[-1].seq < conversation.last_seq:
        stored = _Stored(
            conversation,
            stored.rows + _next_live(connection, conversation_id, seq + rows),
            stored.is_whole,
            resent.call_ids,
            stored.urls,
        )
    place = next((n for n, row in enumerate(stored.spoken) if row.seq == seq), None)
    if place is None:
        return None
    match = matching.match_around(resent.said, stored.said, index + 1, place + 1)
    is_enough = (match.is_from_the_start and stored.is_whole) or (resent.user and match.length >= ENOUGH)
    return (stored, match) if is_enough else None


def _fitness(resent: Resent, stored: _Stored, match: Match, waiting_since: float) -> tuple[float, ...]:
    """Among equals, the one that has waited longest within the hour, so that strangers keep their order."""
    later = stored.after(match)
    is_all_stored = match.sent_end == len(resent.history)
    return (
        resent.is_retry and is_all_stored and len(later) <= 1,
        # The newest message does not count, since a stranger may have gone on with the same words.
        match.length - is_all_stored,
        not later,
        stored.conversation.system == resent.system,
        waiting_since > time.time() - _FRESH_SECONDS,
        -waiting_since,
    )


def _load(
    connection: Connection,
    conversation: ConversationRecord,
    resent: Resent,
    limit: int | None,
    below: int | None = None,
) -> _Stored:
    query = _live(conversation.id).where(messages.c.seq < (below or conversation.last_seq + 1))
    rows = connection.execute(query.order_by(messages.c.seq.desc()).limit(limit)).all()
    entries = [each for row in rows if row.images for each in row.images]
    pictures = zip(entries, pictures_of(connection, conversation.id, entries), strict=True)
    urls = {entry: picture.url for entry, picture in pictures if picture}
    return _Stored(conversation, list(reversed(rows)), len(rows) != limit, resent.call_ids, urls)


def _next_live(connection: Connection, conversation_id: str, first_seq: int) -> list[Row[Any]]:
    """Enough of what follows to tell that the conversation has gone on."""
    has_text = or_(
        messages.c.content != "",
        messages.c.images.is_not(None),
        messages.c.tool_calls.is_not(None),
        messages.c.status.in_(OPEN_STATUSES),
    )
    query = _live(conversation_id).where(messages.c.seq >= first_seq, has_text)
    return list(connection.execute(query.order_by(messages.c.seq).limit(2)))


def _live(conversation_id: str) -> Select[*tuple[Any, ...]]:
    return select(
        *messages.c["seq", "role", "status", "content", "images", "tool_calls", "tool_call_id"]
    ).where(messages.c.conversation_id == conversation_id, ~messages.c.retired, messages.c.role != "system")


def _create(connection: Connection, owner: str, resent: Resent) -> ConversationRecord:
    return create_conversation(connection, owner, key=resent.name, user=resent.user)[0]
