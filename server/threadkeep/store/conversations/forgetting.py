"""The steps by which a phrase is forgotten. They are stored first, so any process can finish them.

A step names places, never the phrase. Its row stays, emptied, until the old bytes have been scrubbed.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Connection, select

from threadkeep.errors import NotFoundError
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.erasure import Erased, Parts, erase_parts
from threadkeep.store.conversations.records import lock_conversation
from threadkeep.store.conversations.tracing import Traces
from threadkeep.store.db.schema import forget_steps
from threadkeep.text.tokens import TokenCounter

_MESSAGES_A_STEP, _CHARS_A_STEP, _CUTS_A_STEP = 25, 500_000, 50
_PARTS = TypeAdapter(Parts)


class Step(NamedTuple):
    id: int
    conversation_id: str


def plan_steps(connection: Connection, actor: Actor, conversation_id: str | None, traces: Traces) -> None:
    by = {"owner": actor.owner, "key_id": actor.key_id}
    rows = [
        by | {"conversation_id": id, "parts": _PARTS.dump_python(step, mode="json", exclude_defaults=True)}
        for id, parts in traces.parts.items()
        for step in _in_steps(parts, [traces.sizes.get((id, seq), 0) for seq in parts.seqs])
    ]
    connection.execute(forget_steps.insert(), rows)
    record_event(
        connection, actor, "forget", conversation_id, conversations=len(traces.parts), counts=traces.counts
    )


def owed_steps(connection: Connection, owner: str | None) -> list[Step]:
    query = select(*forget_steps.c[Step._fields]).order_by(forget_steps.c.id)
    return list(map(Step._make, connection.execute(query.filter_by(owner=owner) if owner else query)))


def take_step(connection: Connection, step: Step, count: TokenCounter) -> Erased:
    """Does nothing if another process has taken it."""
    waiting = select(forget_steps).where(forget_steps.c.id == step.id, forget_steps.c.parts.is_not(None))
    row = connection.execute(waiting.with_for_update()).first()
    if row is None:
        return Erased()
    connection.execute(forget_steps.update().filter_by(id=step.id).values(parts=None))
    with suppress(NotFoundError):
        conversation = lock_conversation(connection, step.conversation_id)
        parts = _PARTS.validate_python(row.parts)
        erased = erase_parts(connection, conversation, parts, count)
        named = {"seqs": parts.seqs, "document_ids": parts.document_ids}
        actor = Actor(row.owner, row.key_id)
        record_event(connection, actor, "erase_phrase", conversation.id, **named, **erased.counts)
        return erased
    return Erased()


def close_steps(connection: Connection, steps: Sequence[Step]) -> None:
    connection.execute(forget_steps.delete().where(forget_steps.c.id.in_([step.id for step in steps])))


def _in_steps(parts: Parts, sizes: Sequence[int]) -> Iterator[Parts]:
    """Each is short enough not to keep turns waiting. What stands in every prompt goes first."""
    for start in range(0, len(parts.cuts), _CUTS_A_STEP):
        yield Parts(cuts=parts.cuts[start : start + _CUTS_A_STEP])
    seqs, chars = [], 0
    for seq, size in zip(parts.seqs, sizes, strict=True):
        seqs.append(seq)
        if (chars := chars + size) >= _CHARS_A_STEP or len(seqs) == _MESSAGES_A_STEP or seq == parts.seqs[-1]:
            yield Parts(seqs=seqs)
            seqs, chars = [], 0
    if parts.reasoning:
        yield Parts(reasoning=True)
    if parts.report_ids:
        yield Parts(report_ids=parts.report_ids)
    if parts.statement_ids:
        yield Parts(statement_ids=parts.statement_ids)
    for document_id in parts.document_ids:
        yield Parts(document_ids=[document_id])
