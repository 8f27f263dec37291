"""A person's changes to a summary."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection

from threadkeep.bodies import SummaryEdit
from threadkeep.context.budget import Budget
from threadkeep.context.history import HistoryMessage
from threadkeep.context.layout import summary_block
from threadkeep.errors import ConflictError, ContextOverflowError, InvalidRequestError
from threadkeep.objects import Statement, Summary, new_id
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.records import ConversationRecord, lock_conversation
from threadkeep.store.summaries import corrections
from threadkeep.store.summaries.corrections import Correction
from threadkeep.store.summaries.missed import still_missed
from threadkeep.store.summaries.reads import get_summary
from threadkeep.store.summaries.reapplying import Strike
from threadkeep.store.summaries.restoring import restored_exactly, restored_under_corrections
from threadkeep.store.summaries.versions import (
    NewVersion,
    add_version,
    coverage_of,
    current_statements,
    version_row,
)
from threadkeep.store.turns.history import history_by_seq, pinned_messages

# Folds need the rest of the summary's share.
MAX_LOCKED_SHARE = 0.75

SettleEdit = Callable[[Statement, datetime, Sequence[HistoryMessage], Statement | None], Statement]
"""Checks, dates and marks a person's statement, given the time, its sources and what it replaces."""


def edit_summary(
    connection: Connection,
    conversation_id: str,
    actor: Actor,
    edit: SummaryEdit,
    budget: Budget,
    settle: SettleEdit,
) -> Summary:
    """Of a conversation or a profile, which the caller has found among the actor's."""
    conversation = lock_conversation(connection, conversation_id)
    if edit.base_version != conversation.summary_version:
        raise ConflictError(
            f"The latest summary is version {conversation.summary_version}. Base the change on that."
        )
    editing = _Editing(connection, conversation, settle)
    if edit.restore is None:
        new = editing.apply(edit)
    else:
        restored = restored_under_corrections if edit.keep_corrections else restored_exactly
        new = restored(connection, conversation, edit.restore)

    # Removing must stay possible after the window was made smaller.
    if edit.restore or any(each.action == "added" for each in editing.made):
        room = budget.room(conversation.system, pinned_messages(connection, conversation_id))
        limit = int(budget.summary_limit(room) * MAX_LOCKED_SHARE)
        if (
            budget.count(summary_block([each for each in new.statements if each.locked]), stop_after=limit)
            > limit
        ):
            raise ContextOverflowError(
                f"Locked statements may take {budget.scaled(limit)} tokens, 75% of the summary's share, "
                "and would take more. Remove or shorten one, or pin a message instead."
            )
    version = add_version(connection, conversation, new, budget.count)
    corrections.record(connection, conversation_id, version, editing.made, editing.ended)
    summary = get_summary(connection, conversation_id, None)
    changes = (
        {"restored": edit.restore} | ({"kept_corrections": True} if edit.keep_corrections else {})
        if edit.restore is not None
        else {"added": summary.added, "removed": [each.id for each in summary.removed]}
    )
    record_event(connection, actor, new.reason, conversation_id, version=version, **changes)
    return summary


