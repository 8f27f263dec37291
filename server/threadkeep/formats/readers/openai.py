"""OpenAI-style messages: an object's `messages`, a list of them, or one to a record."""

from collections.abc import Iterable, Iterator
from typing import Any

from threadkeep.formats.chats import Chat, Line, Reading, Record
from threadkeep.formats.json_stream import ARRAY
from threadkeep.formats.readers.fields import (
    as_object,
    as_text,
    content_of,
    leave_out,
    role_of,
)
from threadkeep.formats.readers.times import moment

NAME, TITLE = "openai", "OpenAI-style"


def owns(record: Any) -> bool:
    match record:
        case {"messages": turns} if isinstance(turns, ARRAY):
            return True
        case [first, *_]:
            return is_turn(first)
    return is_turn(record)


def read(records: Iterable[Any], reading: Reading) -> Iterator[Chat]:
    loose = []
    for record in records:
        if is_turn(record):
            loose.append(record)
        elif isinstance(record, list):
            yield listed(NAME, {}, record, reading)
        else:
            yield listed(NAME, record, record["messages"], reading)
    if loose:
        yield listed(NAME, {}, loose, reading)


def is_turn(record: Any) -> bool:
    return isinstance(record, dict) and (
        {"role", "content"} <= record.keys() or {"from", "value"} <= record.keys()
    )


def listed(format: str, record: Record, turns: Iterable[Any], reading: Reading) -> Chat:
    """These formats' ids are often row numbers, which other files use too, so they identify nothing."""
    system = [as_text(record.get("system"))]
    lines: list[Line] = []
    for turn in map(as_object, turns):
        role = role_of(written := turn.get("role", turn.get("from")))
        text = content_of(turn.get("content", turn.get("value")), reading.skipped)
        if role is None:
            leave_out(written, reading.skipped)
        elif role == "system" and not lines:
            system.append(text)
        else:
            name = as_text(turn.get("name")) or None
            lines.append(Line(role, text, name, moment(turn.get("created_at"), reading)))
    return Chat(
        format, lines, title=as_text(record.get("title")), system="\n\n".join(filter(None, system)) or None
    )
