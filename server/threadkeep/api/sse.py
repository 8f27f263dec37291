"""Server-sent events."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel
from sse_starlette.sse import AppStatus, EventSourceResponse

from threadkeep.api.dependencies import gate_of
from threadkeep.api.gate import lapsed_error
from threadkeep.errors import ThreadkeepError

T = TypeVar("T")

# Legal inside a JSON string, but many clients split lines on them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}

# It would cut every stream at SIGTERM, where the server lets running replies finish.
AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]


def event_stream(
    request: Request,
    items: AsyncGenerator[T, None],
    as_json: Callable[[T], str],
    error_body: Callable[[ThreadkeepError], BaseModel],
    *,
    last: str | None = None,
    headers: dict[str, str] | None = None,
) -> EventSourceResponse:
    """One `data:` line for each item, and a comment every 15 seconds so that proxies hold on.

    An error, or the lapse of the caller's key, is told in place of the items that are left.
    """

    async def events() -> AsyncGenerator[bytes, None]:
        try:
            with gate_of(request).watch(request.state.caller) as lapsed:
                async with aclosing(items):
                    async for item in items:
                        if lapsed.done():
                            raise lapsed_error()
                        yield _event(as_json(item))
        except ThreadkeepError as error:
            yield _event(error_body(error).model_dump_json())
        if last:
            yield _event(last)

    return EventSourceResponse(events(), headers=headers, sep="\n")


def _event(payload: str) -> bytes:
    """As bytes, since the library takes longer over a string, which it searches for line ends."""
    return f"data: {payload if payload.isascii() else payload.translate(_LINE_BREAKS)}\n\n".encode()
