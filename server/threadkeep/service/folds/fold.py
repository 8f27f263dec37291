"""A run of folds under one lease. Each fold fits the summariser's window and commits alone."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from threadkeep import metrics
from threadkeep.context.budget import LEFT_OVER_SHARE, Budget
from threadkeep.context.history import HistoryMessage
from threadkeep.errors import ThreadkeepError, public_error
from threadkeep.frames import SummaryFrame
from threadkeep.logs import log
from threadkeep.memory.summary.answers import is_looping
from threadkeep.memory.summary.drafts import Schema
from threadkeep.memory.summary.summarize import BadAnswerError, Summarizer, SummarizerAnswer, batch_tokens
from threadkeep.objects import PromptMessage, Reason
from threadkeep.providers.base import Call, PromptTooLargeError
from threadkeep.providers.catalog import Model
from threadkeep.service.folds.batch import Folded, FoldRules, fold_batch, unread_part
from threadkeep.service.resources import MAX_SHRINKS, Resources, factor_key, factor_of
from threadkeep.settings import EXTRACTIVE
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.summaries.folds import (
    Backlog,
    FoldLease,
    FoldResult,
    drop_fold_error,
    load_backlog,
    renew_fold,
    store_fold,
)
from threadkeep.store.summaries.versions import Coverage, NewVersion

_BAD_ANSWERS_BEFORE_FALLBACK = 3
_MAX_HALVINGS = 5


class FoldRevokedError(Exception):
    """An erasure, a rewind or another process has taken the lease."""


class SummaryModel:
    """The summariser of one fold, which keeps its calls and learns the provider's count from them."""

    def __init__(self, model: Model, factors: dict[str, float] | None) -> None:
        self.calls: list[Call] = []
        self.last_request_tokens = 0
        self.use(model, factors)

    def use(self, model: Model, factors: dict[str, float] | None) -> None:
        self.model = model
        self.budget = Budget(model.window, model.output_reserve, model.count, factor_of(model, factors))

    @property
    def summarizer(self) -> Summarizer:
        return Summarizer(self._complete, self.budget.tokens, self.model.count, self._complete)

    async def _complete(
        self, messages: list[PromptMessage], schema: Schema | None = None
    ) -> SummarizerAnswer:
        self.last_request_tokens = counted = self.model.count.request(messages)
        answer = await self.model.complete(
            messages,
            input_tokens=self.budget.scaled(counted),
            purpose="fold",
            calls=self.calls,
            schema=schema,
            stop_when=is_looping,
        )
        if not answer.usage.estimated:
            self.budget = self.budget.corrected(counted, answer.usage.input_tokens)
        return SummarizerAnswer(
            answer.text, cut_off=answer.reason == "truncated", refused=answer.reason == "filtered"
        )


