"""Reads the times that files give: as machines write them, and as each locale does."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from babel import Locale

from threadkeep.formats.chats import Reading

CLOCK = r"\d{1,2}(?:[:.：]| h )\d\d(?:[:.：]\d\d(?:[.,]\d{1,9})?)?"
_DATE = r"\d{1,4}(?:[./-]| ?[年년]) ?\d{1,4}(?:[./-]| ?[月월]) ?\d{1,4}(?:\.| ?[日일])?"
_WORDS = r"[^\d\n\t\[\]:：-]"
STAMP = rf"{_DATE}{_WORDS}{{1,20}}{CLOCK}{_WORDS}{{0,16}}?"
"""A date in numbers and a time, with the words of any language around the time."""

_MAX_STAMP_CHARS = 80
_NUMERIC_DATE = re.compile(rf"(?<![\d:]){_DATE}(?![\d:])")
_CLOCK = re.compile(rf"(?<!\d){CLOCK}")
_LAST_CLOCK = re.compile(rf"(?<![\d.:]){CLOCK}(?!\d)")
_OFFSET = re.compile(r"([+−-])(\d{1,2})(?::?(\d\d))?\s*$")
_ZONE_NAME = re.compile(r"\b([A-Z]{2,4}T|UTC|MSK|WI[BT]A?)\s*$|^(Z)$", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")
_PUNCTUATION = re.compile(r"[.,،()（）\u200e\u200f]")
# Where two languages share a word, the earlier one has it.
_LOCALES = (
    "en zh_Hant zh ja ko es pt fr de it nl sv da nb fi pl cs ru uk tr el ro hu id ms vi th hi bn ar fa he"
)
# No chat is from the year 5138, so a larger number is in milliseconds.
_MAX_SECONDS = 1e11
_BUDDHIST_ERA = 543


@dataclass(frozen=True, slots=True)
class Stamp:
    """A time as it was written."""

    numbers: tuple[int, int, int]
    orders: tuple[str, ...]
    """The orders that its shape allows, the likeliest first."""
    clock: time | None
    zone: str | timedelta | None

    def day(self, order: str) -> date | None:
        order = order if order in self.orders else self.orders[0]
        year, month, day = (self.numbers[order.index(part)] for part in "ymd")
        if year < 100:
            year += 2000 if year < 70 else 1900
        elif year > 2400:
            year -= _BUDDHIST_ERA
        try:
            return date(year, month, day) if 1900 < year < 2400 else None
        except ValueError:
            return None


def moment(value: Any, reading: Reading) -> datetime | None:
    """A time from Unix seconds or milliseconds, or ISO 8601. None if it is not plausible."""
    try:
        if isinstance(value, dict):  # As MongoDB exports it.
            value = value.get("$date")
            value = value.get("$numberLong") if isinstance(value, dict) else value
        if isinstance(value, str) and value[:9].isdigit() and "T" not in value:
            value = float(value)
        elif isinstance(value, str):
            parsed = datetime.fromisoformat(value)
            value = (parsed if parsed.tzinfo else parsed.replace(tzinfo=_assumed_zone(reading))).timestamp()
        return (
            datetime.fromtimestamp(value / 1000 if value > _MAX_SECONDS else value, UTC)
            if value > 0
            else None
        )
    except (TypeError, ValueError, OverflowError, OSError):
        return None


def parse_stamp(text: str) -> Stamp | None:
    """The date in a short text, with its time and zone if it has them."""
    if len(text) > _MAX_STAMP_CHARS:
        return None
    text = " ".join(text.replace("\u200f", "").split())
    orders: tuple[str, ...] = ("ymd",)
    if found := _NUMERIC_DATE.search(text):
        written = _NUMBER.findall(found[0])
        first, second, third = map(int, written)
        rest = f"{text[: found.start()]} {text[found.end() :]}"
        clock = _CLOCK.search(rest)
        if len(written[1]) == 4:
            second, third = third, second
        if len(written[0]) < 4 and not re.search("[年년]", found[0]):
            is_american = "/" in found[0] and re.search(r"\d ?[AP]M", rest, re.IGNORECASE)
            orders = ("mdy", "dmy") if is_american else ("dmy", "mdy")
            orders += ("ymd",) if third < 100 else ()
    else:
        rest = text
        clock = _LAST_CLOCK.search(rest)
        if not (worded := _worded_date(text.replace(clock[0], " ", 1) if clock else text)):
            return None
        first, second, third = worded
    if not clock:
        return Stamp((first, second, third), orders, None, None)
    before, after = rest[: clock.start()], rest[clock.end() :].strip()
    zone: str | timedelta | None = None
    if offset := _OFFSET.search(after):
        zone = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)) * (1 if offset[1] == "+" else -1)
    elif name := _ZONE_NAME.search(after):
        zone = name[0].upper()
    hour, minute, seconds = (*map(int, _NUMBER.findall(clock[0])), 0)[:3]
    try:
        return Stamp((first, second, third), orders, time(_hour(hour, before, after), minute, seconds), zone)
    except ValueError:
        return None


def times_of(stamps: Sequence[Stamp | None], reading: Reading) -> list[datetime | None]:
    """Give it all of a file's stamps, since one day above 12 settles the order for the others."""
    order = _order([stamp for stamp in stamps if stamp and len(stamp.orders) > 1], reading)
    times: list[datetime | None] = []
    for stamp in stamps:
        if stamp and (day := stamp.day(order)):
            local = datetime.combine(day, stamp.clock or time())
            times.append(local.replace(tzinfo=_zone(stamp.zone, local, reading)).astimezone(UTC))
        else:
            reading.skipped["dates that could not be read"] += bool(stamp)
            times.append(None)
    return times


