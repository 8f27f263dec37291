"""Writes a history with calls and images as Anthropic's content blocks."""

from threadkeep.objects import PromptMessage
from threadkeep.providers.base import ChatRequest
from threadkeep.providers.past_calls import Group, PastCall, groups_of
from threadkeep.providers.reading import Json

THINKING = ("thinking", "redacted_thinking")


def messages_of(request: ChatRequest) -> list[Json]:
    groups = [group for group in groups_of(request) if group.message["role"] != "system"]
    # Thoughts are bound to the prompt that led to them, which lasts only until the user speaks again.
    asked_at = max(place for place, group in enumerate(groups) if group.message["role"] == "user")
    messages: list[Json] = []
    for place, group in enumerate(groups):
        blocks = _blocks(group, request)
        if place > asked_at and request.thinking != "off":
            for thought in reversed(group.thoughts.get("blocks", ())):
                blocks.insert(thought["place"], dict(thought["block"]))
        if messages and messages[-1]["role"] == group.message["role"]:
            messages[-1]["content"] += blocks  # the user's words follow the results, in one message
        else:
            messages.append({"role": group.message["role"], "content": blocks})
        if results := [_result(call, result) for call, result in group.results]:
            messages.append({"role": "user", "content": results})
    return messages


def is_in_a_loop_without_thoughts(messages: list[Json]) -> bool:
    """A model that thinks on a budget cannot start to in the middle of its turn."""
    opening = None
    for message in reversed(messages):
        first = {"type": "text"} if isinstance(message["content"], str) else message["content"][0]
        if message["role"] == "assistant":
            opening = first
        elif first["type"] != "tool_result":
            break
    return opening is not None and opening["type"] not in THINKING


def _blocks(group: Group, request: ChatRequest) -> list[Json]:
    blocks: list[Json] = []
    for url in group.message.get("images", ()):
        source = {"type": "url", "url": url}
        if image := (request.images or {}).get(url):
            source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
        blocks.append({"type": "image", "source": source})
    if group.message["content"].strip():
        blocks.append({"type": "text", "text": group.message["content"]})
    return blocks + [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in group.calls
    ]


def _result(call: PastCall, result: PromptMessage) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": call.id}
    if result.get("is_error"):
        block |= {"is_error": True, "content": "Error"}  # it may not be empty
    return block | {"content": result["content"]} if result["content"].strip() else block
