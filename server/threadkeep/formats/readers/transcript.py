"""A plain transcript, in which a speaker's label opens each message."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise

from threadkeep.errors import InvalidRequestError
from threadkeep.formats.chats import Chat, Reading, UnknownFormatError
from threadkeep.formats.readers.speakers import (
    MAX_NAME_WORDS,
    STRAY_LABELS,
    Said,
    cast,
    is_heading,
    key_of,
    looks_like_a_name,
    named_assistants,
    title_of,
    usual_role,
)
from threadkeep.formats.readers.times import parse_stamp, times_of
from threadkeep.memory.documents.files import ENCODING_ADVICE

NAME, TITLE = "transcript", "Transcript"
SAMPLE_CHARS = 65536
"""How much of a text is looked at to tell its format."""

_STAMP = r"(?:[\[(（]?\d[\d:：/.,T -]{2,28}\d(?:\s?[AP]M|Z)?[\])）]?)"
_NAME = r"[^\W\d_][\w .'’·#-]{0,39}?"
_LABEL = re.compile(
    rf"(?:(?P<before>{_STAMP})\s{{1,4}}(?:- )?)?(?:[-*>] )?(?P<bold>\*\*)?"
    rf"(?:[\[【［](?P<bracketed>{_NAME})\s?[\]】］]|(?P<bare>{_NAME}))"
    rf"(?:\s?(?!\d+: )(?P<after>{_STAMP}))??"
    r"(?(bold)(?:\*\*\s?[:：]|[:：]\*\*)|(?:\s{0,3}[:：﹕︰](?!//)|(?<=[\]】］])(?![(\[])))",
    re.IGNORECASE,
)
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_FENCE = "```"
_SENTENCE_ENDS = tuple(".?!。？！")


@dataclass(slots=True)
class Row:
    text: str
    name: str = ""
    """What stands where a label would. Whether it is a speaker's is decided over the whole file."""
    key: str = ""
    bracketed: bool = False
    speech: str = ""
    stamp: str = ""


def owns(text: str) -> bool:
    return any(row.key and usual_role(row.key) != "system" for row in rows_of(text))


def read(text: str, reading: Reading) -> Iterator[Chat]:
    rows = list(rows_of(text))
    speakers = _speakers(rows, named_assistants(reading))
    yield _chat(rows, speakers | _panel(rows, speakers) | _opener(rows, speakers), reading)


def as_first_read(text: str, assistants: Sequence[str]) -> Chat | None:
    """Version 0.1 read every text so. A file that it stored is known again by this."""
    rows, reading = list(rows_of(text)), Reading(assistants)
    try:
        return _chat(rows, _speakers(rows, named_assistants(reading)), reading)
    except InvalidRequestError:
        return None


def opens_with(turn: re.Pattern[str], text: str) -> bool:
    """Whether the text is made of such turns, and is not a transcript in which someone quotes a few."""
    sample = text[:SAMPLE_CHARS]
    if not (first := turn.search(sample)):
        return False
    above = Counter(row.key for row in rows_of(sample[: first.start()]) if row.key)
    below = {row.key for row in rows_of(turn.sub("-", sample[first.start() :])) if row.key}
    talkers = {
        key for key in above if usual_role(key) in ("user", "assistant") or above[key] > 1 or key in below
    }
    # A header may say who the interviewer is, but only once.
    return not talkers or (
        all(above[key] == 1 for key in talkers)
        and not any(key in talkers or usual_role(key) for key in below)
        and len(turn.findall(sample)) > len(talkers)
    )


def count_labelled(lines: Iterable[str]) -> int:
    """How many of the lines open with what is surely a speaker's label."""
    counts = Counter(row.key for row in map(row_of, lines) if row.key and not is_heading(row.key))
    return sum(count for key, count in counts.items() if count > 1 or usual_role(key))


def rows_of(text: str) -> Iterator[Row]:
    """Blank rows carry no meaning, and labels none either, except inside a fenced block of code."""
    for line, is_code in lines_of(text):
        if is_code:
            yield Row(line)
        elif line.lstrip().lstrip("\ufeff\u200b"):
            yield row_of(line)


