"""Short checksums that let `verify` see a row that was changed behind the server's back.

They catch accidents and careless edits. They hold no secret, so a person can recompute them.
Stored rows depend on these recipes: never change one.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from threadkeep.bodies import TurnOptions
from threadkeep.objects import Statement


def message_digest(
    seq: int, role: str, name: str | None, status: str, created_at: datetime, content: str, **parts: object
) -> bytes:
    """`parts` are what it holds beside text. Without any, the checksum is that of the first release."""
    held = [(kind, part) for kind, part in sorted(parts.items()) if part]
    return _digest(seq, role, name, status, created_at.astimezone(UTC).isoformat(), content, *held)


def tool_use(message: Any) -> list[object]:
    """What a message or its row adds to its digest: nothing, if it is only text."""
    if message.tool_calls:
        return [dict(call) for call in message.tool_calls]
    return [message.tool_call_id, message.is_error, message.reply_to] if message.tool_call_id else []


def tools_digest(options: TurnOptions) -> str | None:
    if not options.tools:
        return None
    return _digest(options.model_dump(mode="json", include={"tools", "tool_choice"})).hex()


def statement_digest(statement: Statement) -> bytes:
    return _digest(
        statement.id,
        statement.kind,
        statement.text,
        statement.sources,
        statement.supported,
        statement.locked,
        statement.replaces,
        # Left out where unset, so that a statement from before these fields keeps its checksum.
        *(["standing"] if statement.standing else []),
        *((each.words, each.date) for each in statement.dates),
    )


def summary_digest(version: int, through_seq: int, read_seq: int, statement_ids: Iterable[str]) -> bytes:
    return _digest(version, through_seq, read_seq, sorted(statement_ids))


def plan_digest(seq: int, plan: Mapping[str, Any], sha256: bytes | None) -> bytes:
    return _digest(seq, plan, sha256 and sha256.hex())


def _digest(*values: object) -> bytes:
    return hashlib.blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=8).digest()
