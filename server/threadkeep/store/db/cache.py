"""What a process remembers of committed rows between transactions."""

import threading
from collections.abc import Hashable
from functools import cached_property
from operator import itemgetter
from typing import Any

from cachetools import LRUCache
from sqlalchemy import Connection

_ENTRIES = 512
_BULK_BYTES = 200_000_000


class Cache:
    """An entry names the version or epoch that it is true of, so none is ever out of date."""

    def __init__(self, capacity: int = _ENTRIES) -> None:
        self._lock = threading.Lock()
        self._entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(capacity, itemgetter(1))

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._entries.get(key, (None,))[0]

    def put(self, key: Hashable, value: Any, size: int = 1) -> None:
        with self._lock:
            if size <= self._entries.maxsize:
                self._entries[key] = value, size

    @cached_property
    def bulk(self) -> "Cache":
        return Cache(_BULK_BYTES)


def cache_of(connection: Connection) -> Cache:
    """The database's own. A writer gets an empty one, since what it reads may yet be undone."""
    reference = connection.info["cache"]
    return (reference and reference()) or Cache()


def bulk_cache_of(connection: Connection) -> Cache:
    """For what grows with a history. Sizes here are in bytes."""
    return cache_of(connection).bulk
