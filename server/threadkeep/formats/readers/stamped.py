"""A log of `[date time] Name: text`, as bots, loggers and people write it."""

import re
from collections.abc import Iterator

from threadkeep.formats.chats import Chat, Reading
from threadkeep.formats.readers.speakers import (
    NOTICES,
    Said,
    cast,
    key_of,
    title_of,
    usual_role,
)
from threadkeep.formats.readers.times import CLOCK, Stamp, parse_stamp, times_of
from threadkeep.formats.readers.transcript import SAMPLE_CHARS, Row, lines_of, opens_with, row_of

NAME, TITLE = "stamped", "Transcript with dates"

_BARE = (
    rf"\d{{1,4}}[./年-] ?\d{{1,2}}[./月-] ?\d{{1,4}}[.日]?(?:,? {{1,2}}|T)"
    rf"(?:[上下]午|午[前後]|오[전후] )?{CLOCK}"
    r"(?:\s?[ap]\.? ?m\b\.?)?(?:Z|[+-]\d\d:?\d\d| UTC| GMT)?"
)
_STAMPED = (
    r"^[ \t]{0,8}(?:[-*>] )?"
    rf"(?:[\[(（【](?P<enclosed>(?=[^\]\n]{{0,40}}(?:\d{{4}}|\d[./-]\d\d?[./-]\d))[^\[\]\n]{{6,60}}?)[\])）】]"
    rf"|(?P<bare>{_BARE}):?(?=\s))"
    # A pasted log is text.
    r"(?![-–| \t]{0,6}\[?(?-i:DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b)[ \t]{0,4}(?:[-–|] )?"
)
# A colon inside a time or an address ends no name.
_NAME = r"(?:<(?P<nick>[^<>\n]{1,60})>|(?P<name>[^\s:：][^:：\t\n]{0,59})(?!(?<=\d):\d)[:：](?!//))"
_STAMP = re.compile(_STAMPED, re.IGNORECASE)
_FREE_NAME = re.compile(_NAME)
_TURN = re.compile(_STAMPED + _NAME, re.IGNORECASE | re.MULTILINE)
_NOTICE = re.compile(
    r"\b(joined|left|quit|started|ended|stopped|closed|(dis)?connected)\b|\*\*\*|---|加入|離開|离开",
    re.IGNORECASE,
)
_MAX_NAME_WORDS = 6


def owns(text: str) -> bool:
    first = _TURN.search(text, 0, SAMPLE_CHARS)
    return bool(first and parse_stamp(first["enclosed"] or first["bare"])) and opens_with(_TURN, text)


def read(text: str, reading: Reading) -> Iterator[Chat]:
    rows = [(None, Row(line)) if is_code else _row(line) for line, is_code in lines_of(text)]
    speakers = {row.key for stamp, row in rows if stamp and row.key}
    # Where nearly every turn has a stamp, a line without one quotes the speaker that it names.
    is_stamped = [bool(stamp) for stamp, row in rows if row.key in speakers]
    quoted = speakers if is_stamped.count(False) * 2 < is_stamped.count(True) else set()
    header: list[str] = []
    spoken: list[tuple[Stamp | None, str, list[str]]] = []
    texts = header
    for stamp, row in rows:
        role = usual_role(row.key) if row.key else None
        # With no stamp, a label above the first turn is the header's, and a strange one below it is text.
        is_known = texts is not header and (role or row.key in speakers)
        if not stamp and is_known and row.key in quoted:
            texts.append(row.text)
            reading.skipped["speakers' lines with no stamp (they stay in the message above)"] += 1
        elif row.key and (stamp or role == "system" or is_known):
            spoken.append((stamp, row.name, texts := [row.speech]))
        elif stamp and _NOTICE.search(row.text):
            reading.skipped[NOTICES] += 1
        else:
            texts.append(row.text)
            reading.skipped["stamped lines with no speaker (they stay in the message above)"] += bool(
                stamp and spoken
            )
    times = times_of([stamp for stamp, _, _ in spoken], reading)
    said = [Said(name, "\n".join(texts), at) for (_, name, texts), at in zip(spoken, times, strict=True)]
    yield cast(NAME, said, reading, title_of(header, reading), among_people=False)


def _row(line: str) -> tuple[Stamp | None, Row]:
    found = _STAMP.match(line)
    if not found or not (stamp := parse_stamp(found["enclosed"] or found["bare"])):
        return None, row_of(line)
    rest = line[found.end() :]
    if (row := row_of(rest)).key and not (
        row.name[-1].isdigit() and re.match(r"\d\d\b", rest[len(row.name) + 1 :])
    ):
        return stamp, row
    if label := _FREE_NAME.match(rest):
        name = (label["nick"] or label["name"]).strip()
        if len(name.split()) <= _MAX_NAME_WORDS:
            return stamp, Row(line, name, key_of(name), speech=rest[label.end() :])
    return stamp, Row(line)
