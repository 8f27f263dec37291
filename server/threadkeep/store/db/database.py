"""Runs a store operation as one transaction, in one hop to a thread.

An operation is a plain function whose first argument is a connection. Once it has started, it runs to its
end even if the task that awaits it is cancelled, so a dropped socket cannot leave a transaction half done.
"""

import asyncio
import json
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from threadkeep.errors import ConfigurationError, UnavailableError
from threadkeep.logs import log
from threadkeep.store.db.cache import Cache
from threadkeep.store.db.steps import Pacer
from threadkeep.text.memo import forget_memos

P = ParamSpec("P")
T = TypeVar("T")
Operation = Callable[Concatenate[Connection, P], T]

_BUSY_SECONDS, _POLL_SECONDS = 60, 0.002
_OLDEST_SQLITE = (3, 35)
_JOBS = 8
_DEADLOCK, _READ_ONLY = "40P01", "25006"
_TRIES = 3
# Jobs borrow connections beside those that the threads keep.
_LONG_READERS = 2
_READ_COMMITTED, _REPEATABLE_READ = 2, 3
# A URL pasted from a project that uses asyncpg may hold these, which psycopg would refuse.
_ASYNCPG_TUNING = ("prepared_statement_cache_size", "statement_cache_size", "command_timeout", "timeout")
_SQLITE_PRAGMAS = (
    "journal_mode = WAL",
    # An acknowledged message must outlast a power cut too.
    "synchronous = FULL",
    # On macOS, a plain fsync leaves the bytes in the drive's cache. Other systems ignore this.
    "fullfsync = ON",
    "foreign_keys = ON",
    "secure_delete = ON",
)

_WITHOUT_SNAPSHOT: set[Callable[..., Any]] = set()


def without_snapshot(operation: Callable[P, T]) -> Callable[P, T]:
    """Marks a read whose statements need not agree with each other. It is spared `BEGIN` and `COMMIT`."""
    _WITHOUT_SNAPSHOT.add(operation)
    return operation


