"""Reading, deleting and erasing reports."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Row, select, tuple_

from threadkeep.context.ranges import contains
from threadkeep.errors import NotFoundError
from threadkeep.objects import Page, Progress, Report, Usage
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.records import get_conversation, lock_conversation
from threadkeep.store.db.paging import page_of, read_time_cursor, time_cursor
from threadkeep.store.db.schema import report_steps, reports
from threadkeep.store.db.scrubbing import owe_scrub
from threadkeep.store.reports.form import Form
from threadkeep.text.report_words import words_in


def to_report(row: Row[Any]) -> Report:
    form = Form.model_validate(row.form)
    shown = {
        "title": form.title,
        "headings": {name: section.heading for name, section in form.sections.items()},
        "criteria": row.criteria or [],
        "notice": words_in(row.language).notice,
        "progress": Progress(done=row.calls_done, total=row.calls_planned),
        "through_seq": max(row.seqs, default=(0, 0))[1],
        "usage": row.usage or Usage(),
        "findings": row.findings or [],
    }
    return Report.model_validate({**row._mapping, **shown})


def get_report(connection: Connection, conversation_id: str, owner: str | None, report_id: str) -> Report:
    get_conversation(connection, conversation_id, owner)
    row = connection.execute(select(reports).filter_by(conversation_id=conversation_id, id=report_id)).first()
    if row is None:
        raise _no_such_report()
    return to_report(row)


def list_reports(
    connection: Connection, conversation_id: str, owner: str | None, after: str | None, limit: int
) -> Page[Report]:
    get_conversation(connection, conversation_id, owner)
    order = reports.c.created_at, reports.c.id
    query = select(reports).filter_by(conversation_id=conversation_id).order_by(*order).limit(limit + 1)
    if after is not None:
        query = query.where(tuple_(*order) > read_time_cursor(after))
    listed = list(map(to_report, connection.execute(query)))
    return page_of(listed, limit, lambda last: time_cursor(last.created_at, last.id))


def delete_report(connection: Connection, conversation_id: str, actor: Actor, report_id: str) -> None:
    lock_conversation(connection, conversation_id, actor.owner)
    if not connection.execute(
        reports.delete().filter_by(conversation_id=conversation_id, id=report_id)
    ).rowcount:
        raise _no_such_report()
    owe_scrub(connection)
    record_event(connection, actor, "delete_report", conversation_id, report_id=report_id)


def has_read(row: Row[Any], seqs: Collection[int], document_ids: Collection[str]) -> bool:
    """A finding may retell what it does not quote, so having read a thing is what counts."""
    return any(contains(row.seqs, seq) for seq in seqs) or any(id in document_ids for id in row.document_ids)


def reports_that_read(
    connection: Connection, conversation_id: str, seqs: Collection[int], document_ids: Collection[str] = ()
) -> set[str]:
    listed = select(*reports.c["id", "seqs", "document_ids"]).filter_by(conversation_id=conversation_id)
    intact = connection.execute(listed.where(reports.c.status != "erased"))
    return {row.id for row in intact if has_read(row, seqs, document_ids)}


def erase_reports(
    connection: Connection,
    conversation_id: str,
    seqs: Collection[int] = (),
    document_ids: Collection[str] = (),
    report_ids: Sequence[str] = (),
) -> None:
    """Those that read a message or a document. Those in `report_ids` lose their key too."""
    own = {"conversation_id": conversation_id}
    ids = reports_that_read(connection, conversation_id, seqs, document_ids) | {*report_ids}
    blank = dict.fromkeys(("findings", "criteria", "error", "lease_until"))
    for id in ids:
        cleared = blank | ({"key": None} if id in report_ids else {})
        erased = reports.update().values(status="erased", fence=reports.c.fence + 1, **cleared)
        connection.execute(erased.filter_by(**own, id=id))
        connection.execute(report_steps.delete().filter_by(**own, report_id=id))


def _no_such_report() -> NotFoundError:
    return NotFoundError("This conversation has no such report.")
