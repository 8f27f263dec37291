"""Spelling-blind forms of text, shared by search and by the citation check."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Any

from threadkeep.text.memo import memoized

CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
"""For use inside a regular expression's character class."""
SOUTHEAST_ASIAN = "\u0e01-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"
"""The letters of Thai, Lao, Burmese and Khmer."""
UNSPACED = CJK + SOUTHEAST_ASIAN
MARKS = "".join(c for c in map(chr, range(0x300, 0x1800)) if unicodedata.category(c) in ("Mn", "Mc"))
"""Accents and vowel signs. They are part of a word, though a regular expression's `\\w` leaves them out."""
CODE = r"```(?s:.*?)(?:```|\Z)|`[^`\n]{1,400}`|\b[a-z]{2,10}://[!-~]*[\w/]"
"""A pattern for fenced code, inline code and URLs."""

# Those of Arabic and Hebrew are optional in writing. The vowel signs of Indian scripts are not.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670]")
_MAY_BE_HAN = re.compile("[\u2e80-\ufdff\U00020000-\U0003ffff]")
_PLAIN_LETTERS = str.maketrans("ıłđøךםןףץىیکة", "ildoכמנפצييكت")


def unify(text: str) -> str:
    """NFKC, with Traditional Chinese folded to Simplified. Case is kept."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text)
    return str(_to_simplified().convert(text)) if _MAY_BE_HAN.search(text) else text


def unaccented(word: str) -> str:
    """A lower-case word as it is typed in a hurry."""
    if word.isascii():
        return word
    return _ACCENTS.sub("", unicodedata.normalize("NFD", word)).translate(_PLAIN_LETTERS)


@memoized(50_000)
def stem(word: str, stemmer: str = "english") -> str:
    """The stem of a lower-case word by one of Snowball's stemmers, or the word if none is named."""
    import Stemmer

    # A stemmer is not safe to share between threads, and is cheap to make.
    return str(Stemmer.Stemmer(stemmer, 0).stemWord(word) or word) if stemmer else word


def either(words: Iterable[str]) -> str:
    """A pattern for any of the words, branched on the first letter so that most fail at once."""
    tails: dict[str, list[str]] = {}
    for word in sorted(words, key=len, reverse=True):
        tails.setdefault(word[0], []).append(re.escape(word[1:]))
    branches = "|".join(f"{re.escape(head)}(?:{'|'.join(rest)})" for head, rest in tails.items())
    return f"(?:{branches or '(?!)'})"


@cache
def _to_simplified() -> Any:
    import opencc

    return opencc.OpenCC("t2s")
