"""Gets erased text out of the caches and of SQLite's files, once the erasure has been committed."""

import asyncio
import os
import struct
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from sqlalchemy import Connection

from threadkeep.errors import UnavailableError
from threadkeep.logs import log
from threadkeep.store.db.database import Database

_PATIENCE_SECONDS, _PAUSE_SECONDS, _HOLD_MILLISECONDS = 60, 0.2, 100
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By the first byte of a b-tree page: https://www.sqlite.org/fileformat.html#b_tree_pages"""


async def scrub(database: Database) -> None:
    """It waits for readers in short tries, since each keeps the one writer from every turn."""
    database.forget_text()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while database.is_sqlite and not await database.maintain(_empty_the_log):
        if time.monotonic() > deadline:
            raise UnavailableError(
                "The text is erased, but a long read still keeps an old copy in the database's log. "
                "Repeat this request when backups and exports have ended."
            )
        await asyncio.sleep(_PAUSE_SECONDS)


async def scrub_leftovers(database: Database, is_secret: Callable[[str], bool]) -> None:
    """After `scrub`. Rewrites the file if the unused middle of any page holds a secret.

    When SQLite moves rows between pages it may leave a copy there, which `secure_delete` never clears.
    """
    path = database.url.database or ""
    if database.is_sqlite and await asyncio.to_thread(lambda: any(map(is_secret, _leftovers(path)))):
        log.warning("rewriting_database", cause="a stale copy of erased text")
        await database.maintain(lambda connection: connection.exec_driver_sql("VACUUM").close())
        await scrub(database)


def _empty_the_log(connection: Connection) -> bool:
    # `secure_delete` has zeroed the new pages, but the old ones are still in the file and in the log.
    usual = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {_HOLD_MILLISECONDS}")
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {usual}")


def _leftovers(path: str) -> Iterator[str]:
    file = _kept_open(path, Path(path).stat().st_ino)
    size = int.from_bytes(os.pread(file, 2, 16))
    size = 65536 if size == 1 else size
    # The first page holds only the schema.
    for offset in range(size, os.fstat(file).st_size, size):
        page = os.pread(file, size, offset)
        if page and (header := _HEADER_BYTES.get(page[0])):
            cells, content_start = struct.unpack_from(">HH", page, 3)
            if unused := page[header + 2 * cells : content_start or size].strip(b"\0"):
                yield unused.decode(errors="replace")


@cache
def _kept_open(path: str, inode: int) -> int:
    """Never closed: closing any descriptor of a file drops all the locks that SQLite holds on it."""
    return os.open(path, os.O_RDONLY)
