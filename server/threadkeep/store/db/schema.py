"""The tables. Only the migrations create them; a test keeps the two in step."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
    text,
)


class UtcDateTime(TypeDecorator[datetime]):
    """Stored without a zone, so that both databases agree whatever their own zone is."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def result_processor(self, dialect: Dialect, coltype: Any) -> Callable[[Any], datetime | None]:
        if dialect.name == "sqlite":
            return lambda text: text and datetime.fromisoformat(f"{text}Z")
        return lambda naive: naive and naive.replace(tzinfo=UTC)


Json = JSON(none_as_null=True)
Serial = BigInteger().with_variant(Integer, "sqlite")
# Spelled out, not bound: SQLite uses a partial index only when a query repeats its very condition.
IS_OPEN = text("status IN ('queued', 'streaming')")
IS_PINNED = text("pinned")
IS_NAMED = text("name IS NOT NULL")
IS_REPLACEMENT = text("replaces IS NOT NULL")
POSITIONS_PER_VERSION = 1_000_000
IS_PROFILE = text("is_profile")
IS_UNREAD = text("unread")
IS_RUNNING = text("status = 'running'")
IS_HIDDEN = text("importing_until IS NOT NULL")

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
    }
)


def conversation_column(*, primary_key: bool = True) -> Column[Any]:
    return Column(
        "conversation_id",
        Text,
        ForeignKey("conversations.id", ondelete="CASCADE"),
        primary_key=primary_key,
        nullable=False,
    )


def _partial(name: str, *columns: str, where: Any, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=where, postgresql_where=where)


conversations = Table(
    "conversations",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("owner", Text, nullable=False),
    Column("key", Text),
    Column("user", Text),
    Column("title", Text),
    # The message that the title was taken from, if it was, so that erasing that message reaches it.
    Column("title_seq", Integer),
    Column("metadata", Json),
    Column("revision", Integer, nullable=False),
    Column("closed", Boolean, nullable=False, default=False),
    Column("forked_from", Text),
    # The id of the first conversation in a line of forks.
    Column("family", Text, nullable=False),
    # What an import read this from, so that a second import adds nothing.
    Column("source", Text),
    # Set while a job is filling the conversation, and 0 while it is being deleted. Nothing shows it then.
    Column("importing_until", Double),
    Column("created_at", UtcDateTime, nullable=False),
    Column("updated_at", UtcDateTime, nullable=False),
    Column("last_seq", Integer, nullable=False, default=0),
    Column("epoch", Integer, nullable=False, default=0),
    # The newest version is never deleted without a newer one taking its place, so numbers are not reused.
    Column("summary_version", Integer, nullable=False, default=0),
    Column("summary_through_seq", Integer, nullable=False, default=0),
    Column("fold_fence", Integer, nullable=False, default=0),
    Column("fold_lease_until", Double),
    Column("fold_error", Json),
    Column("fold_failures", Integer, nullable=False, default=0),
    Column("fold_bad_answers", Integer, nullable=False, default=0),
    Column("fold_retry_at", Double),
    # By model and tokenizer: the provider's count divided by ours.
    Column("token_factors", Json),
    # A person's profile is a hidden row here, so that its versions, edits and lease are a summary's own.
    Column("is_profile", Boolean, nullable=False, default=False),
    # As in the current settings, where a query could not reach it cheaply.
    Column("isolated", Boolean, nullable=False, default=False),
    # The last message that was offered to the profile, and the one that began a role play, if one is on.
    Column("fed_seq", Integer, nullable=False, default=0),
    Column("role_play_seq", Integer),
    _partial("ix_conversations_profile", "owner", "user", where=IS_PROFILE, unique=True),
    _partial("ix_conversations_hidden", "importing_until", where=IS_HIDDEN),
    Index("ix_conversations_activity", "owner", "updated_at", "id"),
    _partial("ix_conversations_user", "owner", "user", where=text('"user" IS NOT NULL')),
    _partial("ix_conversations_key", "owner", "key", where=text("key IS NOT NULL"), unique=True),
    _partial("ix_conversations_source", "owner", "source", where=text("source IS NOT NULL"), unique=True),
    sqlite_autoincrement=True,
)

revisions = Table(
    "revisions",
    metadata,
    conversation_column(),
    Column("revision", Integer, primary_key=True),
    Column("system", Text),
    Column("settings", Json),
)

