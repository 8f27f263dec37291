"""Knows a statement that a person struck out when it is written again, perhaps in other words.

Two retellings may share few words, but each shares some with the message that it came from. So both are
traced to a clause of that message, and compared by the words that they took from it.
"""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from threadkeep.text import cues
from threadkeep.text.memo import memoized
from threadkeep.text.numerals import numeral_spans
from threadkeep.text.sayings import (
    Span,
    clause_spans,
    split_label,
    unified_in_place,
    without_clauses,
    wording_of,
    words_of,
)
from threadkeep.text.sentences import sentence_spans
from threadkeep.text.wording import Keys, fingerprint
from threadkeep.text.words import CJK, unify

_WORD = re.compile(rf"(?P<character>[{CJK}])|(?:[^\W\d_{CJK}]|[\u0300-\u036f\u0900-\u0963]){{1,60}}")
_ROUGH_WORD = re.compile(rf"[{CJK}]|\d{{1,20}}|[^\W\d{CJK}]{{3,5}}")
_LIST = re.compile(r"\b(?:and|or|e|y|et|und)\b|[&、和跟与及或]")
_GAPS = re.compile("…(?: ?…)+")
# A message is read while the database is locked, so of a long one only this many sentences are.
_NEAREST_SENTENCES = 12
_MOST_WORDS = 0.6


class Word(NamedTuple):
    span: Span
    keys: Keys
    sort: Literal["number", "name", "word"]


@dataclass(frozen=True)
class _Clause:
    words: Sequence[Word]
    keys: set[str]
    is_denied: bool
    is_list: bool


@dataclass(frozen=True)
class _Point:
    """What one clause of the struck statement said."""

    clause: _Clause
    words: Sequence[Word]
    """Those that it took from its sources, if it has any."""
    value: Sequence[Word]
    """The part that must not come back: what the person changed, or else its numbers or its last word."""
    homes: Sequence[_Clause]
    """Where its sources say it."""

    @property
    def known(self) -> set[str]:
        return self.clause.keys.union(*(home.keys for home in self.homes))


class Struck:
    def __init__(self, text: str, sources: Iterable[str], correction: str | None = None) -> None:
        """With no `sources`, only much the same words repeat it. `correction` is what took its place."""
        self._text = text
        self._sources = [_clauses_near(source, text) for source in sources]
        self._said = {key for source in self._sources for clause in source for key in clause.keys}
        clauses = [clause for clause in _clauses(split_label(text)[1]) if clause.words]
        kept = wording_of(correction).keys if correction else None
        points = [self._point(clause, kept) for clause in clauses]
        changed = [each for each in points if kept is not None and _without(each.value, kept)]
        self._points = changed or points

    def is_the_same(self, text: str) -> bool:
        return fingerprint(split_label(text)[1]) == fingerprint(split_label(self._text)[1])

    def rest_of(self, text: str, *, has_its_source: bool) -> str:
        """A statement less whatever repeats this one: all of it, some of it, or ""."""
        if self.is_the_same(text):
            return ""
        label, sentence = split_label(text)
        gone, blanks = set(), set[str]()
        for number, clause in enumerate(_clauses(sentence)):
            for point in self._points:
                if not (has_its_source and point.homes):
                    gone |= {number} if _restates(clause, point) else set()
                elif self._retells(clause, point):
                    if _within(point.value, clause.keys) and self._adds_a_fact(clause, point):
                        blanks.update(*(word.keys for word in point.value))
                    else:
                        gone.add(number)
        if gone:
            label, sentence = split_label(without_clauses(text, gone))
        return f"{label}{': ' * bool(label)}{blanked(sentence, blanks)}"

    def is_named_in(self, message: str) -> bool:
        keys = {key for clause in _clauses_near(message, self._text) for key in clause.keys}
        return any(not _without(point.value, keys) for point in self._points)

    def is_said_in(self, message: str) -> bool:
        return any(
            _holds(clause, point) and clause.is_denied == point.clause.is_denied
            for clause in _clauses_near(message, self._text)
            for point in self._points
        )

    def _point(self, clause: _Clause, kept: set[str] | None) -> _Point:
        words = _within(clause.words, self._said) or list(clause.words)
        best = [home for source in self._sources for home in _closest(clause, source)]
        homes = _closest(clause, best)
        for sort in ("number", "name") if kept is not None else ():
            if _of_sort(_without(clause.words, self._said), sort):
                # Its figure or name was never the source's. The correction stands for the one that is.
                words += [
                    word for home in homes for word in _of_sort(_without(home.words, clause.keys), sort)
                ]
        changed = _without(words, kept) if kept is not None else []
        value = (
            _of_sort(changed, "number")
            or _of_sort(changed, "name")
            or changed[-1:]
            or _of_sort(words, "number")
            or words[-1:]
        )
        echoes = [home for home in best if not _without(value, home.keys)]
        return _Point(clause, words, value, [*homes, *echoes])

    def _retells(self, clause: _Clause, point: _Point) -> bool:
        """For a clause that came from the same messages."""
        has_misread = all(home.is_denied != point.clause.is_denied for home in point.homes)
        if has_misread and clause.is_denied != point.clause.is_denied:
            return False
        shared = _within(point.words, clause.keys)
        if len(shared) == len(point.words):
            return True
        homes = _closest(clause, [each for source in self._sources for each in source])
        if not any(home in point.homes for home in homes):
            return False
        own = self._own_words(clause, point)
        if own and any(home.is_list for home in homes):
            return False
        has_most = len(shared) >= _MOST_WORDS * len(point.words)
        if point.value[0].sort != "word":
            numbers = _of_sort(own, "number")
            return bool(_within(point.value, clause.keys)) and (has_most or not numbers)
        if _within(point.value, clause.keys):
            return has_most or len(shared) >= len(own)
        is_news = any(word.sort != "word" for word in _without(clause.words, point.known))
        return has_most and not own and not is_news

    def _adds_a_fact(self, clause: _Clause, point: _Point) -> bool:
        own = self._own_words(clause, point)
        return bool(own) and (
            clause.is_list or any(word.sort != "word" for word in own) or bool(_without(own, point.known))
        )

    def _own_words(self, clause: _Clause, point: _Point) -> list[Word]:
        """What a clause takes from the sources that the struck one did not."""
        taken = point.clause.keys.union(*(word.keys for word in point.words))
        return _without(_within(clause.words, self._said), taken)


