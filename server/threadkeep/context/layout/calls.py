"""How layout 2 writes calls and their results. Receipts rebuild this wording, so it may not change."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from threadkeep.context.history import HistoryMessage, next_group
from threadkeep.context.layout import common
from threadkeep.objects import PromptMessage, Role, ToolCall

NOT_RUN = "This call was not run."
SKIPPED_STEPS_LINE = "(You have made calls for this request that are no longer shown. The latest follow.)"
_NO_REPLY_LINE = "(No reply.)"


@dataclass(slots=True)
class CutMessage(HistoryMessage):
    whole: HistoryMessage = field(kw_only=True)
    chars: int = field(kw_only=True)
    """How much is left of its text, and of each call's arguments."""


def cut(message: HistoryMessage, chars: int) -> HistoryMessage:
    """The message itself, if its markers would be as long as what they stand for."""
    content = _shortened(message.content, chars)
    calls = [_shortened_call(call, chars) for call in message.tool_calls]
    if content is message.content and calls == list(message.tool_calls):
        return message
    same = {each.name: getattr(message, each.name) for each in fields(HistoryMessage)}
    # A vendor's state is bound to the calls as they were made.
    changed: dict[str, Any] = {"content": content, "tool_calls": calls, "tokens": None, "state_tokens": 0}
    return CutMessage(**same | changed, whole=message, chars=chars)


def uncut(message: HistoryMessage) -> HistoryMessage:
    return message.whole if isinstance(message, CutMessage) else message


def _shortened(text: str, chars: int) -> str:
    marker = f"\n[Cut for lack of room: {chars} of {len(text)} characters are shown.]"
    return text[:chars] + marker if chars + len(marker) < len(text) else text


def _shortened_call(call: ToolCall, chars: int) -> ToolCall:
    """Vendors parse the arguments, so they stay a JSON object."""
    if (text := _shortened(call.arguments, chars)) is call.arguments:
        return call
    return call.model_copy(update={"arguments": json.dumps({"cut": text}, ensure_ascii=False)})


def with_results(messages: Sequence[HistoryMessage]) -> Iterator[tuple[HistoryMessage, list[PromptMessage]]]:
    """Each message but the results, with the calls that it makes and then one result for each."""
    for index, message in enumerate(messages):
        if message.tool_calls:
            found = {
                each.tool_call_id: each for each in messages[index + 1 : next_group(messages, index + 1)]
            }
            calls = [call.for_prompt() for call in message.tool_calls]
            results = [_result(call.id, found.get(call.id)) for call in message.tool_calls]
            yield message, [{"role": "assistant", "content": message.content, "tool_calls": calls}, *results]
        elif message.role != "tool":
            yield message, []


def _result(id: str, result: HistoryMessage | None) -> PromptMessage:
    shown: PromptMessage = {
        "role": "tool",
        "content": result.content if result else NOT_RUN,
        "tool_call_id": id,
    }
    if result is None or result.is_error:
        shown["is_error"] = True
    return shown


class Turns:
    """As `common.assemble`, where a call and its results may stand in an assistant's turn."""

    def __init__(self, parts: common.PromptParts) -> None:
        self._parts = parts
        self._turns: list[PromptMessage] = [
            {"role": "user", "content": common.OMISSION_LINE if parts.has_omitted else ""}
        ]

    @property
    def is_after_results(self) -> bool:
        return self._turns[-1]["role"] == "tool"

    def say(self, role: Role, text: str, images: Sequence[str] = ()) -> None:
        # Some templates refuse a user who speaks straight after a tool.
        if role == "user" and self.is_after_results:
            self._turns.append({"role": "assistant", "content": _NO_REPLY_LINE})
        if self._turns[-1]["role"] != role:
            self._turns.append({"role": role, "content": ""})
        self._turns[-1]["content"] = common.paragraphs(self._turns[-1]["content"], text)
        if images:
            self._turns[-1].setdefault("images", []).extend(images)

    def call(self, calls: PromptMessage, *results: PromptMessage) -> None:
        self.say("assistant", calls["content"])
        self._turns[-1]["tool_calls"] = calls["tool_calls"]
        self._turns += results

    def finished(self, system: str, quoted_text: str, last_line: str = "") -> list[PromptMessage]:
        """What belongs to this turn goes around the user's last words, where the loop's first step had it."""
        turns, parts = self._turns, self._parts
        if turns[-1]["role"] == "assistant":
            self.say("user", common.CLOSING_LINE)
        if not (turns[0]["content"] or "images" in turns[0]):
            turns[0]["content"] = common.OPENING_LINE
        last = next(each for each in reversed(turns) if each["role"] == "user")
        head = (parts.instructions, quoted_text, common.break_line(parts.idle_seconds))
        last["content"] = common.paragraphs(*head, last["content"], last_line)
        prompt: list[PromptMessage] = [{"role": "system", "content": system}] if system else []
        return prompt + turns
