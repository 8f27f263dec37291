"""ChatGPT's `conversations.json`: each conversation is a tree of nodes."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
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

_SIGNS = ("†", "\ue203", "oaicite")
_WIDGET = re.compile("\ue200[^\ue200\ue201]*\ue201")
# The page shows an entity as its name, which is a part of the sentence.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?("(?:[^"\\\\]|\\\\.)*")')
_LINK = re.compile("\ue200url\ue202([^\ue201\ue202]+)(?:\ue202(https?://[^\ue201\ue202]+))?")
_CITATION = re.compile(
    "【(?:[\\d:]{1,12}|message[ _]idx)†[^【】\n]{0,300}】|[\ue203\ue204\ue206]"
    "|:contentReference\\[oaicite:\\d+\\]\\{index=\\d+\\}"
)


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
            line = Line(role, content_of(content.get("parts"), reading.skipped))
            line.created_at = moment(message.get("create_time"), reading)
            if "\ue200" in line.content or (
                role == "assistant" and any(map(line.content.__contains__, _SIGNS))
            ):
                _unmark(line)
            lines.append(line)
        else:
            reading.skipped[MACHINERY] += 1
    return Chat(
        NAME,
        lines,
        source_id=as_text(record.get("conversation_id")) or as_text(record.get("id")) or None,
        title=as_text(record.get("title")),
        created_at=moment(record.get("create_time"), reading),
    )


def _unmark(line: Line) -> None:
    line.as_first_read = _WIDGET.sub("", line.content)
    line.content = _CITATION.sub("", _WIDGET.sub(_shown, line.content))


def _shown(widget: re.Match[str]) -> str:
    if link := _LINK.match(widget[0]):
        return f"[{link[1]}]({link[2]})" if link[2] else link[1]
    with suppress(ValueError):
        return str(json.loads(entity[1])) if (entity := _ENTITY.match(widget[0])) else ""
    return ""
