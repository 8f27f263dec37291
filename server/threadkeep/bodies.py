"""What clients send: the bodies of requests, and the frames of a socket."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StrictBool,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError, to_json

from threadkeep.objects import (
    MAX_IMAGES,
    MAX_MESSAGE_BYTES,
    MAX_METADATA_BYTES,
    ConversationSettings,
    Kind,
    Message,
    NamedTool,
    Role,
    ToolCall,
    ToolChoice,
    ToolDefinition,
    storable,
)

MAX_SEQ = 2**31 - 2
MAX_METADATA_DEPTH = 32
MAX_SCHEMA_BYTES = 64 * 1024
MAX_SCHEMA_DEPTH = 64
MIN_PHRASE_CHARS = 3
MAX_TITLE_CHARS = 1000
MAX_CRITERIA = 30
MAX_STOPS = 16
MAX_TOOLS = 128
MAX_CALLS = 128
MAX_TOOLS_BYTES = 512 * 1024


def _clean(value: Any) -> Any:
    return storable(value) if isinstance(value, str) else value


def _within_a_message(text: str) -> str:
    if len(text) > MAX_MESSAGE_BYTES or len(text.encode()) > MAX_MESSAGE_BYTES:
        raise PydanticCustomError("too_large", "is over the limit of 1 MB. Attach long text as a document")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _clean_json(value: Any, depth: int = 0) -> Any:
    if depth > MAX_METADATA_DEPTH:
        raise ValueError(f"is nested more than {MAX_METADATA_DEPTH} deep")
    if isinstance(value, dict):
        return {_clean(key): _clean_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_clean_json(item, depth + 1) for item in value]
    return _clean(value)


def _metadata(value: Any) -> Any:
    if value is None:
        return {}
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    if len(text.encode(errors="replace")) > MAX_METADATA_BYTES:
        raise PydanticCustomError("too_large", "is over the limit of 16 KB")
    return _clean_json(value)


def within_schema_limits(schema: dict[str, Any]) -> dict[str, Any]:
    """A copy that is plain JSON. Whether it is a sound schema takes longer to tell."""
    level: list[Any] = [schema]
    for _ in range(MAX_SCHEMA_DEPTH):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, dict | list | tuple)
        ]
    if level:
        raise ValueError(f"is nested more than {MAX_SCHEMA_DEPTH} levels deep")
    try:
        text = json.dumps(schema, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError):
        raise ValueError("holds something that is not JSON") from None
    if len(text) > MAX_SCHEMA_BYTES:
        raise PydanticCustomError("too_large", "is over the limit of 64 KB")
    return dict(json.loads(text))


def _sound_tools(tools: list[ToolDefinition]) -> list[ToolDefinition]:
    if len({tool.name for tool in tools}) < len(tools):
        raise ValueError("names one tool twice")
    for tool in tools:
        tool.description, tool.parameters = storable(tool.description), within_schema_limits(tool.parameters)
        if tool.parameters.get("type", "object") != "object":
            raise ValueError(f"the `parameters` of `{tool.name}` must describe an object")
    if len(to_json(tools)) > MAX_TOOLS_BYTES:
        raise PydanticCustomError("too_large", "is over the limit of 512 KB")
    return tools


def _sound_calls(calls: list["NewCall"]) -> list["NewCall"]:
    if len({call.id for call in calls}) < len(calls):
        raise ValueError("holds one id twice")
    _within_a_message("".join(call.arguments for call in calls))
    return calls


def _in_utc(moment: datetime) -> datetime:
    """A time with no zone is taken as UTC."""
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("is out of range") from None


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _not_a_url(id: str) -> str:
    if ":" in id:
        raise ValueError("is a URL, which the server never fetches. Upload the image, and give its id")
    return id


_Storable = BeforeValidator(_clean)
LongText = Annotated[str, _Storable, AfterValidator(_within_a_message)]
Content = Annotated[LongText, AfterValidator(_not_blank)]
Label = Annotated[str, Field(min_length=1, max_length=256), _Storable, AfterValidator(_not_blank)]
Title = Annotated[str, Field(max_length=MAX_TITLE_CHARS), _Storable]
StatementText = Annotated[
    str, Field(max_length=2000), _Storable, AfterValidator(_not_blank), AfterValidator(_one_line)
]
ImageId = Annotated[str, AfterValidator(_not_a_url), AfterValidator(storable), Field(max_length=256)]
ImageUrl = Annotated[str, Field(max_length=8192, pattern=r"^(?i:https?)://[^\s/]\S*$"), _Storable]
Criterion = Annotated[Label, AfterValidator(_one_line)]
Metadata = Annotated[dict[str, Any], BeforeValidator(_metadata)]
JsonSchema = Annotated[dict[str, Any], AfterValidator(within_schema_limits)]
Moment = Annotated[datetime, AfterValidator(_in_utc)]
Seq = Annotated[int, Field(ge=0, le=MAX_SEQ)]
Tools = Annotated[list[ToolDefinition], Field(max_length=MAX_TOOLS), AfterValidator(_sound_tools)]


class NewCall(BaseModel, extra="forbid"):
    """One that some model made elsewhere, so it is kept even if its name or arguments are malformed."""

    id: Label
    name: Label
    arguments: LongText = "{}"


Calls = Annotated[list[NewCall], Field(max_length=MAX_CALLS), AfterValidator(_sound_calls)]


def check_choice(tools: list[ToolDefinition], choice: ToolChoice | None) -> None:
    if isinstance(choice, NamedTool) and all(tool.name != choice.name for tool in tools):
        raise ValueError(f"`tool_choice` names `{choice.name}`, which is not among `tools`")
    if choice == "required" and not tools:
        raise ValueError("`tool_choice` is `required`, but there are no `tools`")


class Body(BaseModel, extra="forbid"):
    """An unknown field is refused: a misspelt `content` must not become a turn with no message."""


class SettingsBody(ConversationSettings, extra="forbid", frozen=True):
    pass


class SystemPrompt(Body):
    system: LongText | None = None
    template: Label | None = None
    variables: Annotated[dict[str, Any], BeforeValidator(_clean_json)] | None = None

    @model_validator(mode="after")
    def _one_source_of_system(self) -> Self:
        if self.template and self.system is not None:
            raise ValueError("give `system` or `template`, not both")
        if self.variables and not self.template:
            raise ValueError("`variables` needs a `template`")
        return self


class NewConversation(SystemPrompt):
    key: Label | None = None
    title: Title | None = None
    user: Label | None = None
    metadata: Metadata = {}
    settings: SettingsBody | None = None


class ConversationChanges(SystemPrompt):
    """A field that is given replaces the old value whole. Null clears it. `template` replaces `system`."""

    title: Title | None = None
    user: Label | None = Field(default=None, description="Only for a conversation that has none.")
    metadata: Metadata = {}
    settings: SettingsBody | None = None
    closed: bool = False


Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Penalty = Annotated[float, Field(ge=-2, le=2)]
StopText = Annotated[str, Field(min_length=1, max_length=256), _Storable]


class Sampling(BaseModel, frozen=True):
    """A vendor protocol's wishes for one reply, by OpenAI's names. A provider is sent those that it takes."""

    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    stop: Annotated[tuple[StopText, ...], Field(max_length=MAX_STOPS)] = ()
    frequency_penalty: Penalty | None = None
    presence_penalty: Penalty | None = None
    store: Literal[False] | None = None
    """Asks the provider not to keep the exchange. It does not change what this server keeps."""
    reasoning_effort: Effort | None = None
    """Finer than the setting `thinking`, which it overrides."""

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class Beginning(BaseModel, frozen=True):
    """What a reply starts with, before the model's first word."""

    text: LongText
    shown: Annotated[int, Field(ge=1)]
    """How many of its last characters the model is shown."""
    seq: Seq | None = None
    """The reply that it was, which this one takes the place of."""


