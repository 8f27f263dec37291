"""Orchestrates the context functions: fold what does not fit, recall what is needed, build the prompt."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Literal

from threadkeep.context.attachments import Attachment
from threadkeep.context.budget import Budget
from threadkeep.context.build import Context, ContextInput, Offer, Selection, select_context, write_out
from threadkeep.context.history import HistoryMessage, with_calls_as_text
from threadkeep.context.layout.calls import uncut
from threadkeep.memory.summary.summarize import Summarizer
from threadkeep.service.folds.batch import FoldRules, fold_batch

# Counting more of a document than this would hold up the event loop.
_INLINE_PASSAGES = 100

Fold = Callable[[Selection], Awaitable[ContextInput | None]]
Recall = Callable[[Selection], Awaitable[Sequence[Offer]]]


async def prepare_context(
    source: ContextInput,
    budget: Budget,
    *,
    summarizer: Summarizer | None = None,
    max_summary_retries: int = 2,
    on_summary_overflow: Literal["fallback", "error"] = "fallback",
    fold: Fold | None = None,
    recall: Recall | None = None,
) -> Context:
    """A prompt that fits `budget`, with old messages folded into the summary rather than left out.

    Folds are made here and now, by `summarizer` (with none, by `extractive`). Keep the result's
    `source.statements` and `source.history` for the next turn. A message with no `seq` takes the next one.

    A caller that stores its summaries passes `fold` instead. It is given a selection that omits messages, and
    returns the input after a fold, or None to go ahead with the gap.
    `recall` offers quotations for what room is left.

    Raises `ContextOverflowError` if the parts that are never cut do not fit, or if a summary stays over its
    limit under `on_summary_overflow="error"`.
    """

    async def fold_here(selection: Selection) -> ContextInput | None:
        room = budget.room(source.system, source.pinned, source.documents)
        rules = FoldRules(budget.summary_limit(room), budget.count, max_summary_retries, on_summary_overflow)
        return await _fold_in_memory(selection, budget, summarizer, rules)

    selection = select_context(source, budget)
    while selection.parts.has_omitted and (folded := await (fold or fold_here)(selection)):
        selection = select_context(folded, budget)
    offers = await recall(selection) if recall else ()
    shown = [*selection.parts.attached.whole, *(each for each in offers if isinstance(each, Attachment))]
    if sum(len(each.opening) for each in shown) > _INLINE_PASSAGES:
        return await asyncio.to_thread(write_out, selection, budget, offers)
    return write_out(selection, budget, offers)


async def _fold_in_memory(
    selection: Selection, budget: Budget, summarizer: Summarizer | None, rules: FoldRules
) -> ContextInput | None:
    source = selection.source
    history = _numbered(source.history)
    current = [source.current] if source.current else []
    left = budget.left_by_fold(
        budget.room(source.system, source.pinned, source.documents), [*history, *current]
    )
    cut = max(len(history) + len(current) - len(left), len(selection.omitted))
    backlog, statements = [with_calls_as_text(uncut(each)) for each in history[:cut]], source.statements
    if not backlog:
        return None
    while backlog:
        folded = await fold_batch(statements, backlog, summarizer, rules)
        backlog, statements = folded.rest_of(backlog), folded.draft.statements
    return replace(source, statements=statements, history=history[cut:])


def _numbered(messages: Sequence[HistoryMessage]) -> list[HistoryMessage]:
    numbered: list[HistoryMessage] = []
    for message in messages:
        following = numbered[-1].seq + 1 if numbered else 1
        numbered.append(message if message.seq else replace(message, seq=following))
    return numbered
