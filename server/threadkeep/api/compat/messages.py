"""Anthropic's Messages."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Annotated, Any, Literal

from fastapi import Response
from pydantic import BaseModel, BeforeValidator, Field
from pydantic_core import from_json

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
from threadkeep.api.compat.failures import AnthropicErrorBody, anthropic_error
from threadkeep.api.dependencies import ModelUser, Reader
from threadkeep.bodies import Effort, JsonSchema, Label, LongText, Tools
from threadkeep.errors import ThreadkeepError
from threadkeep.objects import ToolCall, Usage, new_id
from threadkeep.service.turns.completions import Ended, count_plain

router = vendor_router("Anthropic-compatible", AnthropicErrorBody)

_STOP_REASONS = {"truncated": "max_tokens", "filtered": "refusal"}
_THOUGHTS = ("thinking", "redacted_thinking")
_LOW_BUDGET = 8192


def _blocks(content: Any, *served: str) -> list[tuple[str, Json]]:
    listed = content if isinstance(content, list) else [{"type": "text", "text": content or ""}]
    return [(kind_of(block, *served), block) for block in listed]


def _said(blocks: list[tuple[str, Json]]) -> Json:
    """`cache_control` is passed over: the server builds the prompt, and marks it for the cache itself."""
    return {
        "content": "\n".join(text_in(block, "text") for kind, block in blocks if kind == "text"),
        "image_urls": [_url_of(block.get("source")) for kind, block in blocks if kind == "image"],
    }


def _url_of(source: Any) -> str:
    if kind_of(source, "base64", "url") == "url":
        return text_in(source, "url")
    return f"data:;base64,{text_in(source, 'data')}"


def _spoken(message: Any) -> list[Json]:
    """A user's results come first, each as a message of its own."""
    if (role := text_in(message, "role")) not in ("user", "assistant", "system"):
        raise ValueError("`role` must be `user`, `assistant` or `system`")
    blocks = _blocks(message.get("content"), "text", "image", "tool_use", "tool_result", *_THOUGHTS)
    results = [
        {"role": "tool"}
        | given(block, "is_error", tool_call_id="tool_use_id")
        | _said(_blocks(block.get("content"), "text", "image"))
        for kind, block in blocks
        if kind == "tool_result"
    ]
    calls = [
        given(block, "id", "name") | {"arguments": json.dumps(block.get("input") or {}, ensure_ascii=False)}
        for kind, block in blocks
        if kind == "tool_use"
    ]
    own = {"role": role, "tool_calls": calls} | _said(blocks)
    return [*results, own] if not results or calls or own["content"] or own["image_urls"] else results


def _system(system: Any) -> Any:
    return "\n\n".join(text_in(block, "text") for _, block in _blocks(system, "text"))


def _definitions(tools: Any) -> Any:
    if not isinstance(tools, list):
        return [] if tools is None else tools
    own = (each for each in tools if kind_of(each, "custom", default="custom"))
    return [given(each, "name", "description", parameters="input_schema") for each in own]


class Choice(BaseModel):
    type: Literal["auto", "none", "any", "tool"] = "auto"
    name: str | None = None
    disable_parallel_tool_use: bool | None = None


class Thought(BaseModel):
    type: Literal["enabled", "adaptive", "between_tools", "disabled"]
    budget_tokens: int | None = None


class OutputFormat(BaseModel):
    type: Literal["json_schema"]
    schema_: JsonSchema = Field(alias="schema")


class OutputConfig(Parameters):
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    format: OutputFormat | None = None


class Sender(BaseModel):
    user_id: OptionalLabel = None


