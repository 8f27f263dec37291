"""Moves a conversation's rows to and from the sections of a JSON export."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, bindparam, select
from sqlalchemy.exc import IntegrityError

from threadkeep.context.pictures import ImageFile
from threadkeep.errors import InvalidRequestError, ProviderError
from threadkeep.objects import OPEN_STATUSES, Statement
from threadkeep.store.audit.digests import message_digest, summary_digest, tool_use
from threadkeep.store.audit.receipts import NewReceipt, save_receipt
from threadkeep.store.conversations.images import keep_image
from threadkeep.store.conversations.staging import keep_hidden
from threadkeep.store.db import schema
from threadkeep.store.db.migrate import migration
from threadkeep.store.summaries.statement_rows import statement_row
from threadkeep.store.summaries.versions import statement_ids_by_version
from threadkeep.store.transfer.archive_rows import (
    EXPORTED_SECTIONS,
    ImageRow,
    MessageRow,
    ReceiptRow,
    ReportRow,
    RevisionRow,
    StatementRow,
    SummaryRow,
)

LOGS = {"events": schema.events, "usage": schema.calls}


def read_section(connection: Connection, conversation_id: str, name: str) -> Iterator[dict[str, Any]]:
    table = schema.metadata.tables[name]
    query = select(*(table.c[field] for field in EXPORTED_SECTIONS[name].model_fields))
    query = query.where(table.c.conversation_id == conversation_id).order_by(*table.primary_key)
    for row in connection.execute(query.execution_options(yield_per=200)).mappings():
        yield {**row, "sha256": row["sha256"].hex()} if row.get("sha256") else dict(row)


def read_images(connection: Connection, conversation_id: str) -> Iterator[dict[str, Any]]:
    """One file is in memory at a time."""
    query = select(schema.images).filter_by(conversation_id=conversation_id).order_by(schema.images.c.id)
    for row in connection.execute(query).all():
        data = connection.execute(select(schema.image_files.c.data).filter_by(id=row.file_id)).scalar_one()
        facts = {name: getattr(row, name) for name in ("id", "media_type", "sha256", "unused_since")}
        yield facts | {"data": b64encode(data).decode()}


def write_image(
    connection: Connection, conversation_id: str, owner: str, row: ImageRow, file: ImageFile
) -> None:
    keep_hidden(connection, conversation_id)
    unused_since = row.unused_since and min(row.unused_since, datetime.now(UTC))
    try:
        keep_image(connection, conversation_id, owner, file, unused_since, row.id)
    except IntegrityError:
        raise InvalidRequestError("The export holds one of its images twice. Export it again.") from None


def read_log(connection: Connection, owner: str, user: str, name: str) -> Iterator[Sequence[Any]]:
    """The columns' names, then the rows that name a user or one of their conversations."""
    table = LOGS[name]
    theirs = select(schema.conversations.c.id).filter_by(owner=owner, user=user)
    columns = [column for column in table.c if column.name not in ("id", "owner")]
    is_theirs = table.c.user == user if "user" in table.c else table.c.conversation_id.in_(theirs)
    query = select(*columns).where(table.c.owner == owner, is_theirs)
    yield [column.name for column in columns]
    yield from connection.execute(query.order_by(table.c.id).execution_options(yield_per=200))


def write_section(connection: Connection, conversation_id: str, name: str, rows: Sequence[BaseModel]) -> None:
    keep_hidden(connection, conversation_id)
    stored = []
    for row in rows:
        if isinstance(row, ReceiptRow):
            receipt = NewReceipt(row.plan, row.sha256 or "")
            save_receipt(connection, conversation_id, row.seq, receipt, erased=row.sha256 is None)
        else:
            stored.append(_stored(row) | {"conversation_id": conversation_id})
    try:
        if stored:
            connection.execute(schema.metadata.tables[name].insert(), stored)
    except IntegrityError:
        stray = ", or without its statement" if name == "corrections" else ""
        raise InvalidRequestError(
            f"The export holds one of its {name} twice{stray}. Export it again."
        ) from None


def seal_summaries(connection: Connection, conversation_id: str) -> None:
    """A version's digest covers its statements, so it is made once they are all in."""
    digests = [
        {"at": row.version, "digest": summary_digest(row.version, row.through_seq, row.read_seq, held)}
        for row, held in statement_ids_by_version(connection, conversation_id)
    ]
    if digests:
        this_one = schema.summaries.update().filter_by(
            conversation_id=conversation_id, version=bindparam("at")
        )
        connection.execute(this_one, digests)


def upgrade_version_1(connection: Connection, conversation_id: str) -> None:
    """It has no `said_at` and no corrections. The migrations that gave those to stored rows do so here."""
    connection.execute(migration("0005").dating(connection, conversation_id, conversation_id))
    migration("0008").derive(connection, conversation_id)


def _stored(row: BaseModel) -> dict[str, Any]:
    values = row.model_dump()
    match row:
        case RevisionRow(settings=settings):
            return values | {"settings": (settings and settings.model_dump(exclude_none=True)) or None}
        case MessageRow():
            # An import calls no model, so a reply that was running stays as it was found.
            status = "interrupted" if row.status in OPEN_STATUSES else row.status
            digest = message_digest(
                row.seq,
                row.role,
                row.name,
                status,
                row.created_at,
                row.content,
                images=row.images,
                tools=tool_use(row),
            )
            if row.input_tokens is not None:
                values |= {name: values[name] or 0 for name in ("cached_tokens", "output_tokens")}
                values["usage_estimated"] = bool(row.usage_estimated)
            values["extras"] = row.extras and row.extras.model_dump(exclude_unset=True)
            return values | {
                "status": status,
                "digest": digest,
                "metadata": row.metadata or None,
                "images": row.images or None,
                "tool_calls": values["tool_calls"] or None,
            }
        case StatementRow():
            return statement_row(Statement(**row.model_dump(exclude_none=True)), row.position)
        case ReportRow(status="running"):
            error = ProviderError("This report was still running when it was exported. Ask for it again.")
            return values | {"status": "failed", "error": error.as_object().model_dump()}
        case SummaryRow():
            return values | {"digest": b""}
    return values
