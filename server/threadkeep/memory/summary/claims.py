"""Reads a clause as a claim that can go out of date: whose it is, what it is about, and its value."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from threadkeep.text import cues
from threadkeep.text.memo import memoized
from threadkeep.text.numerals import Numeral, numeral_spans
from threadkeep.text.sayings import (
    Span,
    clause_spans,
    code_in,
    split_label,
    unified_in_place,
    without_companion,
    wording_of,
    words_of,
)
from threadkeep.text.slots import Filling, fillings
from threadkeep.text.wording import Keys, Wording
from threadkeep.text.words import CJK

_CARRIED = re.compile(r" \[([^\[\]]*…[^\[\]]*)\]$")
_POSSESSOR = re.compile(r"\b(?!Name)([A-Z]\w+)['’]s\b")
_YEAR = re.compile(r"(?:19|20)\d\d年?")
_CLOCK = re.compile(r"\d:\d\d|\d ?[ap]m\b", re.IGNORECASE)
_WORD = re.compile(rf"[^\W{CJK}]+|[{CJK}]{{1,2}}")
_UNSPACED = re.compile(f"[{CJK}]")
_CLOSING = " .。!了"


@dataclass(frozen=True)
class Value:
    span: Span
    sort: Literal["date", "amount", "code"]
    keys: frozenset[str]
    unit: str = ""
    size: float | None = None


@dataclass(frozen=True)
class Claim:
    number: int
    """Which clause of its statement this is."""
    written: str
    words: str
    """`written`, unified. Spans fit both."""
    carried: str
    holder: frozenset[str]
    """The relatives and names that it is said of. Empty for the user, or for a thing."""
    tail_span: Span
    """Where its value is named. The words before that say what it is about."""
    values: tuple[Value, ...]
    attribute: str | None
    is_equation: bool
    """It has the form "the X is Y"."""
    speaker: str | None
    """Whose "I" it has, said or not. None if it goes on about somebody else."""
    is_carried: bool = False
    """It is what its statement carries in brackets."""

    @cached_property
    def slots(self) -> dict[str, Filling]:
        """What it says that its speaker has one of."""
        if self.speaker is None:
            return {}
        # Not "My sister thinks I'm vegan now".
        found = fillings(self.words)
        return {each.slot: each for each in found if not cues.RELATION.search(self.words, 0, each.start)}

    # Most claims are never compared this far, so their words are read only when needed.
    @cached_property
    def whole(self) -> Wording:
        return wording_of(f"{self.words} {self.carried}".strip())

    @cached_property
    def topic(self) -> Wording:
        return topic_of(f"{self.words} {self.carried}")

    @cached_property
    def head(self) -> Wording:
        return topic_of(f"{self.words[: self.tail_span[0]]} {self.carried.partition('…')[0]}")

    @cached_property
    def tail(self) -> Wording:
        # A word before it keeps a capital from being taken for the start of a sentence.
        words = f"of {self.words[slice(*self.tail_span)]}"
        topic = topic_of(words)
        # A place may be spelled with the characters of cues, as 成都 is.
        return wording_of(words) if self.attribute and not words_of(topic) else topic

    def has(self, cue: re.Pattern[str]) -> bool:
        return bool(cue.search(self.words))

    def word_spans(self) -> list[Span]:
        return [match.span() for match in _WORD.finditer(self.words)]


def split_carried(sentence: str) -> tuple[str, str]:
    """A successor's own words, and what it carries in brackets from the statement that it replaced."""
    carried = _CARRIED.search(sentence)
    return (sentence[: carried.start()], carried[1]) if carried else (sentence, "")


@memoized(2048)
def claims_of(
    text: str, relative_dates: tuple[str, ...] = (), users_names: tuple[str, ...] = ()
) -> tuple[Claim, ...]:
    """A model may call the user by one of `users_names` in one note, and "the user" in the next."""
    words = unified_in_place(text)
    if (named := tuple(name for name in users_names if name in words)) != users_names:
        return claims_of(text, relative_dates, named)  # So a new name leaves most readings as they were.
    label, sentence = split_label(text)
    sentence, carried = split_carried(sentence)
    claims: list[Claim] = []
    for number, (start, end) in enumerate(clause_spans(sentence)):
        inherited = claims[-1].holder if claims else None
        written = _with_destination(sentence[start:end], sentence[:start])
        words = unified_in_place(written)
        if name := next(filter(None, (_opening_name(words, each) for each in users_names)), ""):
            words, inherited = words[len(name) :].rjust(len(words)), None
        is_anothers = bool(claims) and not cues.OWN_SUBJECT.search(words) and _leaves_another(claims[-1])
        claim = _claim(number, written, words, label, carried, relative_dates, inherited)
        claims.append(replace(claim, speaker=None) if is_anothers else claim)
    return tuple(claims)


