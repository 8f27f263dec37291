"""How much more a passage is worth for having been said near the days that a question names. No I/O."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import chain, islice

from threadkeep.memory.recall.shelf import Shelf
from threadkeep.store.search.packing import QUARTERS_A_DAY, date_of, day_number, days_in, quarters_in
from threadkeep.text.days import Days

_ON_THE_DAY, _NEAR_THE_DAY, _IN_THE_PERIOD = 5.5, 2.0, 5.0


class Dated:
    def __init__(self, shelf: Shelf, dates: Collection[Days], zone: tzinfo | None) -> None:
        self._shelf = shelf
        self._days, self._quarters = days_in(shelf.traits), quarters_in(shelf.traits)
        known = shelf.days
        self._factors = factors = (
            _day_factors(dates, date_of(min(known)), date_of(max(known))) if known else {}
        )
        # In some zone, a day of UTC holds hours of the day before or after.
        self._shifts = {
            day: _quarters_ahead(day, zone)
            for day in known
            if day in factors or day - 1 in factors or day + 1 in factors
        }

    def factor(self, slot: int) -> float:
        day = self._days[slot]
        return self._factor(day, self._quarters[slot]) if day in self._shifts else 1

    def nearest(self, most: int) -> Iterator[int]:
        """The slots with the highest factors."""
        levels = sorted(set(self._factors.values()), reverse=True)
        return islice(chain.from_iterable(map(self._slots_worth, levels)), most)

    def _slots_worth(self, level: float) -> Iterator[int]:
        ends = (0, QUARTERS_A_DAY - 1)
        days = {day for day in self._shifts for quarter in ends if self._factor(day, quarter) == level}
        return (slot for slot in self._shelf.slots_on(days) if self.factor(slot) == level)

    def _factor(self, day: int, quarter: int) -> float:
        return self._factors.get(day + (quarter + self._shifts[day]) // QUARTERS_A_DAY, 1)


def _day_factors(dates: Collection[Days], oldest: date, newest: date) -> dict[int, float]:
    """By day number, for the days from about `oldest` to `newest`."""
    factors: dict[int, float] = defaultdict(float)
    low, high = day_number(oldest) - 1, day_number(newest) + 1
    for named in dates:
        for span in (
            map(named.in_year, range(oldest.year - 1, newest.year + 2)) if named.any_year else [named]
        ):
            first, last = day_number(span.first), day_number(span.last)
            within, near = (_ON_THE_DAY, _NEAR_THE_DAY) if last - first < 7 else (_IN_THE_PERIOD,) * 2
            # People tell of a thing for some days after it, and plan it for a few before.
            for day in range(max(first - 3 * span.is_one_day, low), min(last + 7, high) + 1):
                factors[day] = max(factors[day], within if first <= day <= last else near)
    return factors


def _quarters_ahead(day: int, zone: tzinfo | None) -> int:
    offset = datetime.combine(date_of(day), time(12), zone).utcoffset()
    return offset // timedelta(minutes=15) if offset else 0
