"""Finds the old messages and document passages that the current message needs."""

import math
from array import array
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from threadkeep.context.history import HistoryMessage, Quotation
from threadkeep.context.terms import text_terms
from threadkeep.context.tokens import TokenCounter
from threadkeep.objects import RecalledDocument, RecalledMessage, RecallScope
from threadkeep.providers.base import Call
from threadkeep.store import search, search_reads
from threadkeep.store.database import Database
from threadkeep.store.search_format import term_key

if TYPE_CHECKING:
    from sqlalchemy import Connection


class Searched(Protocol):
    """What recall needs to know of a conversation."""

    @property
    def id(self) -> str: ...
    @property
    def owner(self) -> str: ...
    @property
    def user(self) -> str | None: ...
    @property
    def family(self) -> str: ...
    @property
    def has_documents(self) -> bool: ...


@dataclass(slots=True)
class RecallQuery:
    conversation: Searched
    scope: RecallScope
    text: str | None
    """The current message. A turn with none gets the documents' first passages."""
    before_seq: int
    """This conversation's messages from here on are in the prompt already."""
    max_tokens: int
    count: TokenCounter
    recent: Sequence[HistoryMessage] = ()


class Recall:
    def __init__(
        self,
        database: Database,
        embed: Callable[[Sequence[str], list[Call]], Awaitable[list[list[float]]]] | None,
        embedding_model: str | None,
        record_calls: Callable[[Any, list[Call]], Awaitable[None]],
    ) -> None:
        self._database = database

    async def find(self, query: RecallQuery) -> list[Quotation]:
        while await self._database.write(search.index_some, query.conversation.id):
            pass
        return await self._database.read(_find, query)

    def note_new_text(self, conversation: Searched) -> None:
        pass

    async def aclose(self) -> None:
        pass


async def catch_up(database: Database, owner: str, user: str | None) -> None:
    """Index the newest messages of an owner's or a user's conversations, so that a search sees them."""
    for conversation_id in await database.read(search.behind_conversations, owner, user):
        while await database.write(search.index_some, conversation_id):
            pass


def _find(connection: "Connection", query: RecallQuery) -> list[Quotation]:
    own = query.conversation.id
    if query.text is None:
        return [
            Quotation(
                RecalledDocument(document_id=p.document_id, page=p.page, position=p.position), p.text, p.name
            )
            for p in search_reads.first_passages(connection, own, 10)
        ]
    if query.scope == "off":
        return []
    blocks = {block.id: block for block in search_reads.own_blocks(connection, own) if not block.document_id}
    keys = {term_key(term) for term in text_terms(query.text[:1000])}
    scores: dict[int, float] = defaultdict(float)
    for lists in search_reads.term_offsets(connection, blocks, keys).values():
        seqs = [blocks[block].first + offset for block, packed in lists for offset in array("H", packed)]
        for seq in seqs:
            if seq < query.before_seq:
                scores[seq] += 1 / math.sqrt(len(seqs))
    found = search_reads.live_messages(connection, own, sorted(scores, key=lambda seq: -scores[seq])[:50])
    return [
        Quotation(RecalledMessage(conversation_id=own, seq=m.seq), m.content, m.speaker, m.created_at)
        for m in sorted(found, key=lambda m: -scores[m.seq])
    ]
