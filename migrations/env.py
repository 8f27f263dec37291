"""Runs migrations on the connection that the server hands over, or on the configured database."""

from contextlib import closing

from alembic import context
from sqlalchemy import Connection

from threadkeep.settings import load_settings
from threadkeep.store.db.database import Database
from threadkeep.store.db.schema import metadata


def run(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=metadata, render_as_batch=True)
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with (
        closing(Database(load_settings().database_url)) as database,
        database.transaction(write=True) as opened,
    ):
        run(opened)
