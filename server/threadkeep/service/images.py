"""Takes images in, and clears away the uploads that no message came to use."""

import asyncio
from collections.abc import Callable, Collection
from typing import IO, TypeVar

from threadkeep.context.pictures import ImageFile
from threadkeep.errors import ThreadkeepError, TooLargeError
from threadkeep.memory.images import Given, Inline, read_image, unpack_url
from threadkeep.objects import Image
from threadkeep.service.tasks import Tasks
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations import images
from threadkeep.store.db.database import Database

# Decoding the largest takes some hundreds of megabytes.
_READ_AT_ONCE = 2
_MAX_RESENT = 500
_SWEEP_SECONDS = 3600

A = TypeVar("A")
T = TypeVar("T")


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
            checked = await asyncio.to_thread(lambda: read_image(file.read()))
            return await self._database.write(images.add_image, conversation_id, actor, checked)

    async def read_urls(self, owner: str, urls: Collection[str]) -> dict[str, Given]:
        """What each URL in a resent history stands for. An http(s) one is never fetched."""
        if len(urls) > _MAX_RESENT:
            raise TooLargeError(f"A request may hold {_MAX_RESENT} different images. Leave out the oldest.")
        async with self._readers:
            found = await asyncio.to_thread(lambda: {url: _or_its_fault(unpack_url, url) for url in urls})
            hashes = [each.sha256 for each in found.values() if isinstance(each, Inline)]
            # They come again with every turn, and are decoded only the first time.
            known = await self._database.read(images.facts_of, owner, hashes)

            def checked(each: Inline | str | ThreadkeepError) -> Given:
                if not isinstance(each, Inline):
                    return each
                facts = known.get(each.sha256)
                return (
                    ImageFile(each.data, each.sha256, *facts)
                    if facts
                    else _or_its_fault(read_image, each.data)
                )

            return await asyncio.to_thread(lambda: {url: checked(each) for url, each in found.items()})

    async def _sweep(self) -> None:
        """One transaction each, so that turns get the writer in between."""
        for conversation_id, id in await self._database.read(images.find_expired):
            await self._database.write(images.drop_if_expired, conversation_id, id)


def _or_its_fault(read: Callable[[A], T], given: A) -> T | ThreadkeepError:
    try:
        return read(given)
    except ThreadkeepError as error:
        return error
