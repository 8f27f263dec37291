"""Remembers the results of pure functions of text, until something is erased."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
_clearers: list[Callable[[], None]] = []


def memoized(maxsize: int) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        # These run once a word, where a cache written in Python costs more than it saves.
        remembering = lru_cache(maxsize)(function)
        _clearers.append(remembering.cache_clear)
        return cast("F", remembering)

    return decorate


def forget_memos() -> None:
    for clear in _clearers:
        clear()
