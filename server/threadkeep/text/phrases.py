"""Finds a phrase in text, whatever its case, width, spacing or Chinese script."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

from threadkeep.text.words import CJK, unify

_SPACE_BY_CJK = re.compile(f" (?:(?=[{CJK}])|(?<=[{CJK}] ))")
# What keyboards and scripts write in two ways, and neither NFKC nor the converter brings together.
_SAME = {"İ": "i", "ı": "i", "‘": "'", "’": "'", "“": '"', "”": '"', "著": "着"}
_WINDOW_CHARS = 2000
_EXCERPT_CHARS, _LEAD_CHARS = 200, 60


class _Letters(dict[int, str]):
    """One at a time, since the converter reads a character by its neighbours, which a phrase lacks."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        is_invisible = unicodedata.category(letter) == "Cf"
        self[code] = "" if is_invisible else _SAME.get(letter) or unify(unify(letter)).casefold()
        return self[code]


_LETTERS = _Letters()


def folded(text: str) -> str:
    if text.isascii():
        return " ".join(text.lower().split())
    letters = unicodedata.normalize("NFC", unicodedata.normalize("NFC", text).translate(_LETTERS))
    return _SPACE_BY_CJK.sub("", " ".join(letters.split()))


class Phrase:
    def __init__(self, text: str) -> None:
        self.folded = folded(text)

    def is_in(self, text: str) -> bool:
        return self.folded in folded(text)

    def breaks_off(self, text: str) -> bool:
        """Whether the text ends in the phrase's first half or more, as a reply that was stopped may."""
        end, size = folded(text[-2 * len(self.folded) :]), len(self.folded)
        return any(end.endswith(self.folded[:length]) for length in range(max(4, size // 2), size))

    def first_in(self, pieces: Iterable[str]) -> str | None:
        """The first piece of a divided text that completes the phrase, after the end of the one before."""
        tail = ""
        for piece in pieces:
            for joined in (f"{tail} {piece}", tail + piece):
                if self.is_in(joined):
                    return joined
            tail = f"{tail} {piece}"[-2 * len(self.folded) :]
        return None

    def touched(self, pieces: Sequence[str]) -> list[int]:
        """The indexes of those pieces of a divided text that hold the phrase, or a part of it."""
        wanted, *bare = (folded(each).replace(" ", "") for each in (self.folded, *pieces))
        whole, ends = "".join(bare), list(accumulate(map(len, bare)))
        found: set[int] = set()
        start = whole.find(wanted)
        while start >= 0:
            found.update(range(bisect_right(ends, start), bisect_left(ends, start + len(wanted)) + 1))
            start = whole.find(wanted, start + len(wanted))
        return sorted(found)

    def end_in(self, text: str) -> int | None:
        """Where its first occurrence ends in the text as written."""
        size = _WINDOW_CHARS + 2 * len(self.folded)
        for start in range(0, len(text), _WINDOW_CHARS):
            if self.is_in(text[start : start + size]):
                break
        else:
            return None
        return start + bisect_left(range(size), True, key=lambda n: self.is_in(text[start : start + n]))


def excerpt(text: str, phrases: Iterable[Phrase]) -> str:
    """One line of the text, around the first of the phrases that it holds."""
    line = " ".join(text.split())
    if len(line) <= _EXCERPT_CHARS:
        return line
    starts = (end - len(each.folded) for each in phrases if (end := each.end_in(line)))
    start = max(0, min(next(starts, 0) - _LEAD_CHARS, len(line) - _EXCERPT_CHARS))
    end = start + _EXCERPT_CHARS
    # At a word's edge, where the script has them.
    if start:
        start = line.find(" ", start, start + _LEAD_CHARS // 3) + 1 or start
    if end < len(line):
        end = max(line.rfind(" ", end - _LEAD_CHARS // 3, end), 0) or end
    return "…" * bool(start) + line[start:end] + "…" * (end < len(line))
