"""Gets erased text out of SQLite's files, once the erasure has been committed. All of it is blocking."""

import os
import sqlite3
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, select

from threadkeep.store.db.database import Database
from threadkeep.store.db.schema import owed_scrubs

PATIENCE_SECONDS = 5.0
"""For another program's read. One of this process, such as an export, is known to end, and gets longer."""
_OWN_READ_SECONDS, _PAUSE_SECONDS, _HOLD_MILLISECONDS = 60, 0.1, 25
_PAGES_A_STEP, _PASSES = 200, 3
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By the first byte of a b-tree page: https://www.sqlite.org/fileformat.html#b_tree_pages"""


def owe_scrub(connection: Connection) -> None:
    """In the erasure's transaction, so that no kill can come between the two."""
    if connection.dialect.name == "sqlite":
        connection.execute(owed_scrubs.insert())


def newest_owed(connection: Connection) -> int | None:
    newest: int | None = connection.scalar(select(func.max(owed_scrubs.c.id)))
    return newest


def mark_scrubbed(connection: Connection, through: int) -> None:
    connection.execute(owed_scrubs.delete().where(owed_scrubs.c.id <= through))


def scrub(database: Database) -> bool:
    """Empties the log, which still has the pages as they were. False if a long read prevents that."""
    return not database.is_sqlite or _with_an_empty_log(database, lambda _: True)


def scrub_leftovers(database: Database, is_secret: Callable[[str], bool] | None) -> bool:
    """After `scrub`. Clears the unused middle of each page that holds a secret there; with none, of all.

    When SQLite moves rows between pages it may leave a copy there, which `secure_delete` never clears.
    Only `VACUUM` would, and that holds the writer for as long as it takes to copy the database twice.
    """
    if not database.is_sqlite:
        return True
    file = _File(database.url.database or "")
    # SQLite may give a page another number at any time.
    for _ in range(_PASSES if is_secret else 1):
        pages = [at for at, unused in file.leftovers() if not is_secret or is_secret(unused)]
        if not pages:
            break
        if not file.has_plain_pages():
            database.maintain(lambda connection: connection.exec_driver_sql("VACUUM").close())
            return scrub(database)
        for start in range(0, len(pages), _PAGES_A_STEP):
            if not _with_an_empty_log(database, file.clearing(pages[start : start + _PAGES_A_STEP])):
                return False
        if not scrub(database):
            return False
    return True


def _with_an_empty_log(database: Database, then: Callable[[Connection], bool]) -> bool:
    """The log is copied, and readers are waited for, without the writer. Only the cut itself takes it."""
    began, earlier_size = time.monotonic(), None
    while True:
        with database.outside_transaction() as connection:
            is_busy, size, copied = connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").one()
        # While turns go on, the copy is always a little behind. It is a long read that keeps it in one place.
        is_moving = earlier_size is None or copied >= min(size, earlier_size)
        if not is_busy and is_moving and database.maintain(lambda own: _cut_the_log(own) and then(own)):
            return True
        earlier_size = size
        if time.monotonic() - began >= (_OWN_READ_SECONDS if database.is_being_read else PATIENCE_SECONDS):
            return False
        time.sleep(_PAUSE_SECONDS)


def _cut_the_log(connection: Connection) -> bool:
    usual = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {_HOLD_MILLISECONDS}")
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {usual}")


class _File:
    def __init__(self, path: str) -> None:
        self._path = Path(path).resolve()
        self._descriptor = _kept_open(path, self._path.stat().st_ino)
        self._header = os.pread(self._descriptor, 100, 0)
        size = int.from_bytes(self._header[16:18])
        self._page_bytes = 65536 if size == 1 else size

    def has_plain_pages(self) -> bool:
        """Whether a page's first byte tells that it is of a b-tree, and no checksum covers what is unused.

        Other pages begin with a page's number, whose first byte is 0 or 1 in a file of this size.
        """
        has_reserved_bytes, has_pointer_maps = self._header[20], any(self._header[52:56])
        is_huge = os.fstat(self._descriptor).st_size >= 2**25 * self._page_bytes
        return not (has_reserved_bytes or has_pointer_maps or is_huge)

    def leftovers(self) -> Iterator[tuple[int, str]]:
        """Each with the offset of its page. The first page holds only the schema."""
        for offset in range(self._page_bytes, os.fstat(self._descriptor).st_size, self._page_bytes):
            if unused := self._unused(offset)[1].strip(b"\0"):
                yield offset, unused.decode(errors="replace")

    def clearing(self, offsets: Sequence[int]) -> Callable[[Connection], bool]:
        """With the write lock held and the log empty, nothing else can write to the file."""

        def clear(connection: Connection) -> bool:
            driver: Any = connection.connection.driver_connection
            try:
                driver.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return False
            try:
                if Path(f"{self._path}-wal").stat().st_size or not self.has_plain_pages():
                    return False
                for offset in offsets:
                    start, unused = self._unused(offset)
                    os.pwrite(self._descriptor, bytes(len(unused)), offset + start)
                os.fsync(self._descriptor)
                # A cached page would bring its leftover back. Any commit empties other connections' caches.
                driver.execute("PRAGMA user_version = 0")
                driver.execute("COMMIT")
                driver.execute("PRAGMA shrink_memory")
                return True
            finally:
                driver.rollback()

        return clear

    def _unused(self, offset: int) -> tuple[int, bytes]:
        """What lies between a page's cell pointers and its cells, and where that starts."""
        page = os.pread(self._descriptor, self._page_bytes, offset)
        if not (page and (header := _HEADER_BYTES.get(page[0]))):
            return 0, b""
        cells, content_start = struct.unpack_from(">HH", page, 3)
        return header + 2 * cells, page[header + 2 * cells : content_start or self._page_bytes]


@cache
def _kept_open(path: str, inode: int) -> int:
    """Never closed: closing any descriptor of a file drops all the locks that SQLite holds on it."""
    return os.open(path, os.O_RDWR)
