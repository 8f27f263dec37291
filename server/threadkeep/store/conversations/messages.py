"""Reading and appending messages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    ColumnElement,
    ColumnExpressionArgument,
    Connection,
    Row,
    Select,
    Text,
    and_,
    bindparam,
    cast,
    func,
    select,
)

from threadkeep.bodies import NewMessage
from threadkeep.context.budget import Budget
from threadkeep.errors import ConflictError, NotFoundError
from threadkeep.objects import Error, Message, Page, Usage
from threadkeep.store.audit.digests import message_digest, tool_use
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.records import (
    ConversationRecord,
    change_conversation,
    get_conversation,
    lock_conversation,
)
from threadkeep.store.conversations.sealed_keys import is_sealed, sealed
from threadkeep.store.db.dialects import bytes_in
from threadkeep.store.db.paging import numbered_page, rows_that_fit
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import messages
from threadkeep.store.search import indexing
from threadkeep.store.turns.groups import link_results, open_calls
from threadkeep.store.turns.history import check_pins

_TITLE_CHARS = 60

INSERT = Prepared(messages.insert())
IS_THE_MESSAGE = and_(
    messages.c.conversation_id == bindparam("conversation"), messages.c.seq == bindparam("at")
)
_ONE = select(messages).where(IS_THE_MESSAGE)


def bytes_of_message(dialect: str) -> ColumnElement[int]:
    first, *others = (
        func.coalesce(bytes_in(cast(column, Text), dialect), 0)
        for column in messages.c["content", "tool_calls", "metadata", "extras"]
    )
    return sum(others, first)


def to_message(row: Row[Any]) -> Message:
    columns = row._mapping
    usage = None
    if columns["input_tokens"] is not None:
        usage = Usage(
            input_tokens=columns["input_tokens"],
            cached_tokens=columns["cached_tokens"],
            output_tokens=columns["output_tokens"],
            estimated=columns["usage_estimated"],
        )
    error = columns["error"] and Error(**columns["error"])
    images = list(filter(None, columns["images"] or ()))
    return Message.model_validate(
        {
            **columns,
            "metadata": columns["metadata"] or {},
            "key": None if is_sealed(columns["key"] or "") else columns["key"],
            "error": error,
            "usage": usage,
            "images": images,
            "tool_calls": columns["tool_calls"] or [],
        }
    )


def digest_of(message: Message) -> bytes | None:
    if not message.is_final:
        return None
    return message_digest(
        message.seq,
        message.role,
        message.name,
        message.status,
        message.created_at,
        message.content,
        images=message.images,
        tools=tool_use(message),
    )


def new_row(
    conversation_id: str, message: Message, tokens: int | None = None, tokenizer: str | None = None
) -> dict[str, Any]:
    """The row for a message that has no usage or error yet."""
    return {
        "conversation_id": conversation_id,
        "seq": message.seq,
        "role": message.role,
        "name": message.name,
        "content": message.content,
        "status": message.status,
        "key": message.key,
        "reply_to": message.reply_to,
        "metadata": message.metadata or None,
        "images": message.images or None,
        "pinned": message.pinned,
        "created_at": message.created_at,
        "tokens": tokens,
        "tokenizer": tokenizer,
        "digest": digest_of(message),
        "tool_calls": calls_column(message),
        "tool_call_id": message.tool_call_id,
        "is_error": message.is_error,
    }


def calls_column(message: Message) -> list[dict[str, str]] | None:
    return [call.model_dump() for call in message.tool_calls] if message.tool_calls else None


def says_the_same(stored: Message, wanted: NewMessage) -> bool:
    return stored.role == wanted.role and (
        stored.status == "erased"
        or (stored.content, stored.tool_calls, stored.tool_call_id, stored.is_error)
        == (wanted.content, wanted.calls, wanted.tool_call_id, wanted.is_error)
    )


def title_columns(conversation: ConversationRecord, added: Sequence[Message]) -> dict[str, Any]:
    """An untitled conversation is named after the next message from its user."""
    return title_from(added) if conversation.title is None else {}


def title_from(added: Sequence[Message]) -> dict[str, Any]:
    first = next((message for message in added if message.role == "user" and message.content.strip()), None)
    if first is None:
        return {}
    words = " ".join(first.content.lstrip()[: _TITLE_CHARS * 4].split())
    return {
        "title": words if len(words) <= _TITLE_CHARS else words[: _TITLE_CHARS - 1] + "…",
        "title_seq": first.seq,
    }


def get_message(connection: Connection, conversation_id: str, seq: int) -> Message:
    row = connection.execute(_ONE, {"conversation": conversation_id, "at": seq}).first()
    if row is None:
        raise NotFoundError(f"This conversation has no message {seq}.")
    return to_message(row)


def find_messages(
    connection: Connection,
    conversation_id: str,
    *conditions: ColumnExpressionArgument[bool],
    limit: int | None = None,
    newest_first: bool = False,
) -> list[Message]:
    query = _in_order(conversation_id, conditions, newest_first).limit(limit)
    return [to_message(row) for row in connection.execute(query)]


def messages_that_fit(
    connection: Connection,
    conversation_id: str,
    *conditions: ColumnExpressionArgument[bool],
    limit: int,
    newest_first: bool = False,
) -> int:
    """The `limit` for a `find_messages` that must stay within a page's bytes."""
    query = _in_order(conversation_id, conditions, newest_first)
    return rows_that_fit(connection, query, bytes_of_message(connection.dialect.name), limit)


