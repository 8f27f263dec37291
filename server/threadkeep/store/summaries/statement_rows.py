"""A statement as a row, and back."""

from typing import Any

from sqlalchemy import Row

from threadkeep.objects import Statement
from threadkeep.store.audit.digests import statement_digest


def to_statement(row: Row[Any]) -> Statement:
    return Statement(
        id=row.id,
        kind=row.kind,
        text=row.text,
        sources=row.sources or (),
        supported=row.supported,
        locked=row.locked,
        replaces=row.replaces or (),
        said_at=row.said_at,
        standing=row.standing,
        dates=row.dates or (),
    )


def statement_row(statement: Statement, position: int) -> dict[str, Any]:
    values = statement.model_dump()
    lists = {name: values[name] or None for name in ("sources", "replaces", "dates")}
    return values | lists | {"position": position, "digest": statement_digest(statement)}
