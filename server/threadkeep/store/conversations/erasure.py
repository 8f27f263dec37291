"""Erasing a message, a document or a conversation, with all that was made from it."""

import bisect
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import BindParameter, Connection, bindparam, select, tuple_

from threadkeep.errors import NotFoundError
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.audit.receipts import StoredReceipt, erase_receipts, intact_receipts
from threadkeep.store.conversations.messages import IS_THE_MESSAGE, digest_of, get_message
from threadkeep.store.conversations.records import ConversationRecord, change_conversation, lock_conversation
from threadkeep.store.db.schema import (
    conversations,
    documents,
    intervals,
    messages,
    passages,
    receipt_links,
    receipts,
    retirements,
    sayings,
    statements,
    summaries,
)
from threadkeep.store.profiles.withdrawing import withdraw
from threadkeep.store.search import indexing
from threadkeep.store.summaries.corrections import delete_unused_statements, erase_corrections
from threadkeep.store.summaries.earlier import summary_from
from threadkeep.store.summaries.folds import revoke_fold
from threadkeep.store.summaries.versions import add_version, statement_ids_by_version
from threadkeep.store.turns import marks
from threadkeep.store.turns.replies import cancel_now
from threadkeep.text.tokens import TokenCounter


@dataclass
class Erased:
    cancelled: list[tuple[str, int]] = field(default_factory=list)
    """The replies that it ended, in any conversation."""
    needs_folding: bool = False
    fold_fence: int = 0
    """Folds that hold an older fence were revoked."""


def erase_message(
    connection: Connection, conversation_id: str, actor: Actor, seq: int, count: TokenCounter
) -> Erased:
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    message = get_message(connection, conversation_id, seq)
    if message.status == "erased":
        return Erased()

    # Replies are ended first: one that is storing its receipt just now is waited for, and so is seen below.
    ended = (messages.c.seq == seq) | (messages.c.reply_to == seq)
    if not message.retired:
        ended |= (messages.c.seq > seq) & (messages.c.status == "streaming")
    cancelled = [(conversation_id, each) for each in cancel_now(connection, conversation_id, ended)]

    of_this_turn = (
        messages.c.conversation_id == conversation_id,
        messages.c.seq >= seq,
        (messages.c.seq == seq) | (messages.c.reply_to == seq),
    )
    had_extras = connection.scalars(
        messages.update()
        .where(*of_this_turn, messages.c.extras.is_not(None))
        .values(extras=None)
        .returning(messages.c.seq)
    ).all()
    indexing.forget_messages(connection, conversation, seq, seq)
    indexing.forget_statements(connection, conversation)
    marks.forget_marks_of(connection, conversation, seq)
    blank = {"content": "", "name": None, "status": "erased", "pinned": False, "error": None}
    connection.execute(
        messages.update().where(IS_THE_MESSAGE),
        {
            "conversation": conversation_id,
            "at": seq,
            "metadata": None,
            "tokens": None,
            "tokenizer": None,
            "digest": digest_of(message.model_copy(update=blank)),
        }
        | blank,
    )
    change_conversation(connection, conversation, epoch=conversation.epoch + 1)
    if conversation.title_seq == seq:
        change_conversation(connection, conversation, title=None, title_seq=None)

    was_folding = conversation.is_folding
    revoke_fold(connection, conversation)
    tainted = _tainted_versions(connection, conversation_id, seq)
    lost_summary = conversation.summary_version in tainted
    erase_corrections(connection, conversation_id, seq)
    if lost_summary:
        is_clean = summaries.c.version.not_in(_literals(tainted))
        add_version(
            connection, conversation, summary_from(connection, conversation, "erase", is_clean), count
        )
    if tainted:
        _remove_versions(connection, conversation_id, tainted)
    delete_unused_statements(connection, conversation_id, message.content)

    own = intact_receipts(connection, receipts.c.conversation_id == conversation_id, receipts.c.seq >= seq)
    affected = [
        each
        for each in own
        if each.plan.quotes(seq) or each.plan.version in tainted or each.seq in had_extras
    ]
    affected += [
        each
        for each in _quoting(connection, conversation_id)
        if (conversation_id, seq) in each.plan.foreign_messages()
    ]
    cancelled += _withdraw(connection, affected)
    cancelled += _erase_from_profile(connection, conversation, seq, seq)
    record_event(
        connection,
        actor,
        "erase",
        conversation_id,
        seq=seq,
        versions_removed=len(tainted),
        receipts_erased=len(affected),
    )
    return Erased(cancelled, needs_folding=lost_summary or was_folding, fold_fence=conversation.fold_fence)


def erase_document(connection: Connection, conversation_id: str, actor: Actor, document_id: str) -> Erased:
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    this_one = (documents.c.conversation_id == conversation_id, documents.c.id == document_id)
    if connection.scalar(select(documents.c.id).where(*this_one)) is None:
        raise NotFoundError("This conversation has no such document.")
    indexing.forget_document(connection, conversation, document_id)
    connection.execute(documents.delete().where(*this_one))
    connection.execute(
        passages.delete().where(
            passages.c.conversation_id == conversation_id, passages.c.document_id == document_id
        )
    )
    own = intact_receipts(connection, receipts.c.conversation_id == conversation_id)
    cancelled = _withdraw(connection, [each for each in own if document_id in each.plan.document_ids()])
    record_event(connection, actor, "delete_document", conversation_id, document_id=document_id)
    return Erased(cancelled)