def _in_order(
    conversation_id: str, conditions: Sequence[ColumnExpressionArgument[bool]], newest_first: bool
) -> Select[*tuple[Any, ...]]:
    query = select(messages).where(messages.c.conversation_id == conversation_id, *conditions)
    return query.order_by(messages.c.seq.desc() if newest_first else messages.c.seq)


def find_by_keys(
    connection: Connection, conversation_id: str, keys: Sequence[str]
) -> dict[str | None, Message]:
    """A message whose key is sealed is shown with the key that found it."""
    given = {form: key for key in keys for form in (sealed(key), key)}
    query = select(messages).where(messages.c.conversation_id == conversation_id, messages.c.key.in_(given))
    rows = connection.execute(query) if keys else ()
    return {(key := given[row.key]): to_message(row).model_copy(update={"key": key}) for row in rows}


def messages_at(connection: Connection, conversation_id: str, seqs: Sequence[int]) -> list[Message]:
    return find_messages(connection, conversation_id, messages.c.seq.in_(seqs))


def list_messages(
    connection: Connection,
    conversation_id: str,
    owner: str | None,
    *,
    after: int | None = None,
    before: int | None = None,
    limit: int = 100,
    retired: bool = False,
) -> Page[Message]:
    get_conversation(connection, conversation_id, owner)
    query = select(messages).where(messages.c.conversation_id == conversation_id)
    if not retired:
        query = query.where(~messages.c.retired)
    size = bytes_of_message(connection.dialect.name)
    return numbered_page(
        connection, query, messages.c.seq, to_message, after=after, before=before, limit=limit, size=size
    )


@dataclass(frozen=True)
class Appendix:
    """A batch, numbered to follow a conversation's last message."""

    result: list[Message]
    """One for each that was sent. One whose key and content are already stored is as it was."""
    added: list[Message]
    places: list[int]
    """Where each of `added` is in the batch."""

    def rows(
        self, conversation_id: str, sizes: Sequence[int | None], tokenizer: str
    ) -> Iterator[dict[str, Any]]:
        for message, place in zip(self.added, self.places, strict=True):
            yield new_row(conversation_id, message, sizes[place], None if sizes[place] is None else tokenizer)


def plan_append(
    connection: Connection, conversation: ConversationRecord, new: Sequence[NewMessage], now: datetime
) -> Appendix:
    """Only reads. Refuses a batch that could not be stored."""
    by_key = find_by_keys(connection, conversation.id, [message.key for message in new if message.key])
    appendix = Appendix([], [], [])
    added = appendix.added
    for place, wanted in enumerate(new):
        if message := by_key.get(wanted.key):
            if not says_the_same(message, wanted):
                raise key_conflict()
        else:
            message = wanted.at(conversation.last_seq + len(added) + 1, now)
            added.append(message)
            appendix.places.append(place)
            if message.key:
                by_key[message.key] = message
        appendix.result.append(message)
    if added:
        check_open(conversation)
        link_results(added, *open_calls(connection, conversation.id) if added[0].role == "tool" else (0, ()))
    return appendix


def append_messages(
    connection: Connection,
    conversation_id: str,
    owner: str | None,
    new: Sequence[NewMessage],
    sizes: Sequence[int | None],
    budget: Budget,
) -> list[Message]:
    """Stores finished messages, in this transaction. `appending.py` stores more than fit in a step."""
    conversation = lock_conversation(connection, conversation_id, owner)
    now = datetime.now(UTC)
    appendix = plan_append(connection, conversation, new, now)
    if appendix.added:
        INSERT.run(connection, *appendix.rows(conversation_id, sizes, budget.count.name))
        after_append(connection, conversation, appendix.added, budget, now)
    return appendix.result


def after_append(
    connection: Connection,
    conversation: ConversationRecord,
    added: Sequence[Message],
    budget: Budget,
    now: datetime,
) -> None:
    if any(message.pinned for message in added):
        check_pins(connection, conversation, budget)
    title = title_columns(conversation, added)
    change_conversation(connection, conversation, last_seq=added[-1].seq, updated_at=now, **title)
    indexing.index_if_few(connection, conversation)


def set_pinned(
    connection: Connection, conversation_id: str, actor: Actor, seq: int, pinned: bool, budget: Budget
) -> Message:
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    message = get_message(connection, conversation_id, seq)
    if message.pinned == pinned:
        return message
    if pinned and (message.retired or not message.is_final or not message.content.strip()):
        raise ConflictError("Only a finished, live message with text can be pinned.")
    if pinned and message.role == "tool":
        raise ConflictError(
            "A tool's result cannot be pinned, since it would stand beside the system prompt."
        )
    connection.execute(
        messages.update().where(IS_THE_MESSAGE),
        {"conversation": conversation_id, "at": seq, "pinned": pinned},
    )
    if pinned:
        check_pins(connection, conversation, budget)
    # A client that reconnects learns of a change to an old message only through the epoch.
    change_conversation(connection, conversation, epoch=conversation.epoch + 1)
    record_event(connection, actor, "pin" if pinned else "unpin", conversation_id, seq=seq)
    return message.model_copy(update={"pinned": pinned})


def check_open(conversation: ConversationRecord) -> None:
    if conversation.closed:
        raise ConflictError("This conversation is closed. Set `closed` to false to go on with it.")


def key_conflict() -> ConflictError:
    return ConflictError("This key was already used with other content. Give each new message a new key.")
