"""Follows an erasure into the receipts that drew on what it took, and into its documents' passages.

A long conversation has more of those than one transaction should touch. The erasure itself then deals with
running replies, and stores the rest as owed, for `settle_taints`.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Select, func, select, tuple_

from threadkeep.bodies import MAX_SEQ
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.audit.receipts import StoredReceipt, erase_receipts, intact_receipts
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db import steps
from threadkeep.store.db.database import Database
from threadkeep.store.db.schema import IS_OPEN, messages, owed_taints, passages, receipt_links, receipts
from threadkeep.store.turns.replies import cancel_now
from threadkeep.store.turns.vendor_states import drop_states

Key = tuple[str, int]
"""Of a receipt, or of its reply."""
_KEY = tuple_(receipts.c.conversation_id, receipts.c.seq)


@dataclass
class Taint:
    """What was erased from one conversation or profile."""

    source_id: str
    seqs: set[int] = field(default_factory=set)
    versions: set[int] = field(default_factory=set)
    turns: set[int] = field(default_factory=set)
    """The replies that lost their turn's extras."""
    revisions: set[int] = field(default_factory=set)
    document_ids: set[str] = field(default_factory=set)
    image_ids: set[str] = field(default_factory=set)
    is_whole: bool = False
    own_from: int = MAX_SEQ
    """None of its own receipts before this one can have drawn on any of that."""
    own_before: int = MAX_SEQ
    linked_after: Key = ("", 0)
    """How far the receipts of other conversations have been looked at."""
    receipts_erased: int = 0

    def reaches(self, receipt: StoredReceipt) -> bool:
        plan = receipt.plan
        if receipt.conversation_id == self.source_id:
            return (
                plan.version in self.versions
                or plan.revision in self.revisions
                or receipt.seq in self.turns
                or (bool(plan.steps) and receipt.seq in self.seqs)
                or any(map(plan.quotes, self.seqs))
                or not plan.document_ids().isdisjoint(self.document_ids)
                or not self.image_ids.isdisjoint(plan.image_ids)
            )
        if self.is_whole:
            return True
        if (shown := plan.profile) and shown.id == self.source_id:
            return shown.version in self.versions or not self.seqs.isdisjoint(shown.sayings)
        return any(id == self.source_id and seq in self.seqs for id, seq in plan.foreign_messages())

    @property
    def may_reach_others(self) -> bool:
        return bool(self.is_whole or self.seqs or self.versions)


_TAINT = TypeAdapter(Taint)


def tainted_receipts(connection: Connection, taint: Taint) -> list[StoredReceipt]:
    """All of them, for a preview."""
    found = list(intact_receipts(connection, *_own(taint)))
    if taint.may_reach_others:
        found += intact_receipts(connection, _KEY.in_(_linked(taint)))
    return list(filter(taint.reaches, found))


def follow(connection: Connection, source: ConversationRecord, taint: Taint) -> list[Key]:
    """In the erasure's own transaction. Returns the replies that it ended."""
    ended, is_done = _step(connection, taint)
    if is_done:
        return ended
    # A receipt that is stored from now on is of a prompt that was built without what has been erased.
    first_open = select(func.min(messages.c.seq)).filter_by(conversation_id=source.id).where(IS_OPEN)
    settled_before = connection.scalar(first_open) or source.last_seq + 1
    running = select(messages.c.conversation_id, messages.c.seq).where(IS_OPEN)
    urgent = list(intact_receipts(connection, *_own(taint), receipts.c.seq >= settled_before))
    if taint.may_reach_others:
        is_linked = _linked(taint).filter_by(conversation_id=messages.c.conversation_id, seq=messages.c.seq)
        urgent += intact_receipts(connection, _KEY.in_(running.where(is_linked.exists())))
    ended += _withdraw(connection, taint, urgent)
    taint.own_before = settled_before
    owed = _TAINT.dump_python(taint, mode="json") | {"receipts_erased": 0}
    connection.execute(owed_taints.insert().values(owner=source.owner, taint=owed))
    return ended


def settle_taints(database: Database) -> None:
    """Blocking."""
    for id in database.read_and_wait(lambda connection: connection.scalars(select(owed_taints.c.id)).all()):
        while database.write_and_wait(_settle_some, id):
            pass


def _settle_some(connection: Connection, id: int) -> bool:
    row = connection.execute(select(owed_taints).filter_by(id=id).with_for_update()).first()
    if row is None:
        return False
    taint = _TAINT.validate_python(row.taint)
    if not _step(connection, taint)[1]:
        owed = _TAINT.dump_python(taint, mode="json")
        connection.execute(owed_taints.update().filter_by(id=id).values(taint=owed))
        return True
    connection.execute(owed_taints.delete().filter_by(id=id))
    if erased := taint.receipts_erased:
        record_event(connection, Actor(row.owner), "erase_receipts", taint.source_id, receipts_erased=erased)
    return False


def _step(connection: Connection, taint: Taint) -> tuple[list[Key], bool]:
    """Moves the taint on. Returns the replies that it ended, and whether nothing is left."""
    # Reading and rewriting a receipt costs several times what storing a row does.
    most, is_done = max(steps.STEP_ROWS // 8, 1), True
    found: list[StoredReceipt] = []
    if taint.own_from < taint.own_before:
        intact = select(receipts.c.seq).where(*_own(taint), receipts.c.sha256.is_not(None))
        end = connection.scalar(intact.order_by(receipts.c.seq).offset(most).limit(1)) or taint.own_before
        found += intact_receipts(connection, *_own(taint), receipts.c.seq < end)
        taint.own_from, is_done = end, end == taint.own_before
    if taint.may_reach_others:
        query = _linked(taint).order_by(receipt_links.c.conversation_id, receipt_links.c.seq).limit(most)
        if keys := [(id, seq) for id, seq in connection.execute(query)]:
            found += intact_receipts(connection, _KEY.in_(query))
            taint.linked_after, is_done = keys[-1], is_done and len(keys) < most
    if taint.document_ids:
        own = passages.c.conversation_id == taint.source_id, passages.c.document_id.in_(taint.document_ids)
        key = passages.c["document_id", "position"]
        some = select(*key).where(*own).limit(steps.STEP_ROWS).correlate(None)
        removed = connection.execute(passages.delete().where(own[0], tuple_(*key).in_(some))).rowcount
        is_done = is_done and removed < steps.STEP_ROWS
    return _withdraw(connection, taint, found), is_done


def _own(taint: Taint) -> list[ColumnElement[bool]]:
    between = receipts.c.seq.between(taint.own_from, taint.own_before - 1)
    return [receipts.c.conversation_id == taint.source_id, between]


def _linked(taint: Taint) -> Select[str, int]:
    key = receipt_links.c.conversation_id, receipt_links.c.seq
    return select(*key).filter_by(source_id=taint.source_id).where(tuple_(*key) > taint.linked_after)


def _withdraw(connection: Connection, taint: Taint, found: Iterable[StoredReceipt]) -> list[Key]:
    """Erases those that the taint reaches, and ends those of their replies that are still running."""
    affected = list(filter(taint.reaches, found))
    erase_receipts(connection, affected)
    taint.receipts_erased += len(affected)
    newest: dict[str, int] = defaultdict(int)
    for each in affected:
        newest[each.conversation_id] = max(newest[each.conversation_id], each.seq)
    ended = [
        (id, each) for id, seq in newest.items() for each in cancel_now(connection, id, messages.c.seq == seq)
    ]
    if newest:
        drop_states(connection, list(newest))
    return ended
