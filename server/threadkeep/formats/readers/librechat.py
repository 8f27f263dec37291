"""LibreChat's JSON export, nested or flat. Nothing marks the live branch, so it is the newest."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from threadkeep.formats.chats import Chat, Line, Reading, Record
from threadkeep.formats.json_stream import ARRAY
from threadkeep.formats.readers.fields import (
    REASONING,
    as_object,
    as_objects,
    as_text,
    content_of,
    linked_branch,
    role_of,
    with_files,
    without_spans,
)
from threadkeep.formats.readers.times import moment

NAME, TITLE = "librechat", "LibreChat"

_THINKING = re.compile(r"\A\s*:::thinking")
# Its models write the markers as characters or as escapes.
_CITATION = re.compile(r" ?(?:\ue202|\\ue202)turn\d+[a-z]+\d+|[\ue200-\ue206]|\\ue20[0-6]")


def owns(record: Any) -> bool:
    turns = as_object(record).get("messagesTree", as_object(record).get("messages"))
    first = as_object(next(iter(turns), None)) if isinstance(turns, ARRAY) else {}
    return "role" not in first and bool(first.keys() & {"isCreatedByUser", "parentMessageId"})


def read(records: Iterable[Record], reading: Reading) -> Iterator[Chat]:
    return (_chat(record, reading) for record in records)


def _chat(record: Record, reading: Reading) -> Chat:
    messages = list(_flattened(as_objects(record.get("messagesTree", record.get("messages")))))
    lines = []
    for message in linked_branch(messages, ("messageId", "parentMessageId", "createdAt"), reading):
        if message.get("error") is True:
            reading.skipped["error messages"] += 1
            continue
        is_user = message.get("isCreatedByUser", role_of(message.get("sender")) == "user")
        parts = [_part(part) for part in as_objects(message.get("content"))]
        text = content_of(parts, reading.skipped) or as_text(message.get("text"))
        if not is_user:
            text, thoughts = without_spans(text, _THINKING, ":::")
            reading.skipped[REASONING] += thoughts
            text = _CITATION.sub("", text).strip()
        text = with_files(
            text, (file.get("filename") for file in as_objects(message.get("files"))), reading.skipped
        )
        lines.append(
            Line(
                "user" if is_user else "assistant", text, created_at=moment(message.get("createdAt"), reading)
            )
        )
    return Chat(
        NAME,
        lines,
        source_id=as_text(record.get("conversationId")) or None,
        title=as_text(record.get("title")),
        system=as_text(as_object(record.get("options")).get("promptPrefix")) or None,
    )


def _flattened(roots: list[Record]) -> Iterator[Record]:
    """Without recursion, since each message of a chat is one level deeper."""
    waiting = roots[::-1]
    while waiting:
        yield (message := waiting.pop())
        for child in reversed(as_objects(message.get("children"))):
            waiting.append({"parentMessageId": message.get("messageId"), **child})


def _part(part: Record) -> Record:
    """An assistant's text is wrapped once more."""
    return {**part, "text": part["text"].get("value")} if isinstance(part.get("text"), dict) else part
