"""A Responses request's `instructions` head the stored system prompt, but hold for that request alone."""

from sqlalchemy import Connection, select

from threadkeep.store.audit.receipts import intact_receipts
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db.schema import messages, receipts, revisions

_ROWS_SEARCHED = 200
_OWN_SYSTEM = messages.c.extras["own_system"].as_string()


def lasting_system(
    connection: Connection, conversation: ConversationRecord, at: int | None = None
) -> str | None:
    """The system prompt of the reply `at`, or else today's, less what held for one turn alone."""
    id, system, last = conversation.id, conversation.system, conversation.last_seq
    if at and (then := _system_of(connection, id, at)):
        [system], last = then, at
    if not system:
        return None
    # Turns from the page or the API may have followed, and they leave the prompt as it is.
    recent = (messages.c.conversation_id == id, messages.c.seq.between(last - _ROWS_SEARCHED, last))
    query = select(messages.c.seq, _OWN_SYSTEM).where(*recent, _OWN_SYSTEM.is_not(None))
    for seq, own in connection.execute(query.order_by(messages.c.seq.desc()).limit(1)).all():
        is_unchanged = _system_of(connection, id, seq) in ([], [system])
        if is_unchanged and f"{system}\n\n".startswith(f"{own}\n\n"):
            return system[len(own) + 2 :] or None
    return system


def _system_of(connection: Connection, conversation_id: str, seq: int) -> list[str | None]:
    """Empty if the reply has no receipt to tell it."""
    own = (receipts.c.conversation_id == conversation_id, receipts.c.seq == seq)
    system = select(revisions.c.system).filter_by(conversation_id=conversation_id)
    return [
        connection.scalar(system.filter_by(revision=receipt.plan.revision))
        for receipt in list(intact_receipts(connection, *own))
    ]
