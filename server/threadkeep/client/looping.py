"""The turns of a tool loop. Each has a key, so a loop that is run again replays what is stored."""

import uuid
from collections.abc import Sequence
from typing import cast

from threadkeep.client.calls import RunFields, SendFields
from threadkeep.client.functions import Result
from threadkeep.errors import ConflictError, InvalidRequestError
from threadkeep.objects import Message, ToolDefinition

MAX_STEPS = 10


class Loop:
    def __init__(self, tools: Sequence[ToolDefinition], max_steps: int, fields: RunFields) -> None:
        if max_steps < 1:
            raise InvalidRequestError("`max_steps` must be 1 or more.")
        if fields.keys() & {"tools", "tool_results"}:
            raise InvalidRequestError("`run` makes `tools` and `tool_results` itself. Give it `functions`.")
        self._key = fields.get("key") or uuid.uuid4().hex
        self._steps_left = max_steps
        self.opening = cast("SendFields", {**fields, "key": self._key, "tools": tools})

    def goes_on_after(self, reply: Message) -> bool:
        return bool(reply.tool_calls) and self._steps_left > 0

    def step(self, reply: Message, results: Sequence[Result]) -> SendFields:
        """The turn that answers the calls of `reply`. After the last, the model must answer in words."""
        self._steps_left -= 1
        return {
            "key": uuid.uuid5(uuid.NAMESPACE_OID, f"{self._key!a} {reply.seq}").hex,
            "tools": self.opening["tools"],
            "tool_choice": None if self._steps_left else "none",
            "tool_results": results,
            "instructions": self.opening.get("instructions"),
            "passages": self.opening.get("passages", ()),
            "response_schema": self.opening.get("response_schema"),
        }


def stored_results(reply: Message, following: Sequence[Message]) -> list[Result]:
    """What an earlier run sent for these calls. Raises if they are closed, so that none is run in vain."""
    results: list[Result] = [
        {"id": each.tool_call_id, "content": each.content, "is_error": each.is_error}
        for each in following
        if each.tool_call_id and each.reply_to == reply.seq
    ]
    if reply.retired or (following and not results):
        raise ConflictError(f"The conversation has moved on from reply {reply.seq}. Its calls were not run.")
    return results
