"""ChatGPT's `conversations.json`: each conversation is a tree of nodes."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from threadkeep.formats.chats import Chat, Line, Reading, Record
from threadkeep.formats.readers.fields import (
    MACHINERY,
    as_object,
    as_text,
    content_of,
    live_branch,
    role_of,
)
from threadkeep.formats.readers.times import moment

NAME, TITLE = "chatgpt", "ChatGPT"

_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201")


def owns(record: Any) -> bool:
    return isinstance(record, dict) and isinstance(record.get("mapping"), dict)


def read(records: Iterable[Record], reading: Reading) -> Iterator[Chat]:
    return (_chat(record, reading) for record in records)


def _chat(record: Record, reading: Reading) -> Chat:
    nodes = {key: as_object(node) for key, node in record["mapping"].items()}
    parents = {key: as_text(node.get("parent")) for key, node in nodes.items()}
    messages = {key: as_object(node.get("message")) for key, node in nodes.items()}
    lines = []
    for message in live_branch(messages, parents, record.get("current_node"), "create_time", reading):
        role = role_of(as_object(message.get("author")).get("role"))
        content = as_object(message.get("content"))
        if (
            role in ("user", "assistant")
            and content.get("content_type", "text") in ("text", "multimodal_text")
            and message.get("recipient") in ("all", None)
            and not as_object(message.get("metadata")).get("is_visually_hidden_from_conversation")
        ):
            text = _CITATION.sub("", content_of(content.get("parts"), reading.skipped))
            lines.append(Line(role, text, created_at=moment(message.get("create_time"), reading)))
        else:
            reading.skipped[MACHINERY] += 1
    return Chat(
        NAME,
        lines,
        source_id=as_text(record.get("conversation_id")) or as_text(record.get("id")) or None,
        title=as_text(record.get("title")),
        created_at=moment(record.get("create_time"), reading),
    )
