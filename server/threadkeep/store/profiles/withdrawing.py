"""Takes out of a profile what came from messages that are retired, erased or made private."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, func, select

from threadkeep.objects import Reason, SeqRange, Statement
from threadkeep.store.conversations.records import (
    ConversationRecord,
    change_conversation,
    find_profile,
    lock_conversation,
)
from threadkeep.store.db.dialects import literals
from threadkeep.store.db.schema import messages, sayings, statements
from threadkeep.store.profiles.feeding import mark_unread
from threadkeep.store.summaries.corrections import erase_corrections
from threadkeep.store.summaries.folds import revoke_fold
from threadkeep.store.summaries.statement_rows import to_statement
from threadkeep.store.summaries.versions import (
    NewVersion,
    add_version,
    current_coverage,
    current_statements,
)
from threadkeep.text.tokens import load_counter


@dataclass(frozen=True)
class Withdrawn:
    profile: ConversationRecord
    seqs: list[int]
    """The profile's own messages."""
    statement_ids: set[str]
    """Those, of any version, that could hold their words."""


def withdraw(
    connection: Connection, source: ConversationRecord, first_seq: int, last_seq: int, reason: Reason
) -> Withdrawn | None:
    """Only statements go, not whole versions, so the rest of the profile stays without a call to a model."""
    if not (rows := _sayings_from(connection, source, first_seq, last_seq)):
        return None
    profile = lock_conversation(connection, rows[0].conversation_id)
    return take_out(connection, profile, [row.seq for row in rows], set(), reason)


def would_be_erased(
    connection: Connection, source: ConversationRecord, ranges: Iterable[SeqRange]
) -> list[Statement]:
    """What the person's latest profile holds that drew on these messages."""
    rows = [row for first, last in ranges for row in _sayings_from(connection, source, first, last)]
    if not (profile := find_profile(connection, source.owner, source.user) if rows else None):
        return []
    ever = _ever_written(connection, profile.id).values()
    hit = _drawing_on(ever, {row.seq for row in rows}, set(), with_successors=True)
    return [each for each in current_statements(connection, profile) if each.id in hit]


def _sayings_from(
    connection: Connection, source: ConversationRecord, first_seq: int, last_seq: int
) -> Sequence[Row[Any]]:
    if source.user is None or source.is_profile:
        return []
    query = select(sayings).filter_by(source_id=source.id)
    return connection.execute(query.where(sayings.c.source_seq.between(first_seq, last_seq))).all()


def _ever_written(connection: Connection, profile_id: str) -> dict[str, Statement]:
    query = select(statements).filter_by(conversation_id=profile_id).order_by("position")
    return {row.id: to_statement(row) for row in connection.execute(query)}


def take_out(
    connection: Connection,
    profile: ConversationRecord,
    seqs: list[int],
    statement_ids: set[str],
    reason: Reason,
) -> Withdrawn:
    """Some of a locked profile's own messages with the statements that drew on them, and these statements."""
    # Written into the statement, since there can be more than a database takes as parameters.
    is_theirs = messages.c.seq.in_(literals(seqs))
    own = messages.c.conversation_id == profile.id
    connection.execute(messages.update().where(own, is_theirs).values(retired=True))
    mark_unread(connection, profile.id, seqs, False)
    change_conversation(connection, profile, epoch=profile.epoch + 1)
    revoke_fold(connection, profile)

    ever = _ever_written(connection, profile.id)
    hit = _drawing_on(ever.values(), set(seqs), statement_ids, with_successors=reason == "erase")
    if reason == "erase":
        erase_corrections(connection, profile.id, set(seqs), statement_ids)
    held = current_statements(connection, profile)
    gone = {each.id for each in held if each.id in hit}
    again = {seq for id in _with_predecessors(ever, gone) for seq in ever[id].sources}
    requests = connection.scalars(
        select(sayings.c.seq).filter_by(conversation_id=profile.id, standing=True)
    ).all()
    if not set(requests).isdisjoint(seqs):
        # Nothing links a request to the words that ended it, so all of them are read afresh.
        gone |= {each.id for each in held if each.standing and not each.locked}
        again.update(requests)
    if gone or (reason == "erase" and hit):
        kept = [each for each in held if each.id not in gone]
        version = NewVersion(reason, kept, current_coverage(connection, profile))
        add_version(connection, profile, version, load_counter("estimate"))

    # The same thing may have been said elsewhere too, and passed over then as a repeat.
    text = func.lower(messages.c.content)
    repeats = set(connection.scalars(select(text).where(own, is_theirs)))
    live = connection.execute(select(messages.c.seq, text).where(own, ~messages.c.retired)).all()
    mark_unread(connection, profile.id, [seq for seq, said in live if seq in again or said in repeats], True)
    return Withdrawn(profile, seqs, hit)


def _drawing_on(
    written: Iterable[Statement], seqs: set[int], ids: set[str], *, with_successors: bool
) -> set[str]:
    """A successor may carry some words of what it replaced. `written` is oldest first."""
    hit: set[str] = set()
    for each in written:
        carries = with_successors and not each.locked and not hit.isdisjoint(each.replaces)
        if carries or each.id in ids or not seqs.isdisjoint(each.sources):
            hit.add(each.id)
    return hit


def _with_predecessors(ever: dict[str, Statement], ids: set[str]) -> set[str]:
    found, waiting = set(), list(ids)
    while waiting:
        if (id := waiting.pop()) in ever and id not in found:
            found.add(id)
            waiting += ever[id].replaces
    return found


def offer_again(connection: Connection, source: ConversationRecord, seq: int) -> None:
    """The messages after `seq` have changed, or may feed the profile once more."""
    role_play_seq = source.role_play_seq if (source.role_play_seq or 0) <= seq else None
    if source.fed_seq > seq:
        change_conversation(connection, source, fed_seq=seq, role_play_seq=role_play_seq)
