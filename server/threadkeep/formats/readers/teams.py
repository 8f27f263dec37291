"""The transcript that Microsoft Teams saves as DOCX. Its VTT is read with the other subtitles."""

import re
from collections.abc import Iterator
from itertools import pairwise

from threadkeep.formats.chats import Chat, Reading
from threadkeep.formats.readers.cues import TIMING, joined
from threadkeep.formats.readers.speakers import (
    NOTICES,
    cast,
    looks_like_a_name,
    title_of,
)
from threadkeep.formats.readers.timed import has_turns, turns_of
from threadkeep.formats.readers.transcript import SAMPLE_CHARS, opens_with

NAME, TITLE = "teams", "Teams"

_SIGNS = re.compile(
    r"-\d{8}_\d{6}| (started|stopped) transcription *$|^(\d+h )?\d+m \d+s$", re.IGNORECASE | re.MULTILINE
)
_NOTICE = re.compile(r"(.{1,80}?) +(started|stopped) transcription", re.IGNORECASE)
_TRANSCRIPTION = re.compile(
    r"trans[ck]ri|trascri|транскри|文字起こし|トランスクリプ|[轉转][錄录]|謄寫|听录|대화 기록", re.IGNORECASE
)
_RECORDING = re.compile(r"-\d{8}_\d{6}.*")
_MAX_NOTICE_CHARS = 120


def owns(text: str) -> bool:
    return _is_older(text) or (bool(_SIGNS.search(text, 0, SAMPLE_CHARS)) and has_turns(text, 1))


def read(text: str, reading: Reading) -> Iterator[Chat]:
    if _is_older(text):
        header, *cues = TIMING.split(text)
        # A cue that is one line has no name.
        spoken = [(lines[0], lines[1:]) if lines[1:] else ("", lines) for lines in map(_filled, cues)]
        said = joined((name, " ".join(lines)) for name, lines in spoken)
        yield cast(NAME, said, reading, title_of(header.split("\n"), reading))
        return
    title, said = turns_of(text.split("\n"), reading)
    names = {each.name for each in said}
    for each in said:
        first, *others = each.text.strip().split("\n")
        kept = [
            line
            for above, line in pairwise([first, *others])
            if not _is_notice(line.strip(), names, is_apart=not above)
        ]
        reading.skipped[NOTICES] += len(others) - len(kept)
        each.text = "\n".join(filter(None, (first, *kept)))
    yield cast(NAME, said, reading, title and _RECORDING.sub("", title))


def _is_older(text: str) -> bool:
    """Older files are paragraphs of timing, name and text."""
    header, *cues = TIMING.split(text[:SAMPLE_CHARS])
    above = _filled(header)
    if not cues or (above and (above[0].upper().startswith("WEBVTT") or above[-1].isdigit())):
        return False
    names = [
        lines[0] for lines in map(_filled, cues) if lines[1:] and not re.search("[:：<]|[?!,]$", lines[0])
    ]
    return len(names) * 2 > len(cues) and opens_with(TIMING, text)


def _is_notice(line: str, names: set[str], *, is_apart: bool) -> bool:
    if len(line) > _MAX_NOTICE_CHARS:
        return False
    if english := _NOTICE.fullmatch(line):
        return is_apart or english[1] in names or looks_like_a_name(english[1])
    # In other languages: a paragraph of its own, which opens with a name and speaks of the transcription.
    opens_with_name = any(line[:end] in names for end in range(1, len(line)))
    return is_apart and opens_with_name and bool(_TRANSCRIPTION.search(line))


def _filled(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
