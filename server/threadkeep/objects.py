"""The objects of the public API, shared by the server and the client."""

import re
import secrets
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Generic, Literal, NotRequired, TypeVar
from zoneinfo import available_timezones

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from typing_extensions import TypedDict

Role = Literal["user", "assistant", "system", "tool"]
Status = Literal[
    "queued", "streaming", "complete", "truncated", "filtered", "cancelled", "interrupted", "failed", "erased"
]
Kind = Literal["fact", "goal", "decision", "constraint", "question"]
Reason = Literal["fold", "compress", "fallback", "edit", "restore", "rewind", "erase"]
Why = Literal["replaced", "resolved", "compressed", "no_room", "edited"]
Intervention = Literal[
    "copy", "loop", "cut_off", "other_language", "wrong_replacement", "unsupported", "missed"
]
Thinking = Literal["off", "low", "high"]
RecallScope = Literal["off", "conversation", "user"]
Switch = Literal["off", "on"]
Purpose = Literal["reply", "fold", "ask", "embedding"]
PlaceKind = Literal[
    "statement",
    "profile",
    "document",
    "report",
    "title",
    "system",
    "instructions",
    "metadata",
    "key",
    "error",
    "answer",
    "reasoning",
    "search",
]
ReportStatus = Literal["running", "complete", "failed", "erased"]
SeqRange = tuple[int, int]

OPEN_STATUSES: tuple[Status, ...] = ("queued", "streaming")
MAX_MESSAGE_BYTES = 1024 * 1024
MAX_METADATA_BYTES = 16 * 1024
MAX_IMAGES = 16
MAX_WINDOW_TOKENS = 10_000_000
# Model names go into URL paths, so no segment may climb out of one.
MODEL_NAME_PATTERN = r"^[A-Za-z0-9][\w.:@+-]*(/[A-Za-z0-9][\w.:@+-]*)*$"

# What every vendor takes as a tool's name.
TOOL_NAME_PATTERN = r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$"

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which databases refuse, with U+FFFD."""
    if text.isascii() and "\0" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text)


def new_id(prefix: str, random_bytes: int = 10) -> str:
    return f"{prefix}_{secrets.token_hex(random_bytes)}"


@cache
def _zone_names() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones() - {"localtime"}}


def _zone_name(name: object) -> str:
    if isinstance(name, str) and (known := _zone_names().get(name.strip().casefold())):
        return known
    raise ValueError(
        "is not a known time zone. Give an IANA name, such as Asia/Taipei or America/Los_Angeles"
    )


ZoneName = Annotated[str, BeforeValidator(_zone_name)]


class ToolDefinition(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(pattern=TOOL_NAME_PATTERN)
    description: str = ""
    parameters: dict[str, Any] = Field(
        default_factory=lambda: {"type": "object", "properties": {}},
        description="The JSON schema of the arguments, which are an object.",
    )


class NamedTool(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(pattern=TOOL_NAME_PATTERN)


ToolChoice = Literal["auto", "none", "required"] | NamedTool


class PromptFunction(TypedDict):
    name: str
    arguments: str


class PromptToolCall(TypedDict):
    id: str
    type: Literal["function"]
    function: PromptFunction


class ToolCall(BaseModel):
    id: str
    name: str
    arguments: str = Field(description="A JSON object, as text.")

    def for_prompt(self) -> PromptToolCall:
        return {
            "id": self.id,
            "type": "function",
            "function": {"name": self.name, "arguments": self.arguments},
        }


class PromptMessage(TypedDict):
    """One message of a request to a model. With only a role and content, it is in the OpenAI shape."""

    role: Role
    content: str
    tool_calls: NotRequired[list[PromptToolCall]]
    tool_call_id: NotRequired[str]
    is_error: NotRequired[bool]
    images: NotRequired[list[str]]
    """A user's: `sha256:HEX` for a stored image, or an http(s) URL, which is only ever passed on."""


class ShownMessage(TypedDict):
    """A `PromptMessage` in OpenAI's shape. With images, its content is `image_url` and `text` parts."""

    role: Role
    content: str | list[dict[str, Any]]
    tool_calls: NotRequired[list[PromptToolCall]]
    tool_call_id: NotRequired[str]


