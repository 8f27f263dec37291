"""Replaces the blocks that another version of the index wrote, a page at a time.

A stale block is searched until its successors are whole. They are drafts until then, which erasure reaches
and no search reads.
"""

from sqlalchemy import Connection, delete, select, update

from threadkeep.store.search.blocks import Appender
from threadkeep.store.search.entries import next_page
from threadkeep.store.search.indexing import lock
from threadkeep.store.search.packing import INDEX_VERSION
from threadkeep.store.search.tables import search_blocks as blocks

_IS_STALE = blocks.c.version != INDEX_VERSION


def stale_conversations(connection: Connection, after: str, limit: int = 100) -> list[str]:
    """In the order of their ids."""
    query = select(blocks.c.conversation_id).where(blocks.c.conversation_id > after, _IS_STALE)
    return list(connection.scalars(query.distinct().order_by(blocks.c.conversation_id).limit(limit)))


def rebuild_some(connection: Connection, conversation_id: str) -> bool:
    """False if nothing was left to do."""
    lock(connection, conversation_id)
    own = blocks.c.conversation_id == conversation_id
    connection.execute(delete(blocks).where(own, blocks.c.draft, _IS_STALE))
    oldest = select(*blocks.c["id", "document_id", "first", "last"]).order_by(
        *blocks.c["document_id", "first"]
    )
    stale = connection.execute(oldest.where(own, _IS_STALE).limit(1)).first()
    if stale is None:
        return False
    drafts = Appender(connection, conversation_id, stale.document_id, draft=True)
    after = max(drafts.last, stale.first - 1)
    page = next_page(connection, conversation_id, stale.document_id, after, stale.last)
    drafts.add(page.entries)
    if not page.is_full:
        connection.execute(delete(blocks).filter_by(id=stale.id))
        finished = update(blocks).where(own, blocks.c.document_id == stale.document_id, blocks.c.draft)
        connection.execute(finished.values(draft=False))
    return True
