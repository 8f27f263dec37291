"""The statements that turns and folds run: compiled once by SQLAlchemy, then run on the driver's own cursor.

`Connection.execute` spends several times longer around such a statement than the database spends in it.
Use that everywhere else, and for what is not done here: `IN` with a list, and defaults that are computed.
"""

from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect
from sqlalchemy.exc import DBAPIError

Values = Mapping[str, Any]


class Prepared:
    def __init__(self, statement: ClauseElement | Callable[[str], ClauseElement]) -> None:
        """Give a function of the dialect's name where the two databases differ."""
        self._statement = statement
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    def rows(self, connection: Connection, **values: Any) -> list[Any]:
        """As named tuples."""
        return self._execute(connection, [values])[0]

    def first(self, connection: Connection, **values: Any) -> Any:
        return next(iter(self.rows(connection, **values)), None)

    def run(self, connection: Connection, *value_sets: Values) -> int:
        """Once for each set, which must all have the same names. Returns how many rows were changed."""
        return self._execute(connection, value_sets)[1] if value_sets else 0

    def _execute(self, connection: Connection, value_sets: Sequence[Values]) -> tuple[list[Any], int]:
        dialect = connection.dialect
        key = (dialect.name, *value_sets[0])
        if not (compiled := self._compiled.get(key)):
            statement = self._statement(dialect.name) if callable(self._statement) else self._statement
            compiled = self._compiled[key] = _Compiled(statement, dialect, list(value_sets[0]))
        try:
            with closing(connection.connection.cursor()) as cursor:
                if len(value_sets) == 1:
                    cursor.execute(compiled.sql, compiled.arguments(value_sets[0]))
                else:
                    cursor.executemany(compiled.sql, list(map(compiled.arguments, value_sets)))
                return compiled.fetch(cursor), cursor.rowcount
        except dialect.loaded_dbapi.Error as error:
            if is_lost := dialect.is_disconnect(error, connection.connection, None):
                connection.invalidate(error)
            raise DBAPIError.instance(
                compiled.sql, None, error, dialect.loaded_dbapi.Error, connection_invalidated=is_lost
            ) from error


class _Compiled:
    def __init__(self, statement: Any, dialect: Dialect, names: list[str]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=names)
        self.sql: str = compiled.string
        self._dialect = dialect
        self._order: list[str] | None = compiled.positiontup
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        self._constants = {name: bind.value for name, bind in binds.items() if not bind.required}
        self._constants |= {column.name: column.default.arg for column in compiled.insert_prefetch}
        self._encoders = [
            (name, encode)
            for name, bind in binds.items()
            if (encode := bind.type.dialect_impl(dialect).bind_processor(dialect))
        ]
        self._types = [column.type.dialect_impl(dialect) for column in statement.exported_columns]
        row_type = namedtuple("row_type", statement.exported_columns.keys(), rename=True)  # type: ignore[misc]
        self._to_row = partial(tuple.__new__, row_type)
        self._decoders: list[tuple[int, Callable[[Any], Any]]] | None = None

    def arguments(self, values: Values) -> Any:
        arguments = {**self._constants, **values}
        for name, encode in self._encoders:
            arguments[name] = encode(arguments[name])
        return arguments if self._order is None else [arguments[name] for name in self._order]

    def fetch(self, cursor: Any) -> list[Any]:
        if not self._types:
            return []
        if self._decoders is None:
            # Some depend on the type that the database reports.
            self._decoders = [
                (index, decode)
                for index, (kind, reported) in enumerate(zip(self._types, cursor.description, strict=True))
                if (decode := kind.result_processor(self._dialect, reported[1]))
            ]
        rows = list(map(list, cursor.fetchall())) if self._decoders else cursor.fetchall()
        for index, decode in self._decoders:
            for row in rows:
                row[index] = decode(row[index])
        return list(map(self._to_row, rows))