class ErrorDetail(BaseModel, frozen=True):
    """What went wrong at the model's provider."""

    reason: str = Field(pattern=r"^[a-z_]{1,40}$", description="Such as `rate_limit`. More may be added.")
    retryable: bool = Field(default=False, description="The same request may succeed later.")
    retry_after_seconds: float | None = Field(
        default=None, ge=0, allow_inf_nan=False, description="The wait that the provider asked for."
    )


OptionalDetail = Annotated[ErrorDetail | None, Field(exclude_if=lambda detail: detail is None)]


class Error(BaseModel):
    code: str
    message: str
    detail: OptionalDetail = None


class ConversationSettings(BaseModel):
    """Overrides of the server's settings for one conversation."""

    model_config = ConfigDict(frozen=True)

    model: Annotated[str, Field(max_length=200, pattern=MODEL_NAME_PATTERN)] | None = None
    context_window: Annotated[int, Field(ge=256, le=MAX_WINDOW_TOKENS)] | None = None
    output_reserve: Annotated[int, Field(ge=1, le=MAX_WINDOW_TOKENS)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    thinking: Thinking | None = None
    max_recent_messages: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    recall: RecallScope | None = None
    timezone: ZoneName | None = None
    profile: Switch | None = None
    isolated: bool | None = None
    group: bool | None = None
    memory_tools: bool | None = None

    def under(self, other: "ConversationSettings") -> "ConversationSettings":
        """With the fields that were given to `other`, where None clears one."""
        given = other.model_fields_set
        return self.model_copy(update={name: getattr(other, name) for name in given}) if given else self


class SummaryState(BaseModel):
    version: int
    through_seq: int
    pending: bool
    last_error: Error | None
    fell_back: bool = Field(default=False, description="Despite `last_error`, the fallback made a version.")


class Conversation(BaseModel):
    id: str
    key: str | None
    title: str | None
    user: str | None
    metadata: dict[str, Any]
    system: str | None
    settings: dict[str, Any]
    closed: bool
    forked_from: str | None
    created_at: datetime
    updated_at: datetime
    last_seq: int
    epoch: int
    summary: SummaryState


class Usage(BaseModel):
    """Cached tokens are part of `input_tokens`; reasoning is part of `output_tokens`."""

    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            estimated=self.estimated or other.estimated,
        )


class Message(BaseModel):
    seq: int
    role: Role
    name: str | None = None
    content: str
    status: Status
    key: str | None = None
    reply_to: int | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    pinned: bool = False
    retired: bool = False
    created_at: datetime
    error: Error | None = None
    usage: Usage | None = None
    images: list[str] = Field(
        default_factory=list, description="Ids, or the http(s) URLs that a `/v1` client gave."
    )
    tool_calls: list[ToolCall] = Field(
        default_factory=list, description="A `complete` reply's, for you to run."
    )
    tool_call_id: str | None = Field(default=None, description="A result's. Its `reply_to` holds the call.")
    is_error: bool = Field(default=False, description="The result tells of a failure.")

    @property
    def is_final(self) -> bool:
        return self.status not in OPEN_STATUSES


class Turn(BaseModel):
    message: Message | None
    reply: Message
    results: list[Message] = Field(default_factory=list, description="The turn's `tool_results`, as stored.")

    @property
    def stored(self) -> list[Message]:
        """In the order of `seq`."""
        return [*self.results, *([self.message] if self.message else []), self.reply]


class ResolvedDate(BaseModel, frozen=True):
    """What a relative date meant on the day when it was said."""

    words: str = Field(description="As they stand in the statement, such as `tomorrow`.")
    date: str = Field(description="In ISO 8601: a day, a month, a year, or two days joined by `/`.")


class Statement(BaseModel):
    """One line of a summary. It never changes: new text gets a new id."""

    model_config = ConfigDict(frozen=True)

    id: str = Field(default_factory=lambda: new_id("s", 5))
    kind: Kind = "fact"
    text: str
    sources: tuple[int, ...] = ()
    supported: bool = False
    locked: bool = False
    replaces: tuple[str, ...] = ()
    said_at: datetime | None = Field(default=None, description="Of its newest source, or of a person's edit.")
    standing: bool = Field(
        default=False, description="The user tells the assistant how to reply from now on."
    )
    dates: tuple[ResolvedDate, ...] = ()


