"""One fold, from messages to a summary that fits its limit."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from threadkeep.context.history import HistoryMessage
from threadkeep.memory.summary.compress import compress_summary, shed_quotations
from threadkeep.memory.summary.sentences import RestOfMessage
from threadkeep.memory.summary.summarize import Summarizer, SummaryDraft, summarize_messages, take_batch
from threadkeep.objects import Statement
from threadkeep.text.tokens import TokenCounter


@dataclass(frozen=True)
class FoldRules:
    limit_tokens: int
    count: TokenCounter
    max_retries: int
    on_overflow: Literal["fallback", "error"]
    must_keep: Callable[[str], bool] | None = None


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
    before = message.read_before if isinstance(message, RestOfMessage) else ""
    same = {each.name: getattr(message, each.name) for each in fields(HistoryMessage)}
    rest: dict[str, Any] = {"content": message.content[characters_read:], "tokens": None}
    return RestOfMessage(**same | rest, read_before=before + message.content[:characters_read])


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
        batch,
        statements,
        summarizer=summarizer,
        limit_tokens=limit,
        count=rules.count,
        keep_missed=True,
        must_keep=rules.must_keep,
    )
    if summarizer:
        draft = await asyncio.to_thread(shed_quotations, draft, limit, rules.count)
    draft = await compress_summary(
        draft,
        limit_tokens=limit,
        summarizer=None if draft.is_extracted else summarizer,
        count=rules.count,
        max_retries=rules.max_retries,
        on_overflow=rules.on_overflow,
    )
    if len(batch[0].content) < len(messages[0].content):
        return Folded(draft, whole=0, characters=len(batch[0].content))
    return Folded(draft, whole=len(batch), characters=0)
