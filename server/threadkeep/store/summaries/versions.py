"""Summary versions. A statement is stored once, with the intervals of versions that hold it."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, and_, bindparam, or_, select

from threadkeep.context.layout import summary_block
from threadkeep.objects import Intervention, Reason, Statement, Why
from threadkeep.store.audit.digests import summary_digest
from threadkeep.store.conversations.records import ConversationRecord, change_conversation
from threadkeep.store.db.cache import cache_of
from threadkeep.store.db.dialects import insert_unless_present
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import POSITIONS_PER_VERSION, intervals, statements, summaries
from threadkeep.store.summaries.corrections import in_force
from threadkeep.store.summaries.reapplying import reapplied
from threadkeep.store.summaries.statement_rows import statement_row, to_statement
from threadkeep.text.tokens import TokenCounter

WITH_INTERVALS = (
    select(statements, intervals.c.added_in, intervals.c.why)
    .join(
        intervals,
        and_(
            intervals.c.conversation_id == statements.c.conversation_id,
            intervals.c.statement_id == statements.c.id,
        ),
    )
    .where(intervals.c.conversation_id == bindparam("conversation"))
    .order_by(statements.c.position)
)
_CURRENT = Prepared(WITH_INTERVALS.where(intervals.c.removed_in.is_(None)))
IN_VERSION = WITH_INTERVALS.where(
    intervals.c.added_in <= bindparam("version"),
    or_(intervals.c.removed_in.is_(None), intervals.c.removed_in > bindparam("version")),
)
_VERSION = Prepared(
    select(summaries).where(
        summaries.c.conversation_id == bindparam("conversation"), summaries.c.version == bindparam("version")
    )
)
_IS_UNCLOSED = and_(
    intervals.c.conversation_id == bindparam("conversation"), intervals.c.removed_in.is_(None)
)
_CLOSE_INTERVALS = intervals.update().where(
    _IS_UNCLOSED, intervals.c.statement_id.in_(bindparam("ids", expanding=True))
)
_HELD_IDS = Prepared(select(intervals.c.statement_id).where(_IS_UNCLOSED))
# With RETURNING, SQLAlchemy sends many rows as one statement.
_ADD_STATEMENTS = {
    dialect: insert_unless_present(statements, dialect).returning(statements.c.id)
    for dialect in ("sqlite", "postgresql")
}
_ADD_INTERVALS = intervals.insert().returning(intervals.c.added_in)
_ADD_VERSION = Prepared(summaries.insert())


@dataclass(frozen=True)
class Coverage:
    """How far a version has read: whole messages to `through_seq`, and perhaps the start of `read_seq`."""

    through_seq: int = 0
    read_seq: int = 0
    read_offset: int = 0
    shown_after: int | None = None
    """Set if it reaches into the recent share, which begins after this `seq`."""


@dataclass(frozen=True)
class NewVersion:
    reason: Reason
    statements: Sequence[Statement]
    coverage: Coverage
    removed: Sequence[tuple[Statement, Why]] = ()
    """Why statements went. Any other that is gone was `edited`."""
    model: str | None = None
    attempts: int = 0
    missed: Sequence[tuple[int, int, int]] = field(default_factory=tuple)
    stepped_in: Mapping[Intervention, int] = field(default_factory=dict)
    """How often the server overruled the model that wrote it, by cause."""
    is_corrected: bool = False
    """People's corrections are applied already. If not, `add_version` applies them."""


def current_statements(connection: Connection, conversation: ConversationRecord) -> Sequence[Statement]:
    cache, key = cache_of(connection), ("statements", conversation.number, conversation.summary_version)
    held: Sequence[Statement] | None = cache.get(key) if conversation.summary_version else ()
    if held is None:
        cache.put(
            key, held := tuple(map(to_statement, _CURRENT.rows(connection, conversation=conversation.id)))
        )
    return held


def statements_in(connection: Connection, conversation_id: str, version: int) -> list[Statement]:
    return [
        to_statement(row)
        for row in connection.execute(IN_VERSION, {"conversation": conversation_id, "version": version})
    ]


def version_row(connection: Connection, conversation_id: str, version: int) -> Any:
    return _VERSION.first(connection, conversation=conversation_id, version=version)


def version_numbers(connection: Connection, conversation_id: str) -> list[int]:
    query = select(summaries.c.version).filter_by(conversation_id=conversation_id)
    return list(connection.scalars(query.order_by(summaries.c.version)))


