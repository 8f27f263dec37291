"""Finds numbers and dates however they are written, as keys that compare equal.

A key is `#value:unit`. The unit is empty where the text gives none, and `*` stands for any.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache, cached_property

from threadkeep.text import cldr
from threadkeep.text.languages import ENGLISH, Language, languages_of
from threadkeep.text.lexicon import word_set
from threadkeep.text.memo import memoized
from threadkeep.text.number_words import in_digits, places_before
from threadkeep.text.words import either


@dataclass(frozen=True, slots=True)
class Numeral:
    offers: frozenset[str]
    """What it proves, as part of a source."""
    accepts: frozenset[str]
    """Any one of these proves it, as part of a statement. Empty if it is too vague to need proof."""


_SCALES = {"dozen": 12, "k": 1000, "m": 10**6, "bn": 10**9, **{str(10**n): 10**n for n in (2, 3, 6, 9)}}
"""By the time that these are looked for, "2 million" has become "2 1000000"."""
_MOST_LANGUAGES = 4
_LONE_WORDS = {"one": 1, "first": 1, "twice": 2, "dozen": 12}
_CHINESE_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_CHINESE_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_UNITS = {
    spelling: group.partition("/")[0]
    for group in word_set("""
    year/years/yr/yrs/年/岁 month/months/个月 week/weeks/周/星期/个星期 day/days/天
    hour/hours/hr/hrs/小时/个小时 minute/minutes/min/mins/分钟
    seconds/sec/秒 km/kilometer/kilometers/kilometre/kilometres/公里/千米 mile/miles/英里 cm/厘米/公分 mm/毫米
    meter/meters/metre/metres/米 foot/feet/ft inch/inches kg/kilo/kilos/kilogram/kilograms/公斤/千克 斤
    g/gram/grams/克 mg/milligrams/毫克 mcg ml/毫升 pound/pounds/lb/lbs/£/gbp/磅/英镑 mb gb tb %/percent
    dollar/dollars/$/usd/bucks/美元/美金 euro/euros/€/eur/欧元 yuan/¥/rmb/yen/元/块/日元 reais/r$
    am pm @month/月 @day/日/号
    """)
    for spelling in group.split("/")
}


_LETTER = "[a-zà-ɏ\u0370-\u0dff]"
_END = f"(?!{_LETTER})"
_ORDINAL = rf"(?:st|nd|rd|th|º){_END}"
_CHINESE = "[零〇一二两三四五六七八九十百千万亿]"
_WORD_OR_DIGIT = re.compile("[a-z]+|[0-9]")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_PLAIN = re.compile(r"\d+(?:\.\d+)?")
_SWAP_MARKS = str.maketrans(",.", ".,")
_CHINESE_COUNTERS = frozenset(
    "个只位名次本条件张台辆家间楼层口人点杯瓶份套门场趟级期届倍分片粒颗双种部首篇晚匹枚冊つ"
)


class _Vocabulary:
    """The words of English and Chinese, and those of one more language."""

    def __init__(self, language: Language) -> None:
        theirs = {name: month for name, month in cldr.months(language).items() if name[0].isalpha()}
        self.months = theirs | cldr.months(ENGLISH)
        self.weekdays = cldr.weekdays(language) | cldr.weekdays(ENGLISH)
        times = ("year", "month", "week", "day", "hour", "minute")
        names = cldr.date_words(language)
        self.units = {word: unit for unit in times for word in names.get(unit, ()) if len(word) > 2} | _UNITS
        self.openers = {*self.months, *self.weekdays, *(f"{day}s" for day in self.weekdays), *_LONE_WORDS}
        self.openers |= {*times, "mile", *"0123456789"}
        """ASCII text with none of these has no numeral, which is quicker to see than by the pattern."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        month = either(self.months) + _END
        spaced, chinese = (either(u for u in self.units if (u < "一") == side) for side in (True, False))
        return re.compile(
            rf"""
            (?=[\d$€£¥零〇一二两三四五六七八九十百千周星礼]|(?<!{_LETTER}){_LETTER})
            (?: (?P<iso>\d{{4}}[-/.][01]?\d[-/.][0-3]?\d)(?!\d)
              | (?P<slashed>[0-3]?\d/[0-3]?\d)(?!\d)
              | (?P<day_before>[0-3]?\d)(?:{_ORDINAL}|\.)?\ (?:of\ |de\ )?(?P<month_after>{month})
              | (?P<month>{month})(?:\.?\ (?:the\ )?(?P<day>[0-3]?\d)(?![\d:])(?:{_ORDINAL})?)?
              | (?P<weekday>{either(self.weekdays)})s?{_END}
              | (?:周|星期|礼拜)(?P<chinese_weekday>[一二三四五六日天])(?![次天])
              | an?\ (?P<single>year|month|week|day|hour|minute|mile){_END}
              | (?P<currency>r?\$|[€£¥])?\ ?
                (?: (?P<digits>\d{{1,30}}(?:[.,]\d{{1,12}}){{0,6}})(?P<minutes>:[0-5]\d(?!\d))?
                    (?: \ ?(?P<scale>{either(_SCALES)})(?![\d,.]?\d){_END}
                      | \ ?(?P<chinese_scale>[百千万亿](?![米克])(?:\d[百千]?(?!\d))?[万亿]?) | {_ORDINAL} )?
                  | (?P<word>{either(_LONE_WORDS)}){_END}
                  | (?P<chinese>{_CHINESE}{{1,20}}(?<!千(?=[米克]))
                    (?:点[零一二三四五六七八九]{{1,6}}(?![十刻点]))?)
                )
                (?:[ -]?(?P<unit>{spaced}{_END}|{chinese}))?
            )""",
            re.VERBOSE | re.IGNORECASE,
        )


