"""WhatsApp's "Export chat", from Android and iOS, in any language."""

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
from threadkeep.formats.readers.times import STAMP, parse_stamp, times_of
from threadkeep.formats.readers.transcript import SAMPLE_CHARS, count_labelled, opens_with

NAME, TITLE = "whatsapp", "WhatsApp"

_MARK = "\u200e"
_MARKS = re.compile("[\u200e\u202a-\u202e\u2066-\u2069]")
_ANDROID, _IOS, _OLD_IOS = (
    re.compile(rf"^(?P<mark>[\u200e\u200f]{{0,2}}){shape}", re.MULTILINE)
    for shape in (
        rf"(?P<stamp>{STAMP}) [-–] ",
        rf"\[[\u200e\u200f]?(?P<stamp>{STAMP})\] ",
        rf"(?P<stamp>{STAMP}): ",
    )
)
_LABEL = re.compile(r"([^\n]{1,80}?)(?::(?: |$)|：)", re.MULTILINE)
_SIGNS = re.compile(r"[\u200e\u202f]|end-to-end encrypted|<media omitted>", re.IGNORECASE)
# A notice can hold a colon, in a group's name for one.
_NOT_A_NAME = re.compile(
    r'^[^"]*"[^"]*$|[“„«「][^”“»」]*$|\b(changed|created|pinned|added|removed|turned o(n|ff))\b ',
    re.IGNORECASE,
)
_ACTION = re.compile(r"\b(added|removed|created|changed|joined|left|pinned|deleted)\b", re.IGNORECASE)
_ATTACHMENT = re.compile(r"^<|omitted$|https?://|\n", re.IGNORECASE)
_ENCRYPTED = re.compile(
    r"Messages (and calls|to this \w+( and calls)?) are .{0,20}end-to-end encrypt", re.IGNORECASE
)
# In any language on iOS, where an attachment differs by its colon.
_EDITED = re.compile(r" ?\u200e?<This message was edited>$|(?<=\S) \u200e<[^<>:：\n]{1,60}>$", re.IGNORECASE)
_GROUP = re.compile(r"[^\n\u200e]{1,100}: (?=\u200e[^<])")


def owns(text: str) -> bool:
    """Other logs have the same shape, but not its marks, its notices or its dates."""
    sample = _undirected(text[:SAMPLE_CHARS])
    if not (first := _first_head(sample)) or not opens_with(first.re, sample):
        return False
    if _SIGNS.search(sample):
        return True
    label = _LABEL.match(sample, first.end())
    if (
        first.re is _OLD_IOS
        or count_labelled(sample[: first.start()].split("\n"))
        or (label and usual_role(key_of(label[1])))
    ):
        return False
    is_iso = re.match(r"\d{4}-", first["stamp"])
    return not (label and is_iso) if first.re is _ANDROID else not is_iso and "," in first["stamp"]


def read(text: str, reading: Reading) -> Iterator[Chat]:
    text = _undirected(text)
    first = _first_head(text)
    # Only one shape, since a message may quote lines in another.
    header, *parts = (first.re if first else _ANDROID).split(text)
    times = times_of([parse_stamp(stamp) for stamp in parts[1::3]], reading)
    # The first notice on iOS is under the group's name, which may hold a colon.
    group = _GROUP.match(parts[2]) if parts and not parts[0] else None
    said = []
    for mark, body, at in zip(parts[::3], parts[2::3], times, strict=True):
        label = _LABEL.match(body)
        speech = _EDITED.sub("", body[label.end() :].strip()) if label else ""
        if group and body.startswith(group[0] + _MARK):
            speech = _EDITED.sub("", body[group.end() :].strip())
        # iOS puts a name before its notices too. Its media lines differ by a mark at their start.
        is_marked = first and first.re is not _ANDROID and speech.startswith(_MARK)
        is_marked = is_marked and (not mark or bool(_ACTION.search(speech)))
        speech = _MARKS.sub("", speech).strip("\u200f ")
        if (
            not label
            or _NOT_A_NAME.search(label[1])
            or _ENCRYPTED.match(speech)
            or (is_marked and not _ATTACHMENT.search(speech))
        ):
            reading.skipped[NOTICES] += 1
        else:
            name = " ".join(_MARKS.sub("", label[1]).replace("\u200f", "").split())
            said.append(Said(name, speech, at))
    yield cast(NAME, said, reading, title_of(header.split("\n"), reading))


def _first_head(text: str) -> re.Match[str] | None:
    found = (shape.search(text, 0, SAMPLE_CHARS) for shape in (_ANDROID, _IOS, _OLD_IOS))
    return min(filter(None, found), key=re.Match.start, default=None)


def _undirected(text: str) -> str:
    """Arabic dates have a mark after each number."""
    return re.sub(r"(?<=\d)\u200f", "", text)