class TurnOptions(BaseModel, frozen=True):
    """What holds for one turn alone. It is stored with the reply, in any export too."""

    instructions: LongText | None = None
    passages: list[LongText] = []
    settings: ConversationSettings = ConversationSettings()
    response_schema: JsonSchema | None = None
    tools: Tools = Field(default_factory=list)
    tool_choice: ToolChoice | None = None
    begun: Beginning | None = None
    one_call: bool = False
    """Only the first of a reply's calls is kept."""
    sampling: Sampling = Sampling()
    own_system: LongText | None = None
    """The start of the system prompt, which a turn that is chained to this one does not inherit."""

    def kept_of(self, calls: Sequence[ToolCall]) -> list[ToolCall]:
        """Not every provider keeps to what it is asked."""
        if not self.tools or self.tool_choice == "none":
            return []
        return list(calls[:1] if self.one_call else calls)


class TurnRequest(Body):
    images: Annotated[list[ImageId], Field(max_length=MAX_IMAGES)] = []
    content: LongText | None = Field(
        default=None, description="With none, and no `images`, the assistant speaks next."
    )
    key: Label | None = None
    metadata: Metadata = {}
    instructions: LongText | None = None
    passages: Annotated[list[Content], Field(max_length=100)] = []
    response_schema: JsonSchema | None = Field(
        default=None, description="A JSON Schema. A `complete` reply is JSON that is valid against it."
    )

    tools: Tools = Field(default_factory=list, description="What the model may call. You run them.")
    tool_choice: ToolChoice | None = None

    @model_validator(mode="after")
    def _choice_is_offered(self) -> Self:
        if self.tool_choice:
            check_choice(self.tools, self.tool_choice)
        return self

    @field_validator("content")
    @classmethod
    def _says_something(cls, content: str | None, given: ValidationInfo) -> str | None:
        return content if content is None or given.data.get("images") else _not_blank(content)

    @property
    def text(self) -> str | None:
        """Of the user's message, if the turn has one. That of images alone is empty."""
        return self.content or ("" if self.images else None)

    @property
    def options(self) -> TurnOptions:
        return TurnOptions(
            instructions=self.instructions or None,
            passages=self.passages,
            response_schema=self.response_schema,
            tools=self.tools,
            tool_choice=self.tool_choice if self.tools else None,
        )


