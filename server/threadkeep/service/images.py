"""Takes images in, and clears away the uploads that no message came to use."""

import asyncio
from typing import IO

from threadkeep.context.pictures import ImageFile
from threadkeep.memory.images import read_image
from threadkeep.objects import Image
from threadkeep.service.tasks import Tasks
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations import images
from threadkeep.store.db.database import Database

# Decoding the largest takes some hundreds of megabytes.
_READ_AT_ONCE = 2
_SWEEP_SECONDS = 3600


class Images:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._readers = asyncio.Semaphore(_READ_AT_ONCE)
        self._upkeep = Tasks()

    def start(self) -> None:
        self._upkeep.repeat(self._sweep, _SWEEP_SECONDS)

    async def aclose(self) -> None:
        await self._upkeep.aclose()

    async def add(self, conversation_id: str, actor: Actor, file: IO[bytes]) -> Image:
        async with self._readers:
            checked: ImageFile = await asyncio.to_thread(lambda: read_image(file.read()))
            return await self._database.write(images.add_image, conversation_id, actor, checked)

    async def _sweep(self) -> None:
        """One transaction each, so that turns get the writer in between."""
        for conversation_id, id in await self._database.read(images.find_expired):
            await self._database.write(images.drop_if_expired, conversation_id, id)
