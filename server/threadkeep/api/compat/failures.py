"""Errors as vendors' SDKs expect them: the status that fits, whether to try again, and each one's shape."""

from typing import Literal

from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.requests import HTTPConnection

from threadkeep.errors import ContextOverflowError, ThreadkeepError
from threadkeep.objects import Error

# A provider that refuses the server's own key stays a 502, since 401 would blame the caller's.
_STATUS_BY_REASON = {
    **dict.fromkeys(("bad_request", "too_large", "filtered", "no_tools", "no_images", "no_image_urls"), 400),
    **dict.fromkeys(("rate_limit", "quota"), 429),
    "unknown_model": 404,
    "overloaded": 503,
    "timeout": 504,
}
_OPENAI_CODES = {
    "too_large": "context_length_exceeded",
    "rate_limit": "rate_limit_exceeded",
    "quota": "insufficient_quota",
    "unknown_model": "model_not_found",
}
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_ANTHROPIC_TYPES = _OPENAI_TYPES | {404: "not_found_error", 503: "overloaded_error", 504: "timeout_error"}


class OpenAIError(Error):
    type: str
    param: None = None


class OpenAIErrorBody(BaseModel):
    error: OpenAIError


class AnthropicError(Error):
    type: str


class AnthropicErrorBody(BaseModel):
    type: Literal["error"] = "error"
    error: AnthropicError


def status_of(error: ThreadkeepError) -> int:
    own = 400 if error.http_status == 422 else error.http_status
    return _STATUS_BY_REASON.get(error.detail.reason, own) if error.detail else own


def openai_error(error: ThreadkeepError) -> OpenAIErrorBody:
    status = status_of(error)
    kind = _OPENAI_TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    reason = "too_large" if isinstance(error, ContextOverflowError) else error.detail and error.detail.reason
    code = _OPENAI_CODES.get(reason or "", error.code)
    return OpenAIErrorBody(error=OpenAIError(**vars(error.as_object()) | {"code": code}, type=kind))


def anthropic_error(error: ThreadkeepError) -> AnthropicErrorBody:
    status = status_of(error)
    kind = _ANTHROPIC_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return AnthropicErrorBody(error=AnthropicError(**vars(error.as_object()), type=kind))


def is_vendors(connection: HTTPConnection) -> bool:
    return bool(connection.scope["path"].startswith("/v1/"))


def is_anthropics(connection: HTTPConnection) -> bool:
    """The two vendors share the paths of their models, where only a header tells them apart."""
    return connection.scope["path"].startswith("/v1/messages") or "anthropic-version" in connection.headers


def vendor_response(error: ThreadkeepError, connection: HTTPConnection) -> JSONResponse:
    # Left alone, the SDKs repeat every 409, 429 and 5xx.
    may_pass = error.detail.retryable if error.detail else error.http_status in (429, 503)
    body = anthropic_error(error) if is_anthropics(connection) else openai_error(error)
    return JSONResponse(body.model_dump(), status_of(error), {"x-should-retry": str(may_pass).lower()})
