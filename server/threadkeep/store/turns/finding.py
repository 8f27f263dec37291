"""Finds the conversation that a resent history belongs to: by its name, or else by its marks."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from sqlalchemy import Connection

from threadkeep.context import marking
from threadkeep.context.matching import (
    ENOUGH,
    Alignment,
    Run,
    align,
    newest_start,
    run_around,
    run_at_the_end,
)
from threadkeep.errors import NotFoundError
from threadkeep.store.conversations.records import (
    ConversationRecord,
    create_conversation,
    find_by_key,
    get_conversation,
    lock_conversation,
    lock_row,
)
from threadkeep.store.conversations.staging import reveal
from threadkeep.store.turns import marks
from threadkeep.store.turns.stored import SPARE_ROWS, Found, Stored, load
from threadkeep.store.turns.submission import Resent

_MAX_PROBES = 500
_REPLIES_PROBED = 8
_FRESH_SECONDS = 3600
_TELLING_CHARS = 100
"""Less text than this may be the same in two people's chats."""


def find_resent(connection: Connection, owner: str, resent: Resent, hidden_id: str | None) -> Found:
    """If there is none, it creates one, or reveals the hidden one that was made ready for this request."""
    if resent.name and (known := _find_named(connection, owner, resent.name)):
        return _named(connection, known, resent)
    if not resent.name and (found := _searched(connection, owner, resent)):
        return (
            _in_its_latest_fork(connection, found, resent) if found.later and not found.continues else found
        )
    if hidden_id:
        reveal(connection, hidden_id)
        conversation = get_conversation(connection, hidden_id)
    else:
        conversation, is_new = create_conversation(connection, owner, key=resent.name, user=resent.user)
        if not is_new:
            return _named(connection, conversation, resent)
    return Found(Stored(conversation, [], True, set()), Alignment.of_nothing([]), is_new=True)


def _find_named(connection: Connection, owner: str, name: str) -> ConversationRecord | None:
    with suppress(NotFoundError):
        return get_conversation(connection, name, owner)
    return find_by_key(connection, owner, name)


def _named(connection: Connection, known: ConversationRecord, resent: Resent) -> Found:
    conversation = lock_conversation(connection, known.id)
    stored = load(connection, conversation, resent, len(resent.said) + SPARE_ROWS)
    if found := _continued(stored, resent):
        return found
    if len(resent.said) <= 1 and not any(each.role == "tool" for each in resent.said):
        return _alone(connection, stored, resent)
    found = _lined_up(stored, resent)
    if stored.is_whole or (
        not found.later and (found.alignment.last.length or resent.said[0].role == "tool")
    ):
        return found
    return _lined_up(load(connection, conversation, resent, None), resent)


def _alone(connection: Connection, stored: Stored, resent: Resent) -> Found:
    """One message, which may be all that its client ever sends."""
    said = resent.said
    # Said twice, it is new, unless the first time is still unanswered or is all that there is.
    is_unanswered = bool(said) and stored.said[-1:] == said and stored.rows[-1].status != "cancelled"
    is_the_only_one = stored.is_whole and stored.said[:1] == said and len(stored.said) == 2
    run = run_at_the_end(said, stored.said, is_retry=resent.is_retry or is_unanswered or is_the_only_one)
    if resent.is_whole and not (run and run.length and resent.is_retry):
        stored = stored if stored.is_whole else load(connection, stored.conversation, resent, None)
        run = run_around(said, stored.said, 0, 0)
    return Found(stored, Alignment(run) if run and run.length else Alignment.of_nothing(stored.said))


def _lined_up(stored: Stored, resent: Resent) -> Found:
    # A call has one result, so one that comes again is never new.
    may_be_stored = resent.is_retry or any(each.role == "tool" for each in resent.said[-1:])
    return Found(stored, align(resent.said, stored.said, is_retry=may_be_stored))


def _continued(stored: Stored, resent: Resent) -> Found | None:
    if not resent.begun:
        return None
    whole = align(resent.said_with(resent.begun), stored.said)
    last = whole.last
    if last.sent_end <= len(resent.said) or stored.after(last):
        return None
    before = Run(last.sent_end - 1, last.stored_end - 1, last.length - 1, last.solid)
    return Found(stored, replace(whole, last=before), continues=True)


def _searched(connection: Connection, owner: str, resent: Resent) -> Found | None:
    """By its newest reply that is stored anywhere."""
    said = resent.said_with(resent.begun) if resent.begun else resent.said
    chained = resent.marks(owner, resent.user)
    probed = list(islice(reversed(chained), _MAX_PROBES))
    replies = [index for index in probed if not said[index].ids][:_REPLIES_PROBED]
    stored_marks = None
    for index in probed:
        if (stored_marks is None or chained[index] in stored_marks) and (
            found := _by_the_history(connection, owner, resent, index)
        ):
            return found
        if index in replies:
            mark = marking.reply_mark(owner, resent.user, said[index].text or "")
            if found := _by_a_reply(connection, owner, resent, mark):
                return found
        if stored_marks is None:
            stored_marks = marks.those_stored(connection, [chained[each] for each in probed[1:]])
    return _despite_erasures(connection, owner, resent) if resent.user and probed else None


def _in_its_latest_fork(connection: Connection, found: Found, resent: Resent) -> Found:
    """A fork has no marks from before it began, but it is where the client was, with its own erasures."""
    conversation, last = found.stored.conversation, found.alignment.last
    if found.may_be_a_strangers(resent) or resent.is_retry:
        return found
    seq = found.stored.seq_at(last)
    forks = _around(connection, conversation.owner, resent, marks.later_forks(connection, conversation, seq))
    for stored, _, _ in sorted(forks, key=lambda each: -each[2]):
        other = _lined_up(stored, resent)
        shared = [run for run in other.alignment.runs if run.sent_end >= last.sent_end > run.sent_start]
        if shared == [other.alignment.last] and shared[0].length >= last.length:
            return other
    return found


