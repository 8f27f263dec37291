"""Makes the calls in a history acceptable to a vendor, whichever one made them."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from threadkeep.context.openai_shape import result_text
from threadkeep.objects import TOOL_NAME_PATTERN, PromptMessage, PromptToolCall
from threadkeep.providers.base import ChatRequest
from threadkeep.providers.tool_calls import ID_LENGTH, object_in

ANY_VENDORS_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
SHORT_ID = re.compile(rf"[A-Za-z0-9]{{{ID_LENGTH}}}")
SKIP_SIGNATURE = "skip_thought_signature_validator"
"""What Google says to send with a call that its model did not make."""

_NAME = re.compile(TOOL_NAME_PATTERN)
_CLOSING_TAG = re.compile(r"</(?=tool_result)", re.IGNORECASE)


@dataclass(slots=True)
class PastCall:
    id: str
    name: str
    text: str
    """The arguments, as a JSON object."""
    arguments: dict[str, Any]
    echo: dict[str, Any]
    """What this model left on the call, if it made it."""
    result: PromptMessage | None = None


@dataclass(slots=True)
class Group:
    """A message, with the calls that it made and their results."""

    message: PromptMessage
    calls: list[PastCall] = field(default_factory=list)
    thoughts: dict[str, Any] = field(default_factory=dict)
    """What this model left with the calls, if it made them."""

    @property
    def results(self) -> Iterator[tuple[PastCall, PromptMessage]]:
        """In the order of the calls, which is all that some models have to match them by."""
        return ((call, call.result) for call in self.calls if call.result)


def groups_of(request: ChatRequest, good_id: re.Pattern[str] = ANY_VENDORS_ID) -> list[Group]:
    """A caller can supply a history, so ids may repeat, and ids, names and arguments can be anything."""
    groups: list[Group] = []
    used: set[str] = set()
    waiting: list[tuple[str, PastCall]] = []
    for message in request.messages:
        if message["role"] == "tool":
            found = next((pair for pair in waiting if pair[0] == message["tool_call_id"]), None)
            assert found, "a result is only ever sent with its call"
            waiting.remove(found)
            found[1].result = message
            continue
        calls = message.get("tool_calls", [])
        state = (request.vendor_state or {}).get(calls[0]["id"], {}) if calls else {}
        waiting = [(call["id"], _past(call, state, good_id, used)) for call in calls]
        groups.append(Group(message, [call for _, call in waiting], state.get("thoughts", {})))
    return groups


def _past(call: PromptToolCall, state: dict[str, Any], good_id: re.Pattern[str], used: set[str]) -> PastCall:
    kept = state.get("calls", {}).get(call["id"], {})
    # Thoughts can refer to the vendor's own id, or be signed along with it.
    call_id = kept.get("id")
    if not call_id or call_id in used or (good_id is SHORT_ID and not good_id.fullmatch(call_id)):
        call_id = call["id"]
        # By a hash, so that the next prompt begins as this one does.
        while call_id in used or not good_id.fullmatch(call_id):
            call_id = hashlib.sha256(f"{len(used)} {call_id}".encode()).hexdigest()[:ID_LENGTH]
    used.add(call_id)
    name, text = call["function"]["name"], call["function"]["arguments"].strip() or "{}"
    if not _NAME.fullmatch(name):
        name = "_" + re.sub(r"[^A-Za-z0-9_-]", "_", name)[:63]
    if (arguments := object_in(text)) is None:
        arguments = {"arguments": text}
        text = to_json(arguments).decode()
    return PastCall(call_id, name, text, arguments, kept.get("echo", {}))


def with_calls_as_text(request: ChatRequest) -> Sequence[PromptMessage]:
    """For a request with no tools, where calls would be refused, or dropped by the model's template."""
    messages: list[PromptMessage] = []

    def add(message: PromptMessage) -> None:
        if messages and messages[-1]["role"] == message["role"]:
            message = message | {"content": f"{messages.pop()['content']}\n\n{message['content']}"}
        messages.append(message)

    for group in groups_of(request):
        if not group.calls:
            add(group.message)
            continue
        lines = [
            group.message["content"],
            *(f"(Called {call.name} with {call.text})" for call in group.calls),
        ]
        add({"role": "assistant", "content": "\n".join(filter(str.strip, lines))})
        for call, result in group.results:
            # It now stands in the user's turn, so it must not be able to pass for the user's words.
            text = _CLOSING_TAG.sub("< /", result_text(result))
            add({"role": "user", "content": f'<tool_result name="{call.name}">\n{text}\n</tool_result>'})
    return messages
