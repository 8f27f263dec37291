"""For a client that names a conversation, or a reply in one, and sends only what is new."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from sqlalchemy import Connection

from threadkeep.bodies import NewMessage
from threadkeep.context.layout.common import paragraphs
from threadkeep.context.matching import Said, said_in
from threadkeep.errors import ConflictError, NotFoundError
from threadkeep.objects import Message, Turn
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations import forking
from threadkeep.store.conversations.messages import check_open, find_messages
from threadkeep.store.conversations.records import ConversationRecord, lock_conversation
from threadkeep.store.conversations.transcripts import SAYS_SOMETHING
from threadkeep.store.db.schema import IS_OPEN, messages
from threadkeep.store.turns import marks
from threadkeep.store.turns.pictures import pictures_of
from threadkeep.store.turns.resending import with_images_stored
from threadkeep.store.turns.submission import ErasedMessage, Placement, Resent, images_of
from threadkeep.store.turns.systems import lasting_system
from threadkeep.text.tokens import TokenCounter

_IS_LIVE = ~messages.c.retired
_IS_SPOKEN = _IS_LIVE & (messages.c.role != "system") & (SAYS_SOMETHING | IS_OPEN)


class Link(NamedTuple):
    conversation_id: str
    after: int | None = None
    """The reply that the messages follow. With none, they follow whatever is newest."""


@dataclass(frozen=True, kw_only=True)
class Chained(Resent):
    """Its `history` holds only what is new, which may be nothing. Its `system` outlasts the turn."""

    link: Link
    own_system: str | None

    @property
    def begun(self) -> str:
        """In these protocols an assistant's message is always a finished one."""
        return ""


def place_chained(connection: Connection, actor: Actor, chained: Chained, count: TokenCounter) -> Placement:
    """Nothing is retired but a broken reply that the client was never given. A departure forks."""
    id, after = chained.link
    conversation = lock_conversation(connection, id, actor.owner)
    check_open(conversation)
    if after is None:
        later = _earlier_try(connection, id, chained)
    else:
        _check_is_a_reply(connection, id, after)
        later = find_messages(connection, id, messages.c.seq > after, _IS_SPOKEN, limit=len(chained.said) + 2)
        marks.stop_waiting(connection, id, after)
    repeated = _agreeing(_said(connection, id, later), chained.said)
    stored, rest = later[:repeated], later[repeated:]
    kept_seq = stored[-1].seq if stored else after or conversation.last_seq
    is_broken = False
    if chained.is_retry and repeated == len(chained.said) and [each.role for each in rest] == ["assistant"]:
        if not (is_broken := rest[0].status == "interrupted"):
            return Placement(
                conversation, earlier=Turn(message=stored[-1] if stored else None, reply=rest[0])
            )
        kept_seq = rest[0].seq - 1
    is_fork = bool(rest) and not is_broken
    inherited = lasting_system(connection, conversation, after if is_fork else None)
    if is_fork:
        conversation = forking.fork(connection, id, actor, kept_seq, count, is_edit=True)
    unseen = list(chained.history[repeated:])
    reopens = False
    if unseen and unseen[0].role == "tool":
        # A reply that failed must not have closed the calls.
        unfailed = (_IS_LIVE, messages.c.status != "failed")
        for last in find_messages(connection, conversation.id, *unfailed, limit=1, newest_first=True):
            reopens, kept_seq = last.seq < conversation.last_seq and bool(stored or after), last.seq
            unseen = _with_late_results_erased(unseen) if last.status == "erased" else unseen
    unseen = [with_images_stored(connection, conversation, each, chained.files) for each in unseen]
    newest = unseen.pop() if unseen and unseen[-1].role == "user" else None
    return Placement(
        conversation,
        system=paragraphs(chained.own_system, chained.system or inherited) or None,
        rewind_to=kept_seq if is_broken or reopens else None,
        unseen=unseen,
        content=newest.content if newest else None,
        images=images_of(newest) if newest else (),
        answers=stored[-1].seq if stored and repeated == len(chained.said) else None,
        is_unnamed=is_fork,
        is_the_users=after is None and bool(chained.user) and _is_nobodys_yet(connection, conversation),
    )


def _is_nobodys_yet(connection: Connection, conversation: ConversationRecord) -> bool:
    """OpenAI's way to create a conversation has no `user`, so its first turn is the first to tell."""
    if conversation.user or conversation.overrides.group:
        return False
    return not find_messages(connection, conversation.id, (messages.c.fence > 0) | IS_OPEN, limit=1)


def _with_late_results_erased(unseen: list[NewMessage]) -> list[NewMessage]:
    """A group is erased whole. To refuse its late results would end the chat."""
    late = len(list(takewhile(lambda each: each.role == "tool", unseen)))
    return [*[ErasedMessage.of("tool")] * late, *unseen[late:]]


def _check_is_a_reply(connection: Connection, conversation_id: str, seq: int) -> None:
    """An erased one will do, so that an erasure does not end the chat."""
    found = find_messages(connection, conversation_id, messages.c.seq == seq, messages.c.role == "assistant")
    if not found:
        raise NotFoundError("There is no such response. Check `previous_response_id`.")
    if found[0].retired:
        raise ConflictError("That response has been retired by a rewind or an edit. Name a live one.")


def _earlier_try(connection: Connection, conversation_id: str, chained: Chained) -> list[Message]:
    """What an earlier try of this request left at the conversation's end: its messages, and any reply."""
    sent = chained.said
    tail = find_messages(connection, conversation_id, _IS_SPOKEN, limit=len(sent) + 1, newest_first=True)[
        ::-1
    ]
    said = _said(connection, conversation_id, tail)
    if sent and chained.is_retry and said[:-1] == sent and tail[-1].role == "assistant":
        return tail
    # Words that are said twice are new, unless the first time got no answer.
    newest = find_messages(connection, conversation_id, _IS_LIVE, limit=1, newest_first=True)
    starts = range(len(said)) if newest and newest[0].status == "failed" else ()
    return next((tail[start:] for start in starts if said[start:] == sent[: len(said) - start]), [])


def _said(connection: Connection, conversation_id: str, stored: Sequence[Message]) -> list[Said]:
    return [
        said_in(
            each.role,
            each.content,
            each.tool_calls,
            each.tool_call_id,
            [it.url if it else None for it in pictures_of(connection, conversation_id, each.images)],
        )
        for each in stored
    ]


def _agreeing(stored: Sequence[Said], sent: Sequence[Said]) -> int:
    differing = (n for n, (theirs, mine) in enumerate(zip(stored, sent, strict=False)) if theirs != mine)
    return next(differing, min(len(stored), len(sent)))
