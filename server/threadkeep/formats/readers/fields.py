"""What the readers of JSON share. No vendor's export has a schema, so no field is trusted."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from threadkeep.formats.chats import Reading, Record, Skipped
from threadkeep.formats.json_stream import ARRAY
from threadkeep.formats.readers.times import moment
from threadkeep.objects import Role

MACHINERY = "tool, reasoning and hidden messages"
MEDIA = "images and other media"
REASONING = "tool and reasoning parts of messages"

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "model", "ai", "bot"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_MACHINES = re.compile(r"tool|function|observation|ipython|reason|think", re.IGNORECASE)
_NEVER = datetime.min.replace(tzinfo=UTC)


def content_of(content: Any, skipped: Skipped) -> str:
    """The text of a string or of a list of parts. Media leave a placeholder; tools and reasoning do not."""
    texts = []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, (str, int, float)):
            texts.append(str(part))
            continue
        kind = as_text(as_object(part).get("type", as_object(part).get("content_type")))
        if kind in ("", "text", "input_text", "output_text", "audio_transcription"):
            texts.append(as_text(as_object(part).get("text")))
        elif medium := next((word for word in ("image", "audio", "video", "file") if word in kind), None):
            texts.append(f"[{medium}]")
            skipped[MEDIA] += 1
        else:
            skipped[REASONING] += 1
    return "\n".join(filter(None, texts))


def with_files(text: str, names: Iterable[Any], skipped: Skipped) -> str:
    """An export names the files that came with a message, and does not hold them."""
    placeholders = [f"[file: {as_text(name) or 'unnamed'}]" for name in names]
    skipped[MEDIA] += len(placeholders)
    return "\n\n".join(filter(None, (text, *placeholders)))


def without_spans(text: str, opening: re.Pattern[str], closing: str) -> tuple[str, int]:
    """The text less each span that is closed, and how many there were. One pattern would be quadratic."""
    kept, at = [], 0
    while (found := opening.search(text, at)) and (end := text.find(closing, found.end())) >= 0:
        kept.append(text[at : found.start()])
        at = end + len(closing)
    return "".join((*kept, text[at:])), len(kept)


def live_branch(
    messages: Mapping[str, Record], parents: Mapping[str, str], last: Any, time_field: str, reading: Reading
) -> list[Record]:
    """From the root down to the id `last`, or to the newest leaf if there is none. A cycle ends the walk."""
    if (key := as_text(last)) not in parents:
        inner = set(parents.values())
        leaves = [key for key in parents if key not in inner] or list(parents)
        # Among equal or missing times, the last one listed.
        key = max(
            reversed(leaves),
            key=lambda key: moment(messages[key].get(time_field), reading) or _NEVER,
            default="",
        )
    seen: dict[str, Record] = {}
    while key in parents and key not in seen:
        seen[key] = messages[key]
        key = parents[key]
    branch = [message for message in reversed(seen.values()) if message]
    reading.skipped["messages on other branches"] += sum(map(bool, messages.values())) - len(branch)
    return branch


def linked_branch(
    messages: list[Record], fields: tuple[str, str, str], reading: Reading, last: Any = None
) -> list[Record]:
    """`fields` name a message's id, parent and time. Messages that are not linked are all live."""
    id_field, parent_field, time_field = fields
    by_id = {as_text(message.get(id_field)): message for message in messages}
    parents = {key: as_text(message.get(parent_field)) for key, message in by_id.items()}
    if len(by_id) < len(messages) or not any(parents.values()):
        return messages
    return live_branch(by_id, parents, last, time_field, reading)


def role_of(value: Any) -> Role | None:
    return _ROLES.get(as_text(value).strip().lower())


def leave_out(role: Any, skipped: Skipped) -> None:
    """Counts a message whose role is none of `role_of`."""
    if _MACHINES.search(as_text(role)):
        skipped[MACHINERY] += 1
    else:
        skipped["messages with no role such as user or assistant"] += 1


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_object(value: Any) -> Record:
    return value if isinstance(value, dict) else {}


def as_array(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_objects(value: Any) -> list[Record]:
    return [as_object(each) for each in value] if isinstance(value, ARRAY) else []