_vocabulary = cache(_Vocabulary)


def find_numerals(text: str, languages: Sequence[Language] = (ENGLISH,)) -> tuple[list[Numeral], str]:
    """The numbers and dates in unified text, and that text with a `#` in place of each."""
    text, words = _with_digits(text, languages)
    found: list[Numeral] = []
    if text.isascii() and words.openers.isdisjoint(_WORD_OR_DIGIT.findall(text.lower())):
        return found, text

    def take(match: re.Match[str]) -> str:
        numerals = _read(match, words)
        found.extend(numerals)
        return " # " if any(numeral.accepts for numeral in numerals) else match.group()

    return found, words.pattern.sub(take, text)


def numeral_spans(text: str) -> Iterator[tuple[int, int, list[Numeral]]]:
    """Where each number or date stands in unified text, unless it is too vague to need proof."""
    rewritten, words = _with_digits(text, languages_of(text))
    places = places_before(rewritten, text)
    for match in words.pattern.finditer(rewritten):
        if numerals := [numeral for numeral in _read(match, words) if numeral.accepts]:
            yield places[match.end() - len(match[0].lstrip())], places[match.end()], numerals


def date_keys(day: date) -> set[str]:
    """What a message's date proves. Its day and month prove only a day and a month, never an amount.

    Its weekday proves nothing: one time in seven it would pass a wrong "last Friday".
    """
    return {
        *_amount([day.year]).offers,
        f"#{day.month}:@month",
        f"#{day.day}:@day",
    }


def _with_digits(text: str, languages: Sequence[Language]) -> tuple[str, _Vocabulary]:
    spelled = [language for language in languages if language.script not in ("CJK", "KANA")][:_MOST_LANGUAGES]
    for language in spelled:
        text = in_digits(text, language)
    return text, _vocabulary(next((language for language in spelled if language is not ENGLISH), ENGLISH))


def _read(match: re.Match[str], words: _Vocabulary) -> list[Numeral]:
    if match["iso"]:
        year, month, day = map(int, re.split(r"\D", match["iso"]))
        return [_amount([year]), _calendar(month, "@month"), _amount([day], "@day")]
    if match["slashed"]:
        return [_amount([int(part)], "@day", "@month") for part in match["slashed"].split("/")]
    if name := match["month"] or match["month_after"]:
        return _named_month(
            name,
            words.months.get(name.lower(), 0),
            match["day"] or match["day_before"],
            opens=match.start() == 0,
        )
    if name := match["weekday"]:
        return [_calendar(words.weekdays.get(name.lower(), 0), "@weekday")]
    if name := match["chinese_weekday"]:
        return [_calendar(min("一二三四五六日天".index(name), 6), "@weekday")]
    if match["single"]:
        return [_amount([1], _UNITS.get(match["single"].lower(), ""), vague=True)]
    unit = words.units.get((match["currency"] or match["unit"] or "").lower(), "")
    if word := (match["word"] or "").lower():
        return [
            _amount([_LONE_WORDS.get(word, 1)], unit, vague=word == "first" or (word == "one" and not unit))
        ]
    if match[0].strip() == "2nd":  # Most often it was "a second".
        return [_amount([2], vague=True)]
    if chinese := match["chinese"]:
        # One character with no counter after it is mostly part of a word, as in 一起 or 十分.
        following = match.string[match.end() : match.end() + 1]
        counted = chinese != "一" and following in _CHINESE_COUNTERS and chinese + following != "十分"
        vague = chinese in ("千万", "万一", "一一") or (
            len(chinese) == 1 and not counted and (not unit or match.group() == "一块")
        )
        return [_amount([_from_chinese(chinese)], unit, vague=vague)]
    return _from_digits(match["digits"], match["minutes"], match["scale"], match["chinese_scale"], unit)


