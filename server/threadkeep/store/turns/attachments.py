"""Loads documents for a prompt. Each read is bounded by tokens, never by a document's length."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count as count_from
from typing import Any

from sqlalchemy import Connection, bindparam, select

from threadkeep.context.attachments import Attachment
from threadkeep.context.layout.documents import fenced
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db.cache import cache_of
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import documents, passages
from threadkeep.text.documents import Passage, with_gaps
from threadkeep.text.tokens import TokenCounter

_PAGE_ROWS = 128
_USUAL_PASSAGE_TOKENS = 130

_DOCUMENTS = Prepared(
    select(*documents.c["id", "name", "pages", "passages", "pinned", "created_at", "tokens"])
    .where(documents.c.conversation_id == bindparam("conversation"))
    .order_by(documents.c.created_at, documents.c.id)
)
_PASSAGES = Prepared(
    select(*passages.c["page", "text", "gap"])
    .filter_by(conversation_id=bindparam("conversation"), document_id=bindparam("document"))
    .where(passages.c.position >= bindparam("first"))
    .order_by(passages.c.position)
    .limit(_PAGE_ROWS)
)


def document_rows(connection: Connection, conversation_id: str) -> Sequence[Any]:
    """Oldest first."""
    return _DOCUMENTS.rows(connection, conversation=conversation_id)


def to_attachment(row: Any) -> Attachment:
    return Attachment(*row[:-1])


def read_passages(connection: Connection, conversation_id: str, document_id: str) -> Iterator[Passage]:
    """From the start, and only as far as they are asked for."""

    def rows() -> Iterator[Any]:
        for first in count_from(0, _PAGE_ROWS):
            page = _PASSAGES.rows(connection, conversation=conversation_id, document=document_id, first=first)
            yield from page
            if len(page) < _PAGE_ROWS:
                return

    return with_gaps(rows())


def attachments_in(
    connection: Connection, conversation: ConversationRecord, count: TokenCounter, max_tokens: int
) -> Sequence[Attachment]:
    """Oldest first, with the text of those that may be shown whole. With no documents, it asks nothing."""
    if not conversation.has_documents:
        return ()
    rows = document_rows(connection, conversation.id)
    # Rounded up, since the budget moves a little with each reply.
    limit = 1 << max_tokens.bit_length()
    key = ("documents", conversation.number, tuple((row.id, row.pinned) for row in rows), count.name, limit)
    cache = cache_of(connection)
    known: list[Attachment] | None = cache.get(key)
    if known is None:
        loaded = {row.id: to_attachment(row) for row in rows}
        left = 2 * limit
        for row in sorted(
            rows, key=lambda row: (not row.pinned, row.tokens or row.passages * _USUAL_PASSAGE_TOKENS)
        ):
            if row.pinned is not False and left > 0:
                document, tokens = _opened(connection, conversation.id, loaded[row.id], count, limit)
                left -= tokens
                if document.is_whole:
                    loaded[row.id] = replace(document, tokens=count(fenced(document)))
        cache.put(key, known := list(loaded.values()))
    return known


def openings(
    connection: Connection,
    conversation_id: str,
    wanted: Sequence[Attachment],
    count: TokenCounter,
    max_tokens: int,
) -> list[Attachment]:
    """Each with a little more of its text than `max_tokens`, or with all of it."""
    opened = (_opened(connection, conversation_id, each, count, max_tokens)[0] for each in wanted)
    return [each for each in opened if each.opening]


def _opened(
    connection: Connection, conversation_id: str, document: Attachment, count: TokenCounter, max_tokens: int
) -> tuple[Attachment, int]:
    opening, tokens = [], 0
    for passage in read_passages(connection, conversation_id, document.id):
        opening.append(passage)
        if (tokens := tokens + count(passage.text)) > max_tokens:
            break
    return replace(document, opening=opening), tokens
