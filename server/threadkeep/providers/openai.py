"""OpenAI's chat completions, and the servers that copy them: vLLM, llama.cpp, OpenRouter, DeepSeek."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, ClassVar, cast
from urllib.parse import quote

from tiktoken.model import encoding_name_for_model

from threadkeep.bodies import Effort
from threadkeep.context.openai_shape import is_plain
from threadkeep.errors import ProviderError
from threadkeep.objects import NamedTool, Usage
from threadkeep.providers import image_costs
from threadkeep.providers.base import (
    ChatRequest,
    FinishReason,
    ImageLimits,
    ModelInfo,
    OverQuotaError,
    PromptFilteredError,
    Reasoning,
    ToolsUnsupportedError,
    TransientProviderError,
)
from threadkeep.providers.dialects import for_openai
from threadkeep.providers.failures import Failure, out_of_quota, too_large
from threadkeep.providers.openai_calls import messages_of, note_calls, note_thoughts, quirk_of_calls
from threadkeep.providers.reading import Json, Reading
from threadkeep.providers.remote import RemoteProvider, is_listed, without_none
from threadkeep.providers.wishes import FIELDS

_OPENROUTER, _DEEPSEEK, _MISTRAL = "openrouter.ai", "api.deepseek.com", "api.mistral.ai"
_NO_CREDIT = ("insufficient_quota", "billing_not_active", "credit_balance_exhausted", "_spend_limit_exceeded")
_FILTERED = ("content_filter", "content_policy_violation", "ResponsibleAIPolicyViolation")
_LEAST_QUOTA = 256
_LIMIT, _REQUESTED = re.compile(r"limit:? (\d{1,12})"), re.compile(r"requested:? (\d{1,12})")


class OpenAIProvider(RemoteProvider):
    takes_image_urls = None
    spellings: ClassVar[dict[str, str]] = {name: name for name in FIELDS}
    max_stops = 4
    finish_reasons: ClassVar[dict[str, FinishReason]] = {
        "stop": "complete",
        "tool_calls": "complete",
        "eos": "complete",
        "eos_token": "complete",
        "stop_sequence": "complete",
        "length": "truncated",
        "model_length": "truncated",
        "content_filter": "filtered",
    }

    def _chat(self, request: ChatRequest) -> tuple[str, Json]:
        messages: Sequence[Any] = request.messages
        if not is_plain(messages) or request.tools:
            messages = messages_of(request, self._quirks_of(request.model))
        body = without_none(
            model=request.model,
            messages=list(messages),
            stream=True,
            temperature=request.temperature,
            **self._wishes(request),
        )
        if self._url.host == _MISTRAL and "seed" in body:
            body["random_seed"] = body.pop("seed") % 2**63
        if request.tools:
            body |= self._tools(request, self._quirks_of(request.model))
        body[self._output_limit_field(request.model)] = request.max_output_tokens
        if (request.model, "stream_options") not in self._quirks:
            body["stream_options"] = {"include_usage": True}
        body |= self._ways_left(request)[0]
        # Other servers enforce a schema from the first token, which leaves no way to make a call.
        is_enforceable = not request.may_call or self._endpoint.is_the_vendors_own
        if request.schema and is_enforceable and (fitted := for_openai(request.schema)):
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer"} | fitted}
        if self._url.host == _OPENROUTER:
            # Or it may cut the middle out of a prompt, and the receipt would be false.
            body["plugins"] = [{"id": "context-compression", "enabled": False}]
        return "/chat/completions", body

    def _tools(self, request: ChatRequest, quirks: Collection[str]) -> Json:
        tools, choice = request.tools, cast("str | Json | None", request.tool_choice)
        if request.must_call and ("no_forcing" in quirks or "llama.cpp" in quirks):
            # llama.cpp reads the choice only as a word.
            tools, choice = request.chosen_tools, None if "no_forcing" in quirks else "required"
        elif isinstance(request.tool_choice, NamedTool):
            choice = {"type": "function", "function": {"name": request.tool_choice.name}}
        return without_none(
            tools=[{"type": "function", "function": self.declared(tool)} for tool in tools],
            tool_choice=choice,
            reasoning_effort="none" if "no_thinking_with_tools" in quirks else None,
        )

    def _quirks_of(self, model: str) -> set[str]:
        known = {"needs_reasoning"} if self._url.host == _DEEPSEEK else set()
        return known | {quirk for name, quirk in self._quirks if name == model}

    def needs_calls_as_text(self, request: ChatRequest) -> bool:
        return not request.tools and (request.model, "no_bare_calls") in self._quirks

    def image_limits(self, request: ChatRequest) -> ImageLimits:
        if (request.model, "llama.cpp") in self._quirks:
            return ImageLimits()  # it cannot read WebP
        side = image_costs.OPEN_MODEL_SIDE if image_costs.is_open(request.model) else 6000
        return ImageLimits(("image/png", "image/jpeg", "image/webp", "image/gif"), side)

    def image_tokens(self, model: str, width: int, height: int) -> int:
        return image_costs.of_any_model(model, width, height)

    def _output_limit_field(self, model: str) -> str:
        is_newer = self._endpoint.is_the_vendors_own or (model, "max_tokens") in self._quirks
        return self._settings.output_limit_field or ("max_completion_tokens" if is_newer else "max_tokens")

    def _ways_to_think(self, request: ChatRequest, levels: Sequence[Effort]) -> list[Json]:
        return [self._thinking(level) for level in levels]

    def _thinking(self, effort: Effort) -> Json:
        if self._url.host == _OPENROUTER:
            return {"reasoning": {"effort": effort}}
        if self._url.host == _DEEPSEEK and effort == "none":
            return {"thinking": {"type": "disabled"}}
        if self._url.host == _DEEPSEEK:
            return {"thinking": {"type": "enabled"}, "reasoning_effort": effort}
        return {"reasoning_effort": effort}

    def _quirk_shown(self, failure: Failure, body: Json) -> str | None:
        if "stream_options" in body and failure.says("stream_options"):
            return "stream_options"
        may_choose = "max_tokens" in body and not self._settings.output_limit_field
        if may_choose and failure.says("use 'max_completion_tokens'"):
            return "max_tokens"
        return quirk_of_calls(failure, body)

    def _read(self, event: Json, reading: Reading) -> Iterator[str | Reasoning]:
        if usage := event.get("usage"):
            details = usage.get("prompt_tokens_details") or {}
            reading.input_tokens = usage.get("prompt_tokens") or 0
            reading.cached_tokens = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0
            reading.output_tokens = usage.get("completion_tokens") or 0
        for choice in event.get("choices") or ():
            # A server that cannot stream sends the whole `message` at once.
            delta = choice.get("delta") or choice.get("message") or {}
            if (
                thought := delta.get("reasoning_content")
                or delta.get("reasoning")
                or delta.get("reasoning_details")
            ):
                note_thoughts(delta, reading)
                yield Reasoning(len(thought))
            if isinstance(content := delta.get("content") or delta.get("refusal"), list):
                yield from _pieces_of(content)
            elif content:
                yield content
            if pieces := delta.get("tool_calls"):
                note_calls(pieces, reading)
                yield ""
            reading.has_refused |= bool(delta.get("refusal"))
            if reason := choice.get("finish_reason"):
                reading.reason = "filtered" if reading.has_refused else self._finish_reason(reason)

    def _explain(self, failure: Failure, request: ChatRequest | None) -> ProviderError:
        if any(str(failure.error.get(field)).endswith(_NO_CREDIT) for field in ("type", "code")):
            return out_of_quota()
        if failure.error.get("code") in _FILTERED:
            return PromptFilteredError()
        if failure.status == 402 and (seconds := failure.retry_after_seconds) is not None:
            return TransientProviderError(
                "The provider is holding the account's credit for other requests. Try again later.",
                reason="rate_limit",
                retry_after_seconds=seconds,
            )
        if failure.status in (413, 429) and failure.says("request too large"):
            limit, requested = failure.number(_LIMIT), failure.number(_REQUESTED)
            if (
                request
                and limit
                and requested
                and requested > limit >= _LEAST_QUOTA
                and failure.says("(tpm)")
            ):
                return OverQuotaError(
                    "The request and its output limit are over the provider's quota of "
                    f"{limit} tokens a minute.",
                    prompt_tokens=max(requested - request.max_output_tokens, request.input_tokens),
                    limit_tokens=limit,
                )
            if limit is None or requested is None or requested > limit:
                return too_large(failure)
        if request and request.tools and failure.is_bad_request and not self._ways_left(request)[0]:
            thinks_anyway = (request.model, "no_thinking_with_tools") in self._quirks
            if thinks_anyway and failure.says("reasoning_effort"):
                return ToolsUnsupportedError("It takes them only through OpenAI's Responses API.")
        return super()._explain(failure, request)

    async def lists(self, model: str) -> bool:
        with self._our_errors():
            listed = (await self._fetch("/models"))["data"]
            return any(entry.get("id") == model or entry.get("owned_by") == "llamacpp" for entry in listed)

    async def describe(self, model: str) -> ModelInfo:
        if self._endpoint.is_the_vendors_own:
            return ModelInfo(tokenizer=_tokenizer_of(model))
        with self._our_errors():
            listed = (await self._fetch("/models"))["data"]
            if any(entry.get("owned_by") == "llamacpp" for entry in listed):
                # The list tells the window that the model was trained with, not the one that it runs with.
                at_root = "/../props" if self._url.path.endswith("/v1") else "/props"
                running = await self._fetch(f"{at_root}?model={quote(model, safe='')}")  # for its router
                self._quirks |= {(model, "llama.cpp")}
                return ModelInfo.of(
                    running["default_generation_settings"]["n_ctx"],
                    tools=(running.get("chat_template_caps") or {}).get("supports_tool_calls"),
                    images=(running.get("modalities") or {}).get("vision"),
                )
            entry: Json = next((entry for entry in listed if entry.get("id") == model), {})
            served = entry.get("top_provider") or {}
            windows = [entry.get(name) for name in ("max_model_len", "context_length", "context_window")]
            window = min(filter(None, [*windows, served.get("context_length")]), default=None)
            return ModelInfo.of(
                window,
                served.get("max_completion_tokens"),
                tools=is_listed("tools", entry.get("supported_parameters")),
                images=is_listed("image", (entry.get("architecture") or {}).get("input_modalities")),
            )

    async def embed(self, model: str, texts: Sequence[str]) -> tuple[list[list[float]], Usage | None]:
        with self._our_errors():
            body = {"model": model, "input": list(texts), "encoding_format": "float"}
            answer = await self._fetch("/embeddings", body)
            # Gemini leaves out an index of 0, and some servers all of them.
            rows = sorted(answer["data"], key=lambda row: row.get("index") or 0)
            tokens = (answer.get("usage") or {}).get("prompt_tokens")
            return [row["embedding"] for row in rows], Usage(input_tokens=tokens) if tokens else None


def _pieces_of(parts: list[Json]) -> Iterator[str | Reasoning]:
    """Mistral's thinking models send their content as a list."""
    for part in parts:
        if part["type"] == "text":
            yield part["text"]
        elif part["type"] == "thinking":
            yield Reasoning(sum(len(each.get("text", "")) for each in part["thinking"]))


def _tokenizer_of(model: str) -> str | None:
    with suppress(KeyError):
        if (name := encoding_name_for_model(model)) in ("o200k_base", "cl100k_base"):
            return name
    return None
