"""What every reader of a foreign format is given, and what it yields."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from threadkeep.errors import InvalidRequestError
from threadkeep.objects import Role

Record = dict[str, Any]
Skipped = Counter[str]
"""How many things were left out, by a description in the plural, such as "blank messages"."""

DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass
class Reading:
    """The choices for one file, and what reading it has found so far."""

    assistants: Sequence[str] = ()
    """The speakers who take the assistant's part, where the labels do not make it plain."""
    encoding: str | None = None
    timezone: str = "UTC"
    """An IANA name, for times that name no zone."""
    date_order: str | None = None
    """One of `DATE_ORDERS`, for a file whose own dates do not settle it."""

    skipped: Skipped = field(default_factory=Skipped, init=False)
    assumed: dict[str, str] = field(default_factory=dict, init=False)
    """What was taken for `encoding`, `timezone` or `date_order`, where the file left it open."""
    zone: ZoneInfo = field(init=False)

    def __post_init__(self) -> None:
        if self.date_order and self.date_order not in DATE_ORDERS:
            raise InvalidRequestError(f"The date order must be one of {', '.join(DATE_ORDERS)}.")
        try:
            self.zone = ZoneInfo(self.timezone)
        except (LookupError, ValueError, OSError):
            raise InvalidRequestError(
                f"There is no time zone {self.timezone[:40]!r}. Use an IANA name, such as Asia/Taipei."
            ) from None

    @property
    def notes(self) -> list[str]:
        """`assumed`, in sentences that say how to choose otherwise."""
        notes = []
        if order := self.assumed.get("date_order"):
            notes.append(
                f"The dates can be read in more than one order, and were read {DATE_ORDERS[order]}. "
                "Choose with --date-order dmy, mdy or ymd (the form field `date_order`)."
            )
        if zone := self.assumed.get("timezone"):
            notes.append(
                f"The times name no zone, and were read in {zone}. "
                "Choose with --timezone (the form field `timezone`)."
            )
        if encoding := self.assumed.get("encoding"):
            notes.append(
                f"The text is not Unicode, and was read as {encoding}. "
                "If it looks wrong, choose with --encoding (the form field `encoding`)."
            )
        return notes


@dataclass(slots=True)
class Line:
    role: Role
    content: str
    name: str | None = None
    created_at: datetime | None = None
    as_first_read: str | None = None
    """The content that version 0.1 stored, where that may differ."""


@dataclass(slots=True)
class Chat:
    format: str
    """The `NAME` of its reader."""
    lines: list[Line]
    source_id: str | None = None
    title: str | None = None
    system: str | None = None
    created_at: datetime | None = None
    as_first_read: Callable[[], "Chat | None"] | None = None
    """How version 0.1 read the same text, where that may differ."""

    @property
    def speakers(self) -> list[str]:
        """The names, in order of appearance. A chat with an AI usually has none."""
        return list(dict.fromkeys(line.name for line in self.lines if line.name and line.role != "system"))

    def former_source(self) -> str | None:
        """What version 0.1 stored the same file under. Look for it when `source` is not found."""
        former = self.as_first_read and self.as_first_read()
        return former.source() if former else None

    def source(self) -> str:
        """The same for the same chat: by its id where the format has one, else by what was said."""
        digest = hashlib.sha256(json.dumps([self.source_id, self.system]).encode())
        if self.source_id is None:
            for line in self.lines:
                digest.update(json.dumps([line.role, line.name, line.content]).encode())
        return f"{self.format}:{digest.hexdigest()[:32]}"


class UnknownFormatError(InvalidRequestError):
    """The file holds no conversation at all, as against one that is damaged."""


class UnclearAssistantError(InvalidRequestError):
    """The file was read, but someone must say which of its `speakers` is the assistant."""

    def __init__(self, message: str, speakers: Sequence[str] = (), chat: Chat | None = None) -> None:
        super().__init__(message)
        self.speakers = list(speakers)
        self.chat = chat
        """What was read, with every speaker as a user, for a preview."""