def lines_of(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is inside a fenced block of code."""
    lines = [line.rstrip() for line in _TERMINAL_COLOUR.sub("", text).split("\n")]
    fences = [number for number, line in enumerate(lines) if line.count(_FENCE) % 2]
    fenced = {n for start, end in zip(fences[::2], fences[1::2], strict=False) for n in range(start + 1, end)}
    return ((line, number in fenced) for number, line in enumerate(lines))


def row_of(line: str) -> Row:
    bare = line.lstrip().lstrip("\ufeff\u200b")
    if not (label := _LABEL.match(bare)):
        return Row(line)
    name, speech = (label["bracketed"] or label["bare"]).strip(), bare[label.end() :].lstrip()
    return Row(
        line, name, key_of(name), bool(label["bracketed"]), speech, label["before"] or label["after"] or ""
    )


def _chat(rows: list[Row], speakers: set[str], reading: Reading) -> Chat:
    if all(usual_role(key) == "system" for key in speakers):
        raise no_speakers()
    header: list[str] = []
    spoken: list[tuple[Row, list[str]]] = []
    for row in rows:
        if row.key in speakers:
            spoken.append((row, [row.speech]))
        else:
            (spoken[-1][1] if spoken else header).append(row.text)
            reading.skipped[STRAY_LABELS] += bool(spoken and row.key and not is_heading(row.key))
    times = times_of([parse_stamp(row.stamp) if row.stamp else None for row, _ in spoken], reading)
    said = [Said(row.name, "\n".join(texts), at) for (row, texts), at in zip(spoken, times, strict=True)]
    return cast(NAME, said, reading, title_of(header, reading), among_people=False)


def no_speakers() -> UnknownFormatError:
    return UnknownFormatError(
        "It is neither a known export nor a transcript: no line starts with a speaker, as in "
        f"`Name: text` or `[Name]: text`. If lines do, the encoding is wrong. {ENCODING_ADVICE}"
    )


def _speakers(rows: list[Row], named: set[str]) -> set[str]:
    """The labels that are speakers. Others, such as "Note:", are text."""
    counts = Counter(row.key for row in rows if row.key)
    sure = {key for key in counts if key in named or usual_role(key)}
    possible = {key for key in counts if len(key.split()) <= MAX_NAME_WORDS and not is_heading(key)}
    if not {"assistant", "user"} <= {usual_role(key) for key in sure}:
        sure |= {key for key in possible if counts[key] > 1}
    # Where speakers wear brackets, so does one who speaks only once. A line above them all is a title.
    opening = next((n for n, row in enumerate(rows) if row.key in sure), 0)
    if all(row.bracketed for row in rows if row.key in sure):
        sure |= {row.key for row in rows[opening:] if row.bracketed and row.speech and row.key in possible}
    # It takes two to talk, even if one of them speaks only once.
    for row in (*rows[opening:], *reversed(rows[:opening])):
        if row.key in possible and row.key not in sure:
            if sum(usual_role(key) != "system" for key in sure) >= 2:
                break
            sure.add(row.key)
    return sure


def _panel(rows: list[Row], speakers: set[str]) -> set[str]:
    """Further speakers. Where every line is a turn, a name between two turns is a person's."""
    turns = list(dropwhile(lambda row: row.key not in speakers, rows))
    if speakers & {"user", "assistant", "human", "ai"} or not all(row.key and row.speech for row in turns):
        return set()
    counts = Counter(row.key for row in turns)
    # Beside an interviewer and a candidate, one word is as likely to head a part of an answer.
    has_roles = any(usual_role(key) in ("user", "assistant") for key in speakers)
    return {
        row.key
        for above, row in pairwise(turns)
        if above.speech.endswith(_SENTENCE_ENDS)
        and row.speech.endswith(_SENTENCE_ENDS)
        and not row.speech[0].islower()
        and row.bracketed == turns[0].bracketed
        and looks_like_a_name(row.name)
        and (not has_roles or counts[row.key] > 1 or " " in row.key)
    }


def _opener(rows: list[Row], speakers: set[str]) -> set[str]:
    """Among people known by their names, one who asks the first question and no other. It is no title."""
    first = next((n for n, row in enumerate(rows) if row.key in speakers), 0)
    if not first or any(map(usual_role, speakers)):
        return set()
    row = rows[first - 1]
    is_question = row.speech.endswith(("?", "？")) and row.bracketed == rows[first].bracketed
    return {row.key} if is_question and looks_like_a_name(row.name) else set()
