"""Reads receipts, and rebuilds the exact prompt from one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice
from operator import attrgetter
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, select

from threadkeep.bodies import TurnOptions
from threadkeep.context import layout
from threadkeep.context.attachments import Attached, Attachment
from threadkeep.context.history import HistoryMessage, Quotation
from threadkeep.context.layout.calls import cut
from threadkeep.context.layout.instructions import instructions_of
from threadkeep.context.layout.steps import Result, Step, render_steps
from threadkeep.context.showing import showing
from threadkeep.errors import NotFoundError
from threadkeep.objects import (
    Page,
    PromptMessage,
    RecalledDocument,
    RecalledMessage,
    RecallSource,
    Receipt,
    ReceiptBrief,
    Statement,
    ToolCall,
)
from threadkeep.store.audit.receipts import Plan, ShownProfile, show_options
from threadkeep.store.conversations.records import find_profile, get_conversation, get_even_if_importing
from threadkeep.store.db.paging import page_of
from threadkeep.store.db.schema import (
    conversations,
    documents,
    messages,
    passages,
    receipts,
    revisions,
)
from threadkeep.store.profiles.reads import sayings_at
from threadkeep.store.summaries.versions import statements_in, version_row
from threadkeep.store.turns.attachments import document_rows, read_passages, to_attachment
from threadkeep.store.turns.history import history_at, history_by_seq


def get_receipt(connection: Connection, conversation_id: str, owner: str | None, seq: int) -> Receipt:
    get_conversation(connection, conversation_id, owner)
    row = connection.execute(
        select(receipts).where(receipts.c.conversation_id == conversation_id, receipts.c.seq == seq)
    ).first()
    if row is None:
        raise NotFoundError(f"Message {seq} has no receipt. Only a reply that was sent to a model has one.")
    plan = Plan.model_validate(row.plan)
    prompt = rebuild_prompt(connection, conversation_id, seq, plan) if row.sha256 else None
    receipt = plan.receipt(conversation_id, prompt, row.sha256.hex() if prompt else None)
    if prompt:
        show_options(receipt, turn_of(connection, conversation_id, seq)[0])
    return receipt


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
    return prompt_of(connection, conversation_id, plan, *turn_of(connection, conversation_id, seq))


def turn_of(connection: Connection, conversation_id: str, seq: int) -> tuple[TurnOptions, datetime | None]:
    reply = select(messages.c.extras, messages.c.created_at).filter_by(
        conversation_id=conversation_id, seq=seq
    )
    extras, now = connection.execute(reply).first() or (None, None)
    return TurnOptions(**extras or {}), now


def prompt_of(
    connection: Connection,
    conversation_id: str,
    plan: Plan,
    options: TurnOptions,
    now: datetime | None,
    question: HistoryMessage | None = None,
) -> list[PromptMessage] | None:
    parts = parts_of(connection, conversation_id, plan, options, now, question)
    if parts is None or (steps := _steps(connection, conversation_id, plan)) is None:
        return None
    return layout.LAYOUTS[plan.layout](parts) + render_steps(steps, parts, is_last=not plan.memory_tools)


def _steps(connection: Connection, conversation_id: str, plan: Plan) -> list[Step] | None:
    steps = []
    for step in plan.steps:
        results = []
        for each in step.calls:
            if (found := _quotations(connection, conversation_id, each.sources(conversation_id), ())) is None:
                return None
            call = ToolCall(id=each.id, name=each.name, arguments=each.arguments)
            results.append(Result(call, found, each.has_more, each.fault))
        steps.append(Step(step.text, results))
    return steps


def parts_of(
    connection: Connection,
    conversation_id: str,
    plan: Plan,
    options: TurnOptions,
    now: datetime | None,
    question: HistoryMessage | None = None,
) -> layout.PromptParts | None:
    """The `question` of an `ask` stands at the plan's last `seq`, whatever has been stored there since."""
    recent = history_at(connection, conversation_id, plan.recent)
    if question:
        last = plan.recent[-1][1]
        recent = [each for each in recent if each.seq < last and each.seq not in plan.skipped]
        recent.append(replace(question, seq=last, created_at=now))
    request = None
    if plan.request and recent:
        request = history_by_seq(connection, conversation_id, [plan.request]).get(plan.request)
    if cuts := dict(plan.cut):
        recent = [cut(each, cuts[each.seq]) if each.seq in cuts else each for each in recent]
        request = cut(request, cuts[request.seq]) if request and request.seq in cuts else request
    if plan.images:
        recent = [showing(each, [index for seq, index in plan.images if seq == each.seq]) for each in recent]
    read = dict(plan.read)
    sources = [
        each
        for each in plan.sources(conversation_id)
        if not isinstance(each, RecalledDocument) or each.position >= read.get(each.document_id, 0)
    ]
    quotations = _quotations(connection, conversation_id, sources, options.passages)
    shown = _documents(connection, conversation_id, plan) if plan.documents else (Attached(), [])
    profile = _profile(connection, conversation_id, plan.profile) if plan.profile else []
    if quotations is None or profile is None or shown is None:
        return None
    system = select(revisions.c.system).where(
        revisions.c.conversation_id == conversation_id, revisions.c.revision == plan.revision
    )
    return layout.PromptParts(
        system=connection.scalar(system),
        pinned=[
            message for _, message in sorted(history_by_seq(connection, conversation_id, plan.pinned).items())
        ],
        statements=[
            each
            for each in statements_in(connection, conversation_id, plan.version)
            if each.id not in plan.left_out
        ],
        recent=recent,
        has_omitted=bool(plan.omitted),
        instructions=instructions_of(options),
        quotations=quotations,
        idle_seconds=plan.idle_seconds,
        now=now,
        conversation_id=conversation_id,
        zone=ZoneInfo(plan.zone),
        profile=profile,
        attached=shown[0],
        readings=shown[1],
        passages_left_out=plan.told_left_out,
        request=request,
    )


