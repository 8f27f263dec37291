"""A prompt as OpenAI's chat completions take it, which is also how a receipt shows and hashes it."""

from collections.abc import Sequence
from typing import Any, cast

from threadkeep.objects import PromptMessage


def is_plain(messages: Sequence[PromptMessage]) -> bool:
    """Whether there is only text: no call, result or image."""
    return max(map(len, messages), default=0) <= 2


def in_openai_shape(message: PromptMessage) -> dict[str, Any]:
    """The same dict, unless it has `images` or `is_error`. OpenAI has neither key."""
    if "images" not in message and "is_error" not in message:
        return cast("dict[str, Any]", message)
    shaped = {key: value for key, value in message.items() if key not in ("images", "is_error")}
    text = result_text(message)
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in message.get("images", ())]
    if parts and text.strip():
        parts.append({"type": "text", "text": text})
    return shaped | {"content": parts or text}


def result_text(message: PromptMessage) -> str:
    """For the vendors that have no flag for a tool that failed."""
    return f"Error: {message['content']}" if message.get("is_error") else message["content"]
