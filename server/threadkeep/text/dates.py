"""The days that a text names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache

from threadkeep.objects import ResolvedDate
from threadkeep.text import cldr
from threadkeep.text.days import Days
from threadkeep.text.languages import CHINESE, ENGLISH, Language, languages_of
from threadkeep.text.relative import Expression, expressions, weekday_near, whole_words
from threadkeep.text.words import CODE, either, unify

_MOST_NAMED = 8
_CODE = re.compile(CODE)
# Unlike `unify`, this keeps every character in its place.
_ONE_SPELLING = str.maketrans("後週個禮兩這’０１２３４５６７８９", "后周个礼两这'0123456789")
_JAPANESE_SPELLING = str.maketrans("０１２３４５６７８９", "0123456789")
_SENTENCE_START = re.compile(r"(?:\A|[^\w\s,]|\n|[^\x00-\u024f])\s*\Z")
_ISO_DAY = r"(?<!\d)(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?!\d)"
_MARKED_DAY = (
    r"(?:(?P<year>\d{4}) ?[年년] ?)?(?P<month>\d\d?|十[一二]?|[一二三四五六七八九]) ?[月월]"
    r"(?: ?(?P<day>\d\d?|[一二三四五六七八九十]{1,3}) ?[日号일])?"
)
# Most English sentences name no day, and this says so quickly.
_ENGLISH_HINT = re.compile(
    r"\d|day|week|month|year|night|morr?ow|morning|noon|evening| ago"
    r"|\b(?:tmr|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)"
)


def relative_dates(text: str, today: date) -> list[ResolvedDate]:
    """Each relative date as it stands in the text, and what it means. One that is in doubt is left out."""
    languages = _languages(text)
    if _names_no_day(text, languages):
        return []
    found = [
        ResolvedDate(words=text[start:end], date=readings[0].isoformat())
        for start, end, readings in _relative(text, languages, today, looks_back=False)
        if len(readings) == 1
    ]
    return list(dict.fromkeys(found))


def days_named(text: str, today: date) -> list[Days]:
    """The spans of days that a question names. A weekday looks back, and a doubt gives every reading."""
    languages = _languages(text)
    if _names_no_day(text, languages):
        return []
    words = unify(text).lower()
    found = _relative(text, languages, today, looks_back=True)
    named = [days for each in found for days in each.readings]
    dated = list(_absolute(words, languages))
    years = [days for days in named if len(days.isoformat()) == 4]
    if len(years) == 1 and any(days.any_year for days in dated):  # "In May last year"
        named.remove(years[0])
        dated = [days.in_year(years[0].first.year) if days.any_year else days for days in dated]
    for language in () if dated or named else set(languages) - {ENGLISH, CHINESE}:
        weekdays = cldr.weekdays(language)
        named += [weekday_near(today, weekdays[name], -1) for name in _weekday(language).findall(words)]
    return list(dict.fromkeys(dated + named))[:_MOST_NAMED]


def _names_no_day(text: str, languages: list[Language]) -> bool:
    return languages == [ENGLISH] and not _ENGLISH_HINT.search(unify(text).lower())


def _languages(text: str) -> list[Language]:
    return list(dict.fromkeys([ENGLISH, *languages_of(text)]))


def _relative(text: str, languages: list[Language], today: date, *, looks_back: bool) -> list[Expression]:
    prose = _CODE.sub(lambda code: "\0" * len(code[0]), text)
    found: list[Expression] = []
    for language in languages:
        words = prose.translate(_JAPANESE_SPELLING if language.code == "ja" else _ONE_SPELLING)
        # At the calendar's very ends there may be no such day.
        with suppress(ValueError, OverflowError):
            found += expressions(words.replace("İ", "i").lower(), language, today, looks_back=looks_back)
    kept: list[Expression] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        if not kept or each.start >= kept[-1].end:
            kept.append(each)
    return [each for each in kept if not _is_a_name(text, each)]


def _is_a_name(text: str, found: Expression) -> bool:
    """As in "Edge of Tomorrow". It also marks a German noun, such as "Morgen"."""
    words = text[found.start : found.end]
    opens = _SENTENCE_START.search(text[max(found.start - 8, 0) : found.start])
    return words.istitle() and not opens and words.lower() not in cldr.weekdays(ENGLISH)


def _absolute(words: str, languages: list[Language]) -> Iterator[Days]:
    for language in languages:
        months = cldr.months(language)
        for form in _forms(language):
            for match in form.finditer(words):
                parts = match.groupdict()
                year, month, day = (_number(parts.get(part), months) for part in ("year", "month", "day"))
                if not year or 1970 <= year <= 2200:
                    with suppress(ValueError):
                        yield Days.of(year, month, day)
            words = form.sub(" ", words)


def _number(word: str | None, months: dict[str, int]) -> int:
    if not word or word.isdecimal():
        return int(word or 0)
    return months.get(word) or cldr.number_words(CHINESE).get(word, 0)


@cache
def _forms(language: Language) -> list[re.Pattern[str]]:
    if language.script in ("CJK", "KANA", "HANGUL"):
        return [re.compile(_MARKED_DAY)]
    names = cldr.months(language)
    # Other languages' abbreviations are often words: "mar", "set", "ago".
    full = [
        name for name in names if len(name) > 3 or not any(other[:-1].startswith(name) for other in names)
    ]
    month = f"(?P<month>{either(names if language is ENGLISH else full)})"
    day, year = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|º|\.)?", r"(?:,? (?:de )?(?P<year>\d{4}))"
    # A month on its own needs a word before it, or "may" and "march" would be dates.
    lead = "in|of|during|since|before|after|early|mid|late|last"
    alone = f"(?:{lead})[ -]" if language is ENGLISH else r"(?:[ie][mn]|em|a|i|w|v|de|di) "
    forms = (
        f"{day} (?:of |de )?{month}{year}?",
        rf"{month}\.? {day}(?!\d){year}?",
        month + year,
        (alone if language.script == "LATIN" else "") + month,
    )
    return [re.compile(_ISO_DAY), *(re.compile(whole_words(form, language)) for form in forms)]


@cache
def _weekday(language: Language) -> re.Pattern[str]:
    return re.compile(whole_words(either(cldr.weekdays(language)), language))