def _named_month(name: str, number: int, day: str | None, *, opens: bool) -> list[Numeral]:
    month = _calendar(number, "@month")
    if day:
        return [month, _amount([int(day)], "@day")]
    if name == "May" and not opens:
        return [month]
    # Alone, "may" and "march" are verbs and "Jan" is a person.
    return [] if len(name) <= 3 or name == "march" else [month]


@memoized(4096)
def _from_digits(
    digits: str, minutes: str | None, scale: str | None, chinese_scale: str | None, unit: str
) -> list[Numeral]:
    if digits.isdigit() and digits[0] == "0" and len(digits) > 2:
        return [_amount([digits], unit)]  # A code's leading zeros matter.
    values: list[Decimal] = [
        Decimal(form.replace(",", ""))
        for form in (digits, digits.translate(_SWAP_MARKS))
        if _GROUPED.fullmatch(form) or _PLAIN.fullmatch(form)
    ]
    if not values:  # A version, an address or a list.
        return [_amount([part]) for part in digits.split(",")]
    if "," in digits:
        del values[1:]  # "1,200" is not 1.2, though "1.200" can be 1200.
    if scale := (scale or "").lower():
        scaled = [value * _SCALES.get(scale, 1) for value in values]
        values = scaled + values if scale in ("k", "m") else scaled  # "5k" and "5m" may be distances.
    elif chinese_scale:
        values = [Decimal(_from_chinese(chinese_scale, values[0]))]
    past = [_amount([int(minutes[1:])])] if minutes and minutes != ":00" else []
    if unit == "pm" and values[0] < 12:
        values.append(values[0] + 12)
    return [_amount(values, unit), *past]


def _from_chinese(text: str, digit: Decimal = Decimal(0)) -> Decimal | str:
    whole, _, fraction = text.partition("点")
    spelled = "".join(str(_CHINESE_DIGITS.get(character, character)) for character in whole)
    if spelled.isdigit() and not fraction:  # Read out digit by digit, as a year or a code is.
        return spelled
    total = group = Decimal(0)
    scale = 1
    for character in spelled:
        if character.isdigit():
            digit = Decimal(character)
            scale = scale if digit else 1
        elif (scale := _CHINESE_SCALES[character]) >= 10**4:
            total, group, digit = total + ((group + digit) or 1) * scale, Decimal(0), Decimal(0)
        else:
            group, digit = group + (digit or 1) * scale, Decimal(0)
    # A last digit takes the next place down: 一万五 is 15,000.
    total += group + digit * max(scale // 10, 1)
    return total + Decimal("0." + "".join(str(_CHINESE_DIGITS[character]) for character in fraction))


def _amount(values: Iterable[Decimal | int | str], *units: str, vague: bool = False) -> Numeral:
    offers, accepts = set[str](), set[str]()
    for value in values:
        text = f"{value:f}" if isinstance(value, Decimal) else str(value)
        if isinstance(value, Decimal) and "." in text:
            text = text.rstrip("0").rstrip(".")
        for unit in units or ("",):
            offers |= {f"#{text}:{unit}", f"#{text}:*"}
            accepts |= {f"#{text}:{unit}", f"#{text}:"} if unit else {f"#{text}:*"}
    return Numeral(frozenset(offers), frozenset(() if vague else accepts))


def _calendar(value: int, unit: str) -> Numeral:
    keys = frozenset({f"#{value}:{unit}"})
    return Numeral(keys, keys)
