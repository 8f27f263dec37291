"""Cuts a page from rows that were fetched with one to spare."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from threadkeep.objects import Page

T = TypeVar("T")


def page_of(
    items: Sequence[T], limit: int, cursor: Callable[[T], object], *, backwards: bool = False
) -> Page[T]:
    """With `backwards`, the items come newest first, and `next` is the value for the next `before`."""
    data = list(items[:limit])
    has_more = len(items) > limit
    following = str(cursor(data[-1])) if has_more else None
    return Page(data=data[::-1] if backwards else data, has_more=has_more, next=following)
