"""Reads the times that files give."""

from datetime import UTC, datetime
from typing import Any

from threadkeep.formats.chats import Reading


def moment(value: Any, reading: Reading) -> datetime | None:
    """A time from Unix seconds or ISO 8601. None if it is not plausible."""
    try:
        if isinstance(value, str):
            parsed = datetime.fromisoformat(value)
            if not parsed.tzinfo:
                reading.assumed["timezone"] = reading.timezone
                parsed = parsed.replace(tzinfo=reading.zone)
            value = parsed.timestamp()
        return datetime.fromtimestamp(value, UTC) if value > 0 else None
    except (TypeError, ValueError, OverflowError, OSError):
        return None
