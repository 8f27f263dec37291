"""Open WebUI's "Export Chats"."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from threadkeep.formats.chats import Chat, Line, Reading, Record
from threadkeep.formats.readers.fields import (
    REASONING,
    as_object,
    as_objects,
    as_text,
    content_of,
    leave_out,
    live_branch,
    role_of,
    with_files,
    without_spans,
)
from threadkeep.formats.readers.openai import listed
from threadkeep.formats.readers.times import moment

NAME, TITLE = "open-webui", "Open WebUI"

_DETAILS = re.compile(r'<details\s[^<>]{0,200}?type="(?:reasoning|tool_calls|code_interpreter)"')
_THINKING = re.compile(r"\A\s*<think>")


def owns(record: Any) -> bool:
    chat = as_object(as_object(record).get("chat"))
    history = as_object((chat or as_object(record)).get("history"))
    return isinstance(history.get("messages"), dict) or isinstance(chat.get("messages"), list)


def read(records: Iterable[Record], reading: Reading) -> Iterator[Chat]:
    return (_chat(record, reading) for record in records)


def _chat(record: Record, reading: Reading) -> Chat:
    # Older exports are the chat alone.
    chat = as_object(record.get("chat")) or record
    history = as_object(chat.get("history"))
    if messages := {key: as_object(each) for key, each in as_object(history.get("messages")).items()}:
        parents = {key: as_text(message.get("parentId")) for key, message in messages.items()}
        branch = live_branch(messages, parents, history.get("currentId"), "timestamp", reading)
    else:
        branch = as_objects(chat.get("messages"))
    lines = []
    for message in branch:
        if not (role := role_of(message.get("role"))):
            leave_out(message.get("role"), reading.skipped)
            continue
        answers = [
            item.get("content") for item in as_objects(message.get("output")) if item.get("type") == "message"
        ]
        text = "\n".join(
            content_of(each, reading.skipped)
            for each in ([message["content"]] if message.get("content") else answers)
        )
        if role == "assistant":
            for opening, closing in ((_DETAILS, "</details>"), (_THINKING, "</think>")):
                text, spans = without_spans(text, opening, closing)
                text = text.strip() if spans else text
                reading.skipped[REASONING] += spans
        text = with_files(
            text, (file.get("name") for file in as_objects(message.get("files"))), reading.skipped
        )
        lines.append(Line(role, text, created_at=moment(message.get("timestamp"), reading)))
    # Version 0.1 took a chat alone for a list of OpenAI-style messages.
    former = (
        listed("openai", record, as_objects(record.get("messages")), Reading()) if chat is record else None
    )
    return Chat(
        NAME,
        lines,
        source_id=as_text(record.get("id")) or None,
        title=as_text(record.get("title")) or as_text(chat.get("title")),
        system=as_text(as_object(chat.get("params")).get("system")) or as_text(chat.get("system")) or None,
        created_at=moment(record.get("created_at") or chat.get("timestamp"), reading),
        as_first_read=lambda: former,
    )