def _documents(
    connection: Connection, conversation_id: str, plan: Plan
) -> tuple[Attached, list[Attachment]] | None:
    held = {row.id: to_attachment(row) for row in document_rows(connection, conversation_id)}
    if not plan.document_ids() <= held.keys():
        return None

    def opened(id: str, number: int) -> Attachment:
        return replace(held[id], opening=list(islice(read_passages(connection, conversation_id, id), number)))

    attached = Attached(
        whole=[opened(id, held[id].passages) for id, shown in plan.documents if shown == "whole"],
        named=[held[id] for id, shown in plan.documents if shown == "named"],
        unnamed=sum(shown == "unnamed" for _, shown in plan.documents),
    )
    return attached, [opened(*each) for each in plan.read]


def _profile(connection: Connection, conversation_id: str, shown: ShownProfile) -> list[Statement] | None:
    reader = get_even_if_importing(connection, conversation_id)
    profile = reader and find_profile(connection, reader.owner, reader.user)
    if not profile or profile.id != shown.id:
        return None
    said = sayings_at(connection, shown.id, shown.sayings)
    if len(said) < len(shown.sayings) or (
        shown.version and not version_row(connection, shown.id, shown.version)
    ):
        return None
    held = [
        each for each in statements_in(connection, shown.id, shown.version) if each.id not in shown.left_out
    ]
    return sorted(held + said, key=attrgetter("id"))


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
                Quotation(
                    source,
                    message.content[slice(*source.span or (None,))],
                    message.speaker,
                    message.created_at,
                )
                if message and not message.is_blank
                else None
            )
        elif isinstance(source, RecalledDocument):
            quotation = _document_quotation(connection, conversation_id, source)
        else:
            quotation = (
                Quotation(source, own_passages[source.passage][slice(*source.span or (None,))])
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
