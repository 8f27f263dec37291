"""Reads a summariser's answer: the JSON that it was asked for, or one change a line."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from pydantic_core import from_json

from threadkeep.objects import Kind, storable
from threadkeep.text import cues
from threadkeep.text.sentences import MAX_SENTENCE_CHARS, cut_length, sentence_spans

_KINDS: dict[Kind, str] = {
    "fact": "facts?|preferences?|事[实實]",
    "goal": "goals?|plans?|目[标標]",
    "decision": "decisions?|[决決]定",
    "constraint": "constraints?|requests?|限制",
    "question": "(?:open )?questions?|[问問][题題]",
}
_KIND = "|".join(f"(?P<{kind}>{words})" for kind, words in _KINDS.items())
_ONLY_KIND = re.compile(_KIND, re.IGNORECASE)
_LABELS = r"S\d{1,5}(?:(?:[ ,，、]|and){1,6}S\d{1,5}){0,40}"
# What may stand before a note's text: `replace S3 fact:`, `[goal]`, `新增事实：`, `drop S2`.
_HEAD = re.compile(
    r"(?:\*\*)?\[?(?:(?P<add>add|new|新增)|(?P<replace>replace|update|更新)|(?P<drop>drop"
    r"|remove|[删刪]除))? ?"
    rf"(?P<labels>{_LABELS})? ?\(?(?:{_KIND}|kind)?\)?(?:\*\*)? ?(?:[:：\]]|\.?$)(?:\*\*)? ?",
    re.IGNORECASE,
)
_BULLET = re.compile(r"(?:[-*+•] |#{1,6} |\d{1,3}[.)] )*")
_CITATION = re.compile(
    r"(?:(?<![A-Za-z0-9_)])[\[【]|\((?=source|message))(?:(?:source|message)s?:? ?)?"
    r"(?P<cited>S?\d{1,9}(?:[ ,，、-]{1,3}S?\d{1,9}){0,40})[\]】)][.。]?$",
    re.IGNORECASE,
)
_TRANSCRIPT_LINE = re.compile(r"\[\d{1,9}\] [^:]{1,40}: |(?:user|assistant): ", re.IGNORECASE)
_NOTHING = re.compile(r"\W{0,3}(?:NONE\b.*|(?i:none|nothing new|no changes?(?: needed)?|[无無])\W{0,3})")
_ASIDE = re.compile(
    r"(?:sure|certainly|of course|okay|here(?: is| are|['’]s)|let me know|(?:I )?hope (?:this|that)"
    r"|(?:I['’]m |I am )?sorry|I (?:can['’]?t|cannot) (?:help|assist))\b|好的[，。！]|以下是|很?抱歉"
    r"|(?:```|~~~)\w*$|</?(?:notes|messages)>$|\(\d{4}-\d\d-\d\d\)$|.*[:：]$",
    re.IGNORECASE,
)
_JSON_START = re.compile(r'^[ \t]*(?:```(?:json)? *)?(?P<json>\{\s*"|\[\s*[{\]]|\{\s*\})', re.MULTILINE)
_JSON_TEXT = re.compile(r'"text"\s*:\s*"((?:[^"\\]|\\.){0,2000})"')
_ENDLESS = re.compile(r"(.{1,60}?)\1{11,}", re.DOTALL)
_ENDLESS_CHARS = 240
_REPEATS_IN_A_LOOP = 3
_LONGEST_NOTE_CHARS = 4000


@dataclass(slots=True)
class Note:
    text: str
    kind: Kind | None = None
    labels: list[int] = field(default_factory=list)
    """The old notes that it replaces, or was merged from."""
    hints: list[int] = field(default_factory=list)
    """The messages that it cites."""
    is_request: bool = False
    is_change: bool = False
    """It was written as the replacement of its `labels`."""
    is_plain: bool = False
    """It shows no trace of a format."""


@dataclass(slots=True)
class Reading:
    notes: list[Note] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)
    says_none: bool = False
    is_json: bool = False
    echoes: int = 0
    """How many lines only echo the request: its messages with their labels, or a blank form."""

    @property
    def has_json_notes(self) -> bool:
        return self.is_json and bool(self.notes)


def read_answer(answer: str, shown: str = "") -> Reading:
    """`shown` is the text that was summarised. It tells `x = [1]` from a citation."""
    answer = storable(answer).rpartition("</think>")[2].lstrip("\ufeff")
    reading = _read_json(answer) or _read_lines(answer, shown)
    notes = [note for note in reading.notes if not _TRANSCRIPT_LINE.match(note.text) or not _is_bare(note)]
    reading.echoes += len(reading.notes) - len(notes)
    reading.notes = [piece for note in notes for piece in _in_short_pieces(note)]
    return reading


def is_looping(answer: str) -> bool:
    """Whether an answer, finished or not, has begun to repeat itself."""
    answer = answer.rpartition("</think>")[2]
    if (tail := _ENDLESS.match(answer[: -20 * _ENDLESS_CHARS : -1])) and tail.end() >= _ENDLESS_CHARS:
        return True
    lines = _JSON_TEXT.findall(answer) if _JSON_START.search(answer) else answer.splitlines()
    said = Counter(_without_numbering(line) for line in lines if len(line.strip()) > 5 and "```" not in line)
    repeats = said.total() - len(said)
    return repeats >= _REPEATS_IN_A_LOOP and (max(said.values()) > 2 or 3 * repeats >= len(said))


def _without_numbering(line: str) -> str:
    return _CITATION.sub("", re.sub(r"^\W*S?\d+\W", "", line.strip()))


def _is_bare(note: Note) -> bool:
    return note.is_plain or note.text.startswith("[")


def _read_json(answer: str) -> Reading | None:
    if not (start := _JSON_START.search(answer)):
        return None
    text = answer[start.start("json") :]
    found: Any = None
    try:
        found = json.JSONDecoder(strict=False).raw_decode(text)[0]
    except (ValueError, RecursionError):
        with suppress(ValueError):  # It was cut off, and its whole notes still count.
            found = from_json(text, allow_partial=True)
    fields = found if isinstance(found, dict) else {"notes": found}
    if not isinstance(listed := fields.get("notes"), list):
        return Reading(is_json=True)
    notes = [note for item in listed if (note := _json_note(item))]
    notes = [replace(note, text=fact) for note in notes for fact in _facts(note.text)]
    return Reading(
        notes,
        _numbers(fields.get("drop")),
        says_none=not listed,
        is_json=True,
        echoes=0 if notes else len(listed),
    )


def _json_note(item: object) -> Note | None:
    fields = item if isinstance(item, dict) else {"text": item}
    if not isinstance(text := fields.get("text"), str) or not any(map(str.isalnum, text)):
        return None
    kind = str(fields.get("kind"))
    return Note(
        " ".join(line.strip() for line in storable(text).strip().splitlines()),
        _kind(_ONLY_KIND.fullmatch(kind)),
        labels=_numbers(fields.get("replaces") or fields.get("from")),
        hints=_numbers(fields.get("message")),
        is_request=kind == "request",
        is_change=bool(fields.get("replaces")),
    )


def _facts(text: str) -> list[str]:
    """Small models run several facts into one note. A sentence stays with the one that it refers to."""
    starts = [0]
    for (_, end), (start, _) in pairwise(
        sentence_spans(text) if "`" not in text and len(text) < _LONGEST_NOTE_CHARS else ()
    ):
        ends_plainly = text[end - 1] in ".。" and text[:start].count('"') % 2 == 0
        if ends_plainly and not (text[start].islower() or cues.OPENS_WITH_PRONOUN.match(text, start)):
            starts.append(start)
    return [text[start:end].strip() for start, end in pairwise([*starts, len(text)])]


def _numbers(value: object) -> list[int]:
    """From `3`, `"S3"` or a list of those."""
    items = value if isinstance(value, list) else [value]
    found = (re.match(r"S?(\d{1,9})\b", str(item)) for item in items if isinstance(item, int | str))
    return [int(match[1]) for match in found if match]


def _read_lines(answer: str, shown: str) -> Reading:
    reading = Reading()
    heading: Kind | None = None
    for line in map(str.strip, answer.splitlines()):
        text = line[bullet.end() :] if (bullet := _BULLET.match(line)) else line
        head = _HEAD.match(text)
        note = Note(text, heading, is_plain=not heading)
        if head and (head.lastgroup or head.group().lower().startswith("kind")):
            labels = [int(number) for number in re.findall(r"\d+", head["labels"] or "")]
            note = Note(text[head.end() :], _kind(head) or heading, labels, is_change=bool(head["replace"]))
            if head["drop"]:
                reading.dropped += labels
                continue
            if not note.text:
                heading = _kind(head)
        if _NOTHING.fullmatch(note.text):
            reading.says_none = True
        elif any(map(str.isalnum, note.text)) and not (note.is_plain and _ASIDE.match(note.text)):
            reading.notes.append(_without_citations(note, shown))
    return reading


def _without_citations(note: Note, shown: str) -> Note:
    while cited := _CITATION.search(note.text, max(len(note.text) - 500, 1)):
        is_an_index = re.search(
            r"\w(?:\[\w{1,20}\]){1,4}$", note.text[-600 : cited.start() - len(note.text)], re.ASCII
        )
        if is_an_index or note.text[max(cited.start() - 3, 0) :].rstrip(".。") in shown:
            break
        numbers = [int(number) for number in re.findall(r"\d+", cited["cited"])]
        (note.labels if "S" in cited["cited"].upper() else note.hints).extend(numbers)
        note.text = note.text[: cited.start()].rstrip(" ,")
        note.is_plain = False
    return note


def _kind(match: re.Match[str] | None) -> Kind | None:
    return next((kind for kind in _KINDS if match and match[kind]), None)


def _in_short_pieces(note: Note) -> Iterator[Note]:
    """A paragraph becomes several statements, so that each can be checked and dropped alone."""
    start = 0
    while start < len(note.text):
        length = cut_length(note.text[start : start + MAX_SENTENCE_CHARS + 1], MAX_SENTENCE_CHARS)
        yield replace(note, text=note.text[start : start + length].strip())
        start += length
