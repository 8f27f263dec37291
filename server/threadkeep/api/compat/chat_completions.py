"""OpenAI's chat completions."""

import json
import time
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import Response
from pydantic import BaseModel, BeforeValidator, Field

from threadkeep.api.compat import openai_shapes as shapes
from threadkeep.api.compat.answering import STREAMS, Exchanging, Writer, translating, vendor_router
from threadkeep.api.compat.asking import (
    Asked,
    Json,
    OptionalLabel,
    OutputLimit,
    Parameters,
    Spoken,
    Temperature,
    given,
    kind_of,
    text_in,
    turn_options,
)
from threadkeep.api.compat.failures import OpenAIErrorBody, openai_error
from threadkeep.api.dependencies import ModelUser
from threadkeep.bodies import Effort, Label, Penalty
from threadkeep.errors import ThreadkeepError
from threadkeep.objects import Usage, new_id
from threadkeep.service.turns.completions import Ended

router = vendor_router(shapes.TAG, OpenAIErrorBody)

_FINISH_REASONS = {"truncated": "length", "filtered": "content_filter"}


class ChatMessage(BaseModel):
    """Only describes a message in the OpenAPI document. `_spoken` reads it."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Any] | None = ""
    name: str | None = None
    tool_calls: list[Json] | None = None
    tool_call_id: str | None = None


def _spoken(message: Any) -> Any:
    if not isinstance(message, dict):
        return message
    if message.get("role") == "function":
        raise ValueError("`functions` and their messages are not supported. Use `tools`")
    spoken = given(message, "role", "content", "name", "tool_calls", "tool_call_id")
    if isinstance(calls := spoken.get("tool_calls") or [], list):
        # One with no id can have no result, so it is passed over.
        spoken["tool_calls"] = [call for call in map(_call, calls) if call.get("id")]
    if isinstance(content := spoken.get("content"), list):
        parts = [(kind_of(part, "text", "refusal", "image_url"), part) for part in content]
        spoken["content"] = "\n".join(text_in(part, kind) for kind, part in parts if kind != "image_url")
        spoken["image_urls"] = [_url_of(part.get(kind)) for kind, part in parts if kind == "image_url"]
    return spoken


def _call(sent: Any) -> Json:
    """Some clients keep the arguments parsed."""
    call = given(shapes.function_of(sent), "name", "arguments") | given(sent, "id")
    if isinstance(arguments := call.get("arguments"), dict):
        call["arguments"] = json.dumps(arguments, ensure_ascii=False)
    return call


def _url_of(image: Any) -> str:
    """Some clients give the URL bare. `detail` is not passed on, since it changes what an image costs."""
    if isinstance(url := image.get("url") if isinstance(image, dict) else image, str):
        return url
    raise ValueError("an `image_url` part needs a `url`")


class ChatRequest(Parameters):
    NEUTRAL = {  # noqa: RUF012
        "n": (1,),
        "logprobs": (False,),
        "top_logprobs": (0,),
        "logit_bias": ({},),
        "functions": ([],),
        "function_call": ("none", "auto"),
        "modalities": (["text"],),
    }
    NO_EFFECT = (*shapes.NO_EFFECT, "metadata", "prediction", "verbosity")

    model: Label | None = None
    messages: Annotated[
        list[Annotated[Spoken, BeforeValidator(_spoken, json_schema_input_type=ChatMessage)]],
        Field(min_length=1),
    ]
    stream: bool | None = None
    stream_options: shapes.StreamOptions | None = None
    user: OptionalLabel = None
    store: bool | None = None
    temperature: Temperature = None
    top_p: float | None = None
    seed: int | None = None
    stop: str | list[str] | None = None
    frequency_penalty: Penalty | None = None
    presence_penalty: Penalty | None = None
    max_tokens: OutputLimit = None
    max_completion_tokens: OutputLimit = None
    reasoning_effort: Effort | None = None
    response_format: shapes.Format = None
    tools: shapes.FunctionTools = Field(default_factory=list)
    tool_choice: shapes.FunctionChoice = None
    parallel_tool_calls: bool | None = None

    def as_asked(self) -> Asked:
        # Front ends send the neutral values with every call, and some models refuse even those.
        sampling = {
            "top_p": None if self.top_p == 1 else self.top_p,
            "seed": self.seed,
            "stop": [self.stop] if self.stop and isinstance(self.stop, str) else self.stop or (),
            "frequency_penalty": self.frequency_penalty or None,
            "presence_penalty": self.presence_penalty or None,
            "store": False if self.store is False else None,
            "reasoning_effort": self.reasoning_effort,
        }
        options = turn_options(
            temperature=self.temperature,
            sampling=sampling,
            response_schema=self.response_format,
            tools=self.tools,
            tool_choice=self.tool_choice,
            one_call=self.parallel_tool_calls is False,
        )
        limit = self.max_completion_tokens or self.max_tokens
        return Asked(self.model, self.messages, options, self.user, limit, self.stream)


@router.post("/chat/completions", responses=STREAMS)
async def complete_chat(_: ModelUser, exchange: Exchanging, body: ChatRequest) -> Response:
    """Send the whole history or its end. Only what is new is stored."""
    with translating():
        asked = body.as_asked()
    wants_usage = bool(body.stream_options and body.stream_options.include_usage)
    return await exchange.answer(asked, lambda model, _: ChatWriter(model, wants_usage))


class ChatWriter(Writer):
    last_line = "[DONE]"

    def __init__(self, model: str, wants_usage: bool) -> None:
        self._head = {"id": new_id("chatcmpl"), "created": int(time.time()), "model": model}
        self._wants_usage = wants_usage

    def whole(self, text: str, ended: Ended) -> Json:
        message: Json = {"role": "assistant", "content": text, "refusal": None}
        if calls := [call.for_prompt() for call in ended.tool_calls]:
            message |= {"content": text or None, "tool_calls": calls}
        answer = self._choice(ended, message=message)
        return answer | {"object": "chat.completion", "usage": _usage(ended.usage)}

    def opening(self) -> Iterator[Json]:
        yield self._choice(None, delta={"role": "assistant", "content": ""})

    def delta(self, text: str, *, is_first: bool) -> Iterator[Json]:
        yield self._choice(None, delta={"content": text})

    def closing(self, text: str, ended: Ended) -> Iterator[Json]:
        for index, call in enumerate(ended.tool_calls):
            yield self._choice(None, delta={"tool_calls": [{"index": index, **call.for_prompt()}]})
        yield (last := self._choice(ended, delta={}))
        if self._wants_usage:
            yield last | {"choices": [], "usage": _usage(ended.usage)}

    def failure(self, error: ThreadkeepError) -> Json:
        return openai_error(error).model_dump()

    def _choice(self, ended: Ended | None, **content: Json) -> Json:
        reason = ended and _FINISH_REASONS.get(ended.status, "tool_calls" if ended.tool_calls else "stop")
        choice = {"index": 0, "logprobs": None, "finish_reason": reason, **content}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice]}


def _usage(usage: Usage | None) -> Json:
    usage = usage or Usage()
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }
