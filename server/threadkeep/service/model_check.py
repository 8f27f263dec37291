"""Finds a wrong key or model before anyone has sent a message."""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import replace

from threadkeep.errors import ProviderError
from threadkeep.objects import ConversationSettings, Error, ModelCheck
from threadkeep.providers.base import Call
from threadkeep.providers.catalog import Model, Models
from threadkeep.service.checkup import GREETING
from threadkeep.store.audit.usage import record_calls
from threadkeep.store.db.database import Database

_LISTING_SECONDS = 5
_LISTED_SECONDS = 60
_FAILED_SECONDS = 2
_OUTPUT_TOKENS = 64


class ModelChecker:
    """A result is shared for a while, so no number of callers makes more than one request at a time."""

    def __init__(self, models: Models, database: Database) -> None:
        self._models = models
        self._database = database
        self._lock = asyncio.Lock()
        self._error: Error | None = None
        self._until = -math.inf

    async def check(self, owner: str) -> ModelCheck:
        model = await self._models.for_replies(ConversationSettings())
        async with self._lock:
            if time.monotonic() >= self._until:
                self._error, seconds = await self._try(model, owner)
                self._until = time.monotonic() + seconds
        return ModelCheck(model=model.id, error=self._error)

    async def _try(self, model: Model, owner: str) -> tuple[Error | None, float]:
        with suppress(ProviderError, TimeoutError):
            async with asyncio.timeout(_LISTING_SECONDS):
                if await model.provider.lists(model.id.partition(":")[2]):
                    return None, _LISTED_SECONDS
        # A gateway may serve models that it does not list, so only a reply settles it.
        brief = replace(model, output_reserve=min(model.output_reserve, _OUTPUT_TOKENS))
        calls: list[Call] = []
        try:
            await brief.complete(
                GREETING, input_tokens=model.count.request(GREETING), purpose="ask", calls=calls
            )
        except ProviderError as error:
            return error.as_object(), _FAILED_SECONDS
        finally:
            if calls:
                await self._database.write(record_calls, owner, None, calls)
        # That cost tokens, so it is not done again.
        return None, math.inf
