"""SubRip subtitles, as WhisperX and other transcribers write them."""

from collections.abc import Iterator

from webvtt.srt import parse_captions

from threadkeep.formats.chats import Chat, Reading
from threadkeep.formats.readers.cues import TIMING, said_in, tidied
from threadkeep.formats.readers.speakers import (
    cast,
    title_of,
)
from threadkeep.formats.readers.transcript import opens_with

NAME, TITLE = "srt", "SRT subtitles"


def owns(text: str) -> bool:
    return opens_with(TIMING, text)


def read(text: str, reading: Reading) -> Iterator[Chat]:
    header = [line for line in TIMING.split(text, 1)[0].split("\n") if not line.strip().isdigit()]
    text = tidied(text)
    said = said_in(parse_captions(text.split("\n")), text, reading, free_names=False)
    yield cast(NAME, said, reading, title_of(header, reading))
