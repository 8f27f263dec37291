"""Finds out whether the database takes writes, by making one that changes nothing."""

import shutil
from pathlib import Path

from sqlalchemy import Connection, func, select

from threadkeep.errors import UnavailableError
from threadkeep.store.db.steps import STEP_BYTES


def probe(connection: Connection) -> None:
    if connection.dialect.name != "sqlite":
        # A standby refuses this, and its commit must be written to the log.
        connection.execute(select(func.txid_current()))
    elif shutil.disk_usage(Path(connection.engine.url.database or "").parent).free < STEP_BYTES:
        # One page may still fit in the log when a turn does not.
        raise UnavailableError("The database's disk is full. Free some space.")
    else:
        connection.exec_driver_sql("PRAGMA user_version = 0")
