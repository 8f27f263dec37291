"""Finds a quote in its source, allowing only for white space, case and punctuation."""

import re
import unicodedata
from bisect import bisect_left
from functools import cached_property

from threadkeep.text.words import MARKS, UNSPACED

_SHORTEST = 4
"""Fewer letters than this are found in any text, so they count only as the whole of one."""
# 3.5 is not 35, and -5 is not 5. But 1,000 is 1000.
_IN_A_NUMBER = re.compile(
    r"(?<=\d)[.:/](?=\d)|(?<=\d),(?=\d)(?!\d{3}(?!\d))|(?<![\w-])-(?=\d)|(?<=\d)[-–~](?=\d)"
)
_POINT, _DASH = "\x01", "\x02"
_LETTER = rf"[^\W_{UNSPACED}]"
_INSIDE_A_WORD = re.compile(
    rf"(?<={_LETTER})(?=['’]?{_LETTER})|(?<={_LETTER}['’])(?={_LETTER})"
    rf"|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)|(?=[{MARKS}])"
)
_TRAILING_MARKS = re.compile(r"[%％#)）”」』]?[.!?。！？]?")


class _Letters(dict[int, str]):
    def __missing__(self, code: int) -> str:
        letter = chr(code)
        category = unicodedata.category(letter)
        is_ignored = category[0] in "PZ" or category == "Cf" or letter.isspace() or letter in "`|"
        self[code] = "" if is_ignored else unicodedata.normalize("NFD", letter.casefold())
        return self[code]


_LETTERS = _Letters()


def _marked(text: str) -> str:
    """As long as the text, with the marks that a number needs turned into ones that are kept."""
    return _IN_A_NUMBER.sub(lambda mark: _DASH if mark[0] in "-–~" else _POINT, text)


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
