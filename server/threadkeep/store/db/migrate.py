"""Brings a database to the newest schema, through Alembic alone."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, inspect, select
from sqlalchemy.exc import DatabaseError

from threadkeep.errors import ConfigurationError, UnavailableError
from threadkeep.store.db.database import Database

_ADVISORY_LOCK = 0x74686B70


def open_database(url: str, *, pool_size: int = 8, stall_seconds: float = 0) -> Database:
    """Connect and migrate. A schema that this release does not know is refused untouched."""
    database = Database(url, pool_size=pool_size, stall_seconds=stall_seconds)
    try:
        migrate(database)
    except (UnavailableError, DatabaseError) as error:
        database.close()
        cause = getattr(error.__cause__, "orig", error.__cause__)
        raise ConfigurationError(
            f"Cannot open the database {database.url.set(query={})}: {str(cause).splitlines()[0]}. "
            "Check THREADKEEP_DATABASE_URL."
        ) from None
    except ConfigurationError:
        database.close()
        raise
    return database


def migrate(database: Database, revision: str = "head") -> None:
    config = alembic_config()
    scripts = ScriptDirectory.from_config(config)
    with database.transaction(write=False) as connection:
        if _known_revision(connection, scripts) == scripts.get_current_head():
            return
    # Processes that start together take turns here, and all but the first find nothing to do.
    with database.transaction(write=True) as connection:
        if not database.is_sqlite:
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        config.attributes["connection"] = connection
        command.upgrade(config, revision)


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
