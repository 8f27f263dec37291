"""One fold, from messages to a summary that fits its limit."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from threadkeep.context.history import HistoryMessage
from threadkeep.memory.summary.compress import compress_summary
from threadkeep.memory.summary.summarize import Summarizer, SummaryDraft, summarize_messages, take_batch
from threadkeep.objects import Statement
from threadkeep.text.tokens import TokenCounter


@dataclass(frozen=True)
class FoldRules:
    limit_tokens: int
    count: TokenCounter
    max_retries: int
    on_overflow: Literal["fallback", "error"]


@dataclass(frozen=True)
class Folded:
    draft: SummaryDraft
    whole: int
    """How many of the messages were read to their end."""
    characters: int
    """How much of the next one was read."""

    def rest_of(self, messages: Sequence[HistoryMessage]) -> list[HistoryMessage]:
        rest = list(messages[self.whole :])
        return [unread_part(rest[0], self.characters), *rest[1:]] if self.characters else rest


def unread_part(message: HistoryMessage, characters_read: int) -> HistoryMessage:
    return replace(message, content=message.content[characters_read:], tokens=None)


async def fold_batch(
    statements: Sequence[Statement],
    messages: Sequence[HistoryMessage],
    summarizer: Summarizer | None,
    rules: FoldRules,
    halvings: int = 0,
) -> Folded:
    """Folds as many of the oldest messages as one request to the summariser holds."""
    limit = rules.limit_tokens
    batch = await asyncio.to_thread(
        take_batch, statements, messages, summarizer=summarizer, limit_tokens=limit, halvings=halvings
    )
    draft = await summarize_messages(
        batch, statements, summarizer=summarizer, limit_tokens=limit, count=rules.count
    )
    draft = await compress_summary(
        draft,
        limit_tokens=limit,
        summarizer=summarizer,
        count=rules.count,
        max_retries=rules.max_retries,
        on_overflow=rules.on_overflow,
    )
    if len(batch[0].content) < len(messages[0].content):
        return Folded(draft, whole=0, characters=len(batch[0].content))
    return Folded(draft, whole=len(batch), characters=0)