def _by_the_history(connection: Connection, owner: str, resent: Resent, index: int) -> Found | None:
    """The sent reply at `index` ends the same messages as a stored one."""
    fitting = []
    places = marks.places_marked(connection, resent.marks(owner, resent.user)[index])
    for stored, seq, waiting_since in _around(connection, owner, resent, places):
        if stored.conversation.closed and not resent.user and index < ENOUGH - 1:
            continue  # Strangers who share a short opening must not be turned away because one has finished.
        if not stored.is_whole and not resent.user:
            stored = load(connection, stored.conversation, resent, None, below=stored.rows[-1].seq + 1)
        place = next((n for n, row in enumerate(stored.spoken) if row.seq == seq), None)
        if place is None:
            continue
        said = resent.said_with(resent.begun) if index == len(resent.said) else resent.said
        run = run_around(said, stored.said, index + 1, place + 1)
        if not ((run.is_from_the_start and stored.is_whole) or (resent.user and run.length >= ENOUGH)):
            continue
        found = _continued(stored, resent) if index == len(resent.said) else None
        if not found and index == len(resent.said):
            run = Run(run.sent_end - 1, run.stored_end - 1, run.length - 1, run.solid)
        found = found or Found(stored, Alignment(run))
        # A stranger's chat may also have a later exchange in common, so only a known user's is looked into.
        if resent.user and found.later and not found.continues and run.sent_end < newest_start(said):
            found = _lined_up(stored, resent)
        fitting.append((_fitness(resent, found, waiting_since), found))
    return max(fitting, key=lambda each: each[0])[1] if fitting else None


def _by_a_reply(connection: Connection, owner: str, resent: Resent, mark: int) -> Found | None:
    """For a history that was rewritten around a reply of ours.

    Its own conversation has that reply too. So one that is alone in fitting best is nobody else's.
    """
    places = marks.places_of_reply(connection, mark)
    is_common = len(places) == marks.CANDIDATES and not resent.user
    newest = {place[0]: place for place in reversed(places)}
    fitting = []
    for stored, _, made_at in _around(connection, owner, resent, list(newest.values())):
        found = _continued(stored, resent) or _lined_up(stored, resent)
        last = found.alignment.last
        reaches_it = found.continues or any(
            stored.seq_at(last) >= its for id, its, _ in places if id == stored.conversation.id
        )
        if reaches_it and _is_telling(found, resent, is_common=is_common):
            chars = sum(_chars(stored, run) for run in found.alignment.runs)
            fitting.append(
                ((chars, not found.later, stored.conversation.system == resent.system, made_at), found)
            )
    if not fitting:
        return None
    (most, *_), best = max(fitting, key=lambda each: each[0])
    family = best.stored.conversation.family
    has_a_twin = any(rank[0] == most and each.stored.conversation.family != family for rank, each in fitting)
    return None if has_a_twin else best


def _is_telling(found: Found, resent: Resent, *, is_common: bool) -> bool:
    stored, last = found.stored, found.alignment.last
    length = last.length + found.continues
    if found.later and last.sent_end < newest_start(resent.said):
        return False  # It passes through the reply on its way elsewhere.
    is_whole = last.is_from_the_start and stored.is_whole and length > 1
    if is_whole and last.solid >= min(newest_start(resent.said), ENOUGH - 1):
        return True
    if _chars(stored, last) >= _TELLING_CHARS:
        return not is_common or length >= ENOUGH
    in_all = sum(_chars(stored, run) for run in found.alignment.runs)
    return length > 1 and not is_common and (bool(resent.user) or in_all >= _TELLING_CHARS)


def _chars(stored: Stored, run: Run) -> int:
    return sum(len(each.text or "") for each in stored.said[run.stored_end - run.length : run.stored_end])


def _despite_erasures(connection: Connection, owner: str, resent: Resent) -> Found | None:
    """An erasure takes the marks that it reaches, which may be all that a short history has."""
    for stored, _, _ in _around(connection, owner, resent, marks.last_active(connection, owner, resent.user)):
        found = _lined_up(stored, resent)
        last = found.alignment.last
        if (
            last.solid
            and any(stored.said[theirs].text is None for _, theirs in last.pairs)
            and (last.length == last.sent_end >= newest_start(resent.said))
        ):
            return found
    return None


def _around(
    connection: Connection, owner: str, resent: Resent, places: list[marks.Place]
) -> Iterator[tuple[Stored, int, float]]:
    """This owner's and user's. Locked first, in one order: two strangers must not both go on with one."""
    rows = 2 * len(resent.history) + SPARE_ROWS
    for conversation_id, seq, since in sorted(places):
        lock_row(connection, conversation_id)
        with suppress(NotFoundError):
            conversation = get_conversation(connection, conversation_id, owner)
            if conversation.user == resent.user:
                yield load(connection, conversation, resent, 2 * rows, below=seq + rows), seq, since


def _fitness(resent: Resent, found: Found, waiting_since: float) -> tuple[float, ...]:
    """Among equals, the one that has waited longest within the hour, so that strangers keep their order."""
    last = found.alignment.last
    is_all_stored = last.sent_end == len(resent.said)
    return (
        resent.is_retry and is_all_stored and len(found.later) <= 1,
        found.continues,
        # The newest message does not count, since a stranger may have gone on with the same words.
        last.length - is_all_stored,
        not found.later,
        found.stored.conversation.system == resent.system,
        waiting_since > time.time() - _FRESH_SECONDS,
        -waiting_since,
    )
