"""Builds one turn's prompt from the store, and the receipt that can build it again."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Self

from threadkeep.context import layout
from threadkeep.context.budget import Budget
from threadkeep.context.build import Context, ContextInput, Selection, free_tokens
from threadkeep.context.history import HistoryMessage, Quotation, trim_context
from threadkeep.context.ranges import runs, without
from threadkeep.errors import ContextOverflowError, error_from
from threadkeep.memory.recall.finding import RecallQuery
from threadkeep.memory.summary.summarize import batch_tokens
from threadkeep.objects import Error, SeqRange, Usage
from threadkeep.providers.base import PromptTooLargeError
from threadkeep.providers.catalog import Model
from threadkeep.service.folds.fold import MAX_SHRINKS, SummaryModel
from threadkeep.service.folds.folder import Folder
from threadkeep.service.resources import Resources, factor_key
from threadkeep.service.turns.prepare import prepare_context
from threadkeep.store.audit.receipts import NewReceipt, Plan, to_reference
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.turns.history import Recollection, oldest_unsummarised, recollect
from threadkeep.text.tokens import MESSAGE_OVERHEAD, TokenCounter

_COUNT_INLINE_CHARS = 8000
_SHARES = ("system", "summary", "recent", "recalled", "current")


@dataclass(frozen=True)
class Occasion:
    """What a prompt is wanted for."""

    at: datetime
    instructions: str | None = None
    passages: Sequence[str] = ()
    reply_seq: int | None = None
    """Set for a stored reply, with the message that it answers."""
    reply_to: int | None = None
    unstored: HistoryMessage | None = None
    """The message of a preview or a question, which is not in the conversation."""
    may_embed: bool = True


async def count_text(count: TokenCounter, text: str, *, stop_after: float = math.inf) -> int:
    """Long text is counted off the event loop."""
    if len(text) <= _COUNT_INLINE_CHARS:
        return count(text)
    return await asyncio.to_thread(count, text, stop_after=stop_after)


def check_fits(
    budget: Budget,
    system: str | None,
    pinned: Sequence[HistoryMessage],
    content: str | None,
    tokens: int,
    instructions: str | None = None,
) -> None:
    """Refuses a message, of `tokens` tokens, that no prompt could hold."""
    current = HistoryMessage("user", content, tokens=tokens) if content else None
    free_tokens(
        ContextInput(current=current, system=system, pinned=pinned, instructions=instructions), budget
    )


class Prompter:
    def __init__(
        self, resources: Resources, model: Model, budget: Budget, occasion: Occasion, past: Recollection
    ) -> None:
        self.model = model
        self.budget = budget
        self._resources = resources
        self._occasion = occasion
        self._past = past
        self._idle_seconds = self._break_before(past)
        self._shrinks = 0
        self._context: Context | None = None
        self._has_met_a_gap = False
        self.token_factors: dict[str, float] = {}
        """What the provider's usage has taught, to be stored."""

    @classmethod
    async def load(
        cls,
        resources: Resources,
        conversation: ConversationRecord,
        occasion: Occasion,
        past: Recollection | None = None,
    ) -> Self:
        model, budget = await resources.model_for(conversation)
        past = past or await resources.database.read(
            recollect, conversation.id, occasion.reply_seq, budget.count, budget.tokens
        )
        return cls(resources, model, budget, occasion, past)

    async def prepare(
        self, folder: Folder | None = None, on_wait: Callable[[], None] = lambda: None
    ) -> Context:
        """With a `folder`, waits for a fold if one would close a gap."""
        deadline = time.monotonic() + self._resources.settings.summary_wait_seconds

        async def fold(selection: Selection) -> ContextInput | None:
            self._has_met_a_gap = True
            conversation = self._past.conversation
            is_paused = (conversation.fold_retry_at or 0) > time.time() and not conversation.is_folding
            if (
                folder
                and not is_paused
                and time.monotonic() < deadline
                and await self._one_fold_closes(selection)
            ):
                on_wait()
                conversation = await folder.wait_for_version(conversation, deadline)
                if conversation.summary_version != self._past.conversation.summary_version:
                    budget, seq = self.budget, self._occasion.reply_seq
                    self._past = await self._resources.database.read(
                        recollect, conversation.id, seq, budget.count, budget.tokens
                    )
                    return self._input()
            self._refuse_gap_after_overflow(conversation)
            return None

        self._context = await prepare_context(self._input(), self.budget, fold=fold, recall=self._recall)
        return self._context

    @property
    def _counted(self) -> int:
        assert self._context
        return self._context.tokens.total

    def shrink(self, error: PromptTooLargeError) -> None:
        """The provider found the last prompt too large, so the next is smaller. Twice at most."""
        self._shrinks += 1
        if self._shrinks > MAX_SHRINKS:
            raise ContextOverflowError(
                f"The provider still finds the prompt too large after it was cut {MAX_SHRINKS} times. "
                f"Set THREADKEEP_CONTEXT_WINDOW to the model's real window. {error}"
            )
        self.budget = self.budget.shrunk(self._counted, error.prompt_tokens, error.limit_tokens)

    def learn(self, usage: Usage) -> None:
        budget = self.budget if usage.estimated else self.budget.corrected(self._counted, usage.input_tokens)
        self.token_factors = {factor_key(self.model): budget.factor}

    def fold_is_due(self, reply_tokens: int) -> bool:
        if (context := self._context) is None:
            return self._has_met_a_gap
        parts, shares = context.parts, context.tokens
        tokens = shares.summary + shares.recent + shares.current + reply_tokens + MESSAGE_OVERHEAD
        spoken = sum(not message.is_blank for message in parts.recent) + bool(reply_tokens)
        room = self.budget.room(parts.system, parts.pinned)
        return parts.has_omitted or self.budget.fold_is_due(room, tokens, spoken)

    def receipt(self, context: Context) -> NewReceipt:
        conversation, parts, budget = self._past.conversation, context.parts, self.budget
        shares = [
            budget.scaled(tokens) for tokens in accumulate(vars(context.tokens)[name] for name in _SHARES)
        ]
        plan = Plan(
            layout=layout.LAYOUT_VERSION,
            revision=conversation.revision,
            model=self.model.id,
            parameters=self.model.parameters,
            window=budget.window,
            budget=self.model.budget,
            # Scaled as running totals, so that the shares still add up after rounding.
            tokens=(*(high - low for low, high in pairwise([0, *shares])), shares[-1]),
            version=conversation.summary_version,
            through=conversation.summary_through_seq,
            left_out=[statement.id for statement in context.statements_left_out],
            pinned=[message.seq for message in parts.pinned],
            recent=runs(message.seq for message in parts.recent),
            omitted=self._omitted(context),
            skipped=[message.seq for message in parts.recent if message.is_blank],
            recalled=[to_reference(quotation.source, conversation.id) for quotation in parts.quotations],
            idle_seconds=parts.idle_seconds,
        )
        return NewReceipt(plan, layout.prompt_sha256(context.messages))

    def _input(self) -> ContextInput:
        past, occasion = self._past, self._occasion
        history, current = (
            past.messages,
            occasion.unstored and replace(occasion.unstored, seq=past.before_seq),
        )
        if history and history[-1].seq == occasion.reply_to:
            history, current = history[:-1], history[-1]
        return ContextInput(
            history=history,
            current=current,
            system=past.conversation.system,
            pinned=past.pinned,
            statements=past.statements,
            instructions=occasion.instructions,
            passages=occasion.passages,
            idle_seconds=self._idle_seconds,
            has_older=past.has_older,
            conversation_id=past.conversation.id,
        )

    def _break_before(self, past: Recollection) -> int | None:
        earlier = (
            each
            for each in reversed(past.messages)
            if each.seq != self._occasion.reply_to and not each.is_blank
        )
        last = next((each.created_at for each in earlier), None)
        seconds = int((self._occasion.at - last).total_seconds()) if last else 0
        return seconds if seconds > 0 and layout.break_line(seconds) else None

    def _first_kept_seq(self, selection: Selection) -> int:
        return selection.parts.recent[0].seq if selection.parts.recent else self._past.before_seq

    def _omitted(self, selection: Selection) -> list[SeqRange]:
        if not selection.parts.has_omitted:
            return []
        first = self._past.conversation.summary_through_seq + 1
        return without(first, self._first_kept_seq(selection) - 1, self._past.retired)

    async def _one_fold_closes(self, selection: Selection) -> bool:
        past, budget = self._past, self.budget
        model = await self._resources.models.for_summaries(past.conversation.overrides)
        summarizer = SummaryModel(model, past.conversation.token_factors).summarizer if model else None
        limit = budget.summary_limit(budget.room(past.conversation.system, past.pinned))
        capacity = batch_tokens(past.statements, summarizer=summarizer, limit_tokens=limit)
        gap = selection.omitted
        if past.has_older:
            if (
                sum(last - first + 1 for first, last in self._omitted(selection)) * MESSAGE_OVERHEAD
                > capacity
            ):
                return False
            gap, _ = await self._resources.database.read(
                oldest_unsummarised,
                past.conversation,
                self._first_kept_seq(selection),
                budget.count,
                capacity,
            )
        return budget.size_of(gap) <= capacity

    def _refuse_gap_after_overflow(self, conversation: ConversationRecord) -> None:
        error = conversation.fold_error and Error(**conversation.fold_error)
        if (
            error
            and error.code == ContextOverflowError.code
            and self._resources.settings.on_summary_overflow == "error"
        ):
            raise error_from(error)

    async def _recall(self, selection: Selection) -> Sequence[Quotation]:
        conversation, recent = self._past.conversation, selection.parts.recent
        before_seq = self._first_kept_seq(selection)
        if selection.parts.has_omitted:
            # Recalled text will push out the oldest of these, so they are searched too.
            safe = trim_context(
                recent,
                max_tokens=self.budget.size_of(recent) - selection.recall_room,
                count=self.budget.count,
            )
            before_seq = (safe or recent[-1:])[0].seq if recent else before_seq
        current = selection.source.current
        query = RecallQuery(
            conversation=conversation,
            scope=conversation.overrides.recall or self._resources.settings.recall,
            text=current.content if current else _unanswered(recent),
            before_seq=before_seq,
            max_tokens=selection.recall_room,
            count=self.budget.count,
            recent=selection.source.history,
            may_embed=self._occasion.may_embed,
        )
        return await self._resources.recall.find(query)


def _unanswered(recent: Sequence[HistoryMessage]) -> str | None:
    """A regenerated reply has no message of its own, but answers the last one."""
    last = next((message for message in reversed(recent) if not message.is_blank), None)
    return last.content if last and last.role == "user" else None
