"""Turns every failure into the API's one error shape."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from threadkeep.errors import (
    ContextOverflowError,
    InvalidRequestError,
    NotFoundError,
    ThreadkeepError,
    TooLargeError,
)
from threadkeep.objects import Error, storable

_FAULTS_SHOWN = 5
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ErrorBody(BaseModel):
    error: Error


class OpenAIError(Error):
    type: str
    param: None = None


class OpenAIErrorBody(BaseModel):
    error: OpenAIError


def openai_error(error: ThreadkeepError) -> OpenAIErrorBody:
    kind = "server_error" if error.http_status >= 500 else _OPENAI_TYPES.get(error.http_status)
    code = "context_length_exceeded" if isinstance(error, ContextOverflowError) else error.code
    return OpenAIErrorBody(
        error=OpenAIError(code=code, message=error.message, type=kind or "invalid_request_error")
    )


def error_response(error: ThreadkeepError, path: str) -> JSONResponse:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
    status = error.http_status
    if status == 429 and error.detail and (wait := error.detail.retry_after_seconds):
        headers[429] = {"Retry-After": str(math.ceil(wait))}
    if path.startswith("/v1/"):
        return JSONResponse(
            openai_error(error).model_dump(), 400 if status == 422 else status, headers.get(status)
        )
    return JSONResponse(ErrorBody(error=error.as_object()).model_dump(), status, headers.get(status))


def validation_error(faults: Sequence[Mapping[str, Any]]) -> ThreadkeepError:
    """Names each field and its fault, and never repeats the value."""
    described = []
    for fault in faults[:_FAULTS_SHOWN]:
        place = ".".join(str(step)[:60] for step in fault["loc"] if step not in ("body", "query", "path"))
        reason = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "json_invalid":
            place, reason = "", "The body is not valid JSON"
        elif not place and isinstance(fault.get("input"), bytes):
            reason = "Send the body as JSON, with the header Content-Type: application/json"
        described.append(f"`{place}`: {reason}." if place else f"{reason}.")
    kind = TooLargeError if any(fault["type"] == "too_large" for fault in faults) else InvalidRequestError
    return kind(storable(" ".join(described)))


def install_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(ThreadkeepError)
    async def ours(request: Request, error: ThreadkeepError) -> JSONResponse:
        return error_response(error, request.url.path)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        return error_response(validation_error(error.errors()), request.url.path)

    @app.exception_handler(HTTPException)
    async def frameworks(request: Request, error: HTTPException) -> JSONResponse:
        # FastAPI wraps whatever goes wrong while it reads a body, our own size limit included.
        if isinstance(error.__cause__, ThreadkeepError):
            return error_response(error.__cause__, request.url.path)
        if error.status_code == NotFoundError.http_status:
            return error_response(
                NotFoundError("There is no such route. /docs lists them."), request.url.path
            )
        response = error_response(InvalidRequestError(f"{error.detail}."), request.url.path)
        if error.status_code == 405:
            response.status_code = 405
            response.headers.update(error.headers or {})
        return response
