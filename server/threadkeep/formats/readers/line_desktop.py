"""LINE's "Save chat" on Windows and macOS: a line for each day, then time, name and text between spaces."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile

from threadkeep.formats.chats import Chat, Reading
from threadkeep.formats.readers.speakers import (
    MAX_NAME_WORDS,
    NOTICES,
    Said,
    cast,
    key_of,
    named_assistants,
)
from threadkeep.formats.readers.times import parse_stamp, times_of
from threadkeep.formats.readers.transcript import SAMPLE_CHARS

NAME, TITLE = "line-desktop", "LINE (desktop)"

_DAY = re.compile(r"^(\d{4}\.\d\d\.\d\d) [^\d\n:]{1,20}$", re.MULTILINE)
_TURN = re.compile(r"^(\d\d:\d\d) ", re.MULTILINE)
_OPENING = re.compile(rf"\s*{_DAY.pattern}\n+\d\d:\d\d ", re.MULTILINE)
_LABELLED = re.compile(r"^\d\d:\d\d [^:：\n]{1,40}(?::\s|：)", re.MULTILINE)
_NOTICE = re.compile(
    r".{1,80} (unsent a message|(joined|left) the (group|chat))\.?"
    r"|\S{1,80} ?(已收回訊息|已加入群組|已退出群組)。?",
    re.IGNORECASE,
)
_GUESSED = "files with only a space after each name (check where the names end)"


def owns(text: str) -> bool:
    """With a colon after the names, it is a transcript."""
    sample = text[:SAMPLE_CHARS]
    return bool(_OPENING.match(sample)) and len(_LABELLED.findall(sample)) < len(_TURN.findall(sample)) * 0.8


def read(text: str, reading: Reading) -> Iterator[Chat]:
    _, *days = _DAY.split(text)
    stamps = []
    bodies: list[str] = []
    for day, talk in zip(days[::2], days[1::2], strict=True):
        stray, *parts = _TURN.split(talk)
        if bodies and stray.strip():  # So the day's line was in a message.
            bodies[-1] += f"\n{day}{stray.rstrip()}"
        for clock, body in zip(parts[::2], map(str.strip, parts[1::2]), strict=True):
            if " " not in body.partition("\n")[0] or _NOTICE.fullmatch(body):
                reading.skipped[NOTICES] += 1
            else:
                stamps.append(parse_stamp(f"{day} {clock}"))
                bodies.append(body)
    said = [
        Said(name, body[len(name) :], at)
        for name, body, at in zip(_names(bodies, reading), bodies, times_of(stamps, reading), strict=True)
    ]
    reading.skipped[_GUESSED] += 1
    yield cast(NAME, said, reading)


def _names(bodies: list[str], reading: Reading) -> Iterator[str]:
    """A name is one given for the assistant, or else the words that open each of a speaker's messages."""
    named = named_assistants(reading)
    # The last word is never the name's, since no message is empty.
    openings = [body.partition("\n")[0].split(" ", MAX_NAME_WORDS)[:-1] for body in bodies]
    given = [
        next((words[:n] for n in range(len(words), 0, -1) if key_of(" ".join(words[:n])) in named), None)
        for words in openings
    ]
    others: defaultdict[str, list[list[str]]] = defaultdict(list)
    for words, name in zip(openings, given, strict=True):
        if not name:
            others[words[0]].append(words[1:])
    shared = {first: [first, *_shared(first, rests)] for first, rests in others.items()}
    return (" ".join(name or shared[words[0]]) for words, name in zip(openings, given, strict=True))


def _shared(first: str, rests: list[list[str]]) -> list[str]:
    places = zip(*rests, strict=False) if len(rests) > 1 else ()
    alike = (words[0] for words in takewhile(lambda words: len(set(words)) == 1, places))
    return list(takewhile(lambda word: word != "I" and word[:1].islower() == first[0].islower(), alike))
