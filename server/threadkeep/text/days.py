"""Spans of days, and the arithmetic of "two weeks ago"."""

from calendar import monthrange
from datetime import date, timedelta
from typing import NamedTuple


class Days(NamedTuple):
    """From `first` to `last`, both included."""

    first: date
    last: date
    any_year: bool = False
    """No year was given, as in "3 March"."""

    @classmethod
    def of(cls, year: int | None, month: int, day: int | None = None) -> "Days":
        """A day, or a whole month. Raises `ValueError` if there is no such date."""
        first = date(year or 2000, month, day or 1)
        return cls(first, first if day else _in_month(first.year, month, 31), any_year=not year)

    @classmethod
    def around(cls, today: date, unit: str, steps: int) -> "Days":
        """The day, week, weekend, month or year that is some steps from today's. Weeks start on Monday."""
        if unit == "year":
            return cls(date(today.year + steps, 1, 1), date(today.year + steps, 12, 31))
        if unit == "month":
            years, month = divmod(today.month - 1 + steps, 12)
            return cls.of(today.year + years, month + 1)
        if unit == "day":
            return cls(today + timedelta(steps), today + timedelta(steps))
        monday = today + timedelta(7 * steps - today.weekday())
        return cls(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6))

    @property
    def is_one_day(self) -> bool:
        return self.first == self.last

    def holds(self, day: date, *, before: int = 0, after: int = 0) -> bool:
        """Whether `day` falls in the span, give or take some days."""
        spans = [self.in_year(day.year + step) for step in (-1, 0, 1)] if self.any_year else [self]
        return any((first - day).days <= before and (day - last).days <= after for first, last, _ in spans)

    def in_year(self, year: int) -> "Days":
        first, last = (_in_month(year, end.month, end.day) for end in (self.first, self.last))
        return Days(first, last)

    def isoformat(self) -> str:
        """A day, a month, a year, or two days joined by `/`."""
        first, last = self.first.isoformat(), self.last.isoformat()
        for unit, length in (("day", 10), ("month", 7), ("year", 4)):
            if self == self.around(self.first, unit, 0):
                return first[:length]
        return f"{first}/{last}"


def _in_month(year: int, month: int, day: int) -> date:
    return date(year, month, min(day, monthrange(year, month)[1]))
