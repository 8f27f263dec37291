"""Summary versions. A statement is stored once, with the intervals of versions that hold it."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any

from sqlalchemy import Connection, Engine, Row, and_, bindparam, or_, select

from threadkeep.context.layout import summary_block, summary_text
from threadkeep.context.tokens import TokenCounter
from threadkeep.errors import NotFoundError
from threadkeep.objects import MissedSentence, Page, Reason, RemovedStatement, Statement, Summary, Why
from threadkeep.store.conversations import ConversationRecord, change_conversation, get_conversation
from threadkeep.store.dialects import insert_unless_present
from threadkeep.store.digests import statement_digest, summary_digest
from threadkeep.store.paging import page_of
from threadkeep.store.prepared import Prepared
from threadkeep.store.schema import intervals, messages, statements, summaries

_POSITIONS_PER_VERSION = 1_000_000

_WITH_INTERVALS = (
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
_CURRENT = Prepared(_WITH_INTERVALS.where(intervals.c.removed_in.is_(None)))
_IN_VERSION = _WITH_INTERVALS.where(
    intervals.c.added_in <= bindparam("version"),
    or_(intervals.c.removed_in.is_(None), intervals.c.removed_in > bindparam("version")),
)
_REMOVED_BY_VERSION = _WITH_INTERVALS.where(intervals.c.removed_in == bindparam("version"))
_VERSION = Prepared(
    select(summaries).where(
        summaries.c.conversation_id == bindparam("conversation"), summaries.c.version == bindparam("version")
    )
)
_CLOSE_INTERVAL = Prepared(
    intervals.update().where(
        intervals.c.conversation_id == bindparam("conversation"),
        intervals.c.added_in == bindparam("since"),
        intervals.c.statement_id == bindparam("statement"),
    )
)
_OPEN_INTERVALS = Prepared(
    select(intervals.c.statement_id, intervals.c.added_in).where(
        intervals.c.conversation_id == bindparam("conversation"), intervals.c.removed_in.is_(None)
    )
)
_ADD_STATEMENT = Prepared(partial(insert_unless_present, statements))
_ADD_INTERVAL = Prepared(intervals.insert())
_ADD_VERSION = Prepared(summaries.insert())


@dataclass(frozen=True)
class Coverage:
    """How far a version has read: whole messages to `through_seq`, and perhaps the start of `read_seq`."""

    through_seq: int = 0
    read_seq: int = 0
    read_offset: int = 0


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


def to_statement(row: Row[Any]) -> Statement:
    return Statement(
        id=row.id,
        kind=row.kind,
        text=row.text,
        sources=row.sources or (),
        supported=row.supported,
        locked=row.locked,
        replaces=row.replaces or (),
    )


def current_statements(connection: Connection, conversation: ConversationRecord) -> list[Statement]:
    return [to_statement(row) for row in _CURRENT.rows(connection, conversation=conversation.id)]


def committed_statements(connection: Connection, conversation: ConversationRecord) -> Sequence[Statement]:
    """`current_statements`, remembered by version. Not for a writer, whose version may yet be undone."""
    held = _remembered(connection.engine, conversation.number, conversation.summary_version)
    if conversation.summary_version and not held:
        held[:] = current_statements(connection, conversation)
    return held


@lru_cache(maxsize=256)
def _remembered(engine: Engine, conversation_number: int, version: int) -> list[Statement]:
    return []


def statements_in(connection: Connection, conversation_id: str, version: int) -> list[Statement]:
    return [
        to_statement(row)
        for row in connection.execute(_IN_VERSION, {"conversation": conversation_id, "version": version})
    ]


def version_row(connection: Connection, conversation_id: str, version: int) -> Row[Any] | None:
    row: Row[Any] | None = _VERSION.first(connection, conversation=conversation_id, version=version)
    return row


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
    return Coverage(row.through_seq, row.read_seq, row.read_offset) if row else Coverage()


def current_coverage(connection: Connection, conversation: ConversationRecord) -> Coverage:
    return coverage_of(version_row(connection, conversation.id, conversation.summary_version))


def add_version(
    connection: Connection, conversation: ConversationRecord, new: NewVersion, count: TokenCounter
) -> int:
    """Makes `new` the latest version of a locked conversation's summary, and returns its number."""
    version = conversation.summary_version + 1
    key = {"conversation_id": conversation.id}
    held: Mapping[str, int] = dict(_OPEN_INTERVALS.rows(connection, conversation=conversation.id))
    wanted = {statement.id for statement in new.statements}
    reasons = {statement.id: why for statement, why in new.removed}

    if gone := [
        {
            "conversation": conversation.id,
            "statement": id,
            "since": since,
            "removed_in": version,
            "why": reasons.get(id, "edited"),
        }
        for id, since in held.items()
        if id not in wanted
    ]:
        _CLOSE_INTERVAL.run(connection, *gone)

    written = {
        statement.id: statement
        for statement in (*new.statements, *(statement for statement, _ in new.removed))
    }
    if fresh := [statement for statement in written.values() if statement.id not in held]:
        # A restored statement is already stored, and only opens a new interval.
        _ADD_STATEMENT.run(
            connection,
            *[
                key | statement_row(statement, version * _POSITIONS_PER_VERSION + index)
                for index, statement in enumerate(fresh)
            ],
        )
        _ADD_INTERVAL.run(
            connection,
            *[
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
            "tokens": count(summary_block(new.statements)),
            "attempts": new.attempts,
            "created_at": datetime.now(UTC),
            "missed": list(new.missed) or None,
            "digest": summary_digest(version, coverage.through_seq, coverage.read_seq, wanted),
        },
    )
    change_conversation(
        connection, conversation, summary_version=version, summary_through_seq=coverage.through_seq
    )
    return version