def erase_conversation(connection: Connection, conversation_id: str, actor: Actor | None) -> Erased:
    """With no actor, the operator asked for it from the command line."""
    conversation = lock_conversation(connection, conversation_id, actor.owner if actor else None)
    cancelled = [(conversation_id, seq) for seq in cancel_now(connection, conversation_id)]
    cancelled += _erase_from_profile(connection, conversation, 1, conversation.last_seq)
    indexing.forget_conversation(connection, conversation)
    connection.execute(conversations.delete().where(conversations.c.id == conversation_id))
    cancelled += _withdraw(connection, list(_quoting(connection, conversation_id)))
    record_event(
        connection,
        actor or Actor(conversation.owner),
        "delete",
        conversation_id,
        messages=conversation.last_seq,
    )
    return Erased(cancelled)


def erase_if_idle(connection: Connection, conversation_id: str, idle_since: datetime | None) -> bool:
    """Its user may have come back since the conversation was picked for deletion."""
    if idle_since and lock_conversation(connection, conversation_id).updated_at >= idle_since:
        return False
    erase_conversation(connection, conversation_id, None)
    return True


def _erase_from_profile(
    connection: Connection, source: ConversationRecord, first_seq: int, last_seq: int
) -> list[tuple[str, int]]:
    """Returns the replies that it ended."""
    withdrawn = withdraw(connection, source, first_seq, last_seq, "erase")
    if withdrawn is None:
        return []
    profile_id, seqs = withdrawn.profile.id, set(withdrawn.seqs)
    for table in (messages, sayings):
        connection.execute(
            table.delete().where(table.c.conversation_id == profile_id, table.c.seq.in_(_literals(seqs)))
        )
    tainted = {
        row.version
        for row, held in statement_ids_by_version(connection, profile_id)
        if not held.isdisjoint(withdrawn.statement_ids)
    }
    if gone := [{"gone": id} for id in withdrawn.statement_ids]:
        # One that a single fold both wrote and dropped is in no version.
        its_own = {"conversation_id": profile_id, "statement_id": bindparam("gone")}
        connection.execute(intervals.delete().filter_by(**its_own), gone)
        _remove_versions(connection, profile_id, tainted)
    affected = [
        each
        for each in _quoting(connection, profile_id)
        if (shown := each.plan.profile) and (shown.version in tainted or not seqs.isdisjoint(shown.sayings))
    ]
    return _withdraw(connection, affected)


def _quoting(connection: Connection, source_id: str) -> Iterable[StoredReceipt]:
    """The receipts of other conversations that quote this one."""
    linked = select(receipt_links.c.conversation_id, receipt_links.c.seq).where(
        receipt_links.c.source_id == source_id
    )
    return intact_receipts(connection, tuple_(receipts.c.conversation_id, receipts.c.seq).in_(linked))


def _withdraw(connection: Connection, affected: list[StoredReceipt]) -> list[tuple[str, int]]:
    """Erases the receipts, and ends those of their replies that are still running."""
    erase_receipts(connection, affected)
    newest: dict[str, int] = defaultdict(int)
    for each in affected:
        newest[each.conversation_id] = max(newest[each.conversation_id], each.seq)
    return [
        (id, ended)
        for id, seq in newest.items()
        for ended in cancel_now(connection, id, messages.c.seq == seq)
    ]


def _tainted_versions(connection: Connection, conversation_id: str, seq: int) -> set[int]:
    """The versions that read the message while it was live, or that hold a statement which cites it."""
    while_retired = connection.execute(
        select(retirements.c.after_version, retirements.c.undone_after).where(
            retirements.c.conversation_id == conversation_id,
            retirements.c.first_seq <= seq,
            retirements.c.last_seq >= seq,
        )
    ).all()
    versions = connection.execute(
        select(summaries.c.version, summaries.c.read_seq).where(
            summaries.c.conversation_id == conversation_id
        )
    ).all()
    tainted = {
        version
        for version, read_seq in versions
        if read_seq >= seq
        and not any(
            after < version <= (version if until is None else until) for after, until in while_retired
        )
    }

    # Only a person can cite a message that the summary has not read yet.
    corrections = select(statements.c.sources, intervals.c.added_in, intervals.c.removed_in).where(
        statements.c.conversation_id == conversation_id,
        statements.c.locked,
        intervals.c.conversation_id == conversation_id,
        intervals.c.statement_id == statements.c.id,
    )
    for sources, added_in, removed_in in connection.execute(corrections).all():
        if seq in (sources or ()):
            tainted |= {
                version for version, _ in versions if added_in <= version < (removed_in or version + 1)
            }
    return tainted


def _remove_versions(connection: Connection, conversation_id: str, versions: set[int]) -> None:
    """Intervals that began or ended in one of them move to surviving versions."""
    in_conversation = summaries.c.conversation_id == conversation_id
    connection.execute(
        summaries.delete().where(in_conversation, summaries.c.version.in_(_literals(versions)))
    )
    left = connection.scalars(
        select(summaries.c.version).where(in_conversation).order_by(summaries.c.version)
    ).all()

    def next_left(version: int) -> int:
        return int(left[bisect.bisect_left(left, version)])

    touched = (
        intervals.c.conversation_id == conversation_id,
        intervals.c.added_in.in_(_literals(versions)) | intervals.c.removed_in.in_(_literals(versions)),
    )
    moved = [
        {
            **row,
            "added_in": next_left(row["added_in"]),
            "removed_in": row["removed_in"] and next_left(row["removed_in"]),
        }
        for row in connection.execute(intervals.delete().where(*touched).returning(intervals))
        .mappings()
        .all()
    ]
    if surviving := [row for row in moved if row["added_in"] != row["removed_in"]]:
        connection.execute(intervals.insert(), surviving)


def _literals(versions: set[int]) -> BindParameter[list[int]]:
    """Written into the statement, since there can be more than a database takes as parameters."""
    return bindparam(None, sorted(versions), expanding=True, literal_execute=True)
