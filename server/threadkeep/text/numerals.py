"""Finds numbers and dates however they are written, as keys that compare equal.

A key is `#value:unit`. The unit is empty where the text gives none, and `*` stands for any.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from threadkeep.text.lexicon import word_set
from threadkeep.text.words import either


@dataclass(frozen=True, slots=True)
class Numeral:
    offers: frozenset[str]
    """What it proves, as part of a source."""
    accepts: frozenset[str]
    """Any one of these proves it, as part of a statement. Empty if it is too vague to need proof."""


def _numbered(words: str, start: int, step: int = 1) -> dict[str, int]:
    """Counts along `words`; spellings joined by a slash share a value."""
    return {word: start + step * i for i, group in enumerate(words.split()) for word in group.split("/")}


_VALUES = (
    _numbered(
        "zero one/first two/second/twice/dois/duas three/third/três/tres four/fourth/quatro/cuatro "
        "five/fifth/cinco six/sixth/seis seven/seventh/sete/siete eight/eighth/oito/ocho "
        "nine/ninth/nove/nueve "
        "ten/tenth/dez/diez eleven/eleventh/onze twelve/twelfth thirteen/thirteenth/treze "
        "fourteen/fourteenth/catorze fifteen/fifteenth/quinze sixteen/sixteenth/dezesseis "
        "seventeen/seventeenth/dezessete eighteen/eighteenth/dezoito nineteen/nineteenth/dezenove",
        0,
    )
    | _numbered(
        "twenty/twentieth/vinte thirty/thirtieth/trinta forty/quarenta fifty/cinquenta sixty/sessenta "
        "seventy/setenta eighty/oitenta ninety/noventa cem",
        20,
        10,
    )
    | _numbered("duzentos trezentos quatrocentos quinhentos seiscentos setecentos oitocentos", 200, 100)
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "mil": 1000, "million": 10**6, "billion": 10**9}
_SHORT_SCALES = {"k": 1000, "m": 10**6, "bn": 10**9, "milhão": 10**6, "milhões": 10**6}
_VAGUE = {"one", "first", "second"}
_CHINESE_DIGITS = _numbered("零/〇 一 二/两 三 四 五 六 七 八 九", 0)
_CHINESE_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_MONTHS = _numbered(
    "january/jan/janeiro february/feb/fevereiro march/mar/março april/apr/abril may/maio june/jun/junho "
    "july/jul/julho august/aug/agosto september/sep/sept/setembro october/oct/outubro november/nov/novembro "
    "december/dec/dezembro",
    1,
)
_WEEKDAYS = _numbered(
    "monday/一 tuesday/二 wednesday/三 thursday/四 friday/五 saturday/六/sábado sunday/日/天/domingo", 1
)
_UNITS = {
    spelling: group.partition("/")[0]
    for group in word_set("""
    year/years/yr/yrs/ano/anos/年/岁 month/months/mês/meses/个月 week/weeks/semana/semanas/周/星期/个星期
    day/days/dia/dias/天 hour/hours/hr/hrs/hora/horas/小时/个小时 minute/minutes/min/mins/minutos/分钟
    seconds/sec/秒 km/kilometer/kilometers/kilometre/kilometres/公里/千米 mile/miles/英里 cm/厘米/公分 mm/毫米
    meter/meters/metre/metres/米 foot/feet/ft inch/inches kg/kilo/kilos/kilogram/kilograms/公斤/千克 斤
    g/gram/grams/克 mg/milligrams/毫克 mcg ml/毫升 pound/pounds/lb/lbs/£/gbp/磅/英镑 mb gb tb %/percent
    dollar/dollars/$/usd/bucks/美元/美金 euro/euros/€/eur/欧元 yuan/¥/rmb/yen/元/块/日元 reais/r$
    am pm @month/月 @day/日/号
    """)
    for spelling in group.split("/")
}


_END = "(?![a-zà-ÿ])"
_NUMBER_WORD = either([*_VALUES, *_SCALES]) + _END
_MONTH = either(_MONTHS) + _END
_ORDINAL = rf"(?:st|nd|rd|th|º){_END}"
_UNIT = (
    rf"{either(unit for unit in _UNITS if unit < '一')}{_END}"
    rf"|{either(unit for unit in _UNITS if unit > '一')}"
)
_CHINESE = "[零〇一二两三四五六七八九十百千万亿]"
_NUMERAL = re.compile(
    rf"""
    (?=[\d$€£¥零〇一二两三四五六七八九十百千周星礼]|(?<![a-zà-ÿ])[a-z])
    (?: (?P<iso>\d{{4}}[-/.][01]?\d[-/.][0-3]?\d)(?!\d)
      | (?P<slashed>[0-3]?\d/[0-3]?\d)(?!\d)
      | (?P<day_before>[0-3]?\d)(?:{_ORDINAL})?\ (?:of\ |de\ )?(?P<month_after>{_MONTH})
      | (?P<month>{_MONTH})(?:\.?\ (?:the\ )?(?P<day>[0-3]?\d)(?![\d:])(?:{_ORDINAL})?)?
      | (?P<weekday>{either(day for day in _WEEKDAYS if len(day) > 1)})s?{_END}
      | (?:周|星期|礼拜)(?P<chinese_weekday>[一二三四五六日天])(?![次天])
      | an?\ (?P<single>year|month|week|day|hour|minute|mile){_END}
      | (?P<currency>r?\$|[€£¥])?\ ?
        (?: (?P<digits>\d{{1,30}}(?:[.,]\d{{1,12}}){{0,6}})(?P<minutes>:[0-5]\d(?!\d))?
            (?: \ ?(?P<scale>{either([*_SCALES, *_SHORT_SCALES])}){_END}
              | \ ?(?P<chinese_scale>[百千万亿](?![米克])(?:\d[百千]?(?!\d))?[万亿]?) | {_ORDINAL} )?
          | (?P<words>{_NUMBER_WORD}(?:(?:[ -]|\ and\ |\ e\ ){_NUMBER_WORD}){{0,9}})
          | (?P<chinese>{_CHINESE}{{1,20}}(?<!千(?=[米克]))(?:点[零一二三四五六七八九]{{1,6}}(?![十刻点]))?)
        )
        (?:[ -]?(?P<unit>{_UNIT}))?
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_PLAIN = re.compile(r"\d+(?:\.\d+)?")
_SWAP_MARKS = str.maketrans(",.", ".,")
_CHINESE_COUNTERS = frozenset(
    "个只位名次本条件张台辆家间楼层口人点杯瓶份套门场趟级期届倍分片粒颗双种部首篇晚"
)


def find_numerals(text: str) -> tuple[list[Numeral], str]:
    """The numbers and dates in unified text, and that text with a `#` in place of each."""
    found: list[Numeral] = []

    def take(match: re.Match[str]) -> str:
        numerals = _read(match)
        found.extend(numerals)
        return " # " if any(numeral.accepts for numeral in numerals) else match.group()

    return found, _NUMERAL.sub(take, text)


def date_keys(day: date) -> set[str]:
    """What a message's date proves. Its day and month prove only a day and a month, never an amount.

    Its weekday proves nothing: one time in seven it would pass a wrong "last Friday".
    """
    return {
        *_amount([day.year]).offers,
        f"#{day.month}:@month",
        f"#{day.day}:@day",
    }


def _read(match: re.Match[str]) -> list[Numeral]:
    if match["iso"]:
        year, month, day = map(int, re.split(r"\D", match["iso"]))
        return [_amount([year]), _calendar(month, "@month"), _amount([day], "@day")]
    if match["slashed"]:
        return [_amount([int(part)], "@day", "@month") for part in match["slashed"].split("/")]
    if name := match["month"] or match["month_after"]:
        return _named_month(name, match["day"] or match["day_before"], opens=match.start() == 0)
    if name := match["weekday"] or match["chinese_weekday"]:
        return [_calendar(_WEEKDAYS.get(name.lower(), 0), "@weekday")]
    if match["single"]:
        return [_amount([1], _UNITS.get(match["single"].lower(), ""), vague=True)]
    unit = _UNITS.get((match["currency"] or match["unit"] or "").lower(), "")
    if match["words"]:
        words = re.split("[ -]", match["words"].lower())
        vague = len(words) == 1 and words[0] in _VAGUE and (not unit or words[0] != "one")
        return [_amount([value], unit, vague=vague) for value in _from_words(words)]
    if chinese := match["chinese"]:
        # One character with no counter after it is mostly part of a word, as in 一起 or 十分.
        following = match.string[match.end() : match.end() + 1]
        counted = chinese != "一" and following in _CHINESE_COUNTERS and chinese + following != "十分"
        vague = chinese in ("千万", "万一", "一一") or (
            len(chinese) == 1 and not counted and (not unit or match.group() == "一块")
        )
        return [_amount([_from_chinese(chinese)], unit, vague=vague)]
    return _from_digits(match, unit)


def _named_month(name: str, day: str | None, *, opens: bool) -> list[Numeral]:
    month = _calendar(_MONTHS.get(name.lower(), 0), "@month")
    if day:
        return [month, _amount([int(day)], "@day")]
    if name == "May" and not opens:
        return [month]
    # Alone, "may" and "march" are verbs and "Jan" is a person.
    return [] if len(name) <= 3 or name == "march" else [month]


def _from_digits(match: re.Match[str], unit: str) -> list[Numeral]:
    digits = match["digits"]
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
    if scale := (match["scale"] or "").lower():
        scaled = [value * (_SCALES | _SHORT_SCALES).get(scale, 1) for value in values]
        values = scaled + values if scale in ("k", "m") else scaled  # "5k" and "5m" may be distances.
    elif match["chinese_scale"]:
        values = [Decimal(_from_chinese(match["chinese_scale"], values[0]))]
    minutes = [_amount([int(match["minutes"][1:])])] if match["minutes"] not in (None, ":00") else []
    if unit == "pm" and values[0] < 12:
        values.append(values[0] + 12)
    return [_amount(values, unit), *minutes]


def _from_words(words: list[str]) -> list[int]:
    """One value for "two hundred and five", but two for "two and five"."""
    values = []
    total = group = 0
    room = None
    for word in words:
        if scale := _SCALES.get(word):
            group = (group or 1) * scale
            if scale >= 1000:
                total, group = total + group, 0
            room = scale
        elif (value := _VALUES.get(word)) is not None:
            if room is not None and value >= room:
                values.append(total + group)
                total = group = 0
            group += value
            room = 100 if value >= 100 else 10 if value >= 20 else 0
    return [*values, total + group]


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


def numeral_spans(text: str) -> Iterator[tuple[int, int, list[Numeral]]]:
    """Where each number or date stands in unified text, unless it is too vague to need proof."""
    for match in _NUMERAL.finditer(text):
        if numerals := [numeral for numeral in _read(match) if numeral.accepts]:
            yield match.end() - len(match.group().lstrip()), match.end(), numerals
