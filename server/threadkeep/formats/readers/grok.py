"""xAI's `prod-grok-backend.json`."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from threadkeep.formats.chats import Chat, Line, Reading, Record
from threadkeep.formats.json_stream import ARRAY
from threadkeep.formats.readers.fields import (
    REASONING,
    as_array,
    as_object,
    as_objects,
    as_text,
    linked_branch,
    role_of,
    with_files,
    without_spans,
)
from threadkeep.formats.readers.times import moment
from threadkeep.objects import Role

NAME, TITLE = "grok", "Grok"

_MARKUP = {
    tag: re.compile(rf"<{tag}\b(?![^<>]{{0,400}}/>)") for tag in ("grok:render", "xai:tool_usage_card")
}
_EMPTY_TAG = re.compile(r"<grok:render\b[^<>]{0,400}/>")


def owns(record: Any) -> bool:
    record = as_object(record)
    return isinstance(record.get("conversation"), dict) and isinstance(record.get("responses"), ARRAY)


def read(records: Iterable[Record], reading: Reading) -> Iterator[Chat]:
    return (_chat(record, reading) for record in records)


def _chat(record: Record, reading: Reading) -> Chat:
    about = record["conversation"]
    responses = [as_object(each.get("response")) or each for each in as_objects(record["responses"])]
    fields = ("_id", "parent_response_id", "create_time")
    lines: list[Line] = []
    for response in linked_branch(responses, fields, reading, about.get("leaf_response_id")):
        text = as_text(response.get("message"))
        role = _role(response, lines[-1].role if lines else None, reading)
        if role == "assistant":
            for tag, opening in _MARKUP.items():
                text = without_spans(text, opening, f"</{tag}>")[0]
            text = _EMPTY_TAG.sub("", text).strip()
            reading.skipped[REASONING] += bool(response.get("thinking_trace"))
        files = (*as_array(response.get("file_attachments")), *as_array(response.get("generated_image_urls")))
        text = with_files(text, files, reading.skipped)
        lines.append(Line(role, text, created_at=moment(response.get("create_time"), reading)))
    return Chat(
        NAME,
        lines,
        source_id=as_text(about.get("id")) or None,
        title=as_text(about.get("title")),
        created_at=moment(about.get("create_time"), reading),
    )


def _role(response: Record, above: Role | None, reading: Reading) -> Role:
    sender = as_text(response.get("sender")).strip().lower()
    if role := role_of(sender):
        return role
    if sender.startswith("grok") or (sender and sender == as_text(response.get("model")).lower()):
        return "assistant"
    reading.skipped["messages from an unknown sender (kept, as the other side of the one above)"] += 1
    return "assistant" if above == "user" else "user"
