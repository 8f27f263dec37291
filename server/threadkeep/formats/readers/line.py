"""LINE's "Export chat history": a line for each day, then time, name and text between tabs."""

import re
from collections.abc import Iterator

from threadkeep.formats.chats import Chat, Reading
from threadkeep.formats.readers.speakers import (
    NOTICES,
    Said,
    cast,
    title_of,
)
from threadkeep.formats.readers.times import CLOCK, parse_stamp, times_of
from threadkeep.formats.readers.transcript import SAMPLE_CHARS, opens_with

NAME, TITLE = "line", "LINE"

_HEADER = re.compile(r"\s*\[LINE\] ?", re.IGNORECASE)
_TURN = re.compile(rf"^([^\d\t\n:]{{0,8}}{CLOCK}[^\d\t\n]{{0,8}})\t", re.MULTILINE)
# The date, with at most a weekday and an era beside it.
_DAY = re.compile(r'[^\d\t":]{0,20}\d[^\t":]{4,24}\d[^\d\t":]{0,16}')
_MARKS = re.compile("[\u2066-\u2069]")
_WEEKDAY = re.compile(r"[^\W\d]")


def owns(text: str) -> bool:
    if not (first := _TURN.search(text, 0, SAMPLE_CHARS)):
        return False
    above = text[: first.start()].rstrip().rpartition("\n")[2]
    return bool(_HEADER.match(text)) or (_is_day(above) and opens_with(_TURN, text))


def read(text: str, reading: Reading) -> Iterator[Chat]:
    header, *parts = _TURN.split(text)
    header, day = _without_day(header, "", is_header=True)
    stamps, spoken = [], []
    for clock, body in zip(parts[::2], parts[1::2], strict=True):
        stamp = parse_stamp(f"{day} {clock}") if day else None
        body, day = _without_day(body, day)
        name, tab, speech = body.partition("\t")
        if not (tab and name.strip()) or "\n" in name:
            reading.skipped[NOTICES] += 1
            continue
        if "\n" in speech and speech[0] == speech[-1] == '"':
            speech = speech[1:-1].replace('""', '"')
        stamps.append(stamp)
        spoken.append((_MARKS.sub("", name).strip(), speech))
    said = [Said(*each, at) for each, at in zip(spoken, times_of(stamps, reading), strict=True)]
    yield cast(NAME, said, reading, title_of(_HEADER.sub("", header, 1).split("\n"), reading))


def _without_day(body: str, day: str, *, is_header: bool = False) -> tuple[str, str]:
    """Takes day lines off the end of a message, and gives the day that holds after it."""
    lines, days = body.rstrip().split("\n"), []
    while len(lines) > (0 if is_header else 1) and _is_day(lines[-1]):
        # A bare date right under a message is its last line.
        if not is_header and lines[-2].strip() and not _WEEKDAY.search(lines[-1]):
            break
        days.append(lines.pop())
        while len(lines) > 1 and not lines[-1].strip():
            lines.pop()
    # A weekday could be taken for a part of the day.
    return "\n".join(lines).rstrip(), re.sub(r"[(（].*", "", days[0]) if days else day


def _is_day(line: str) -> bool:
    return bool(_DAY.fullmatch(line.strip()) and parse_stamp(line))
