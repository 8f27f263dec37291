"""Attaching, listing and pinning documents."""

import asyncio
from collections.abc import Callable, Iterable
from typing import IO

from threadkeep.bodies import NewDocument
from threadkeep.memory.documents.reading import ParsedDocument, read_document, read_paste
from threadkeep.objects import Document
from threadkeep.service.resources import Resources
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations import documents
from threadkeep.store.conversations.records import get_conversation
from threadkeep.text.documents import page_texts
from threadkeep.text.tokens import TokenCounter

# Each holds one of the threads that turns need too, and perhaps a process.
_READ_AT_ONCE = 2


class Documents:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._database = resources.database
        self._readers = asyncio.Semaphore(_READ_AT_ONCE)

    async def add_file(
        self, conversation_id: str, actor: Actor, name: str, file: IO[bytes], encoding: str | None
    ) -> Document:
        return await self._add(
            conversation_id, actor, name, lambda: read_document(name, file.read(), encoding=encoding)
        )

    async def add_paste(self, conversation_id: str, actor: Actor, paste: NewDocument) -> Document:
        return await self._add(conversation_id, actor, paste.name, lambda: read_paste(paste.text))

    async def find(self, conversation_id: str, owner: str) -> list[Document]:
        listed = await self._database.read(documents.list_documents, conversation_id, owner)
        return [await self._counted(conversation_id, each) for each in listed]

    async def pin(
        self, conversation_id: str, actor: Actor, document_id: str, pinned: bool | None
    ) -> Document:
        conversation = await self._database.read(get_conversation, conversation_id, actor.owner)
        _, budget = await self._resources.model_for(conversation)
        document = await self._database.write(
            documents.set_pinned, conversation_id, actor, document_id, pinned, budget
        )
        return await self._counted(conversation_id, document)

    async def _add(
        self, conversation_id: str, actor: Actor, name: str, read: Callable[[], ParsedDocument]
    ) -> Document:
        count = await self._resources.counter_for(conversation_id)
        async with self._readers:
            parsed = await asyncio.to_thread(read)
            tokens = await asyncio.to_thread(lambda: _size(page_texts(parsed.passages), count))
        document = await self._database.write(
            documents.add_document, conversation_id, actor, name, parsed.pages, parsed.passages, tokens
        )
        await self._resources.recall.take_in(await self._database.read(get_conversation, conversation_id))
        return document

    async def _counted(self, conversation_id: str, document: Document) -> Document:
        """Neither an import nor the first release counts a document, so that is done here, once."""
        if document.tokens:
            return document
        count = await self._resources.counter_for(conversation_id)
        pages = await self._database.read(documents.pages_of, conversation_id, document.id)
        tokens = await asyncio.to_thread(_size, pages, count)
        await self._database.write(documents.set_tokens, conversation_id, document.id, tokens)
        return document.model_copy(update={"tokens": tokens})


def _size(pages: Iterable[tuple[int, str]], count: TokenCounter) -> int:
    return sum(count(text) for _, text in pages)
