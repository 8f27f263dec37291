"""Anthropic's Messages API, with prompt caching."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar
from urllib.parse import quote

from threadkeep.errors import ProviderError
from threadkeep.providers.base import ChatRequest, FinishReason, ModelInfo, Reasoning
from threadkeep.providers.dialects import for_anthropic
from threadkeep.providers.failures import Failure, out_of_quota
from threadkeep.providers.remote import Json, Reading, RemoteProvider, split_system, without_none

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
        "max_tokens": "truncated",
        "model_context_window_exceeded": "truncated",
        "refusal": "filtered",
    }

    def _headers(self) -> dict[str, str]:
        return without_none(
            **{"x-api-key": self._endpoint.key, "anthropic-version": self._settings.anthropic_version}
        )

    def _chat(self, request: ChatRequest) -> tuple[str, Json]:
        system, turns = split_system(request.messages)
        messages: list[Json] = [dict(turn) for turn in turns]
        # Writing to the cache costs extra, and only the next reply's prompt starts as this one does.
        is_cached = request.purpose != "fold"
        if is_cached and len(messages) > 1:
            # Not the last message: it holds this turn's recalled text, which the next prompt will not.
            messages[-2]["content"] = _cached(messages[-2]["content"])
        options = self._thinking(request)
        if request.schema and (schema := for_anthropic(request.schema)):
            options.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
        return "/v1/messages", options | without_none(
            model=request.model,
            max_tokens=request.max_output_tokens,
            system=(_cached(system) if is_cached else system) if system else None,
            messages=messages,
            stream=True,
            temperature=request.temperature,
        )

    def _thinking(self, request: ChatRequest) -> Json:
        if not request.thinking:
            return {}
        if request.thinking == "off":
            return {"thinking": {"type": "disabled"}}
        if (request.model, "thinking_budget") not in self._quirks:
            return {"thinking": {"type": "adaptive"}, "output_config": {"effort": request.thinking}}
        budget = max(MIN_THINKING_TOKENS, request.max_output_tokens // 2 if request.thinking == "high" else 0)
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}

    def _quirk_shown(self, failure: Failure, body: Json) -> str | None:
        is_refused = "effort" in body.get("output_config", ()) and failure.says(
            "adaptive", "effort", "output_config"
        )
        is_about_another = failure.says("temperature", "output_config.format")
        return "thinking_budget" if is_refused and not is_about_another else None

    def _read(self, event: Json, reading: Reading) -> Iterator[str | Reasoning]:
        match event.get("type"):
            case "content_block_delta":
                delta = event["delta"]
                if delta["type"] == "text_delta":
                    yield delta["text"]
                elif delta["type"] == "thinking_delta":
                    yield Reasoning()
            case "content_block_start":
                block = event["content_block"]
                if block["type"] in ("thinking", "redacted_thinking"):
                    yield Reasoning()
                elif block["type"] == "text" and block.get("text"):
                    yield block["text"]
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
            return ModelInfo.of(limits.get("max_input_tokens"), limits.get("max_tokens"))


def _cached(text: str) -> list[Json]:
    return [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]


def _note_usage(usage: Json, reading: Reading) -> None:
    """Counts are running totals, and a later event may leave any of them out."""
    told = reading.counts
    told.update(without_none(**usage))
    reading.cached_tokens = told.get("cache_read_input_tokens", 0)
    written = told.get("cache_creation_input_tokens", 0)
    reading.input_tokens = told.get("input_tokens", 0) + written + reading.cached_tokens
    reading.output_tokens = told.get("output_tokens", 0)
