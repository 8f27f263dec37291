"""When a statement was said, and what its relative dates meant. The server decides both, never a model."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime

from threadkeep.context.history import HistoryMessage
from threadkeep.objects import ResolvedDate, Statement
from threadkeep.text.dates import days_named, relative_dates
from threadkeep.text.days import Days
from threadkeep.text.sayings import split_label


def dated(
    statement: Statement, sources: Sequence[HistoryMessage], parents: Sequence[Statement] = ()
) -> Statement:
    """`sources` are those at hand, best first. `parents` are statements that it takes words from."""
    found = [each for message in sources for each in dates_said(statement.text, message)]
    found += [each for parent in parents for each in parent.dates if _holds(statement.text, each)]
    moments = [*(message.created_at for message in sources), *(parent.said_at for parent in parents)]
    return statement.model_copy(update={"said_at": newest(moments), "dates": _one_reading(found)})


def dates_said(text: str, message: HistoryMessage) -> list[ResolvedDate]:
    """The text's relative dates, as far as the message has them too."""
    if not message.created_at:
        return []
    today, words = message.created_at.date(), split_label(text)[1]
    ours = relative_dates(words, today)
    if not ours or words in message.content:
        return ours
    # A note may lose the tense that tells last Friday from next Friday, so the message's reading counts.
    theirs = relative_dates(message.content, today)
    meant = {each.words.casefold(): each.date for each in theirs}
    return [
        ResolvedDate(words=each.words, date=meant.get(each.words.casefold(), each.date))
        for each in ours
        if each.words.casefold() in meant or each.date in meant.values()
    ]


def has_wrong_date(note: str, sentence: str, message: HistoryMessage) -> bool:
    """Whether a note names a day that its message does not mean, such as today for "tomorrow"."""
    if not message.created_at:
        return False
    today = message.created_at.date()
    if not relative_dates(sentence, today) and not relative_dates(note, today):
        return False
    meant = [*days_named(message.content, today), *map(days_of, relative_dates(message.content, today))]
    if not meant:
        meant = [Days(today, today)]
    for each in dates_said(note, message):
        note = note.replace(each.words, " ")
    return any(not any(_meet(days, other) for other in meant) for days in days_named(note, today))


def days_of(resolved: ResolvedDate) -> Days:
    first, _, last = resolved.date.partition("/")
    if len(first) == len("2025"):
        return Days(date(int(first), 1, 1), date(int(first), 12, 31))
    if len(first) == len("2025-03"):
        return Days.of(int(first[:4]), int(first[5:]))
    return Days(date.fromisoformat(first), date.fromisoformat(last or first))


def newest(moments: Iterable[datetime | None]) -> datetime | None:
    # Callers of the library may mix times with and without a zone.
    return max(filter(None, moments), key=datetime.timestamp, default=None)


def _holds(text: str, resolved: ResolvedDate) -> bool:
    return resolved.words.casefold() in text.casefold()


def _one_reading(found: Sequence[ResolvedDate]) -> tuple[ResolvedDate, ...]:
    """Words that meant two different days are left as said."""
    distinct = list(dict.fromkeys(found))
    return tuple(each for each in distinct if sum(each.words == other.words for other in distinct) == 1)


def _meet(one: Days, other: Days) -> bool:
    return one.holds(other.first) or other.holds(one.first)
