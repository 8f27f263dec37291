"""Keeps the answer to an `ask` under its key. The row is made first, and is the lease on finding it.

An erasure deletes the rows of every conversation whose text they may draw on, the unanswered ones too.
"""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, select

from threadkeep.bodies import TurnRequest
from threadkeep.context.history import HistoryMessage
from threadkeep.context.layout import prompt_sha256
from threadkeep.context.pictures import marked
from threadkeep.errors import ConflictError
from threadkeep.objects import Answer
from threadkeep.store.audit.rebuilding import prompt_of
from threadkeep.store.audit.receipts import (
    NewReceipt,
    Plan,
    outside_sources_stand,
    own_sources_stand,
    show_options,
)
from threadkeep.store.conversations.records import (
    ConversationRecord,
    get_conversation,
    lock_conversation,
    lock_row,
)
from threadkeep.store.db.schema import answer_links, answers, revisions
from threadkeep.store.turns.pictures import pictures_of


@dataclass(frozen=True)
class AnswerLease:
    id: int
    """Never used twice, so a holder that has lost its row can write to no other."""
    asked_at: datetime


def look_up(connection: Connection, conversation_id: str, owner: str, request: TurnRequest) -> Answer | bool:
    """The kept answer, less `parsed`. Else whether someone is finding it just now."""
    get_conversation(connection, conversation_id, owner)
    row = connection.execute(
        select(answers).filter_by(conversation_id=conversation_id, key=request.key)
    ).first()
    if row is None or (row.content is None and row.lease_until < time.time()):
        return False
    if row.request != _stored(request):
        raise ConflictError("This key was already used for another question. Give each `ask` a new key.")
    return True if row.content is None else _answer(connection, row, request)


def claim_key(
    connection: Connection, conversation_id: str, owner: str, request: TurnRequest, lease_seconds: float
) -> AnswerLease | None:
    """None if another request has come first."""
    lock_conversation(connection, conversation_id, owner)
    this_key = {"conversation_id": conversation_id, "key": request.key}
    connection.execute(answers.delete().filter_by(**this_key).where(answers.c.lease_until < time.time()))
    if connection.scalar(select(answers.c.id).filter_by(**this_key)):
        return None
    now = datetime.now(UTC)
    row = answers.insert().values(
        **this_key, request=_stored(request), created_at=now, lease_until=time.time() + lease_seconds
    )
    return AnswerLease(connection.execute(row.returning(answers.c.id)).scalar_one(), now)


def renew(connection: Connection, lease: AnswerLease, lease_seconds: float) -> None:
    held = answers.update().filter_by(id=lease.id, content=None)
    connection.execute(held.values(lease_until=time.time() + lease_seconds))


def release(connection: Connection, lease: AnswerLease) -> None:
    connection.execute(answers.delete().filter_by(id=lease.id, content=None))


def check_sources_stand(connection: Connection, as_read: ConversationRecord, plan: Plan) -> None:
    """`as_read` has the system prompt that was sent. Forget cuts that in place, under the same revision."""
    get_conversation(connection, conversation_id := as_read.id)
    system = select(revisions.c.system).filter_by(conversation_id=conversation_id, revision=plan.revision)
    if not (
        connection.scalar(system) == as_read.system
        and own_sources_stand(connection, conversation_id, plan)
        and outside_sources_stand(connection, conversation_id, plan)
    ):
        raise ConflictError("A part of the prompt was erased while the model was answering. Ask again.")


def keep_answer(
    connection: Connection,
    lease: AnswerLease,
    as_read: ConversationRecord,
    answer: Answer,
    receipt: NewReceipt,
) -> None:
    lock_row(connection, as_read.id)
    check_sources_stand(connection, as_read, receipt.plan)
    kept = (
        answers.update()
        .filter_by(id=lease.id)
        .values(
            content=answer.content,
            status=answer.status,
            usage=answer.usage.model_dump(),
            plan=receipt.plan.model_dump(mode="json", exclude_defaults=True),
            sha256=bytes.fromhex(receipt.sha256),
            lease_until=None,
        )
    )
    if connection.execute(kept).rowcount and (linked := receipt.plan.linked_ids()):
        connection.execute(answer_links.insert(), [{"answer_id": lease.id, "source_id": id} for id in linked])


def drop_answers(connection: Connection, source_id: str) -> None:
    """Call it after erasing from this conversation or profile, which waits for an answer being kept."""
    connection.execute(answers.delete().filter_by(conversation_id=source_id))
    linked = select(answer_links.c.answer_id).filter_by(source_id=source_id)
    connection.execute(answers.delete().where(answers.c.id.in_(linked)))


def _stored(request: TurnRequest) -> dict[str, Any]:
    images = {"images": request.images} if request.images else {}
    return {"content": request.content} | images | request.options.model_dump(exclude_defaults=True)


def _answer(connection: Connection, row: Row[Any], request: TurnRequest) -> Answer:
    plan, question = Plan.model_validate(row.plan), None
    if request.text is not None:
        question = HistoryMessage("user", marked(request.text, request.images))
        question.images = pictures_of(connection, row.conversation_id, request.images)
    prompt = prompt_of(connection, row.conversation_id, plan, request.options, row.created_at, question)
    # The prompt may have held the beginning of a reply that has since grown.
    is_exact = prompt and prompt_sha256(prompt) == row.sha256.hex()
    receipt = plan.receipt(row.conversation_id, prompt if is_exact else None, row.sha256.hex())
    show_options(receipt, request.options)
    return Answer(content=row.content, status=row.status, usage=row.usage, receipt=receipt)
