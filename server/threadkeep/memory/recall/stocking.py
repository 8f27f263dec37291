"""Gathers the shelf for a search. Between two folds it is the same one, so its size costs a turn nothing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from threadkeep.memory.recall.query import RecallQuery
from threadkeep.memory.recall.shelf import Shelf
from threadkeep.store.db.cache import bulk_cache_of
from threadkeep.store.search import indexing
from threadkeep.store.search.listings import BLOCK_BYTES, Listing, blocks_of_user, own_blocks
from threadkeep.store.search.postings import Edition
from threadkeep.store.search.tables import MESSAGES, STATEMENTS

if TYPE_CHECKING:
    from sqlalchemy import Connection


class IndexBehind(Exception):
    """The search needs text that these conversations have not indexed yet, or needs `unswept` swept."""

    def __init__(self, conversation_ids: Sequence[str], unswept: Sequence[str]) -> None:
        self.conversation_ids, self.unswept = conversation_ids, unswept


class _Kept(NamedTuple):
    basis: tuple[object, ...]
    shelf: Shelf


def shelf_for(connection: "Connection", query: RecallQuery, *, insist: bool) -> Shelf:
    """With `insist`, raises `IndexBehind` rather than return only what is indexed."""
    conversation, user = query.conversation, query.wanted_user
    own = own_blocks(connection, conversation.id)
    others = blocks_of_user(connection, conversation.owner, user, conversation.family) if user else Listing(0)
    # The terms of retired text would make its words look common, and so not worth recalling.
    unswept = [*own.unswept, *others.unswept]
    if insist and ((behind := _behind(connection, query, own, others)) or unswept):
        raise IndexBehind(behind, unswept)

    searched = {*query.documents, *((MESSAGES, STATEMENTS) if query.wants_own_messages else ())}
    cache, key = bulk_cache_of(connection), ("shelf", conversation.id)
    basis = own.stamp, others.stamp, searched, query.before_seq
    kept: _Kept | None = cache.get(key)
    if kept and kept.basis == basis:
        return kept.shelf
    blocks = [*others.blocks, *(block for block in own.blocks if block.document_id in searched)]
    edition = Edition((conversation.owner, user) if user else conversation.id, blocks)
    shelf = Shelf(edition, conversation.id, query.before_seq, others.states)
    if others.stamp is not None:
        # It keeps its blocks alive too.
        cache.put(key, _Kept(basis, shelf), 2 * (len(shelf.traits) + BLOCK_BYTES * (1 + len(blocks))))
    return shelf


def _behind(connection: "Connection", query: RecallQuery, own: Listing, others: Listing) -> list[str]:
    conversation, behind = query.conversation, []
    if query.wants_own_messages:
        indexed_through = {block.document_id: block.last for block in own.blocks}
        needed = {MESSAGES: query.before_seq - 1, STATEMENTS: conversation.summary_version}
        if any(indexed_through.get(run, 0) < last for run, last in needed.items()):
            behind.append(conversation.id)
    if query.documents and indexing.unindexed_document(connection, conversation.id):
        behind.append(conversation.id)
    if others.stamp is None:
        whose = conversation.owner, query.wanted_user, conversation.family
        behind += indexing.behind_conversations(connection, *whose, with_statements=True)
    return behind
