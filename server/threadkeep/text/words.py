"""Spelling-blind forms of text, shared by search and by the citation check."""

import unicodedata
from functools import cache
from typing import Any

from threadkeep.text.memo import memoized

CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
"""For use inside a regular expression's character class."""
MARKS = "".join(c for c in map(chr, range(0x300, 0x1800)) if unicodedata.category(c) in ("Mn", "Mc"))
"""Accents and vowel signs. They are part of a word, though a regular expression's `\\w` leaves them out."""
CODE = r"```(?s:.*?)(?:```|\Z)|`[^`\n]{1,400}`|\b[a-z]{2,10}://[!-~]*[\w/]"
"""A pattern for fenced code, inline code and URLs."""


def unify(text: str) -> str:
    """NFKC, with Traditional Chinese folded to Simplified. Case is kept."""
    if text.isascii():
        return text
    return str(_to_simplified().convert(unicodedata.normalize("NFKC", text)))


@memoized(50_000)
def stem(word: str) -> str:
    """The English stem of a lower-case word."""
    import Stemmer

    # A stemmer is not safe to share between threads, and is cheap to make.
    return str(Stemmer.Stemmer("english", 0).stemWord(word))


@cache
def _to_simplified() -> Any:
    import opencc

    return opencc.OpenCC("t2s")
