"""WebVTT, as Zoom, Teams and others write it."""

import re
from collections.abc import Iterator

import webvtt

from threadkeep.formats.chats import Chat, Reading
from threadkeep.formats.readers.cues import said_in, tidied
from threadkeep.formats.readers.speakers import (
    cast,
    title_of,
)
from threadkeep.formats.readers.transcript import opens_with

NAME, TITLE = "vtt", "WebVTT (Zoom, Teams)"

_HEADER = re.compile(r"^[ \t]{0,8}WEBVTT\b", re.IGNORECASE | re.MULTILINE)
_NOT_SPEECH = re.compile(r"WEBVTT|NOTE\b|STYLE\b|REGION\b")


def owns(text: str) -> bool:
    return opens_with(_HEADER, text)


def read(text: str, reading: Reading) -> Iterator[Chat]:
    header, body = _HEADER.split(text, 1)
    body = tidied(f"WEBVTT{body}")
    # By the standard a blank line ends a cue, but one right under the timing is an editor's.
    body = re.sub(r"(-->.{0,200}\n)\n+(?!.{0,200}\n?.{0,200}-->)", r"\1", body)
    reading.skipped["passages outside any cue"] += sum(
        "-->" not in block and not _NOT_SPEECH.match(block) for block in re.split(r"\n\n+", body.strip())
    )
    said = said_in(webvtt.from_string(body).captions, body, reading, free_names=True)
    yield cast(NAME, said, reading, title_of(header.split("\n"), reading))
