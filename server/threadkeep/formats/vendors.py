"""Reads ChatGPT, Claude, ShareGPT and OpenAI-style records. None has a schema, so no field is trusted."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from threadkeep.formats.chats import Chat, Line, Skipped, moment
from threadkeep.formats.json_stream import ARRAY
from threadkeep.objects import Role

Record = dict[str, Any]

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "model", "ai", "bot"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201")
_NEVER = datetime.min.replace(tzinfo=UTC)
_MACHINERY = "tool, reasoning and hidden messages"


def is_turn(record: Any) -> bool:
    return isinstance(record, dict) and (
        {"role", "content"} <= record.keys() or {"from", "value"} <= record.keys()
    )


def read_record(record: Any, skipped: Skipped) -> Chat | None:
    """The formats are told apart by shape, since their files share a name. None if it has no known shape."""
    match record:
        case {"mapping": dict()}:
            return _chatgpt(record, skipped)
        case {"chat_messages": turns} if isinstance(turns, ARRAY):
            return _claude(record, skipped)
        case {"conversations": turns} if isinstance(turns, ARRAY) and any(map(is_turn, turns)):
            return _listed("sharegpt", record, turns, skipped)
        case {"messages": turns} if isinstance(turns, ARRAY):
            return _listed("openai", record, turns, skipped)
        case [first, *_] if is_turn(first):
            return _listed("openai", {}, record, skipped)
    return None


def _chatgpt(record: Record, skipped: Skipped) -> Chat:
    nodes = {key: _object(node) for key, node in record["mapping"].items()}
    parents = {key: _text(node.get("parent")) for key, node in nodes.items()}
    messages = {key: _object(node.get("message")) for key, node in nodes.items()}
    last = _text(record.get("current_node"))
    if last not in nodes:
        last = _newest_leaf(parents, messages, "create_time")
    branch = [messages[key] for key in _branch(parents, last) if messages[key]]
    skipped["messages on other branches"] += sum(map(bool, messages.values())) - len(branch)

    lines = []
    for message in branch:
        role = _role(_object(message.get("author")).get("role"))
        content = _object(message.get("content"))
        if (
            role in ("user", "assistant")
            and content.get("content_type", "text") in ("text", "multimodal_text")
            and message.get("recipient") in ("all", None)
            and not _object(message.get("metadata")).get("is_visually_hidden_from_conversation")
        ):
            text = _CITATION.sub("", _content(content.get("parts"), skipped))
            lines.append(Line(role, text, created_at=moment(message.get("create_time"))))
        else:
            skipped[_MACHINERY] += 1
    return Chat(
        "chatgpt",
        lines,
        source_id=_text(record.get("conversation_id")) or _text(record.get("id")) or None,
        title=_text(record.get("title")),
        created_at=moment(record.get("create_time")),
    )


def _claude(record: Record, skipped: Skipped) -> Chat:
    messages = [_object(message) for message in record["chat_messages"]]
    by_id = {_text(message.get("uuid")): message for message in messages}
    parents = {key: _text(message.get("parent_message_uuid")) for key, message in by_id.items()}
    if len(by_id) == len(messages) and any(parents.values()):
        branch = _branch(parents, _newest_leaf(parents, by_id, "created_at"))
        skipped["messages on other branches"] += len(messages) - len(branch)
        messages = [by_id[key] for key in branch]

    lines = []
    for message in messages:
        if (role := _role(message.get("sender"))) is None:
            skipped[_MACHINERY] += 1
            continue
        # Where there are blocks, the `text` field mixes reasoning into the answer.
        texts = [_content(_array(message.get("content")) or message.get("text"), skipped)]
        for file in map(_object, (*_array(message.get("attachments")), *_array(message.get("files")))):
            name, extracted = _text(file.get("file_name")), _text(file.get("extracted_content"))
            skipped["images and other media"] += not extracted
            texts.append(f"[file: {name or 'unnamed'}]\n{extracted}".rstrip())
        text = "\n\n".join(filter(None, texts))
        lines.append(Line(role, text, created_at=moment(message.get("created_at"))))
    return Chat(
        "claude",
        lines,
        source_id=_text(record.get("uuid")) or None,
        title=_text(record.get("name")),
        created_at=moment(record.get("created_at")),
    )


def _listed(format: str, record: Record, turns: Iterable[Any], skipped: Skipped) -> Chat:
    """These formats' ids are often row numbers, which other files use too, so they identify nothing."""
    system = [_text(record.get("system"))]
    lines: list[Line] = []
    for turn in map(_object, turns):
        role = _role(turn.get("role", turn.get("from")))
        text = _content(turn.get("content", turn.get("value")), skipped)
        if role is None:
            skipped[_MACHINERY] += 1
        elif role == "system" and not lines:
            system.append(text)
        else:
            lines.append(Line(role, text, _text(turn.get("name")) or None, moment(turn.get("created_at"))))
    return Chat(
        format, lines, title=_text(record.get("title")), system="\n\n".join(filter(None, system)) or None
    )


def _content(content: Any, skipped: Skipped) -> str:
    """The text of a string or of a list of parts. Media leave a placeholder; tools and reasoning do not."""
    texts = []
    for part in content if isinstance(content, list) else [content]:
        kind = _text(_object(part).get("type", _object(part).get("content_type")))
        if isinstance(part, str | int | float):
            texts.append(str(part))
        elif kind in ("", "text", "input_text", "output_text", "audio_transcription"):
            texts.append(_text(_object(part).get("text")))
        elif medium := next((word for word in ("image", "audio", "video", "file") if word in kind), None):
            texts.append(f"[{medium}]")
            skipped["images and other media"] += 1
        else:
            skipped["tool and reasoning parts of messages"] += 1
    return "\n".join(filter(None, texts))


def _branch(parents: Mapping[str, str], last: str) -> list[str]:
    """The ids from the root down to `last`. A cycle ends the walk."""
    seen: dict[str, None] = {}
    while last in parents and last not in seen:
        seen[last] = None
        last = parents[last]
    return list(reversed(seen))


def _newest_leaf(parents: Mapping[str, str], messages: Mapping[str, Record], time_field: str) -> str:
    """Among equal or missing times, the last one listed."""
    inner = set(parents.values())
    leaves = [key for key in parents if key not in inner] or list(parents)
    return max(reversed(leaves), key=lambda key: moment(messages[key].get(time_field)) or _NEVER, default="")


def _role(value: Any) -> Role | None:
    return _ROLES.get(_text(value).strip().lower())


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _object(value: Any) -> Record:
    return value if isinstance(value, dict) else {}


def _array(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
