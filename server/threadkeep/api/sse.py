"""Server-sent events."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import NamedTuple, TypeVar

from fastapi import Request
from sse_starlette.sse import AppStatus, EventSourceResponse

from threadkeep.api.dependencies import gate_of
from threadkeep.api.gate import lapsed_error
from threadkeep.errors import ThreadkeepError

T = TypeVar("T")

# Legal inside a JSON string, but many clients split lines on them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}

# It would cut every stream at SIGTERM, where the server lets running replies finish.
AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]


class Event(NamedTuple):
    json: str
    name: str | None = None


def event_stream(
    request: Request,
    items: AsyncGenerator[T, None],
    as_event: Callable[[T], Event],
    for_error: Callable[[ThreadkeepError], T],
    *,
    last: str | None = None,
    headers: dict[str, str] | None = None,
    ping_seconds: float | None = None,
) -> EventSourceResponse:
    """One `data:` line for each item, and a comment, by default every 15 seconds, so that proxies hold on.

    An error, or the lapse of the caller's key, is told in place of the items that are left.
    """

    async def events() -> AsyncGenerator[bytes, None]:
        try:
            with gate_of(request).watch(request.state.caller) as lapsed:
                async with aclosing(items):
                    async for item in items:
                        if lapsed.done():
                            raise lapsed_error()
                        yield _event(*as_event(item))
        except ThreadkeepError as error:
            yield _event(*as_event(for_error(error)))
        if last:
            yield _event(last)

    return EventSourceResponse(events(), headers=headers, sep="\n", ping=ping_seconds)


def _event(payload: str, name: str | None = None) -> bytes:
    """As bytes, since the library takes longer over a string, which it searches for line ends."""
    head = f"event: {name}\n" if name else ""
    return f"{head}data: {payload if payload.isascii() else payload.translate(_LINE_BREAKS)}\n\n".encode()
