"""The JSON export: a conversation's stored rows, less what can be worked out from them.

Exports of every released version must stay readable, so a field that a version adds has a default.
An import trusts none of these values.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Base64Bytes, BaseModel, BeforeValidator, Field, model_validator

from threadkeep.bodies import (
    MAX_SEQ,
    Calls,
    ImageUrl,
    Label,
    LongText,
    Metadata,
    Moment,
    Seq,
    Title,
    TurnOptions,
)
from threadkeep.objects import (
    MAX_IMAGES,
    ConversationSettings,
    Intervention,
    Kind,
    OptionalDetail,
    Quote,
    Reason,
    ReportStatus,
    Role,
    Status,
    Usage,
    Why,
    ZoneName,
    storable,
)
from threadkeep.store.audit.receipts import Plan, PlannedCall, PlannedStep, Shown
from threadkeep.store.conversations.sealed_keys import sealed
from threadkeep.store.reports.form import Form
from threadkeep.store.summaries.corrections import Action
from threadkeep.text.documents import MAX_GAP_CHARS
from threadkeep.text.language_tags import known_tag

FORMAT = "threadkeep"
VERSION = 2

Id = Annotated[str, Field(pattern=r"^[a-z]_[0-9a-f]{8,40}$")]
Place = Annotated[int, Field(ge=1, le=MAX_SEQ)]
Text = Annotated[str, BeforeValidator(lambda value: storable(value) if isinstance(value, str) else value)]


class Header(BaseModel):
    id: Id
    key: Label | None = None
    title: Title | None = None
    title_seq: Seq | None = None
    user: Label | None = None
    metadata: Metadata = {}
    revision: Place
    closed: bool = False
    forked_from: Id | None = None
    family: Id
    created_at: Moment
    updated_at: Moment
    last_seq: Seq
    epoch: Annotated[int, Field(ge=0, le=MAX_SEQ // 2)]
    summary_version: Annotated[int, Field(ge=0, le=MAX_SEQ // 2)]
    summary_through_seq: Seq


class RevisionRow(BaseModel):
    revision: Place
    system: LongText | None = None
    settings: ConversationSettings | None = None


class _Error(BaseModel):
    code: Text
    message: Text
    detail: OptionalDetail = None


class MessageRow(BaseModel):
    seq: Place
    role: Role
    name: Label | None = None
    content: LongText
    status: Status
    key: Label | None = None
    reply_to: Seq | None = None
    metadata: Metadata = {}
    pinned: bool = False
    retired: bool = False
    created_at: Moment
    error: _Error | None = None
    input_tokens: Seq | None = None
    cached_tokens: Seq | None = None
    output_tokens: Seq | None = None
    usage_estimated: bool | None = None
    extras: TurnOptions | None = None
    images: Annotated[list[Id | ImageUrl | None], Field(max_length=MAX_IMAGES)] | None = None
    tool_calls: Calls | None = None
    tool_call_id: Label | None = None
    is_error: bool = False

    @model_validator(mode="after")
    def _with_its_key_sealed(self) -> Self:
        if self.key and self.status == "erased":
            self.key = sealed(self.key)
        return self

    @model_validator(mode="after")
    def _fits_its_role(self) -> Self:
        if self.tool_calls and (self.role, self.status) != ("assistant", "complete"):
            raise ValueError("only a complete reply has `tool_calls`")
        is_result = self.role == "tool" and self.status != "erased"
        if is_result != bool(self.tool_call_id) or (
            is_result and (self.pinned or self.name or not self.reply_to)
        ):
            raise ValueError(
                "a result has the role `tool`, a `tool_call_id` and a `reply_to`, and no name or pin"
            )
        return self


class RetirementRow(BaseModel):
    epoch: Seq
    first_seq: Seq
    last_seq: Seq
    after_version: Seq
    pins: list[Seq] | None = None
    by_undo: bool = False
    undone_after: Seq | None = None


class SummaryRow(BaseModel):
    version: Place
    through_seq: Seq
    read_seq: Seq
    read_offset: Seq
    shown_after: Seq | None = None
    reason: Reason
    model: Text | None = None
    tokens: Seq
    attempts: Seq
    stale: bool = False
    created_at: Moment
    missed: list[tuple[Seq, Seq, Seq]] | None = None
    stepped_in: dict[Intervention, Seq] | None = None


class _ResolvedDate(BaseModel):
    words: Text
    date: Text


class StatementRow(BaseModel):
    id: Id
    position: Annotated[int, Field(ge=0, lt=2**63)]
    kind: Kind
    text: LongText
    sources: list[Seq] | None = None
    supported: bool
    locked: bool
    replaces: list[Id] | None = None
    said_at: Moment | None = None
    standing: bool = False
    dates: list[_ResolvedDate] | None = None


class IntervalRow(BaseModel):
    added_in: Place
    statement_id: Id
    removed_in: Place | None = None
    why: Why | None = None


class CorrectionRow(BaseModel):
    statement_id: Id
    action: Action
    made_in: Place
    ended_in: Place | None = None
    by_restore: bool = False
    successor_id: Id | None = None
    through_seq: Seq
    spared: list[Seq] | None = None


_Reference = (
    Seq
    | tuple[Literal["s"], Seq, Seq, Seq]
    | tuple[Literal["m"], Id, Seq]
    | tuple[Literal["m"], Id, Seq, Seq, Seq]
    | tuple[Literal["d"], Id, Seq, Seq]
    | tuple[Literal["p"], Seq]
    | tuple[Literal["p"], Seq, Seq]
)


class _KnownCall(PlannedCall, BaseModel):
    id: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{0,64}$")]
    name: LongText = ""
    arguments: LongText = ""
    found: list[_Reference] = []


class _KnownStep(PlannedStep, BaseModel):
    text: LongText = ""
    calls: Annotated[Sequence[_KnownCall], Field(min_length=1)]


class _KnownPlan(Plan, BaseModel):
    layout: Literal[1, 2]
    zone: ZoneName = "UTC"
    model: Text
    parameters: Metadata
    left_out: list[Id] = []
    revision: Seq
    version: Seq = 0
    pinned: list[Seq] = []
    recent: list[tuple[Seq, Seq]] = []
    recalled: list[_Reference] = []
    documents: list[tuple[Id, Shown]] = []
    read: list[tuple[Id, Seq]] = []
    images: list[tuple[Seq, Seq]] = []
    image_ids: list[Id] = []
    image_tokens: Seq = 0
    tools: Annotated[str, Field(pattern="^[0-9a-f]{16}$")] | None = None
    request: Place | None = None
    cut: list[tuple[Seq, Seq]] = []
    steps: Sequence[_KnownStep] = []


class ReceiptRow(BaseModel):
    seq: Place
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None
    plan: _KnownPlan


class DocumentRow(BaseModel):
    id: Id
    name: Label
    pages: Seq
    passages: Seq
    pinned: bool | None = None
    created_at: Moment


class PassageRow(BaseModel):
    document_id: Id
    position: Seq
    page: Seq
    gap: Annotated[str, Field(max_length=MAX_GAP_CHARS, pattern=r"^[\s\x1c-\x1f]*$")] | None = None
    text: LongText


class ImageRow(BaseModel):
    id: Id
    unused_since: Moment | None = None
    data: Base64Bytes


class AnswerRow(BaseModel):
    key: str
    created_at: Moment
    request: dict[str, Any]
    content: str | None
    status: Status | None
    plan: dict[str, Any] | None


class _Quote(Quote):
    text: LongText
    seq: Place | None = None
    document_id: Id | None = None
    page: Place | None = None


class _Finding(BaseModel):
    section: Label
    title: LongText
    text: LongText
    score: Annotated[int, Field(ge=1, le=5)] | None = None
    supported: bool
    quotes: list[_Quote]


class ReportRow(BaseModel):
    id: Id
    key: Label | None = None
    template: Label
    form: Form
    criteria: list[Label] | None = None
    language: Annotated[str, AfterValidator(known_tag)]
    status: ReportStatus
    seqs: list[tuple[Place, Place]]
    document_ids: list[Id]
    model: Text
    created_at: Moment
    calls_done: Seq
    calls_planned: Seq
    token_factor: Annotated[float, Field(ge=0.1, le=1000)]
    usage: Usage | None = None
    error: _Error | None = None
    findings: list[_Finding] | None = None


class SayingRow(BaseModel):
    seq: Place
    source_id: Id
    source_seq: Place
    said_at: Moment
    standing: bool
    unread: bool


class FedRow(BaseModel):
    """How far a conversation has been offered to the profile."""

    id: Id
    fed_seq: Seq
    role_play_seq: Seq | None = None


SECTIONS: dict[str, type[BaseModel]] = {
    "revisions": RevisionRow,
    "messages": MessageRow,
    "retirements": RetirementRow,
    "statements": StatementRow,
    "intervals": IntervalRow,
    "summaries": SummaryRow,
    "corrections": CorrectionRow,
    "documents": DocumentRow,
    "passages": PassageRow,
    "receipts": ReceiptRow,
    "reports": ReportRow,
}
"""By the name of their table."""
EXPORTED_SECTIONS = SECTIONS | {"answers": AnswerRow}
"""Kept answers are there to be read. An import has a new id, which no repeated request names."""
NOT_IN_VERSION_1 = ("corrections", "reports")
PROFILE_SECTIONS = ("revisions", "messages", "statements", "intervals", "summaries", "corrections")
"""A profile's export has these, `sayings` and `fed`."""
