"""A prompt that Google AI Studio saved to Drive."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from threadkeep.formats.chats import Chat, Line, Reading, Record
from threadkeep.formats.readers.fields import (
    MACHINERY,
    MEDIA,
    as_object,
    as_objects,
    as_text,
    role_of,
)
from threadkeep.formats.readers.times import moment

NAME, TITLE = "ai-studio", "Google AI Studio"

_MEDIUM = re.compile(r"(?:drive|inline|youtube)(Image|Audio|Video|Document|File|Data)")


def owns(record: Any) -> bool:
    return isinstance(as_object(record).get("chunkedPrompt"), dict)


def read(records: Iterable[Record], reading: Reading) -> Iterator[Chat]:
    return (_chat(record, reading) for record in records)


def _chat(record: Record, reading: Reading) -> Chat:
    prompt = record["chunkedPrompt"]
    reading.skipped["unsent drafts"] += sum(
        bool(_text(draft)) for draft in as_objects(prompt.get("pendingInputs"))
    )
    lines = []
    for chunk in as_objects(prompt.get("chunks")):
        media = [found[1].lower() for key in chunk if (found := _MEDIUM.fullmatch(key))]
        text = "\n".join(filter(None, (_text(chunk), *(f"[{medium}]" for medium in media))))
        role = role_of(chunk.get("role"))
        if (
            not role
            or chunk.get("isThought")
            or (not text and chunk.keys() & {"executableCode", "codeExecutionResult"})
        ):
            reading.skipped[MACHINERY] += 1
        else:
            reading.skipped[MEDIA] += len(media)
            lines.append(Line(role, text, created_at=moment(chunk.get("createTime"), reading)))
    instruction = record.get("systemInstruction")
    return Chat(NAME, lines, system=as_text(instruction) or _text(as_object(instruction)) or None)


def _text(chunk: Record) -> str:
    """`parts` repeats `text`, in the pieces in which it was streamed."""
    parts = (part for part in as_objects(chunk.get("parts")) if not part.get("thought"))
    return as_text(chunk.get("text")) or "".join(as_text(part.get("text")) for part in parts)
