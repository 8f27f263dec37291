"""Keeps prompts on one summary while a run of folds is half way. Each change misses the provider's cache."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, bindparam, select

from threadkeep.objects import Statement
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db.cache import cache_of
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import summaries

Shown = tuple[ConversationRecord, Sequence[Statement]]

_NOT_BY_A_FOLD = Prepared(
    select(summaries.c.version)
    .where(summaries.c.conversation_id == bindparam("id"), summaries.c.version > bindparam("after"))
    .where(*(summaries.c.reason != reason for reason in ("fold", "compress", "fallback")))
    .limit(1)
)


def note_shown(connection: Connection, conversation: ConversationRecord, held: Sequence[Statement]) -> None:
    cache_of(connection).put(_key(conversation), (conversation, held))


def as_last_shown(connection: Connection, conversation: ConversationRecord) -> Shown | None:
    """The conversation with the last prompt's summary, if only folds have changed that and more will."""
    shown: Shown | None = cache_of(connection).get(_key(conversation)) if conversation.is_folding else None
    if not shown or shown[0].summary_version >= conversation.summary_version:
        return None
    then, held = shown
    if not has_only_folded(connection, conversation.id, then.summary_version):
        return None
    return replace(
        conversation,
        summary_version=then.summary_version,
        summary_through_seq=then.summary_through_seq,
        shown_after=then.shown_after,
    ), held


def has_only_folded(connection: Connection, conversation_id: str, since_version: int) -> bool:
    """A person's correction must not wait for a run of folds, or a loop of calls, to end."""
    return not _NOT_BY_A_FOLD.first(connection, id=conversation_id, after=since_version)


def _key(conversation: ConversationRecord) -> tuple[str, int, int]:
    return "shown", conversation.number, conversation.epoch
