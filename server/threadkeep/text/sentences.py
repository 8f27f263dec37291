"""Where sentences end, and where text may be cut."""

import re
from collections.abc import Iterator
from itertools import groupby

from threadkeep.text.lexicon import word_set

MAX_SENTENCE_CHARS = 400

_ABBREVIATIONS = sorted(word_set("Mr Mrs Ms Dr Dra Sr Sra Prof St Mt Jr vs No e.g i.e approx"), key=len)
# One look-behind for each length, since that is as many as they can share.
_NOT_ABBREVIATED = r"(?<!\b[A-Z]\.)" + "".join(
    rf"(?<!\b(?:{'|'.join(map(re.escape, words))})\.)" for _, words in groupby(_ABBREVIATIONS, len)
)
_CLOSERS = "[\"'”’」』)）]{0,3}"
_WIDE_STOPS, _STOPS = "。！？；", "!?…؟।॥۔։။។"
# It opens with one class of characters, which `re` scans for several times faster than for alternatives.
_SENTENCE_END = re.compile(
    rf"[.\n{_STOPS}{_WIDE_STOPS}](?:(?:(?<=\.){_NOT_ABBREVIATED}|(?<=[{_STOPS}])){_CLOSERS}(?=\s)|(?<=\n)"
    rf"|(?<=[{_WIDE_STOPS}])[{_WIDE_STOPS}]{{0,4}}{_CLOSERS}|(?<=[!?])(?=[\u3400-\u9fff]))"
)
_CLAUSE_END = re.compile(r"[,;:](?=\s)|[，、：،]")
_WORD_END = re.compile(r"\s")
_LIST_MARK = re.compile(r"\s*+(?:(?:[-*•>]|#{1,6})\s++|\d{1,2}[.)](?:\s++|$))?")


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Each sentence's `(start, end)`, less list marks and outer space. An endless one comes in pieces."""
    start = 0
    for end in (*map(re.Match.end, _SENTENCE_END.finditer(text)), len(text)):
        if 1 < end - start <= MAX_SENTENCE_CHARS and text[start] == " " and text[start + 1].isalpha():
            # The usual case, which needs none of what follows.
            yield start + 1, start + len(text[start:end].rstrip())
            start = end
        elif mark := _LIST_MARK.match(text, start, end):
            start = mark.end()
        while start < end:
            stop = start + cut_length(
                text[start : min(end, start + MAX_SENTENCE_CHARS + 1)], MAX_SENTENCE_CHARS
            )
            piece = text[start:stop]
            if trimmed := piece.strip():
                first = start + len(piece) - len(piece.lstrip())
                yield first, first + len(trimmed)
            start = stop


def cut_length(text: str, most: int) -> int:
    """Where to cut `text` to `most` characters: after a sentence, clause or word, if one ends near."""
    if len(text) <= most:
        return len(text)
    for boundary in (_SENTENCE_END, _CLAUSE_END, _WORD_END):
        if ends := [match.end() for match in boundary.finditer(text, most // 2, most)]:
            return ends[-1]
    return most
