"""Stores a receipt as references and a hash, and erases it with what it quotes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self, cast

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Select, bindparam, select, tuple_

from threadkeep.bodies import TurnOptions
from threadkeep.context.layout.steps import FAULTS, NAMES, TOOLS, Fault, Step
from threadkeep.context.openai_shape import in_openai_shape
from threadkeep.context.ranges import contains, without
from threadkeep.objects import (
    MemoryStep,
    PromptMessage,
    RecalledDocument,
    RecalledMessage,
    RecalledPassage,
    RecallScope,
    RecallSource,
    Receipt,
    SeqRange,
    ShownDocument,
    ShownInPart,
    ShownMessage,
    TokenCounts,
)
from threadkeep.store.audit.digests import plan_digest
from threadkeep.store.db.dialects import insert_unless_present
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import (
    conversations,
    documents,
    images,
    messages,
    receipt_links,
    receipts,
    summaries,
)
from threadkeep.store.summaries.versions import version_row

Reference = (
    int
    | tuple[Literal["s"], int, int, int]
    | tuple[Literal["m"], str, int]
    | tuple[Literal["m"], str, int, int, int]
    | tuple[Literal["d"], str, int, int]
    | tuple[Literal["p"], int]
    | tuple[Literal["p"], int, int]
)
"""A `seq` here, whole or a span; the same elsewhere; a document's page and position; or a turn's passage,
whole or up to a character."""
Shown = Literal["whole", "named", "unnamed"]

_INSERT = Prepared(partial(insert_unless_present, receipts))


class ShownProfile(BaseModel):
    id: str
    version: int = 0
    left_out: list[str] = []
    sayings: list[int] = []
    """Those that stood in for a fold."""
    tokens: int


class PlannedCall(BaseModel):
    id: str
    name: str = ""
    arguments: str = ""
    found: list[Reference] = []
    has_more: bool = False
    fault: Fault | None = None

    def sources(self, conversation_id: str) -> list[RecallSource]:
        return [_to_source(reference, conversation_id) for reference in self.found]


class PlannedStep(BaseModel):
    """A use of the memory tools. The model's own words are the only text that a plan holds."""

    text: str = ""
    calls: Sequence[PlannedCall]

    @classmethod
    def of(cls, step: Step, conversation_id: str) -> Self:
        calls = [
            PlannedCall(
                **vars(each.call),
                found=[to_reference(quotation.source, conversation_id) for quotation in each.found],
                has_more=each.has_more,
                fault=each.fault,
            )
            for each in step.results
        ]
        return cls(text=step.text, calls=calls)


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
    zone: str = "UTC"
    profile: ShownProfile | None = None
    documents: list[tuple[str, Shown]] = []
    read: list[tuple[str, int]] = []
    """The documents that the turn was about, with how many of their first passages it showed."""
    passages_left_out: list[int] = []
    told_left_out: int = 0
    """The number of those that the prompt gave. It is 0 if there was no room to say it."""
    images: list[tuple[int, int]] = []
    """For each that was sent, its message's `seq` and its index there."""
    image_ids: list[str] = []
    image_tokens: int = 0
    tools: str | None = None
    """A digest of the definitions and the choice, which are kept with the reply."""
    tool_tokens: int = 0
    request: int | None = None
    """A loop's, if it stood apart from `recent`. `through` or `omitted` then covers it too."""
    cut: list[tuple[int, int]] = []
    """Each a `seq`, and how many characters were shown."""
    steps: Sequence[PlannedStep] = []
    memory_tools: RecallScope | None = None
    """Which of them the request offered."""

    @property
    def references(self) -> list[Reference]:
        """All that recall and the steps quoted."""
        return self.recalled + [each for step in self.steps for call in step.calls for each in call.found]

    def token_counts(self) -> TokenCounts:
        shares = dict(zip(TokenCounts.model_fields, self.tokens, strict=False))
        return TokenCounts(
            **shares,
            profile=self.profile.tokens if self.profile else 0,
            images=self.image_tokens,
            tools=self.tool_tokens,
        )

    def sources(self, conversation_id: str) -> list[RecallSource]:
        return [_to_source(reference, conversation_id) for reference in self.recalled]

    def quotes(self, seq: int) -> bool:
        """Whether this conversation's message is in the prompt word for word."""
        return (
            seq in self.pinned
            or seq == self.request
            or any(
                each == seq if isinstance(each, int) else each[:2] == ("s", seq) for each in self.references
            )
            or (contains(self.recent, seq) and seq not in self.skipped)
        )

    def foreign_messages(self) -> list[tuple[str, int]]:
        return [
            (each[1], each[2]) for each in self.references if not isinstance(each, int) and each[0] == "m"
        ]

    def linked_ids(self) -> set[str]:
        """The other conversations, and the profile, that an erasure must reach it from."""
        return {id for id, _ in self.foreign_messages()} | ({self.profile.id} if self.profile else set())

    def document_ids(self) -> set[str]:
        """Those whose text or name is in the prompt."""
        quoted = {each[1] for each in self.references if not isinstance(each, int) and each[0] == "d"}
        return quoted | {id for id, shown in self.documents if shown != "unnamed"} | dict(self.read).keys()

    def receipt(
        self, conversation_id: str, prompt: list[PromptMessage] | None, sha256: str | None
    ) -> Receipt:
        apart = [(self.request, self.request)] if self.request else []
        return Receipt(
            layout=self.layout,
            model=self.model,
            parameters=self.parameters,
            window=self.window,
            budget=self.budget,
            tokens=self.token_counts(),
            summary_version=self.version,
            summary_through_seq=self.through,
            profile_version=self.profile.version if self.profile else 0,
            statements_left_out=self.left_out,
            pinned=self.pinned,
            recent=[*apart, *self.recent],
            omitted=[each for span in self.omitted for each in without(*span, apart)],
            cut=[ShownInPart(seq=seq, span=(0, chars)) for seq, chars in self.cut],
            skipped=self.skipped,
            recalled=self.sources(conversation_id),
            tools=TOOLS[self.memory_tools] if self.memory_tools and sha256 else [],
            steps=[
                MemoryStep(
                    step=number,
                    name=call.name,
                    arguments=call.arguments,
                    found=call.sources(conversation_id),
                    has_more=call.has_more,
                    error=call.fault and FAULTS[call.fault],
                )
                for number, step in enumerate(self.steps, 1)
                for call in step.calls
            ],
            documents=[ShownDocument(id=id, whole=shown == "whole") for id, shown in self.documents],
            passages_left_out=self.passages_left_out,
            messages=prompt and cast("list[ShownMessage]", [in_openai_shape(each) for each in prompt]),
            sha256=sha256,
            erased=sha256 is None,
        )


