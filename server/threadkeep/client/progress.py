"""One turn as its sender sees it, across any number of connections."""

import json
import random
import time
import uuid
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from threadkeep.client import calls
from threadkeep.errors import ThreadkeepError, UnavailableError, error_from
from threadkeep.frames import WaitState
from threadkeep.objects import Error, Message

Http = TypeVar("Http")
_LONGEST_PAUSE_SECONDS = 2


class TurnProgress(Generic[Http]):
    def __init__(
        self,
        http: Http,
        conversation_id: str,
        content: str | None,
        fields: calls.SendFields,
        reconnect_seconds: float,
        on_wait: Callable[[WaitState], None] | None,
    ) -> None:
        self.key = fields.get("key") or uuid.uuid4().hex
        """Every try bears it, so the server stores the turn once."""
        self.message: Message | None = None
        """The user's message, once the server has stored it."""
        self._http = http
        self._call = calls.turn(conversation_id, content, {**fields, "key": self.key})
        self._reconnect_seconds = reconnect_seconds
        self._on_wait = on_wait
        self._reply: Message | None = None
        self._length = 0
        self._failing_since: float | None = None

    @property
    def is_acknowledged(self) -> bool:
        return self._reply is not None

    @property
    def is_final(self) -> bool:
        return self._reply is not None and self._reply.is_final

    @property
    def reply(self) -> Message:
        """As last stored. When the stream has ended, its `status` says how."""
        if self._reply is None:
            raise ThreadkeepError("There is no reply yet. Iterate over the stream first.")
        return self._reply

    def _request(self) -> dict[str, Any]:
        with self._call.arguments() as arguments:
            arguments["headers"]["Accept"] = "text/event-stream"
            return arguments

    def _new_text(self, line: str) -> str:
        """Applies one line of the event stream, and returns the text that the caller has not had."""
        if not line.startswith("data:"):
            return ""
        try:
            frame = json.loads(line.removeprefix("data:"))
        except ValueError:
            raise UnavailableError("The connection broke in the middle of an event.") from None
        text = ""
        match frame["type"]:
            case "error":
                raise error_from(Error.model_validate(frame))
            case "message" if frame["message"]["role"] == "user":
                self.message = Message.model_validate(frame["message"])
            case "message" if frame["message"]["role"] == "assistant":
                self._reply = Message.model_validate(frame["message"])
                text = self._reply.content[self._length :]
            case "delta":
                text = frame["text"][self._length - frame["offset"] :]
            case "status" if self._on_wait:
                self._on_wait(frame["state"])
        self._length += len(text)
        self._failing_since = None
        return text

    def _pause_after(self, error: UnavailableError | None) -> float:
        """How long to wait before the next try. Raises once the server has been away for too long."""
        if self.is_final:
            return 0
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        if (waited := now - self._failing_since) >= self._reconnect_seconds:
            raise error or UnavailableError("The connection closed before the reply ended.")
        return min(0.05 + waited / 2, _LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)
