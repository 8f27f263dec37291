"""Whether this process can store a turn now."""

import asyncio
import time

from threadkeep.errors import UnavailableError
from threadkeep.store.db.database import Database
from threadkeep.store.db.probing import probe

# Under the 5 seconds that most health checks allow.
PATIENCE_SECONDS = 3.0
_FRESH_SECONDS = 1


class Health:
    """Anyone may ask, so all share one write, and there is at most one a second."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._probe: asyncio.Task[str | None] | None = None
        self._began = 0.0

    async def check(self) -> None:
        if self._probe is None or (self._probe.done() and time.monotonic() - self._began > _FRESH_SECONDS):
            self._probe, self._began = asyncio.create_task(self._fault()), time.monotonic()
        running = self._probe
        await asyncio.wait([running], timeout=max(self._began + PATIENCE_SECONDS - time.monotonic(), 0))
        if not running.done():
            raise UnavailableError("The database takes no writes: it is locked, or does not answer.")
        if fault := running.result():
            raise UnavailableError(fault)

    async def _fault(self) -> str | None:
        try:
            await self._database.write(probe)
        except UnavailableError as error:
            return error.message
        return None
