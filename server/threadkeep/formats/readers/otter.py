"""Otter's export, as text or DOCX."""

import re
from collections.abc import Iterator

from threadkeep.formats.chats import Chat, Reading
from threadkeep.formats.readers.speakers import (
    NOTICES,
    cast,
)
from threadkeep.formats.readers.timed import has_turns, turns_of

NAME, TITLE = "otter", "Otter"

_FOOTER = re.compile(
    r"^[ \t]{0,8}Transcribed by (https?://)?otter\.ai\S{0,2}[ \t]{0,8}$", re.IGNORECASE | re.MULTILINE
)


def owns(text: str) -> bool:
    return has_turns(text) or bool(_FOOTER.search(text[-200:]) and re.match(r"\s*.{0,80}\d:\d\d *\n", text))


def read(text: str, reading: Reading) -> Iterator[Chat]:
    text, footers = _FOOTER.subn("", text)
    reading.skipped[NOTICES] += footers
    title, said = turns_of(text.split("\n"), reading)
    yield cast(NAME, said, reading, title)
