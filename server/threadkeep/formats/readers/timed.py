"""What Otter and Teams share: a line of `Name  0:02` opens each turn, and the header may date them."""

import re
from collections import Counter
from datetime import timedelta

from threadkeep.formats.chats import Reading
from threadkeep.formats.readers.speakers import (
    Said,
    looks_like_a_name,
    title_of,
)
from threadkeep.formats.readers.times import parse_stamp, times_of
from threadkeep.formats.readers.transcript import SAMPLE_CHARS, count_labelled, opens_with, row_of

_ELAPSED = r"\(?(?P<elapsed>\d{1,3}:\d\d(?::\d\d)?)\)?[ \t\xa0]{0,8}$"
_NAME = r"^[ \t]{0,8}(?P<name>[^\s:：•][^\n\t:：•]{0,79}?)"
_SPACED = re.compile(rf"{_NAME}(?:[ \xa0]{{2,8}}|\t){_ELAPSED}", re.MULTILINE)
_CLOSE = re.compile(rf"{_NAME}[ \t\xa0]{{1,8}}{_ELAPSED}", re.MULTILINE)
_NAMELESS = re.compile(rf"^(?P<name>){_ELAPSED}", re.MULTILINE)


def has_turns(text: str, at_least: int = 2) -> bool:
    sample = text[:SAMPLE_CHARS]
    shape = _SPACED if _SPACED.search(sample) else _CLOSE
    names = [found["name"] for found in shape.finditer(sample)]
    speech = shape.sub("", sample).split("\n")
    # A copy may have lost the double spaces. Then any line that ends in a time looks like a turn,
    # so names must recur, unless nothing else could be one.
    is_doubtful = shape is _CLOSE and len(names) <= max(len(set(names)), 2)
    if is_doubtful and (any(row_of(line).key for line in speech) or not all(map(looks_like_a_name, names))):
        return False
    # A title can look like one too.
    return len(names) >= max(count_labelled(speech) + 1, at_least) and opens_with(shape, text)


def turns_of(lines: list[str], reading: Reading) -> tuple[str | None, list[Said]]:
    """The title, and what was said."""
    is_spaced = any(map(_SPACED.match, lines))
    heads = [(_SPACED if is_spaced else _CLOSE).match(line) or _NAMELESS.match(line) for line in lines]
    counts = Counter(head["name"] for head in heads if head)
    header: list[str] = []
    turns: list[tuple[str, int, list[str]]] = []
    for above, line, head in zip(["", *lines], lines, heads, strict=False):
        if head and not head["name"]:
            is_turn = not above.strip() and (not turns or any(turns[-1][2]))
        elif head and (parse_stamp(line) or (turns and not turns[-1][2] and counts[head["name"]] == 1)):
            # The header's date, or a turn's first words.
            is_turn = False
        else:
            is_turn = bool(
                head and (is_spaced or counts[head["name"]] > 1 or looks_like_a_name(head["name"]))
            )
        if head and is_turn:
            parts = reversed(head["elapsed"].split(":"))
            name = re.sub(r"^\[([^\[\]]+)\]$", r"\1", head["name"].strip())
            turns.append((name, sum(int(part) * 60**n for n, part in enumerate(parts)), []))
        else:
            (turns[-1][2] if turns else header).append(line.rstrip())
    # The title may hold a date too, but the line under it has the time.
    stamps = [stamp for line in header if (stamp := parse_stamp(line.partition("•")[0]))]
    [start] = times_of([max(stamps, key=lambda stamp: stamp.clock is not None, default=None)], reading)
    said = [
        Said(name, "\n".join(texts), start and start + timedelta(seconds=seconds))
        for name, seconds, texts in turns
    ]
    return title_of(header, reading), said