class MessagesRequest(Parameters):
    NO_EFFECT = ("cache_control", "service_tier", "speed", "diagnostics")

    model: Label | None = None
    messages: Annotated[
        list[Annotated[list[Spoken], BeforeValidator(_spoken, json_schema_input_type=Json)]],
        Field(min_length=1),
    ]
    system: Annotated[LongText, BeforeValidator(_system, json_schema_input_type=str | list[Json] | None)] = ""
    max_tokens: OutputLimit = None
    stream: bool | None = None
    metadata: Sender | None = None
    temperature: Temperature = None
    top_p: float | None = None
    stop_sequences: list[str] | None = None
    thinking: Thought | None = None
    output_config: OutputConfig | None = None
    output_format: OutputFormat | None = Field(
        default=None, description="Older SDKs' `output_config.format`."
    )
    tools: Annotated[Tools, BeforeValidator(_definitions, json_schema_input_type=list[Json] | None)] = Field(
        default_factory=list
    )
    tool_choice: Choice | None = None

    def as_asked(self) -> Asked:
        config, choice = self.output_config or OutputConfig(), self.tool_choice
        format = config.format or self.output_format
        options = turn_options(
            temperature=self.temperature,
            sampling={
                "top_p": None if self.top_p == 1 else self.top_p,
                "stop": self.stop_sequences or (),
                "reasoning_effort": self._effort(config.effort),
            },
            response_schema=format and format.schema_,
            tools=self.tools,
            tool_choice=choice
            and {"any": "required", "tool": {"name": choice.name}}.get(choice.type, choice.type),
            one_call=choice and choice.disable_parallel_tool_use,
        )
        messages = [Spoken(role="system", content=self.system), *chain.from_iterable(self.messages)]
        user = self.metadata.user_id if self.metadata else None
        return Asked(self.model, messages, options, user, self.max_tokens, self.stream)

    def _effort(self, effort: Effort | None) -> Effort | None:
        if self.thinking and self.thinking.type == "disabled":
            return "none"
        if self.thinking and self.thinking.budget_tokens:
            return "low" if self.thinking.budget_tokens <= _LOW_BUDGET else "high"
        return effort


@router.post("/messages", responses=STREAMS)
async def create_message(_: ModelUser, exchange: Exchanging, body: MessagesRequest) -> Response:
    """Send the whole history or its end. Only what is new is stored."""
    with translating():
        asked = body.as_asked()
    return await exchange.answer(asked, lambda model, _: MessageWriter(model))


@router.post("/messages/count_tokens")
async def count_tokens(_: Reader, exchange: Exchanging, body: MessagesRequest) -> Json:
    """The request's size as it stands, by the server's count. Stores nothing and calls no model."""
    with translating():
        asked = body.as_asked()
    return {"input_tokens": await count_plain(exchange.service, *await exchange.submission_of(asked))}


class MessageWriter(Writer):
    def __init__(self, model: str) -> None:
        self._head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}

    def whole(self, text: str, ended: Ended) -> Json:
        content = [{"type": "text", "text": text}] if text else []
        content += [_use(call, _input_of(call)) for call in ended.tool_calls]
        return self._head | _stop(ended) | {"content": content, "usage": _usage(ended.usage)}

    def opening(self) -> Iterator[Json]:
        message = self._head | _stop(None) | {"content": [], "usage": _usage(None)}
        yield {"type": "message_start", "message": message}

    def delta(self, text: str, *, is_first: bool) -> Iterator[Json]:
        if is_first:
            yield _block("start", 0, content_block={"type": "text", "text": ""})
        yield _block("delta", 0, delta={"type": "text_delta", "text": text})

    def closing(self, text: str, ended: Ended) -> Iterator[Json]:
        if text:
            yield _block("stop", 0)
        for index, call in enumerate(ended.tool_calls, 1 if text else 0):
            arguments = json.dumps(_input_of(call), ensure_ascii=False)
            yield _block("start", index, content_block=_use(call, {}))
            yield _block("delta", index, delta={"type": "input_json_delta", "partial_json": arguments})
            yield _block("stop", index)
        yield {"type": "message_delta", "delta": _stop(ended), "usage": _usage(ended.usage)}
        yield {"type": "message_stop"}

    def failure(self, error: ThreadkeepError) -> Json:
        return anthropic_error(error).model_dump()


def _block(event: str, index: int, **fields: Json) -> Json:
    return {"type": f"content_block_{event}", "index": index, **fields}


def _use(call: ToolCall, input: Json) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": input}


def _input_of(call: ToolCall) -> Json:
    """This protocol has no place for arguments that are not an object."""
    with suppress(ValueError):
        if isinstance(parsed := from_json(call.arguments, allow_inf_nan=False, cache_strings=False), dict):
            return parsed
    return {}


def _stop(ended: Ended | None) -> Json:
    reason = ended and _STOP_REASONS.get(ended.status, "tool_use" if ended.tool_calls else "end_turn")
    return {"stop_reason": reason, "stop_sequence": None}


def _usage(usage: Usage | None) -> Json:
    usage = usage or Usage()
    return {
        "input_tokens": usage.input_tokens - usage.cached_tokens,
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": usage.output_tokens,
    }
