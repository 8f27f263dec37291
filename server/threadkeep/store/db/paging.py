"""Pages of a list, each cut from rows that were fetched with one to spare."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Row, Select

from threadkeep.errors import InvalidRequestError
from threadkeep.objects import Page

T = TypeVar("T")
PAGE_BYTES = 8 * 1024 * 1024
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def page_of(
    items: Sequence[T], limit: int, cursor: Callable[[T], object], *, backwards: bool = False
) -> Page[T]:
    """With `backwards`, the items come newest first, and `next` is the value for the next `before`."""
    data = list(items[:limit])
    has_more = len(items) > limit
    following = str(cursor(data[-1])) if has_more else None
    return Page(data=data[::-1] if backwards else data, has_more=has_more, next=following)


def numbered_page(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    number: ColumnElement[int],
    to_item: Callable[[Row[Any]], T],
    *,
    after: int | None,
    before: int | None,
    limit: int,
    size: ColumnElement[int] | None = None,
) -> Page[T]:
    """By ascending `number`. With `before` alone, the page is the newest rows below it.

    It ends early with the row whose `size` takes it to `PAGE_BYTES`.
    """
    query = query.where(number > (after or 0))
    if before is not None:
        query = query.where(number < before)
    backwards = before is not None and after is None
    query = query.order_by(number.desc() if backwards else number)
    if size is not None:
        limit = rows_that_fit(connection, query, size, limit)
    rows = connection.execute(query.limit(limit + 1)).all()
    page = page_of(rows, limit, lambda row: row._mapping[number], backwards=backwards)
    return Page(data=list(map(to_item, page.data)), has_more=page.has_more, next=page.next)


def rows_that_fit(
    connection: Connection, query: Select[*tuple[Any, ...]], size: ColumnElement[int], limit: int
) -> int:
    """`limit`, or fewer if an earlier row's `size` takes the total to `PAGE_BYTES`."""
    with connection.execute(query.with_only_columns(size).limit(limit)) as sizes:
        totals = enumerate(accumulate(sizes.scalars()), 1)
        return next((count for count, total in totals if total >= PAGE_BYTES), limit)


def time_cursor(at: datetime, tiebreak: str) -> str:
    return f"{(at - _EPOCH) // _MICROSECOND}.{tiebreak}"


def read_time_cursor(cursor: str) -> tuple[datetime, str]:
    microseconds, _, tiebreak = cursor.partition(".")
    try:
        return _EPOCH + int(microseconds) * _MICROSECOND, tiebreak
    except (ValueError, OverflowError):
        raise bad_cursor() from None


def bad_cursor() -> InvalidRequestError:
    return InvalidRequestError("`after` must be the `next` of an earlier page.")
