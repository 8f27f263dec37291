"""What people have done to a summary, kept apart from its versions so that it outlasts them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, and_, bindparam, or_, select

from threadkeep.context.history import calls_as_text
from threadkeep.context.pictures import marked
from threadkeep.objects import Statement, ToolCall
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db.dialects import insert_unless_present, literals
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import corrections, intervals, messages, statements
from threadkeep.store.summaries.statement_rows import statement_row, to_statement
from threadkeep.text.repeats import without_words_of

Action = Literal["added", "replaced", "removed"]

_ALL = (
    select(statements, *(column for column in corrections.c if column.name != "conversation_id"))
    .join_from(corrections, statements)
    .where(corrections.c.conversation_id == bindparam("conversation"))
    .order_by(statements.c.position, corrections.c.made_in)
)
_IN_FORCE = Prepared(_ALL.where(corrections.c.ended_in.is_(None)))
_END = corrections.update().where(
    corrections.c.conversation_id == bindparam("conversation"),
    corrections.c.statement_id == bindparam("statement"),
    corrections.c.action == bindparam("did"),
    corrections.c.ended_in.is_(None),
)


@dataclass(frozen=True)
class Correction:
    """The columns of `corrections` say what the fields mean."""

    action: Action
    statement: Statement
    successor_id: str | None = None
    through_seq: int = 0
    spared: Sequence[int] = ()
    ended_in: int | None = None
    by_restore: bool = False

    @property
    def key(self) -> tuple[str, Action]:
        return self.statement.id, self.action

    def applies(self, live: Collection[int]) -> bool:
        """A rewind of its source suspends it. What is removed stays so while any source is left."""
        sources = self.statement.sources
        found = [seq in live for seq in sources]
        return any(found) if sources and self.action == "removed" else all(found)


def in_force(connection: Connection, conversation_id: str) -> list[Correction]:
    """Suspended ones too. In the order of their statements."""
    return list(map(_to_correction, _IN_FORCE.rows(connection, conversation=conversation_id)))


def in_force_at(connection: Connection, conversation_id: str, version: int) -> list[Correction]:
    query = _ALL.where(
        corrections.c.made_in <= version,
        or_(corrections.c.ended_in.is_(None), corrections.c.ended_in > version),
    )
    return list(map(_to_correction, connection.execute(query, {"conversation": conversation_id})))


def changed_since(connection: Connection, conversation_id: str, version: int) -> set[str]:
    """The statements that a person has added, replaced or removed in a later version, and left so."""
    query = select(corrections.c.statement_id).filter_by(conversation_id=conversation_id, by_restore=False)
    return set(connection.scalars(query.where(corrections.c.made_in > version)))


def live_sources(connection: Connection, conversation_id: str, listed: Iterable[Correction]) -> set[int]:
    return live_among(connection, conversation_id, {seq for each in listed for seq in each.statement.sources})


def live_among(connection: Connection, conversation_id: str, cited: set[int]) -> set[int]:
    if not cited:
        return set()
    query = select(messages.c.seq).filter_by(conversation_id=conversation_id, retired=False)
    return set(connection.scalars(query.where(_among(cited), messages.c.status != "erased")))


def statements_by_id(
    connection: Connection, conversation_id: str, ids: Iterable[str]
) -> dict[str, Statement]:
    query = select(statements).filter_by(conversation_id=conversation_id).where(statements.c.id.in_(set(ids)))
    return {row.id: to_statement(row) for row in connection.execute(query)}


def record(
    connection: Connection,
    conversation_id: str,
    version: int,
    made: Iterable[Correction],
    ended: Iterable[Correction] = (),
    *,
    by_restore: bool = False,
) -> None:
    """Their statements must be stored already."""
    if endings := [
        {"conversation": conversation_id, "statement": each.statement.id, "did": each.action}
        for each in ended
    ]:
        connection.execute(_END.values(ended_in=version, by_restore=by_restore), endings)
    if rows := [
        {
            "conversation_id": conversation_id,
            "statement_id": each.statement.id,
            "action": each.action,
            "made_in": version,
            "successor_id": each.successor_id,
            "through_seq": each.through_seq,
            "spared": list(each.spared) or None,
        }
        for each in {each.key: each for each in made}.values()
    ]:
        connection.execute(corrections.insert(), rows)


def corrections_for_fork(
    connection: Connection, parent_id: str, child: ConversationRecord
) -> list[Correction]:
    """Those whose sources the fork has."""
    listed = in_force(connection, parent_id)
    live = live_sources(connection, child.id, listed)
    return [
        replace(
            each,
            through_seq=min(each.through_seq, child.last_seq),
            spared=[seq for seq in each.spared if seq <= child.last_seq],
        )
        for each in listed
        if live.issuperset(each.statement.sources)
    ]


def copy_corrections(
    connection: Connection, parent_id: str, child_id: str, version: int, copied: Sequence[Correction]
) -> None:
    successors = statements_by_id(connection, parent_id, filter(None, (each.successor_id for each in copied)))
    if needed := [*(each.statement for each in copied), *successors.values()]:
        connection.execute(
            insert_unless_present(statements, connection.dialect.name),
            [statement_row(each, place) | {"conversation_id": child_id} for place, each in enumerate(needed)],
        )
    record(connection, child_id, version, copied)


def erase_corrections(
    connection: Connection, conversation_id: str, seqs: set[int], statement_ids: set[str]
) -> None:
    """Deletes those of these statements, and those that cite these messages, ended ones too.

    What a person replaced with one of the statements stays struck out.
    """
    rows = connection.execute(_ALL, {"conversation": conversation_id}).all()
    if orphaned := [{"gone": row.successor_id} for row in rows if row.successor_id in statement_ids]:
        replaced = corrections.update().filter_by(
            conversation_id=conversation_id, successor_id=bindparam("gone")
        )
        connection.execute(replaced.values(successor_id=None), orphaned)
    if citing := [
        {"statement": row.id}
        for row in rows
        if row.id in statement_ids or not seqs.isdisjoint(row.sources or ())
    ]:
        theirs = corrections.delete().filter_by(
            conversation_id=conversation_id, statement_id=bindparam("statement")
        )
        connection.execute(theirs, citing)


def delete_unused_statements(connection: Connection, conversation_id: str, erased: str) -> None:
    """After an erasure, those that no version holds and no correction in force needs.

    A summariser may have put words of the `erased` text into one that is needed. Those become gaps.
    """
    own = statements.c.conversation_id == conversation_id
    in_no_version = statements.c.id.not_in(
        select(intervals.c.statement_id).filter_by(conversation_id=conversation_id)
    )
    needing = and_(corrections.c.conversation_id == conversation_id, corrections.c.ended_in.is_(None))
    connection.execute(
        statements.delete().where(
            own,
            in_no_version,
            statements.c.id.not_in(select(corrections.c.statement_id).where(needing)),
            statements.c.id.not_in(
                select(corrections.c.successor_id).where(needing, corrections.c.successor_id.is_not(None))
            ),
        )
    )
    for row in connection.execute(select(statements).where(own, in_no_version, ~statements.c.locked)).all():
        old = to_statement(row)
        sources = texts_of(connection, conversation_id, old.sources).values()
        if (text := without_words_of(old.text, erased, sources)) != old.text:
            values = statement_row(reworded(old, text), row.position)
            connection.execute(statements.update().where(own, statements.c.id == old.id).values(values))


def reworded(statement: Statement, text: str, **changes: Any) -> Statement:
    dates = tuple(each for each in statement.dates if each.words in text)
    return statement.model_copy(update={"text": text, "dates": dates, **changes})


def texts_of(connection: Connection, conversation_id: str, seqs: Collection[int]) -> Mapping[int, str]:
    """As a fold reads them."""
    query = select(*messages.c["seq", "content", "images", "tool_calls"]).filter_by(
        conversation_id=conversation_id
    )
    rows = connection.execute(query.where(_among(seqs))) if seqs else ()
    return {
        seq: calls_as_text(marked(content, images), [ToolCall(**each) for each in calls or ()])
        for seq, content, images, calls in rows
    }


def _among(seqs: Collection[int]) -> ColumnElement[bool]:
    return messages.c.seq.in_(literals(seqs))


def _to_correction(row: Row[Any]) -> Correction:
    return Correction(
        row.action,
        to_statement(row),
        row.successor_id,
        row.through_seq,
        row.spared or (),
        row.ended_in,
        row.by_restore,
    )
