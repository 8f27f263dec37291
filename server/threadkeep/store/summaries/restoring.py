"""Makes an earlier version the latest again, with or without the corrections made since."""

from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row

from threadkeep.errors import ConflictError, NotFoundError
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.summaries import corrections
from threadkeep.store.summaries.corrections import Correction
from threadkeep.store.summaries.earlier import again
from threadkeep.store.summaries.missed import still_missed
from threadkeep.store.summaries.versions import (
    NewVersion,
    coverage_of,
    statements_in,
    version_row,
    with_corrections,
)
from threadkeep.store.turns.history import history_by_seq


def restored_exactly(connection: Connection, conversation: ConversationRecord, version: int) -> NewVersion:
    """The corrections go back to what they were then too. Those that a rewind has suspended stay."""
    row = _restorable(connection, conversation, version)
    statements = statements_in(connection, conversation.id, version)
    cited = {seq for each in statements for seq in each.sources}
    if cited - history_by_seq(connection, conversation.id, cited, live=True).keys():
        raise _retired(version)

    then = [
        each
        for each in corrections.in_force_at(connection, conversation.id, version)
        if each.action != "added"
    ]
    then += [Correction("added", each) for each in statements if each.locked]
    now = corrections.in_force(connection, conversation.id)
    live = corrections.live_sources(connection, conversation.id, [*then, *now])
    wanted, present = ({each.key for each in listed} for listed in (then, now))
    corrections.record(
        connection,
        conversation.id,
        conversation.summary_version + 1,
        made=[each for each in then if each.key not in present and each.applies(live)],
        ended=[each for each in now if each.key not in wanted and each.applies(live)],
        by_restore=True,
    )
    model = row.model if row else None
    return NewVersion("restore", statements, coverage_of(row), model=model, is_corrected=True)


def restored_under_corrections(
    connection: Connection, conversation: ConversationRecord, version: int
) -> NewVersion:
    row = _restorable(connection, conversation, version)
    # The version's own corrections come back with it, if only a restore ended them.
    changed = corrections.changed_since(connection, conversation.id, version)
    own = [
        each
        for each in corrections.in_force_at(connection, conversation.id, version)
        if each.by_restore and each.statement.id not in changed
    ]
    corrections.record(connection, conversation.id, conversation.summary_version + 1, own)
    new = with_corrections(connection, conversation, again(connection, conversation.id, "restore", row))
    written = [each for each in new.statements if each.locked]
    return replace(new, missed=still_missed(connection, row, written))


def _restorable(connection: Connection, conversation: ConversationRecord, version: int) -> Row[Any] | None:
    row: Row[Any] | None = version_row(connection, conversation.id, version)
    if row is None and version != 0:
        raise NotFoundError(f"There is no summary version {version} to restore.")
    if row and row.stale:
        raise _retired(version)
    return row


def _retired(version: int) -> ConflictError:
    return ConflictError(
        f"Version {version} was built from messages that a rewind retired. Restore an earlier one."
    )
