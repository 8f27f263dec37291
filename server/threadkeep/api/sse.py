"""Server-sent events."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from sse_starlette.sse import AppStatus, EventSourceResponse

# Legal inside a JSON string, but many clients split lines on them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}

# It would cut every stream at SIGTERM, where the server lets running replies finish.
AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]


def event_stream(
    payloads: AsyncGenerator[str, None], headers: dict[str, str] | None = None
) -> EventSourceResponse:
    """One `data:` line for each JSON payload, and a comment every 15 seconds so that proxies hold on."""
    return EventSourceResponse(_events(payloads), headers=headers, sep="\n")


async def _events(payloads: AsyncGenerator[str, None]) -> AsyncGenerator[bytes, None]:
    """As bytes, since the library takes longer over a string, which it searches for line ends."""
    async with aclosing(payloads):
        async for payload in payloads:
            yield f"data: {payload if payload.isascii() else payload.translate(_LINE_BREAKS)}\n\n".encode()
