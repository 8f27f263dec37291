"""A call with its results, as stored: which calls are open, and where a group begins and ends."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, func, select

from threadkeep.errors import InvalidRequestError
from threadkeep.objects import Message, SeqRange
from threadkeep.store.db.schema import messages

_IS_RESULT = messages.c.role == "tool"


def link_results(added: Sequence[Message], call_seq: int = 0, open_ids: Collection[str] = ()) -> None:
    """Points each result among these new messages at its call, or refuses it."""
    waiting = set(open_ids)
    for message in added:
        if message.role != "tool":
            call_seq, waiting = message.seq, {call.id for call in message.tool_calls}
        elif message.status == "erased":
            message.reply_to = call_seq
        elif message.tool_call_id in waiting:
            waiting.remove(message.tool_call_id)
            message.reply_to = call_seq
        else:
            raise InvalidRequestError(
                f"No call with the id `{message.tool_call_id}` is waiting for a result. It is unknown, "
                "has been answered or erased, or was closed as not run by what was said after it."
            )


def open_calls(connection: Connection, conversation_id: str) -> tuple[int, set[str]]:
    """The latest reply's `seq`, and the ids of its calls that may still be answered."""
    live = select(*messages.c["seq", "tool_calls", "tool_call_id"]).filter_by(
        conversation_id=conversation_id, retired=False
    )
    last = connection.execute(live.where(~_IS_RESULT).order_by(messages.c.seq.desc()).limit(1)).first()
    if not (last and last.tool_calls):
        return last.seq if last else 0, set()
    answered = {row.tool_call_id for row in connection.execute(live.where(messages.c.seq > last.seq))}
    return last.seq, {call["id"] for call in last.tool_calls} - answered


def before_its_group(connection: Connection, conversation_id: str, seq: int) -> int:
    """The last message to keep, so that a cut after `seq` parts no call from its results."""
    following = select(messages.c.role, messages.c.reply_to).filter_by(
        conversation_id=conversation_id, retired=False
    )
    row = connection.execute(following.where(messages.c.seq > seq).order_by(messages.c.seq).limit(1)).first()
    return min(seq, row.reply_to - 1) if row and row.role == "tool" and row.reply_to else seq


def with_their_groups(connection: Connection, conversation_id: str, seqs: Collection[int]) -> set[int]:
    """These messages, and the calls and results that belong with them, retired or not."""
    own = select(*messages.c["seq", "role", "reply_to"]).filter_by(conversation_id=conversation_id)
    named = own.where(messages.c.seq.in_(seqs), _IS_RESULT | messages.c.tool_calls.is_not(None))
    calls = {(row.role == "tool" and row.reply_to) or row.seq for row in connection.execute(named)}
    if not calls:
        return set(seqs)
    results = own.where(messages.c.seq > min(calls), _IS_RESULT, messages.c.reply_to.in_(calls))
    return {*seqs, *calls, *connection.scalars(results)}


def with_their_beginnings(connection: Connection, conversation_id: str, seqs: Collection[int]) -> set[int]:
    """These messages, and the retired replies that they went on from, whose text they hold."""
    begun_at = messages.c.extras["begun"]["seq"].as_integer()
    own = select(begun_at).where(messages.c.conversation_id == conversation_id, begun_at.is_not(None))
    found, newest = set(), set(seqs)
    while newest:
        found |= newest
        newest = set(connection.scalars(own.where(messages.c.seq.in_(newest)))) - found
    return found


def groups_between(connection: Connection, conversation_id: str, first: int, last: int) -> list[SeqRange]:
    """From call to last result, for each live group that has a message in this range."""
    live = {"conversation_id": conversation_id, "retired": False}
    following = select(func.min(messages.c.seq)).filter_by(**live).where(messages.c.seq > last, ~_IS_RESULT)
    spans = select(messages.c.reply_to, func.max(messages.c.seq)).filter_by(**live)
    spans = spans.where(_IS_RESULT, messages.c.seq >= first, messages.c.reply_to.is_not(None))
    if end := connection.scalar(following):
        spans = spans.where(messages.c.seq < end)
    return [(call, end) for call, end in connection.execute(spans.group_by(messages.c.reply_to))]
