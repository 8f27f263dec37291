"""Embeds stored text in the background, and a turn's question if that is quick. It never fails a turn."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from threadkeep.errors import ConfigurationError, NotFoundError, ProviderError, ThreadkeepError
from threadkeep.logs import log
from threadkeep.memory.recall.query import Meaning, Searched
from threadkeep.providers.base import Call, PromptTooLargeError, TransientProviderError
from threadkeep.providers.model import Guard
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.db.database import Database
from threadkeep.store.search import vectors

Embed = Callable[[Sequence[str], list[Call], Guard], Awaitable[list[list[float]]]]
"""Returns one embedding a text, and adds each try that it made to the list."""
RecordCalls = Callable[[Any, list[Call]], Awaitable[None]]
"""Takes the conversation that the calls were made for."""

QUESTION_WAIT_SECONDS = 1.5
FIRST_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 300.0
_BATCH_TEXTS = 32
_TEXT_CHARS = 2000
_SHORT_TEXT_CHARS = 200


class Embeddings:
    def __init__(self, database: Database, embed: Embed, model: str, record_calls: RecordCalls) -> None:
        if not find_spec("numpy"):
            raise ConfigurationError(
                "THREADKEEP_EMBEDDINGS needs threadkeep's `embeddings` extra. Install it, or unset this."
            )
        self._database = database
        self._embed = embed
        self._model = model
        self._record_calls = record_calls
        # By conversation id: the conversation whose usage the calls count towards. Oldest first.
        self._waiting: dict[str, Searched] = {}
        self._worker: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._late: set[asyncio.Task[Any]] = set()
        self._pause_seconds = 0.0
        self._paused_until = 0.0
        self._closed = False

    def note(self, conversation: Searched, others: Iterable[str] = ()) -> None:
        """See to it that the conversation's text gets embedded, and at its cost that of the `others`."""
        if not self._closed:
            for conversation_id in (conversation.id, *others):
                self._enqueue(conversation_id, conversation)

    async def meaning_of(self, conversation: Searched, text: str) -> Meaning | None:
        """None while the model fails or is slow."""
        if self._closed or self._late or time.monotonic() < self._paused_until:
            return None
        # A late call runs on: it may be loading the model, and its outcome tells whether to pause.
        task = self._spawn(self._embed_question(conversation, text))
        await asyncio.wait([task], timeout=QUESTION_WAIT_SECONDS)
        if not task.done():
            self._late.add(task)
            task.add_done_callback(self._late.discard)
            return None
        return None if task.cancelled() else task.result()

    async def aclose(self) -> None:
        self._closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _enqueue(self, conversation_id: str, payer: Searched) -> None:
        self._waiting.setdefault(conversation_id, payer)
        if self._worker is None or self._worker.done():
            self._worker = self._spawn(self._work())

    async def _work(self) -> None:
        """One batch of each conversation in turn, so that a long backlog holds no other up."""
        while self._waiting:
            await asyncio.sleep(self._paused_until - time.monotonic())
            conversation_id = next(iter(self._waiting))
            payer = self._waiting.pop(conversation_id)
            try:
                if await self._embed_batch(conversation_id, payer):
                    self._waiting.setdefault(conversation_id, payer)
            except Exception as error:
                self._pause(error)
                # What waiting cannot mend is tried again only when the conversation is next used.
                if isinstance(error, TransientProviderError):
                    self._waiting.setdefault(conversation_id, payer)

    async def _embed_batch(self, conversation_id: str, payer: Searched) -> bool:
        """Returns whether there may be more."""

        async def read() -> vectors.Batch | None:
            return await self._database.read(
                vectors.next_batch, conversation_id, self._model, _BATCH_TEXTS, _TEXT_CHARS
            )

        if not (batch := await read()):
            return False

        async def guard() -> None:
            if not ((now := await read()) and batch.texts.items() <= now.texts.items()):
                raise NotFoundError

        texts, embeddings = list(batch.texts.values()), []
        with suppress(NotFoundError):
            for first in range(0, len(texts), _BATCH_TEXTS):
                embeddings += await self._embed_fitting(payer, texts[first : first + _BATCH_TEXTS], guard)
            await self._database.write(vectors.save, batch, self._model, embeddings)
        return True

    async def _embed_question(self, conversation: Searched, text: str) -> Meaning | None:
        async def guard() -> None:
            if (await self._database.read(get_conversation, conversation.id)).epoch != conversation.epoch:
                raise NotFoundError

        try:
            [embedding] = await self._embed_fitting(conversation, [text], guard)
            return Meaning(self._model, embedding)
        except NotFoundError:
            return None
        except Exception as error:
            self._pause(error)
            return None

    async def _embed_fitting(self, payer: Searched, texts: Sequence[str], guard: Guard) -> list[list[float]]:
        """Some servers refuse a text that is too long for the model, which would block all later ones."""
        try:
            return await self._call(payer, texts, guard)
        except PromptTooLargeError:
            # The error does not say which, and the others should not lose anything.
            if half := len(texts) // 2:
                parts = [texts[:half], texts[half:]]
            elif half := len(texts[0]) // 2:
                parts = [[texts[0][:half]]]
            else:
                raise
        except ProviderError as error:
            # It may mean the same, in words that we do not know.
            if isinstance(error, TransientProviderError) or max(map(len, texts)) <= _SHORT_TEXT_CHARS:
                raise
            parts = [[text[:_SHORT_TEXT_CHARS] for text in texts]]
        return [each for part in parts for each in await self._embed_fitting(payer, part, guard)]

    async def _call(self, payer: Searched, texts: Sequence[str], guard: Guard) -> list[list[float]]:
        calls: list[Call] = []
        try:
            embeddings = await self._embed([text.strip() or "." for text in texts], calls, guard)
        finally:
            if calls:
                await self._record_calls(payer, calls)
        if len(embeddings) != len(texts) or not all(0 < math.hypot(*each) < 1e30 for each in embeddings):
            raise ProviderError("The embedding model did not return one usable vector for each text.")
        self._pause_seconds = 0
        return embeddings

    def _pause(self, error: Exception) -> None:
        _log(error)
        self._pause_seconds = min(2 * self._pause_seconds or FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
        self._paused_until = time.monotonic() + self._pause_seconds

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _log(error: Exception) -> None:
    # Only our own errors are known to hold no message text.
    log.warning(
        "embedding_failed",
        cause=error.message if isinstance(error, ThreadkeepError) else type(error).__name__,
    )
