"""Reads the current message for what it asks about: its terms, and the days that it names."""

import calendar
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from threadkeep.context.history import HistoryMessage
from threadkeep.text.terms import plain, telling_terms

_END_CHARS = 400


def _any_of(words: str, phrases: str) -> re.Pattern[str]:
    longest_first = sorted(phrases.split(), key=len, reverse=True)
    return re.compile(rf"(?a:\b(?:{'|'.join(words.split())})\b)|{'|'.join(longest_first)}")


# Courtesies and the frame of a question. They never say what a message is about.
_FRAME = _any_of(
    """hi hello hey thanks? thx ok okay please sorry yes yeah yep nope bye goodbye wow oh lol haha+ hmm+
    remember recall remind mention(?:ed)? tell told say said talk(?:ed)? discuss(?:ed)? earlier kinds? types?
    sorts? many likely""",
    """你好 您好 妳好 谢谢 多谢 感谢 请问 麻烦 再见 拜拜 抱歉 对不起 不好意思 哈哈+ 好的 记得 提到 提过 说过
    告诉 之前 什么 哪些 哪个 怎么 怎样 如何 为什么 多少 一下""",
)
# Small talk when nothing else is said, though "morning" counts in "my morning run".
_SMALL_TALK = _any_of(
    """good great fine nice cool awesome perfect excellent wonderful amazing interesting sure right alright
    well morning afternoon evening night day today weekend sounds? looks? makes? sense got get see later soon
    tomorrow take care welcome problem worries lot really appreciated? help helps helpful understood
    understand agreed? exactly true go going ahead continue next let meet hope things everything cheers k ah
    uh um yo yup nah noted done ready works know think guess maybe bad never mind new back long time""",
    """好 对 行 嗨 哈 啰 喽 谢 早 早安 午安 晚安 早上 上午 中午 下午 晚上 今天 明天 最近 明白 知道 了解
    懂 收到 问题 可以 不错 棒 太 真 非常 辛苦 客气 关系 没事 继续 请 下次 回头 见 聊 样 过得 原来 如此 厉害
    帮助 帮忙 高兴 认识 开始 准备 当然 没错 同意""",
)
# People often leave the question mark out.
_REQUEST = re.compile(
    r"^\W*(?:wh(?:at|en|ere|ich|o|ose|y)|how|did|do|does|is|was|were|list|name|describe|explain|give|score)\b"
    r"|\b(?:remind me|tell me|remember|recall|summari[sz]e|earlier|last time)\b"
    r"|什么|哪|谁|几|多少|多久|吗|呢|是否|为何|如何|怎|请|记得|之前|上次|总结|列出"
)
_REFERS_BACK = re.compile(r"\b(?:that|it|those|them|there|then|he|she|they|else|more)\b|[那这他她它]|还有")

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    **{name[:3]: number for number, name in enumerate(_MONTHS.split(), 1)},
    **{name: number for number, name in enumerate([*"一二三四五六七八九十", "十一", "十二"], 1)},
}
_MONTH = "|".join(rf"{name[:3]}(?:{name[3:]})?" for name in _MONTHS.split()) + "|sept"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?:,? (?P<year>\d{4}))"
_MAY_HOLD_A_DATE = re.compile(rf"\d|月|\b(?:{_MONTH})\b", re.ASCII)
_DATE_FORMS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"\b(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)\b",
        r"(?:(?P<year>\d{4}) ?年 ?)?(?P<month>\d\d?|十[一二]?|[一二三四五六七八九]) ?月"
        r"(?: ?(?P<day>\d\d?) ?[日号])?",
        rf"\b{_DAY} (?:of )?(?P<month>{_MONTH})\b{_YEAR}?",
        rf"\b(?P<month>{_MONTH})\.? {_DAY}\b{_YEAR}?",
        rf"\b(?P<month>{_MONTH}){_YEAR}",
        # A month on its own needs a word before it, or "may" and "march" would be dates.
        rf"\b(?:in|of|during|since|before|after|early|mid|late|last)[ -](?P<month>{_MONTH})\b",
    )
]


class NamedDate(NamedTuple):
    year: int | None
    month: int
    day: int | None

    def holds(self, day: date, *, before: int = 0, after: int = 0) -> bool:
        """Whether `day` falls on this date or in this month, give or take some days."""
        for year in [self.year] if self.year else range(day.year - 1, day.year + 2):
            length = calendar.monthrange(year, self.month)[1]
            first, last = (date(year, self.month, min(n, length)) for n in (self.day or 1, self.day or 31))
            if first - timedelta(before) <= day <= last + timedelta(after):
                return True
        return False


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    """As typed, but of bounded length."""
    subject: str
    """In plain form, without courtesies."""
    dates: Sequence[NamedDate]
    asks: bool
    """False for a mere statement or greeting."""


def read_question(text: str, recent: Sequence[HistoryMessage] = ()) -> Question | None:
    """None for small talk. A follow-up such as "when was that?" borrows the user's message before it."""
    shortened = _ends(text)
    words = plain(shortened)
    asks = "?" in words or bool(_REQUEST.search(words))
    if "?" in words and _REFERS_BACK.search(words) and len(words) < 40 and not _GREETING.search(words):
        earlier = (m.content for m in reversed(recent) if m.role == "user" and m.content != text)
        if len(telling_terms(_FRAME.sub(" ", words))) <= 1:
            shortened = f"{_ends(next(earlier, ''))} {shortened}"
            words = plain(shortened)
    dates = _dates_in(words)
    subject = _FRAME.sub(" ", words)
    if not dates and is_small_talk(subject):
        return None
    return Question(shortened, subject, dates, asks)


def is_small_talk(subject: str) -> bool:
    return not telling_terms(_SMALL_TALK.sub(" ", subject))


_GREETING = re.compile(r"\bhow(?:.s| is| are| have| has)\b")


def _ends(text: str) -> str:
    # Whoever pastes something long puts the question before it or after it.
    return text if len(text) <= 2 * _END_CHARS else f"{text[:_END_CHARS]} {text[-_END_CHARS:]}"


def _dates_in(words: str) -> list[NamedDate]:
    dates: list[NamedDate] = []
    rest = words
    for form in _DATE_FORMS if _MAY_HOLD_A_DATE.search(words) else ():
        dates += _dates_of(form, rest)
        rest = form.sub(" ", rest)
    return dates[:8]


def _dates_of(form: re.Pattern[str], words: str) -> Iterator[NamedDate]:
    for match in form.finditer(words):
        parts = match.groupdict()
        month = _MONTH_NUMBERS.get(parts["month"][:3]) or int(parts["month"])
        year, day = (int(parts.get(name) or 0) for name in ("year", "day"))
        if 1 <= month <= 12 and day <= 31 and (not year or 1970 <= year <= 2200):
            yield NamedDate(year or None, month, day or None)
