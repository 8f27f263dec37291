"""What turns and folds work with."""

import asyncio
import math
from dataclasses import dataclass, replace

from threadkeep.context.budget import PROFILE_SHARE, Budget
from threadkeep.errors import ThreadkeepError
from threadkeep.memory.recall.finding import Recall
from threadkeep.objects import ConversationSettings
from threadkeep.providers.catalog import Model, Models
from threadkeep.service.feeder import Feeder
from threadkeep.service.live.bus import Bus
from threadkeep.settings import Settings
from threadkeep.store.audit.usage import check_daily_cap
from threadkeep.store.conversations.records import ConversationRecord, get_conversation
from threadkeep.store.db.database import Database
from threadkeep.text.tokens import TokenCounter, load_counter

MAX_SHRINKS = 2
"""How often a request is made smaller after a provider has refused it as too large."""
_COUNT_INLINE_CHARS = 8000


@dataclass(frozen=True)
class Resources:
    settings: Settings
    database: Database
    models: Models
    recall: Recall
    bus: Bus
    feeder: Feeder

    async def model_for(self, conversation: ConversationRecord) -> tuple[Model, Budget]:
        model, budget = await self.model_with(conversation.overrides, conversation.token_factors)
        return model, replace(budget, summary_share=PROFILE_SHARE) if conversation.is_profile else budget

    async def model_with(
        self, overrides: ConversationSettings, factors: dict[str, float] | None = None
    ) -> tuple[Model, Budget]:
        model = await self.models.for_replies(overrides)
        summarizer = await self.models.for_summaries(overrides)
        return model, Budget(
            window=model.window,
            output_reserve=model.output_reserve,
            count=model.count,
            factor=factor_of(model, factors),
            max_messages=overrides.max_recent_messages or self.settings.max_recent_messages,
            recall_tokens=self.settings.recall_tokens,
            summarizer_window=summarizer.window if summarizer else None,
        )

    async def check_may_spend(self, owner: str, user: str | None) -> None:
        if cap := self.settings.user_tokens_per_day:
            await self.database.read(check_daily_cap, owner, user, cap)

    async def counter_for(self, conversation_id: str) -> TokenCounter:
        """For work that only sizes text, which neither a deletion nor a model that is gone may hold up."""
        try:
            conversation = await self.database.read(get_conversation, conversation_id)
            return (await self.model_for(conversation))[1].count
        except ThreadkeepError:
            return await asyncio.to_thread(load_counter)


def factor_key(model: Model) -> str:
    return f"{model.id} {model.count.name}"


def factor_of(model: Model, factors: dict[str, float] | None) -> float:
    return (factors or {}).get(factor_key(model), model.initial_factor)


async def count_text(count: TokenCounter, text: str, *, stop_after: float = math.inf) -> int:
    """Long text is counted off the event loop."""
    if len(text) <= _COUNT_INLINE_CHARS:
        return count(text)
    return await asyncio.to_thread(count, text, stop_after=stop_after)
