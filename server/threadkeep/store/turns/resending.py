"""For a client that resends its history: what in the request is new, and what that takes the place of.

Nothing is retired unless the request shows an edit, and nothing is stored or sent that may be erased text.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Row

from threadkeep.bodies import NewMessage
from threadkeep.context.matching import ENOUGH, Said, newest_start
from threadkeep.context.pictures import ImageFile, ids_in
from threadkeep.errors import InvalidRequestError
from threadkeep.objects import OPEN_STATUSES, Turn
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations import forking
from threadkeep.store.conversations.images import keep_image, mark_used
from threadkeep.store.conversations.messages import check_open, find_messages, get_message
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db.schema import messages
from threadkeep.store.turns import marks
from threadkeep.store.turns.finding import find_resent
from threadkeep.store.turns.stored import Found, has_erased, load_opening, load_retired
from threadkeep.store.turns.submission import ErasedMessage, Placement, Resent, images_of
from threadkeep.text.tokens import TokenCounter

_MOST_ASIDES = 100
_MOST_MARKED = 1000


class MayBeErased(InvalidRequestError):
    """If nothing stands after the erased message, the client may have dropped it too, and has to get past."""

    def __init__(self, conversation_id: str, seq: int, *, is_final: bool) -> None:
        self.to_note = None if is_final else (conversation_id, seq)
        way_out = "Send it after that message and its reply." if is_final else "If it is new, send it again."
        super().__init__(
            f"The last message stands where message {seq} was erased, and may be the same text. {way_out}"
        )


def place_resent(
    connection: Connection, actor: Actor, resent: Resent, count: TokenCounter, hidden_id: str | None
) -> Placement:
    found = find_resent(connection, actor.owner, resent, hidden_id)
    conversation = found.stored.conversation
    check_open(conversation)
    if earlier := _repeated_turn(connection, found, resent):
        return Placement(conversation, earlier=earlier)
    found = _past_an_erased_end(connection, found, resent)
    reading = _Reading(connection, found, resent)
    kept_seq, start = found.stored.seq_at(found.alignment.last), found.alignment.last.sent_end

    rewind_to = None
    if found.continues or (resent.name and found.later and reading.shows_an_edit()):
        rewind_to = kept_seq
    elif resent.name and reading.starts_over():
        rewind_to = kept_seq = 0
    elif found.later and not resent.name:
        conversation = forking.fork(connection, conversation.id, actor, kept_seq, count, is_edit=True)
    elif found.later:
        start = reading.start_beside()
    fresh = reading.fresh(start)
    # A reply that failed, or a note, is unknown to the client, so it must not have closed the calls.
    if (
        fresh
        and resent.said[start].role == "tool"
        and reading.last.length
        and conversation.last_seq > kept_seq
    ):
        rewind_to = kept_seq
    marks.stop_waiting(connection, conversation.id, kept_seq)

    if resent.files:
        fresh = {
            index: with_images_stored(connection, conversation, each, resent.files)
            for index, each in fresh.items()
        }
    at_last = len(resent.said) - 1
    newest = fresh.pop(at_last) if at_last in fresh and resent.said[-1].role == "user" else None
    by_index = resent.marks(actor.owner, conversation.user) if reading.may_mark(fresh) else {}
    oldest = len(resent.said) - _MOST_MARKED
    is_a_fork = conversation is not found.stored.conversation
    is_cut = rewind_to is not None or (is_a_fork and not found.may_be_a_strangers(resent))
    return Placement(
        conversation,
        # One found by its history may have begun with a stranger, whose system prompt must not carry over.
        system=resent.system or (conversation.system if resent.name else None),
        rewind_to=rewind_to,
        unseen=list(fresh.values()),
        notes=_notes_after(connection, found.stored.conversation, kept_seq) if is_cut else (),
        marks={n: by_index[index] for n, index in enumerate(fresh) if index >= oldest and index in by_index},
        content=newest.content if newest else None,
        images=images_of(newest) if newest else (),
        name=newest.name if newest else None,
        # So that a reply which is asked for again is sure to be shown them.
        answers=kept_seq if start == len(resent.said) and start and resent.said[-1].images else None,
        is_unnamed=not resent.name and (found.is_new or is_a_fork),
        is_new=found.is_new,
        asides=reading.asides(),
        continues=found.later[-1].seq if found.continues else None,
    )


class _Reading:
    """What a request's messages are to the conversation that it was lined up with."""

    def __init__(self, connection: Connection, found: Found, resent: Resent) -> None:
        self._connection, self._found, self._resent = connection, found, resent
        self._stored, self._conversation = found.stored, found.stored.conversation
        self._said, self._past = resent.said, newest_start(resent.said)
        self.last = last = found.alignment.last
        self._moved = {
            index
            for run in found.alignment.others
            if run.solid > 1 and run.sent_start >= last.sent_end
            for index in range(run.sent_start, min(run.sent_end, self._past))
            if not self._said[index].ids
        }
        self._older = [index for index in range(last.sent_end, self._past) if index not in self._moved]
        """The new messages before the newest."""
        self._is_of_a_group = self._conversation.overrides.group or resent.joins_others_in(self._conversation)

    def shows_an_edit(self) -> bool:
        """Rather than a history that leaves messages out, or is another person's."""
        last, later = self.last, self._found.later
        following = (
            self._said[self._older[0] :] if self._older else self._said[max(self._past, last.sent_end) :]
        )
        is_of_replies = all(row.role != "user" for row in later)
        if following and not self._resent.is_whole:
            # An edit puts one message in the place of another. A loop that the client dropped is no obstacle.
            is_like = (following[0].role == "user") == (later[0].role == "user")
            if not is_like or (self._older and not is_of_replies and not self._is_a_retired_branch()):
                return False
        if is_of_replies:
            return last.length > 0
        is_sure_of_the_place = (
            last.solid >= ENOUGH
            or (last.length > 1 and len(later) <= ENOUGH + 1)
            or (last.sent_end == last.stored_end and self._stored.is_whole)
            or any(self._said[mine].ids for mine, _ in last.pairs)
        )
        return is_sure_of_the_place and not self._is_of_a_group

    def starts_over(self) -> bool:
        """Only a client that always sends everything can show that the first message is another."""
        if self.last.length or self._is_of_a_group or not (self._resent.is_whole and self._stored.spoken):
            return False
        return self._past < len(self._said) and (not self._older or self._is_a_retired_branch())

    def start_beside(self) -> int:
        """If what is stored later stays, the newest is said again: results with their call."""
        start = min(self.last.sent_end, self._past)
        while 0 < start < len(self._said) and self._said[start].role == "tool":
            start -= 1
        return start

    def fresh(self, start: int) -> dict[int, NewMessage]:
        """What to store, by its index in the request."""
        history, fresh = self._resent.history, {}
        suspect = self._roles_that_may_be_erased() if self._older else set()
        # A group is erased whole. To refuse its late results would refuse every history that follows.
        is_erased = self.last.length > 0 and self._stored.said[self.last.stored_end - 1].text is None
        for index in range(start, len(self._said)):
            if index in self._moved:
                continue
            said = self._said[index]
            # A client may keep a continued reply as several messages.
            is_its_rest = is_erased and said.role == self._said[index - 1].role == "assistant"
            if said.role != "tool" and not is_its_rest:
                is_erased = index < self._past and said.role in suspect and said[:3] not in self._known
            fresh[index] = ErasedMessage.of(history[index].role) if is_erased else history[index]
        return fresh

    def may_mark(self, fresh: dict[int, NewMessage]) -> bool:
        """A mark is a hash of earlier messages too, so it must hold none that is erased."""
        if not fresh or any(isinstance(each, ErasedMessage) for each in fresh.values()):
            return False
        return not has_erased(self._connection, self._conversation)

    def asides(self) -> list[str]:
        """What the client has put among the stored messages, or has moved, for this turn alone."""
        held = {mine for run in self._found.alignment.runs for mine in range(run.sent_start, run.sent_end)}
        others = [self._said[index] for index in range(self.last.sent_start) if index not in held]
        moved = [self._said[index] for index in sorted(self._moved) if self._said[index].role == "user"]
        # Its own summary may quote anything.
        if not (others or moved) or has_erased(self._connection, self._conversation):
            return []
        stored = self._stored.said
        if others and not self._stored.is_whole:
            opening = load_opening(self._connection, self._conversation, self._resent, self.last.sent_start)
            stored = [*opening.said, *stored]
        known = "\0".join(each.text or "" for each in stored)
        texts = [
            each.text
            for each in others[-_MOST_ASIDES:]
            if each.text and not each.ids and each.text not in known
        ]
        return [*texts, *(each.text for each in moved if each.text)][-_MOST_ASIDES:]

    def _roles_that_may_be_erased(self) -> set[str]:
        """Messages that follow on from the stored end cannot be. Others may be any that has no place."""
        if not self._conversation.epoch:
            return set()
        start = self.last.stored_end if self.last.length else 0
        unplaced = self._stored.said[start:]
        seq = self._stored.seq_at(self.last)
        if self._found.later or not self.last.length or self._conversation.last_seq > seq:
            unplaced = [*unplaced, *self._retired]
        return {each.role for each in unplaced if each.text is None}

    def _is_a_retired_branch(self) -> bool:
        return any(each[:3] == self._said[index][:3] for each in self._retired for index in self._older[:2])

    @cached_property
    def _retired(self) -> list[Said]:
        return load_retired(self._connection, self._conversation, self._resent).said

    @cached_property
    def _known(self) -> set[tuple[Any, ...]]:
        return {each[:3] for each in (*self._stored.said, *self._retired)}


