"""Finds a quote in its source, allowing only for white space, case and punctuation."""

import re
import unicodedata
from bisect import bisect_left
from functools import cached_property

from threadkeep.text.words import MARKS, UNSPACED

_SHORTEST = 4
"""Fewer letters than this are found in any text, so they count only as the whole of one."""
_PLAIN_WIDTHS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
# 3.5 is not 35, "1, 2" is not 12, -5 is not 5 and C# is not C. But 1,000 is 1000, and "3 - 5" is 3-5.
_TELLING_MARKS = re.compile(
    r"(?<=\d)(?P<thousands>,)(?=\d{3}(?!\d))|(?<=\d)(?P<point>\.)(?=\d)|(?<=\d)(?P<between>[\W_]++)(?=\d)"
    r"|(?<![\w-])(?P<minus>[-−])(?=\d)|(?<=[A-Za-z])(?P<sharp>#)"
)
_KEPT_AS = {"thousands": ",", "point": "\x01", "between": "\x02", "minus": "\x03", "sharp": "\x04"}
# Punctuation in all but name. A PDF's bullets are shapes, or the private characters of a symbol font.
_LIKE_PUNCTUATION = re.compile(
    "[`|\u2219\u2500-\u25ff\u2605\u2606\u2713\u2714\u2756\u27a2-\u27a4\uf000-\uf0ff]"
)
_NUMERAL = "[〇零一二兩两三四五六七八九十百千萬万億亿]"
_LETTER = rf"[^\W_{UNSPACED}]"
_INSIDE_A_WORD = re.compile(
    rf"(?<={_LETTER})(?=['’]?{_LETTER})|(?<={_LETTER}['’])(?={_LETTER})"
    rf"|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)|(?<={_NUMERAL})(?={_NUMERAL})|(?=[{MARKS}])"
)
_TRAILING_MARKS = re.compile(r"[%％#)）”」』]?[.!?。！？]?")


class _Letters(dict[int, str]):
    def __missing__(self, code: int) -> str:
        letter = chr(code)
        category = unicodedata.category(letter)
        is_blank = category[0] == "Z" or category == "Cf" or letter.isspace()
        is_ignored = (
            is_blank or (category[0] == "P" and letter not in "%‰") or _LIKE_PUNCTUATION.match(letter)
        )
        self[code] = "" if is_ignored else unicodedata.normalize("NFD", letter.casefold())
        return self[code]


_LETTERS = _Letters()


def _marked(text: str) -> str:
    """As long as the text, with the marks that change its meaning turned into ones that are kept."""
    return _TELLING_MARKS.sub(_kept, text.translate(_PLAIN_WIDTHS))


def _kept(found: re.Match[str]) -> str:
    marks = found[0].replace("~", " ")
    # A sign such as % or $ keeps two numbers apart by itself.
    if found["between"] and marks.translate(_LETTERS):
        return marks
    return _KEPT_AS[str(found.lastgroup)].ljust(len(marks))


class Quotable:
    def __init__(self, text: str) -> None:
        self.text = text
        self._bare = _marked(text).translate(_LETTERS)

    def may_hold(self, quote: "Quotable") -> bool:
        return quote._bare in self._bare

    def words_for(self, quote: "Quotable") -> str | None:
        """The quote as this text has it. "I can" is not in "I can't", nor "able" in "unable"."""
        wanted = quote._bare
        if not wanted or (len(wanted) < _SHORTEST and wanted != self._bare):
            return None
        at = self._bare.find(wanted)
        while at >= 0:
            start, end = self._places[at], self._places[at + len(wanted) - 1] + 1
            is_of_whole_letters = bisect_left(self._places, end) - bisect_left(self._places, start) == len(
                wanted
            )
            if is_of_whole_letters and not any(
                _INSIDE_A_WORD.match(self.text, edge) for edge in (start, end)
            ):
                words = self.text[start:end]
                if words in (exact := quote.text.strip()) and exact in self.text:
                    return exact
                marks = _TRAILING_MARKS.match(self.text, end)
                return words + (marks[0] if marks else "")
            at = self._bare.find(wanted, at + 1)
        return None

    @cached_property
    def _places(self) -> list[int]:
        """Where in the text each character of the bare form came from."""
        return [place for place, letter in enumerate(_marked(self.text)) for _ in _LETTERS[ord(letter)]]
