"""Receipts: stored as references and a hash, and rebuilt into the exact prompt when read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, bindparam, select, tuple_

from threadkeep.context import layout
from threadkeep.context.history import Quotation
from threadkeep.context.ranges import contains
from threadkeep.errors import NotFoundError
from threadkeep.objects import (
    Page,
    PromptMessage,
    RecalledDocument,
    RecalledMessage,
    RecalledPassage,
    RecallSource,
    Receipt,
    ReceiptBrief,
    SeqRange,
    TokenCounts,
)
from threadkeep.store.conversations import get_conversation
from threadkeep.store.dialects import insert_unless_present
from threadkeep.store.digests import plan_digest
from threadkeep.store.history import history_at, history_by_seq
from threadkeep.store.paging import page_of
from threadkeep.store.prepared import Prepared
from threadkeep.store.schema import (
    conversations,
    documents,
    messages,
    passages,
    receipt_links,
    receipts,
    revisions,
)
from threadkeep.store.summaries import statements_in, version_row

Reference = (
    int | tuple[Literal["m"], str, int] | tuple[Literal["d"], str, int, int] | tuple[Literal["p"], int]
)
"""A `seq` here; a message elsewhere; a document's page and position; or a turn's own passage."""

_INSERT = Prepared(partial(insert_unless_present, receipts))


class Plan(BaseModel):
    """The stored form of a receipt. There is one a turn, so it is kept small."""

    layout: int
    revision: int
    model: str
    parameters: dict[str, Any]
    window: int
    budget: int
    tokens: tuple[int, int, int, int, int, int]
    """In the order of `TokenCounts`."""
    version: int = 0
    through: int = 0
    left_out: list[str] = []
    pinned: list[int] = []
    recent: list[SeqRange] = []
    omitted: list[SeqRange] = []
    skipped: list[int] = []
    recalled: list[Reference] = []
    idle_seconds: int | None = None

    def token_counts(self) -> TokenCounts:
        return TokenCounts(**dict(zip(TokenCounts.model_fields, self.tokens, strict=True)))

    def sources(self, conversation_id: str) -> list[RecallSource]:
        return [_to_source(reference, conversation_id) for reference in self.recalled]

    def quotes(self, seq: int) -> bool:
        """Whether this conversation's message is in the prompt word for word."""
        return (
            seq in self.pinned
            or seq in self.recalled
            or (contains(self.recent, seq) and seq not in self.skipped)
        )

    def foreign_messages(self) -> list[tuple[str, int]]:
        return [(each[1], each[2]) for each in self.recalled if not isinstance(each, int) and each[0] == "m"]

    def document_ids(self) -> set[str]:
        return {each[1] for each in self.recalled if not isinstance(each, int) and each[0] == "d"}

    def receipt(
        self, conversation_id: str, prompt: list[PromptMessage] | None, sha256: str | None
    ) -> Receipt:
        return Receipt(
            model=self.model,
            parameters=self.parameters,
            window=self.window,
            budget=self.budget,
            tokens=self.token_counts(),
            summary_version=self.version,
            summary_through_seq=self.through,
            statements_left_out=self.left_out,
            pinned=self.pinned,
            recent=self.recent,
            omitted=self.omitted,
            skipped=self.skipped,
            recalled=self.sources(conversation_id),
            messages=prompt,
            sha256=sha256,
            erased=sha256 is None,
        )


@dataclass(frozen=True)
class NewReceipt:
    plan: Plan
    sha256: str


def to_reference(source: RecallSource, conversation_id: str) -> Reference:
    if isinstance(source, RecalledMessage):
        return (
            source.seq
            if source.conversation_id == conversation_id
            else ("m", source.conversation_id, source.seq)
        )
    if isinstance(source, RecalledDocument):
        return ("d", source.document_id, source.page, source.position)
    return ("p", source.passage)


