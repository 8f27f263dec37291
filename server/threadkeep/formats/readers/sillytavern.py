"""SillyTavern's JSON Lines: a header, then a message on each line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from threadkeep.formats.chats import Chat, Line, Reading, Record
from threadkeep.formats.readers.fields import (
    as_object,
    as_text,
)
from threadkeep.formats.readers.times import moment, parse_stamp, times_of
from threadkeep.objects import Role

NAME, TITLE = "sillytavern", "SillyTavern"

_OLD_CLOCK = re.compile(r" ?@(\d\d?)h ?(\d\d)m ?(\d\d)s.*")


def owns(record: Any) -> bool:
    keys = as_object(record).keys()
    return keys >= {"mes", "is_user"} or keys >= {"mes", "name"} or _is_header(as_object(record))


def read(records: Iterable[Record], reading: Reading) -> Iterator[Chat]:
    lines: list[Line] = []
    for record in records:
        if _is_header(record):
            yield from _chat(lines)
            lines = []
        elif record.get("is_system") is True:
            reading.skipped["notes and hidden messages"] += 1
        else:
            role: Role = "user" if record.get("is_user") else "assistant"
            at = _time(record.get("send_date"), reading)
            lines.append(Line(role, as_text(record["mes"]), as_text(record.get("name")) or None, at))
    yield from _chat(lines)


def _is_header(record: Record) -> bool:
    return not record.keys() & {"mes", "messages"} and (
        "chat_metadata" in record or record.keys() >= {"user_name", "character_name"}
    )


def _chat(lines: list[Line]) -> Iterator[Chat]:
    characters = list(dict.fromkeys(line.name for line in lines if line.role == "assistant" and line.name))
    # Only a group needs names to tell who is speaking.
    if len(characters) < 2:
        lines = [replace(line, name=None) for line in lines]
    if lines:
        yield Chat(NAME, lines, title=", ".join(characters))


def _time(value: Any, reading: Reading) -> datetime | None:
    if at := moment(value, reading):
        return at
    stamp = parse_stamp(_OLD_CLOCK.sub(r" \1:\2:\3", as_text(value)))
    reading.skipped["dates that could not be read"] += bool(value and not stamp)
    return times_of([stamp], reading)[0]
