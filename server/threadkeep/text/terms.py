"""The terms that text is indexed and searched by.

A message and a question may be judged to be in different languages, so they never rely on one stemmer
to meet. Every word has one term that depends only on its script. A word that may not be English is also
indexed by its first letters, and a question looks up the first letters of its stem.
"""

import re
from functools import cache
from itertools import repeat
from typing import NamedTuple

from threadkeep.text import unspaced
from threadkeep.text.languages import (
    ENGLISH,
    Language,
    foreign_words,
    listed_words,
    script_of,
    usual_stemmer,
)
from threadkeep.text.lexicon import COMMON_WORDS, PLAIN_FORMS, TITLES
from threadkeep.text.memo import memoized
from threadkeep.text.words import MARKS, UNSPACED, stem, unaccented, unify

TERMS_VERSION = 2
"""Raise it when `text_terms`, `speaker_word` or `tells_news` changes: the index stores their results."""

# Of bounded length, or the caches would keep whole pasted blobs alive.
_WORD = re.compile(rf"[^\W_{UNSPACED}]{{1,64}}")
_TOO_LONG = b"x" * 65
_SPACE_FOR_ALL_ELSE = re.sub(rb"[^a-zA-Z0-9]", b" ", bytes(range(256)))
_X_FOR_LETTERS = re.sub(rb"[^ ]", b"x", _SPACE_FOR_ALL_ELSE)
_OTHER_LETTER = re.compile(r"[^\x00-\x7f\W]")
_MAY_HOLD_MARKS = re.compile("[\u0300-\u0dff]")
_SHORTEST_ROOT, _LONGEST_ROOT = 3, 5
_INFLECTED_AT_BOTH_ENDS = ("ARABIC", "HEBREW")
_FIRST_PERSON = re.compile(r"\b(?:i|we|my)\b|我")
_LATELY = re.compile(
    r"\b(?:yesterday|today|ago|last|recently|just|since|week|weekend|month|years?)\b|昨天|今天|最近|刚|上周|去年"
)


class _Asked(NamedTuple):
    telling: list[str]
    spare: list[str]


def plain(text: str) -> str:
    """The form of a text that the other functions here take: one case, one width, one Chinese script."""
    return unify(text).casefold()


def exact_terms(text: str) -> list[str]:
    """The terms that a text shares with any other that holds its words, in whatever language."""
    return [*map(_word_term, _words(text)), *unspaced.pieces(text)]


def text_terms(text: str) -> set[str]:
    """What a text is indexed by: `exact_terms`, and the roots of words that may not be English."""
    words = _words(text)
    distinct = set(words)
    terms = set(map(_word_term, distinct))
    if not text.isascii():
        terms.update(unspaced.pieces(text), unspaced.korean_roots(text))
    for language, theirs in foreign_words(words, distinct):
        terms.update(*map(_indexed_roots, theirs, repeat(language)))
    return terms


def telling_terms(text: str) -> list[str]:
    """What a question is searched by, without repeats and without what is common whatever the subject."""
    return _asked(text).telling


def spare_terms(text: str) -> list[str]:
    """Other terms that its words may be indexed by. Finding none of them says nothing against a match."""
    return _asked(text).spare


def speaker_word(name: str) -> str:
    """What a question would call the bearer of this name."""
    words = [run[:3] for run in unspaced.CJK_RUN.findall(name)] or _words(name)
    return next((word for word in words if word not in TITLES and word not in COMMON_WORDS), "")


def possible_speaker_words(text: str) -> set[str]:
    runs = unspaced.CJK_RUN.findall(text)
    return {*_words(text), *(piece for run in runs for n in (2, 3) for piece in unspaced.windows(run, n))}


def tells_news(text: str) -> bool:
    """Whether the speaker seems to tell of something that happened to them."""
    return bool(_FIRST_PERSON.search(text) and _LATELY.search(text))


@memoized(16)
def _asked(text: str) -> _Asked:
    words = _words(text)
    foreign = {word: language for language, theirs in foreign_words(words, set(words)) for word in theirs}
    pieces, spare = unspaced.asked_pieces(text)
    telling: list[str] = []
    listed: list[str] = []
    may_be_english = 2 * len(COMMON_WORDS.intersection(words)) >= len(set(words))
    for word in words:
        if word in COMMON_WORDS:
            continue
        if (language := foreign.get(word)) is None:
            telling.append(_word_term(word))
            continue
        root, *others = _asked_roots(word, language)
        if language is ENGLISH:  # Only for want of any sign.
            telling.append(_word_term(word))
            spare += root, *others
        elif word not in listed_words(language):
            telling.append(root)
            spare += _word_term(word), *others
        elif may_be_english and word.isascii():  # "My email?" has more signs of Czech.
            listed += _word_term(word), root
        elif len(word) > (3 if language.script == "LATIN" else 2) and word not in language.first_person:
            # The lists hold words such as "trabajo" and "отец", so a long one may still be the subject.
            listed.append(root)
    once = dict.fromkeys(telling + pieces or listed)
    return _Asked(list(once), [term for term in dict.fromkeys(spare + listed) if term not in once])


def _words(text: str) -> list[str]:
    if not text.isascii():
        if _MAY_HOLD_MARKS.search(text):
            return _word_with_marks().findall(text)
        if _OTHER_LETTER.search(text):
            return _WORD.findall(text)
    # Splitting takes a quarter of a pattern's time, and every word of an import comes through here.
    spaced = text.encode("ascii", "replace").translate(_SPACE_FOR_ALL_ELSE)
    if _TOO_LONG in spaced.translate(_X_FOR_LETTERS):
        return _WORD.findall(text)
    return spaced.decode().split()


@cache
def _word_with_marks() -> re.Pattern[str]:
    return re.compile(rf"[^\W_{UNSPACED}](?:(?![{UNSPACED}_])[\w{MARKS}]){{0,63}}")


@memoized(50_000)
def _word_term(word: str) -> str:
    if (script := script_of(word[0])) == "LATIN" or word[0].isdigit():
        return stem(PLAIN_FORMS.get(word) or unaccented(word))
    return unaccented(stem(word, usual_stemmer(script)))


@memoized(20_000)
def _indexed_roots(word: str, language: Language) -> tuple[str, ...]:
    forms = _forms(word, language)
    if language.script in _INFLECTED_AT_BOTH_ENDS:
        return tuple(_inner_roots(forms))
    lengths = range(_SHORTEST_ROOT, _LONGEST_ROOT + 1)
    return tuple({_root(form[:length]) for form in (*forms, unaccented(word)) for length in lengths})


def _asked_roots(word: str, language: Language) -> list[str]:
    """The likeliest first. A stemmer may cut too little or too much, or be another language's."""
    forms = _forms(word, language)
    if language.script in _INFLECTED_AT_BOTH_ENDS:
        return _inner_roots(forms)
    root, whole = (form[:_LONGEST_ROOT] for form in forms)
    return [_root(root), _root(root[: max(len(root) - 1, _SHORTEST_ROOT)]), _root(whole)]


def _forms(word: str, language: Language) -> tuple[str, str]:
    """Its stem, and the word with its ending."""
    word = language.without_prefix(word)
    return unaccented(stem(word, language.stemmer)), unaccented(word)


def _inner_roots(forms: tuple[str, str]) -> list[str]:
    return [_root(piece) for form in forms for piece in (form, *unspaced.windows(form, _SHORTEST_ROOT))]


def _root(letters: str) -> str:
    """Marked, so that the start of "cartel" is not the word "car"."""
    return f"{letters}-"
