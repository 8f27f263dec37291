"""A list of statements being changed, with a record of what went."""

from collections.abc import Iterable, Sequence

from threadkeep.objects import Statement, Why
from threadkeep.text.wording import fingerprint


class Revision:
    """A statement that is not touched stays the same object, and a locked one cannot be touched."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.removed: list[tuple[Statement, Why]] = []
        self._current = {statement.id: statement for statement in statements}
        self._by_text = {fingerprint(statement.text): statement for statement in statements}

    @property
    def statements(self) -> list[Statement]:
        return list(self._current.values())

    def holds(self, statement: Statement) -> bool:
        return statement.id in self._current

    def same_as(self, text: str) -> Statement | None:
        statement = self._by_text.get(fingerprint(text))
        return statement if statement and self.holds(statement) else None

    def add(self, statement: Statement) -> None:
        self._current[statement.id] = self._by_text[fingerprint(statement.text)] = statement

    def remove(self, statements: Iterable[Statement], why: Why) -> None:
        for statement in statements:
            if not statement.locked and self.holds(statement):
                del self._current[statement.id]
                self.removed.append((statement, why))
