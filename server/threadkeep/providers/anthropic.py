"""Anthropic's Messages API, with prompt caching."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar
from urllib.parse import quote

from threadkeep.bodies import Effort
from threadkeep.context.openai_shape import is_plain
from threadkeep.errors import ProviderError
from threadkeep.objects import NamedTool
from threadkeep.providers import image_costs
from threadkeep.providers.anthropic_blocks import THINKING, is_in_a_loop_without_thoughts, messages_of
from threadkeep.providers.base import ChatRequest, FinishReason, ImageLimits, ModelInfo, Reasoning
from threadkeep.providers.dialects import for_anthropic
from threadkeep.providers.failures import Failure, out_of_quota
from threadkeep.providers.reading import Json, Reading
from threadkeep.providers.remote import RemoteProvider, split_system, without_none
from threadkeep.providers.thinking import HARDLY
from threadkeep.providers.tool_calls import Draft

MIN_THINKING_TOKENS = 1024

# An error inside a stream has no status, only its type.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


class AnthropicProvider(RemoteProvider):
    finish_reasons: ClassVar[dict[str, FinishReason]] = {
        "end_turn": "complete",
        "stop_sequence": "complete",
        "tool_use": "complete",
        "max_tokens": "truncated",
        "model_context_window_exceeded": "truncated",
        "refusal": "filtered",
    }
    tools_overhead = 530
    takes_image_urls = True
    spellings: ClassVar[dict[str, str]] = {"top_p": "top_p", "stop": "stop_sequences"}

    def _headers(self) -> dict[str, str]:
        return without_none(
            **{"x-api-key": self._endpoint.key, "anthropic-version": self._settings.anthropic_version}
        )

    def _chat(self, request: ChatRequest) -> tuple[str, Json]:
        system, turns = split_system(request.messages)
        messages: list[Json] = [dict(turn) for turn in turns] if is_plain(turns) else messages_of(request)
        # Writing to the cache costs extra, and only the next reply's prompt starts as this one does.
        is_cached = request.purpose != "fold"
        if is_cached and len(messages) > 1:
            # Not the last message: it holds this turn's recalled text, which the next prompt will not.
            # But a loop's next step begins with all of this one.
            marked = messages[-1 if turns[-1]["role"] == "tool" else -2]
            marked["content"] = _cached(marked["content"])
        options = self._ways_left(request)[0]
        if request.tools:
            is_budgeted = "budget_tokens" in options.get("thinking", ())
            if is_budgeted and (request.must_call or is_in_a_loop_without_thoughts(messages)):
                options = {}
            options |= self._tools(request)
        if request.schema and (schema := for_anthropic(request.schema)):
            options.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
        options |= self._wishes(request)
        # Claude refuses `top_p` beside a temperature, and most values of it while it thinks.
        if request.temperature is not None or options.get("thinking", {}).get("type") in (
            "adaptive",
            "enabled",
        ):
            options.pop("top_p", None)
        return "/v1/messages", options | without_none(
            model=request.model,
            max_tokens=request.max_output_tokens,
            system=(_cached(system) if is_cached else system) if system else None,
            messages=messages,
            stream=True,
            temperature=request.temperature,
        )

    def _tools(self, request: ChatRequest) -> Json:
        tools, choice = request.tools, request.tool_choice
        if request.must_call and (request.model, "no_forcing") in self._quirks:
            tools, choice = request.chosen_tools, None
        declarations = [self.declared(tool) for tool in tools]
        for declaration in declarations:
            declaration["input_schema"] = declaration.pop("parameters")
        if isinstance(choice, NamedTool):
            return {"tools": declarations, "tool_choice": {"type": "tool", "name": choice.name}}
        chosen = {"type": "any" if choice == "required" else choice} if choice else None
        return without_none(tools=declarations, tool_choice=chosen)

    def image_tokens(self, model: str, width: int, height: int) -> int:
        return image_costs.of_anthropic(model, width, height)

    def image_limits(self, request: ChatRequest) -> ImageLimits:
        return ImageLimits(
            ("image/png", "image/jpeg", "image/webp", "image/gif"),
            side=2000 if len(request.image_urls) > 20 else 8000,
            each_bytes=3_750_000,
            total_bytes=22_000_000,
        )

    def _ways_to_think(self, request: ChatRequest, levels: Sequence[Effort]) -> list[Json]:
        ways: list[Json] = []
        if "none" in levels:
            ways += [{"thinking": {"type": "disabled"}}, {"thinking": {"type": "between_tools"}}]
        ways += [
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": level}}
            for level in levels
            if level not in HARDLY
        ]
        if levels[0] in HARDLY:
            return ways
        # Older models think only on a budget, which must leave room for the answer.
        limit = request.max_output_tokens
        budget = max(MIN_THINKING_TOKENS, {"low": 0, "medium": limit // 3}.get(levels[0], limit // 2))
        return [*ways, {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget < limit else {}]

    def _quirk_shown(self, failure: Failure, body: Json) -> str | None:
        is_forced = body.get("tool_choice", {}).get("type") in ("any", "tool")
        return "no_forcing" if is_forced and failure.says("tool_choice") else None

    def _read(self, event: Json, reading: Reading) -> Iterator[str | Reasoning]:
        match event.get("type"):
            case "content_block_delta":
                delta = event["delta"]
                if delta["type"] == "text_delta":
                    reading.has_text = True
                    yield delta["text"]
                else:
                    yield from _note_delta(delta, event.get("index"), reading)
            case "content_block_start":
                yield from _note_block(event["content_block"], event.get("index"), reading)
            case "message_start":
                _note_usage(event["message"].get("usage") or {}, reading)
            case "message_delta":
                _note_usage(event.get("usage") or {}, reading)
                if reason := event["delta"].get("stop_reason"):
                    reading.reason = self._finish_reason(reason)

    def _explain(self, failure: Failure, request: ChatRequest | None) -> ProviderError:
        failure = replace(failure, status=_STATUSES.get(failure.error.get("type", ""), failure.status))
        if failure.says("enforced_spend_limit_reached") or (
            failure.is_bad_request and failure.says("usage limits", "credit balance")
        ):
            return out_of_quota()
        return super()._explain(failure, request)

    async def describe(self, model: str) -> ModelInfo:
        with self._our_errors():
            limits = await self._fetch(f"/v1/models/{quote(model)}")
            vision = (limits.get("capabilities") or {}).get("image_input") or {}
            return ModelInfo.of(
                limits.get("max_input_tokens"), limits.get("max_tokens"), images=vision.get("supported")
            )


def _cached(content: str | list[Json]) -> list[Json]:
    blocks: list[Json] = [{"type": "text", "text": content}] if isinstance(content, str) else content
    blocks[-1]["cache_control"] = {"type": "ephemeral"}
    return blocks


def _note_block(block: Json, index: int | None, reading: Reading) -> Iterator[str | Reasoning]:
    if block["type"] in THINKING:
        if reading.may_call:
            # It must go back where it stood among the text and the calls.
            place = reading.has_text + len(reading.drafts)
            reading.thoughts.setdefault("blocks", []).append({"place": place, "block": block})
            reading.kept_length += len(str(block))
        yield Reasoning()
    elif block["type"] == "tool_use":
        reading.begin_call(Draft(block["name"], block["id"]), block.get("input") or None, index)
        yield ""
    elif block["type"] == "text" and block.get("text"):
        reading.has_text = True
        yield block["text"]


def _note_delta(delta: Json, index: int | None, reading: Reading) -> Iterator[str | Reasoning]:
    if delta["type"] == "input_json_delta" and (draft := reading.open_drafts.get(index)):
        reading.kept_length += draft.add(delta["partial_json"])
        yield ""
    elif delta["type"] in ("thinking_delta", "signature_delta"):
        if thoughts := reading.thoughts.get("blocks"):
            key = delta["type"].removesuffix("_delta")
            reading.think(thoughts[-1]["block"], key, delta[key])
        yield Reasoning(len(delta.get("thinking", "")))


def _note_usage(usage: Json, reading: Reading) -> None:
    """Counts are running totals, and a later event may leave any of them out."""
    told = reading.counts
    told.update(without_none(**usage))
    reading.cached_tokens = told.get("cache_read_input_tokens", 0)
    written = told.get("cache_creation_input_tokens", 0)
    reading.input_tokens = told.get("input_tokens", 0) + written + reading.cached_tokens
    reading.output_tokens = told.get("output_tokens", 0)
