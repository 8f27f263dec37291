"""Turns every failure into the API's one error shape."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from threadkeep.api.compat.failures import is_vendors, vendor_response
from threadkeep.errors import (
    InvalidRequestError,
    NotFoundError,
    ThreadkeepError,
    TooLargeError,
)
from threadkeep.objects import Error, storable

_FAULTS_SHOWN = 5
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


class ErrorBody(BaseModel):
    error: Error


def error_response(error: ThreadkeepError, connection: HTTPConnection) -> JSONResponse:
    status = error.http_status
    if is_vendors(connection):
        response = vendor_response(error, connection)
    else:
        response = JSONResponse(ErrorBody(error=error.as_object()).model_dump(), status)
    if error.detail and (wait := error.detail.retry_after_seconds) is not None:
        response.headers["Retry-After"] = str(math.ceil(wait))
    for name, value in _HEADERS.get(status, {}).items():
        response.headers.setdefault(name, value)
    return response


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
        return error_response(error, request)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        return error_response(validation_error(error.errors()), request)

    @app.exception_handler(HTTPException)
    async def frameworks(request: Request, error: HTTPException) -> JSONResponse:
        # FastAPI wraps whatever goes wrong while it reads a body, our own size limit included.
        if isinstance(error.__cause__, ThreadkeepError):
            return error_response(error.__cause__, request)
        told = f"{error.detail}."
        if error.status_code in (404, 405) and is_vendors(request):
            told = storable(
                f"Not supported: `{request.method} {request.scope['path'][:100]}`. /docs lists what is."
            )
        elif error.status_code == 404:
            told = "There is no such route. /docs lists them."
        response = error_response(
            (NotFoundError if error.status_code == 404 else InvalidRequestError)(told), request
        )
        if error.status_code == 405:
            response.status_code = 405
            response.headers.update(error.headers or {})
        return response
