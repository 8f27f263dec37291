"""What recall reads: the index's terms, then the text that won."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Connection,
    Select,
    Text,
    any_,
    bindparam,
    func,
    literal_column,
    select,
)

from threadkeep.context.pictures import marked
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import documents, messages, passages
from threadkeep.store.search.tables import search_terms as terms


class Place(NamedTuple):
    """A message, by `seq`; a document's passage; or a summary version."""

    conversation_id: str
    document_id: str
    position: int


class FoundMessage(NamedTuple):
    seq: int
    speaker: str
    content: str
    created_at: datetime
    tokens: int | None
    tokenizer: str | None


class FoundPassage(NamedTuple):
    document_id: str
    position: int
    page: int
    name: str
    text: str


def term_offsets(
    connection: Connection, block_ids: Collection[int], keys: Collection[int]
) -> dict[int, list[tuple[int, bytes]]]:
    """For each term that occurs: the blocks that hold it, each with its packed offsets."""
    dialect = connection.dialect.name
    arguments = {"blocks": listed(dialect, block_ids), "keys": listed(dialect, keys)}
    found = defaultdict(list)
    for key, block_id, offsets in _OFFSETS.rows(connection, **arguments):
        found[key].append((block_id, offsets))
    return found


def live_messages(connection: Connection, conversation_id: str, seqs: Collection[int]) -> list[FoundMessage]:
    rows = _MESSAGES.rows(connection, id=conversation_id, seqs=listed(connection.dialect.name, seqs))
    return [FoundMessage(row[0], row[1], marked(row.content, row.images), *row[3:-1]) for row in rows]


def passages_at(
    connection: Connection, conversation_id: str, document_id: str, positions: Collection[int]
) -> list[FoundPassage]:
    query = _PASSAGES.where(passages.c.document_id == document_id, passages.c.position.in_(positions))
    return [FoundPassage._make(row) for row in connection.execute(query, {"id": conversation_id})]


_PASSAGES = (
    select(*passages.c["document_id", "position", "page"], documents.c.name, passages.c.text)
    .where(passages.c.conversation_id == bindparam("id"), documents.c.conversation_id == bindparam("id"))
    .where(documents.c.id == passages.c.document_id)
)


def _select_offsets(dialect: str) -> Select[Any, Any, Any]:
    return select(terms.c.term, terms.c.block_id, terms.c.offsets).where(
        among(dialect, terms.c.block_id, "blocks"), among(dialect, terms.c.term, "keys")
    )


def _select_messages(dialect: str) -> Select[*tuple[Any, ...]]:
    speaker = func.coalesce(func.nullif(messages.c.name, ""), messages.c.role)
    return select(
        messages.c.seq, speaker, *messages.c["content", "created_at", "tokens", "tokenizer", "images"]
    ).where(
        messages.c.conversation_id == bindparam("id"),
        among(dialect, messages.c.seq, "seqs"),
        ~messages.c.retired,
        messages.c.status != "erased",
    )


_OFFSETS, _MESSAGES = Prepared(_select_offsets), Prepared(_select_messages)


def among(dialect: str, column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    # One parameter for a list of any length, so that the statement is compiled and prepared once.
    if dialect == "postgresql":
        return column == any_(
            bindparam(name, type_=ARRAY(column.type if isinstance(column.type, Text) else BigInteger))
        )
    return column.in_(select(func.json_each(bindparam(name)).table_valued("value")))


def joined(dialect: str, column: ColumnElement[str]) -> ColumnElement[str]:
    """All its values, with commas between. SQLAlchemy's own form of this cannot be prepared."""
    return (func.string_agg if dialect == "postgresql" else func.group_concat)(column, literal_column("','"))


def listed(dialect: str, values: Collection[int] | Collection[str]) -> Sequence[int | str] | str:
    return list(values) if dialect == "postgresql" else json.dumps(list(values))
