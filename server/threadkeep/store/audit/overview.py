"""What may be wrong with each conversation's summary, so that an auditor knows which to open."""

from sqlalchemy import ColumnElement, Connection, func, or_, select

from threadkeep.objects import AuditEntry, Page
from threadkeep.store.conversations.listing import Listing, listed
from threadkeep.store.db.paging import page_of, time_cursor
from threadkeep.store.db.schema import conversations, intervals, statements, summaries

_ITS_VERSIONS = summaries.c.conversation_id == conversations.c.id
_COUNTS: dict[str, ColumnElement[int]] = {
    # A person's own statement needs no source.
    "unsupported": select(func.count())
    .where(
        intervals.c.conversation_id == conversations.c.id,
        intervals.c.removed_in.is_(None),
        statements.c.conversation_id == intervals.c.conversation_id,
        statements.c.id == intervals.c.statement_id,
        ~statements.c.supported,
        ~statements.c.locked,
    )
    .scalar_subquery(),
    "missed": func.coalesce(
        select(func.json_array_length(summaries.c.missed))
        .where(_ITS_VERSIONS, summaries.c.version == conversations.c.summary_version)
        .scalar_subquery(),
        0,
    ),
    "failed_folds": conversations.c.fold_failures,
    "edits": select(func.count())
    .where(_ITS_VERSIONS, summaries.c.reason.in_(("edit", "restore")))
    .scalar_subquery(),
}
_ENTRIES = select(
    conversations.c.id.label("conversation_id"),
    *conversations.c["title", "user", "updated_at", "summary_version"],
    *(count.label(name) for name, count in _COUNTS.items()),
)


def audit_entries(
    connection: Connection, wanted: Listing, *, flagged: bool, after: str | None, limit: int
) -> Page[AuditEntry]:
    query = listed(connection, _ENTRIES, wanted, after, limit)
    if flagged:
        query = query.where(or_(*(count > 0 for count in _COUNTS.values())))
    entries = [AuditEntry.model_validate(row._asdict()) for row in connection.execute(query)]
    return page_of(entries, limit, lambda last: time_cursor(last.updated_at, last.conversation_id))
