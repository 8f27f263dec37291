"""Forking: a new conversation with a copy of another's past."""

from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, case, literal, null, select

from threadkeep.objects import Statement, Why
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.images import copy_images
from threadkeep.store.conversations.records import (
    ConversationRecord,
    create_conversation,
    get_conversation,
    lock_conversation,
)
from threadkeep.store.conversations.rewinding import check_seq
from threadkeep.store.db.schema import IS_IN_FORCE, documents, messages, passages, retirements
from threadkeep.store.search.statements import replacements
from threadkeep.store.summaries.corrections import copy_corrections, corrections_for_fork
from threadkeep.store.summaries.earlier import summary_at
from threadkeep.store.summaries.statement_rows import to_statement
from threadkeep.store.summaries.versions import NewVersion, add_version, with_corrections
from threadkeep.store.turns.groups import before_its_group
from threadkeep.store.turns.replies import cancel_now
from threadkeep.text.tokens import TokenCounter


def fork(
    connection: Connection,
    conversation_id: str,
    actor: Actor,
    seq: int | None,
    count: TokenCounter,
    *,
    is_edit: bool = False,
) -> ConversationRecord:
    """A call is copied only with all its results, unless an edit is about to give it others."""
    parent = lock_conversation(connection, conversation_id, actor.owner)
    seq = parent.last_seq if seq is None else seq
    check_seq(parent, seq)
    seq = seq if is_edit else before_its_group(connection, parent.id, seq)
    keeps_title = (parent.title_seq or 0) <= seq
    child, _ = create_conversation(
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
    # A turn's extras belong to its receipt, which a fork does not have.
    live = (messages.c.seq <= seq, ~messages.c.retired)
    _copy(connection, messages, parent, child, *live, extras=null(), fence=literal(0))
    cancel_now(connection, child.id)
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
    copy_images(connection, parent.id, child.id)
    _copy(connection, documents, parent, child)
    _copy(connection, passages, parent, child)

    summary = with_corrections(connection, parent, summary_at(connection, parent, seq), seq)
    inherited = corrections_for_fork(connection, parent.id, child)
    if summary.statements or summary.coverage.read_seq or inherited:
        changes = _changes_through(connection, parent, summary)
        version = add_version(connection, child, replace(summary, removed=changes), count)
        copy_corrections(connection, parent.id, child.id, version, inherited)
    record_event(connection, actor, "fork", conversation_id, seq=seq, fork=child.id)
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
) -> None:
    columns = {**table.c, "conversation_id": literal(child.id), **changed}
    rows = select(*columns.values()).where(table.c.conversation_id == parent.id, *conditions)
    connection.execute(table.insert().from_select(list(columns), rows))
