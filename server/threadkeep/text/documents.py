"""Divides a document's pages into passages, and joins them again.

Receipts are rebuilt through `with_gaps` and `page_texts`, so their results must never change.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from threadkeep.objects import storable

# In UTF-8, because bytes follow tokens far better than characters do: about 170 in English or in Chinese.
PASSAGE_BYTES = 700
MAX_GAP_CHARS = 200

_BREAKS = [re.compile(pattern) for pattern in (r"\n\n", r"[.!?]\s|[。！？]", r"\n", r"[\s，、；]")]


class Passage(NamedTuple):
    page: int
    text: str
    gap: str = ""
    """The white space between it and the one before, on the same page."""


def split_page(number: int, page: str) -> Iterator[Passage]:
    lines = "\n".join(line.rstrip() for line in storable(page).splitlines())
    text = re.sub(r"\n{3,}", "\n\n", lines).strip()
    start = last_end = 0
    while start < len(text):
        piece = _piece_at(text, start)
        if bare := piece.strip():
            first = start + piece.index(bare)
            yield Passage(number, bare, text[last_end:first][:MAX_GAP_CHARS])
            last_end = first + len(bare)
        start += len(piece)


def _piece_at(text: str, start: int) -> str:
    """At most `PASSAGE_BYTES`, ended at the strongest break in its second half."""
    piece = text[start : start + PASSAGE_BYTES].encode()[:PASSAGE_BYTES].decode(errors="ignore")
    if start + len(piece) == len(text):
        return piece
    ends = (match.end() for mark in _BREAKS for match in [*mark.finditer(piece, len(piece) // 2)][-1:])
    return piece[: next(ends, None)]


def with_gaps(rows: Iterable[tuple[int, str, str | None]]) -> Iterator[Passage]:
    """The first release stored no gaps. Each is then the likeliest one that gives the same cut."""
    before = None
    for page, text, gap in rows:
        if gap is None:
            gap = _likely_gap(before.text, text) if before and before.page == page else ""
        yield (before := Passage(page, text, gap))


def _likely_gap(before: str, after: str) -> str:
    def cuts_there(gap: str) -> bool:
        return _piece_at(f"{before}{gap}{after}".ljust(PASSAGE_BYTES + 1, "x"), 0).strip() == before

    # In text of short lines, a passage more likely ends with a line than inside one.
    has_lines = "\n" in before[len(before) // 2 :]
    gaps = ("\n", "\n\n", " ", "") if has_lines else ("", " ", "\n", "\n\n")
    return next(filter(cuts_there, gaps), "\n")


def page_texts(passages: Iterable[Passage]) -> list[tuple[int, str]]:
    """The number and text of each page that has any."""
    by_page = groupby(passages, lambda each: each.page)
    return [(page, "".join(each.gap + each.text for each in run)) for page, run in by_page]