class FoldRun:
    def __init__(
        self, resources: Resources, lease: FoldLease, max_folds: int | None, before_seq: int | None
    ) -> None:
        self._resources = resources
        self.lease = lease
        self._folds_left = max_folds
        self._before_seq = before_seq
        """Fixed at the start. Chasing a conversation that goes on would make many tiny folds."""
        self._is_released = False
        self.progressed = asyncio.Event()

    async def run(self) -> None:
        """Returns once only the recent share is left, or the folds are used up. Raises the first failure."""
        try:
            while not self._is_released and await self._fold_once():
                self.progressed.set()
        finally:
            try:
                if not self._is_released:
                    await self._resources.database.write(renew_fold, self.lease, None)
            finally:
                self.progressed.set()

    async def _fold_once(self) -> bool:
        resources, settings = self._resources, self._resources.settings
        conversation = await resources.database.read(get_conversation, self.lease.conversation_id)
        _, budget = await resources.model_for(conversation)
        model = await resources.models.for_summaries(conversation.overrides)
        writer = SummaryModel(model.guarded(self._check_held), conversation.token_factors) if model else None
        summarizer = writer.summarizer if writer else None
        most = batch_tokens([], summarizer=summarizer, limit_tokens=budget.summary_limit(budget.tokens))
        # Past one batch, so that what this fold leaves over can be measured.
        backlog = await self._load(budget, most + int(budget.tokens * LEFT_OVER_SHARE))
        if backlog.conversation.fold_fence != self.lease.fence:
            raise FoldRevokedError
        if (
            not backlog.has_more
            and not backlog.groups
            and all(message.is_blank for message in backlog.messages)
        ):
            if backlog.conversation.fold_error:
                await resources.database.write(drop_fold_error, self.lease)
            return False
        self._before_seq = backlog.before_seq

        rules = FoldRules(
            budget.summary_limit(backlog.room),
            budget.count,
            settings.max_summary_retries,
            settings.on_summary_overflow,
        )
        version, error = await self._write_version(backlog, writer, rules)
        self._folds_left = self._folds_left and self._folds_left - 1
        is_last = (
            version is None
            or self._folds_left == 0
            or (not backlog.has_more and self._is_far_enough(version.coverage, backlog, budget))
        )
        version, sayings_read = self._covering(version, backlog) if version else (None, ())
        result = FoldResult(
            sayings_read=sayings_read,
            started_from=backlog.conversation,
            calls=writer.calls if writer else [],
            token_factors={factor_key(writer.model): writer.budget.factor} if writer and version else {},
            version=version,
            error=error.as_object() if error else None,
            is_bad_answer=isinstance(error, BadAnswerError),
        )
        if version and not conversation.is_profile:
            await resources.recall.take_in(conversation)
        stored = await resources.database.write(
            store_fold, self.lease, result, budget.count, settings.backoff_seconds, release=is_last
        )

        outcome = "discarded" if stored is None else version.reason if version else "failed"
        metrics.FOLDS.labels(outcome).inc()
        log.info("fold", conversation=conversation.id, outcome=outcome, error=error and error.code)
        if stored is None:
            # A pin or an edit came between. The next fold starts from that.
            return self._folds_left != 0
        self._is_released = is_last
        if error and not version:
            raise error
        resources.bus.publish(
            stored.id, SummaryFrame(version=stored.summary_version, through_seq=stored.summary_through_seq)
        )
        return True

    def _is_far_enough(self, coverage: Coverage, backlog: Backlog, budget: Budget) -> bool:
        if coverage.through_seq == backlog.messages[-1].seq:
            return True
        is_asked_for = self._folds_left is None
        if is_asked_for or self.lease.is_profile or backlog.groups:
            return False
        rest = [message for message in backlog.messages if message.seq > coverage.through_seq]
        return coverage.read_seq == coverage.through_seq and budget.can_wait(backlog.room, rest)

    async def _load(self, budget: Budget, max_tokens: int) -> Backlog:
        conversation_id = self.lease.conversation_id
        return await self._resources.database.read(
            load_backlog, conversation_id, budget, self._before_seq, max_tokens
        )

    _fold = staticmethod(fold_batch)

    def _covering(self, version: NewVersion, backlog: Backlog) -> tuple[NewVersion, Sequence[int]]:
        """The version as it is stored, and the sayings that it read if it is a profile's."""
        if backlog.groups:
            version = replace(version, coverage=_in_whole_groups(version.coverage, backlog))
        if version.coverage.through_seq >= backlog.recent_seq:
            version = replace(version, coverage=replace(version.coverage, shown_after=backlog.recent_seq - 1))
        return version, ()

    async def _write_version(
        self, backlog: Backlog, writer: SummaryModel | None, rules: FoldRules
    ) -> tuple[NewVersion | None, ThreadkeepError | None]:
        messages = list(backlog.messages)
        offset = backlog.coverage.read_offset if messages[0].seq == backlog.coverage.read_seq else 0
        if offset:
            messages[0] = unread_part(messages[0], offset)
        try:
            folded = await self._ask(backlog, messages, writer, rules)
        except BadAnswerError as error:
            is_stuck = backlog.conversation.fold_bad_answers + 1 >= _BAD_ANSWERS_BEFORE_FALLBACK
            if not is_stuck or rules.on_overflow != "fallback":
                return None, error
            folded = await self._fold(backlog.statements, messages, None, rules)
            return _version(folded, messages, offset, EXTRACTIVE, "fallback"), error
        except FoldRevokedError:
            raise
        except Exception as error:
            if not isinstance(error, ThreadkeepError):
                log.exception("fold_crashed", conversation=backlog.conversation.id)
            return None, public_error(error)
        model = writer.model.id if writer and not folded.draft.is_extracted else EXTRACTIVE
        return _version(folded, messages, offset, model, folded.draft.reason), None

    async def _ask(
        self, backlog: Backlog, messages: list[HistoryMessage], writer: SummaryModel | None, rules: FoldRules
    ) -> Folded:
        if writer is None:
            return await self._fold(backlog.statements, messages, None, rules)
        halvings = min(backlog.conversation.fold_bad_answers, _MAX_HALVINGS)
        shrinks = 0
        while True:
            try:
                return await self._fold(backlog.statements, messages, writer.summarizer, rules, halvings)
            except PromptTooLargeError as error:
                if writer.model.is_outgrown_by(error):
                    smaller = await self._resources.models.for_summaries(backlog.conversation.overrides)
                    assert smaller
                    writer.use(smaller.guarded(self._check_held), backlog.conversation.token_factors)
                    continue
                if (shrinks := shrinks + 1) > MAX_SHRINKS:
                    raise
                writer.budget = writer.budget.shrunk(
                    writer.last_request_tokens, error.prompt_tokens, error.limit_tokens
                )

    async def _check_held(self) -> None:
        conversation = await self._resources.database.read(get_conversation, self.lease.conversation_id)
        if conversation.fold_fence != self.lease.fence:
            raise FoldRevokedError


def _in_whole_groups(coverage: Coverage, backlog: Backlog) -> Coverage:
    """A call counts as covered only with its last result. Until then the group is partly read."""
    through = coverage.through_seq
    call = next((first for first, last in backlog.groups if first <= through < last), None)
    if call is None:
        return coverage
    if coverage.read_seq > through:
        return replace(coverage, through_seq=call - 1)
    return Coverage(
        call - 1, through, next(len(each.content) for each in backlog.messages if each.seq == through)
    )


def _version(
    folded: Folded, messages: list[HistoryMessage], offset: int, model: str, reason: Reason
) -> NewVersion:
    """`offset` is how much of the first message earlier folds had read."""
    first = messages[0].seq
    if folded.whole:
        through = messages[folded.whole - 1].seq
        coverage = Coverage(through, through)
    else:
        coverage = Coverage(first - 1, first, offset + folded.characters)
    draft = folded.draft
    missed = [
        (seq, start + offset, end + offset) if seq == first else (seq, start, end)
        for seq, start, end in draft.missed
    ]
    stepped_in = +draft.interventions
    return NewVersion(
        reason, draft.statements, coverage, draft.removed, model, draft.attempts, missed, stepped_in
    )
