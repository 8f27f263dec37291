"""Rewrites numbers that are spelled out as digits. "One" stays, since in most languages it is also "a"."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import accumulate

from text_to_num import alpha2digit

from threadkeep.text import cldr
from threadkeep.text.languages import ENGLISH, Language
from threadkeep.text.words import MARKS, either

_PARSED = frozenset({"da", "de", "en", "es", "fr", "it", "nl", "pt"})
# text2num's time grows with the square of a run of number words.
_PIECE = re.compile(r".{1,400}(?:\s|\Z)|.{1,400}", re.DOTALL)
_TOKEN = re.compile(r"[^\W\d]+|.", re.DOTALL)
_HYPHEN = re.compile(r"-(?=[a-z])")
_KOREAN_HOMONYMS = frozenset("이네오")


def in_digits(text: str, language: Language) -> str:
    if language is ENGLISH:
        text = _HYPHEN.sub(" ", text)  # Or "three-year-old" would be taken for one word.
    if language.code in _PARSED:
        pieces = _PIECE.findall(text) if len(text) > 400 else [text]
        return "".join([alpha2digit(piece, language.code, 2) for piece in pieces])
    values = _values(language)
    # A stray word can suggest any language, and its patterns can take half a second to make.
    if not any(map(_lower(text).__contains__, values)):
        return text
    word, run = _patterns(language)
    return run.sub(
        lambda found: _summed([values.get(_lower(each), 0) for each in word.findall(found[0])]), text
    )


def places_before(rewritten: str, text: str) -> Sequence[int]:
    """Where each place in what `in_digits` returned was in the text that it was given."""
    new, old = (_TOKEN.findall(each.replace("-", " ")) for each in (rewritten, text))
    if new == old:
        return range(len(text) + 1)
    starts = list(accumulate(map(len, old), initial=0))
    places: list[int] = []
    for kind, first, last, old_first, _ in SequenceMatcher(None, new, old).get_opcodes():
        start, length = starts[old_first], sum(map(len, new[first:last]))
        places += range(start, start + length) if kind == "equal" else [start] * length
    return [*places, len(text)]


def _lower(text: str) -> str:
    """As the patterns ignore case, which takes Turkish İ and ı for i."""
    return text.replace("İ", "i").lower().replace("ı", "i")


@cache
def _values(language: Language) -> dict[str, int]:
    return {_lower(word): value for word, value in cldr.number_words(language).items()}


@cache
def _patterns(language: Language) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """For one of CLDR's numbers, and for several in a row."""
    word = either(
        w for w, value in cldr.number_words(language).items() if value > 1 and w not in _KOREAN_HOMONYMS
    )
    if language.script in ("THAI", "LAO", "KHMER", "MYANMAR"):
        run = rf"(?:{word}){{1,6}}(?![{MARKS}าม])"  # สามารถ only starts with "three".
    else:
        run = rf"(?<![\w{MARKS}]){word}(?: {word}){{0,5}}(?![\w{MARKS}])"
    return re.compile(word, re.IGNORECASE), re.compile(run, re.IGNORECASE)


def _summed(values: list[int]) -> str:
    """200 and 50 make one number, but 2 and 50 are two."""
    numbers = values[:1]
    for value in values[1:]:
        if numbers[-1] % 10 ** len(str(value)):
            numbers.append(value)
        else:
            numbers[-1] += value
    return " ".join(map(str, numbers))
