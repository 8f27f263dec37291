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
_WHOLE_TURN = re.compile(rf"{_TURN.pattern}[^\t\n]*\t", re.MULTILINE)
_QUOTED = re.compile(r'[^\t\n]+\t"((?:[^"]|""){1,10000}+)"$', re.MULTILINE)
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
    header, *parts = _split(text)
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


def _split(text: str) -> list[str]:
    """The header, then each time and what follows it. A quoted message may hold a timetable."""
    parts: list[str] = []
    start = quoted_to = 0
    for turn in _TURN.finditer(text):
        if turn.start() < quoted_to:
            continue
        parts += text[start : turn.start()], turn[1]
        start = turn.end()
        # With a whole turn inside, the quotes are the speakers' own.
        if (quoted := _QUOTED.match(text, start)) and not _WHOLE_TURN.search(quoted[1]):
            quoted_to = quoted.end()
    return [*parts, text[start:]]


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
