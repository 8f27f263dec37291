"""The index's long jobs. Terms are found outside any transaction, and written or removed a step at a time."""

from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from threadkeep.store.db.database import Database
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import conversations, documents
from threadkeep.store.search.blocks import Addition, End, Postings, Run, end_of, sweep_some
from threadkeep.store.search.entries import NO_END, Page, next_page
from threadkeep.store.search.indexing import (
    index_if_few,
    index_statements,
    lock,
    unindexed_document,
    unswept_conversations,
)
from threadkeep.store.search.tables import MESSAGES, STATEMENTS


class _Conversation(NamedTuple):
    id: str


class _Basis(NamedTuple):
    """What prepared terms are true of. An erasure or a rewind raises the epoch."""

    epoch: int
    block_id: int | None
    last: int


def index_if_little(connection: Connection, conversation_id: str) -> bool:
    """The usual backlog, in one transaction. False if `index_backlog` is needed."""
    lock(connection, conversation_id)
    conversation = _Conversation(conversation_id)
    return (
        index_if_few(connection, conversation)
        and index_statements(connection, conversation)
        and not unindexed_document(connection, conversation_id)
    )


def index_backlog(database: Database, conversation_id: str) -> None:
    """Indexes all that waits in a conversation. Blocking."""
    while document_id := database.read_and_wait(_waiting_document, conversation_id):
        file_page(database, Run(conversation_id, document_id))
    for document_id in (MESSAGES, STATEMENTS):
        while file_page(database, Run(conversation_id, document_id)):
            pass


def file_page(database: Database, run: Run, first: int = 0, through: int = NO_END) -> bool:
    """Files the next places of a run, within these bounds. True if there may be more."""
    if not (read := database.read_and_wait(_read_page, run, first, through)):
        return False
    basis, end, page = read
    addition = Addition(run, end, page.entries)
    if addition.is_empty:
        return False
    parts = addition.parts()
    while parts:
        if not database.write_and_wait(_write_part, basis, addition, parts.pop(0), is_last=not parts):
            return True
    return page.is_full or not addition.took_all


def sweep_terms(database: Database) -> None:
    """Removes the terms that erasures and rewinds have left, in any conversation. Blocking."""
    for conversation_id in database.read_and_wait(unswept_conversations):
        sweep_conversation(database, conversation_id)


def sweep_conversation(database: Database, conversation_id: str) -> None:
    while database.write_and_wait(_sweep_some, conversation_id):
        pass


def _sweep_some(connection: Connection, conversation_id: str) -> bool:
    lock(connection, conversation_id)
    return sweep_some(connection, conversation_id)


def _waiting_document(connection: Connection, conversation_id: str) -> str | None:
    document_id = unindexed_document(connection, conversation_id)
    return document_id if document_id and _epoch(connection, Run(conversation_id, "")) is not None else None


def _read_page(connection: Connection, run: Run, first: int, through: int) -> tuple[_Basis, End, Page] | None:
    if (epoch := _epoch(connection, run)) is None:
        return None
    end = end_of(connection, run)
    page = next_page(connection, run.conversation_id, run.document_id, max(end.last, first - 1), through)
    return _Basis(epoch, end.id, end.last), end, page


def _write_part(
    connection: Connection, basis: _Basis, addition: Addition, postings: Postings, *, is_last: bool
) -> bool:
    """False if the terms must be found again."""
    run = addition.run
    lock(connection, run.conversation_id)
    end = end_of(connection, run)
    if basis != (_epoch(connection, run), end.id, end.last):
        return False
    if addition.is_small:
        addition.store(connection, postings)
    elif not addition.fill(connection, postings):
        return False
    elif is_last:
        addition.reveal(connection)
    return True


def _epoch(connection: Connection, run: Run) -> int | None:
    """None if the conversation or the document has been deleted."""
    is_document = run.document_id not in (MESSAGES, STATEMENTS)
    query = _EPOCH_WITH_DOCUMENT if is_document else _EPOCH
    row = query.first(connection, id=run.conversation_id, document=run.document_id)
    return int(row.epoch) if row else None


_VISIBLE = select(conversations.c.epoch).filter_by(id=bindparam("id"), importing_until=None)
_HELD = select(documents.c.id).filter_by(conversation_id=bindparam("id"), id=bindparam("document"))
_EPOCH, _EPOCH_WITH_DOCUMENT = Prepared(_VISIBLE), Prepared(_VISIBLE.where(_HELD.exists()))