def _to_source(reference: Reference, conversation_id: str) -> RecallSource:
    if isinstance(reference, int):
        return RecalledMessage(conversation_id=conversation_id, seq=reference)
    if reference[0] == "m":
        return RecalledMessage(conversation_id=reference[1], seq=reference[2])
    if reference[0] == "d":
        return RecalledDocument(document_id=reference[1], page=reference[2], position=reference[3])
    return RecalledPassage(passage=reference[1])


def save_receipt(
    connection: Connection, conversation_id: str, seq: int, new: NewReceipt, *, erased: bool
) -> None:
    plan = new.plan.model_dump(mode="json", exclude_defaults=True)
    sha256 = None if erased else bytes.fromhex(new.sha256)
    key = {"conversation_id": conversation_id, "seq": seq}
    row = key | {"plan": plan, "sha256": sha256, "digest": plan_digest(seq, plan, sha256)}
    _INSERT.run(connection, row)
    if linked := {source_id for source_id, _ in new.plan.foreign_messages()}:
        connection.execute(
            insert_unless_present(receipt_links, connection.dialect.name),
            [key | {"source_id": each} for each in linked],
        )


def outside_sources_stand(connection: Connection, conversation_id: str, plan: Plan) -> bool:
    """Whether the documents and other conversations' messages that a plan quotes are still there.

    They stay locked until the commit, so that an erasure either is seen here or sees the receipt.
    """
    if wanted := set(plan.foreign_messages()):
        found = select(messages.c.seq).where(
            tuple_(messages.c.conversation_id, messages.c.seq).in_(wanted), messages.c.status != "erased"
        )
        if len(connection.execute(found.with_for_update(read=True)).all()) < len(wanted):
            return False
    if document_ids := plan.document_ids():
        kept = select(documents.c.id).where(
            documents.c.conversation_id == conversation_id, documents.c.id.in_(document_ids)
        )
        return len(connection.execute(kept.with_for_update(read=True)).all()) == len(document_ids)
    return True


def own_sources_stand(connection: Connection, conversation_id: str, plan: Plan) -> bool:
    erased = select(messages.c.seq).where(
        messages.c.conversation_id == conversation_id, messages.c.status == "erased"
    )
    if any(plan.quotes(seq) for seq in connection.scalars(erased).all()):
        return False
    return plan.version == 0 or version_row(connection, conversation_id, plan.version) is not None


@dataclass(frozen=True)
class StoredReceipt:
    conversation_id: str
    seq: int
    plan: Plan
    stored_plan: dict[str, Any]


