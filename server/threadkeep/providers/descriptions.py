"""Remembers what providers have told about their models, so that a turn need not ask."""

import asyncio
import math
import time
from dataclasses import dataclass, field

from cachetools import LRUCache

from threadkeep.errors import ProviderError
from threadkeep.logs import log
from threadkeep.providers.abilities import Abilities
from threadkeep.providers.base import ModelInfo, Provider
from threadkeep.providers.failures import Parameter
from threadkeep.providers.remote import RemoteProvider
from threadkeep.text.tokens import TokenCounter, load_counter

MAX_MODELS = 256
PATIENCE_SECONDS = 2
ASK_AGAIN_SECONDS = 15


@dataclass
class Description:
    info: ModelInfo = field(default_factory=ModelInfo)
    count: TokenCounter | None = None
    refused_for_summaries: set[Parameter] = field(default_factory=set)
    abilities: Abilities = field(default_factory=Abilities)
    asking: asyncio.Task[None] | None = None
    ask_again_at: float = -math.inf


class Descriptions:
    def __init__(self, tokenizer: str | None) -> None:
        self._tokenizer = tokenizer
        self._known: LRUCache[tuple[Provider, str], Description] = LRUCache(MAX_MODELS)
        self._tasks: set[asyncio.Task[None]] = set()

    async def get(self, provider: Provider, name: str) -> Description:
        """Only the first use waits. If the provider did not answer then, it is asked again on the side."""
        known = self._known.setdefault((provider, name), Description())
        if not known.asking and time.monotonic() >= known.ask_again_at:
            known.asking = asyncio.create_task(self._ask(provider, name, known))
            self._tasks.add(known.asking)
            known.asking.add_done_callback(self._tasks.discard)
        if not known.count and known.asking:
            await asyncio.shield(known.asking)
        return known

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _ask(self, provider: Provider, name: str, known: Description) -> None:
        is_awaited = not known.count
        patience = PATIENCE_SECONDS if is_awaited and isinstance(provider, RemoteProvider) else None
        try:
            try:
                async with asyncio.timeout(patience):
                    info, pause = await provider.describe(name), math.inf
            except (ProviderError, TimeoutError) as error:
                if is_awaited:
                    log.warning("model_not_described", error=str(error) or "The provider did not answer.")
                info, pause = known.info, ASK_AGAIN_SECONDS
            count = await asyncio.to_thread(load_counter, self._tokenizer or info.tokenizer or "o200k_base")
            known.info, known.count, known.ask_again_at = info, count, time.monotonic() + pause
            known.abilities.told = {
                "tools": info.tools,
                "images": info.images,
                "image_urls": provider.takes_image_urls,
            }
        finally:
            known.asking = None
