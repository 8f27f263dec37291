"""Tasks that the server owns, so that no closing socket can cancel them."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from threadkeep.errors import ThreadkeepError, UnavailableError
from threadkeep.logs import log

T = TypeVar("T")


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        # A fresh context, or the task would log under the id of whichever request happened to start it.
        task = asyncio.create_task(work, context=contextvars.Context())
        self._running.add(task)
        task.add_done_callback(self._forget)
        return task

    def repeat(self, work: Callable[[], Awaitable[None]], every_seconds: float) -> None:
        async def loop() -> None:
            while True:
                try:
                    # The store has logged it, and the next round tries again.
                    with suppress(UnavailableError):
                        await work()
                except Exception:
                    log.exception("round_failed")
                await asyncio.sleep(every_seconds)

        self.spawn(loop())

    async def wait(self, seconds: float) -> None:
        if self._running:
            await asyncio.wait(self._running, timeout=seconds)

    async def aclose(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, ThreadkeepError):
            log.error("task_failed", exc_info=error)
