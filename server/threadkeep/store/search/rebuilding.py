"""Replaces the blocks that another version of the index wrote, a page at a time.

A stale block is searched until its successors are whole. They are drafts until then, which erasure reaches
and no search reads.
"""

from typing import Any

from sqlalchemy import Connection, Row, select, update

from threadkeep.store.db.database import Database
from threadkeep.store.search.backlog import file_page, sweep_terms
from threadkeep.store.search.blocks import Run, end_of, scrap
from threadkeep.store.search.entries import next_page
from threadkeep.store.search.indexing import lock
from threadkeep.store.search.packing import INDEX_VERSION
from threadkeep.store.search.tables import search_blocks as blocks

_IS_STALE = blocks.c.version != INDEX_VERSION


def stale_conversations(connection: Connection, after: str, limit: int = 100) -> list[str]:
    """In the order of their ids."""
    query = select(blocks.c.conversation_id).where(blocks.c.conversation_id > after, _IS_STALE)
    return list(connection.scalars(query.distinct().order_by(blocks.c.conversation_id).limit(limit)))


def rebuild_some(database: Database, conversation_id: str) -> bool:
    """False if nothing was left to do. Blocking."""
    stale = database.write_and_wait(_oldest_stale, conversation_id)
    if stale is None:
        return False
    drafts = Run(conversation_id, stale.document_id, draft=True)
    if not file_page(database, drafts, stale.first, stale.last):
        database.write_and_wait(_replace, drafts, stale.id)
        sweep_terms(database)
    return True


def _oldest_stale(connection: Connection, conversation_id: str) -> Row[Any] | None:
    lock(connection, conversation_id)
    scrap(connection, conversation_id, blocks.c.draft, _IS_STALE)
    oldest = select(*blocks.c["id", "document_id", "first", "last"]).filter_by(
        conversation_id=conversation_id
    )
    oldest = oldest.where(_IS_STALE).order_by(*blocks.c["document_id", "first"])
    return connection.execute(oldest.limit(1)).first()


def _replace(connection: Connection, drafts: Run, stale_id: int) -> None:
    """Unless another process has done so, or an undo has cut the run back, meanwhile."""
    conversation_id = drafts.conversation_id
    lock(connection, conversation_id)
    stale = connection.execute(select(blocks).filter_by(id=stale_id).where(_IS_STALE)).first()
    if stale is None:
        scrap(connection, conversation_id, blocks.c.draft, blocks.c.document_id == drafts.document_id)
        return
    after = max(end_of(connection, drafts).last, stale.first - 1)
    if not list(next_page(connection, conversation_id, drafts.document_id, after, stale.last).entries):
        scrap(connection, conversation_id, blocks.c.id == stale_id)
        connection.execute(update(blocks).filter_by(**drafts._asdict()).values(draft=False))
