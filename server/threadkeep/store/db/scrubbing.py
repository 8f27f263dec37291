"""Gets erased text out of the caches and of SQLite's files, once the erasure has been committed."""

from sqlalchemy import Connection

from threadkeep.errors import UnavailableError
from threadkeep.store.db.database import Database


async def scrub(database: Database) -> None:
    database.forget_text()
    if database.is_sqlite:
        await database.maintain(_empty_the_log)


def _empty_the_log(connection: Connection) -> None:
    # `secure_delete` has zeroed the new pages, but the old ones are still in the file and in the log.
    is_blocked = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    if is_blocked:
        raise UnavailableError(
            "The text is erased, but a long read still keeps an old copy in the database's log. "
            "Repeat this request when backups and exports have ended."
        )