messages = Table(
    "messages",
    metadata,
    conversation_column(),
    Column("seq", Integer, primary_key=True),
    Column("role", Text, nullable=False),
    Column("name", Text),
    Column("status", Text, nullable=False),
    Column("key", Text),
    Column("reply_to", Integer),
    Column("pinned", Boolean, nullable=False, default=False),
    Column("retired", Boolean, nullable=False, default=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("tokens", Integer),
    Column("tokenizer", Text),
    # Of a final message, so that a change made behind the server's back shows.
    Column("digest", LargeBinary),
    # The lease on a conversation is the lease on its oldest open reply. Each claim raises the fence.
    Column("fence", Integer, nullable=False, default=0),
    Column("lease_until", Double),
    Column("cancel_requested", Boolean, nullable=False, default=False),
    Column("input_tokens", Integer),
    Column("cached_tokens", Integer),
    Column("output_tokens", Integer),
    Column("usage_estimated", Boolean),
    Column("error", Json),
    Column("metadata", Json),
    # On a reply: its turn's own `instructions`, `passages`, `settings`, `response_schema` and `tools`.
    Column("extras", Json),
    Column("content", Text, nullable=False),
    # For each image, its id or its http(s) URL, or null once it is erased.
    Column("images", Json),
    Column("tool_calls", Json),
    # A result's `reply_to` is the message with its call. Nothing else that is live comes between the two.
    Column("tool_call_id", Text),
    Column("is_error", Boolean, nullable=False, server_default=false()),
    _partial("ix_messages_key", "conversation_id", "key", where=text("key IS NOT NULL"), unique=True),
    _partial("ix_messages_open", "conversation_id", "seq", where=IS_OPEN),
    _partial("ix_messages_pinned", "conversation_id", "seq", where=IS_PINNED),
    _partial("ix_messages_name", "conversation_id", "name", "retired", "seq", where=IS_NAMED),
)

# What a vendor wants back with a reply's calls. It lasts as long as their loop, and no route returns it.
vendor_states = Table(
    "vendor_states",
    metadata,
    conversation_column(),
    Column("seq", Integer, primary_key=True),
    Column("state", Json, nullable=False),
)

# A profile's messages are sentences that the person said of themselves. This is where each was said.
sayings = Table(
    "sayings",
    metadata,
    conversation_column(),
    Column("seq", Integer, primary_key=True),
    Column("source_id", Text, nullable=False),
    Column("source_seq", Integer, nullable=False),
    Column("said_at", UtcDateTime, nullable=False),
    # It makes or ends a standing request.
    Column("standing", Boolean, nullable=False),
    Column("unread", Boolean, nullable=False),
    Index("ix_sayings_source", "source_id", "source_seq"),
    _partial("ix_sayings_unread", "conversation_id", "said_at", where=IS_UNREAD),
)

# One row a rewind. Summary versions up to `after_version` were made while these messages were live.
retirements = Table(
    "retirements",
    metadata,
    conversation_column(),
    Column("epoch", Integer, primary_key=True),
    Column("first_seq", Integer, nullable=False),
    Column("last_seq", Integer, nullable=False),
    Column("after_version", Integer, nullable=False),
    # The messages that it unpinned.
    Column("pins", Json),
    # Made by an undo, for what was said since the rewind. It cannot itself be undone.
    Column("by_undo", Boolean, nullable=False, default=False),
    # Set once it is undone: the last summary version that was made while these messages were retired.
    Column("undone_after", Integer),
)
IS_IN_FORCE = retirements.c.undone_after.is_(None)

summaries = Table(
    "summaries",
    metadata,
    conversation_column(),
    Column("version", Integer, primary_key=True),
    Column("through_seq", Integer, nullable=False),
    # The last message that was read at all. If it is past `through_seq`, `read_offset` characters of it were.
    Column("read_seq", Integer, nullable=False),
    Column("read_offset", Integer, nullable=False),
    # Set if it covers the recent share too. Prompts then still show the messages after this one.
    Column("shown_after", Integer),
    Column("reason", Text, nullable=False),
    Column("model", Text),
    Column("tokens", Integer, nullable=False),
    Column("attempts", Integer, nullable=False),
    # Built from messages that are now retired, so it cannot be restored.
    Column("stale", Boolean, nullable=False, default=False),
    Column("created_at", UtcDateTime, nullable=False),
    # Of the coverage and the statements' ids.
    Column("digest", LargeBinary, nullable=False),
    # [seq, start, end] for each sentence: a reference, not a copy.
    Column("missed", Json),
    Column("stepped_in", Json),
)

statements = Table(
    "statements",
    metadata,
    conversation_column(),
    Column("id", Text, primary_key=True),
    # Orders a summary: the version that first held the statement, then its place among those added.
    Column("position", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("supported", Boolean, nullable=False),
    Column("locked", Boolean, nullable=False),
    Column("sources", Json),
    Column("replaces", Json),
    Column("said_at", UtcDateTime),
    Column("standing", Boolean, nullable=False, default=False),
    Column("dates", Json),
    Column("digest", LargeBinary, nullable=False),
    Column("text", Text, nullable=False),
    Index("ix_statements_position", "conversation_id", "position"),
    _partial("ix_statements_replacing", "conversation_id", "position", where=IS_REPLACEMENT),
)

# A statement is in the versions from `added_in` up to, but not in, `removed_in`. The two are equal for one
# that a single fold both wrote and dropped.
intervals = Table(
    "intervals",
    metadata,
    conversation_column(),
    Column("added_in", Integer, primary_key=True),
    Column("statement_id", Text, primary_key=True),
    Column("removed_in", Integer),
    Column("why", Text),
    Index("ix_intervals_removed", "conversation_id", "removed_in"),
    Index("ix_intervals_statement", "conversation_id", "statement_id", "added_in"),
)

# A person's edits. Each is in force from version `made_in` up to `ended_in`, and outlasts those versions.
corrections = Table(
    "corrections",
    metadata,
    Column("conversation_id", Text, primary_key=True),
    Column("statement_id", Text, primary_key=True),
    # The person `added` the statement, or `replaced` or `removed` what its sources gave.
    Column("action", Text, primary_key=True),
    Column("made_in", Integer, primary_key=True),
    Column("ended_in", Integer),
    # A restore ended it, not an edit of that very statement.
    Column("by_restore", Boolean, nullable=False, default=False),
    # What the person wrote in its place.
    Column("successor_id", Text),
    # The newest message at the time. What later ones say still counts.
    Column("through_seq", Integer, nullable=False),
    # So does what these say: they are the sources of statements that said the same, and were left.
    Column("spared", Json),
    ForeignKeyConstraint(
        ["conversation_id", "statement_id"],
        ["statements.conversation_id", "statements.id"],
        ondelete="CASCADE",
    ),
)

receipts = Table(
    "receipts",
    metadata,
    conversation_column(),
    Column("seq", Integer, primary_key=True),
    # Null once the receipt is erased.
    Column("sha256", LargeBinary),
    # Of the plan, whose figures the prompt's hash does not cover.
    Column("digest", LargeBinary, nullable=False),
    Column("plan", Json, nullable=False),
)

# The other conversations whose messages a receipt quotes, so that erasing there reaches it.
receipt_links = Table(
    "receipt_links",
    metadata,
    conversation_column(),
    Column("seq", Integer, primary_key=True),
    Column("source_id", Text, primary_key=True),
    Index("ix_receipt_links_source", "source_id"),
)

# What `ask` answered under a key. Until there is `content`, the row is a lease on asking the model.
answers = Table(
    "answers",
    metadata,
    Column("id", Serial, primary_key=True),
    conversation_column(primary_key=False),
    Column("key", Text),
    Column("created_at", UtcDateTime, nullable=False),
    Column("lease_until", Double),
    Column("status", Text),
    Column("usage", Json),
    Column("sha256", LargeBinary),
    Column("plan", Json),
    Column("request", Json),
    Column("content", Text),
    Index("ix_answers_key", "conversation_id", "key", unique=True),
    sqlite_autoincrement=True,
)

# As `receipt_links`.
answer_links = Table(
    "answer_links",
    metadata,
    Column("answer_id", Serial, ForeignKey("answers.id", ondelete="CASCADE"), primary_key=True),
    Column("source_id", Text, primary_key=True),
    Index("ix_answer_links_source", "source_id"),
)

# A hash of the history up to a reply that went out through `/v1`.
history_marks = Table(
    "history_marks",
    metadata,
    conversation_column(),
    Column("seq", Integer, primary_key=True),
    Column("mark", BigInteger, nullable=False),
    # 0 once the conversation has gone on from here.
    Column("waiting_since", Double, nullable=False),
    Index("ix_history_marks_mark", "mark", "waiting_since"),
)

# Hashes of a reply's text alone. The mark 0 on an erased message says that a request was refused for it.
reply_marks = Table(
    "reply_marks",
    metadata,
    conversation_column(),
    Column("seq", Integer, primary_key=True),
    Column("mark", BigInteger, primary_key=True),
    Column("made_at", Double, nullable=False),
    Index("ix_reply_marks_mark", "mark", "made_at"),
)

documents = Table(
    "documents",
    metadata,
    conversation_column(),
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("pages", Integer, nullable=False),
    Column("passages", Integer, nullable=False),
    # 0 until it is counted, if an import or the first release stored it.
    Column("tokens", Integer, nullable=False, server_default="0"),
    Column("pinned", Boolean),
    Column("created_at", UtcDateTime, nullable=False),
)

passages = Table(
    "passages",
    metadata,
    conversation_column(),
    Column("document_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("page", Integer, nullable=False),
    # The white space before it. Null if the first release stored it.
    Column("gap", Text),
    Column("text", Text, nullable=False),
)

# The bytes of an image, once for all of an owner's conversations, so that a fork copies none.
image_files = Table(
    "image_files",
    metadata,
    # `SHA256:OWNER`
    Column("id", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

images = Table(
    "images",
    metadata,
    conversation_column(),
    Column("id", Text, primary_key=True),
    Column("file_id", Text, ForeignKey("image_files.id"), nullable=False),
    Column("sha256", Text, nullable=False),
    Column("media_type", Text, nullable=False),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("size", Integer, nullable=False),
    # When it was uploaded. Null once a message holds it.
    Column("unused_since", UtcDateTime),
    Index("ix_images_file", "file_id", "conversation_id", unique=True),
    _partial("ix_images_unused", "unused_since", where=text("unused_since IS NOT NULL")),
)

reports = Table(
    "reports",
    metadata,
    conversation_column(),
    Column("id", Text, primary_key=True),
    Column("key", Text),
    Column("template", Text, nullable=False),
    # The template as it was then, so that the report goes on and reads the same without it.
    Column("form", Json, nullable=False),
    Column("criteria", Json),
    Column("language", Text, nullable=False),
    Column("status", Text, nullable=False),
    # What it reads: ranges of messages, and documents. Erasing any of them erases it.
    Column("seqs", Json, nullable=False),
    Column("document_ids", Json, nullable=False),
    Column("model", Text, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("calls_done", Integer, nullable=False, default=0),
    Column("calls_planned", Integer, nullable=False, default=0),
    # The provider's count divided by ours. It settles where the pieces end, so it must outlast a restart.
    Column("token_factor", Double, nullable=False, default=1),
    Column("fence", Integer, nullable=False, default=0),
    Column("lease_until", Double),
    Column("usage", Json),
    Column("error", Json),
    Column("findings", Json),
    _partial("ix_reports_key", "conversation_id", "key", where=text("key IS NOT NULL"), unique=True),
    _partial("ix_reports_running", "lease_until", where=IS_RUNNING),
)

# The answers that an unfinished report has had, by the hash of their request, so that none is paid for twice.
report_steps = Table(
    "report_steps",
    metadata,
    Column("conversation_id", Text, primary_key=True),
    Column("report_id", Text, primary_key=True),
    Column("request", LargeBinary, primary_key=True),
    Column("findings", Json, nullable=False),
    ForeignKeyConstraint(
        ["conversation_id", "report_id"], ["reports.conversation_id", "reports.id"], ondelete="CASCADE"
    ),
)

# What is left to do of forgetting a phrase. It outlives its conversation, until the log is scrubbed.
forget_steps = Table(
    "forget_steps",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("key_id", Text),
    Column("conversation_id", Text, nullable=False),
    # References, and no text. Null once the step is taken.
    Column("parts", Json),
    sqlite_autoincrement=True,
)

# What an erasure still has to take out of receipts and passages. References, and no text.
owed_taints = Table(
    "owed_taints",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("taint", Json, nullable=False),
    sqlite_autoincrement=True,
)

# A row for each erasure whose old bytes may still be in SQLite's log.
owed_scrubs = Table(
    "owed_scrubs", metadata, Column("id", Serial, primary_key=True), sqlite_autoincrement=True
)

# No foreign key here or on calls: both outlive the conversation.
events = Table(
    "events",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("at", UtcDateTime, nullable=False),
    Column("action", Text, nullable=False),
    Column("conversation_id", Text),
    Column("key_id", Text),
    Column("details", Json),
    Index("ix_events_owner", "owner", "id"),
    Index("ix_events_conversation", "conversation_id", "id"),
    sqlite_autoincrement=True,
)

calls = Table(
    "calls",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("at", UtcDateTime, nullable=False),
    Column("conversation_id", Text),
    Column("model", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("failed", Boolean, nullable=False),
    Column("input_tokens", Integer, nullable=False),
    Column("cached_tokens", Integer, nullable=False),
    Column("output_tokens", Integer, nullable=False),
    # Null once that user is deleted.
    Column("user", Text),
    Index("ix_calls_owner", "owner", "conversation_id"),
    _partial("ix_calls_user", "owner", "user", "at", where=text('"user" IS NOT NULL')),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("sha256", LargeBinary, nullable=False, unique=True),
    Column("owner", Text, nullable=False),
    Column("read_only", Boolean, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("revoked_at", UtcDateTime),
)

tickets = Table(
    "tickets",
    metadata,
    Column("sha256", LargeBinary, primary_key=True),
    conversation_column(primary_key=False),
    # The key that made it. Revoking that key ends the ticket.
    Column("key_id", Text),
    Column("expires_at", UtcDateTime, nullable=False),
    Index("ix_tickets_conversation", "conversation_id"),
)
