"""Decides what a provider's error means: stop, shrink, or wait.

A provider's own words can quote the key or the prompt, and our messages are stored and shown to end
users. So those words are searched, and never repeated.
"""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal, Self

from threadkeep.errors import ProviderError, ProviderReason
from threadkeep.providers.base import ChatRequest, PromptTooLargeError, TransientProviderError
from threadkeep.providers.endpoints import Endpoint
from threadkeep.providers.refusals import lack_shown, part_refused
from threadkeep.providers.wishes import is_named

Parameter = Literal["temperature", "thinking", "schema"]

_OVERFLOW = (
    "context_length_exceeded",
    "context length",
    "maximum model length",
    "exceed_context_size_error",
    "exceeds the available context",
    "exceeds the maximum number of tokens",
    "prompt is too long",
    "exceed context limit",
    "too large to process",
)
_PROMPT_TOKENS = re.compile(
    r"(?:n_prompt_tokens\W+|resulted in |request has |prompt contains (?:at least )?|too long: |"
    r"input token count \(|context limit: |requested )(\d{1,9})"
)
_LIMIT_TOKENS = re.compile(
    r"(?:n_ctx\W+|length (?:is|of) |tokens allowed \(|\d (?:tokens )?> |limit )(\d{1,9})"
)
_REASONS: dict[int, ProviderReason] = {
    **dict.fromkeys((400, 422), "bad_request"),
    **dict.fromkeys((408, 504, 524), "timeout"),
    **dict.fromkeys((503, 529), "overloaded"),
    403: "forbidden",
    429: "rate_limit",
}
_NO_SUCH_MODEL = re.compile(r"model(?:_| | '\S+' )not.(?:found|exist)|invalid.model|not a valid model")
_CODE = re.compile(r"[A-Za-z]{2,20}(_[A-Za-z]{2,20}){1,5}")
_MAX_SEARCHED_CHARS = 8000


class ParameterRefusedError(ProviderError):
    def __init__(self, parameter: Parameter) -> None:
        super().__init__(
            "The model refused the request. It may not take a JSON schema, or not this one."
            if parameter == "schema"
            else f"The model refused the {parameter} that was asked for. "
            f"Unset THREADKEEP_{parameter.upper()} and the conversation's `{parameter}`, "
            "or change the value.",
            reason="bad_request",
        )
        self.parameter = parameter


class ResendError(ProviderError):
    """The adapter has learnt another way to put this request, so it can be sent again at once."""


class StaleStateError(ResendError):
    """The vendor no longer takes what it left with its calls, so the request must go without."""


