"""A running report: its lease, and what it has done so far. Every write checks the lease's fence."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Update, select

from threadkeep.context.ranges import runs
from threadkeep.errors import ConflictError, NotFoundError
from threadkeep.objects import Error, Finding, SeqRange, Usage, new_id
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.audit.usage import ProviderCall, record_calls
from threadkeep.store.conversations.records import lock_conversation, lock_row
from threadkeep.store.db.database import without_snapshot
from threadkeep.store.db.schema import IS_RUNNING, documents, messages, report_steps, reports
from threadkeep.store.reports.form import Form
from threadkeep.store.reports.sources import Material


class ReportLease(NamedTuple):
    conversation_id: str
    id: str
    fence: int


@dataclass(frozen=True)
class Order:
    """What was asked for."""

    template: str
    form: Form
    criteria: Sequence[str]
    language: str
    created_at: datetime


@dataclass(frozen=True)
class Begun:
    order: Order
    read: tuple[Sequence[SeqRange], Sequence[str]]
    token_factor: float
    answers: dict[bytes, list[Finding]]


def find_repeat(
    connection: Connection,
    conversation_id: str,
    key: str,
    template: str,
    criteria: Sequence[str] | None,
    language: str | None,
) -> str | None:
    """The id of the report that has this key. A repeat may leave out the criteria and the language."""
    row = connection.execute(select(reports).filter_by(conversation_id=conversation_id, key=key)).first()
    if row and (
        row.template != template
        or (criteria and row.criteria not in (None, list(criteria)))
        or language not in (None, row.language)
    ):
        raise ConflictError("This key was already used for another report. Give each report a new key.")
    return row.id if row else None


def add_report(
    connection: Connection,
    /,
    conversation_id: str,
    actor: Actor,
    key: str | None,
    order: Order,
    material: Material,
    **columns: Any,
) -> str:
    """It is left for a process to claim."""
    lock_conversation(connection, conversation_id, actor.owner)
    if key and (
        earlier := find_repeat(
            connection, conversation_id, key, order.template, order.criteria, order.language
        )
    ):
        return earlier
    _check_is_intact(connection, conversation_id, material)
    row = vars(order) | {
        "conversation_id": conversation_id,
        "id": new_id("r"),
        "key": key,
        "form": order.form.model_dump(),
        "status": "running",
        "lease_until": 0,
        "seqs": runs(material.seqs),
        "document_ids": material.document_ids,
    }
    connection.execute(reports.insert(), row | columns)
    record_event(connection, actor, "report", conversation_id, report_id=row["id"], template=order.template)
    return str(row["id"])


@without_snapshot
def unclaimed_reports(connection: Connection) -> Sequence[Row[str, str]]:
    query = select(reports.c.conversation_id, reports.c.id).where(
        IS_RUNNING, reports.c.lease_until < time.time()
    )
    return connection.execute(query).all()


def claim_report(
    connection: Connection, conversation_id: str, id: str, lease_seconds: float, *, if_failed: bool = False
) -> ReportLease | None:
    is_free = IS_RUNNING & (reports.c.lease_until < time.time())
    fence = connection.scalar(
        reports.update()
        .filter_by(conversation_id=conversation_id, id=id)
        .where(is_free | (reports.c.status == "failed") if if_failed else is_free)
        .values(
            status="running", error=None, fence=reports.c.fence + 1, lease_until=time.time() + lease_seconds
        )
        .returning(reports.c.fence)
    )
    return None if fence is None else ReportLease(conversation_id, id, fence)


def renew_report(connection: Connection, lease: ReportLease, lease_seconds: float) -> bool:
    """False if the report has been erased, deleted or taken over. With 0 seconds, it is released."""
    return connection.execute(_held(lease).values(lease_until=time.time() + lease_seconds)).rowcount > 0


@without_snapshot
def check_held(connection: Connection, lease: ReportLease) -> Row[Any]:
    row = connection.execute(select(reports).filter_by(**lease._asdict())).first()
    if row is None:
        raise NotFoundError("The report has been erased, deleted or taken over.")
    return row


def read_begun(connection: Connection, lease: ReportLease) -> Begun:
    row = check_held(connection, lease)
    steps = select(report_steps).filter_by(conversation_id=lease.conversation_id, report_id=lease.id)
    return Begun(
        Order(row.template, Form.model_validate(row.form), row.criteria or [], row.language, row.created_at),
        (row.seqs, row.document_ids),
        row.token_factor,
        {
            step.request: list(map(Finding.model_validate, step.findings))
            for step in connection.execute(steps)
        },
    )


def note_plan(
    connection: Connection, lease: ReportLease, model: str, token_factor: float, calls: int
) -> None:
    connection.execute(_held(lease).values(model=model, token_factor=token_factor, calls_planned=calls))


def save_step(
    connection: Connection, lease: ReportLease, request: bytes, findings: Sequence[Finding], done: int
) -> None:
    lock_row(connection, lease.conversation_id)
    if connection.execute(_held(lease).values(calls_done=done)).rowcount:
        step = {"conversation_id": lease.conversation_id, "report_id": lease.id, "request": request}
        connection.execute(report_steps.insert(), step | {"findings": _stored(findings)})


def meter(connection: Connection, lease: ReportLease, owner: str, calls: Sequence[ProviderCall]) -> None:
    """Whatever has become of the lease: the calls were made."""
    lock_row(connection, lease.conversation_id)
    record_calls(connection, owner, lease.conversation_id, calls)
    this = {"conversation_id": lease.conversation_id, "id": lease.id}
    before = connection.scalar(select(reports.c.usage).filter_by(**this))
    total = sum((call.usage for call in calls if call.usage), Usage.model_validate(before or {}))
    connection.execute(reports.update().filter_by(**this).values(usage=total.model_dump()))


def complete_report(connection: Connection, lease: ReportLease, findings: Sequence[Finding]) -> None:
    lock_row(connection, lease.conversation_id)
    done = _held(lease).values(
        status="complete", findings=_stored(findings), calls_done=reports.c.calls_planned, lease_until=None
    )
    if connection.execute(done).rowcount:
        connection.execute(
            report_steps.delete().filter_by(conversation_id=lease.conversation_id, report_id=lease.id)
        )


def fail_report(connection: Connection, lease: ReportLease, error: Error) -> None:
    connection.execute(_held(lease).values(status="failed", error=error.model_dump(), lease_until=None))


def _check_is_intact(connection: Connection, conversation_id: str, material: Material) -> None:
    """An erasure since the material was read found no report to erase."""
    own = {"conversation_id": conversation_id}
    erased = connection.scalars(select(messages.c.seq).filter_by(**own, status="erased")).all()
    attached = connection.scalars(select(documents.c.id).filter_by(**own)).all()
    if set(erased) & set(material.seqs) or set(material.document_ids) - set(attached):
        raise ConflictError("A part of what this report reads has just been erased. Ask for it again.")


def _held(lease: ReportLease) -> Update:
    return reports.update().filter_by(**lease._asdict()).where(IS_RUNNING)


def _stored(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    return [finding.model_dump() for finding in findings]
