"""Brings a database to the newest schema, through Alembic alone.

A migration with much to do may define `batches(connection)`: statements that are safe to repeat. Each is
committed by itself, so that a kill loses little. Its `upgrade` then does whatever they have left.
"""

import time
from pathlib import Path
from types import ModuleType

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Executable, func, inspect, select
from sqlalchemy.exc import DatabaseError

from threadkeep.errors import ConfigurationError, UnavailableError
from threadkeep.logs import log
from threadkeep.store.db.database import Database

_ADVISORY_LOCK = 0x74686B70
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_SHMOPEN", "SQLITE_IOERR_SHMSIZE")


class DiskFull(ConfigurationError):
    pass


def open_database(url: str, *, pool_size: int = 8, stall_seconds: float = 0, alone: bool = False) -> Database:
    """Connect and migrate. A schema that this release does not know is refused untouched."""
    database = Database(url, pool_size=pool_size, stall_seconds=stall_seconds, alone=alone)
    try:
        migrate(database)
    except (UnavailableError, DatabaseError) as error:
        database.close()
        cause = getattr(error.__cause__, "orig", error.__cause__)
        if getattr(cause, "sqlite_errorname", "") in _NO_ROOM:
            raise DiskFull(
                f"Cannot open the database {database.url}: its disk is full. Free some space."
            ) from None
        raise ConfigurationError(
            f"Cannot open the database {database.url.set(query={})}: {str(cause).splitlines()[0]}. "
            "Check THREADKEEP_DATABASE_URL."
        ) from None
    except ConfigurationError:
        database.close()
        raise
    return database


def migrate(database: Database) -> None:
    config = alembic_config()
    scripts = ScriptDirectory.from_config(config)
    with database.transaction(write=False) as connection:
        current = _known_revision(connection, scripts)
    if current == scripts.get_current_head():
        return

    def in_turn(step: Executable | str) -> None:
        """Processes that start together take turns, and find nothing to do in a step that another did."""
        with database.transaction(write=True) as connection:
            if not database.is_sqlite:
                # A migration may compute for long between statements, and is no frozen process.
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            if isinstance(step, str):
                config.attributes["connection"] = connection
                command.upgrade(config, step)
            else:
                connection.execute(step)

    for script in reversed(list(scripts.iterate_revisions("head", current))):
        if current and hasattr(script.module, "batches"):
            in_turn(str(script.down_revision))
            with database.transaction(write=False) as connection:
                batches = script.module.batches(connection)
            for number, batch in enumerate(batches, 1):
                in_turn(batch)
                log.warning("migrating", to=script.revision, batch=number, batches=len(batches))
                # SQLite's waiting writers only poll, and would never find the lock free.
                time.sleep(0.02)
    in_turn("head")


def migration(revision: str) -> ModuleType:
    return ScriptDirectory.from_config(alembic_config()).get_revision(revision).module


def alembic_config() -> Config:
    package = Path(__file__).resolve().parents[2]
    shipped = package / "migrations"
    # An editable install has them in the checkout.
    folder = shipped if (shipped / "env.py").exists() else package.parent.parent / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def _known_revision(connection: Connection, scripts: ScriptDirectory) -> str | None:
    current = MigrationContext.configure(connection).get_current_revision()
    if current is None and inspect(connection).has_table("conversations"):
        raise ConfigurationError(
            "The database holds tables that threadkeep did not make. Name another in THREADKEEP_DATABASE_URL."
        )
    if current is not None and current not in {script.revision for script in scripts.walk_revisions()}:
        raise ConfigurationError(
            f"The database has schema {current!r}, which this release does not know. "
            "Upgrade threadkeep, or name another database in THREADKEEP_DATABASE_URL."
        )
    return current