class RemovedStatement(BaseModel):
    id: str
    text: str
    why: Why = Field(description="`edited` also stands for a rewind, a restore or an erasure: see `reason`.")
    retired: bool = Field(default=False, description="One of its sources is, so it cannot be put back.")


class MissedSentence(BaseModel):
    seq: int
    text: str


class Summary(BaseModel):
    """One version of a conversation's summary. The defaults are version 0: none yet."""

    version: int = 0
    through_seq: int = 0
    reason: Reason | None = None
    model: str | None = None
    tokens: int = 0
    attempts: int = 0
    created_at: datetime | None = None
    text: str = ""
    statements: list[Statement] = Field(default_factory=list)
    added: list[str] = Field(default_factory=list)
    removed: list[RemovedStatement] = Field(default_factory=list)
    missed: list[MissedSentence] = Field(default_factory=list)
    stepped_in: dict[Intervention, int] = Field(
        default_factory=dict, description="How often the server overruled the summariser, by cause."
    )
    restorable: bool = Field(default=True, description="False if a rewind or an undo changed what it read.")

    @property
    def made_by(self) -> str:
        """A restore, a rewind or an erasure keeps the `model` of the version that it went back to."""
        is_written = self.model and self.reason in ("fold", "compress", "fallback")
        return f"{self.reason} by {self.model}" if is_written else str(self.reason)

    def cause_of(self, gone: RemovedStatement) -> str:
        went_back = gone.why == "edited" and self.reason in ("restore", "rewind", "erase")
        return f"went with the {self.reason}" if went_back else gone.why.replace("_", " ")


class ProfileSource(BaseModel, frozen=True):
    conversation_id: str
    seq: int


class ProfileStatement(BaseModel):
    id: str
    kind: Kind
    text: str
    said_at: datetime | None
    standing: bool
    locked: bool
    supported: bool
    sources: list[ProfileSource]
    replaces: tuple[str, ...] = ()
    dates: tuple[ResolvedDate, ...] = ()


class Profile(BaseModel):
    """One version of what is known about a person. Version 0: nothing yet."""

    user: str
    version: int = 0
    text: str = ""
    pending: bool = Field(default=False, description="They have said things that it has not read yet.")
    statements: list[ProfileStatement] = Field(default_factory=list)


class TokenCounts(BaseModel):
    system: int = Field(description="With pinned messages, instructions, and documents whole or named.")
    summary: int
    recent: int
    recalled: int
    current: int
    total: int
    profile: int = 0
    images: int = Field(default=0, description="By the vendor's rule.")
    tools: int = Field(default=0, description="Their definitions.")


class RecalledMessage(BaseModel):
    conversation_id: str
    seq: int
    span: tuple[int, int] | None = Field(
        default=None,
        exclude_if=lambda value: value is None,
        description="`[start, end]` in code points, if only a part of the message was quoted.",
    )


class RecalledDocument(BaseModel):
    document_id: str
    page: int
    position: int = Field(description="The passage's place in the document, from 0.")


class RecalledPassage(BaseModel):
    passage: int = Field(description="An index into the turn's own `passages`.")
    span: tuple[int, int] | None = Field(
        default=None,
        exclude_if=lambda value: value is None,
        description="`[0, end]` in code points, if it was cut.",
    )


RecallSource = RecalledMessage | RecalledDocument | RecalledPassage


class ShownDocument(BaseModel):
    id: str
    whole: bool = Field(description="It stood whole in the system message. If not, see `recalled`.")


class ShownInPart(BaseModel):
    seq: int
    span: tuple[int, int] = Field(
        description="`[0, end]` in code points, of its text and of each call's arguments."
    )


class MemoryStep(BaseModel):
    """One call that the model made to its own memory."""

    step: int = Field(description="From 1. Calls that were made together share it.")
    name: str
    arguments: str = Field(description="As the model wrote them. Empty once the receipt is erased.")
    found: list[RecallSource]
    has_more: bool = Field(description="More was found than there was room for.")
    error: str | None = Field(description="What the model was told, if the call was not run.")


