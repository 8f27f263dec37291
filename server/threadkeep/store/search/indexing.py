"""Keeps the text index in step with messages, statements and documents, and serves `q=` from it.

Writers run inside the caller's transaction, with the conversation's row locked, and leave what is more than
a step to `backlog.py`. The index is plain rows keyed by conversation, so both databases give the same
answers, and other owners' text is never read.
"""

from collections.abc import Sequence
from typing import Protocol

from sqlalchemy import ColumnElement, Connection, and_, bindparam, delete, exists, false, func, or_, select

from threadkeep.objects import OPEN_STATUSES, SeqRange
from threadkeep.store.db.schema import conversations, documents, messages, passages
from threadkeep.store.search.blocks import (
    IS_BEING_FILLED,
    Addition,
    Run,
    blank_places,
    end_of,
    of_document,
    scrap,
)
from threadkeep.store.search.entries import few_messages, next_page
from threadkeep.store.search.packing import term_key
from threadkeep.store.search.tables import IS_UNSWEPT, MESSAGES, STATEMENTS, vectors
from threadkeep.store.search.tables import search_blocks as blocks
from threadkeep.store.search.tables import search_terms as terms
from threadkeep.text.terms import exact_terms, plain

_MAX_QUERY_TERMS = 64


class Identified(Protocol):
    @property
    def id(self) -> str: ...


def index_if_few(connection: Connection, conversation: Identified) -> bool:
    """Indexes the new messages, up to the first open reply. False if so many wait that a job must."""
    run = Run(conversation.id, MESSAGES)
    end = end_of(connection, run)
    entries = few_messages(connection, conversation.id, end.last)
    return entries is not None and _store_if_small(connection, Addition(run, end, entries))


def index_statements(connection: Connection, conversation: Identified) -> bool:
    """Indexes the newest versions' statements. False if some are left."""
    run = Run(conversation.id, STATEMENTS)
    end = end_of(connection, run)
    page = next_page(connection, conversation.id, STATEMENTS, end.last)
    return not page.is_full and _store_if_small(connection, Addition(run, end, page.entries))


def _store_if_small(connection: Connection, addition: Addition) -> bool:
    if addition.is_small and not addition.is_empty:
        addition.store(connection, *addition.parts())
    return addition.is_small and addition.took_all


def unindexed_document(connection: Connection, conversation_id: str) -> str | None:
    """The id of a document that is not wholly indexed."""
    return connection.scalars(_UNINDEXED_DOCUMENT, {"id": conversation_id}).first()


def forget_messages(connection: Connection, conversation: Identified, ranges: Sequence[SeqRange]) -> None:
    own = {"conversation_id": conversation.id, "document_id": MESSAGES}
    embedded = or_(*(vectors.c.position.between(first, last) for first, last in ranges))
    connection.execute(delete(vectors).filter_by(**own).where(embedded))
    touched = or_(*((blocks.c.first <= last) & (blocks.c.last >= first) for first, last in ranges))
    for block in connection.execute(select(blocks).filter_by(**own).where(touched)).all():
        blank_places(connection, block, ranges)
    scrap(connection, conversation.id, IS_BEING_FILLED)


def forget_statements(connection: Connection, conversation: Identified) -> None:
    """For an erasure, which may delete any of them. The next search indexes those that are left."""
    forget_document(connection, conversation, STATEMENTS)


def reopen_from(connection: Connection, conversation: Identified, seq: int) -> None:
    """Cuts the index back to before a message, so that it and all later ones are taken in again."""
    own = {"conversation_id": conversation.id, "document_id": MESSAGES}
    connection.execute(delete(vectors).filter_by(**own).where(vectors.c.position >= seq))
    scrap(connection, conversation.id, of_document(MESSAGES), (blocks.c.last >= seq) | blocks.c.draft)


def forget_document(connection: Connection, conversation: Identified, document_id: str) -> None:
    connection.execute(delete(vectors).filter_by(conversation_id=conversation.id, document_id=document_id))
    scrap(connection, conversation.id, of_document(document_id))


def matching_conversations(
    connection: Connection, owner: str, user: str | None, query: str
) -> ColumnElement[bool]:
    """True of a conversation whose indexed messages hold every word of `query`, once it is swept."""
    wanted = list(dict.fromkeys(exact_terms(plain(query))))[:_MAX_QUERY_TERMS]
    if not wanted:
        return false()
    found = (
        select(func.count(terms.c.term.distinct()))
        .select_from(blocks.join(terms))
        .where(blocks.c.conversation_id == conversations.c.id, blocks.c.document_id == MESSAGES)
        .where(terms.c.term.in_(map(term_key, wanted)))
    )
    return and_(belongs_to(owner, user), found.scalar_subquery() == len(wanted))


def behind_conversations(
    connection: Connection,
    owner: str,
    user: str | None,
    except_family: str = "",
    *,
    with_statements: bool = False,
) -> list[str]:
    """The ids of those with text that could be indexed and is not."""
    query = select(conversations.c.id).where(belongs_to(owner, user), conversations.c.family != except_family)
    return list(
        connection.scalars(query.where(_IS_BEHIND | _LACKS_STATEMENTS if with_statements else _IS_BEHIND))
    )


def unswept_conversations(
    connection: Connection, owner: str | None = None, user: str | None = None
) -> list[str]:
    """The ids of those whose index still has terms of retired or erased text. With no owner, anyone's."""
    query = select(blocks.c.conversation_id).where(IS_UNSWEPT).distinct()
    if owner:
        is_theirs = exists().where(conversations.c.id == blocks.c.conversation_id, belongs_to(owner, user))
        query = query.where(is_theirs)
    return list(connection.scalars(query))


def lock(connection: Connection, conversation_id: str) -> None:
    connection.execute(
        select(conversations.c.id).filter_by(id=conversation_id).with_for_update(key_share=True)
    )


def belongs_to(owner: str | ColumnElement[str], user: str | ColumnElement[str] | None) -> ColumnElement[bool]:
    condition = and_(
        conversations.c.owner == owner, conversations.c.importing_until.is_(None), ~conversations.c.is_profile
    )
    return condition if user is None else and_(condition, conversations.c.user == user)


_NEXT_POSITION = (
    select(func.coalesce(func.max(blocks.c.last) + 1, 0))
    .where(blocks.c.conversation_id == documents.c.conversation_id, blocks.c.document_id == documents.c.id)
    .correlate(documents)
    .scalar_subquery()
)
_UNINDEXED_DOCUMENT = (
    select(documents.c.id)
    .where(documents.c.conversation_id == bindparam("id"))
    .where(
        exists().where(
            passages.c.conversation_id == documents.c.conversation_id,
            passages.c.document_id == documents.c.id,
            passages.c.position >= _NEXT_POSITION,
        )
    )
    .limit(1)
)


def _indexed_through(document_id: str) -> ColumnElement[int]:
    return (
        select(func.coalesce(func.max(blocks.c.last), 0))
        .where(blocks.c.conversation_id == conversations.c.id, blocks.c.document_id == document_id)
        .correlate(conversations)
        .scalar_subquery()
    )


_LACKS_STATEMENTS = conversations.c.summary_version > _indexed_through(STATEMENTS)
_IS_BEHIND = (
    select(messages.c.status)
    .where(messages.c.conversation_id == conversations.c.id, messages.c.seq > _indexed_through(MESSAGES))
    .order_by(messages.c.seq)
    .limit(1)
    .scalar_subquery()
    .not_in(OPEN_STATUSES)
)