@memoized(2048)
def carried_claims(text: str) -> tuple[Claim, ...]:
    """What a statement carries can go out of date by itself. It is numbered after the clauses."""
    label, sentence = split_label(text)
    sentence, carried = split_carried(sentence)
    if not carried:
        return ()
    claim = _claim(len(clause_spans(sentence)), carried, unified_in_place(carried), label, "", (), None)
    return (replace(claim, is_carried=True),)


def _leaves_another(claim: Claim) -> bool:
    """Whether a next clause with no subject may be about somebody else."""
    words = claim.words.lstrip()
    if claim.speaker is None or claim.has(cues.OF_ANOTHER_CASE):
        return True
    if words.isascii():
        return not (cues.SUBJECT.match(words) or cues.SUBJECT_LEFT_OUT.match(words))
    return bool(claim.holder)


@memoized(2048)
def names_given(text: str) -> tuple[str, ...]:
    """What a statement says that the user is called: the whole name, then the given name."""
    label, words = split_label(text)
    told = cues.NAME_GIVEN.search(unified_in_place(words)) if label in ("", "user") else None
    name = told["name"] if told else ""
    if not told or cues.RELATION.search(name) or (told["is"] and not wording_of(f"of {name}").names):
        return ()
    return name, name[-2:] if _UNSPACED.match(name) else name.split()[0]


def _opening_name(words: str, name: str) -> str:
    ending = "的?" if _UNSPACED.match(name) else r"(?:['’]s)?\b"
    return found.group() if (found := re.match(re.escape(name) + ending, words)) else ""


def _with_destination(clause: str, before: str) -> str:
    """After "I got a job in Leeds", "we moved there" is read as "we moved to Leeds".

    "Leeds is home now" is turned round likewise.
    """
    if home := cues.IS_HOME.match(clause):
        return f"Home is {home[1]} now{clause[home.end() :]}"
    move = cues.MOVED_THERE.search(unified_in_place(clause)) if before else None
    if not move or len(places := list(cues.A_PLACE.finditer(unified_in_place(before)))) != 1:
        return clause
    place = before[slice(*places[0].span(places[0].lastindex or 0))]
    verb = "moved to " if move[0].isascii() else "搬到"
    return clause[: move.start()] + verb + place + clause[move.end() :]


@memoized(4096)
def topic_of(words: str) -> Wording:
    """The words less the cues."""
    for cue in (
        cues.CHANGE_FILLER,
        cues.ENDING,
        cues.CHANGE,
        cues.THE_USER,
        cues.LIGHT_VERB,
        cues.DENIAL,
        cues.LINK,
    ):
        words = cue.sub(" ", words)
    return wording_of(words)


def _claim(
    number: int,
    written: str,
    words: str,
    label: str,
    carried: str,
    relative_dates: tuple[str, ...],
    inherited: frozenset[str] | None,
) -> Claim:
    words = _without_lead(words)
    values = _values(written, words, relative_dates)
    attribute, (verb_start, pivot) = _attribute(words)
    link = None if attribute else cues.LINK.search(words)
    is_of_speaker = bool(cues.SUBJECT.match(words.lstrip()))
    if (
        link
        and values
        and values[0].span[0] < link.start()
        and (is_of_speaker or not words[link.end() :].strip(_CLOSING))
    ):
        link = None  # In "I paid 40 to Ana" the number is the value. In "Room 40 is free" it is the subject.
    if not attribute:
        pivot = link.end() if link else values[0].span[0] if values else len(words)
        if not link and not values and (verb := cues.LIGHT_VERB.search(words)):
            pivot = verb.end()
    values = [value for value in values if value.span[0] >= pivot and not attribute]
    if values:
        pivot = values[0].span[0] if is_of_speaker else pivot
    more = cues.ADDS_MORE.search(words, pivot + 1)
    tail = words[pivot : more.start() if more else len(words)].rstrip(_CLOSING)
    holder = _holder(words[: link.start() if link else verb_start if attribute else pivot], label)
    if inherited and not holder and not cues.NEW_SUBJECT.match(words.lstrip()) and attribute:
        holder = inherited  # "My sister is a vet and lives in Leeds"
    return Claim(
        number,
        written,
        words,
        carried,
        holder,
        (pivot + len(tail) - len(tail.lstrip()), pivot + len(tail)),
        tuple(values),
        attribute,
        bool(link and cues.COPULA.fullmatch(link.group())) and not is_of_speaker,
        label or "user",
    )