class Receipt(BaseModel):
    layout: int = Field(default=1, description="The number of the prompt's layout.")
    model: str
    parameters: dict[str, Any]
    window: int
    budget: int
    tokens: TokenCounts
    summary_version: int
    summary_through_seq: int
    profile_version: int = 0
    statements_left_out: list[str]
    pinned: list[int]
    recent: list[SeqRange]
    omitted: list[SeqRange]
    skipped: list[int]
    recalled: list[RecallSource]
    response_schema: dict[str, Any] | None = Field(
        default=None,
        exclude_if=lambda value: value is None,
        description="The turn's. It is in `messages` too, and counts under `tokens.system`.",
    )
    tools: list[ToolDefinition] = Field(default_factory=list, description="Empty once the receipt is erased.")
    tool_choice: ToolChoice | None = None
    steps: list[MemoryStep] = Field(
        default_factory=list, description="They end `messages`, and count under `tokens.recalled`."
    )
    cut: list[ShownInPart] = Field(default_factory=list, description="Those of `recent` that were too large.")
    documents: list[ShownDocument] = Field(default_factory=list)
    passages_left_out: list[int] = Field(
        default_factory=list, description="Indexes of the turn's `passages` that were cut or dropped."
    )
    messages: list[ShownMessage] | None = Field(default=None, exclude_if=lambda value: value is None)
    sha256: str | None = Field(default=None, exclude_if=lambda value: value is None)
    erased: bool = False


class ReceiptBrief(BaseModel):
    """A receipt's figures alone, for a chart."""

    seq: int
    tokens: TokenCounts
    budget: int
    summary_version: int


class Answer(BaseModel):
    """What `ask` returns."""

    content: str
    status: Status
    usage: Usage
    receipt: Receipt
    parsed: Any = Field(default=None, description="With a `response_schema`, a `complete` answer's value.")


class LastQuestion(BaseModel):
    seq: int
    text: str
    answered: bool = Field(description="The user has written since. Whether that settles it is not judged.")


class Resume(BaseModel):
    idle_seconds: int
    statements: list[Statement]
    open_questions: list[Statement]
    messages: list[Message]
    last_question: LastQuestion | None = Field(default=None, description="The assistant's, among `messages`.")


class Document(BaseModel):
    id: str
    name: str
    pages: int
    passages: int
    tokens: int = Field(default=0, description="The size of its text.")
    pinned: bool | None = Field(
        default=None, description="True: whole in every prompt. False: only searched. Null: whole if small."
    )


class Image(BaseModel):
    id: str
    media_type: str
    width: int
    height: int


class DocumentPage(BaseModel):
    text: str


class Quote(BaseModel):
    text: str = Field(description="If it is verified, as its source has it.")
    seq: int | None = None
    document_id: str | None = None
    page: int | None = None
    verified: bool = Field(default=False, description="If not, it has no place.")


class Finding(BaseModel):
    section: str
    title: str
    text: str
    score: int | None = None
    supported: bool = Field(description="It has a verified quote.")
    quotes: list[Quote]


class Progress(BaseModel):
    done: int
    total: int = Field(description="The most calls that it takes, repairs aside.")


class Report(BaseModel):
    id: str
    key: str | None
    template: str
    title: str
    headings: dict[str, str] = Field(description="By section, in order.")
    criteria: list[str]
    language: str
    notice: str = Field(description="Says that this is a draft for a person to judge.")
    status: ReportStatus
    progress: Progress
    through_seq: int = Field(description="The last message that it reads.")
    model: str
    created_at: datetime
    usage: Usage
    error: Error | None
    findings: list[Finding]


class ReportTemplate(BaseModel):
    name: str
    title: str
    reads: Literal["messages", "documents"]
    sections: list[str]
    scored: bool
    criteria: list[str] = Field(description="Used when a request gives none.")


class Ticket(BaseModel):
    ticket: str
    expires_at: datetime


class Event(BaseModel):
    id: str
    at: datetime
    action: str
    conversation_id: str | None
    key_id: str | None
    details: dict[str, Any]


class Access(BaseModel):
    owner: str
    key_id: str | None = Field(description="Null on a server that has no keys.")
    read_only: bool


class ModelCheck(BaseModel):
    model: str
    error: Error | None = Field(description="Why replies would fail. Null if no fault was found.")


class UsageTotal(BaseModel):
    model: str
    purpose: Purpose
    calls: int
    failed_calls: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int


UsageGrouping = Literal["user", "day", "model"]