class _Editing:
    """One edit: the version that it makes, and the corrections that it makes and ends."""

    def __init__(self, connection: Connection, conversation: ConversationRecord, settle: SettleEdit) -> None:
        self._connection = connection
        self._conversation = conversation
        self._settle = settle
        self._held = {each.id: each for each in current_statements(connection, conversation)}
        self._now = datetime.now(conversation.zone)
        self.made: list[Correction] = []
        self.ended: list[Correction] = []

    def apply(self, edit: SummaryEdit) -> NewVersion:
        latest = version_row(self._connection, self._conversation.id, self._conversation.summary_version)
        coverage = coverage_of(latest)
        self._put_back(edit.put_back, coverage.read_seq)
        back = self._held.keys() & edit.put_back
        if twice := back & {*edit.remove, *(each.id for each in edit.replace)}:
            raise _not_held(min(twice))
        removed = [self._take(id) for id in edit.remove]
        replaced = [(self._take(each.id), each.text) for each in edit.replace]
        for added in edit.add:
            self._write(
                Statement(kind=added.kind, text=added.text, sources=tuple(sorted(set(added.sources))))
            )
        last_seq = self._conversation.last_seq
        for old, text in replaced:
            new = self._write(
                Statement(kind=old.kind, text=text, sources=old.sources, replaces=(old.id,)), old
            )
            self.made.append(Correction("replaced", old, new.id, last_seq))
        self.made += [self._sparing(Correction("removed", old, None, last_seq)) for old in removed]
        written = [each.statement for each in self.made if each.action == "added"]
        missed = still_missed(self._connection, latest, written)
        return NewVersion("edit", list(self._held.values()), coverage, missed=missed, is_corrected=True)

    def _take(self, statement_id: str) -> Statement:
        if statement_id not in self._held:
            raise _not_held(statement_id)
        statement = self._held.pop(statement_id)
        # Only the latest edit of a statement is in force.
        self.ended += [Correction(action, statement) for action in ("added", "replaced", "removed")]
        return statement

    def _write(self, statement: Statement, old: Statement | None = None) -> Statement:
        settled = self._settle(statement, self._now, self._sources_of(statement), old)
        return self._lock(settled)

    def _lock(self, statement: Statement) -> Statement:
        self._held[statement.id] = locked = statement.model_copy(update={"locked": True})
        self.made.append(Correction("added", locked))
        return locked

    def _sparing(self, removal: Correction) -> Correction:
        """To remove one of two statements that say the same is not to remove what they say."""
        strike = self._strike(removal)
        twins = [each for each in self._held.values() if not each.locked and strike.covers(each)]
        return replace(removal, spared=sorted({seq for each in twins for seq in each.sources}))

    def _put_back(self, ids: Sequence[str], read_seq: int) -> None:
        if not ids:
            return
        stored = corrections.statements_by_id(self._connection, self._conversation.id, ids)
        listed = corrections.in_force(self._connection, self._conversation.id)
        strikes = [self._strike(each) for each in listed if each.action != "added"]
        for id in ids:
            statement = stored.pop(id, None)
            if statement is None or self._says(statement):
                raise InvalidRequestError(
                    f"Statement {id!r} cannot be put back: it is in the latest summary, "
                    "was erased or never there, or is named twice."
                )
            self._sources_of(statement)
            undone = [
                each.correction
                for each in strikes
                if each.correction.statement.id == id or (not statement.locked and each.covers(statement))
            ]
            self.ended += undone
            if statement.locked:
                self._lock(statement)
            elif undone and max(statement.sources, default=0) <= read_seq:
                self._held[id] = statement
            else:
                # A fold dropped it, and would again. Or it is from messages that the summary has yet to read.
                self._lock(statement.model_copy(update={"id": new_id("s", 5), "replaces": ()}))

    def _says(self, statement: Statement) -> bool:
        return any(
            (each.text, each.sources) == (statement.text, statement.sources) for each in self._held.values()
        )

    def _strike(self, correction: Correction) -> Strike:
        return Strike(self._connection, self._conversation.id, correction)

    def _sources_of(self, statement: Statement) -> list[HistoryMessage]:
        zone = self._conversation.zone
        cited = history_by_seq(self._connection, self._conversation.id, statement.sources, live=True)
        if missing := [seq for seq in statement.sources if seq not in cited]:
            raise InvalidRequestError(
                f"Message {missing[0]} cannot be a source: it is missing, unfinished, retired or erased."
            )
        return [cited[seq].in_zone(zone) for seq in statement.sources]


def _not_held(statement_id: str) -> InvalidRequestError:
    return InvalidRequestError(f"Statement {statement_id!r} is not in the latest summary, or is named twice.")
