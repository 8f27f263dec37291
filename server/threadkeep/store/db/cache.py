"""What a process remembers of committed rows between transactions."""

import threading
from collections.abc import Hashable
from typing import Any

from cachetools import LRUCache
from sqlalchemy import Connection

_ENTRIES = 512


class Cache:
    """A key names the version or epoch that its value is true of, so no entry is ever out of date."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: LRUCache[Hashable, Any] = LRUCache(_ENTRIES)

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._entries.get(key)

    def put(self, key: Hashable, value: Any) -> None:
        with self._lock:
            self._entries[key] = value


def cache_of(connection: Connection) -> Cache:
    """The database's own. A writer gets an empty one, since what it reads may yet be undone."""
    reference = connection.info["cache"]
    return (reference and reference()) or Cache()