@dataclass(frozen=True)
class NewReceipt:
    plan: Plan
    sha256: str


def show_options(receipt: Receipt, options: TurnOptions) -> Receipt:
    """Adds the parts of the request that are not messages."""
    receipt.parameters = receipt.parameters | options.sampling.given
    receipt.response_schema = options.response_schema
    receipt.tools, receipt.tool_choice = [*options.tools, *receipt.tools], options.tool_choice
    return receipt


def to_reference(source: RecallSource, conversation_id: str) -> Reference:
    if isinstance(source, RecalledMessage):
        elsewhere, seq, span = source.conversation_id, source.seq, source.span
        if elsewhere == conversation_id:
            return ("s", seq, *span) if span else seq
        return ("m", elsewhere, seq, *span) if span else ("m", elsewhere, seq)
    if isinstance(source, RecalledDocument):
        return ("d", source.document_id, source.page, source.position)
    return ("p", source.passage, source.span[1]) if source.span else ("p", source.passage)


def _to_source(reference: Reference, conversation_id: str) -> RecallSource:
    if isinstance(reference, int):
        return RecalledMessage(conversation_id=conversation_id, seq=reference)
    if reference[0] == "s":
        return RecalledMessage(conversation_id=conversation_id, seq=reference[1], span=reference[2:])
    if reference[0] == "m":
        return RecalledMessage(conversation_id=reference[1], seq=reference[2], span=reference[3:] or None)
    if reference[0] == "d":
        return RecalledDocument(document_id=reference[1], page=reference[2], position=reference[3])
    return RecalledPassage(passage=reference[1], span=(0, *reference[2:]) if reference[2:] else None)