def statement_ids_by_version(
    connection: Connection, conversation_id: str
) -> Iterator[tuple[Row[Any], frozenset[str]]]:
    """Each version's row, ascending, with the ids that it holds. One pass, however many versions."""
    spans = connection.execute(select(intervals).filter_by(conversation_id=conversation_id)).all()
    waiting = deque(sorted(spans, key=lambda span: span.added_in))
    held: list[Row[Any]] = []
    query = select(summaries).filter_by(conversation_id=conversation_id).order_by(summaries.c.version)
    for row in connection.execute(query).all():
        while waiting and waiting[0].added_in <= row.version:
            held.append(waiting.popleft())
        held = [span for span in held if span.removed_in is None or span.removed_in > row.version]
        yield row, frozenset(span.statement_id for span in held)


def coverage_of(row: Row[Any] | None) -> Coverage:
    return Coverage(row.through_seq, row.read_seq, row.read_offset, row.shown_after) if row else Coverage()


def current_coverage(connection: Connection, conversation: ConversationRecord) -> Coverage:
    return coverage_of(version_row(connection, conversation.id, conversation.summary_version))


def add_version(
    connection: Connection, conversation: ConversationRecord, new: NewVersion, count: TokenCounter
) -> int:
    """Makes `new` the latest version of a locked conversation's summary, and returns its number."""
    new = new if new.is_corrected else with_corrections(connection, conversation, new)
    version = conversation.summary_version + 1
    key = {"conversation_id": conversation.id}
    held = {id for (id,) in _HELD_IDS.rows(connection, conversation=conversation.id)}
    wanted = {statement.id for statement in new.statements}
    reasons = {statement.id: why for statement, why in new.removed}

    gone = defaultdict[Why, list[str]](list)
    for id in held - wanted:
        gone[reasons.get(id, "edited")].append(id)
    for why, ids in gone.items():
        closing = {"conversation": conversation.id, "ids": ids, "removed_in": version, "why": why}
        connection.execute(_CLOSE_INTERVALS, closing)

    written = {
        statement.id: statement
        for statement in (*new.statements, *(statement for statement, _ in new.removed))
    }
    if fresh := [statement for statement in written.values() if statement.id not in held]:
        # A restored statement is already stored, and only opens a new interval.
        connection.execute(
            _ADD_STATEMENTS[connection.dialect.name],
            [
                key | statement_row(statement, version * POSITIONS_PER_VERSION + index)
                for index, statement in enumerate(fresh)
            ],
        )
        connection.execute(
            _ADD_INTERVALS,
            [
                key
                | {"statement_id": statement.id, "added_in": version}
                | (
                    {"removed_in": None, "why": None}
                    if statement.id in wanted
                    else {"removed_in": version, "why": reasons[statement.id]}
                )
                for statement in fresh
            ],
        )

    coverage = new.coverage
    _ADD_VERSION.run(
        connection,
        key
        | vars(coverage)
        | {
            "version": version,
            "reason": new.reason,
            "model": new.model,
            "tokens": count(summary_block(new.statements, conversation.zone)),
            "attempts": new.attempts,
            "created_at": datetime.now(UTC),
            "missed": list(new.missed) or None,
            "stepped_in": dict(new.stepped_in) or None,
            "digest": summary_digest(version, coverage.through_seq, coverage.read_seq, wanted),
        },
    )
    change_conversation(
        connection, conversation, summary_version=version, summary_through_seq=coverage.through_seq
    )
    return version


def with_corrections(
    connection: Connection, conversation: ConversationRecord, new: NewVersion, last_seq: int | None = None
) -> NewVersion:
    """What people took out is out again, and what they wrote is in. For a fork, only up to `last_seq`."""
    listed = in_force(connection, conversation.id)
    if not listed and not any(each.locked for each in new.statements):
        return replace(new, is_corrected=True)
    seen = {each.id for each in current_statements(connection, conversation)}
    before = current_coverage(connection, conversation)
    is_a_fold = new.reason in ("fold", "compress", "fallback")
    kept = reapplied(
        connection,
        conversation.id,
        listed,
        new.statements,
        seen=seen,
        just_read=range(before.through_seq + 1, new.coverage.read_seq + 1) if is_a_fold else range(0),
        last_seq=conversation.last_seq if last_seq is None else last_seq,
    )
    # A fold lists what it wrote in vain, so that a person can see it and put it back.
    known = seen | {each.id for each in kept}
    in_vain = [each for each in new.statements if is_a_fold and each.id not in known]
    removed: list[tuple[Statement, Why]] = [(each, "edited") for each in in_vain]
    return replace(new, statements=kept, removed=[*new.removed, *removed], is_corrected=True)