@dataclass(frozen=True)
class Failure:
    """An error as it arrived, in a response or in a stream."""

    status: int
    headers: Mapping[str, str]
    error: dict[str, Any]
    text: str
    """The whole error in lower case, for searching."""

    @classmethod
    def of_response(cls, status: int, headers: Mapping[str, str], body: bytes) -> Self:
        try:
            parsed = json.loads(body)
        except ValueError:
            parsed = None
        if isinstance(parsed, list) and parsed:
            parsed = parsed[0]
        error = parsed.get("error", parsed) if isinstance(parsed, dict) else body.decode(errors="replace")
        return cls.of_error(error, status, headers)

    @classmethod
    def of_error(
        cls, error: Any, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> Self:
        """Inside a 200, the status is the error's numeric `code`, or else that of a server fault."""
        fields = error if isinstance(error, dict) else {"message": error}
        if status is None:
            code = fields.get("code")
            status = code if isinstance(code, int) and 400 <= code < 600 else 500
        text = json.dumps(fields, ensure_ascii=False)[:_MAX_SEARCHED_CHARS].lower()
        return cls(status, headers or {}, fields, text)

    def says(self, *fragments: str) -> bool:
        return any(fragment in self.text for fragment in fragments)

    def number(self, pattern: re.Pattern[str]) -> int | None:
        found = pattern.search(self.text)
        return int(found[1]) if found else None

    @property
    def is_bad_request(self) -> bool:
        return self.status in (400, 422)

    @property
    def retry_after_seconds(self) -> float | None:
        for header, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
            with suppress(KeyError, ValueError):
                if 0 <= (seconds := float(self.headers[header]) * scale) < math.inf:
                    return seconds
        with suppress(KeyError, ValueError, OverflowError):
            if (seconds := parsedate_to_datetime(self.headers["retry-after"]).timestamp() - time.time()) >= 0:
                return seconds
        return None


def out_of_quota() -> ProviderError:
    return ProviderError(
        "The provider's quota or credit is used up, so trying again now will not help. "
        "Check the account's plan and billing.",
        reason="quota",
    )


def key_refused(endpoint: Endpoint) -> ProviderError:
    return ProviderError(f"The provider refused the key. Check {endpoint.key_setting}.", reason="bad_key")


def too_large(failure: Failure) -> PromptTooLargeError:
    return PromptTooLargeError(
        "The provider found the request too large. Lower THREADKEEP_CONTEXT_WINDOW to what it accepts.",
        prompt_tokens=failure.number(_PROMPT_TOKENS),
        limit_tokens=failure.number(_LIMIT_TOKENS),
    )


def explain(failure: Failure, request: ChatRequest | None, endpoint: Endpoint) -> ProviderError:
    """What all providers have in common. An adapter tests for its own cases first."""
    status = failure.status
    if status == 402:
        return out_of_quota()
    if status == 413 or (status != 429 and failure.says(*_OVERFLOW)):
        return too_large(failure)
    if request and (refusal := _refused_extra(failure, request)):
        return refusal
    # Ollama and llama.cpp report a schema that they cannot compile as a fault of their own.
    if request and request.schema and status == 500 and failure.says("schema", "grammar", "for format"):
        return ParameterRefusedError("schema")
    label = _label(failure, endpoint)
    should_retry = failure.headers.get("x-should-retry")
    if should_retry == "true" or (should_retry != "false" and (status in (408, 409, 429) or status >= 500)):
        trouble = "is limiting the rate of requests" if status == 429 else "is busy or failing"
        return TransientProviderError(
            f"The provider {trouble} ({label}). Try again later.",
            reason=_reason(failure),
            retry_after_seconds=failure.retry_after_seconds,
        )
    if status == 401:
        return key_refused(endpoint)
    if request and failure.is_bad_request and (refusal := _refused_setting(failure, request)):
        return refusal
    if status == 403:
        advice = "The key may lack access to this model, or the provider's moderation stopped the request."
    elif status in (404, 405):
        advice = f"Check the model's name and {endpoint.url_setting}."
    elif status < 400:
        advice = f"Redirects are not followed: set {endpoint.url_setting} to the final address."
    else:
        advice = "Check the model's name and settings. The provider's own log may say more."
    return ProviderError(f"The provider refused the request ({label}). {advice}", reason=_reason(failure))


def _reason(failure: Failure) -> ProviderReason:
    # A 404 that speaks of no model comes from a wrong address.
    if failure.status == 404:
        return "unknown_model" if failure.says("model", "deployment") else "failed"
    if failure.is_bad_request and _NO_SUCH_MODEL.search(failure.text):
        return "unknown_model"
    return _REASONS.get(failure.status, "failed")


def _refused_extra(failure: Failure, request: ChatRequest) -> ProviderError | None:
    if lack := lack_shown(failure.says, request):
        return lack
    if not failure.is_bad_request:
        return None
    if request.vendor_state and failure.says("signature", "cannot be modified", "encrypted"):
        return StaleStateError("The model refused its own earlier thoughts.")
    return part_refused(failure.says, request)


def _refused_setting(failure: Failure, request: ChatRequest) -> ProviderError | None:
    # First, since the refusal may name a property, and one can be called `temperature` or `reasoning`.
    if request.schema and failure.says("schema"):
        return ParameterRefusedError("schema")
    if request.temperature is not None and failure.says("temperature"):
        return ParameterRefusedError("temperature")
    if name := next((name for name in request.sampling.given if is_named(name, failure.text)), None):
        return ProviderError(
            f"The model refused this `{name}`. Change it, or leave it out.", reason="bad_request"
        )
    if request.effort and failure.says("think", "reasoning", "effort"):
        return ParameterRefusedError("thinking")
    if failure.says("max_tokens", "max_completion_tokens", "maxoutputtokens", "max_output_tokens"):
        return ProviderError(
            f"The model refused an output limit of {request.max_output_tokens} tokens. "
            "Lower THREADKEEP_OUTPUT_RESERVE or the context window.",
            reason="bad_request",
        )
    # Servers refuse a schema in all kinds of words, and some in none.
    return ParameterRefusedError("schema") if request.schema else None


def _label(failure: Failure, endpoint: Endpoint) -> str:
    """The status, with the provider's code if that is plainly an identifier."""
    for field in ("code", "status", "type"):
        code = failure.error.get(field)
        if isinstance(code, str) and _CODE.fullmatch(code) and not (endpoint.key and endpoint.key in code):
            return f"HTTP {failure.status}, {code}"
    return f"HTTP {failure.status}"