def _without_lead(words: str) -> str:
    """With spaces for a lead-in, for a companion, and for whoever made a change."""
    if (aside := cues.ASIDE.match(words)) and not _matters(aside.group()):
        words = " " * aside.end() + words[aside.end() :]
    words = without_companion(words)
    agent = cues.AGENT.match(words, len(words) - len(words.lstrip()))
    if agent and cues.CHANGE.match(words, agent.end()) and not cues.UNSURE.search(agent.group()):
        words = words[agent.end() :].rjust(len(words))
    return words


def _matters(words: str) -> bool:
    telling = (cues.RELATION, cues.CHANGE, cues.KINDS["decision"])
    return bool(cues.SUBJECT.match(words) or cues.UNSURE.search(words[4:])) or any(
        cue.search(words) for cue in telling
    )


def _attribute(words: str) -> tuple[str | None, Span]:
    """Which of a person's attributes the words give, and where they say so."""
    for attribute, cue in cues.ATTRIBUTES.items():
        if match := cue.search(words):
            subject = topic_of(cues.RELATION.sub(" ", words[: match.start()]))
            # "The wedding moved to Sintra" is nobody's home, and nor is "We moved to Postgres".
            if not subject.substance and not (attribute == "home" and cues.NOT_A_HOME.search(words)):
                return attribute, match.span()
    return None, (0, 0)


def _holder(words: str, label: str) -> frozenset[str]:
    said = wording_of(words.strip())
    found: list[Keys] = [frozenset({match.group().lower()[:3]}) for match in cues.RELATION.finditer(words)]
    if not found:
        found += [name for match in _POSSESSOR.finditer(words) for name in wording_of(f"of {match[1]}").names]
        # "Ana" is who it is said of. "The Atlas release" is only what it is about.
        if said.subject and not topic_of(words).substance:
            found.append(said.subject)
    if said.first_person and label not in ("", "user"):
        found += wording_of(f"of {label.title()}").names
    return frozenset().union(*found)


def _values(written: str, words: str, relative_dates: tuple[str, ...]) -> list[Value]:
    values = []
    # "Yesterday the rent rose" gives the rent no date.
    asides = [match.span() for match in cues.LATELY.finditer(words)]
    for phrase in relative_dates:
        if (start := written.find(phrase)) >= 0 and not _overlaps((start, start + len(phrase)), asides):
            values.append(Value((start, start + len(phrase)), "date", frozenset({phrase.lower()})))
    for code in code_in(written):
        start = written.find(code)
        values.append(Value((start, start + len(code)), "code", frozenset({code})))
    taken = [*asides, *(value.span for value in values)]
    for start, end, numerals in numeral_spans(words):
        if not _overlaps((start, end), taken):
            values.append(_value((start, end), words[start:end], numerals))
    if any(value.sort == "date" for value in values):
        values = [
            Value(value.span, "date", value.keys) if _YEAR.fullmatch(words[slice(*value.span)]) else value
            for value in values
        ]
    return sorted(values, key=lambda value: value.span)


def _value(span: Span, words: str, numerals: list[Numeral]) -> Value:
    parts = [key[1:].rpartition(":")[::2] for numeral in numerals for key in sorted(numeral.offers)]
    figures = frozenset(figure + unit * unit.startswith("@") for figure, unit in parts if unit != "*")
    unit = next((unit for _, unit in parts if unit != "*"), "")
    if any(unit.startswith("@") for _, unit in parts):
        return Value(span, "date", figures)
    if _CLOCK.search(words):
        return Value(span, "amount", figures, "clock")
    with suppress(ValueError):
        return Value(span, "amount", figures, unit, max(map(float, figures)))
    return Value(span, "amount", figures, unit)


def _overlaps(span: Span, others: list[Span]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)