def _order(stamps: list[Stamp], reading: Reading) -> str:
    if not stamps:
        return "ymd"
    distinct = {stamp.numbers: stamp for stamp in stamps}.values()
    days = {order: [day for each in distinct if (day := each.day(order))] for order in stamps[0].orders}
    most = max(map(len, days.values()))
    possible = [order for order in days if len(days[order]) == most]
    if reading.date_order in possible or not most:
        return reading.date_order or possible[0]

    def oddness(order: str) -> tuple[int, int]:
        """A chat runs forwards, and its days lie close together."""
        steps = [(later - earlier).days for earlier, later in pairwise(days[order])]
        return sum(step < 0 for step in steps), sum(map(abs, steps))

    taken = min(possible, key=oddness)
    # Nearly any short date could have its year first, and few locales write it so.
    if "ymd" in possible and len(possible) > 1 and (taken != "ymd" or oddness(taken)[1] > 60):
        possible.remove("ymd")
        taken = min(possible, key=oddness)
    if any(days[order] != days[taken] for order in possible):
        reading.assumed["date_order"] = taken
    return taken


def _worded_date(text: str) -> tuple[int, int, int] | None:
    numbers = sorted(_NUMBER.findall(text), key=len)
    if len(numbers) != 2 or len(numbers[0]) > 2 or len(numbers[1]) != 4:
        return None
    # From the end, since a weekday comes first and `mar.` can be either.
    words = reversed(_plain(re.sub(r"[\d/-]", " ", text)).split())
    month = next(filter(None, map(_months().get, words)), None)
    return (int(numbers[1]), month, int(numbers[0])) if month else None


def _hour(hour: int, before: str, after: str) -> int:
    if hour > 12 or not (period := _period(_NUMBER.split(before)[-1], after)):
        return hour
    if period.startswith("night"):
        return hour % 12 + (12 if 6 <= hour < 12 else 0)
    return hour % 12 + (0 if period.startswith(("am", "morning", "midnight")) else 12)


@lru_cache(maxsize=256)
def _period(before: str, after: str) -> str | None:
    """CLDR's name for the part of the day that the words next to a time give."""
    ahead, behind = _plain(before).split(), _plain(after).split()
    phrases = ["".join(behind[:count]) for count in (3, 2, 1)] + ["".join(ahead[-count:]) for count in (2, 1)]
    if english := {"am", "pm"}.intersection(phrases):
        return min(english)
    return next(
        (period for each in phrases if len(each) and each != "t" and (period := _periods().get(each))), None
    )


def _zone(zone: str | timedelta | None, local: datetime, reading: Reading) -> tzinfo:
    if isinstance(zone, str):
        # CST is in both Chicago and Taipei.
        if zone == reading.zone.tzname(local):
            return reading.zone
        zone = _offset_named(zone)
    if zone is not None:
        with suppress(ValueError):
            return timezone(zone)
    return _assumed_zone(reading)


@lru_cache(maxsize=256)
def _offset_named(name: str) -> timedelta | None:
    if name in ("Z", "UTC", "GMT"):
        return timedelta()
    if name in ("CST", "IST"):
        return None
    from dateparser.timezone_parser import pop_tz_offset_from_string

    zone: tzinfo | None = pop_tz_offset_from_string(f"0:00 {name}")[1]
    return zone.utcoffset(None) if zone else None


def _assumed_zone(reading: Reading) -> tzinfo:
    reading.assumed["timezone"] = reading.timezone
    return reading.zone


def _plain(words: str) -> str:
    return _PUNCTUATION.sub("", words.replace(",", " ")).casefold()


def _names(kind: str) -> Iterator[tuple[str, Any]]:
    for code in reversed(_LOCALES.split()):
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for key, name in getattr(Locale.parse(code), kind)[context][width].items():
                    yield "".join(_plain(name).split()), key


@cache
def _months() -> dict[str, int]:
    return {"sept": 9, **dict(_names("months"))}


@cache
def _periods() -> dict[str, str]:
    return {"vorm": "am", "nachm": "pm", **dict(_names("day_periods"))}
