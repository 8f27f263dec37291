"""Finds expressions such as "tomorrow" and "下周三", and the days that each could mean.

CLDR gives every language its fixed phrases and its forms of "3 days ago". English and Chinese add weekdays,
weekends and parts of the day.
"""

import re
from collections.abc import Iterator
from datetime import date
from functools import cache
from typing import NamedTuple

from threadkeep.text import cldr
from threadkeep.text.days import Days
from threadkeep.text.languages import CHINESE, ENGLISH, Language
from threadkeep.text.lexicon import PLAIN_FORMS
from threadkeep.text.words import MARKS, either


class Expression(NamedTuple):
    start: int
    end: int
    readings: list[Days]
    """More than one if speakers differ, as they do over "next Friday" said on a Monday."""


Step = tuple[str, int]
"""A unit, and how many of it from today."""

_MEANING = re.compile(r"(in )?(\d|\\1) (day|week|month|year)(?(1)| ago)")
# CLDR's phrases that also mean "within", "the other day", or the day after some other day.
_UNSURE = re.compile(
    r"till date|\b(?:mo|wk|yr|huom)$|^翌|endemà|sehari|geçen gün|السابق|^خلال|में$|^ใน |^dalam|परसों"
)
_MORE_PHRASES: dict[str, dict[str, Step]] = {
    "en": {
        **{f"this {part}": ("day", 0) for part in ("morning", "afternoon", "evening")},
        "tonight": ("day", 0),
        **dict.fromkeys(("tmrw", "tmr", "tomorow", "tommorow", "tommorrow"), ("day", 1)),
        "in a fortnight": ("day", 14),
        "a fortnight ago": ("day", -14),
        "last night": ("day", -1),
        "this past week": ("week", -1),
        "the day before yesterday": ("day", -2),
        "the day after tomorrow": ("day", 2),
    },
    "zh": {
        **dict.fromkeys(("今晚", "今早", "今夜"), ("day", 0)),
        "昨晚": ("day", -1),
        "明晚": ("day", 1),
        "明早": ("day", 1),
        "前年": ("year", -2),
        "后年": ("year", 2),
        "这个月": ("month", 0),
        "上上个月": ("month", -2),
        "下下个月": ("month", 2),
    },
    "de": {"heute morgen": ("day", 0), "gestern morgen": ("day", -1)},
    "es": {"pasado mañana": ("day", 2), "esta mañana": ("day", 0), "antes de ayer": ("day", -2)},
    "pt": {"depois de amanhã": ("day", 2)},
}
# What, just before or after a phrase, shows that it is not counted from today: "the last week of June",
# "Guten Morgen", "por la mañana", or a Chinese word that only ends in the phrase's first character.
# NUL stands for the start of the phrase.
_NOT_AFTER = {
    "en": r"\b(?:her|(?!it|that)\w+'s) (?=\0(?:last|next))"
    r"|\b(?:the|my|your|his|its|our|their|every|each|an?|very|no|(?:days?|weeks?) from|ago"
    r"|(?:day|night|week) (?:before|after)|or|point|half|hundred|thousand) |\d ?(?:-|–|to) ?",
    "zh": r"[每第几十百千万半]|[\d一二两三四五六七八九][到至~-]?",
    "de": r"\b(?:guten|am|jeden|de[mnrs]|die|das|einen|eines|zum|nächsten|frühen|\w+tag|[dms]eine?) ",
    "es": r"\b(?:la|una|cada|esa|aquella|media|buena|mi|su|tu|muy de) ",
    "nl": r"\b(?:goede|de|elke|iedere|een|die) ",
    "ar": r"(?:في|طوال|ذلك|نفس) ",
    "he": r"(?:כל|במשך|באותו) ",
}
_NOT_BEFORE = {
    "en": r" (?:of|before|after|from (?!\d)|or (?:two|so)|and a half|in a row|straight|ago)\b",
    "zh": r"性|(?<=后天)(?:的努力|形成|培养|养成|习得|因素|环境)|(?<=周)[围边期年岁到]|(?<=年)[级轻龄]",
    "de": r" (?:des|nach|vor de)",
    "es": r" (?:del? (?!\d)|siguiente|después|antes)",
    "fr": r" (?:après|avant)",
    "ru": r" (?:после|до)\b",
    "ar": r" (?:التالي|السابق|الأول|الثاني|الأخير|الذي)",
}
_CHINESE_WORD_ACROSS = re.compile(
    "[以之然最此今背落先]后|[以之目提此当眼面从]前|[说证聪发表文透声光]明|[如至当迄]今|[过失回出进上下]去"
    "|[早晚马网路身以加线]上|[一以之线手剩留私]下|[基根成日版课剧样]本"
)

