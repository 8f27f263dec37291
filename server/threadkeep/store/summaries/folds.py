"""The lease on a conversation's summary, and what a fold stores when it succeeds or fails."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam

from threadkeep.context.budget import Budget
from threadkeep.context.groups import step_start, unanswered
from threadkeep.context.history import HistoryMessage, with_calls_as_text
from threadkeep.objects import Error, SeqRange, Statement
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.audit.usage import ProviderCall, record_calls
from threadkeep.store.conversations.records import (
    ConversationRecord,
    change_conversation,
    lock_conversation,
    remember_factors,
)
from threadkeep.store.db.schema import conversations
from threadkeep.store.profiles.feeding import mark_unread
from threadkeep.store.search import indexing
from threadkeep.store.summaries.versions import Coverage, NewVersion, add_version, current_coverage
from threadkeep.store.turns.groups import groups_between
from threadkeep.store.turns.history import oldest_open_seq, oldest_unsummarised, recollect
from threadkeep.text.tokens import TokenCounter

MAX_PAUSE_SECONDS = 300

_RENEW = conversations.update().where(
    conversations.c.id == bindparam("conversation"),
    conversations.c.fold_fence == bindparam("held"),
    conversations.c.fold_lease_until.is_not(None),
)


@dataclass(frozen=True)
class FoldLease:
    conversation_id: str
    fence: int
    is_profile: bool = False


@dataclass(frozen=True)
class FoldResult:
    """A new version, an error, or both when `extractive` stepped in for a model that refused."""

    started_from: ConversationRecord
    calls: Sequence[ProviderCall]
    token_factors: dict[str, float]
    version: NewVersion | None = None
    error: Error | None = None
    is_bad_answer: bool = False
    sayings_read: Sequence[int] = ()


@dataclass(frozen=True)
class Backlog:
    """The oldest messages that a fold should take, and the summary to take them into."""

    conversation: ConversationRecord
    coverage: Coverage
    statements: Sequence[Statement]
    room: int
    messages: list[HistoryMessage]
    """With their times in the conversation's zone."""
    before_seq: int
    has_more: bool
    recent_seq: int
    """Where the recent share begins."""
    groups: Sequence[SeqRange] = ()
    """From each call among the messages to its last result."""


def load_backlog(
    connection: Connection, conversation_id: str, budget: Budget, before_seq: int | None, max_tokens: int
) -> Backlog:
    """With no `before_seq`, it ends where the recent share begins. It passes no open reply or call."""
    newest = recollect(
        connection,
        conversation_id,
        oldest_open_seq(connection, conversation_id),
        budget.count,
        budget.tokens // 2,
    )
    conversation = newest.conversation
    room = newest.room(budget)
    recent_seq = newest.first_seq(budget.left_by_fold(room, newest.messages))
    before_seq = recent_seq if before_seq is None else min(before_seq, newest.before_seq)
    if (start := step_start(newest.messages)) is not None and unanswered(newest.messages[start:]):
        before_seq = min(before_seq, newest.messages[start].seq)
    coverage = current_coverage(connection, conversation)
    oldest, has_more = oldest_unsummarised(
        connection, conversation, before_seq, budget.count, max_tokens, coverage.read_seq
    )
    has_calls = any(each.tool_calls or each.role == "tool" for each in oldest)
    return Backlog(
        conversation,
        coverage,
        newest.statements,
        room,
        [with_calls_as_text(message.in_zone(conversation.zone)) for message in oldest],
        before_seq,
        has_more,
        recent_seq,
        groups_between(connection, conversation_id, oldest[0].seq, oldest[-1].seq) if has_calls else (),
    )


def take_fold_lease(
    connection: Connection,
    conversation: ConversationRecord,
    lease_seconds: float,
    *,
    despite_pause: bool = False,
) -> FoldLease | None:
    """None while another fold runs, or during the pause after a failed one."""
    now = time.time()
    if conversation.is_folding or (not despite_pause and (conversation.fold_retry_at or 0) > now):
        return None
    change_conversation(
        connection, conversation, fold_fence=conversation.fold_fence + 1, fold_lease_until=now + lease_seconds
    )
    return FoldLease(conversation.id, conversation.fold_fence, conversation.is_profile)


def claim_fold(
    connection: Connection, conversation_id: str, lease_seconds: float, *, despite_pause: bool = False
) -> FoldLease | None:
    return take_fold_lease(
        connection, lock_conversation(connection, conversation_id), lease_seconds, despite_pause=despite_pause
    )


def renew_fold(connection: Connection, lease: FoldLease, lease_seconds: float | None) -> bool:
    """With no `lease_seconds`, gives the lease up. False if it was no longer held."""
    until = lease_seconds and time.time() + lease_seconds
    renewal = {"conversation": lease.conversation_id, "held": lease.fence, "fold_lease_until": until}
    return connection.execute(_RENEW, renewal).rowcount > 0


def revoke_fold(connection: Connection, conversation: ConversationRecord) -> None:
    """Stops whichever fold is running, and forgets past failures: they were about other text."""
    change_conversation(
        connection,
        conversation,
        fold_fence=conversation.fold_fence + 1,
        fold_lease_until=None,
        fold_error=None,
        fold_failures=0,
        fold_bad_answers=0,
        fold_retry_at=None,
    )


def drop_fold_error(connection: Connection, lease: FoldLease) -> None:
    """With nothing left to fold, no later fold would."""
    conversation = lock_conversation(connection, lease.conversation_id)
    if conversation.fold_fence == lease.fence:
        change_conversation(connection, conversation, fold_error=None)


def store_fold(
    connection: Connection,
    lease: FoldLease,
    result: FoldResult,
    count: TokenCounter,
    backoff_seconds: float,
    *,
    release: bool,
) -> ConversationRecord | None:
    """None if the summary or the epoch changed since the fold began, so that its result was thrown away."""
    conversation = lock_conversation(connection, lease.conversation_id)
    before = result.started_from
    is_held = conversation.fold_fence == lease.fence
    if is_held or conversation.epoch != before.epoch:
        record_calls(connection, conversation.owner, conversation.id, result.calls)
    if not is_held or (conversation.summary_version, conversation.epoch) != (
        before.summary_version,
        before.epoch,
    ):
        return None

    remember_factors(connection, conversation, result.token_factors)
    if result.version:
        version = add_version(connection, conversation, result.version, count)
        if causes := {str(cause): times for cause, times in result.version.stepped_in.items()}:
            actor = Actor(conversation.owner)
            record_event(connection, actor, "fold_corrected", conversation.id, version=version, **causes)
        if conversation.is_profile:
            mark_unread(connection, conversation.id, result.sayings_read, False)
        else:
            indexing.index_if_few(connection, conversation)
            indexing.index_statements(connection, conversation)
    failures = conversation.fold_failures + 1 if result.error else 0
    pause = min(MAX_PAUSE_SECONDS, backoff_seconds * 2 ** min(failures - 1, 20))
    made_good = {"fallback": result.version.model} if result.version else {}
    change_conversation(
        connection,
        conversation,
        fold_error=result.error and result.error.model_dump() | made_good,
        fold_failures=failures,
        fold_bad_answers=conversation.fold_bad_answers + result.is_bad_answer if result.error else 0,
        fold_retry_at=time.time() + pause if result.error else None,
        fold_lease_until=None if release else conversation.fold_lease_until,
    )
    if result.error:
        record_event(
            connection,
            Actor(conversation.owner),
            "fold_failed",
            conversation.id,
            code=result.error.code,
            failures=failures,
        )
    return conversation