class ToolResult(Body):
    id: Label = Field(description="Of a call in the latest reply.")
    content: LongText
    is_error: bool = False

    def as_message(self) -> "NewMessage":
        return NewMessage(role="tool", content=self.content, tool_call_id=self.id, is_error=self.is_error)


class NewTurn(TurnRequest):
    tool_results: Annotated[list[ToolResult], Field(max_length=MAX_CALLS)] = Field(
        default_factory=list, description="A call that gets none is closed as not run."
    )
    replaces: Annotated[int, Field(ge=1, le=MAX_SEQ)] | None = Field(
        default=None,
        description="Retires this message and all later ones: the user's to edit it, "
        "or with no `content`, a reply to regenerate it.",
    )
    epoch: Seq | None = Field(default=None, description="Refuses the turn unless this is the conversation's.")


class NewMessage(Body):
    role: Role
    tool_calls: Calls = Field(default_factory=list, description="An assistant's.")
    tool_call_id: Label | None = Field(default=None, description="A `tool`'s. It follows the call directly.")
    is_error: bool = False
    content: LongText
    name: Label | None = None
    created_at: Moment | None = None
    key: Label | None = None
    metadata: Metadata = {}
    pinned: bool | None = Field(default=None, description="By default, only a `system` message is pinned.")

    @field_validator("content")
    @classmethod
    def _says_something(cls, text: str, info: ValidationInfo) -> str:
        return text if info.data.get("tool_calls") or info.data.get("role") == "tool" else _not_blank(text)

    @model_validator(mode="after")
    def _fits_its_role(self) -> Self:
        if self.tool_calls and self.role != "assistant":
            raise ValueError("only an `assistant` has `tool_calls`")
        if self.role != "tool" and (self.tool_call_id or self.is_error):
            raise ValueError("only a `tool` has `tool_call_id` and `is_error`")
        if self.role == "tool" and (self.name or self.pinned or not self.tool_call_id):
            raise ValueError("a `tool` needs a `tool_call_id`, and can have no name and no pin")
        return self

    @property
    def calls(self) -> list[ToolCall]:
        return [ToolCall(**vars(call)) for call in self.tool_calls]

    def at(self, seq: int, now: datetime) -> Message:
        pinned = self.role == "system" if self.pinned is None else self.pinned
        return Message(
            **vars(self) | {"pinned": pinned, "created_at": self.created_at or now, "tool_calls": self.calls},
            seq=seq,
            status="complete",
        )


