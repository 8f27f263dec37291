"""Server-sent events."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from fastapi.responses import StreamingResponse

from threadkeep.logs import log

_KEEP_ALIVE_SECONDS = 15
# Legal inside a JSON string, but many clients split lines on them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def event_stream(
    payloads: AsyncGenerator[str, None], headers: dict[str, str] | None = None
) -> StreamingResponse:
    """One `data:` line for each JSON payload, and a comment in long silences so that proxies hold on."""
    unbuffered = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(
        _events(payloads), media_type="text/event-stream", headers=unbuffered | (headers or {})
    )


async def _events(payloads: AsyncGenerator[str, None]) -> AsyncIterator[str]:
    waiting: asyncio.Queue[str | None] = asyncio.Queue(1)

    async def pump() -> None:
        try:
            async with aclosing(payloads):
                async for payload in payloads:
                    await waiting.put(
                        f"data: {payload if payload.isascii() else payload.translate(_LINE_BREAKS)}\n\n"
                    )
        except Exception:
            log.exception("event_stream_crashed")
        await waiting.put(None)

    pumping = asyncio.create_task(pump())
    try:
        while True:
            try:
                async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                    event = await waiting.get()
            except TimeoutError:
                event = ": waiting\n\n"
            if event is None:
                return
            yield event
    finally:
        pumping.cancel()