def statement_row(statement: Statement, position: int) -> dict[str, Any]:
    return statement.model_dump() | {
        "sources": statement.sources or None,
        "replaces": statement.replaces or None,
        "position": position,
        "digest": statement_digest(statement),
    }


def get_summary(
    connection: Connection, conversation_id: str, owner: str | None, version: int | None = None
) -> Summary:
    """With no version, the latest. Version 0 is the empty summary that every conversation starts with."""
    conversation = get_conversation(connection, conversation_id, owner)
    version = conversation.summary_version if version is None else version
    if version == 0:
        return Summary()
    row = version_row(connection, conversation_id, version)
    if row is None:
        raise NotFoundError(
            f"There is no summary version {version}. An erasure removes those that covered the message."
        )
    return _to_summary(connection, row)


def list_summaries(
    connection: Connection,
    conversation_id: str,
    owner: str | None,
    *,
    after: int | None = None,
    before: int | None = None,
    limit: int = 100,
) -> Page[Summary]:
    get_conversation(connection, conversation_id, owner)
    query = select(summaries).where(
        summaries.c.conversation_id == conversation_id, summaries.c.version > (after or 0)
    )
    if before is not None:
        query = query.where(summaries.c.version < before)
    backwards = before is not None and after is None
    rows = connection.execute(
        query.order_by(summaries.c.version.desc() if backwards else summaries.c.version).limit(limit + 1)
    ).all()
    return page_of(
        [_to_summary(connection, row) for row in rows],
        limit,
        lambda summary: summary.version,
        backwards=backwards,
    )


def _to_summary(connection: Connection, row: Row[Any]) -> Summary:
    at = {"conversation": row.conversation_id, "version": row.version}
    held = connection.execute(_IN_VERSION, at).all()
    listed = [to_statement(statement) for statement in held]
    return Summary(
        version=row.version,
        through_seq=row.through_seq,
        reason=row.reason,
        model=row.model,
        tokens=row.tokens,
        attempts=row.attempts,
        created_at=row.created_at,
        text=summary_text(listed),
        statements=listed,
        added=[statement.id for statement in held if statement.added_in == row.version],
        removed=[
            RemovedStatement(id=gone.id, text=gone.text, why=gone.why)
            for gone in connection.execute(_REMOVED_BY_VERSION, at)
        ],
        missed=_missed_sentences(connection, row.conversation_id, row.missed or []),
    )


def _missed_sentences(
    connection: Connection, conversation_id: str, spans: Sequence[Sequence[int]]
) -> list[MissedSentence]:
    query = select(messages.c.seq, messages.c.content).where(
        messages.c.conversation_id == conversation_id, messages.c.seq.in_({seq for seq, _, _ in spans})
    )
    texts: Mapping[int, str] = dict(connection.execute(query).all()) if spans else {}
    return [MissedSentence(seq=seq, text=texts.get(seq, "")[start:end]) for seq, start, end in spans]