def _repeated_turn(connection: Connection, found: Found, resent: Resent) -> Turn | None:
    last, later = found.alignment.last, found.later
    is_all_stored = last.sent_end == len(resent.said) > newest_start(resent.said)
    if not is_all_stored or found.continues or not later or not _is_its_reply(later[0], resent):
        return None
    if len(later) > 1 and not (resent.name and resent.is_retry):
        return None
    id = found.stored.conversation.id
    asked, reply = (get_message(connection, id, seq) for seq in (found.stored.seq_at(last), later[0].seq))
    return Turn(message=asked, reply=reply)


def _is_its_reply(row: Row[Any], resent: Resent) -> bool:
    """Whether a request that is all stored repeats one that is being answered, rather than asks anew."""
    if row.status in OPEN_STATUSES:
        return resent.is_retry or bool(resent.name or resent.user)
    is_finished = row.role == "assistant" and row.status in ("complete", "truncated", "filtered")
    return resent.is_retry and is_finished and row.content.startswith(resent.begun)


def _past_an_erased_end(connection: Connection, found: Found, resent: Resent) -> Found:
    """Refuses a last message that only an erased one agrees with, unless it is known to be new."""
    stored, last = found.stored, found.alignment.last
    if found.continues and (reply := stored.spoken[last.stored_end]).status == "erased":
        seq, found = reply.seq, replace(found, continues=False)
    elif (
        last.length
        and last.sent_end == len(resent.said)
        and (asked := stored.spoken[last.stored_end - 1]).status == "erased"
        and asked.role == "user"
    ):
        shorter = replace(
            last, sent_end=last.sent_end - 1, stored_end=last.stored_end - 1, length=last.length - 1
        )
        seq, found = asked.seq, replace(found, alignment=replace(found.alignment, last=shorter))
    else:
        return found
    if found.may_be_a_strangers(resent) and found.later:
        return found
    id = stored.conversation.id
    if found.later or resent.is_retry or not marks.was_refused(connection, id, seq):
        raise MayBeErased(id, seq, is_final=bool(found.later))
    return found


def _notes_after(connection: Connection, conversation: ConversationRecord, seq: int) -> Sequence[NewMessage]:
    """The client never had them, so its history cannot have taken them back."""
    is_a_note = (messages.c.role == "system", ~messages.c.retired, messages.c.status != "erased")
    return [
        NewMessage.model_construct(
            **note.model_dump(include={"role", "content", "name", "metadata", "pinned", "created_at"})
        )
        for note in find_messages(connection, conversation.id, messages.c.seq > seq, *is_a_note)
    ]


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
