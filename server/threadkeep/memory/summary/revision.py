"""Applies a summariser's changes to a list of statements."""

import re
from collections.abc import Iterable, Sequence

from threadkeep.memory.summary.answers import Line
from threadkeep.objects import Statement, Why
from threadkeep.text.wording import Wording, fingerprint

_NAMES_A_SPEAKER = re.compile(r"user|assistant|usuári[oa]|用[户戶]|使用者", re.IGNORECASE)


class Revision:
    """A statement that is not touched stays the same object, and a locked one cannot be touched."""

    def __init__(self, statements: Sequence[Statement], shown: Sequence[Statement]) -> None:
        self.removed: list[tuple[Statement, Why]] = []
        self._shown = shown
        self._current = {statement.id: statement for statement in statements}
        self._by_text = {fingerprint(statement.text): statement for statement in statements}

    @property
    def statements(self) -> list[Statement]:
        return list(self._current.values())

    def named_by(self, line: Line) -> list[Statement]:
        """The unlocked statements that a line refers to by their labels in the request."""
        named = (
            self._shown[number - 1] for number in dict.fromkeys(line.notes) if 0 < number <= len(self._shown)
        )
        return [statement for statement in named if not statement.locked]

    def same_as(self, text: str) -> Statement | None:
        statement = self._by_text.get(fingerprint(text))
        return statement if statement and statement.id in self._current else None

    def add(self, statement: Statement) -> None:
        self._current[statement.id] = self._by_text[fingerprint(statement.text)] = statement

    def remove(self, statements: Iterable[Statement], why: Why) -> None:
        for statement in statements:
            if not statement.locked and statement.id in self._current:
                del self._current[statement.id]
                self.removed.append((statement, why))


def shows_effort(line: Line, claim: Wording, *, supported: bool) -> bool:
    """Whether a line proves that its answer is no refusal, which may share a word or two with any text."""
    if not line.is_plain:
        return True
    specific = sum(claim.substance.values()) >= 3 or claim.details or _NAMES_A_SPEAKER.search(line.text)
    return supported and bool(specific)
