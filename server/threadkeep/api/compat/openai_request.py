"""The body of a chat completion, as OpenAI's clients send it."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasPath,
    BaseModel,
    BeforeValidator,
    Field,
    SkipValidation,
    ValidationError,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from threadkeep.api.compat.openai_images import image_urls_in, is_image, with_images
from threadkeep.api.compat.openai_tools import ChatCalls, ChatToolChoice, ChatTools, ToolUse
from threadkeep.api.errors import validation_error
from threadkeep.bodies import Label, LongText, NewMessage, TurnOptions
from threadkeep.context.pictures import ImageFile
from threadkeep.errors import InvalidRequestError
from threadkeep.memory.images import Given
from threadkeep.objects import MAX_WINDOW_TOKENS, ConversationSettings, Thinking, storable
from threadkeep.store.audit.events import Actor
from threadkeep.store.turns.submission import Resent, Submission, images_of

PLAIN_SUFFIX = ":plain"

_NEUTRAL: dict[str, tuple[object, ...]] = {
    "n": (1,),
    "top_p": (1,),
    "frequency_penalty": (0,),
    "presence_penalty": (0,),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "logit_bias": ({},),
    "stop": ([], ""),
    "functions": ([],),
    "function_call": ("none", "auto"),
    "response_format": ({"type": "text"},),
    "modalities": (["text"],),
    "verbosity": ("medium",),
}
_NO_EFFECT_ON_THE_ANSWER = {
    *("metadata", "prediction", "safety_identifier", "service_tier"),
    *("prompt_cache_key", "prompt_cache_retention"),
}
_THINKING: dict[str, Thinking] = {
    **dict.fromkeys(("none", "minimal"), "off"),
    **dict.fromkeys(("low", "medium"), "low"),
    **dict.fromkeys(("high", "xhigh"), "high"),
}


def _joined(content: Any) -> Any:
    if not isinstance(content, list):
        return "" if content is None else content
    texts = []
    for part in content:
        if is_image(part):
            continue
        kind = part.get("type") if isinstance(part, dict) else None
        if kind not in ("text", "refusal") or not isinstance(text := part.get(kind), str):
            raise ValueError(f"only `text` and `image_url` parts are supported, not `{str(kind)[:40]}`")
        texts.append(text)
    return "\n".join(texts)


def _not_a_function(role: Any) -> Any:
    if role == "function":
        raise ValueError("`functions` and their messages are not supported. Use `tools`")
    return role


def _blank_as_none(value: Any) -> Any:
    return None if isinstance(value, str) and not value.strip() else value


def _as_utf8(header: str) -> str:
    """Headers are decoded as Latin-1, but a name must be the same here as in a body."""
    try:
        return header.encode("latin-1").decode()
    except UnicodeError:
        return header


OptionalLabel = Annotated[Label | None, BeforeValidator(_blank_as_none)]
HeaderLabel = Annotated[OptionalLabel, BeforeValidator(_as_utf8)]
OutputLimit = Annotated[int, Field(ge=1, le=MAX_WINDOW_TOKENS)] | None


class ChatMessage(BaseModel):
    role: Annotated[
        Literal["system", "developer", "user", "assistant", "tool"], BeforeValidator(_not_a_function)
    ]
    content: Annotated[LongText, BeforeValidator(_joined, json_schema_input_type=str | list[Any] | None)] = ""
    name: OptionalLabel = None
    tool_calls: ChatCalls = Field(default_factory=list)
    tool_call_id: OptionalLabel = None
    image_urls: SkipJsonSchema[Annotated[list[Any], BeforeValidator(image_urls_in)]] = Field(
        default_factory=list, validation_alias=AliasPath("content")
    )

    @model_validator(mode="after")
    def _fits_its_role(self) -> Self:
        if self.role == "tool" and not self.tool_call_id:
            raise ValueError("a `tool` needs a `tool_call_id`")
        if self.tool_calls and self.role != "assistant":
            raise ValueError("only an `assistant` has `tool_calls`")
        if self.image_urls and self.role != "user":
            raise ValueError("only a `user` has `image_url` parts")
        return self


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel, extra="allow"):
    model: Label
    messages: Annotated[list[ChatMessage], Field(min_length=1)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    user: OptionalLabel = None
    store: bool | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    max_tokens: OutputLimit = None
    max_completion_tokens: OutputLimit = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None
    # `refuse_unsupported` checks these, since one that is ignored may hold anything.
    tools: SkipValidation[ChatTools] = Field(default_factory=list)
    tool_choice: SkipValidation[ChatToolChoice] = None
    parallel_tool_calls: SkipValidation[bool | None] = None

    @property
    def is_plain(self) -> bool:
        return self.store is False or self.model.endswith(PLAIN_SUFFIX)

    @property
    def output_limit(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    def refuse_unsupported(self, ignored: Collection[str]) -> None:
        """Also reads the tools, or drops them if they are among those ignored."""
        kept = () if "tools" in ignored else self.model_fields_set.difference(ignored)
        try:
            use = ToolUse(**{name: getattr(self, name) for name in ToolUse.model_fields if name in kept})
        except ValidationError as error:
            raise validation_error(error.errors()) from None
        self.tools = use.tools
        self.tool_choice = use.tool_choice if use.tools else None
        self.parallel_tool_calls = use.parallel_tool_calls if use.tools else None
        unsupported = [
            f"`{name[:60]}`"
            for name, value in (self.model_extra or {}).items()
            if value not in (None, *_NEUTRAL.get(name, ()))
            and name not in {*ignored, *_NO_EFFECT_ON_THE_ANSWER}
        ]
        if unsupported:
            raise InvalidRequestError(
                storable(f"Not supported: {', '.join(unsupported[:10])}. ")
                + "Leave that out, or have it dropped with THREADKEEP_IGNORE_PARAMETERS."
            )

    @property
    def image_urls(self) -> set[str]:
        return {url for message in self.messages for url in message.image_urls}

    def as_resent(
        self, name: str | None, user: str | None, images: Mapping[str, Given], *, is_retry: bool
    ) -> Resent:
        """`images` says what each of `image_urls` stands for."""
        system, history = [], []
        spoken = [each for each in self.messages if each.role not in ("system", "developer")]
        for message in self.messages:
            if message.role == "tool":
                history.append(
                    NewMessage(role="tool", content=message.content, tool_call_id=message.tool_call_id)
                )
            elif message.image_urls:
                given = [images[url] for url in message.image_urls]
                history.append(
                    with_images(message.content, message.name, given, is_newest=message is spoken[-1])
                )
            elif not (message.content.strip() or message.tool_calls):
                continue
            elif message.role == "system" or message.role == "developer":
                system.append(message.content)
            else:
                history.append(
                    NewMessage(
                        role=message.role,
                        content=message.content,
                        name=message.name,
                        tool_calls=message.tool_calls,
                    )
                )
        if not history:
            raise InvalidRequestError("`messages` holds no text from the user or the assistant.")
        files = {each.picture.url: each for each in images.values() if isinstance(each, ImageFile)}
        return Resent(name, user or self.user, "\n\n".join(system) or None, history, is_retry, files)

    def as_submission(self, actor: Actor, resent: Resent, default_model: str) -> Submission:
        """`default_model` is `provider:name`."""
        model, newest = self.model.removesuffix(PLAIN_SUFFIX), resent.history[-1]
        try:
            chosen = ConversationSettings(
                model=None if model in (default_model, default_model.partition(":")[2]) else model
            )
        except ValidationError as error:
            raise validation_error(error.errors()) from None
        wishes = {"temperature": self.temperature, "thinking": _THINKING.get(self.reasoning_effort or "")}
        own = ConversationSettings.model_validate(
            {wish: value for wish, value in wishes.items() if value is not None}
        )
        content = newest.content if newest.role == "user" else None
        options = TurnOptions(
            settings=own,
            tools=self.tools,
            tool_choice=self.tool_choice,
            one_call=self.parallel_tool_calls is False,
        )
        return Submission(
            actor,
            resent,
            content,
            options,
            settings=chosen,
            output_limit=self.output_limit,
            images=images_of(newest),
        )
