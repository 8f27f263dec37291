"""Checks a conversation's stored rows against their digests, and against each other."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, Table, func, select

from threadkeep.context.layout import prompt_sha256
from threadkeep.context.pictures import ids_in
from threadkeep.context.ranges import contains, runs, without
from threadkeep.objects import OPEN_STATUSES, SeqRange
from threadkeep.store.audit.digests import (
    message_digest,
    plan_digest,
    statement_digest,
    summary_digest,
    tool_use,
    tools_digest,
)
from threadkeep.store.audit.rebuilding import prompt_of, turn_of
from threadkeep.store.audit.receipts import Plan
from threadkeep.store.conversations.records import ConversationRecord, get_even_if_importing
from threadkeep.store.db import schema
from threadkeep.store.reports.verifying import report_fault
from threadkeep.store.summaries.corrections import in_force, live_sources
from threadkeep.store.summaries.statement_rows import to_statement
from threadkeep.store.summaries.versions import statement_ids_by_version

_ALTERED = "is not what the server stored"


@dataclass
class Verdict:
    faults: list[str] = field(default_factory=list)
    """Each names its place, and holds no conversation text."""
    messages: int = 0
    versions: int = 0
    receipts: int = 0
    erased_receipts: int = 0
    receipts_left_behind: int = 0
    """Imported ones that recall a conversation which was not imported with them."""


def verify_conversation(connection: Connection, conversation_id: str, verdict: Verdict) -> None:
    """Adds what it finds to `verdict`. One that has been deleted meanwhile adds nothing."""
    conversation = get_even_if_importing(connection, conversation_id)
    if conversation is None:
        if connection.scalar(select(schema.conversations.c.id).filter_by(id=conversation_id)):
            verdict.faults.append(f"{conversation_id}: its system prompt and settings are missing")
        return
    check = _Check(connection, conversation, verdict)
    for part in (
        check.messages,
        check.summaries,
        check.corrections,
        check.documents,
        check.images,
        check.receipts,
        check.reports,
    ):
        try:
            for fault in part():
                verdict.faults.append(f"{conversation_id}: {fault}")
        except (ValueError, TypeError, KeyError):
            verdict.faults.append(f"{conversation_id}: one of its {part.__name__} cannot be read")


class _Check:
    def __init__(self, connection: Connection, conversation: ConversationRecord, verdict: Verdict) -> None:
        self._connection = connection
        self._conversation = conversation
        self._verdict = verdict
        rewinds = list(self._rows(schema.retirements))
        self._once_retired: list[SeqRange] = [(row.first_seq, row.last_seq) for row in rewinds]
        self._retired = [(row.first_seq, row.last_seq) for row in rewinds if row.undone_after is None]
        self._citable: set[int] = set()
        self._answered: set[int] = set()
        self._image_ids: set[str] = set()
        self._through_by_version = {0: 0}
        self._locked: set[str] = set()
        self._latest: frozenset[str] = frozenset()

    def messages(self) -> Iterator[str]:
        # A profile's messages are retired and deleted with their sources.
        seqs, is_profile = [], self._conversation.is_profile
        waiting: set[str] = set()
        for row in self._rows(schema.messages):
            seqs.append(row.seq)
            digest = message_digest(
                row.seq,
                row.role,
                row.name,
                row.status,
                row.created_at,
                row.content,
                images=row.images,
                tools=tool_use(row),
            )
            if row.digest != (None if row.status in OPEN_STATUSES else digest):
                yield f"message {row.seq} {_ALTERED}"
            elif row.retired != contains(self._retired, row.seq) and not is_profile:
                yield f"message {row.seq} was retired or brought back, but not by a rewind"
            if row.tool_call_id and not row.retired and row.tool_call_id not in waiting:
                yield f"message {row.seq} is a result that does not follow its call"
            if not row.retired:
                called = {call["id"] for call in row.tool_calls or ()}
                waiting = waiting - {row.tool_call_id} if row.role == "tool" else called
            if row.status != "erased":
                self._citable.add(row.seq)
            self._image_ids |= ids_in(row.images)
            if row.fence and (row.content or row.tool_calls):
                self._answered.add(row.seq)
        self._verdict.messages += len(seqs)
        last_seq = self._conversation.last_seq
        # A fork has no rows where its parent's were retired.
        excused = [(1, last_seq)] if is_profile else self._retired if self._conversation.forked_from else []
        for first, last in without(1, last_seq, [*runs(seqs), *excused]):
            yield (
                f"message {first} is missing" if first == last else f"messages {first} to {last} are missing"
            )
        if seqs and seqs[-1] > last_seq:
            yield f"message {seqs[-1]} lies past the conversation's end"

    def summaries(self) -> Iterator[str]:
        read_needed = {}
        for row in self._rows(schema.statements):
            statement = to_statement(row)
            # A person may cite a message that no fold has read yet.
            read_needed[row.id] = 0 if row.locked else max(statement.sources, default=0)
            if row.locked:
                self._locked.add(row.id)
            if row.digest != statement_digest(statement):
                yield f"statement {row.id} {_ALTERED}"
            elif lost := sorted(set(statement.sources) - self._citable):
                yield f"statement {row.id} cites message {lost[0]}, which is erased or missing"
            elif row.supported and not statement.sources:
                yield f"statement {row.id} is marked as supported, but has no source"

        latest = (0, 0)
        for row, held in statement_ids_by_version(self._connection, self._conversation.id):
            self._verdict.versions += 1
            self._through_by_version[row.version], self._latest = row.through_seq, held
            latest, place = (row.version, row.through_seq), f"summary version {row.version}"
            if row.digest != summary_digest(row.version, row.through_seq, row.read_seq, held):
                yield f"{place} {_ALTERED}"
            elif lost_ids := sorted(held - read_needed.keys()):
                yield f"statement {lost_ids[0]} of {place} is missing"
            elif not row.through_seq <= row.read_seq <= self._conversation.last_seq:
                yield f"{place} covers messages that do not exist"
            elif any(read_needed[each] > row.read_seq for each in held):
                yield f"{place} cites a message that it does not cover"
        if latest != (self._conversation.summary_version, self._conversation.summary_through_seq):
            yield f"summary version {self._conversation.summary_version} is missing, or covers other messages"

    def corrections(self) -> Iterator[str]:
        for row in self._rows(schema.corrections):
            if max(row.made_in, row.ended_in or 0) > self._conversation.summary_version:
                yield f"the correction of statement {row.statement_id} is in a version that does not exist"
            elif row.action == "added" and row.statement_id not in self._locked:
                yield f"statement {row.statement_id} is a person's, but is not locked"
        added = [each for each in in_force(self._connection, self._conversation.id) if each.action == "added"]
        live = live_sources(self._connection, self._conversation.id, added)
        written = {each.statement.id for each in added if each.applies(live)}
        for id in sorted(written - self._latest):
            yield f"statement {id}, which a person wrote, is not in the latest summary"
        for id in sorted(self._locked & self._latest - written):
            yield f"statement {id} is locked, but the record of its edit is missing"

    def documents(self) -> Iterator[str]:
        passages = schema.passages
        found = select(passages.c.document_id, func.count(), func.max(passages.c.position) + 1)
        found = found.filter_by(conversation_id=self._conversation.id).group_by(passages.c.document_id)
        held = {id: (number, end) for id, number, end in self._connection.execute(found)}
        for row in self._rows(schema.documents):
            if held.pop(row.id, None) != (row.passages, row.passages):
                yield f"document {row.id} does not have the passages that were stored"
        for id in sorted(held):
            yield f"document {id} is missing, but its passages are not"

    def images(self) -> Iterator[str]:
        for row in list(self._rows(schema.images)):
            data = self._connection.scalar(select(schema.image_files.c.data).filter_by(id=row.file_id))
            if data is None or hashlib.sha256(data).hexdigest() != row.sha256:
                yield f"image {row.id} {_ALTERED}"
            elif (row.id in self._image_ids) == bool(row.unused_since):
                yield f"image {row.id} does not agree with the messages on whether it is in use"
            self._image_ids.discard(row.id)
        for id in sorted(self._image_ids):
            yield f"image {id} is missing"

    def receipts(self) -> Iterator[str]:
        for row in self._rows(schema.receipts):
            self._verdict.receipts += 1
            self._answered.discard(row.seq)
            if fault := self._receipt_fault(row):
                yield f"the receipt of message {row.seq} {fault}"
        for seq in sorted(self._answered):
            yield f"the receipt of message {seq} is missing"

    def reports(self) -> Iterator[str]:
        for row in list(self._rows(schema.reports)):
            if fault := report_fault(self._connection, row):
                yield f"report {row.id} {fault}"

    def _receipt_fault(self, row: Row[Any]) -> str | None:
        if row.digest != plan_digest(row.seq, row.plan, row.sha256):
            return _ALTERED
        if row.sha256 is None:
            self._verdict.erased_receipts += 1
            return None
        plan = Plan.model_validate(row.plan)
        if plan.token_counts().total > plan.budget:
            return "is over its budget"
        if self._through_by_version.get(plan.version) != plan.through:
            return f"does not agree with summary version {plan.version}"
        if gaps := without(plan.through + 1, row.seq - 1, [*plan.recent, *plan.omitted, *self._once_retired]):
            return f"does not account for message {gaps[0][0]}"
        options, now = turn_of(self._connection, self._conversation.id, row.seq)
        if tools_digest(options) != plan.tools:
            return "no longer has the tools that were sent"
        prompt = prompt_of(self._connection, self._conversation.id, plan, options, now)
        if prompt is None and self._conversation.source and plan.linked_ids():
            self._verdict.receipts_left_behind += 1
        elif prompt is None or prompt_sha256(prompt) != row.sha256.hex():
            return "no longer rebuilds the prompt that was sent"
        return None

    def _rows(self, table: Table) -> Iterator[Row[Any]]:
        query = select(table).filter_by(conversation_id=self._conversation.id).order_by(*table.primary_key)
        return iter(self._connection.execute(query.execution_options(yield_per=200)))