_WHICH = {"last": -1, "this past": -1, "this": 0, "this coming": 1, "next": 1}
_CHINESE_WHICH = {"上上": -2, "上": -1, "这": 0, "本": 0, "下": 1, "下下": 2}
_CHINESE_WEEK = re.compile(
    r"(?P<which>上上|下下|[上下这本])?个?(?:周|星期|礼拜)"
    r"(?:(?P<day>[一二三四五六日]|天(?![气天]))(?![次个共起直定般些])|(?P<end>末))?"
)
_PAST = re.compile(
    r"\b(?:was|were|had|did|been|took|(?<!is )(?<!are )(?!need|feed|speed|mentioned|stated|noted)\w{2,}ed"
    rf"|{either(PLAIN_FORMS.keys() - {'children', 'feet', 'men', 'teeth', 'women'})})\b"
)
_FUTURE = re.compile(
    r"\b(?:will|won't|shall|going to|gonna|plans?|due|let's|is|are|am|starts|begins|leaves|arrives)\b"
    r"|'(?:ll|m|re)\b"
)
_ARRANGED = re.compile(r"\b(?:book|schedul|plann|reserv|arrang|mov|postpon|decid|agre|want|promis|invit)ed\b")
_HABIT = re.compile(r"\b(?:every|each|usually|always|often|weekly|never|sometimes)\b|每|通常|总是|一般")
_DURATION = re.compile(r"\b(?:can|could|would|first|not|times?|once|twice|how|learn|within)\b|n't\b")
_CHINESE_FUTURE = re.compile("要|将|打算|准备|计划")
_CLAUSE_END = re.compile(r"[.!?;,\n。！？；，]|\b(?:and|but|because|so)\b")
_UNSPACED = ("CJK", "KANA", "THAI", "LAO", "KHMER", "MYANMAR")


def expressions(text: str, language: Language, today: date, *, looks_back: bool) -> Iterator[Expression]:
    """In lower-case text. With `looks_back`, a weekday with no sign of its tense is the last one."""
    found = _phrases(text, language, today)
    if language is ENGLISH:
        found = iter([*_english_weekdays(text, today, looks_back), *found])
    elif language is CHINESE:
        found = iter([*_chinese_weeks(text, today, looks_back), *found])
    not_after, not_before = _guards(language)
    for each in found:
        blocked = (
            not_after.search(f"{text[max(each.start - 20, 0) : each.start]}\0{text[each.start : each.end]}")
            or not_before.match(text, each.end)
            or (each.start and _CHINESE_WORD_ACROSS.match(text, each.start - 1))
        )
        yield each._replace(readings=[]) if blocked else each


def whole_words(pattern: str, language: Language) -> str:
    """The pattern, kept from matching inside a word, a path or a name in code."""
    if language.script in _UNSPACED:
        return rf"(?<![\d.])(?:{pattern})"
    letter = r"0-9a-zà-ɏ_" if language.script == "LATIN" else rf"\w{MARKS}"
    # Korean joins its particles to the word.
    end = "" if language.script == "HANGUL" else rf"(?![{letter}(=/]|[.-][a-z])"
    return rf"(?<![{letter}/$@#-])(?<![a-z0-9][.,])(?:{pattern}){end}"


