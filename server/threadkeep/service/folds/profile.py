"""A run of folds of a person's profile."""

from collections.abc import Sequence
from dataclasses import replace

from threadkeep.context.budget import Budget
from threadkeep.context.history import HistoryMessage
from threadkeep.memory.profile.folding import about_the_person, what_holds
from threadkeep.memory.profile.picking import surely_lasts
from threadkeep.memory.summary.drafts import Summarizer
from threadkeep.objects import Statement
from threadkeep.service.folds.batch import Folded, FoldRules, fold_batch
from threadkeep.service.folds.fold import FoldRun
from threadkeep.store.profiles.folds import load_unread
from threadkeep.store.summaries.folds import Backlog
from threadkeep.store.summaries.versions import Coverage, NewVersion


class ProfileFoldRun(FoldRun):
    async def _load(self, budget: Budget, max_tokens: int) -> Backlog:
        return await self._resources.database.read(load_unread, self.lease.conversation_id, budget)

    @staticmethod
    async def _fold(
        statements: Sequence[Statement],
        messages: Sequence[HistoryMessage],
        summarizer: Summarizer | None,
        rules: FoldRules,
        halvings: int = 0,
    ) -> Folded:
        # No call is spent on shortening: the least valuable statements make room.
        rules = replace(rules, max_retries=0, on_overflow="fallback", must_keep=surely_lasts)
        folded = await fold_batch(
            statements, messages, summarizer and about_the_person(summarizer), rules, halvings
        )
        return replace(folded, draft=what_holds(folded.draft, statements))

    def _covering(self, version: NewVersion, backlog: Backlog) -> tuple[NewVersion, Sequence[int]]:
        """Sayings are read in the order of time, not of `seq`, so each has its own mark."""
        seqs = [message.seq for message in backlog.messages]
        read = seqs[: seqs.index(version.coverage.read_seq) + 1]
        through = max(backlog.coverage.through_seq, *read)
        return replace(version, coverage=Coverage(through, through)), read
