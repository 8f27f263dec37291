"""What happens around every request: its id and log line, the key check, and the limit on its body."""

import asyncio
import re
import secrets
import time
from collections.abc import Callable
from functools import partial

import structlog
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from threadkeep.api.compat.failures import is_vendors
from threadkeep.api.dependencies import gate_of
from threadkeep.api.errors import error_response
from threadkeep.errors import ThreadkeepError, TooLargeError, UnavailableError, public_error
from threadkeep.logs import log

MAX_BODY_BYTES = 16 * 1024 * 1024
# Clients resend every image with the history.
MAX_VENDOR_BODY_BYTES = 64 * 1024 * 1024

_GUARDED = ("/api/", "/v1/", "/metrics")
# These read their files as streams, under limits of their own.
_UPLOADS = re.compile(r"/api/import|/api/conversations/[^/]+/(documents|images)")
_USABLE_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)


class Observed:
    """Gives a request its id, logs it, and answers an unexpected fault without showing it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = HTTPConnection(scope)
        given = connection.headers.get("x-request-id", "")
        request_id = given if _USABLE_REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        structlog.contextvars.bind_contextvars(request_id=request_id)
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.monotonic(), None

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-Id"] = request_id
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:
            # Only a stopping server cancels a request, and uvicorn would answer it with a bare 500.
            if status is not None:
                raise
            stopping = UnavailableError("The server is stopping. Send the request again.")
            await error_response(stopping, connection)(scope, receive, send_with_id)
        except Exception as error:
            if not isinstance(error, ThreadkeepError):
                log.exception("request_crashed")
            if status is not None:
                raise  # The server then drops the connection, so that a cut answer does not look whole.
            await error_response(public_error(error), connection)(scope, receive, send_with_id)
        # The route's pattern, since the path and the query are the caller's own text.
        route = getattr(scope.get("route"), "path", None)
        write = log.debug if route == "/healthz" else log.info
        write(
            "request",
            method=scope["method"],
            route=route,
            status=status,
            ms=round((time.monotonic() - started) * 1000),
        )
        return None


class Guarded:
    """Identifies the caller of every data route before any of the body is read, and caps that body."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        connection = HTTPConnection(scope)
        is_upload = _UPLOADS.fullmatch(scope["path"])
        check = partial(_check_size, MAX_VENDOR_BODY_BYTES if is_vendors(connection) else MAX_BODY_BYTES)
        try:
            if scope["path"].startswith(_GUARDED):
                connection.state.caller = await gate_of(connection).identify(connection)
            if not is_upload:
                check(int(connection.headers.get("content-length", 0)))
        except ThreadkeepError as error:
            return await error_response(error, connection)(scope, receive, send)
        return await self._app(scope, receive if is_upload else measured(receive, check), send)


def measured(receive: Receive, check: Callable[[int], None]) -> Receive:
    """Calls `check` with the body's size so far, as each piece arrives."""
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    return receive_within_limit


def _check_size(limit: int, size: int) -> None:
    if size > limit:
        raise TooLargeError(f"The body is over the limit of {limit >> 20} MB. Send it in smaller parts.")
