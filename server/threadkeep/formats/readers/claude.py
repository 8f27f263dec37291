"""Claude's `conversations.json`."""

from collections.abc import Iterable, Iterator
from typing import Any

from threadkeep.formats.chats import Chat, Line, Reading, Record
from threadkeep.formats.json_stream import ARRAY
from threadkeep.formats.readers.fields import (
    MACHINERY,
    MEDIA,
    as_array,
    as_object,
    as_text,
    content_of,
    linked_branch,
    role_of,
)
from threadkeep.formats.readers.times import moment

NAME, TITLE = "claude", "Claude"


def owns(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("chat_messages"), ARRAY)


def read(records: Iterable[Record], reading: Reading) -> Iterator[Chat]:
    return (_chat(record, reading) for record in records)


def _chat(record: Record, reading: Reading) -> Chat:
    messages = [as_object(message) for message in record["chat_messages"]]
    lines = []
    for message in linked_branch(messages, ("uuid", "parent_message_uuid", "created_at"), reading):
        if (role := role_of(message.get("sender"))) is None:
            reading.skipped[MACHINERY] += 1
            continue
        # Where there are blocks, the `text` field mixes reasoning into the answer.
        texts = [content_of(as_array(message.get("content")) or message.get("text"), reading.skipped)]
        for file in map(as_object, (*as_array(message.get("attachments")), *as_array(message.get("files")))):
            name, extracted = as_text(file.get("file_name")), as_text(file.get("extracted_content"))
            reading.skipped[MEDIA] += not extracted
            texts.append(f"[file: {name or 'unnamed'}]\n{extracted}".rstrip())
        text = "\n\n".join(filter(None, texts))
        lines.append(Line(role, text, created_at=moment(message.get("created_at"), reading)))
    return Chat(
        NAME,
        lines,
        source_id=as_text(record.get("uuid")) or None,
        title=as_text(record.get("name")),
        created_at=moment(record.get("created_at"), reading),
    )