def weekday_near(today: date, weekday: int, direction: int) -> Days:
    """The nearest such day before or after today."""
    return Days.around(today, "day", direction * (direction * (weekday - today.weekday()) % 7 or 7))


def _phrases(text: str, language: Language, today: date) -> Iterator[Expression]:
    fixed, counted = _known_phrases(language)
    # A stray word can suggest any language, and its pattern is costly to make.
    if not (any(phrase in text for phrase in fixed) or any(tail in text for _, tail in counted if tail)):
        return
    pattern, numbers = _pattern_and_counts(language)
    for match in pattern.finditer(text):
        if match["fixed"]:
            unit, steps = fixed[match["fixed"]]
        elif step := counted.get((match["lead"] or "", match["tail"])):
            unit, steps = step[0], step[1] * (numbers.get(match["count"]) or int(match["count"]))
            if match["lead"] == "in " and language is ENGLISH and not _looks_ahead(_clause(text, match)):
                continue  # "Built in three weeks" is how long it took.
            if unit == "week":
                unit, steps = "day", 7 * steps
        else:
            continue
        yield Expression(*match.span(), [Days.around(today, unit, steps)])


@cache
def _known_phrases(language: Language) -> tuple[dict[str, Step], dict[tuple[str, str], Step]]:
    """The fixed ones, and the words before and after a count."""
    data = cldr.date_words(language)
    meanings: dict[str, set[Step]] = {}
    for key, phrases in (data.get("relative-type", {}) | data.get("relative-type-regex", {})).items():
        if meaning := _MEANING.fullmatch(key):
            steps = (1 if meaning[1] else -1) * int(meaning[2][-1])
            for phrase in phrases:
                meanings.setdefault(re.sub(r"\(\\d.*?\)", "#", phrase.lower()), set()).add(
                    (meaning[3], steps)
                )
    known = {
        phrase: steps.pop()
        for phrase, steps in meanings.items()
        if len(steps) == 1 and not _UNSURE.search(phrase) and not re.search(r"^[a-z]{1,2}$|#[a-z]", phrase)
    } | _MORE_PHRASES.get(language.code, {})
    if language is ENGLISH:
        known |= {f"{phrase[3:]} from now": step for phrase, step in known.items() if phrase[:4] == "in #"}
    elif language is CHINESE:
        for phrase, step in [item for item in known.items() if "#" in item[0]]:
            for unit in ("周", "星期", "个星期", "个礼拜"):
                known |= {
                    phrase.replace("周", unit)[:-1] + gap + phrase[-1]: step for gap in ("", "以", "之")
                }
    fixed = {phrase: step for phrase, step in known.items() if "#" not in phrase}
    counted = {phrase.partition("#")[::2]: step for phrase, step in known.items() if phrase.count("#") == 1}
    return fixed, counted


@cache
def _pattern_and_counts(language: Language) -> tuple[re.Pattern[str], dict[str, int]]:
    fixed, counted = _known_phrases(language)
    numbers = {word: n for word, n in cldr.number_words(language).items() if 0 < n < 100}
    if language is ENGLISH:
        numbers |= {"a": 1, "an": 1, **{word.replace("-", " "): n for word, n in numbers.items()}}
    elif language is CHINESE:
        numbers["两"] = 2
    leads, tails = ({form[side] for form in counted} - {""} for side in (0, 1))
    pattern = (
        rf"(?P<lead>{either(leads)})?(?P<count>\d{{1,3}}|{either(numbers)})(?P<tail>{either(tails)})"
        rf"|(?P<fixed>{either(fixed)})"
    )
    return re.compile(whole_words(pattern, language)), numbers


@cache
def _guards(language: Language) -> tuple[re.Pattern[str], re.Pattern[str]]:
    before, after = (table.get(language.code, "(?!)") for table in (_NOT_AFTER, _NOT_BEFORE))
    return re.compile(rf"(?:{before})\0[^\0]*\Z"), re.compile(after)


