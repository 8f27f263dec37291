"""What every reader of a foreign format yields."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from threadkeep.objects import Role

Skipped = Counter[str]
"""How many things were left out, by a description in the plural, such as "blank messages"."""


@dataclass(slots=True)
class Line:
    role: Role
    content: str
    name: str | None = None
    created_at: datetime | None = None


@dataclass(slots=True)
class Chat:
    format: str
    lines: list[Line]
    source_id: str | None = None
    title: str | None = None
    system: str | None = None
    created_at: datetime | None = None

    def source(self) -> str:
        """The same for the same chat: by its id where the format has one, else by what was said."""
        digest = hashlib.sha256(json.dumps([self.source_id, self.system]).encode())
        if self.source_id is None:
            for line in self.lines:
                digest.update(json.dumps([line.role, line.name, line.content]).encode())
        return f"{self.format}:{digest.hexdigest()[:32]}"


def moment(value: Any) -> datetime | None:
    """A time from Unix seconds or ISO 8601, in UTC unless it says otherwise. None if it is not plausible."""
    try:
        if isinstance(value, str):
            parsed = datetime.fromisoformat(value)
            value = (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
        return datetime.fromtimestamp(value, UTC) if value > 0 else None
    except (TypeError, ValueError, OverflowError, OSError):
        return None
