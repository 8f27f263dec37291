"""Where sentences end, and where text may be cut."""

import re
from collections.abc import Iterator

from threadkeep.text.lexicon import word_set

MAX_SENTENCE_CHARS = 400

_ABBREVIATIONS = sorted(word_set("Mr Mrs Ms Dr Dra Sr Sra Prof St Mt Jr vs No e.g i.e approx"))
_NOT_ABBREVIATED = "".join(rf"(?<!\b{re.escape(word)}\.)" for word in _ABBREVIATIONS) + r"(?<!\b[A-Z]\.)"
_CLOSERS = "[\"'”’」』)）]{0,3}"
_SENTENCE_END = re.compile(
    rf"\n|[。！？；]{{1,5}}{_CLOSERS}|(?:[!?…؟।॥۔։။។]|\.{_NOT_ABBREVIATED}){_CLOSERS}(?=\s)|[!?](?=[\u3400-\u9fff])"
)
_CLAUSE_END = re.compile(r"[,;:](?=\s)|[，、：،]")
_WORD_END = re.compile(r"\s")
_LIST_MARK = re.compile(r"\s*+(?:(?:[-*•>]|#{1,6})\s++|\d{1,2}[.)](?:\s++|$))?")


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Each sentence's `(start, end)`, less list marks and outer space. An endless one comes in pieces."""
    start = 0
    for end in (*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)):
        if mark := _LIST_MARK.match(text, start, end):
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
