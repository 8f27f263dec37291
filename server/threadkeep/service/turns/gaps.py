"""What a turn does when its prompt would omit messages: wait for a fold, go ahead, or fail."""

import time
from collections.abc import Callable

from threadkeep.context.budget import Budget
from threadkeep.context.build import Selection
from threadkeep.context.layout.calls import uncut
from threadkeep.errors import ContextOverflowError
from threadkeep.memory.summary.summarize import batch_tokens
from threadkeep.service.folds.fold import SummaryModel
from threadkeep.service.folds.folder import Folder
from threadkeep.service.resources import Resources
from threadkeep.store.turns.history import Recollection, oldest_unsummarised
from threadkeep.text.tokens import MESSAGE_OVERHEAD


class GapCloser:
    """With no `folder`, it never waits."""

    def __init__(
        self, resources: Resources, folder: Folder | None = None, on_wait: Callable[[], None] = lambda: None
    ) -> None:
        self._resources = resources
        self._folder = folder
        self._on_wait = on_wait
        self._deadline = time.monotonic() + resources.settings.summary_wait_seconds
        self.has_met_a_gap = False

    async def fold(self, past: Recollection, selection: Selection, budget: Budget) -> bool:
        """Whether there is a newer summary to build from."""
        self.has_met_a_gap = True
        conversation = past.conversation
        is_paused = (conversation.fold_retry_at or 0) > time.time() and not conversation.is_folding
        may_wait = not is_paused and time.monotonic() < self._deadline
        if self._folder and may_wait and await self._one_fold_closes(past, selection, budget):
            self._on_wait()
            conversation = await self._folder.wait_for_version(conversation, self._deadline)
            if conversation.summary_version != past.conversation.summary_version:
                return True
        error = conversation.fold_error or {}
        if (
            error.get("code") == ContextOverflowError.code
            and self._resources.settings.on_summary_overflow == "error"
        ):
            raise ContextOverflowError(error["message"])
        return False

    async def _one_fold_closes(self, past: Recollection, selection: Selection, budget: Budget) -> bool:
        conversation, recent, gap = past.conversation, selection.parts.recent, selection.omitted
        model = await self._resources.models.for_summaries(conversation.overrides)
        summarizer = SummaryModel(model, conversation.token_factors).summarizer if model else None
        limit = budget.summary_limit(past.room(budget))
        capacity = batch_tokens(past.statements, summarizer=summarizer, limit_tokens=limit)
        if past.has_older:
            if sum(last - first + 1 for first, last in past.gap_before(recent)) * MESSAGE_OVERHEAD > capacity:
                return False
            gap, _ = await self._resources.database.read(
                oldest_unsummarised, conversation, past.first_seq(recent), budget.count, capacity
            )
        return budget.size_of([uncut(each) for each in gap]) <= capacity
