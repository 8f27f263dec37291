"""Forking: a new conversation with a copy of another's past."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, case, literal, null, select

from threadkeep.context.pictures import ids_in
from threadkeep.objects import Statement, Why
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations import staging
from threadkeep.store.conversations.images import copy_images
from threadkeep.store.conversations.messages import bytes_of_message
from threadkeep.store.conversations.records import (
    ConversationRecord,
    get_conversation,
    lock_conversation,
    lock_row,
)
from threadkeep.store.conversations.rewinding import check_seq
from threadkeep.store.db.database import Database
from threadkeep.store.db.dialects import bytes_in
from threadkeep.store.db.schema import IS_IN_FORCE, documents, messages, passages, retirements
from threadkeep.store.db.steps import in_steps
from threadkeep.store.search.statements import replacements
from threadkeep.store.summaries.corrections import copy_corrections, corrections_for_fork
from threadkeep.store.summaries.earlier import summary_at
from threadkeep.store.summaries.statement_rows import to_statement
from threadkeep.store.summaries.versions import NewVersion, add_version, with_corrections
from threadkeep.store.turns.groups import before_its_group
from threadkeep.store.turns.replies import cancel_now
from threadkeep.text.tokens import TokenCounter


@dataclass(frozen=True)
class _Plan:
    parent: ConversationRecord
    seq: int
    copies: Sequence[tuple[Table, ColumnElement[bool]]]
    """The rows of each step."""
    image_ids: set[str]
    document_ids: list[str]


def fork(
    connection: Connection,
    conversation_id: str,
    actor: Actor,
    seq: int | None,
    count: TokenCounter,
    *,
    is_edit: bool = False,
) -> ConversationRecord:
    """In this one transaction, whatever its size."""
    lock_row(connection, conversation_id)
    plan = _plan(connection, conversation_id, actor, seq, is_edit)
    child = _begin(connection, plan)
    for table, rows in plan.copies:
        _copy_step(connection, plan, child, table, rows)
    return _finish(connection, plan, child, actor, count)


def fork_in_steps(
    database: Database,
    conversation_id: str,
    actor: Actor,
    seq: int | None,
    count: TokenCounter,
    *,
    is_edit: bool = False,
) -> ConversationRecord:
    """Blocking."""

    def attempt() -> ConversationRecord:
        plan = database.read_and_wait(_plan, conversation_id, actor, seq, is_edit)
        if len(plan.copies) <= 1:
            return database.write_and_wait(fork, conversation_id, actor, seq, count, is_edit=is_edit)
        child = database.write_and_wait(_begin, plan)
        with staging.swept_unless_revealed(database, child.id):
            for table, rows in plan.copies:
                database.write_and_wait(_copy_step, plan, child, table, rows)
            return database.write_and_wait(_finish, plan, child, actor, count)

    return staging.persistently(attempt)


def _plan(
    connection: Connection, conversation_id: str, actor: Actor, seq: int | None, is_edit: bool
) -> _Plan:
    """A call is copied only with all its results, unless an edit is about to give it others."""
    parent = get_conversation(connection, conversation_id, actor.owner)
    seq = parent.last_seq if seq is None else seq
    check_seq(parent, seq)
    seq = seq if is_edit else before_its_group(connection, parent.id, seq)
    dialect, own = connection.dialect.name, {"conversation_id": parent.id}
    said = select(messages.c.seq, bytes_of_message(dialect), messages.c.images).filter_by(
        **own, retired=False
    )
    rows = connection.execute(said.where(messages.c.seq <= seq).order_by(messages.c.seq)).all()
    copies = [(messages, each & ~messages.c.retired) for each in _spans(messages.c.seq, rows)]
    document_ids = list(connection.scalars(select(documents.c.id).filter_by(**own)))
    for id in document_ids:
        held = select(passages.c.position, bytes_in(passages.c.text, dialect)).filter_by(
            **own, document_id=id
        )
        spans = _spans(passages.c.position, connection.execute(held.order_by(passages.c.position)))
        copies += [(passages, each & (passages.c.document_id == id)) for each in spans]
    return _Plan(
        parent, seq, copies, ids_in([each for row in rows for each in row.images or ()]), document_ids
    )


def _spans(place: ColumnElement[int], sized: Iterable[Sequence[Any]]) -> list[ColumnElement[bool]]:
    return [place.between(step[0][0], step[-1][0]) for step in in_steps(sized, lambda row: row[1])]


def _begin(connection: Connection, plan: _Plan) -> ConversationRecord:
    parent, seq = plan.parent, plan.seq
    keeps_title = (parent.title_seq or 0) <= seq
    return staging.begin_hidden(
        connection,
        parent.owner,
        system=parent.system,
        settings=parent.settings,
        user=parent.user,
        title=parent.title if keeps_title else None,
        title_seq=parent.title_seq if keeps_title else None,
        metadata=parent.metadata,
        forked_from=parent.id,
        family=parent.family,
        last_seq=seq,
        epoch=parent.epoch,
        # What the parent said feeds the profile once, so that a fork cannot undo a person's correction.
        fed_seq=seq,
        role_play_seq=parent.role_play_seq if (parent.role_play_seq or 0) <= seq else None,
        token_factors=parent.token_factors,
    )


def _copy_step(
    connection: Connection, plan: _Plan, child: ConversationRecord, table: Table, rows: ColumnElement[bool]
) -> None:
    staging.keep_hidden(connection, child.id)
    # A turn's extras belong to its receipt, which a fork does not have.
    changed: dict[str, ColumnElement[Any]] = (
        {"extras": null(), "fence": literal(0)} if table is messages else {}
    )
    _copy(connection, table, plan.parent, child, rows, **changed)
    cancel_now(connection, child.id)


def _finish(
    connection: Connection, plan: _Plan, child: ConversationRecord, actor: Actor, count: TokenCounter
) -> ConversationRecord:
    parent, seq = lock_conversation(connection, plan.parent.id), plan.seq
    staging.reveal(connection, child.id)
    copied = _copy(connection, documents, parent, child, documents.c.id.in_(plan.document_ids))
    if (parent.epoch, copied) != (plan.parent.epoch, len(plan.document_ids)):
        raise staging.Abandoned
    # Retired messages are not copied. These rows explain the holes in `seq`, to `verify` and to receipts.
    _copy(
        connection,
        retirements,
        parent,
        child,
        retirements.c.first_seq <= seq,
        IS_IN_FORCE,
        after_version=literal(0),
        last_seq=case((retirements.c.last_seq > seq, seq), else_=retirements.c.last_seq),
    )
    copy_images(connection, parent.id, child.id, plan.image_ids)

    summary = with_corrections(connection, parent, summary_at(connection, parent, seq), seq)
    inherited = corrections_for_fork(connection, parent.id, child)
    if summary.statements or summary.coverage.read_seq or inherited:
        changes = _changes_through(connection, parent, summary)
        version = add_version(connection, child, replace(summary, removed=changes), count)
        copy_corrections(connection, parent.id, child.id, version, inherited)
    record_event(connection, actor, "fork", parent.id, seq=seq, fork=child.id)
    return get_conversation(connection, child.id)


def _changes_through(
    connection: Connection, parent: ConversationRecord, summary: NewVersion
) -> list[tuple[Statement, Why]]:
    """The statements that tell recall which of the copied messages are superseded."""
    changes: dict[str, tuple[Statement, Why]] = {}
    for old, new in replacements(connection, parent.id):
        if max(new.sources or [0]) <= summary.coverage.read_seq:
            changes[old.id] = to_statement(old), "replaced"
            changes[new.id] = to_statement(new), "no_room"
    held = {each.id for each in summary.statements}
    return [change for id, change in changes.items() if id not in held]


def _copy(
    connection: Connection,
    table: Table,
    parent: ConversationRecord,
    child: ConversationRecord,
    *conditions: ColumnElement[bool],
    **changed: ColumnElement[Any],
) -> int:
    columns = {**table.c, "conversation_id": literal(child.id), **changed}
    rows = select(*columns.values()).where(table.c.conversation_id == parent.id, *conditions)
    copy = table.insert().from_select(list(columns), rows)
    return connection.execute(copy.execution_options(preserve_rowcount=True)).rowcount
