"""Copies a whole database: to a backup file, or into another database of either kind."""

from array import array
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, func, select
from sqlalchemy.exc import DBAPIError

from threadkeep.errors import ConfigurationError, ThreadkeepError
from threadkeep.store.db import schema
from threadkeep.store.db.database import Database
from threadkeep.store.search import tables
from threadkeep.store.search.vectors import stored_form

_TABLES = [*schema.metadata.sorted_tables, *tables.metadata.sorted_tables]
_BATCH_ROWS = 500


def back_up(database: Database, file: Path) -> None:
    """`file` must be empty. The copy is of one moment, and holds no bytes of erased text."""
    if not database.is_sqlite:
        raise ConfigurationError("This command copies SQLite. Back PostgreSQL up with pg_dump.")
    try:
        with database.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(file.absolute()),))
    except DBAPIError as error:
        raise ConfigurationError(f"The backup failed: {error.orig}.") from None


def copy_all(source: Database, target: Database, on_progress: Callable[[int, int], None]) -> int:
    """One snapshot, written in one transaction, so a failure leaves the target empty. Returns the rows."""
    with source.transaction(write=False) as reading, target.transaction(write=True) as writing:
        if any(_sizes(writing)) or source.url == target.url:
            raise ConfigurationError("The database in --to holds data already. Name an empty one.")
        sizes, done = _sizes(reading), 0
        for table in _TABLES:
            rows = 1 if table is schema.image_files else _BATCH_ROWS
            found = reading.execute(select(table).execution_options(yield_per=rows))
            for batch in found.mappings().partitions():
                writing.execute(table.insert(), [_converted(writing, dict(row)) for row in batch])
                on_progress(done := done + len(batch), sum(sizes))
            _continue_numbering(writing, table)
        if _sizes(writing) != sizes:
            raise ThreadkeepError("The copy has another number of rows than its source, so it was undone.")
    return done


def _sizes(connection: Connection) -> list[int]:
    return [connection.execute(select(func.count()).select_from(table)).scalar_one() for table in _TABLES]


def _converted(target: Connection, row: dict[str, Any]) -> dict[str, Any]:
    if embedding := row.get("embedding"):
        values = array("b", embedding) if isinstance(embedding, bytes) else embedding
        row["embedding"] = stored_form(target, values)
    return row


def _continue_numbering(connection: Connection, table: Table) -> None:
    column = table.autoincrement_column
    if column is not None and connection.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(select(func.setval(sequence, func.coalesce(func.max(column), 0) + 1, False)))
