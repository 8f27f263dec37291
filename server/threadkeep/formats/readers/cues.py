"""What WebVTT and SRT share: finding who speaks in each cue, and joining cues into turns."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise, starmap
from operator import eq

from webvtt import Caption

from threadkeep.errors import InvalidRequestError
from threadkeep.formats.chats import Reading
from threadkeep.formats.readers.speakers import (
    STRAY_LABELS,
    Said,
    is_heading,
    key_of,
    looks_like_a_name,
    named_assistants,
    usual_role,
)

TIMING = re.compile(
    r"^[ \t]{0,8}\d[\d:]{2,12}[.,]\d{1,9} {0,4}--> {0,4}\d[\d:]{2,12}[.,]\d{1,9}.*$", re.MULTILINE
)

_ANY_TIMING = re.compile(r"\d{1,4}:\S{1,20} {0,4}-->")
_DOUBLE_SPACED = re.compile(r"\s*+(WEBVTT\s++)?\d+\n\n\S{1,24} {0,4}-->")
_VOICE = re.compile(r"<v(?:\.[^\s<>]{1,80})?\s([^<>]{0,200})>", re.IGNORECASE)
_TAG = re.compile(
    r"</?(?:[biuc]|ruby|rt)(?:\.[^\s<>]{0,200})?>|</?(?:v|font|lang)(?:[ .][^<>]{0,200})?>"
    r"|<[\d:.]{5,14}>|\{\\an\d\}|\x1b\[[\d;]{0,20}m",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"(?:- ?|>> ?)?(?:\[(?P<bracketed>[^\[\]]{1,80})\] ?[:：]|\[(?P<numbered>speaker[ _]?\w{1,3})\]"
    r"|(?P<bare>(?:\([^():：]{0,40}[:：][^()]{0,40}\)|[^:：]){1,80}?) ?(?::(?=\s|$)|：))\s*",
    re.IGNORECASE,
)


def tidied(text: str) -> str:
    """With a number and a blank line before each timing, and no other arrow. The parsers drop such cues."""
    if _DOUBLE_SPACED.match(text):
        text = text.replace("\n\n", "\n")
    lines: list[str] = []
    for line in map(str.strip, text.split("\n")):
        if _ANY_TIMING.match(line):
            # A number right under a timing is speech.
            is_numbered = bool(lines) and lines[-1].isdigit() and "-->" not in "".join(lines[-2:])
            has_id = len(lines) > 1 and bool(lines[-1]) and not lines[-2]
            lines[len(lines) - (is_numbered or has_id) :] = "", "0", line
        else:
            lines.append(line.replace("-->", "--&gt;"))
    return "\n".join(lines)


def said_in(captions: Sequence[Caption], text: str, reading: Reading, *, free_names: bool) -> list[Said]:
    """`free_names`: whether the format's makers label each cue with whatever a person typed as a name."""
    if not captions:
        raise InvalidRequestError("The subtitles hold no cue that can be read. Export them again.")
    reading.skipped["cues that are blank or damaged"] += max(
        text.count("-->") - sum(1 + cue.raw_text.count("-->") for cue in captions), 0
    )
    if any(_VOICE.search(cue.raw_text) for cue in captions):
        return joined(piece for cue in captions for piece in _voiced(cue.raw_text))
    return joined(_labelled([[_plain(line) for line in cue.lines] for cue in captions], reading, free_names))


def joined(pieces: Iterable[tuple[str | None, str]]) -> list[Said]:
    """One speaker's pieces in a row are one message. A piece with None for a name goes on from the last."""
    spoken: list[tuple[str, str]] = []
    speaker = ""
    for name, speech in pieces:
        speaker = speaker if name is None else name
        if speech:
            spoken.append((speaker, speech))
    runs = (list(run) for _, run in groupby(spoken, lambda piece: key_of(piece[0])))
    return [Said(run[0][0], " ".join(speech for _, speech in run)) for run in runs]


def _voiced(cue: str) -> Iterator[tuple[str | None, str]]:
    before, *parts = map(_plain, _VOICE.split(cue))
    yield None, before
    yield from zip(parts[::2], parts[1::2], strict=True)


def _labelled(cues: list[list[str]], reading: Reading, free_names: bool) -> Iterator[tuple[str | None, str]]:
    labels = [[_LABEL.match(line) for line in cue] for cue in cues]
    openings = [cue[0] for cue in labels if cue]
    names = [label and _name(label) for label in openings]
    repeats = any(starmap(eq, pairwise(filter(None, names))))
    # Zoom leaves the name off a cue now and then.
    has_gaps = free_names and repeats and names.count(None) * 4 <= len(names)
    is_on_each_cue = has_gaps or (all(names) and (free_names or repeats))
    speakers = _speakers([label for label in openings if label], is_on_each_cue, reading)
    for cue, found in zip(cues, labels, strict=True):
        for number, (line, label) in enumerate(zip(cue, found, strict=True)):
            if label and key_of(_name(label)) in speakers:
                yield _name(label), line[label.end() :]
            else:
                reading.skipped[STRAY_LABELS] += bool(label and not number)
                yield None, line


def _speakers(labels: list[re.Match[str]], is_on_each_cue: bool, reading: Reading) -> set[str]:
    """Speech holds colons too, so a label on only some cues must show that it is a name."""
    keys = [key_of(_name(label)) for label in labels]
    bracketed = {key for key, label in zip(keys, labels, strict=True) if not label["bare"]}
    if sum(key in bracketed for key in keys) * 2 > len(keys):
        return bracketed
    if is_on_each_cue:
        return set(keys)
    counts, named = Counter(keys), named_assistants(reading)
    # Where turns open with a capital, "Budget: we are over" is the middle of one.
    is_lower = [label.string[label.end() :][:1].islower() for label in labels]
    has_capitals = sum(is_lower) * 3 <= len(labels)
    return {
        key
        for number, (key, label) in enumerate(zip(keys, labels, strict=True))
        if key in named
        or usual_role(key)
        or (counts[key] > 1 and not is_heading(key))
        or (
            looks_like_a_name(_name(label))
            and (_name(label).lower() != _name(label) or len(key) <= 4)
            and not (number > 1 and has_capitals and is_lower[number])
        )
        # Where a label marks a change of speaker, one that is given again shows a change in between.
        or (
            len(key.split()) == 1
            and not (number > 1 and has_capitals and is_lower[number])
            and (number < 2 or keys[number - 1] in keys[number + 1 : number + 2])
            and looks_like_a_name(key.title())
        )
    }


def _name(label: re.Match[str]) -> str:
    return (label["bracketed"] or label["numbered"] or label["bare"]).strip()


def _plain(text: str) -> str:
    # Only whole entities: `R&D&copy` is text.
    return " ".join(
        re.sub(r"&#?\w{1,12};", lambda entity: html.unescape(entity[0]), _TAG.sub("", text)).split()
    )
