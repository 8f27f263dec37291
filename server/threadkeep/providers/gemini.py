"""Google's Gemini API, which also serves Gemma."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import ClassVar
from urllib.parse import quote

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
    PromptTooLargeError,
    Reasoning,
    TransientProviderError,
)
from threadkeep.providers.dialects import for_gemini
from threadkeep.providers.failures import Failure, key_refused, out_of_quota
from threadkeep.providers.past_calls import SKIP_SIGNATURE, Group, groups_of
from threadkeep.providers.reading import Json, Reading
from threadkeep.providers.remote import RemoteProvider, split_system, without_none
from threadkeep.providers.tool_calls import Draft

GEMMA_WINDOW = 6000
"""Gemma's quota is 16,000 input tokens a minute, which chat and summaries share."""

_THINKING_BUDGETS = {
    "none": 0,
    "minimal": 512,
    "low": 1024,
    "medium": 8192,
    "high": -1,
}  # -1: the model chooses
_ROLES = {"user": "user", "assistant": "model"}
_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
_NO_ALLOWANCE = re.compile(r"limit: 0(?![\d.]\d)")
_RETRY_DELAY = re.compile(r'"retrydelay": "(\d{1,9})')


class GeminiProvider(RemoteProvider):
    finish_reasons: ClassVar[dict[str, FinishReason]] = {
        "STOP": "complete",
        "MAX_TOKENS": "truncated",
        "CONTINUATION": "truncated",
        "SAFETY": "filtered",
        "RECITATION": "filtered",
        "BLOCKLIST": "filtered",
        "PROHIBITED_CONTENT": "filtered",
        "SPII": "filtered",
        "IMAGE_SAFETY": "filtered",
        "IMAGE_PROHIBITED_CONTENT": "filtered",
    }
    tools_overhead = 50
    spellings: ClassVar[dict[str, str]] = {
        "top_p": "topP",
        "seed": "seed",
        "stop": "stopSequences",
        "frequency_penalty": "frequencyPenalty",
        "presence_penalty": "presencePenalty",
    }
    max_stops = 5

    def _headers(self) -> dict[str, str]:
        return without_none(**{"x-goog-api-key": self._endpoint.key})

    def _chat(self, request: ChatRequest) -> tuple[str, Json]:
        system, turns = split_system(request.messages)
        contents: list[Json]
        if is_plain(turns):
            contents = [
                {"role": _ROLES[turn["role"]], "parts": [{"text": turn["content"]}]} for turn in turns
            ]
        else:
            groups = [group for group in groups_of(request) if group.message["role"] != "system"]
            contents = [content for group in groups for content in _contents(group, request)]
        if system and (request.model, "no_system") in self._quirks:
            images = [part for part in contents[0]["parts"] if "text" not in part]
            contents[0]["parts"], system = [*images, {"text": f"{system}\n\n{turns[0]['content']}"}], ""
        # Only Gemini 3 and later take a schema along with tools, and none with a forced call.
        is_either_or = request.must_call or "gemini-2" in request.model or _is_gemma(request.model)
        schema = (
            for_gemini(request.schema) if request.schema and not (request.tools and is_either_or) else None
        )
        wishes = self._wishes(request)
        if "seed" in wishes:
            wishes["seed"] %= 2**31  # it is an int32
        return f"{_path(request.model)}:streamGenerateContent?alt=sse", without_none(
            systemInstruction={"parts": [{"text": system}]} if system else None,
            contents=contents,
            **(self._tools(request) if request.tools else {}),
            generationConfig=without_none(
                maxOutputTokens=request.max_output_tokens,
                temperature=request.temperature,
                **wishes,
                thinkingConfig=self._ways_left(request)[0] or None,
                responseMimeType="application/json" if schema else None,
                responseJsonSchema=schema,
            ),
        )

    def _ways_to_think(self, request: ChatRequest, levels: Sequence[Effort]) -> list[Json]:
        if "gemini-2" in request.model:
            return [
                {"thinkingBudget": _THINKING_BUDGETS[level]} for level in levels if level in _THINKING_BUDGETS
            ]
        if _is_gemma(request.model):  # its thinking is only on or off
            return [{"thinkingLevel": "high" if "high" in levels else "minimal"}]
        return [{"thinkingLevel": level} for level in levels if level not in ("none", "max")]

    def _tools(self, request: ChatRequest) -> Json:
        declarations = [self.declared(tool) for tool in request.tools]
        for declaration in declarations:
            declaration["parametersJsonSchema"] = declaration.pop("parameters")
        choice, config = request.tool_choice, None
        if isinstance(choice, NamedTool):
            config = {"mode": "ANY", "allowedFunctionNames": [choice.name]}
        elif choice:
            config = {"mode": _MODES[choice]}
        return {
            "tools": [{"functionDeclarations": declarations}],
            "toolConfig": config and {"functionCallingConfig": config},
        }

    def image_tokens(self, model: str, width: int, height: int) -> int:
        return image_costs.of_gemini(model, width, height)

    def image_limits(self, request: ChatRequest) -> ImageLimits:
        return ImageLimits(("image/png", "image/jpeg", "image/webp"), side=8000, total_bytes=14_000_000)

    def _quirk_shown(self, failure: Failure, body: Json) -> str | None:
        is_refused = "systemInstruction" in body and failure.says("developer instruction is not enabled")
        return "no_system" if is_refused else None

    def _read(self, event: Json, reading: Reading) -> Iterator[str | Reasoning]:
        if usage := event.get("usageMetadata"):
            reading.input_tokens = usage.get("promptTokenCount", 0)
            reading.cached_tokens = usage.get("cachedContentTokenCount", 0)
            reading.output_tokens = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
        if (event.get("promptFeedback") or {}).get("blockReason"):
            reading.reason = "filtered"
        for candidate in event.get("candidates") or ():
            for part in (candidate.get("content") or {}).get("parts") or ():
                if part.get("thought"):
                    yield Reasoning(len(part.get("text", "")))
                elif call := part.get("functionCall"):
                    echo = without_none(id=call.get("id"), thoughtSignature=part.get("thoughtSignature"))
                    reading.begin_call(Draft(call["name"], echo=echo), call.get("args"))
                    yield ""
                elif text := part.get("text"):
                    if signature := part.get("thoughtSignature"):
                        reading.thoughts["thoughtSignature"] = signature
                    yield text
            if reason := candidate.get("finishReason"):
                reading.reason = self._finish_reason(reason)

    def _explain(self, failure: Failure, request: ChatRequest | None) -> ProviderError:
        if failure.is_bad_request and failure.says("api_key_invalid"):
            return key_refused(self._endpoint)
        if failure.status == 429 and (error := _beyond_waiting(failure, request)):
            return error
        error = super()._explain(failure, request)
        delay = failure.number(_RETRY_DELAY)
        if (
            isinstance(error, TransientProviderError)
            and error.retry_after_seconds is None
            and delay is not None
        ):
            # It was rounded down.
            return TransientProviderError(error.message, reason=error.reason, retry_after_seconds=delay + 1)
        return error

    async def describe(self, model: str) -> ModelInfo:
        if _is_gemma(model):
            return ModelInfo(window=GEMMA_WINDOW)
        with self._our_errors():
            limits = await self._fetch(_path(model))
            return ModelInfo.of(limits.get("inputTokenLimit"), limits.get("outputTokenLimit"))

    async def embed(self, model: str, texts: Sequence[str]) -> tuple[list[list[float]], Usage | None]:
        requests = [{"model": _resource(model), "content": {"parts": [{"text": text}]}} for text in texts]
        with self._our_errors():
            answer = await self._fetch(f"{_path(model)}:batchEmbedContents", {"requests": requests})
            return [row["values"] for row in answer["embeddings"]], None


