"""Statements that the two databases spell differently, or limit."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import BindParameter, ColumnElement, Insert, LargeBinary, Table, bindparam, cast, func
from sqlalchemy.dialects import postgresql, sqlite


def insert_unless_present(table: Table, dialect: str) -> Insert:
    if dialect == "sqlite":
        return sqlite.insert(table).on_conflict_do_nothing()
    return postgresql.insert(table).on_conflict_do_nothing()


def bytes_in(column: ColumnElement[str], dialect: str) -> ColumnElement[int]:
    return func.length(cast(column, LargeBinary)) if dialect == "sqlite" else func.octet_length(column)


def literals(values: Iterable[int] | Iterable[str]) -> BindParameter[Any]:
    """For `IN`. Written into the statement, since there can be more than a database takes as parameters."""
    return bindparam(None, sorted(values), expanding=True, literal_execute=True)
