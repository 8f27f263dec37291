"""A conversation's documents as the context rules see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from threadkeep.text.documents import Passage


@dataclass(frozen=True, slots=True)
class Attachment:
    id: str
    name: str
    pages: int
    passages: int
    pinned: bool | None = None
    created_at: datetime | None = None
    opening: Sequence[Passage] = ()
    """Its first passages: all, some or none."""
    tokens: int | None = None
    """What it costs whole in a prompt, if that is already known."""

    @property
    def is_whole(self) -> bool:
        return len(self.opening) == self.passages > 0


@dataclass(frozen=True, slots=True)
class Attached:
    """What the system message says of the documents. Each list is oldest first."""

    whole: Sequence[Attachment] = ()
    named: Sequence[Attachment] = ()
    unnamed: int = 0
    """How many more there are, if not even their names fit."""
