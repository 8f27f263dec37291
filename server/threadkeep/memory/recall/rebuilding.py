"""Rebuilds, in the background, an index that another version wrote."""

import asyncio
import time

from threadkeep.logs import log
from threadkeep.store.db.database import Database
from threadkeep.store.search.rebuilding import rebuild_some, stale_conversations

_RETRY_SECONDS = 10


class Rebuilder:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._task: asyncio.Task[None] | None = None
        self._waiting: dict[str, None] = {}
        """Conversation ids. The last is the next."""

    def start(self) -> None:
        self._task = asyncio.create_task(self._work())

    def prefer(self, conversation_id: str) -> None:
        """A conversation that is in use goes first."""
        if self._task and not self._task.done():
            self._waiting.pop(conversation_id, None)
            self._waiting[conversation_id] = None

    async def aclose(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.gather(self._task, return_exceptions=True)

    async def _work(self) -> None:
        after = ""
        while True:
            try:
                found = await self._database.read(stale_conversations, after)
            except Exception as error:
                await _recover(error)
                continue
            if not found:
                break
            if not after:
                log.warning("rebuilding_index")
            after = found[-1]
            self._waiting = dict.fromkeys(found) | self._waiting
            while self._waiting:
                await self._step(next(reversed(self._waiting)))
        if after:
            log.warning("index_rebuilt")

    async def _step(self, conversation_id: str) -> None:
        started = time.monotonic()
        try:
            if not await self._database.run_job(rebuild_some, conversation_id):
                del self._waiting[conversation_id]
        except Exception as error:
            # To the back of the line, so that one bad conversation holds no other up.
            self._waiting = {conversation_id: None} | self._waiting
            await _recover(error)
        else:
            # Turns get the writer, and the processor, for at least half the time.
            await asyncio.sleep(time.monotonic() - started)


async def _recover(error: Exception) -> None:
    log.warning("index_rebuild_paused", cause=type(error).__name__)
    await asyncio.sleep(_RETRY_SECONDS)
