"""The tables of the text index and the embeddings. All of it can be rebuilt from messages and passages."""

from sqlalchemy import (
    ARRAY,
    REAL,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

from threadkeep.store.db import schema

MESSAGES = ""
"""The `document_id` under which a conversation's own messages are filed."""
STATEMENTS = "#"
"""Likewise its statements, by the version that first held them."""
IS_UNSWEPT = text("sweep_from IS NOT NULL")

metadata = MetaData(naming_convention=schema.metadata.naming_convention)

# A run of places: one conversation's messages by `seq`, its statements, or a document's passages by position.
search_blocks = Table(
    "search_blocks",
    metadata,
    Column("id", schema.Serial, primary_key=True),
    Column(
        "conversation_id", Text, ForeignKey(schema.conversations.c.id, ondelete="CASCADE"), nullable=False
    ),
    Column("document_id", Text, nullable=False),
    Column("first", Integer, nullable=False),
    Column("last", Integer, nullable=False),
    # One fixed-width record, or slot, for each passage: what ranking needs besides the terms.
    Column("traits", LargeBinary, nullable=False),
    Column("version", Text, nullable=False),
    Column("draft", Boolean, nullable=False),
    # Set while terms from this one on may still name slots that have been blanked.
    Column("sweep_from", BigInteger),
    Index(
        "ix_search_blocks_unswept", "conversation_id", sqlite_where=IS_UNSWEPT, postgresql_where=IS_UNSWEPT
    ),
    Index("ix_search_blocks_place", "conversation_id", "document_id", "draft", "first", unique=True),
)

search_terms = Table(
    "search_terms",
    metadata,
    Column("block_id", BigInteger, ForeignKey(search_blocks.c.id, ondelete="CASCADE"), primary_key=True),
    # A hash, so that the index never spells a word.
    Column("term", BigInteger, primary_key=True),
    # Where in the block the term occurs: the numbers of its slots, ascending, in 16 bits each.
    Column("offsets", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

vectors = Table(
    "vectors",
    metadata,
    Column(
        "conversation_id", Text, ForeignKey(schema.conversations.c.id, ondelete="CASCADE"), primary_key=True
    ),
    Column("model", Text, primary_key=True),
    Column("document_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    # Where in a message the embedded passage begins.
    Column("start", Integer, primary_key=True),
    # pgvector casts from real[], so the extension can come or go with no migration.
    Column("embedding", LargeBinary().with_variant(ARRAY(REAL), "postgresql"), nullable=False),
)
