"""OpenAI's chat completions, and the servers that copy them: vLLM, llama.cpp, OpenRouter, DeepSeek."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from tiktoken.model import encoding_name_for_model

from threadkeep.context.openai_shape import in_openai_shape, is_plain
from threadkeep.errors import ProviderError
from threadkeep.objects import NamedTool, Thinking, Usage
from threadkeep.providers import image_costs
from threadkeep.providers.base import ChatRequest, FinishReason, ModelInfo, Reasoning, TransientProviderError
from threadkeep.providers.dialects import for_openai
from threadkeep.providers.failures import Failure, out_of_quota, too_large
from threadkeep.providers.remote import Json, Reading, RemoteProvider, without_none
from threadkeep.providers.tool_calls import Draft

_OPENROUTER, _DEEPSEEK = "openrouter.ai", "api.deepseek.com"
_NO_CREDIT = ("insufficient_quota", "billing_not_active", "credit_balance_exhausted", "_spend_limit_exceeded")
_LIMIT, _REQUESTED = re.compile(r"limit:? (\d{1,12})"), re.compile(r"requested:? (\d{1,12})")


class OpenAIProvider(RemoteProvider):
    takes_image_urls = None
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
        body = without_none(
            model=request.model,
            messages=self._messages(request),
            stream=True,
            temperature=request.temperature,
        )
        if request.tools:
            body |= self._tools(request)
        body[self._output_limit_field(request.model)] = request.max_output_tokens
        if (request.model, "stream_options") not in self._quirks:
            body["stream_options"] = {"include_usage": True}
        if request.thinking:
            body |= self._thinking(request.thinking)
        if request.schema and (fitted := for_openai(request.schema)):
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer"} | fitted}
        if self._url.host == _OPENROUTER:
            # Or it may cut the middle out of a prompt, and the receipt would be false.
            body["plugins"] = [{"id": "context-compression", "enabled": False}]
        return "/chat/completions", body

    def _messages(self, request: ChatRequest) -> Sequence[Any]:
        if is_plain(request.messages):
            return list(request.messages)
        messages = []
        for message in request.messages:
            if "images" in message:
                message = message | {"images": [_url(url, request) for url in message["images"]]}
            messages.append(in_openai_shape(message))
        return messages

    def _tools(self, request: ChatRequest) -> Json:
        choice: Any = request.tool_choice
        if isinstance(choice, NamedTool):
            choice = {"type": "function", "function": {"name": choice.name}}
        tools = [{"type": "function", "function": tool.model_dump()} for tool in request.tools]
        return without_none(tools=tools, tool_choice=choice)

    def image_tokens(self, model: str, width: int, height: int) -> int:
        return image_costs.of_any_model(model, width, height)

    def _output_limit_field(self, model: str) -> str:
        is_newer = self._endpoint.is_the_vendors_own or (model, "max_tokens") in self._quirks
        return self._settings.output_limit_field or ("max_completion_tokens" if is_newer else "max_tokens")

    def _thinking(self, thinking: Thinking) -> Json:
        effort = "none" if thinking == "off" else thinking
        if self._url.host == _OPENROUTER:
            return {"reasoning": {"effort": effort}}
        if self._url.host == _DEEPSEEK:
            return {"thinking": {"type": "disabled" if thinking == "off" else "enabled"}}
        return {"reasoning_effort": effort}

    def _quirk_shown(self, failure: Failure, body: Json) -> str | None:
        if "stream_options" in body and failure.says("stream_options"):
            return "stream_options"
        may_choose = "max_tokens" in body and not self._settings.output_limit_field
        return "max_tokens" if may_choose and failure.says("use 'max_completion_tokens'") else None

    def _read(self, event: Json, reading: Reading) -> Iterator[str | Reasoning]:
        if usage := event.get("usage"):
            details = usage.get("prompt_tokens_details") or {}
            reading.input_tokens = usage.get("prompt_tokens") or 0
            reading.cached_tokens = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0
            reading.output_tokens = usage.get("completion_tokens") or 0
        for choice in event.get("choices") or ():
            # A server that cannot stream sends the whole `message` at once.
            delta = choice.get("delta") or choice.get("message") or {}
            if delta.get("reasoning_content") or delta.get("reasoning") or delta.get("reasoning_details"):
                yield Reasoning()
            if text := delta.get("content") or delta.get("refusal"):
                yield text
            if pieces := delta.get("tool_calls"):
                _note_calls(pieces, reading)
                yield ""
            reading.has_refused |= bool(delta.get("refusal"))
            if reason := choice.get("finish_reason"):
                reading.reason = "filtered" if reading.has_refused else self._finish_reason(reason)

    def _explain(self, failure: Failure, request: ChatRequest | None) -> ProviderError:
        if any(str(failure.error.get(field)).endswith(_NO_CREDIT) for field in ("type", "code")):
            return out_of_quota()
        if failure.status == 402 and (seconds := failure.retry_after_seconds) is not None:
            return TransientProviderError(
                "The provider is holding the account's credit for other requests. Try again later.",
                retry_after_seconds=seconds,
            )
        if failure.status == 429 and failure.says("request too large"):
            limit, requested = failure.number(_LIMIT), failure.number(_REQUESTED)
            if limit is None or requested is None or requested > limit:
                return too_large(failure)
        return super()._explain(failure, request)

    async def describe(self, model: str) -> ModelInfo:
        if self._endpoint.is_the_vendors_own:
            return ModelInfo(tokenizer=_tokenizer_of(model))
        with self._our_errors():
            listed = (await self._fetch("/models"))["data"]
            if any(entry.get("owned_by") == "llamacpp" for entry in listed):
                # The list tells the window that the model was trained with, not the one that it runs with.
                at_root = "/../props" if self._url.path.endswith("/v1") else "/props"
                running = (await self._fetch(at_root))["default_generation_settings"]
                return ModelInfo.of(running["n_ctx"])
            entry: Json = next((entry for entry in listed if entry.get("id") == model), {})
            served = entry.get("top_provider") or {}
            windows = [entry.get(name) for name in ("max_model_len", "context_length", "context_window")]
            window = min(filter(None, [*windows, served.get("context_length")]), default=None)
            return ModelInfo.of(window, served.get("max_completion_tokens"))

    async def embed(self, model: str, texts: Sequence[str]) -> tuple[list[list[float]], Usage | None]:
        with self._our_errors():
            body = {"model": model, "input": list(texts), "encoding_format": "float"}
            answer = await self._fetch("/embeddings", body)
            rows = sorted(answer["data"], key=lambda row: row["index"])
            tokens = (answer.get("usage") or {}).get("prompt_tokens")
            return [row["embedding"] for row in rows], Usage(input_tokens=tokens) if tokens else None


def _note_calls(pieces: list[Json], reading: Reading) -> None:
    for piece in pieces:
        function, index = piece.get("function") or {}, piece.get("index")
        draft, call_id, name = reading.open_drafts.get(index), piece.get("id"), function.get("name")
        # Some servers number no call, or all alike, and some repeat the id and the name with every piece.
        if draft is None or (
            name and draft.name and (index is None or call_id not in (None, "", draft.vendor_id))
        ):
            reading.begin_call(draft := Draft(), index=index)
        draft.name, draft.vendor_id = draft.name or name or "", draft.vendor_id or call_id
        draft.signature = piece.get("extra_content") or draft.signature
        reading.kept_length += draft.add(function.get("arguments"))


def _url(url: str, request: ChatRequest) -> str:
    if image := (request.images or {}).get(url):
        return f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"
    return url


def _tokenizer_of(model: str) -> str | None:
    with suppress(KeyError):
        if (name := encoding_name_for_model(model)) in ("o200k_base", "cl100k_base"):
            return name
    return None