class UsageGroup(BaseModel):
    """Of `user`, `day` and `model`, those that it was not grouped by are null."""

    user: str | None = Field(default=None, description="Also null for no user, or for a deleted one.")
    day: str | None = Field(default=None, description="`YYYY-MM-DD`, in `TIMEZONE`.")
    model: str | None = None
    calls: int
    failed_calls: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int


class AuditEntry(BaseModel):
    conversation_id: str
    title: str | None
    user: str | None
    updated_at: datetime
    summary_version: int
    unsupported: int = Field(
        description="Statements of the latest summary that their sources do not bear out."
    )
    missed: int = Field(description="Sentences that the latest version lists as missed.")
    failed_folds: int = Field(description="Since the last good one.")
    edits: int = Field(description="Versions that a person made.")


class User(BaseModel):
    user: str
    conversations: int
    last_active_at: datetime


class Hit(BaseModel):
    """A message that was found."""

    conversation_id: str
    title: str | None
    seq: int = Field(description="0 if a search found a conversation that has no message.")
    role: Role
    excerpt: str = Field(description="Plain text, of the message or else of the title or name that matched.")
    created_at: datetime
    retired: bool


class Place(BaseModel):
    """Something besides a message's text that holds a phrase."""

    conversation_id: str | None = Field(description="Null for the profile.")
    title: str | None
    kind: PlaceKind
    seq: int | None = Field(description="The message that it belongs to, if any.")
    excerpt: str


class Forgotten(BaseModel):
    """Where a phrase is or, if `erased`, where it was. Titles and excerpts are then left empty."""

    messages: list[Hit] = Field(description="The first 1,000.")
    statements: int = Field(description="Of summaries and the profile, in any version.")
    documents: int
    reports: int = 0
    places: list[Place] = Field(description="The first 100 of each kind.")
    counts: dict[str, int] = Field(description="All that was found, by `message` and each kind of place.")
    erased: bool


class ErasurePreview(BaseModel):
    """What erasing a message would take, as things stand."""

    messages: list[int] = Field(default_factory=list, description="A call and its results go together.")
    summary_versions: int = 0
    refolds: bool = Field(default=False, description="The latest is among them, and is written again.")
    statements: list[Statement] = Field(default_factory=list, description="Those of the latest that cite it.")
    profile_statements: int = 0
    receipts: int = Field(default=0, description="That lose their prompt, in other conversations too.")
    reports: int = 0
    title: bool = Field(default=False, description="The conversation's title was taken from it.")


T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    data: list[T]
    has_more: bool = False
    next: str | None = None


class Speaker(BaseModel):
    name: str | None
    role: Role
    messages: int = 0


class PreviewLine(BaseModel):
    role: Role
    name: str | None
    content: str = Field(description="Its opening, on one line.")
    created_at: datetime | None


class ImportPreview(BaseModel):
    """What a file holds."""

    formats: dict[str, str] = Field(default_factory=dict, description="Each one's name, and its title.")
    conversations: int = 0
    new: int = Field(default=0, description="How many conversations an import would make.")
    messages: int = 0
    speakers: list[Speaker] = Field(default_factory=list, description="The first 100.")
    assistant_choices: list[str] = Field(
        default_factory=list, description="If any, an import is refused until `assistant` names one of them."
    )
    first_at: datetime | None = Field(default=None, description="Null if the file has no dates.")
    last_at: datetime | None = None
    title: str | None = Field(default=None, description="The first conversation's.")
    lines: list[PreviewLine] = Field(default_factory=list, description="Its first messages.")
    fault: str | None = Field(
        default=None, description="The error that would follow, after storing the above."
    )


class Imported(Page[Conversation]):
    """`data` holds the conversations that an import made."""

    existing: list[str] = Field(default_factory=list, description="Those that an earlier import had made.")
    extended: list[str] = Field(default_factory=list, description="Those of `existing` that gained messages.")
    profiles: list[str] = Field(default_factory=list, description="The users whose profile the file held.")
    skipped: dict[str, int] = Field(default_factory=dict, description="What was left out or altered.")
    assumed: dict[str, str] = Field(
        default_factory=dict,
        description="The `encoding`, `timezone` or `date_order` taken where the file left it open.",
    )
    notes: list[str] = Field(default_factory=list, description="`assumed`, in sentences.")
    preview: ImportPreview | None = Field(
        default=None, description="Only from a dry run, which makes nothing."
    )