@cache
def _english_weekday() -> re.Pattern[str]:
    day, which = either(cldr.weekdays(ENGLISH)), either(_WHICH)
    pattern = (
        rf"(?:(?P<week>last|this|next) week,? (?:on )?|(?P<which>{which}) |(?P<on>on |by )?)"
        rf"(?P<day>{day}|weekend)(?: (?:of )?(?P<week_after>last|this|next) week)?"
    )
    month = either(cldr.months(ENGLISH))
    dated = rf"(?!,? (?:the )?\d+(?:st|nd|rd|th|/| {month})|,? {month} \d)"
    return re.compile(whole_words(pattern, ENGLISH) + dated)


def _english_weekdays(text: str, today: date, looks_back: bool) -> Iterator[Expression]:
    for match in _english_weekday().finditer(text) if "day" in text or "weekend" in text else ():
        clause, which = _clause(text, match), match["which"]
        is_weekend = match["day"] == "weekend"
        weekday = 5 if is_weekend else cldr.weekdays(ENGLISH)[match["day"]]
        last, coming = (weekday_near(today, weekday, direction) for direction in (-1, 1))
        tense = bool(_FUTURE.search(clause)) - bool(_PAST.search(clause) and not _ARRANGED.search(clause))
        if week := match["week"] or match["week_after"]:
            readings = [_in_week(today, _WHICH[week], weekday)]
        elif which == "this":
            ahead = weekday - today.weekday()
            own = _in_week(today, 0, weekday)
            if ahead == 0 or (is_weekend and ahead < 0):
                readings = [own]
            else:
                readings = [last] if tense < 0 else [coming] if tense or ahead > 0 else [last, coming]
        elif which == "next":
            # Nobody calls tomorrow "next Friday".
            soon = (coming.first - today).days == 1
            readings = [_in_week(today, 1, weekday), *([] if soon else [coming])]
        elif which == "this coming":
            readings = [coming]
        elif which:
            just_gone = (today - last.first).days == 1 and which == "last"
            readings = [_in_week(today, -1, weekday)] if is_weekend else [last]
            readings += [Days.around(last.first, "day", -7)] if just_gone and not is_weekend else []
        elif is_weekend or _HABIT.search(clause) or not (match["on"] or looks_back):
            continue
        else:
            readings = _by_tense(today, weekday, tense or -looks_back)
        if is_weekend:
            readings = [Days.around(reading.first, "weekend", 0) for reading in readings]
        yield Expression(*match.span(), list(dict.fromkeys(readings)))


def _chinese_weeks(text: str, today: date, looks_back: bool) -> Iterator[Expression]:
    for match in _CHINESE_WEEK.finditer(text):
        weekday = min("一二三四五六日天".index(match["day"]), 6) if match["day"] else None
        if match["which"]:
            steps = _CHINESE_WHICH[match["which"]]
            whole = Days.around(today, "weekend" if match["end"] else "week", steps)
            yield Expression(*match.span(), [whole if weekday is None else _in_week(today, steps, weekday)])
        elif weekday is not None and not _HABIT.search(clause := _clause(text, match)):
            tense = 1 if _CHINESE_FUTURE.search(clause) else -looks_back
            yield Expression(*match.span(), _by_tense(today, weekday, tense))


def _by_tense(today: date, weekday: int, tense: int) -> list[Days]:
    readings = [weekday_near(today, weekday, direction) for direction in ([tense] if tense else [-1, 1])]
    return [Days(today, today), *readings] if weekday == today.weekday() else readings


def _in_week(today: date, steps: int, weekday: int) -> Days:
    return Days.around(today, "day", 7 * steps + weekday - today.weekday())


def _looks_ahead(clause: str) -> bool:
    return not _DURATION.search(clause) and not _HABIT.search(clause) and not _PAST.search(clause)


def _clause(text: str, match: re.Match[str]) -> str:
    before = _CLAUSE_END.split(text[max(match.start() - 120, 0) : match.start()])[-1]
    after = _CLAUSE_END.split(text[match.end() : match.end() + 120].lstrip(",，"))[0]
    return before if len(before.split()) > 1 else f"{before} {after}"
