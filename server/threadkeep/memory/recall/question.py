"""Reads the current message for what it asks about: its subject, and the days that it names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from threadkeep.context.history import HistoryMessage
from threadkeep.text import questions
from threadkeep.text.dates import days_named
from threadkeep.text.days import Days
from threadkeep.text.terms import plain, speaker_word, telling_terms
from threadkeep.text.words import CJK

_END_CHARS = 400
_FOLLOW_UP_CHARS = 80
_FOLLOW_UP_TERMS = 3
_SPACED_LETTER = rf"[^\W{CJK}]"


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    """As typed, but of bounded length."""
    subject: str
    """In plain form, without courtesies."""
    background: str
    """For a follow-up, the subject of the user's message before it."""
    dates: Sequence[Days]
    asks: bool
    """False for a mere statement or greeting."""
    of_the_assistant: bool
    for_advice: bool
    in_passing: bool = False
    """Whether its question is only tacked on to other talk."""


def read_question(
    text: str, recent: Sequence[HistoryMessage] = (), today: date | None = None
) -> Question | None:
    """None for small talk. A follow-up such as "when was that?" is read with the user's message before it."""
    shortened = _ends(text)
    words = plain(shortened)
    asks, subject, background = questions.asks(words), questions.subject_of(words), ""
    today = today or datetime.now(UTC).date()
    dates = days_named(shortened, today) if asks else []
    if len(dates) == 2 and dates[0].last < dates[1].first and dates[0].any_year == dates[1].any_year:
        dates += [dates[0]._replace(last=dates[1].last)] if questions.names_a_range(words) else []
    if "?" in words and len(words) < _FOLLOW_UP_CHARS and questions.refers_back(words):
        earlier = (m.content for m in reversed(recent) if m.role == "user" and m.content != text)
        if len(telling_terms(subject)) <= _FOLLOW_UP_TERMS and (before := _ends(next(earlier, ""))):
            shortened, background = f"{before} {shortened}", questions.subject_of(plain(before))
    if questions.is_small_talk(f"{background} {subject}") and not (
        dates and questions.asks_what_was_said(words)
    ):
        return None
    of_the_assistant = asks and questions.asks_of_the_assistant(words)
    for_advice = asks and not of_the_assistant and questions.asks_for_advice(words)
    in_passing = asks and questions.asks_in_passing(words)
    if in_passing and dates:
        in_passing = not days_named(questions.asking_part(words), today)
    return Question(shortened, subject, background, dates, asks, of_the_assistant, for_advice, in_passing)


def without_speakers(text: str, recent: Sequence[HistoryMessage]) -> str:
    """What to embed. A speaker's name would outweigh the subject, and find the greetings to them."""
    names = {speaker_word(plain(name)) for name in {message.name for message in recent} if name} - {""}
    if not names:
        return text
    any_name = "|".join(map(re.escape, sorted(names, reverse=True)))
    return re.sub(f"(?i)(?<!{_SPACED_LETTER})({any_name})(['’]s)?(?!{_SPACED_LETTER})", "", text)


def _ends(text: str) -> str:
    # Whoever pastes something long puts the question before it or after it.
    return text if len(text) <= 2 * _END_CHARS else f"{text[:_END_CHARS]} {text[-_END_CHARS:]}"