def intact_receipts(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[StoredReceipt]:
    query = (
        select(receipts).where(receipts.c.sha256.is_not(None), *conditions).execution_options(yield_per=500)
    )
    for row in connection.execute(query):
        yield StoredReceipt(row.conversation_id, row.seq, Plan.model_validate(row.plan), row.plan)


def erase_receipts(connection: Connection, erased: Iterable[StoredReceipt]) -> None:
    """Drops their hashes, against which a guess at the erased text could be checked."""
    rows = [
        {
            "conversation": each.conversation_id,
            "at": each.seq,
            "sha256": None,
            "digest": plan_digest(each.seq, each.stored_plan, None),
        }
        for each in erased
    ]
    if rows:
        this_one = (
            receipts.c.conversation_id == bindparam("conversation"),
            receipts.c.seq == bindparam("at"),
        )
        connection.execute(receipts.update().where(*this_one), rows)


def get_receipt(connection: Connection, conversation_id: str, owner: str | None, seq: int) -> Receipt:
    get_conversation(connection, conversation_id, owner)
    row = connection.execute(
        select(receipts).where(receipts.c.conversation_id == conversation_id, receipts.c.seq == seq)
    ).first()
    if row is None:
        raise NotFoundError(f"Message {seq} has no receipt. Only a reply that was sent to a model has one.")
    plan = Plan.model_validate(row.plan)
    prompt = rebuild_prompt(connection, conversation_id, seq, plan) if row.sha256 else None
    return plan.receipt(conversation_id, prompt, row.sha256.hex() if prompt else None)


def list_receipts(
    connection: Connection, conversation_id: str, owner: str | None, *, before: int | None, limit: int
) -> Page[ReceiptBrief]:
    """The figures of the newest receipts of live replies, ascending."""
    get_conversation(connection, conversation_id, owner)
    query = (
        select(receipts.c.seq, receipts.c.plan)
        .join(
            messages,
            (messages.c.conversation_id == receipts.c.conversation_id) & (messages.c.seq == receipts.c.seq),
        )
        .where(receipts.c.conversation_id == conversation_id, ~messages.c.retired)
    )
    if before is not None:
        query = query.where(receipts.c.seq < before)
    briefs = []
    for seq, stored in connection.execute(query.order_by(receipts.c.seq.desc()).limit(limit + 1)):
        plan = Plan.model_validate(stored)
        briefs.append(
            ReceiptBrief(
                seq=seq, tokens=plan.token_counts(), budget=plan.budget, summary_version=plan.version
            )
        )
    return page_of(briefs, limit, lambda brief: brief.seq, backwards=True)


def rebuild_prompt(
    connection: Connection, conversation_id: str, seq: int, plan: Plan
) -> list[PromptMessage] | None:
    """None if something that it quotes is not in this database, as after an import of one conversation."""
    extras = (
        connection.scalar(
            select(messages.c.extras).where(
                messages.c.conversation_id == conversation_id, messages.c.seq == seq
            )
        )
        or {}
    )
    quotations = _quotations(
        connection, conversation_id, plan.sources(conversation_id), extras.get("passages", [])
    )
    if quotations is None:
        return None
    system = select(revisions.c.system).where(
        revisions.c.conversation_id == conversation_id, revisions.c.revision == plan.revision
    )
    parts = layout.PromptParts(
        system=connection.scalar(system),
        pinned=[
            message for _, message in sorted(history_by_seq(connection, conversation_id, plan.pinned).items())
        ],
        statements=[
            each
            for each in statements_in(connection, conversation_id, plan.version)
            if each.id not in plan.left_out
        ],
        recent=history_at(connection, conversation_id, plan.recent),
        has_omitted=bool(plan.omitted),
        instructions=extras.get("instructions"),
        quotations=quotations,
        idle_seconds=plan.idle_seconds,
    )
    return layout.render(parts)


def _quotations(
    connection: Connection, conversation_id: str, sources: Sequence[RecallSource], own_passages: Sequence[str]
) -> list[Quotation] | None:
    wanted = defaultdict(list)
    for source in sources:
        if isinstance(source, RecalledMessage):
            wanted[source.conversation_id].append(source.seq)
    # An imported receipt is not trusted to name only its owner's conversations.
    owner = select(conversations.c.owner).where(conversations.c.id == conversation_id).scalar_subquery()
    reachable = select(conversations.c.id).where(
        conversations.c.id.in_(wanted), conversations.c.owner == owner
    )
    found = {
        each: history_by_seq(connection, each, wanted[each]) for each in connection.scalars(reachable).all()
    }

    quotations = []
    for source in sources:
        if isinstance(source, RecalledMessage):
            message = found.get(source.conversation_id, {}).get(source.seq)
            quotation = (
                Quotation(source, message.content, message.speaker, message.created_at)
                if message and not message.is_blank
                else None
            )
        elif isinstance(source, RecalledDocument):
            quotation = _document_quotation(connection, conversation_id, source)
        else:
            quotation = (
                Quotation(source, own_passages[source.passage])
                if 0 <= source.passage < len(own_passages)
                else None
            )
        if quotation is None:
            return None
        quotations.append(quotation)
    return quotations


def _document_quotation(
    connection: Connection, conversation_id: str, source: RecalledDocument
) -> Quotation | None:
    query = select(passages.c.text, documents.c.name).where(
        documents.c.conversation_id == conversation_id,
        documents.c.id == source.document_id,
        passages.c.conversation_id == conversation_id,
        passages.c.document_id == documents.c.id,
        passages.c.position == source.position,
    )
    row = connection.execute(query).first()
    return Quotation(source, row.text, row.name) if row else None