class NewMessages(Body):
    messages: Annotated[list[NewMessage], Field(min_length=1, max_length=1000)]


class MessageChanges(Body):
    pinned: bool


class NewDocument(Body):
    """A paste."""

    name: Annotated[Label, AfterValidator(_one_line)]
    text: Annotated[str, _Storable]


class DocumentChanges(Body):
    pinned: StrictBool | None = Field(
        description="True: whole in every prompt. False: only searched. Null: whole if small."
    )


class Cancel(Body):
    seq: Seq | None = Field(default=None, description="By default, the running reply.")


class Refresh(Body):
    wait_seconds: Annotated[float, Field(ge=0, le=3600)] = 120


class Compact(Refresh):
    all: bool = Field(default=False, description="Also folds the recent share, which prompts still show.")


class NewReport(Refresh):
    template: Label
    criteria: Annotated[list[Criterion], Field(max_length=MAX_CRITERIA)] | None = None
    language: Label | None = Field(
        default=None, description="Such as `en` or `zh-TW`. By default, the text's."
    )
    key: Label | None = None


class AddedStatement(Body):
    kind: Kind = "fact"
    text: StatementText
    sources: Annotated[list[Seq], Field(max_length=20)] = []


class ReplacedStatement(Body):
    id: Label
    text: StatementText


class SummaryEdit(Body):
    base_version: Seq
    add: Annotated[list[AddedStatement], Field(max_length=200)] = []
    replace: Annotated[list[ReplacedStatement], Field(max_length=200)] = []
    remove: Annotated[list[Label], Field(max_length=1000)] = []
    put_back: Annotated[list[Label], Field(max_length=200, description="Ids of removed statements.")] = []
    restore: Seq | None = None
    keep_corrections: bool = Field(default=False, description="With `restore`: later edits stay in force.")

    @model_validator(mode="after")
    def _one_kind_of_change(self) -> Self:
        if bool(self.add or self.replace or self.remove or self.put_back) == (self.restore is not None):
            raise ValueError(
                "give either `restore`, or at least one of `add`, `replace`, `remove` and `put_back`"
            )
        if self.keep_corrections and self.restore is None:
            raise ValueError("`keep_corrections` goes only with `restore`")
        return self


class ProfileEdit(SummaryEdit):
    @model_validator(mode="after")
    def _no_sources(self) -> Self:
        if any(each.sources for each in self.add):
            raise ValueError("a statement that is added to a profile takes no `sources`")
        return self


class Rewind(Body):
    seq: Seq = Field(description="The last message to keep. 0 keeps none.")
    epoch: Seq | None = None


class Unrewind(Body):
    epoch: Seq | None = None


class Fork(Body):
    seq: Seq | None = Field(default=None, description="The last message to copy. By default, the newest.")


class Forget(Body):
    text: Annotated[str, Field(min_length=MIN_PHRASE_CHARS, max_length=2000), _Storable]
    user: Label | None = None
    conversation_id: Label | None = Field(default=None, description="Its forks are searched too.")
    confirm: StrictBool = False

    @model_validator(mode="after")
    def _one_scope(self) -> Self:
        if (self.user is None) == (self.conversation_id is None):
            raise ValueError("give either `user` or `conversation_id`")
        return self


class NewTicket(Body):
    ttl_seconds: Annotated[int, Field(ge=1, le=30 * 86400)] = 3600


class SendFrame(NewTurn):
    """A turn. It is acknowledged by the `message` frame that bears its key."""

    type: Literal["send"]


class CancelFrame(Cancel):
    """Stop a reply, and keep its text so far."""

    type: Literal["cancel"]


class PingFrame(Body):
    """Answered by `pong`."""

    type: Literal["ping"]


ClientFrame = Annotated[SendFrame | CancelFrame | PingFrame, Field(discriminator="type")]