def may_repeat(text: str, struck: str, *, has_its_source: bool) -> bool:
    """A quick test that needs no sources. From another message, a repeat has all the numbers of a clause."""
    keys = wording_of(text).keys
    return text == struck or any(
        _within(clause.words, keys)
        and (has_its_source or not _without(_of_sort(clause.words, "number"), keys))
        for clause in _clauses(split_label(struck)[1])
    )


def without_words_of(text: str, erased: str, sources: Iterable[str]) -> str:
    """The text with a gap for each word that it can only have from `erased`."""
    label, sentence = split_label(text)
    ours, theirs = (
        {key for each in texts for clause in _clauses_near(each, text) for key in clause.keys}
        for texts in (sources, [erased])
    )
    foreign = _within(_without(_words(sentence), ours), theirs)
    keys = theirs & {key for word in foreign for key in word.keys}
    return f"{label}{': ' * bool(label)}{blanked(sentence, keys)}"


def blanked(text: str, keys: set[str]) -> str:
    words = _within(_words(text), keys) if keys else []
    for start, end in sorted({word.span for word in words}, reverse=True):
        text = f"{text[:start]}…{text[end:]}"
    return _GAPS.sub("…", text) if words else text


def _restates(clause: _Clause, point: _Point) -> bool:
    """For a clause from other messages, where any difference may be another fact."""
    return (
        not _without(point.words, clause.keys)
        and not _without(clause.words, point.known)
        and clause.is_denied == point.clause.is_denied
    )


def _holds(clause: _Clause, point: _Point) -> bool:
    names = _of_sort(point.words, "name")
    is_of_another = _without(names, clause.keys) and _without(_of_sort(clause.words, "name"), point.known)
    has_most = len(_within(point.words, clause.keys)) >= _MOST_WORDS * len(point.words)
    return has_most and not _without(point.value, clause.keys) and not is_of_another


def _closest(clause: _Clause, others: Sequence[_Clause]) -> list[_Clause]:
    shared = [len(_within(clause.words, other.keys)) for other in others]
    most = max(shared, default=0)
    return [other for other, count in zip(others, shared, strict=True) if 0 < count == most]


def _clauses_near(message: str, text: str) -> list[_Clause]:
    return [clause for sentence in _sentences_near(message, text) for clause in _clauses(sentence)]


@memoized(64)
def _sentences_near(message: str, text: str) -> list[str]:
    wanted, sentences = _rough_words(text), _sentences_of(message)
    return heapq.nlargest(_NEAREST_SENTENCES, sentences, key=lambda each: len(wanted & sentences[each]))


@memoized(4)
def _sentences_of(message: str) -> dict[str, set[str]]:
    return {message[start:end]: _rough_words(message[start:end]) for start, end in sentence_spans(message)}


def _rough_words(text: str) -> set[str]:
    return set(_ROUGH_WORD.findall(unify(text).lower()))


@memoized(2048)
def _clauses(sentence: str) -> list[_Clause]:
    return [
        _Clause(
            _words(written := sentence[start:end]),
            wording_of(f"of {written}").keys,
            is_denied=bool(cues.DENIAL.search(words := unify(written)) or cues.ENDING.search(words)),
            is_list=bool(_LIST.search(words)),
        )
        for start, end in clause_spans(sentence)
    ]


def _words(text: str) -> list[Word]:
    """The words that matter, in order. Text without spaces has one for each character."""
    unified = unified_in_place(text)
    numbers = [
        Word((start, end), numeral.accepts, "number")
        for start, end, numerals in numeral_spans(unified)
        for numeral in numerals
    ]
    for (start, end), _, _ in numbers:
        unified = f"{unified[:start]}{' ' * (end - start)}{unified[end:]}"
    return sorted([*numbers, *_other_words(unified)], key=lambda word: word.span)


def _other_words(text: str) -> Iterator[Word]:
    wording = wording_of(text)
    names = {key for name in wording.names for key in name}
    matter = {key for word in words_of(wording) for key in word}
    for match in _WORD.finditer(text):
        start, end = match.span()
        if match["character"]:
            keys = {text[max(start - 1, 0) : end], text[start : end + 1]} & matter or {match[0]}
        else:
            keys = wording_of(match[0]).keys
        if keys := keys & matter:
            yield Word((start, end), frozenset(keys), "name" if keys & names else "word")


def _within(words: Iterable[Word], keys: set[str]) -> list[Word]:
    return [word for word in words if not word.keys.isdisjoint(keys)]


def _without(words: Iterable[Word], keys: set[str]) -> list[Word]:
    return [word for word in words if word.keys.isdisjoint(keys)]


def _of_sort(words: Iterable[Word], sort: str) -> list[Word]:
    return [word for word in words if word.sort == sort]
