"""Statements that the two databases spell differently."""

from functools import cache

from sqlalchemy import Connection, Insert, Table
from sqlalchemy.dialects import postgresql, sqlite


def insert_unless_present(connection: Connection, table: Table) -> Insert:
    return _insert_unless_present(connection.dialect.name, table)


@cache
def _insert_unless_present(dialect: str, table: Table) -> Insert:
    if dialect == "sqlite":
        return sqlite.insert(table).on_conflict_do_nothing()
    return postgresql.insert(table).on_conflict_do_nothing()