def _contents(group: Group, request: ChatRequest) -> Iterator[Json]:
    message = group.message
    images = [(request.images or {})[url] for url in message.get("images", ())]
    parts: list[Json] = [
        {"inlineData": {"mimeType": each.media_type, "data": each.base64}} for each in images
    ]
    if message["content"].strip():
        parts.append({"text": message["content"]} | group.thoughts)
    for number, call in enumerate(group.calls):
        # Only the first of parallel calls is signed. An id goes back only if Gemini gave it.
        signature = call.echo.get("thoughtSignature", None if number else SKIP_SIGNATURE)
        called = without_none(id=call.echo.get("id"), name=call.name, args=call.arguments)
        parts.append(without_none(functionCall=called, thoughtSignature=signature))
    yield {"role": _ROLES[message["role"]], "parts": parts}
    responses = [
        without_none(
            id=call.echo.get("id"),
            name=call.name,
            response={"error" if result.get("is_error") else "output": result["content"]},
        )
        for call, result in group.results
    ]
    if responses:
        yield {"role": "user", "parts": [{"functionResponse": response} for response in responses]}


def _resource(model: str) -> str:
    """Google's own lists show names with this prefix, so people copy it."""
    return f"models/{model.removeprefix('models/')}"


def _path(model: str) -> str:
    return f"/v1beta/{quote(_resource(model))}"


def _is_gemma(model: str) -> bool:
    return "gemma" in model.lower()


def _beyond_waiting(failure: Failure, request: ChatRequest | None) -> ProviderError | None:
    """Every 429 speaks of quota and billing, so only its details tell which kind it is."""
    violations = [
        violation
        for detail in failure.error.get("details") or ()
        for violation in detail.get("violations", ())
    ]
    is_daily = any("PerDay" in violation.get("quotaId", "") for violation in violations)
    if is_daily or _NO_ALLOWANCE.search(failure.text) or failure.says("prepayment credits"):
        return out_of_quota()
    for violation in violations:
        allowed = float(violation.get("quotaValue", math.inf))
        if request and "InputTokens" in violation.get("quotaId", "") and allowed < request.input_tokens:
            return PromptTooLargeError(
                f"The request is larger than the provider's quota of {allowed:.0f} tokens a minute. "
                "Lower THREADKEEP_CONTEXT_WINDOW.",
                limit_tokens=int(allowed),
            )
    return None