class Database:
    def __init__(
        self, url: str, *, pool_size: int = 8, stall_seconds: float = 0, alone: bool = False
    ) -> None:
        """PostgreSQL ends a transaction idle for `stall_seconds`, so a frozen process keeps no locks.

        `alone` keeps other processes out of a SQLite file, which then needs no free disk space to be read.
        """
        self.url = _with_driver(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _create_engine(self.url, pool_size + _LONG_READERS, stall_seconds, alone)
        self._connections: dict[int, Connection] = {}
        self._borrowed: set[Connection] = set()
        self._cache = Cache()
        self.default_zone = "UTC"
        """For conversations that have no time zone of their own."""
        # SQLite takes one writer at a time, and a queue is fairer than its busy handler.
        writers = 1 if self.is_sqlite else pool_size // 2
        self._writers = ThreadPoolExecutor(writers, "store-write")
        self._readers = ThreadPoolExecutor(
            min(pool_size // 2, 3) if self.is_sqlite else writers, "store-read"
        )
        self._jobs = ThreadPoolExecutor(_JOBS, "store-job")
        self._pacer = Pacer()
        self._is_closing = False

    async def read(self, operation: Operation[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run an operation that only reads, on one consistent snapshot."""
        work = partial(self._run, False, operation, args, kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._readers, work)

    async def write(self, operation: Operation[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        work = partial(self._run, True, operation, args, kwargs)
        self._pacer.note_other_write()
        return await asyncio.get_running_loop().run_in_executor(self._writers, work)

    def write_and_wait(self, operation: Operation[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """One step of a job, from the job's own thread. Other writers get their turn between steps."""
        return self._step(partial(self._run, True, operation, args, kwargs))

    def read_and_wait(self, operation: Operation[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """`read`, in a job's own thread, however long it takes."""
        self._check_not_closing()
        with self.transaction(write=False) as connection:
            return operation(connection, *args, **kwargs)

    async def run_job(
        self, job: Callable[Concatenate["Database", P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run blocking work of many steps, in none of the threads that turns need."""
        return await asyncio.get_running_loop().run_in_executor(
            self._jobs, partial(job, self, *args, **kwargs)
        )

    def maintain(self, operation: Callable[[Connection], T]) -> T:
        """A step of upkeep that SQLite allows only outside a transaction, in turn with the writes."""

        def work() -> T:
            with self._translating_faults(), self._own_connection(True).begin() as transaction:
                return operation(transaction.connection)

        return self._step(work)

    @contextmanager
    def outside_transaction(self) -> Iterator[Connection]:
        self._check_not_closing()
        with self._translating_faults(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Connection]:
        """The blocking form of `read` and `write`, for code that is not on the event loop."""
        with self._translating_faults(), self.engine.connect() as connection, connection.begin():
            self._start(connection, write)
            self._borrowed.add(connection)
            try:
                yield connection
            finally:
                self._borrowed.discard(connection)

    @property
    def is_being_read(self) -> bool:
        """By a job of this process."""
        return bool(self._borrowed)

    def forget_text(self) -> None:
        """After an erasure. A read that began before it knows only the old cache, so cannot fill the new."""
        self._cache = Cache()
        forget_memos()

    def close(self) -> None:
        """Wait for running operations, then close every connection. A job ends at its next step."""
        self._is_closing = True
        self._jobs.shutdown()
        self._writers.shutdown()
        self._readers.shutdown()
        while self._connections:
            self._connections.popitem()[1].close()
        self.engine.dispose()

    def _step(self, work: Callable[[], T]) -> T:
        with self._pacer.turn() if self.is_sqlite else nullcontext():
            self._check_not_closing()
            return self._writers.submit(work).result()

    def _check_not_closing(self) -> None:
        if self._is_closing:
            raise UnavailableError("The server is stopping. Try again shortly.")

    def _run(self, write: bool, operation: Callable[..., T], args: Any, kwargs: Any) -> T:
        with self._translating_faults():
            connection, tries_left = self._own_connection(write), _TRIES
            is_committing = False
            while True:
                try:
                    with connection.begin():
                        self._start(connection, write, is_bare=operation in _WITHOUT_SNAPSHOT and not write)
                        result = operation(connection, *args, **kwargs)
                        is_committing = True
                    return result
                except DBAPIError as error:
                    # PostgreSQL undoes a transaction whole if it loses a deadlock or its connection,
                    # but nobody can tell whether a commit that failed took effect.
                    is_undone = (
                        error.connection_invalidated or getattr(error.orig, "sqlstate", "") == _DEADLOCK
                    )
                    tries_left -= 1
                    if is_committing or not (is_undone and tries_left):
                        raise

    def _own_connection(self, write: bool) -> Connection:
        """Each thread keeps one, since borrowing it costs more than a short transaction does."""
        thread = threading.get_ident()
        if thread not in self._connections:
            connection = self._connections[thread] = self.engine.connect()
            if write and self.is_sqlite:
                driver: Any = connection.connection.driver_connection
                driver.execute("PRAGMA busy_timeout = 0")  # `_take_the_lock` waits instead.
        return self._connections[thread]

    def _start(self, connection: Connection, write: bool, *, is_bare: bool = False) -> None:
        connection.info["cache"] = None if write else weakref.ref(self._cache)
        connection.info["is_writing"] = write
        connection.info["default_zone"] = self.default_zone
        driver: Any = connection.connection.driver_connection
        if not self.is_sqlite:
            driver.autocommit = is_bare
            # psycopg sends these with its BEGIN, which saves a round trip.
            driver.read_only = not write
            driver.isolation_level = _READ_COMMITTED if write else _REPEATABLE_READ
        elif write:
            _take_the_lock(driver)
        elif not is_bare:
            driver.execute("BEGIN")

    @contextmanager
    def _translating_faults(self) -> Iterator[None]:
        driver = self.engine.dialect.loaded_dbapi
        try:
            yield
        except (DBAPIError, PoolTimeoutError, driver.OperationalError) as error:
            is_read_only = getattr(getattr(error, "orig", None), "sqlstate", "") == _READ_ONLY
            is_a_bug = isinstance(error, DBAPIError) and not isinstance(
                error, OperationalError | InterfaceError
            )
            if is_a_bug and not is_read_only and not getattr(error, "connection_invalidated", False):
                raise
            cause = error.orig if isinstance(error, DBAPIError) else error
            log.error("database_unavailable", cause=str(cause).partition("\n")[0])
            raise UnavailableError(
                "The database cannot be used now: it may be full, busy or down. Try again later."
            ) from error


def _take_the_lock(driver: sqlite3.Connection) -> None:
    """SQLite's own handler soon polls only ten times a second, and so misses the pauses of a long job."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            # With a plain BEGIN, a writer that reads first fails at once if another wrote meanwhile.
            driver.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(_POLL_SECONDS)
        else:
            return


def _with_driver(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise ConfigurationError("THREADKEEP_DATABASE_URL is not a valid URL.") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        query = {name: value for name, value in url.query.items() if name not in _ASYNCPG_TUNING}
        if ssl := str(query.pop("ssl", "")).lower():
            query.setdefault("sslmode", {"true": "require", "false": "disable"}.get(ssl, ssl))
        return url.set(drivername="postgresql+psycopg", query=query)
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise ConfigurationError("THREADKEEP_DATABASE_URL must be sqlite:///FILE or postgresql://HOST/NAME.")
    return url.set(drivername="sqlite", database=str(Path(url.database or "").expanduser().absolute()))


def _create_engine(url: URL, pool_size: int, stall_seconds: float, alone: bool) -> Engine:
    create = partial(
        create_engine,
        url,
        pool_size=pool_size,
        pool_pre_ping=True,
        # Parameters hold message text, which must not reach a log through an exception.
        hide_parameters=True,
        json_serializer=partial(json.dumps, separators=(",", ":"), ensure_ascii=False),
    )
    if url.get_backend_name() == "postgresql":
        try:
            engine = create(connect_args={"connect_timeout": 5})
        except ImportError:
            raise ConfigurationError("PostgreSQL needs threadkeep's `postgres` extra. Install it.") from None

        @event.listens_for(engine, "connect")
        def limit_stalls(connection: Any, _: object) -> None:
            connection.execute(f"SET idle_in_transaction_session_timeout = {round(stall_seconds * 1000)}")
            connection.commit()

        return engine

    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise ConfigurationError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and threadkeep needs 3.35 or later. "
            "Use a newer Python, the Docker image, or PostgreSQL."
        )
    try:
        Path(url.database or "").parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigurationError(f"THREADKEEP_DATABASE_URL: cannot make its folder: {error}") from None
    # With this VFS the log's index is in memory, not in a file that processes share.
    uri = Path(url.database or "").as_uri() + "?vfs=unix-excl" * alone
    engine = create(
        creator=partial(
            sqlite3.connect,
            uri,
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine
