"""Finds every place in a conversation that holds a phrase. It reads all the text, and changes nothing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Table, Text, cast, exists, select

from threadkeep.objects import Finding, Forgotten, Hit, Place, PlaceKind
from threadkeep.store.conversations.erasure import Parts
from threadkeep.store.conversations.fields import FIELDS, Cut, as_read, checksum
from threadkeep.store.conversations.records import ConversationRecord, find_profile, get_conversation
from threadkeep.store.db.schema import (
    IS_OPEN,
    answers,
    conversations,
    documents,
    messages,
    passages,
    receipts,
    report_steps,
    reports,
    revisions,
    sayings,
    statements,
    vendor_states,
)
from threadkeep.store.reports.records import has_read
from threadkeep.text.phrases import Phrase, excerpt

_MAX_HITS, _MAX_PLACES_OF_A_KIND = 1000, 100
_UNFINISHED = ("streaming", "cancelled", "interrupted", "truncated", "filtered")


@dataclass
class Traces:
    """All is counted and named in `parts`, but only the first of each kind are quoted."""

    parts: dict[str, Parts] = field(default_factory=dict)
    """By conversation."""
    sizes: dict[tuple[str, int], int] = field(default_factory=dict)
    """Of the messages, in characters, by conversation and `seq`."""
    counts: Counter[str] = field(default_factory=Counter)
    hits: list[Hit] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    hidden_ids: list[str] = field(default_factory=list)
    """The conversations that hold the phrase but are being filled, and so cannot be changed yet."""

    def public(self, *, erased: bool) -> Forgotten:
        blank = {"title": None, "excerpt": ""} if erased else {}
        return Forgotten(
            messages=[hit.model_copy(update=blank) for hit in self.hits],
            statements=self.counts["statement"] + self.counts["profile"],
            documents=self.counts["document"],
            reports=self.counts["report"],
            places=[place.model_copy(update=blank) for place in self.places],
            counts=self.counts,
            erased=erased,
        )


class Reach(NamedTuple):
    conversation_ids: list[str]
    profile_id: str | None
    is_whole_profile: bool
    """If not, only what these conversations gave to it."""


def reach_of(connection: Connection, owner: str, user: str | None, conversation_id: str | None) -> Reach:
    """A conversation with the forks that descend from it, or else all of a user's."""
    own = select(conversations).filter_by(owner=owner, is_profile=False).order_by(conversations.c.number)
    if conversation_id is None:
        ids = [row.id for row in connection.execute(own.where(conversations.c.user == (user or "")))]
    else:
        root = get_conversation(connection, conversation_id, owner)
        family = connection.execute(own.filter_by(family=root.family, user=root.user))
        ids, user = _with_descendants(root, {row.id: row for row in family}), root.user
    profile = find_profile(connection, owner, user)
    return Reach(ids, profile.id if profile else None, is_whole_profile=conversation_id is None)


def _with_descendants(root: ConversationRecord, family: dict[str, Row[Any]]) -> list[str]:
    def descends(row: Row[Any]) -> bool:
        for _ in family:  # Bounded, since imported forks may name each other.
            if row.id == root.id or row.forked_from is None:
                break
            if row.forked_from not in family:
                # Its parent has been deleted, and may have been a fork of this one.
                return bool(row.created_at > root.created_at)
            row = family[row.forked_from]
        return bool(row.id == root.id)

    return [id for id, row in family.items() if descends(row)]


def is_any_replying(connection: Connection, owner: str, conversation_ids: list[str]) -> bool:
    is_theirs = exists().where(
        conversations.c.id == messages.c.conversation_id, conversations.c.owner == owner
    )
    replying = connection.scalars(select(messages.c.conversation_id).where(IS_OPEN, is_theirs))
    return not set(replying).isdisjoint(conversation_ids)


def trace(connection: Connection, conversation_id: str, phrase: Phrase, traces: Traces) -> None:
    """Adds what it finds to `traces`."""
    conversation = connection.execute(select(conversations).filter_by(id=conversation_id)).first()
    if conversation is None:
        return
    if conversation.importing_until is not None:
        if _Tracer(connection, conversation, phrase, Traces()).run():
            traces.hidden_ids.append(conversation_id)
    elif parts := _Tracer(connection, conversation, phrase, traces).run():
        traces.parts[conversation_id] = parts


def trace_profile(connection: Connection, reach: Reach, phrase: Phrase, traces: Traces) -> None:
    profile = connection.execute(select(conversations).filter_by(id=reach.profile_id)).first()
    if profile and (parts := _Tracer(connection, profile, phrase, traces).run_on_profile(reach)):
        traces.parts[profile.id] = parts


class _Tracer:
    def __init__(
        self, connection: Connection, conversation: Row[Any], phrase: Phrase, traces: Traces
    ) -> None:
        self._connection = connection
        self._conversation = conversation
        self._phrase = phrase
        self._traces = traces
        self._parts = Parts()

    def run(self) -> Parts:
        phrase = self._phrase
        self._fields(conversations, self._conversation, 0)
        for row in self._rows(revisions):
            self._fields(revisions, row, row.revision)
        for row in self._rows(messages):
            self._message(row)
            self._fields(messages, row, row.seq)
        for row in self._rows(receipts, cast(receipts.c.plan, Text).contains('"steps"')):
            self._fields(receipts, row, row.seq)
        for row in self._rows(vendor_states):
            if phrase.is_in(as_read(row.state)):
                self._parts.reasoning = True
                self._note("reasoning", "", row.seq)
        for row in self._rows(answers):
            self._fields(answers, row, row.id)
        for row in self._rows(statements):
            if phrase.is_in(row.text):
                self._parts.statement_ids.append(row.id)
                self._note("statement", row.text)
        for row in list(self._rows(documents)):
            texts = (each.text for each in self._rows(passages, document_id=row.id))
            if (text := phrase.first_in(texts)) or phrase.is_in(row.name):
                self._parts.document_ids.append(row.id)
                self._note("document", f"{row.name}: {text}" if text else row.name)
        for row in list(self._rows(reports)):
            self._report(row)
        return self._parts

    def run_on_profile(self, reach: Reach) -> Parts:
        sources = set(reach.conversation_ids)
        given = {row.seq for row in self._rows(sayings) if row.source_id in sources}
        self._fields(conversations, self._conversation, 0)
        for row in self._rows(statements):
            if (reach.is_whole_profile or given.intersection(row.sources or ())) and self._phrase.is_in(
                row.text
            ):
                self._parts.statement_ids.append(row.id)
                self._note("profile", row.text)
        for row in self._rows(messages):
            if (reach.is_whole_profile or row.seq in given) and self._phrase.is_in(row.content):
                self._parts.seqs.append(row.seq)
                if not self._parts.statement_ids:  # Else it would be listed twice.
                    self._note("profile", row.content)
        return self._parts

    def _message(self, row: Row[Any]) -> None:
        phrase, traces = self._phrase, self._traces
        if row.name and phrase.is_in(row.name):
            text = f"{row.name}: {row.content}"
        elif phrase.is_in(row.content) or (row.status in _UNFINISHED and phrase.breaks_off(row.content)):
            text = row.content
        elif urls := [each for each in row.images or () if each and ":" in each and phrase.is_in(each)]:
            text = urls[0]
        elif not (text := self._in_tool_use(row)):
            return
        self._parts.seqs.append(row.seq)
        traces.sizes[row.conversation_id, row.seq] = len(row.content)
        traces.counts["message"] += 1
        if len(traces.hits) < _MAX_HITS:
            shown = {"title": self._conversation.title, "excerpt": excerpt(text, [phrase])}
            traces.hits.append(Hit.model_validate({**row._mapping, **shown}))

    def _in_tool_use(self, row: Row[Any]) -> str:
        if not (row.tool_calls or row.tool_call_id):
            return ""
        texts = [text for call in row.tool_calls or () for text in call.values()] or [
            row.tool_call_id,
            row.content,
        ]
        return next(
            (each for text in texts for each in (text, as_read(text)) if self._phrase.is_in(each)), ""
        )

    def _report(self, row: Row[Any]) -> None:
        """One that only read the phrase is counted too, since it goes with what it read."""
        steps = [step.findings for step in self._rows(report_steps, report_id=row.id)]
        found = [Finding.model_validate(each) for listed in (row.findings, *steps) for each in listed or ()]
        texts = [row.key, (row.error or {}).get("message"), *(row.criteria or ())]
        texts += [each for finding in found for each in (finding.title, finding.text)]
        texts += [quote.text for finding in found for quote in finding.quotes]
        if text := next((each for each in texts if each and self._phrase.is_in(each)), None):
            self._parts.report_ids.append(row.id)
        if text or (row.status != "erased" and has_read(row, self._parts.seqs, self._parts.document_ids)):
            self._note("report", text or row.form["title"])

    def _fields(self, table: Table, row: Row[Any], number: int) -> None:
        for each in _FIELDS_OF[table]:
            value = getattr(row, each.column.name)
            if value and (parts := each.holding(value, self._phrase)):
                self._parts.cuts.append(Cut(each.name, number, checksum(value), parts))
                texts = each.texts(value)
                seq = number if table in (messages, receipts) else None
                self._note(each.kind, " ".join(texts[index] for index in parts), seq)

    def _note(self, kind: PlaceKind, text: str, seq: int | None = None) -> None:
        self._traces.counts[kind] += 1
        if self._traces.counts[kind] <= _MAX_PLACES_OF_A_KIND:
            id = None if self._conversation.is_profile else self._conversation.id
            title, shown = self._conversation.title, excerpt(text, [self._phrase])
            place = Place(conversation_id=id, title=title, kind=kind, seq=seq, excerpt=shown)
            self._traces.places.append(place)

    def _rows(self, table: Table, *conditions: ColumnElement[bool], **filters: str) -> Iterator[Row[Any]]:
        query = select(table).filter_by(conversation_id=self._conversation.id, **filters).where(*conditions)
        ordered = query.order_by(*table.primary_key).execution_options(yield_per=200)
        with self._connection.execute(ordered) as rows:
            yield from rows


_FIELDS_OF = {
    table: [each for each in FIELDS.values() if each.column.table is table]
    for table in (conversations, revisions, messages, receipts, answers)
}