def save_receipt(
    connection: Connection, conversation_id: str, seq: int, new: NewReceipt, *, erased: bool
) -> None:
    plan = new.plan.model_dump(mode="json", exclude_defaults=True)
    plan, sha256 = (_as_erased(plan), None) if erased else (plan, bytes.fromhex(new.sha256))
    key = {"conversation_id": conversation_id, "seq": seq}
    row = key | {"plan": plan, "sha256": sha256, "digest": plan_digest(seq, plan, sha256)}
    _INSERT.run(connection, row)
    if linked := new.plan.linked_ids():
        connection.execute(
            insert_unless_present(receipt_links, connection.dialect.name),
            [key | {"source_id": each} for each in linked],
        )


def outside_sources_stand(connection: Connection, conversation_id: str, plan: Plan) -> bool:
    """Whether the profile, documents, images and other conversations' messages in a plan are still there.

    A writer keeps them locked until it commits, so that an erasure either is seen here or sees the receipt.
    """

    def count(query: Select[Any], *, key_share: bool = False) -> int:
        locked = (
            query.with_for_update(read=True, key_share=key_share) if connection.info["is_writing"] else query
        )
        return len(connection.execute(locked).all())

    wanted = set(plan.foreign_messages())
    if linked := plan.linked_ids():
        # A large conversation's rows outlast its deletion by some steps.
        shown_ones = select(conversations.c.id).where(
            conversations.c.id.in_(linked), conversations.c.importing_until.is_(None)
        )
        if count(shown_ones, key_share=True) < len(linked):
            return False
    if shown := plan.profile:
        wanted |= {(shown.id, seq) for seq in shown.sayings}
        version = select(summaries.c.version).filter_by(conversation_id=shown.id, version=shown.version)
        if shown.version and not count(version):
            return False
    if wanted:
        found = select(messages.c.seq).where(
            tuple_(messages.c.conversation_id, messages.c.seq).in_(wanted),
            messages.c.status != "erased",
            # SQLite uses no index for a list of pairs, and would read every message.
            messages.c.conversation_id.in_({id for id, _ in wanted}),
            messages.c.seq.in_({seq for _, seq in wanted}),
        )
        if count(found) < len(wanted):
            return False
    for table, ids in ((documents, plan.document_ids()), (images, plan.image_ids)):
        if ids:
            kept = select(table.c.id).where(table.c.conversation_id == conversation_id, table.c.id.in_(ids))
            if count(kept) < len(ids):
                return False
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
            "plan": _as_erased(each.stored_plan),
            "digest": plan_digest(each.seq, _as_erased(each.stored_plan), None),
        }
        for each in erased
    ]
    if rows:
        this_one = (
            receipts.c.conversation_id == bindparam("conversation"),
            receipts.c.seq == bindparam("at"),
        )
        connection.execute(receipts.update().where(*this_one), rows)


def _as_erased(plan: dict[str, Any]) -> dict[str, Any]:
    """Without its digest of the tools, or the model's own words, which may repeat what is being erased."""
    left = {name: value for name, value in plan.items() if name != "tools"}
    if steps := plan.get("steps"):
        left["steps"] = [{"calls": [_wordless(call) for call in step["calls"]]} for step in steps]
    return left


def _wordless(call: dict[str, Any]) -> dict[str, Any]:
    return call | {"id": "", "name": call["name"] if call.get("name") in NAMES else "", "arguments": ""}


def words_in_steps(plan: dict[str, Any]) -> list[str]:
    """What `_as_erased` takes out of a stored plan."""
    steps = [PlannedStep.model_validate(each) for each in plan.get("steps", ())]
    calls = [call for step in steps for call in step.calls]
    names = [call.name for call in calls if call.name not in NAMES]
    return list(filter(None, [*(step.text for step in steps), *(call.arguments for call in calls), *names]))
