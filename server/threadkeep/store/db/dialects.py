"""Statements that the two databases spell differently."""

from sqlalchemy import ColumnElement, Insert, LargeBinary, Table, cast, func
from sqlalchemy.dialects import postgresql, sqlite


def insert_unless_present(table: Table, dialect: str) -> Insert:
    if dialect == "sqlite":
        return sqlite.insert(table).on_conflict_do_nothing()
    return postgresql.insert(table).on_conflict_do_nothing()


def bytes_in(column: ColumnElement[str], dialect: str) -> ColumnElement[int]:
    return func.length(cast(column, LargeBinary)) if dialect == "sqlite" else func.octet_length(column)
